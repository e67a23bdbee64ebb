"""Nested records: JSON Lines, and bags."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fadenet import InputError
from fadenet.logs import Data, read_log
from fadenet.network import Nodes

NODES, NAN = Nodes(["007", "b"]), np.nan
ROWS, VALUES = [(0, "007", 1.5), (0, "b", 3.0), (1, "b", -2.25)], [[1.5, 3], [NAN, -2.25]]
RECORDS = [{"time": t, "node": k, "payload": {"range": x}} for t, k, x in ROWS]
LINES = [json.dumps(x) for x in RECORDS]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.jsonl", **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(Data.parse({"values": "payload.range"} | keys), NODES, tmp_path / name)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.strip(),
        TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        "Connected\n# a note {\n" + TEXT,
        TEXT + LINES[0][:20],
        "".join(f"site/anchors {line}\n" for line in LINES),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        f"// pasted\n```json\n{json.dumps(RECORDS, indent=2)}\n```\n",
        "\n".join(json.dumps(x, indent=2) for x in RECORDS),
        "\n".join(json.dumps(x | {"payload": json.dumps(x["payload"])}) for x in RECORDS),
        TEXT.replace("1.5", '"1.5"').replace("range", "Range", 1),
        TEXT.replace('"payload": {"range"', '"payload.range"').replace("}}", "}"),
    ],
)
@pytest.mark.parametrize("name", ["log.jsonl", "dump.txt"])
def test_json_as_it_is_saved(content, name, read):
    np.testing.assert_array_equal(read(content, name).values[..., 0], VALUES)


@given(st.lists(st.dictionaries(st.sampled_from(NODES.names), st.floats(0, 9)), max_size=6))
def test_a_list_gives_a_row_for_each_entry(read, steps):
    steps = [*steps, {"b": 1.0}]
    lists = [{"heard": [{"id": k, "m": x} for k, x in step.items()]} for step in steps]
    beside = [{"heard": {"id": list(step), "m": list(step.values())}} for step in steps]
    expected = [[step.get(k, NAN) for k in NODES.names] for step in steps if step]
    for records in (lists, beside):
        text = "\n".join(json.dumps({"time": t} | x) for t, x in enumerate(records))
        values = read(text, node="heard.id", values="heard.m").values[..., 0]
        np.testing.assert_array_equal(values[np.isfinite(values).any(axis=1)], expected)


def test_entries_by_index_and_times_with_every_digit(read):
    text = '{"time": 1700000000000000001, "node": "b", "p": [4, 5]}\n'
    log = read(text, values=["p[1]", "p[0]"])
    assert (log.values[0, 1].tolist(), log.times.stamps.tolist()) == ([5, 4], [17 * 10**17 + 1])
    with pytest.raises(InputError, match=r"found a list in 'p'.*p\[0\]"):
        read(text, values="p")


def test_a_broken_line_is_named(read):
    text = "\n".join([LINES[0], LINES[1][:30], *LINES[1:]])
    with pytest.raises(InputError, match="line 2"):
        read(text)
    log = read(text, unreadable="drop")
    np.testing.assert_array_equal(log.values[..., 0], VALUES)
    with pytest.raises(InputError, match=r"payload\.range"):
        read(TEXT, values="payload.rnage")


@pytest.mark.parametrize(
    ("content", "kind"),
    [(b"\x89HDF\r\n\x1a\n\0", "HDF5"), (b"SQLite format 3\0", "SQLite"), (b"<?xml ?>\n", "XML")],
)
def test_a_format_that_is_not_read_is_named(content, kind, read):
    with pytest.raises(InputError, match=kind):
        read(content, "log.dat")


def write_bag(path, writer, store, serialise):
    store = get_typestore(store)
    store.register(get_types_from_msg("string id\nfloat32 range", "uwb/msg/Range"))
    store.register(get_types_from_msg("uwb/Range[] ranges", "uwb/msg/Ranges"))
    with writer(path) as bag:
        topics = [bag.add_connection(x, "uwb/msg/Ranges", typestore=store) for x in ("/a", "/b")]
        for time in (0, 1):
            ranges = [store.types["uwb/msg/Range"](k, x) for t, k, x in ROWS if t == time]
            for topic, own in zip(topics, (ranges, ranges[:1]), strict=True):
                raw = getattr(store, serialise)(store.types["uwb/msg/Ranges"](own), topic.msgtype)
                bag.write(topic, 17 * 10**17 + time * 10**9, raw)


@pytest.mark.parametrize("kind", ["ROS 1", "SQLITE3", "MCAP", "one MCAP file"])
def test_bags(kind, tmp_path):
    if kind == "ROS 1":
        write_bag(path := tmp_path / "a.bag", rosbag1.Writer, Stores.ROS1_NOETIC, "serialize_ros1")
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if "MCAP" in kind else kind]

        def writer(path):
            return rosbag2.Writer(path, version=9, storage_plugin=plugin)

        write_bag(path := tmp_path / "a", writer, Stores.LATEST, "serialize_cdr")
        path = next(path.glob("*.mcap")).rename(tmp_path / "b.mcap") if "file" in kind else path
    keys = {"node": "ranges.id", "values": "ranges.range"}
    log = read_log(Data.parse(keys | {"where": {"topic": "/a"}}), NODES, path)
    np.testing.assert_array_equal(log.values[..., 0], VALUES)
    assert log.seconds.tolist() == [0, 1]
    with pytest.raises(InputError, match="it has the topics '/a', '/b'; choose one"):
        read_log(Data.parse(keys), NODES, path)


def test_a_damaged_bag_is_refused(read):
    with pytest.raises(InputError, match="cannot read it as a ROS bag"):
        read(b"#ROSBAG V2.0\n\1\2", "a.bag")

"""Logs as people and programs write them give what a clean one gives."""

import bz2
import csv
import gzip
import io
import lzma
import re
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from fadenet import InputError
from fadenet.logs import Data, read_log, sources
from fadenet.network import Nodes

NODES, NAN = Nodes(["007", "b"]), np.nan
CLEAN = "time,node,x,y\n0,007,1.5,-2.25\n0,b,3.125,4\n1,007,-0.5,6\n2,b,1200.5,8\n"
VALUES = [[[1.5, -2.25], [3.125, 4]], [[-0.5, 6], [NAN, NAN]], [[NAN, NAN], [1200.5, 8]]]
HEAD, *BODY = CLEAN.splitlines()
COLUMNS = {
    "time": [0, 0, 1, 2],
    "node": ["007", "b"] * 2,
    "x": [1.5, 3.125, -0.5, 1200.5],
    "y": [-2.25, 4, 6, 8],
}


def read(given, nodes=NODES, **keys):
    return read_log(Data.parse({"values": ["x", "y"]} | keys), nodes, given)


def check(log):
    np.testing.assert_array_equal(log.values, VALUES)
    assert log.times.stamps.tolist() == [0, 1, 2]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def by_cell(change):
    return "\n".join(",".join(map(change, line.split(","))) for line in CLEAN.splitlines())


SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows text": f"Température, °C\n{CLEAN}".encode("cp1252"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "# " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": by_cell(lambda cell: f'"{cell.replace(".", ",")}"'),
    "spaces": by_cell(lambda cell: f" {cell} "),
    "header": CLEAN.replace(HEAD, "%Time, NODE ,X,y"),
    "titles": f'Export of 1 May\nsite,"north, upper"\n\n{CLEAN}',
    "units and footer": "\n".join([HEAD, "s,,m,m", *BODY, "EOF"]),
    "inches": CLEAN.replace("\n", ',5" pipe\n'),
    "total": CLEAN + "Total,,1204.625,15.75\n",
    "repeated header": "\n".join([HEAD, *BODY[:2], HEAD, *BODY[2:]]),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separator": "\n".join([HEAD, *(f"{line}," for line in BODY)]),
    "minus sign": CLEAN.replace("-", "−"),
    "ids as a spreadsheet leaves them": CLEAN.replace("007", "7.0").replace("b", "B"),
    "reversed": "\n".join([HEAD, *BODY[::-1]]),
    "missing words": CLEAN + "1,b,N/A,#DIV/0!\n2,007,,null\n",
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=list(SPELLINGS))
def test_spellings(saved, content, monkeypatch):
    check(whole := read(saved(content)))
    monkeypatch.setattr("fadenet.logs.text._BLOCK", 5)
    check(in_blocks := read(saved(content)))
    assert in_blocks.read_report == whole.read_report


def test_cells_of_several_lines_are_noted_and_counted(saved, monkeypatch):
    monkeypatch.setattr("fadenet.logs.text._BLOCK", 5)
    rows = [f"{HEAD},remark", BODY[0], f'{BODY[1]},"one\ntwo"', *BODY[2:], "3,c,1,1"]
    check(log := read(saved("\n".join(rows))))
    assert log.read_report.notes[0].startswith("log.csv, line 3: a quoted cell runs over")
    assert log.read_report.entries[0].examples == ["log.csv, line 7"]


@pytest.mark.parametrize("above", ["", "a,b,c,d\n", "A title\n\n", "# 1, 2, 3, 4\n"])
def test_columns_by_number(saved, above):
    check(read(saved(above + "\n".join(BODY)), time=1, node=2, values=[3, 4]))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compression(saved, suffix, module):
    packed = module.compress(CLEAN.encode())
    check(read(saved(packed, f"log.csv.{suffix}")))
    with pytest.raises(InputError, match="cannot read it"):
        read(saved(packed[:-9], f"cut.csv.{suffix}"))


def test_unpacked_size_is_limited(saved, monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read(saved(gzip.compress(CLEAN.encode() * 100), "log.gz"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_packed_file_is_judged_by_its_start(saved, monkeypatch, suffix, module):
    monkeypatch.setattr(sources, "_TRIAL", 0)
    with pytest.raises(InputError, match=r"by its first \d{2,3} MiB, .* limit of 8 GiB"):
        read(saved(module.compress(bytes(1 << 20)) * 12_000, f"log.{suffix}"))


def test_a_packed_file_in_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as bundle:
        bundle.writestr("log.csv.gz", gzip.compress(CLEAN.encode()))
    check(read(tmp_path / "all.zip"))


def test_frames_and_typed_files(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "log.parquet")
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "nothing")
        sheet = book.add_worksheet("readings")
        sheet.write(0, 0, "A title")
        for k, (name, values) in enumerate(COLUMNS.items()):
            sheet.write_column(2, k + 1, [name, *values])
    frames = frame, frame.set_index(["time", "node"]), frame.convert_dtypes(), frame.astype(str)
    for log in (*frames, pl.DataFrame(COLUMNS), pl.LazyFrame(COLUMNS), tmp_path / "log.parquet"):
        check(read(log))
    check(read([frame[:2], tmp_path / "log.parquet"]))
    check(read(tmp_path / "log.xlsx"))
    with pytest.raises(InputError, match="no header with 'time'"):
        read(tmp_path / "log.xlsx", sheet="notes")


def test_matlab(tmp_path):
    columns, nodes = COLUMNS | {"node": [0.0, 1.0] * 2}, Nodes(range(2))
    scipy.io.savemat(tmp_path / "named.mat", columns)
    scipy.io.savemat(tmp_path / "matrix.mat", {"log": np.transpose(list(columns.values()))})
    check(read(tmp_path / "named.mat", nodes))
    check(read(tmp_path / "matrix.mat", nodes, time=1, node=2, values=[3, 4]))


def test_what_matlab_keeps_for_itself_is_no_data(tmp_path):
    scipy.io.savemat(tmp_path / "log.mat", {"xxfunction_workspace__": np.ones((4, 4), np.uint8)})
    content = (tmp_path / "log.mat").read_bytes()
    (tmp_path / "log.mat").write_bytes(content.replace(b"xxfunction", b"__function"))
    with pytest.raises(InputError, match="found no numeric array"):
        read(tmp_path / "log.mat", time=1, node=2, values=[3, 4])
    (tmp_path / "log.mat").write_bytes(content[:124] + b"\0\2IM")
    with pytest.raises(InputError, match=r"version 7\.3"):
        read(tmp_path / "log.mat")


def test_wide(saved):
    path = saved(
        "time,x_007,y_007,X_b,y_b,x_c\n0,1.5,-2.25,3.125,4,9\n1,-0.5,6,,,9\n2,,,1200.5,8,9"
    )
    log = read(path, values=["x_{node}", "y_{node}"])
    check(log)
    assert log.read_report.unknown_ids == ["c"]
    check(read(path, values=[2, 3], stride=2))


def test_a_file_for_each_node(saved, tmp_path):
    texts = {"007": "time,x,y\n0,1.5,-2.25\n1,-0.5,6\n", "b": "y;x;time\n4;3,125;0\n8;1200,5;2\n"}
    paths = [saved(text, f"{name}.csv") for name, text in texts.items()]
    check(read(paths))
    with (
        zipfile.ZipFile(tmp_path / "all.zip", "w") as bundle,
        tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar,
    ):
        for path in [*paths, saved('an "odd note', "notes.txt"), saved("", "idle.csv")]:
            bundle.write(path, f"logs/{path.name}")
            tar.add(path, path.name)
    for name in ("all.zip", "all.tar.gz"):
        check(log := read(tmp_path / name))
        assert [note.split()[0] for note in log.read_report.notes] == ["notes.txt", "idle.csv"]
    for name, text in texts.items():
        saved(text, f"run [1] {name}.txt")
    check(read(None, file=tmp_path / "run [1] {node}.txt"))


def test_ids_that_differ_only_in_zeros_stay_apart(saved):
    log = read(saved(CLEAN + "1,7,9,9\n"))
    check(log)
    assert log.read_report.unknown_ids == ["7"]


def test_another_encoding_is_asked_for(saved):
    path, nodes = saved(CLEAN.replace("b", "é").encode("cp1252")), Nodes(["007", "é"])
    with pytest.raises(InputError, match="give its encoding"):
        read(path, nodes)
    check(read(path, nodes, encoding="windows-1252"))


def test_ids_match_however_their_accents_and_spaces_are_encoded(saved):
    check(read(saved(CLEAN.replace("b", "cafe\u0301\u00a0nord")), Nodes(["007", "café nord"])))


def test_other_columns_show_what_a_point_means(saved):
    for other, expected in (("2,5", 1234), ("2.5", 1.234)):
        log = read(saved(f"time\tnode\tx\ty\n0\tb\t1.234\t{other}"), values="x")
        assert log.values[0, 1, 0] == expected


def test_complex_numbers(saved):
    log = read(saved("time,node,x,y\n0,b,1+2j,(3-4j)\n1,b,5,-1.5j\n"))
    assert log.values[:, 1].tolist() == [[1 + 2j, 3 - 4j], [5, -1.5j]]
    exact = [[1 / 3 - 1e-9j, -2e30 + 0j]]
    frame = pd.DataFrame(exact, columns=["x", "y"]).assign(time=0, node="b")
    assert read(frame).values[:, 1].tolist() == exact


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (HEAD, "no rows of data"),
        (CLEAN.replace(",x", ",xx"), "no column 'x'; did you mean 'xx'?"),
        (CLEAN.replace("-0.5", "about 3"), "line 4: found 'about 3' in column 'x'"),
        (CLEAN.replace("time", "when"), "data.time: it has no column 'time'"),
        (CLEAN.replace("node", "who"), "data.node: it has no column 'node'"),
        (CLEAN.replace("-0.5", "off").replace("1200.5", "ERR"), "'x' (further on: 'ERR')"),
        ("\n\n" + CLEAN.replace("\n1,", "\n\nnoon,"), "line 7: found 'noon' in column 'time'"),
        (CLEAN.replace("-0.5", "-0,5"), "line 4: found more cells"),
        ("time,node,x,y\n" + "0,b,1,2\n" * 5000 + "1,b,1,2,5\n", "line 5002: found more cells"),
        (CLEAN.replace("-0.5", '"-0.5'), "line 4: found a quotation mark"),
        ('time,node,x,y\n0,b,"1,234",1\n', "line 2: found '1,234', whose comma may mark"),
        (CLEAN + "time,node,y,x\n3,b,1,2\n", "line 6: found the header again"),
        ("title\n" * 200 + CLEAN, "in its first 200 lines"),
        (f"°C\n{CLEAN}".replace(",x", ",xx").encode("cp1252"), "did you mean 'xx'?"),
        (CLEAN.encode("utf-16-le"), "give its encoding"),
        ("time,node,x,x,y\n0,b,1,2,3\n", "columns 3 and 4 are all named 'x'"),
        ("time,node,x,y\n0,c,1,2\n", "These ids are no nodes: 'c'"),
        (bytes(range(256)) * 4, ""),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=f"log.csv: .*{re.escape(message)}"):
        read(saved(content))


@pytest.mark.parametrize(
    ("other", "keys", "noted"), [("2", {}, 1), ("-900", {}, 0), ("2", {"missing": [-999]}, 0)]
)
def test_a_likely_code_for_no_reading_is_pointed_out(saved, other, keys, noted):
    log = read(saved(CLEAN.replace("-0.5", "-999").replace("1200.5", other)), **keys)
    assert sum("missing = [-999]" in note for note in log.read_report.notes) == noted


def test_keys_settle_what_is_ambiguous(saved):
    path = saved('time,node,x,y\n0,b,"1,234",mq\n1,b,-999,2\n2,b,oops,3\n')
    for decimal, first in ((",", 1.234), (".", 1234)):
        log = read(path, decimal=decimal, missing=["mq", "-999"], unreadable="drop")
        np.testing.assert_array_equal(log.values[:, 1], [[first, NAN], [NAN, 2]])
        assert (log.read_report.used, log.read_report.count("dropped")) == (2, 1)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.text("ab1 ,;'é", min_size=1, max_size=5).filter(lambda name: name == name.strip()),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_is_read_exactly(saved, numbers, name, separator):
    file = io.StringIO()
    rows = [(k, name, x, -x) for k, x in enumerate(numbers)]
    csv.writer(file, delimiter=separator).writerows([HEAD.split(","), *rows])
    assert read(saved(file.getvalue()), Nodes([name])).values[:, 0, 0].tolist() == numbers


def test_a_file_that_outgrows_the_memory_is_named(saved, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(gzip.GzipFile, "read", exhausted)
    with pytest.raises(InputError, match=r"log\.csv\.gz: it holds more than fits in memory"):
        read(saved(gzip.compress(CLEAN.encode()), "log.csv.gz"))


@pytest.mark.parametrize(
    ("keys", "first", "second"),
    [({"values": "x_{node}"}, "'x_007'", "'x_b'"), ({"values": 2, "stride": 1}, "2", "3")],
)
def test_a_wide_log_s_faults_name_the_node_s_own_column(saved, keys, first, second):
    text = "time,x_007,x_b\n0,1,#NV\n1,#WERT!,2\n2,3,-999\n3,4,5\n"
    read_report = read(saved(text), **keys).read_report
    assert read_report.entries[0].reason == f"column {first} or {second} is missing"
    assert read_report.notes[0].startswith(f"column {second} holds -999")
    with pytest.raises(InputError, match=f"line 6: found '7 C' in column {second};"):
        read(saved(text + "4,6,7 C\n"), **keys)


@pytest.mark.parametrize("codes", [[127], [-999], [-9999, -999, 255]])
def test_a_code_among_enough_readings_is_no_reading(codes):
    levels = -60.0 + np.arange(30) % 3
    x = np.append(levels, codes)
    frame = pd.DataFrame({"time": range(len(x)), "node": "b", "x": x, "p": x})
    log = read(frame, values="x", truth={"values": "p"})
    for found in (log.values[:, 1, 0], log.truth[:, 0]):
        np.testing.assert_array_equal(found, np.append(levels, [NAN] * len(codes)))
    assert f"holds {codes[0]}" in log.read_report.notes[0]
    assert read(frame, values="x", valid={"x": [-1e4, 1e4]}).read_report.used == len(x)


def test_a_reading_that_only_looks_like_a_code_is_kept():
    for x in (np.arange(128.0), np.arange(30) % 2 * 255.0):
        frame = pd.DataFrame({"time": range(len(x)), "node": "b", "x": x})
        assert read(frame, values="x").read_report.used == len(x)


def workbook(path, sheets, hidden=()):
    with xlsxwriter.Workbook(path) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for k, line in enumerate(lines):
                sheet.write_row(k, 0, line.split(","))
            (sheet.hide if name in hidden else sheet.activate)()
    return path


def test_several_sheets_with_the_columns_must_be_named(tmp_path):
    sheets = {"Monday": [HEAD, *BODY[:2]], "Tuesday": [HEAD, *BODY[2:], "3,c,1,1"], "Blank": [HEAD]}
    path = workbook(tmp_path / "log.xlsx", sheets)
    with pytest.raises(InputError, match=re.escape('sheet = ["Monday", "Tuesday"]')):
        read(path)
    check(log := read(path, sheet=["Monday", "Tuesday"]))
    assert log.read_report.entries[0].examples == ["Tuesday, row 4"]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    old = [HEAD, "0,b,9,9"]
    path = workbook(tmp_path / "log.xlsx", {"old": old, "new": [HEAD, *BODY]}, ["old"])
    check(log := read(path))
    assert log.read_report.notes == ["log.xlsx: sheet 'new' was read, and not 'old'"]
    assert read(path, sheet="old").values[0, 1, 0] == 9
    with pytest.raises(InputError, match="the hidden sheets 'old'"):
        read(workbook(path, {"old": old, "new": ["time,node,x,z", *BODY]}, ["old"]))


@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
def test_spaces_between_cells_and_decimal_commas(saved, keys):
    text = "\n".join(BODY).replace(",", " ").replace(".", ",")
    check(read(saved(text), time=1, node=2, values=[3, 4], **keys))


def test_a_picture_in_an_archive_is_passed_over(saved, tmp_path):
    picture, columns = np.random.default_rng(1).bytes(20_000), {"time": 1, "node": 2}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as bundle:
        bundle.writestr("map.jpg", picture)
        bundle.writestr("log.txt", "\n".join(BODY))
    check(log := read(tmp_path / "all.zip", values=[3, 4], **columns))
    assert log.read_report.notes[0].startswith("map.jpg was passed over")
    with pytest.raises(InputError, match="neither text nor"):
        read(saved(picture, "map.jpg"), values=[3, 4], **columns)


def test_stray_quotation_marks_lose_no_rows(saved):
    rows = [f"{HEAD},remark", f'{BODY[0]},"start', f"{BODY[1]},", f'{BODY[2]},end"', BODY[3]]
    with pytest.raises(InputError, match="line 2: a quotation mark opens a cell"):
        read(saved("\n".join(rows)))


def test_positions_in_a_log_must_be_the_network_s():
    nodes = Nodes(NODES.names, np.array([[0.0, 0.0], [30.0, 40.0]]))
    frame = pd.DataFrame(COLUMNS).assign(east=[0, 3000.4] * 2, north=[0, 4000, NAN, 4000])
    positions = [{"column": name, "scale": 0.01} for name in ("east", "north")]
    check(read(frame, nodes, positions=positions))
    check(read(pd.DataFrame(COLUMNS), nodes, positions=positions))
    frame.loc[3, "north"] = 4100
    with pytest.raises(
        InputError, match=r"row 4: .* node 'b' at 41, but network\.positions has 40"
    ):
        read(frame, nodes, positions=positions)

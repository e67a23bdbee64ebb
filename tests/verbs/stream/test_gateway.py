"""`fadenet stream` gives what `replay` gives, however the lines come."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from robot import drive, robot
from tracks import SCALAR, noise, state_space, study, walk
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.verbs.stream import gateway
from fadenet.verbs.stream.gateway import Gateway

pytestmark = pytest.mark.filterwarnings("ignore:.*is outside -1500 to 1500")
NETWORK = {"nodes": ["a", "b", "c"], "topology": "line"}
LOG = pd.DataFrame(
    {
        "time": np.arange(40) // 2 * 0.25,
        "node": np.resize(list("abc"), 40),
        "mm": (1000 * noise(40)).round(),
        "tag": np.resize(list("xxyxy"), 40),
    }
)


def case(**data):
    data = {"values": {"column": "mm", "scale": 0.001}, "valid": {"mm": [-1500, 1500]}} | data
    return study(state_space(walk(1), SCALAR, [0], 1), "kalman", "atc", NETWORK, data=data)


def csv(log):
    return log.to_csv(index=False, lineterminator="\n")


def json_lines(log):
    return "".join(json.dumps(row) + "\n" for row in log.to_dict("records"))


def parsed(text):
    return pd.DataFrame(map(json.loads, text.splitlines()))


def fed(scenario, text, size=1, wait=0.0):
    """The output for lines that come so many at a time."""
    lines, running = list(io.BytesIO(text.encode())), Gateway(scenario, None, wait)
    batches = (lines[k : k + size] for k in range(0, len(lines), size))
    output = [x for batch in batches for x in running.take(batch, 0.0)]
    return parsed("".join([*output, *running.finish()]))


def assert_equals_replay(lines, scenario, log):
    expected = fadenet.replay(scenario, log).isel(estimator=0)
    if "node" not in lines:
        expected = expected.isel(node=[0])
    np.testing.assert_allclose(lines.time.unique(), expected.time, rtol=0, atol=1e-9)
    for key in ("estimate", "covariance"):
        found = np.reshape(lines[key].tolist(), expected[key].shape)
        np.testing.assert_allclose(found, expected[key], rtol=0, atol=1e-9)


@pytest.fixture
def command(tmp_path):
    def command(scenario, text, *options, status=0):
        fadenet.dump(scenario, path := tmp_path / "gateway.toml")
        done = CliRunner().invoke(app, ["stream", str(path), *map(str, options)], input=text)
        assert done.exit_code == status, done.output
        return done

    return command


@settings(max_examples=12)
@given(
    st.sampled_from([csv, json_lines]),
    st.integers(3, 20),
    st.sampled_from([{}, {"bin": 0.6, "repeats": "mean"}, {"bin": 0.5}, {"where": {"tag": "y"}}]),
)
def test_any_batches_give_replays_estimates(written, size, data):
    assert_equals_replay(fed(case(**data), written(LOG), size), case(**data), LOG)


def test_the_command_prints_a_line_for_each_time_and_node(command):
    done = command(case(), "Logger 2.1\n" + csv(LOG).replace(",", ";").replace("\n", "\r\n"))
    lines = parsed(done.stdout)
    assert list(lines) == ["time", "node", "estimate", "covariance"]
    assert lines.node[:3].tolist() == NETWORK["nodes"]
    assert_equals_replay(lines, case(), LOG)
    assert json.loads(done.stderr.splitlines()[-1])["steps"] == 20


def test_a_regression_with_lags():
    data = {"response": "mm", "regressors": {"column": "mm", "lags": [1, 2]}}
    scenario = study({"kind": "regression"}, {"kind": "nlms", "step": 0.5}, data=data)
    log = LOG.assign(time=np.arange(40), node=0).drop(17)
    expected = fadenet.replay(scenario, log).estimate.values[0, :, 0]
    np.testing.assert_allclose(fed(scenario, csv(log), 4).estimate.tolist(), expected, atol=1e-12)


@pytest.mark.parametrize("source", ["file", "columns", "increments"])
def test_a_robot_with_its_odometry(source, tmp_path):
    times, _, inputs, ranges = drive(24)
    heard = {"time": times + 0.125, "node": np.arange(24) % 4}
    ranging = pd.DataFrame(heard | {"range": ranges[range(24), heard["node"]], "topic": "uwb"})
    wheels = pd.DataFrame({"time": times, "v": inputs[:, 0], "w": inputs[:, 1], "topic": "odom"})
    table, data = {"values": ["v", "w"]}, {"values": "range", "where": {"topic": "uwb"}}
    if source == "file":
        wheels.to_csv(tmp_path / "wheels.csv")
        table, log = table | {"file": tmp_path / "wheels.csv"}, ranging
    else:
        table |= {"where": {"topic": "odom"}, "increments": source == "increments"}
        log = pd.concat([ranging, wheels]).sort_values("time")
    scenario = robot(data=data | {"inputs": table})
    assert_equals_replay(fed(scenario, csv(log), 3), scenario, log)


def test_inputs_that_never_come_are_told_of():
    log = pd.DataFrame({"time": range(12), "node": 0, "range": 11.0, "topic": "uwb"})
    inputs = {"values": ["v", "w"], "where": {"topic": "odom"}}
    scenario = robot(data={"values": "range", "inputs": inputs})
    with pytest.warns(fadenet.InputWarning, match="no line has held any inputs"):
        fed(scenario, json_lines(log), 20)
    with pytest.raises(fadenet.InputError, match=r"data\.inputs: found no rows"):
        fadenet.replay(scenario, log.assign(v=1, w=0))


def test_tags_take_turns():
    lines = fed(case(track="tag"), csv(LOG), 7)
    for tag in "xy":
        assert_equals_replay(lines[lines.track == tag], case(where={"tag": tag}), LOG)


def test_the_longest_silent_tags_are_forgotten(monkeypatch):
    monkeypatch.setattr(gateway, "MOST_TAGS", 3)
    running = Gateway(case(track="tag", valid={}), None, 0.0)
    text = csv(LOG.assign(tag=np.arange(40) // 4)).encode()
    with pytest.warns(fadenet.InputWarning, match="over 3 tags"):
        output = [*running.take(list(io.BytesIO(text)), 0.0), *running.finish()]
    assert len(parsed("".join(output))) == 20 * 3
    assert list(running.state(False)[0]["tags"]) == ["7", "8", "9"]


def test_what_is_kept_does_not_grow():
    running, sizes = Gateway(case(), None, 1.0), []
    for k in range(12):
        list(
            running.take(
                list(io.BytesIO(json_lines(LOG.assign(time=LOG.time + 5 * k)).encode())), 0.0
            )
        )
        sizes.append(len(json.dumps(running.state(False)[0])))
    assert sizes[-1] < 1.1 * sizes[2]


def test_late_readings_are_waited_for():
    late = LOG.iloc[[*range(10), *range(11, 16), 10, *range(16, 40)]]
    assert_equals_replay(fed(case(), csv(late), 2, wait=0.6), case(), LOG)
    with pytest.warns(fadenet.InputWarning, match="give a longer --wait"):
        assert_equals_replay(fed(case(), csv(late), 2), case(), LOG.drop(10))


def test_silence_ends_the_wait():
    running = Gateway(case(), None, 2.0)
    assert not any(running.take(list(io.BytesIO(csv(LOG[:2]).encode())), 100.0))
    assert not any(running.idle(101.9))
    assert len(parsed("".join(running.idle(102.1)))) == 3


def test_a_garbled_line_stops_nothing(command):
    lines = json_lines(LOG).splitlines(keepends=True)
    lines[9:9] = ['{"time": 1.0, "node": "a", "m\n', '{"time": 1.0, "node": "z", "mm": 4}\n']
    done = command(case(), "".join(lines))
    assert_equals_replay(parsed(done.stdout), case(), LOG)
    assert "line 10" in done.stderr and "'z'" in done.stderr


@pytest.mark.parametrize("data", [{}, {"track": "tag"}])
def test_it_resumes_in_the_midst_of_a_time(data, command, tmp_path):
    options, scenario = ("--state", tmp_path / "state.npz"), case(**data)
    parts = [parsed(command(scenario, csv(x), *options).stdout) for x in (LOG[:21], LOG[21:])]
    keys = [key for key in ("track", "time", "node") if key in parts[0]]
    joined = pd.concat(parts).drop_duplicates(keys, keep="last").sort_values(keys)
    whole = fed(scenario, csv(LOG), 50).sort_values(keys)
    np.testing.assert_allclose(joined.estimate.tolist(), whole.estimate.tolist(), atol=1e-12)
    other = scenario.replace({"model.motion.noise_density": 2})
    assert "another scenario" in command(other, "", *options, status=2).stderr


def test_lines_with_no_time_get_this_computers(command, monkeypatch):
    monkeypatch.setattr("fadenet.verbs.stream.serving.time.time", lambda: 1.7e9)
    lines = parsed(command(case(), "node,mm\na,1000\n", "--stamp").stdout)
    assert set(lines.time) == {1.7e9} and lines.estimate[0][0] > 0.3


@pytest.mark.parametrize(
    ("text", "options", "problem"),
    [
        ("time,node,cm\n0,a,1\n", (), "'mm'"),
        ("time,node,mm\n0,z,1\n", (), "no row can be used"),
        ("", ("--wait", -1), "--wait"),
        ("", ("--set", "estimators.it.smooth=true"), "only replay"),
    ],
)
def test_bad_input_is_refused(text, options, problem, command):
    assert problem in command(case(), text, *options, status=2).stderr

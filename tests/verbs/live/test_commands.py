"""`fadenet live` and `fadenet node`, with real processes on loopback."""

import contextlib
import itertools
import json
import os
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paths import CASES
from platforms import needs_unix
from table import estimator, scenario
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

pytestmark = needs_unix
PATIENCE = 90  # seconds, which only a failing test waits
TRACKING = CASES / "tracking.toml"
# With this step and unit regressors, an estimate's component is the last response for it.
RELAY = """
network = {{ nodes = 4, topology = "ring" }}
model = {{ kind = "regression" }}
estimators.ring = {{ strategy = "incremental", rule = {{ kind = "lms", step = 1.0 }} }}
data = {{ response = "d", regressors = ["a", "b", "c"] }}
[live]
start = {start}
period = 0.08
[live.addresses]
"""


def invoke(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_live_writes_what_replay_writes(tmp_path, monkeypatch):
    monkeypatch.setattr("fadenet.verbs.live.report.pages", lambda scenario: {})
    done = invoke("live", TRACKING, "--out", tmp_path, "--json")
    written = pd.read_csv(tmp_path / "estimates.csv")
    expected = pd.read_csv(CASES / "tracking.estimates.csv").query("estimator != 'centralized'")
    pd.testing.assert_frame_equal(
        written, expected.reset_index(drop=True), check_dtype=False, rtol=1e-8, atol=1e-10
    )
    estimators = json.loads(done.stdout)["estimators"]
    assert estimators["centralized"]["live"] is None
    assert "centralized is skipped" in done.stderr
    last = written.query("estimator == 'atc'").iloc[-6:, 3:]
    np.testing.assert_allclose(estimators["atc"]["live"]["last_estimate"], last)
    assert fadenet.open_results(tmp_path / "results.nc").delivery.sel(estimator="atc").min() == 1


def test_measured_delivery_feeds_the_next_prediction(tmp_path):
    invoke("live", TRACKING, "--out", tmp_path, "--set", "links.loss=0.3")
    done = invoke("live", TRACKING, "--json", "--set", "links.loss=0.3")
    loss = json.loads(done.stdout)["estimators"]["atc"]["live"]["loss"]
    table = {"file": tmp_path / "delivery.csv", "sender": "sender", "receiver": "receiver"}
    from_json, from_csv = (
        fadenet.load(TRACKING).replace({"links.loss": value}).links.loss.per_link
        for value in (loss, table | {"complement": True})
    )
    np.testing.assert_allclose(from_json, from_csv)
    assert abs(np.mean(from_csv, axis=0)[2] - 0.3) < 4 * np.sqrt(0.21 / 720)


def test_live_without_links(tmp_path, monkeypatch):
    monkeypatch.setattr("fadenet.verbs.live.report.pages", lambda scenario: {})
    done = invoke("live", TRACKING, "--out", tmp_path, "--set", "estimators.atc.strategy=isolated")
    assert "isolated: the last estimates" in done.stdout
    assert (tmp_path / "delivery.csv").read_text().count("\n") == 1


def test_no_node_outlives_a_parent_that_is_killed():
    script = (
        "import fadenet, sys; fadenet.live(fadenet.load(sys.argv[1]), pace=1e-3, "
        "watch=lambda now: print(len(now.processes), flush=True))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, TRACKING], stdout=subprocess.PIPE
    ) as parent:
        try:
            assert parent.stdout.readline() == b"6\n"
        finally:
            parent.kill()
        parent.communicate(timeout=PATIENCE)  # the pipe ends when its last holder does


class Relay:
    """Four nodes. Node 0 puts the step's number in x0, and node 1 puts it in x1."""

    def __init__(self, stack, folder):
        self._stack, self.folder, self.nodes = stack, folder, {}
        self.start, text = time.time(), ""
        with contextlib.ExitStack() as ports:
            for k in range(4):
                connection = ports.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                connection.bind(("127.0.0.1", 0))
                text += f'{k} = "127.0.0.1:{connection.getsockname()[1]}"\n'
        (folder / "relay.toml").write_text(RELAY.format(start=self.start) + text)
        for k, u in enumerate(([1, 0, 0], [0, 1, 0], None, None)):
            lines = ({"step": n, "response": n, "regressors": u} for n in range(4000 if u else 0))
            (folder / f"{k}.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))

    def launch(self, k):
        options = f"--input {k}.jsonl --state {k}.state --delivery {k}.csv --steps 4000"
        self.nodes[k] = subprocess.Popen(
            [sys.executable, "-m", "fadenet", "node", "relay.toml", str(k), *options.split()],
            cwd=self.folder,
            env=os.environ | {"FADENET_KEY": "c4" * 32},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        self._stack.enter_context(self.nodes[k])
        self._stack.callback(self.nodes[k].kill)

    def until(self, k, holds):
        """Node k's first line of a step yet to begin, for which holds(step, estimate)."""
        since, output = time.time(), self.nodes[k].stdout
        while time.time() < since + PATIENCE and select.select([output], [], [], PATIENCE)[0]:
            line = json.loads(output.readline())
            assert all(0 <= x <= line["step"] for x in line["estimate"])
            if line["time"] > since and holds(line["step"], line["estimate"]):
                return line
        pytest.fail(f"node {k} did not get there")


@pytest.fixture
def relay(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Relay(stack, tmp_path)


def test_the_ring_closes_over_a_killed_node_and_takes_it_back(relay):
    for k in range(4):
        relay.launch(k)
    relay.until(3, lambda step, x: x[:2] == [step, step])
    lived = itertools.count()
    relay.until(1, lambda step, x: next(lived) > 15)  # for over a second, so it has saved itself
    relay.nodes[1].kill()
    relay.nodes[1].wait()
    killed = relay.until(3, lambda step, x: x[0] == step > x[1])["step"]
    relay.launch(1)
    relay.until(3, lambda step, x: x[:2] == [step, step])
    assert relay.until(0, lambda step, x: x[1] == step - 1)["step"] > killed
    for node in relay.nodes.values():
        node.terminate()
    for k, node in relay.nodes.items():
        lines, errors = node.communicate(timeout=PATIENCE)
        if k == 1:  # its counts go on from the first life
            assert pd.read_csv(relay.folder / "1.csv").messages[0] > lines.count(b"\n") + 1
        assert (node.returncode, json.loads(errors)["refused"]["forged"]) == (0, 0)
    table = {"file": relay.folder / "*.csv", "sender": 1, "receiver": 2, "complement": True}
    rows = fadenet.load(relay.folder / "relay.toml").replace({"links.loss": table}).links.loss
    loss = {(sender, receiver): value for sender, receiver, value in rows.per_link}
    assert list(loss) == [(3, 0), (0, 1), (1, 2), (2, 3)]
    assert 0 < loss[1, 2] < 1


def test_a_node_keeps_the_user_s_files(relay, monkeypatch):
    monkeypatch.chdir(relay.folder)
    for option in ("--delivery", "--state"):
        arguments = "node", "relay.toml", 0, "--input", "0.jsonl", "--steps", 0
        assert "1.jsonl" in invoke(*arguments, option, "1.jsonl", status=2).stderr
        assert (relay.folder / "1.jsonl").read_text().count("\n") == 4000


@pytest.fixture
def alone(tmp_path):
    """What starts a node that has no neighbours, and stops after 300 steps of 1 ms."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        live = {"port": probe.getsockname()[1], "start": time.time(), "period": 0.001}
    case = scenario(estimator("lms", "isolated"), network={"nodes": ["n" * 1000]})
    fadenet.dump(case.replace({"live": live}), tmp_path / "alone.toml")
    (tmp_path / "lines").write_text("x\n" + "10 1 0 0\n" * 300)
    script = (
        "import fadenet, fadenet.cli, sys; step, taken = fadenet.Node.step, []\n"
        "def counted(node, *reading, **more):\n"
        "    if len(taken) == 300: sys.exit(0)\n"
        "    return taken.append(1) or step(node, *reading, **more)\n"
        "fadenet.Node.step = counted; fadenet.cli.main()"
    )
    arguments = ["node", "alone.toml", "n" * 1000, "--input", "lines", "--state", "state.npz"]
    with contextlib.ExitStack() as stack:

        def launch(**streams):
            command = [sys.executable, "-c", script, *arguments]
            node = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **streams))
            stack.callback(node.kill)
            return node

        yield launch


def assert_took_every_line(folder):
    with np.load(folder / "state.npz") as saved:
        np.testing.assert_allclose(
            saved["state.belief.estimate"], [10 * (1 - 0.95**300), 0, 0], 1e-12
        )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a device that is always full")
@pytest.mark.parametrize("errors_too", [False, True])
def test_a_full_disk_under_the_output_does_not_stop_a_node(alone, tmp_path, errors_too):
    with Path("/dev/full").open("wb") as full:
        node = alone(stdout=full, stderr=full if errors_too else subprocess.PIPE)
        _, errors = node.communicate(timeout=PATIENCE)
    assert node.returncode == 0
    assert_took_every_line(tmp_path)
    if not errors_too:
        _, note, tally = errors.decode().splitlines()
        assert "standard output cannot be written (No space left on device)" in note
        assert json.loads(tally)["unwritten"] == 300


def test_output_that_nobody_reads_does_not_hold_a_node_up(alone, tmp_path):
    node = alone(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert node.wait(PATIENCE) == 0
    assert_took_every_line(tmp_path)
    written = len([json.loads(line) for line in node.stdout])
    assert 0 < written == 300 - json.loads(node.stderr.readlines()[-1])["unwritten"] < 300


def test_a_node_ends_in_words_when_its_reader_has(alone):
    node = alone(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    node.stdout.close()
    assert node.wait(PATIENCE) == 1
    assert b"standard output has been closed" in node.stderr.read()


def test_a_node_needs_no_standard_streams(alone, tmp_path):
    assert alone(preexec_fn=lambda: os.closerange(0, 3)).wait(PATIENCE) == 0
    assert_took_every_line(tmp_path)

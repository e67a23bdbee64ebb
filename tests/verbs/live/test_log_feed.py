"""`fadenet node` on a log's own lines gives what `replay` gives."""

import contextlib
import json
import socket

import numpy as np
import pandas as pd
import pytest
from platforms import needs_unix
from robot import drive, robot
from tracks import SCALAR, noise, state_space, study, walk

import fadenet
from fadenet.verbs.live.serving import opened, serve

pytestmark = [needs_unix, pytest.mark.filterwarnings("ignore:.*is outside -1500 to 1500")]
STEPS, PERIOD = 20, 0.5


@pytest.fixture
def run(clock, tmp_path, capfd):
    """The estimates of the first node, up to a step, on these lines."""
    start, path = clock.time() + 1, tmp_path / "lines"

    def run(case, text, steps=STEPS, **options):
        path.write_text(text)
        with contextlib.ExitStack() as stack:
            places, names = {}, case.network.graph().nodes.names
            for name in reversed(names):  # so the last socket is the node's own
                probe = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                probe.bind(("127.0.0.1", 0))
                places[str(name)] = "{}:{}".format(*probe.getsockname())
            probe.close()
            case = case.replace({"live": {"start": start, "period": PERIOD, "addresses": places}})
            node = stack.enter_context(fadenet.Node(case, names[0], **options))
            serve(case, node, stack.enter_context(opened(path)), path, False, steps, None)
        return [json.loads(line)["estimate"] for line in capfd.readouterr().out.splitlines()]

    return run


def assert_equals_replay(found, case, log):
    expected = fadenet.replay(case, log).estimate.values[0, :, 0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


LOG = pd.DataFrame({"time": np.arange(STEPS) * PERIOD, "node": 0, "mm": 900 * noise(STEPS)})
LAGGED = {
    "response": {"column": "mm", "scale": 0.001},
    "regressors": [{"column": "mm", "scale": 0.001, "lags": [1, 2]}],
    "valid": {"mm": [-1500, 1500]},
    "period": PERIOD,
}
CASE = study({"kind": "regression"}, {"kind": "lms", "step": 0.1}, data=LAGGED)


@pytest.mark.parametrize(
    "text",
    [
        "A logger's banner\n" + LOG.to_csv(index=False, sep=";", decimal=","),
        LOG.to_json(orient="records", lines=True, double_precision=15),
    ],
    ids=["csv", "json"],
)
def test_scales_lags_and_ranges_apply(run, text):
    assert (abs(LOG.mm) > 1500).any()
    assert_equals_replay(run(CASE, text), CASE, LOG)


def test_it_resumes_in_the_midst_of_the_log(run, tmp_path):
    text, state = LOG.to_csv(index=False), tmp_path / "state.npz"
    found = run(CASE, text, 8, state=state) + run(CASE, text, state=state)
    assert_equals_replay(found, CASE, LOG)


@pytest.mark.parametrize("increments", [False, True])
def test_a_robot_with_its_odometry(run, increments):
    _, _, inputs, ranges = drive(STEPS)
    log = LOG.assign(range=ranges[:, 0], speed=inputs[:, 0], turn=inputs[:, 1])
    data = {"values": "range", "inputs": {"values": ["speed", "turn"], "increments": increments}}
    estimators = {"it": {"strategy": "isolated", "rule": "extended-kalman"}}
    case = robot(network={"nodes": 1, "positions": [[0, 0]]}, estimators=estimators, data=data)
    assert_equals_replay(run(case, log.to_csv(index=False)), case, log)


def test_a_shared_log_with_dates_bins_and_a_variance_in_each_row(run):
    rows = 4 * STEPS - 2
    seconds = np.arange(rows) // 2 * PERIOD / 2 + 0.01 * (np.arange(rows) > 1)
    log = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-03-13") + pd.to_timedelta(seconds * 0.99, "s"),
            "id": np.resize(["0xA", "0xB"], rows),
            "level": noise(rows),
            "sigma": np.exp(noise(rows, seed=1)),
        }
    ).drop([20, 22, 24])
    data = {"node": "id", "ids": {"0xA": "a", "0xB": "b"}, "values": "level", "bin": PERIOD}
    data |= {"repeats": "last", "sensor": {"noise_variance": {"values": "sigma", "power": 2}}}
    model, network = state_space(walk(1), SCALAR, [0], 1), {"nodes": ["a", "b"], "topology": "line"}
    case = study(model, "kalman", "isolated", network, data=data)
    assert_equals_replay(run(case, log.to_csv(index=False)), case, log)

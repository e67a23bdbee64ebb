"""Times of arrival by a clock that has run long, of which each node has only its own."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from platforms import needs_unix
from robot import ANCHORS
from tracks import noise, state_space, study, walk

import fadenet
from fadenet.verbs.live.wire import KINDS

pytestmark = needs_unix
STEPS, START = 12, 1.7e9
SENSOR = {"kind": "arrival-time", "speed": 340, "noise_variance": 1e-7}
MODEL = state_space(walk(0.01), SENSOR, [13, 19], 1)
LINE = {"nodes": 4, "positions": ANCHORS, "topology": "line"}
ARRIVALS = np.linalg.norm(ANCHORS - [12, 20], axis=1) / 340 + 3e-4 * noise(STEPS, 4)
ARRIVALS += START + 1000 * noise(STEPS, 1, seed=1)
ARRIVALS[3, 1] = ARRIVALS[5] = np.nan


def by_stand_alone_nodes(case, monkeypatch):
    """Each has a thread. The clock stands still until all have taken the step, so none is late."""
    now = SimpleNamespace(seconds=START)
    clock = SimpleNamespace(time=lambda: now.seconds, monotonic=lambda: now.seconds)
    for module in "node", "mailbox":
        monkeypatch.setattr(f"fadenet.verbs.live.{module}.time", clock)
    together = threading.Barrier(4, lambda: setattr(now, "seconds", now.seconds + 1), timeout=60)

    def run(node, arrivals):
        try:
            return [(node.step(x), together.wait())[0] for x in arrivals]
        except BaseException:
            now.seconds += 1e3  # so that the others stop waiting
            raise

    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(4)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        places = {str(k): "{}:{}".format(*x.getsockname()) for k, x in enumerate(probes)}
        case, nodes = case.replace({"live": {"start": START, "period": 1, "addresses": places}}), []
        for k, probe in enumerate(probes):
            probe.close()
            nodes.append(stack.enter_context(fadenet.Node(case, k)))
        with ThreadPoolExecutor(4) as pool:
            return np.swapaxes(list(pool.map(run, nodes, ARRIVALS.T)), 0, 1)


@pytest.mark.parametrize("strategy", ["atc", "flooding"])
def test_stand_alone_nodes_equal_replay(strategy, monkeypatch):
    case = study(MODEL, "extended-kalman", strategy, LINE)
    expected = fadenet.replay(case, fadenet.Log.of(ARRIVALS)).estimate.values[0]
    assert abs(expected[-1, :, :2] - [12, 20]).max() < 0.5
    np.testing.assert_allclose(by_stand_alone_nodes(case, monkeypatch), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("last", "used"), [([0, 0, 1, 1], 2), ([0, 0, 0, 1], 0), (None, 0)])
def test_a_neighbour_that_may_count_from_another_median_is_not_used(bench, clock, last, used):
    pair = {"nodes": 2, "positions": ANCHORS[:2], "topology": "line"}
    table = {"strategy": "atc", "rule": "extended-kalman"}
    rig = bench(table, pair, model=MODEL, live={"start": clock.time()})
    step, widths = rig.node.wait(), rig.node._kernel.widths

    def tell(kind, slot, numbers):
        rig.send(rig.wires[1].seal(0, step, KINDS[kind], slot, np.array(numbers, "<f8").tobytes()))

    tell("ping", 0, [0, START + 0.01, 0, 1])
    if last:  # the second has missed this node's arrival
        tell("ping", 1, np.add(last, [START * last[2], START + 0.01, 0, 0]))
    tell("sample", 0, [0.01, 1])
    tell("message", 0, [1, 0, 0, 1, 0, 1, 13, 19, 0][: widths["message"]])
    rig.node.step(START)
    assert rig.node.delivery() == [(1, 0, 2, used)]

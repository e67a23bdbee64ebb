"""A node whose clock is set while it runs, and what it says of neighbours that it cannot hear."""

import numpy as np
import pytest
from platforms import needs_unix
from table import TRACKING, estimator

from fadenet.verbs.live.wire import KINDS, Wire

pytestmark = needs_unix
SECONDS, HOUR = {"period": 1.0}, 3600
WALKING = TRACKING | {
    "motion": {"kind": "random-walk", "noise_density": 0.1},
    "prior": {"mean": [0.0, 0.0], "covariance": 1.0},
    "sensor": {"kind": "linear", "matrix": np.eye(2), "noise_variance": 1.0},
}


def talk(rig, steps, reading=()):
    """Steps in which the neighbour is heard, if only with an empty message."""
    taken = []
    for _ in range(steps):
        taken.append(rig.node.wait())
        rig.tell(taken[-1], [])
        rig.node.step(*reading)
    return taken


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("model", [TRACKING, WALKING], ids=["discrete", "continuous"])
def test_a_clock_that_was_briefly_ahead_costs_no_steps(
    clock, bench, tmp_path, notes, restart, model
):
    table, reading = estimator("kalman", "atc"), ([1.0, 2.0],)
    rig = bench(table, model=model, live=SECONDS, state=tmp_path / "state")
    talk(rig, 40, reading)
    settled = rig.node.deviation
    clock.set(HOUR)
    assert talk(rig, 3, reading) == [HOUR + k for k in (40, 41, 42)]
    if restart:
        rig.node.close()
    clock.set(-HOUR)
    if restart:
        rig.start(state=tmp_path / "state")
    rig.wires[1] = rig.wire(1)  # the neighbour has restarted too
    assert talk(rig, 60, reading) == list(range(43, 103))
    assert not any(rig.node.refused.values())
    np.testing.assert_allclose(rig.node.deviation, settled, 1e-3)
    forth, back = notes()
    assert "3,600 steps were missed" in forth and "gone back by 3,60" in back


def test_after_a_false_clock_the_shared_draws_are_those_of_the_other_nodes(clock, bench, notes):
    failures = {"probability": 0.2, "recovery": 0.5}
    network = {"nodes": 4, "topology": "complete", "failures": failures}
    rig = bench(estimator("lms", "random-exchange"), network, live=SECONDS)

    def swaps(steps):
        for _ in range(steps):
            rig.node.step()
            yield [label for index in (1, 2, 3) for label in rig.sent_to(index)]

    first = list(swaps(30))
    clock.set(-20)
    rig.wires = [rig.wire(k) for k in range(4)]
    step = rig.node.wait()
    assert list(swaps(30 - step)) == first[step:] and step < 12


def test_a_clock_that_is_set_back_within_a_step_holds_no_node_up(clock, bench, notes):
    rig = bench(estimator("kalman", "consensus"), live=SECONDS)
    clock.set(2 * HOUR)
    rig.node.wait()
    send = rig.node._runtime.mailbox.send
    rig.node._runtime.mailbox.send = lambda *datagram: (clock.set(-HOUR), send(*datagram))
    rig.node.step()
    assert clock.monotonic() < 3


def test_a_node_that_starts_with_no_date_says_so_and_joins_once_it_has_one(clock, bench, notes):
    rig, sleep = bench(live=SECONDS), clock.sleep
    clock.set(-1e9)

    def corrected(seconds):
        sleep(seconds)
        if clock.monotonic() > 30:
            clock.set(1e9)
            clock.sleep = sleep

    clock.sleep = corrected
    assert 30 <= rig.node.wait() <= 33
    (note,) = notes()
    assert "waiting 1,000,000,000 s for live.start" in note


def test_a_loop_that_is_too_slow_is_said_once(clock, bench, notes):
    rig = bench(estimator("lms", "isolated"), live=SECONDS)
    for _ in range(400):
        rig.node.step()
        clock.sleep(2.5)
    (note,) = notes()
    assert "too slow for" in note and "lengthen live.period" in note


def datagram(rig, step, wire=None, receiver=0):
    return (wire or rig.wires[1]).seal(receiver, step, KINDS["message"], 0, bytes(24))


MISMATCHES = {
    "step 0: node 1 has another key": lambda rig, k: datagram(rig, k, rig.wire(1, b"x" * 32)),
    "step 0: node 1 has another scenario": lambda rig, k: datagram(
        rig, k, Wire(bytes(32), bytes(32), 1, [0])
    ),
    "step 0: a node that sends here has another wire format": lambda rig, k: b"FN\x02" + bytes(90),
    "step 2: node 1 is many steps ahead": lambda rig, k: datagram(rig, k + 50),
    "node 1 is heard only after the deadline": lambda rig, k: datagram(rig, max(k - 1, 0)),
    "and live.addresses": lambda rig, k: datagram(rig, k, receiver=2),
    "node 1 is not heard": lambda rig, k: b"noise",
}


@pytest.mark.parametrize("words", MISMATCHES)
def test_why_a_neighbour_is_not_heard_is_said_once_and_in_time(clock, bench, notes, words):
    rig = bench(live=SECONDS)
    for _ in range(150 if "not heard" in words else 30):
        rig.send(MISMATCHES[words](rig, rig.node.wait()))
        rig.node.step()
    (note,) = notes()
    assert words in note


def test_accidents_are_not_said_but_a_second_outage_is(clock, bench, notes):
    rig = bench(live=SECONDS)
    for _ in range(10):
        (step,) = talk(rig, 1)
        rig.send(datagram(rig, step)[:-1] + b"?")
        rig.node.step()
    assert not notes()
    for _ in range(2):
        talk(rig, 110)
        for _ in range(40):
            rig.node.step()
    assert ["node 1 is not heard" in note for note in notes()] == [True, True]

"""The functions of fadenet.h, called as firmware would call them."""

import contextlib
import copy
import ctypes
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from exported import C99, build, needs_compiler, random_log, write
from hypothesis import given
from hypothesis import strategies as st
from platforms import needs_unix
from table import estimator, scenario

import fadenet
from fadenet.verbs.live.kernel import NodeKernel, message_widths
from fadenet.verbs.live.mailbox import Mailbox
from fadenet.verbs.live.runtime import NodeRuntime
from fadenet.verbs.replay import prepare

pytestmark = [needs_compiler, needs_unix]
OK, RESTARTED, BAD_NODE, BAD_TIME, EARLY, LATE, MALFORMED = range(7)
ALL, NOBODY = -1, -2
SHIM = """#include "fadenet.c"
const size_t node_bytes = sizeof(fadenet_node), estimate_at = offsetof(fadenet_node, estimate),
             covariance_at = offsetof(fadenet_node, covariance);
"""


class Message(ctypes.Structure):
    _fields_ = (
        ("step", ctypes.c_int64),
        *((name, ctypes.c_int32) for name in ("sender", "receiver", "kind", "slot")),
        ("length", ctypes.c_size_t),
        ("payload", ctypes.c_uint8 * 1024),
    )

    @property
    def numbers(self):
        return np.frombuffer(bytes(self.payload)[: self.length], "<f8")

    def changed(self, numbers=None, **fields):
        other = copy.copy(self)
        if numbers is not None:
            other.length = len(payload := np.array(numbers, "<f8").tobytes())
            other.payload[: len(payload)] = payload
        for name, value in fields.items():
            setattr(other, name, value)
        return other


class Node:
    def __init__(self, library, index):
        self.library = library
        self.memory = ctypes.create_string_buffer(self.constant("node_bytes"))
        assert library.fadenet_start(self.memory, index, ctypes.c_double(0)) == OK

    def constant(self, name):
        return ctypes.c_size_t.in_dll(self.library, name).value

    def read(self, name, count):
        return np.frombuffer(self.memory.raw, float, count, self.constant(f"{name}_at"))

    def take(self, step, reading, seconds=None):
        numbers = None if reading is None else (ctypes.c_double * len(reading))(*reading)
        time = ctypes.c_double(step if seconds is None else seconds)
        return self.library.fadenet_take_reading(self.memory, ctypes.c_int64(step), time, numbers)

    def next(self):
        more = self.library.fadenet_next_message(self.memory, ctypes.byref(message := Message()))
        return message if more & 0xFF else None

    def hand_in(self, message):
        return self.library.fadenet_hand_in(self.memory, ctypes.byref(message))

    def awaited(self):
        return self.library.fadenet_awaited(self.memory)

    def finish(self):
        return self.library.fadenet_finish(self.memory)


CASES = {
    "atc": ("kalman", "atc"),
    "flood": ("lms", "flooding"),
    "ring": ("lms", "incremental"),
    "swap": ("lms", "random-exchange"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The scenario, its sources and its library, by a name in `CASES`."""
    made = {}

    def library(name):
        if name not in made:
            case, folder = scenario(estimator(*CASES[name])), tmp_path_factory.mktemp(name)
            sources = write(case, folder)
            (folder / "shim.c").write_text(SHIM)
            shared = build(folder, *C99, "-shared", "-fPIC", files=["shim.c"])
            made[name] = case, sources, ctypes.CDLL(shared)
        return made[name]

    return library


def live_datagrams(case, log, monkeypatch):
    """What live nodes send on this log, by step, kind, slot and sender."""
    plan, sent = prepare(case, case.network.graph(), log)["0"], {}
    widths, send = message_widths(plan), Mailbox.send

    def spy(mailbox, receiver, step, kind, slot, payload=b""):
        sent[step, kind, slot, mailboxes.index(mailbox), receiver] = np.frombuffer(payload, "<f8")
        send(mailbox, receiver, step, kind, slot, payload)

    def work(runtime):
        for step, values in enumerate(log.values[:, runtime.kernel.index]):
            runtime.kernel.values[:] = values
            if log.regressors is not None:
                runtime.kernel.regressors[:] = log.regressors[step, runtime.kernel.index]
            runtime.step(step)

    monkeypatch.setattr(Mailbox, "send", spy)
    with contextlib.ExitStack() as stack:
        ends = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(5)]
        for end in ends:
            end.bind(("127.0.0.1", 0))
        wire = [end.getsockname() for end in ends], bytes(32), bytes(32), True, 1e30
        runtimes = [
            NodeRuntime(NodeKernel(plan, k, 0, widths, 3), end, *wire) for k, end in enumerate(ends)
        ]
        mailboxes = [runtime.mailbox for runtime in runtimes]
        list(stack.enter_context(ThreadPoolExecutor(5)).map(work, runtimes))
    return {label: payload for label, payload in sent.items() if label[1] <= 5}


@pytest.mark.parametrize("name", CASES)
def test_it_can_take_a_live_nodes_place(name, built, monkeypatch):
    """It is offered all that live nodes sent it, at every exchange, and sends what they did."""
    case, _, library = built(name)
    log = random_log(case, 4)
    log = fadenet.Log.of(log.values, log.regressors)
    sent, rows = live_datagrams(case, log, monkeypatch), log.values
    rows = rows if log.regressors is None else np.dstack([rows, log.regressors])
    for index in (0, 3):
        node, matched = Node(library, index), set()
        mail = [
            Message(step, sender, receiver, kind, slot).changed(payload)
            for (step, kind, slot, sender, receiver), payload in sent.items()
            if receiver == index
        ]
        for step, row in enumerate(rows[:, index]):
            assert node.take(step, row) == OK
            while own := node.next():
                for label, payload in sent.items():
                    meant = label[:4] == (own.step, own.kind, own.slot, index)
                    if meant and own.receiver in (ALL, label[4]):
                        np.testing.assert_allclose(own.numbers, payload, rtol=1e-11, atol=1e-13)
                        matched.add(label)
                statuses = [node.hand_in(message) for message in mail]
                assert {*statuses} <= {OK, EARLY} and not node.awaited()
                mail = [x for x, status in zip(mail, statuses, strict=True) if status == EARLY]
            assert node.finish() == OK
        assert matched == {label for label in sent if label[3] == index}


def test_the_covariance_is_whole_and_the_size_is_as_reported(built):
    case, sources, library = built("atc")
    run = fadenet.sample(case).isel(estimator=0)
    nodes = [Node(library, k) for k in range(5)]
    np.testing.assert_array_equal(nodes[0].read("covariance", 9), np.diag([2, 1, 1]).ravel())
    for step, readings in enumerate(run.reading.values[:4]):
        assert {node.take(step, x) for node, x in zip(nodes, readings, strict=True)} == {OK}
        while all(messages := [node.next() for node in nodes]):
            for node in nodes:
                assert {node.hand_in(message) for message in messages} == {OK, BAD_NODE}
        assert {node.finish() for node in nodes} == {OK}
    found = [node.read("covariance", 9).reshape(3, 3) for node in nodes]
    np.testing.assert_allclose(found, run.covariance[3], rtol=1e-10)
    assert nodes[0].constant("node_bytes") == sources.state_bytes


def in_exchange(library, step=2):
    """Node 0 in its first exchange of a step, and the message that node 1 has for it."""
    node, neighbour = Node(library, 0), Node(library, 1)
    assert node.take(step, [1, 2, 3, 4]) == neighbour.take(step, [4, 3, 2, 1]) == OK
    node.next()
    return node, neighbour.next()


@pytest.mark.parametrize(
    ("status", "change"),
    [
        (MALFORMED, {"numbers": [1, 1, 1]}),
        (MALFORMED, {"numbers": [1, 1, 1, 1, 1]}),
        (MALFORMED, {"length": 31}),
        (MALFORMED, {"length": 2**40}),
        *((MALFORMED, {"numbers": [1, 1, 1, x]}) for x in (np.nan, -np.nan, -np.inf, 1e31)),
        *((BAD_NODE, {"sender": k}) for k in (0, 2, -1, 5)),
        *((BAD_NODE, {"receiver": k}) for k in (2, NOBODY)),
        (EARLY, {"step": 3}),
        (EARLY, {"kind": 2}),
        (LATE, {"step": 1}),
        (LATE, {"step": -(2**63)}),
        (LATE, {"kind": 99}),
        (LATE, {"slot": 1}),
    ],
)
def test_a_message_that_is_refused_changes_nothing(status, change, built):
    node, message = in_exchange(built("atc")[2])
    before = node.memory.raw
    assert node.hand_in(message.changed(**change)) == status
    assert (node.memory.raw, node.awaited()) == (before, 2)
    assert (node.hand_in(message), node.hand_in(message), node.awaited()) == (OK, LATE, 1)


@pytest.mark.parametrize("origins", [[-1], [5], [0.5], [2, 1], [1, 1], [1e25], [1] * 6])
def test_a_bundle_with_false_origins_is_refused(origins, built):
    node, message = in_exchange(built("flood")[2])
    before, rows = node.memory.raw, [[origin, *message.numbers[1:]] for origin in origins]
    assert node.hand_in(message.changed(np.ravel(rows))) == MALFORMED
    assert node.hand_in(message.changed(message.numbers[:-1])) == MALFORMED
    assert node.memory.raw == before


@given(st.sampled_from([*CASES]), st.lists(st.floats(), max_size=13), st.integers(0, 3))
def test_any_payload_leaves_a_finite_estimate(built, name, numbers, exchanges):
    node = Node(built(name)[2], 1)
    node.take(1, [1, 2, 3, 4])
    for _ in range(exchanges):
        if own := node.next():
            fitted = np.resize(numbers, len(own.numbers) or 3) if exchanges % 2 else numbers
            node.hand_in(own.changed(fitted, sender=0, receiver=1))
    assert node.finish() in (OK, RESTARTED)
    assert np.isfinite(node.read("estimate", 3)).all()


def test_a_time_that_is_refused_changes_nothing(built):
    library = built("atc")[2]
    node, _ = in_exchange(library)
    before = node.memory.raw
    for step, seconds in [(2, 3), (1, 3), (3, 1), (3, np.nan), (3, np.inf), (2**63 - 1, 3)]:
        assert node.take(step, None, seconds) == BAD_TIME
    assert library.fadenet_start(node.memory, 5, ctypes.c_double(0)) == BAD_NODE
    assert library.fadenet_start(node.memory, 0, ctypes.c_double(np.nan)) == BAD_TIME
    assert node.memory.raw == before


def test_missed_steps_and_huge_readings_are_as_steps_with_no_reading(built):
    library = built("atc")[2]
    steady, late = Node(library, 2), Node(library, 2)
    for step, reading in enumerate([None, [np.nan, np.inf], [1e200, -9.9e37], [1, 2]]):
        assert steady.take(step, reading) == OK  # which finishes the step before
    assert (late.take(3, [1, 2]), late.finish(), steady.finish()) == (OK, OK, OK)
    np.testing.assert_allclose(late.read("estimate", 3), steady.read("estimate", 3), rtol=1e-12)
    assert abs(late.read("estimate", 3) - [1, 0, -1]).min() > 0.1


def partners(node, step, reading=None, status=OK):
    node.take(step, reading)
    found = [(message.slot, message.receiver) for message in iter(node.next, None)]
    assert node.finish() == status
    return found


def test_a_node_that_overflows_or_starts_late_keeps_to_the_shared_draws(built):
    library = built("swap")[2]
    steady, broken = Node(library, 3), Node(library, 3)
    expected = [partners(steady, step) for step in range(12)]
    assert len({*map(tuple, expected)}) > 3
    assert partners(broken, 0, [1e29] * 4, RESTARTED) == expected[0]
    assert not broken.read("estimate", 3).any()
    assert [partners(broken, step) for step in (1, 2, 7, 8)] == expected[1:3] + expected[7:9]
    assert partners(Node(library, 3), 11) == expected[11]


def test_the_payload_is_little_endian_doubles(built):
    _, message = in_exchange(built("atc")[2])
    assert bytes(message.payload)[: message.length] == struct.pack("<4d", 4, 3, 1, 1)

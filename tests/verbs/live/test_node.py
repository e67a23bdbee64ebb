"""A stand-alone node, whose neighbours are played by the test over loopback."""

import socket
import struct
import threading
import time
from concurrent import futures

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms import needs_unix
from table import TRACKING, estimator, scenario

import fadenet
from fadenet.verbs.live import addresses
from fadenet.verbs.live.wire import KINDS
from fadenet.verbs.replay import checkpoint

pytestmark = [needs_unix, pytest.mark.filterwarnings("ignore:step .*node")]
MESSAGE, PAIR = KINDS["message"], {"nodes": 2, "topology": "complete"}
LMS, KEY = estimator("lms", "atc"), "5a" * 32


def test_a_step_adapts_combines_and_does_without_a_late_message(bench):
    rig = bench()
    rig.tell(rig.node.wait(), [1.0, 2.0, 3.0])
    first = rig.node.step(10.0, [1.0, 0.0, 0.0])
    np.testing.assert_allclose(first, [0.75, 1.0, 1.5])
    step = rig.node.wait()
    np.testing.assert_array_equal(rig.node.step(), first)
    rig.node.wait()
    rig.tell(step, [9.0, 9.0, 9.0])
    np.testing.assert_array_equal(rig.node.step(), first)
    assert rig.node.refused["late"] == 1
    assert rig.node.delivery() == [(1, 0, 3, 1)]


FAULTS = st.one_of(
    st.tuples(st.just("noise"), st.binary(max_size=300)),
    st.tuples(st.just("flip"), st.integers(0, 96 * 8 - 1)),
    st.tuples(st.just("cut"), st.integers(0, 95)),
    st.tuples(st.just("size"), st.sampled_from([1, 2, 4, 100, 1000])),
    st.tuples(st.just("number"), st.sampled_from([np.nan, np.inf, -np.inf])),
    st.tuples(st.just("kind"), st.integers(0, 255).filter(lambda kind: kind != MESSAGE)),
    st.tuples(st.just("slot"), st.integers(1, 2**32 - 1)),
    st.tuples(st.just("step"), st.integers(10**9, 2**64 - 1)),
    st.tuples(st.sampled_from(["key", "replay"]), st.none()),
)


def bad_datagram(rig, step, earlier, fault, value):
    seal, poison = rig.wires[1].seal, struct.pack("<3d", 1e9, 1e9, 1e9)
    whole = bytearray(seal(0, step, MESSAGE, 0, poison))
    if fault == "flip":
        whole[value // 8] ^= 1 << value % 8
    return {
        "noise": lambda: value,
        "flip": lambda: whole,
        "cut": lambda: whole[:value],
        "size": lambda: seal(0, step, MESSAGE, 0, poison[:8] * value),
        "number": lambda: seal(0, step, MESSAGE, 0, struct.pack("<3d", 1, value, 1)),
        "kind": lambda: seal(0, step, value, 0, poison),
        "slot": lambda: seal(0, step, MESSAGE, value, poison),
        "step": lambda: seal(0, value, MESSAGE, 0, poison),
        "key": lambda: rig.wire(1, b"x" * 32).seal(0, step, MESSAGE, 0, poison),
        "replay": lambda: earlier,
    }[fault]()


def test_bad_datagrams_are_counted_and_corrupt_no_estimate(bench):
    rig, heard = bench(), np.array([1.0, 2.0, 3.0])
    earlier = rig.wires[1].seal(0, rig.node.wait(), MESSAGE, 0, heard.tobytes())
    rig.send(earlier)
    estimates = [rig.node.step()]

    @settings(max_examples=150)
    @given(st.lists(FAULTS, max_size=12))
    def check(faults):
        step, before = rig.node.wait(), sum(rig.node.refused.values())
        for fault in faults:
            rig.send(bad_datagram(rig, step, earlier, *fault))
        rig.tell(step, heard * len(estimates))
        estimates.append(rig.node.step())
        expected = (estimates[-2] + heard * (len(estimates) - 1)) / 2
        np.testing.assert_allclose(estimates[-1], expected)
        assert sum(rig.node.refused.values()) - before == len(faults)

    check()


@pytest.mark.parametrize("origins", [[2], [-1], [0.5], [1, 1], [1, 0], [1e300]])
def test_a_bundle_with_impossible_origins_is_refused(bench, origins):
    rig = bench(estimator("lms", "flooding"))
    rig.tell(rig.node.wait(), [[k, 1, 1, 1, 1, 1] for k in origins], KINDS["bundle"])
    assert not rig.node.step().any()
    assert rig.node.refused["malformed"] == 1


def test_early_messages_wait_in_a_bounded_queue(bench):
    rig = bench()
    step = rig.node.wait()
    for ahead in reversed(range(40)):
        rig.tell(step + ahead, [ahead + 2.0] * 3)
    assert list(rig.node.step()) == [1, 1, 1]
    assert (len(rig.node._runtime.mailbox.waiting), rig.node.refused["early"]) == (8, 31)


def test_the_ring_reaches_back_and_returns_to_its_predecessor(bench):
    rig = bench(estimator("lms", "incremental"), {"nodes": 4, "topology": "ring"})
    for _ in range(6):
        rig.node.step()
    assert KINDS["call"] in {label[1] for label in rig.sent_to(2)}
    rig.tell(rig.node.wait() - 1, [2, 2, 2], KINDS["token"], sender=2)
    assert list(rig.node.step()) == [2, 2, 2]
    for sender in (2, 3):
        rig.tell(rig.node.wait() - 1, [sender] * 3, KINDS["token"], sender)
    assert list(rig.node.step()) == [3, 3, 3]
    list(rig.sent_to(2))
    rig.node.step()
    assert not list(rig.sent_to(2))


def test_a_resumed_filter_has_moved_on_by_the_time_that_it_missed(bench, tmp_path):
    rig = bench(estimator("kalman", "atc"), state=tmp_path / "state")
    readings = {rig.node.wait(): [1.0, 2.0]}
    rig.node.step([1.0, 2.0])
    rig.node.notes["mine"] = 7
    rig.node.close()
    rig.start(state=tmp_path / "state")
    readings[rig.node.wait()] = [None, -1.0]
    estimate = rig.node.step([None, -1.0])
    changes = {"simulation.period": 1, "model.prior.time": 0}
    stream = fadenet.Stream(rig.scenario.replace(changes | {"links.loss": 1.0}))
    for step, values in readings.items():
        expected = stream.step({0: values}, time=step)[0]
    np.testing.assert_allclose(estimate, expected, rtol=1e-10)
    np.testing.assert_allclose(rig.node.deviation, stream.deviations[0], rtol=1e-10)
    assert (rig.node.notes, rig.node.delivery()) == ({"mine": 7}, [(1, 0, 4, 0)])
    rig.node.close()
    with pytest.raises(fadenet.InputError, match="another scenario, start or period"):
        rig.start(state=tmp_path / "state", period=0.5)


def test_a_node_that_cannot_save_goes_on_and_says_so_once(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("fadenet.verbs.live.node._SAVE_SECONDS", -1)
    (folder := tmp_path / "here").mkdir()
    rig = bench(state=folder / "state")
    folder.rename(tmp_path / "away")
    with pytest.warns(fadenet.InputWarning, match="cannot write it.*goes on") as notes:
        rig.node.step(10.0, [1.0, 0.0, 0.0])
        for _ in range(3):
            futures.wait(filter(None, [rig.node._saver._writing]))
            assert list(rig.node.step()) == [0.5, 0, 0]
    assert len(notes) == 1
    (tmp_path / "away").rename(folder)


def test_a_slow_save_costs_no_step_and_writes_the_state_that_it_began_with(
    clock, bench, tmp_path, monkeypatch, notes
):
    rig, write = bench(state=tmp_path / "state", live={"period": 0.5}), checkpoint.write
    disk, written = threading.Event(), []

    def slow_write(path, header, arrays):
        assert threading.current_thread() is not threading.main_thread()
        disk.wait(60)
        written.append(
            (header["steps"], header["notes"]["step"], arrays["state.belief.estimate"][0])
        )
        write(path, header, arrays)

    monkeypatch.setattr(checkpoint, "write", slow_write)
    monkeypatch.setattr("fadenet.verbs.replay.saving._STUCK_SECONDS", 30)
    estimates = []
    for step in range(80):
        assert rig.node.wait() == step
        rig.tell(step, [step] * 3)
        rig.node.notes["step"] = step
        estimates.append(rig.node.step()[0])
    disk.set()
    rig.node.close()
    assert written == [(step + 1, step, estimates[step]) for step in (written[0][1], 79)]
    assert written[0][1] < 5
    (note,) = notes()
    assert "a save has lasted over 3" in note


def test_notes_that_are_no_json_stop_no_node(clock, bench, tmp_path, notes):
    rig = bench(state=tmp_path / "state", live={"period": 0.5})
    rig.node.notes["seen"] = {1}
    for _ in range(10):
        rig.node.step()
    rig.node.notes.clear()
    (note,) = notes()
    assert "notes: expected JSON data" in note


def test_a_sensor_with_fewer_values_than_the_others_takes_only_its_own(bench):
    narrow = {"kind": "linear", "matrix": [[0.0, 1.0, 0.0]], "noise_variance": 1.0}
    rig = bench(
        estimator("kalman", "isolated"),
        model=TRACKING | {"sensor": [narrow, TRACKING["sensor"]]},
    )
    with pytest.raises(fadenet.InputError, match="expected 1 real number"):
        rig.node.step([1.0, 2.0])
    assert 3e3 < rig.node.step(2e4)[1] < 2e4


def test_a_late_node_finds_its_place_in_the_schedule_of_swaps(bench):
    rig = bench(estimator("lms", "random-exchange"), {"nodes": 4, "topology": "complete"})

    def swaps(steps):
        for step in steps:
            rig.node._runtime.step(step)
            yield [list(rig.sent_to(index)) for index in (1, 2, 3)]

    every = list(swaps(range(30)))
    rig.node.close()
    rig.start()
    assert list(swaps(range(4, 30, 5))) == every[4::5]
    assert len({str([[label[2] for label in x] for x in step]) for step in every}) > 5


@pytest.mark.parametrize(("faults", "expected"), [(True, 0.0), (False, 0.5)])
def test_simulated_faults_can_be_left_out(bench, faults, expected):
    rig = bench(links={"loss": 1.0}, faults=faults)
    rig.tell(rig.node.wait(), [1, 1, 1])
    assert list(rig.node.step()) == [expected] * 3


def test_between_hosts_faults_are_simulated_only_on_request(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("FADENET_KEY", KEY)
    network = PAIR | {"failures": {"probability": 0.0, "recovery": 1.0}}
    rig = bench(network=network, links={"loss": 1.0}, state=tmp_path / "state")
    monkeypatch.setattr(addresses, "_is_loopback", lambda host: False)

    def after_a_message(**options):
        rig.restart(**options)
        rig.wires[1] = rig.wire(1, bytes.fromhex(KEY))
        rig.tell(rig.node.wait(), [1, 1, 1])
        return rig.node.step()[0]

    assert after_a_message(faults=True) == 0
    with pytest.warns(fadenet.InputWarning, match="--faults adds them"):
        assert after_a_message(state=tmp_path / "state") == 0.5  # which was saved with them


def test_with_a_key_only_its_holders_are_heard(bench, monkeypatch):
    monkeypatch.setenv("FADENET_KEY", KEY)
    rig = bench()
    rig.tell(step := rig.node.wait(), [8, 8, 8])
    rig.wires[1] = rig.wire(1, bytes.fromhex(KEY))
    rig.tell(step, [2, 2, 2])
    assert list(rig.node.step()) == [1, 1, 1]
    assert rig.node.refused["forged"] == 1


@pytest.mark.parametrize(
    ("values", "regressors"), [(1, [1, 2]), ([1, 2], [1, 2, 3]), (1, None), (1j, [1, 2, 3])]
)
def test_a_reading_of_the_wrong_shape_or_kind_takes_no_step(bench, values, regressors):
    rig = bench()
    with pytest.raises(fadenet.InputError, match=r"expected \d real number"):
        rig.node.step(values, regressors)
    assert rig.node.steps == 0


@pytest.fixture
def unplugged(monkeypatch):
    """A scenario, in a process where any socket or look-up fails the test."""
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("it used the network"))
    return scenario(LMS, network=PAIR).replace({"live": {"start": time.time(), "period": 1}})


@pytest.mark.parametrize("host", ["192.0.2.1", "0.0.0.0", "[::]", "[2001:db8::1]", "node.invalid"])
def test_any_address_beyond_loopback_needs_a_key(unplugged, host):
    for name in (0, 1):
        case = unplugged.replace({"live.addresses": {"0": f"{host}:9", "1": "localhost:9"}})
        with pytest.raises(fadenet.InputError, match="need a shared key"):
            fadenet.Node(case, name)
    with pytest.raises(fadenet.InputError, match="need a shared key"):
        fadenet.Node(unplugged, 0, bind=f"{host}:9")


def test_addresses_are_on_loopback_by_default(unplugged):
    found = addresses.stated_addresses(unplugged.live, unplugged.network.graph().nodes, [0, 1])
    assert found == {0: ("127.0.0.1", 27400), 1: ("127.0.0.1", 27401)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"live.start": None}, "live.start: this is required"),
        ({"live.period": None}, "live.period: this is required"),
        ({"live.start": "2030-01-01T00:00:00"}, "a time with its zone"),
        ({"live.start": 0}, "periods ago"),
        ({"live.deadline": 2}, "at most period"),
        ({"live.port": 65535}, "at most 65534"),
        ({"live.addresses": {"0": "localhost"}}, "a host and a port"),
        ({"live.addresses": {"0": "localhost:9"}}, "none for node 1"),
        ({"live.addresses": {"0": "localhost:9", "1": "localhost:9"}}, "one each"),
        ({"estimators.0.strategy": "centralized"}, "no centre"),
        ({"estimators.more": LMS}, "choose one of: 0, more"),
        (
            {
                "network.nodes": 200,
                "model.parameter": [0.1] * 40,
                "estimators.0.strategy": "flooding",
            },
            "a bundle has up to 8,600 numbers, but a datagram holds 8,179",
        ),
    ],
)
def test_bad_settings_are_named(unplugged, changes, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.Node(unplugged.replace(changes), 0)


def test_keys_are_checked_and_never_quoted(tmp_path):
    file = tmp_path / "key"
    file.touch(0o600)
    for text in ("secret" * 11, KEY[1:], "0" * 64):
        file.write_text(text)
        for name in (file, tmp_path / text):
            with pytest.raises(fadenet.InputError) as raised:
                addresses.read_key(name)
            assert text[:12] not in str(raised.value)
    file.write_text(f"{KEY}\n")
    file.chmod(0o644)
    with pytest.warns(fadenet.InputWarning, match="other users"):
        assert addresses.read_key(file) == bytes.fromhex(KEY)

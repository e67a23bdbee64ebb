"""Files of each format, as users keep them. Every later release must go on from them.

They are frozen: if a test here fails, mend the code, and never write them again. A new format gets
new files beside them. This pins formats, names and draws, not maths, which the other tests check.
"""

import contextlib
import json
import shutil
import socket
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray
from platforms import needs_unix
from pydantic import create_model

import fadenet
from fadenet.rules.lms import LMS
from fadenet.scenario.identity import choices
from fadenet.theory.lms import Recursion
from fadenet.verbs.replay.checkpoint import fingerprint
from fadenet.verbs.sweep.identity import identity

HERE = Path(__file__).parent
SAVED_AFTER, STEPS = 10, 20
pytestmark = pytest.mark.filterwarnings("ignore:.*the work done there is kept")


def load(name):
    return fadenet.load(HERE / f"{name}.toml")


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_a_study_goes_on_from_its_checkpoint(tmp_path):
    """It holds the first point, and half the runs of the second."""
    copy, told = shutil.copy(HERE / "study_1.npz", tmp_path), []
    resumed = fadenet.sweep(load("study"), curves=True, checkpoint=copy, progress=told.append)
    xarray.testing.assert_allclose(resumed, fadenet.sweep(load("study"), curves=True), rtol=1e-9)
    assert told[0] > 0


def feed(stream, steps):
    for step in steps:
        numbers = np.sin(step + np.arange(9.0) ** 2).reshape(3, 3)
        if stream.scenario.model.timed:
            yield stream.step(numbers[:, 0], time=100 + 2 * step)
        else:
            yield stream.step(numbers[:, 0], numbers[:, 1:])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["adaptive", "flooding", "kalman"])
def test_a_stream_goes_on_as_if_unbroken(name, version):
    resumed = fadenet.Stream.resume(load(name), HERE / f"{name}_stream_{version}.npz")
    unbroken = list(feed(fadenet.Stream(load(name)), range(STEPS)))
    assert resumed.steps == SAVED_AFTER
    assert_close(list(feed(resumed, range(SAVED_AFTER, STEPS))), unbroken[SAVED_AFTER:])


WENT_ON = json.loads((HERE / "went_on_1.json").read_text())


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", WENT_ON)
def test_a_stream_of_each_rule_ends_where_it_did_when_it_was_saved(name, version):
    scenario, estimator = name.split("_")
    resumed = fadenet.Stream.resume(load(scenario), HERE / f"{name}_stream_{version}.npz")
    *_, last = feed(resumed, range(SAVED_AFTER, STEPS))
    if version == 1:
        expected = WENT_ON[name]
    else:
        *_, expected = feed(fadenet.Stream(load(scenario), estimator), range(STEPS))
    assert_close(last, expected)


def run_node(monkeypatch, state, steps):
    """Node 0, whose neighbours are silent, with its clock set to each of these past steps."""
    case, clock = load("kalman"), SimpleNamespace(monotonic=time.monotonic)
    clock.time = lambda: case.live.start
    monkeypatch.setattr("fadenet.verbs.live.node.time", clock)
    monkeypatch.delenv("FADENET_KEY", raising=False)
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(3)]
        for connection in sockets:
            connection.bind(("127.0.0.1", 0))
        places = {str(k): "{}:{}".format(*x.getsockname()) for k, x in enumerate(sockets)}
        sockets[0].close()
        with fadenet.Node(case.replace({"live.addresses": places}), 0, state=state) as node:
            for step in steps:
                clock.time = lambda step=step: node.start + step * node.period
                estimate = node.step(np.sin(step))
                node.notes["readings"] = node.notes.get("readings", 0) + 1
            return [*estimate, *node.deviation], node.delivery(), node.notes, node.steps


@needs_unix
@pytest.mark.parametrize("version", [1, 2])
def test_a_node_goes_on_from_its_state(tmp_path, monkeypatch, version):
    later, state = (
        range(SAVED_AFTER + 2, STEPS),
        shutil.copy(HERE / f"node_{version}.npz", tmp_path),
    )
    numbers, *counts = run_node(monkeypatch, state, later)
    expected, *same = run_node(monkeypatch, None, [*range(SAVED_AFTER), *later])
    assert_close(numbers, expected)
    assert counts == same


def drawn_values():
    case = load("drawn")
    graph = case.network.graph()
    world = case.world(graph)
    arrays = Recursion.of(case.plans(graph, world.sensing)["atc"], world)
    other = case.replace({"network.topology": {"kind": "erdos-renyi", "probability": 0.5}})
    other = other.network.graph()
    return {
        "positions": graph.nodes.positions,
        "geometric links": [graph.senders, graph.receivers],
        "erdos-renyi links": [other.senders, other.receivers],
        "parameter": arrays.parameter,
        "covariances": arrays.covariances,
        "noise variances": arrays.noise_variances,
        "steps": arrays.steps,
        "arrivals": arrays.links.arrival,
        "link noise": arrays.links.noise[:, 0, 0],
    }


def test_a_scenario_file_draws_the_values_that_it_always_has():
    pinned, found = json.loads((HERE / "drawn_1.json").read_text()), drawn_values()
    assert pinned.keys() == found.keys()
    for name, values in pinned.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-9, err_msg=name)


def identities(case):
    return fingerprint(case, "atc"), identity(case)


def test_a_key_that_a_release_adds_changes_no_identity_until_it_is_set(monkeypatch):
    case = load("adaptive")
    later = create_model("LMS", __base__=LMS, __module__=LMS.__module__, momentum=(float, 0.0))
    monkeypatch.setattr(later, "kind", "lms")  # without one, no other test can meet it
    for momentum, same in ((0.0, True), (0.5, False)):
        changed = case.replace({"estimators.atc.rule": later(step=0.05, momentum=momentum)})
        for new, old in zip(identities(changed), identities(case), strict=True):
            assert (new == old) == same


@pytest.mark.parametrize("name", ["adaptive", "kalman", "drawn"])
def test_an_identity_holds_no_key_that_the_file_leaves_out(name):
    def keys(table):
        inner = ((k, *rest) for k, x in table.items() if type(x) is dict for rest in keys(x))
        return {*inner, *((key,) for key in table)}

    written = keys(tomllib.loads((HERE / f"{name}.toml").read_text()))
    assert {key[-1] for key in keys(choices(load(name))) ^ written} <= {"kind"}


def test_the_default_of_a_user_s_own_key_counts():
    def with_default(value):
        class Tuned(LMS):
            gain: float = value

        return load("adaptive").replace({"estimators.atc.rule": Tuned(step=0.05)})

    assert fingerprint(with_default(1.0), "atc") != fingerprint(with_default(2.0), "atc")


def test_a_checkpoint_is_not_tied_to_the_folder_of_a_log():
    table = {"response": "d", "regressors": ["a", "b"]}
    here, there = (
        load("study").replace({"data": table | {"file": f"{folder}/log.csv"}}) for folder in "ab"
    )
    assert identity(here) == identity(there)

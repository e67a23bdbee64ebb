"""A stream gives what replay gives, also across saving and resuming."""

import copy
import datetime
import json
import pickle

import numpy as np
import pytest
from paths import CASES

import fadenet

FADING = {
    "fading": {"kind": "rician", "k_factor": 9},
    "noise_variance": 0.01,
    "delay": 2,
    "trigger": 0.01,
}
ESTIMATORS = {
    "ring": {"strategy": "incremental", "rule": {"kind": "lms", "step": 0.05}, "links": FADING},
    "rls": {"strategy": "cta", "rule": "rls", "links": FADING},
    "gated": {"strategy": "atc", "rule": {"kind": "kalman", "outliers": True}},
    "swapped": {"strategy": "random-exchange", "rule": {"kind": "particle", "particles": 64}},
    "flooded": {"strategy": "flooding", "rule": "kalman"},
}
TIMES = [0, 1, 2, 5, 6, 7, 9, 10, 11, 12]


def case(name):
    """A scenario, a log, and the arguments of its steps."""
    rng, adaptive = np.random.default_rng(1), name in ("ring", "rls")
    changes = {"estimators": {name: ESTIMATORS[name]}} | (
        {} if adaptive else {"links": {"loss": 0.2}}
    )
    if adaptive:
        changes |= {
            "model": {"kind": "regression", "complex": name == "ring"},
            "data": {"response": 1, "regressors": [2, 3]},
        }
    values = rng.normal(size=(len(TIMES), 6, 1 if adaptive else 2))
    values[rng.random(values.shape) < 0.2] = np.nan
    regressors = rng.normal(size=(len(TIMES), 6, 2)) if adaptive else None
    steps = list(zip(values, regressors if adaptive else [None] * len(TIMES), TIMES, strict=True))
    scenario = fadenet.load(CASES / "tracking.toml").replace(changes)
    return scenario, fadenet.Log.of(values, regressors, TIMES), steps


@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_equals_replay_across_saving_and_resuming(name, tmp_path):
    scenario, log, steps = case(name)
    expected, stream = fadenet.replay(scenario, log).isel(estimator=0), fadenet.Stream(scenario)
    for k, (values, regressors, time) in enumerate(steps):
        if k in (0, 3, 7):
            stream.save(tmp_path / "state")
            stream = fadenet.Stream.resume(scenario, tmp_path / "state")
        found = stream.step(values, regressors, time=time)
        np.testing.assert_allclose(found, expected.estimate[k], 1e-9, 1e-12)
    if "deviation" in expected:
        np.testing.assert_allclose(stream.deviations, expected.deviation[-1], 1e-9)


COPIES = [copy.copy, copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_copy_goes_on_alike_and_apart(name):
    scenario, _, steps = case(name)
    streams = [fadenet.Stream(scenario)]
    for k, (values, regressors, time) in enumerate(steps):
        if k in (0, 4):
            streams += [make(streams[-1]) for make in COPIES]
        deviations = [stream.deviations for stream in streams]
        found = [stream.step(values, regressors, time=time) for stream in streams]
        np.testing.assert_equal(found, found[:1] * len(streams))
        np.testing.assert_equal(deviations, deviations[:1] * len(streams))
    assert {stream.steps for stream in streams} == {len(steps)}


def walking(**changes):
    model = {
        "kind": "state-space",
        "motion": {"kind": "random-walk", "noise_density": 1.0},
        "sensor": {"kind": "linear", "matrix": [[1.0]], "noise_variance": 1.0},
        "prior": {"mean": [0.0], "covariance": 1.0},
    }
    tables = {
        "network": {"nodes": ["a", "b"], "topology": "ring"},
        "model": model,
        "estimators": {"one": {"strategy": "centralized", "rule": "kalman"}},
    }
    return fadenet.Scenario.parse(tables).replace(changes)


@pytest.mark.parametrize(
    "times",
    [
        (None, None),
        (np.float64(0.5), 1.5),
        (17 * 10**17 + 1, 17 * 10**17 + 10**9 + 1),
        (datetime.datetime(2024, 1, 1), np.datetime64("2024-01-01T00:00:01")),
    ],
)
def test_times_and_readings_by_name(times):
    stream = fadenet.Stream(walking())
    assert stream.step({"b": 2}, time=times[0]).tolist() == [[1], [1]]
    stream.step([None, None], time=times[1])
    np.testing.assert_allclose(stream.deviations**2, 1.5)


def test_a_refused_step_changes_nothing():
    stream = fadenet.Stream(walking())
    stream.step([2, np.nan], time=5)
    refusals = [
        ([1, 1], 4, "before the last"),
        ([1], 6, "shape"),
        ([1j, 1], 6, "real"),
        ({"c": 1}, 6, "no node"),
        ([1, 1], np.nan, "finite"),
    ]
    for values, time, message in refusals:
        with pytest.raises(fadenet.InputError, match=message):
            stream.step(values, time=time)
    np.testing.assert_allclose(stream.step({"a": 3.5}, time=6), 2.5)
    assert stream.steps == 2


def test_saved_state_is_guarded(tmp_path):
    path, stream = tmp_path / "state.npz", fadenet.Stream(walking())
    stream.save(path)
    with pytest.raises(fadenet.InputError, match="another scenario"):
        fadenet.Stream.resume(walking(**{"model.prior.covariance": 2.0}), path)
    arrays = dict(np.load(path))
    assert "state.belief.estimate" in arrays
    header = json.loads(arrays["fadenet_stream"].item()) | {"format": 3}
    np.savez(path, **arrays | {"fadenet_stream": json.dumps(header)})
    with pytest.raises(fadenet.InputError, match="found format 3"):
        fadenet.Stream.resume(walking(), path)
    path.write_text("my notes")
    with pytest.raises(fadenet.InputError, match="not a whole saved stream"):
        fadenet.Stream.resume(walking(), path)
    with pytest.raises(fadenet.InputError, match="not overwritten"):
        stream.save(path)
    assert path.read_text() == "my notes"

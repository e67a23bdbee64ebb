"""A sweep is the results of its points, each as if it had been run alone."""

import itertools
import tomllib

import jsonschema
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from small_scenarios import RING, TRACKER, scenario

import fadenet
from fadenet.engine import execute, kernel

STEP, LOSS = "estimators.ring.rule.step", "links.loss"
OTHERS = """
[estimators."mu 0.1"]
strategy = "atc"
rule = { kind = "lms", step = 0.1 }

[estimators.rls]
strategy = "isolated"
rule = { kind = "rls" }
"""


def assert_point(swept, at, alone):
    point = swept.sel(at, drop=True)
    kept = {x for x in alone if "_curve" not in x and x != "verdict" and not x.startswith("given_")}
    assert {*point} >= kept
    for name in {*point} & {*alone}:
        ours = point[name].sel({key: alone[key] for key in alone[name].dims})
        xarray.testing.assert_allclose(ours, alone[name], rtol=1e-7, atol=1e-12)


def test_each_point_of_a_grid_is_that_scenario_run_alone(ring, small_batches):
    axes = {STEP: [0.2, 0.02, 0.1], LOSS: [0.1, 0.3]}
    swept = fadenet.sweep(ring, axes, runs=40, rng=3, curves=True)
    assert swept.msd.dims == ("estimator", STEP, LOSS, "node")
    assert swept.theory_network_msd_curve.dims == ("estimator", STEP, LOSS, "iteration")
    assert swept.theory_stable.dtype == bool and "msd_curve" not in swept
    for values in itertools.product(*axes.values()):
        at = dict(zip(axes, values, strict=True))
        assert_point(swept, at, fadenet.run(ring.replace(at), 40, 3))


def test_odd_runs_of_a_long_sweep_are_neither_lost_nor_repeated(ring):
    swept = fadenet.sweep(ring, {"links.loss": [0.1, 0.2]}, runs=2563, only="simulation")
    alone = fadenet.simulate(ring.replace({"links.loss": 0.2}), 2563)
    np.testing.assert_allclose(swept.msd.sel({"links.loss": 0.2}), alone.msd, rtol=1e-12)
    with pytest.raises(fadenet.InputError, match="select one point"):
        fadenet.plot.steady_state(swept)


def test_a_tracker_is_swept_too():
    tracker, key = scenario(TRACKER), "model.motion.transition[0][1]"
    swept = fadenet.sweep(tracker, {key: [0.1, 0.4]})
    alone = tracker.replace({"model.motion.transition": [[0.9, 0.4], [0.0, 0.9]]})
    assert_point(swept, {key: 0.4}, fadenet.run(alone))


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("network.nodes", [3, 5, 4]),
        ("simulation.iterations", [100, 150]),
        ("simulation.runs", [16, 50]),
        ("simulation.seed", [1, 2]),
    ],
)
def test_sizes_and_settings_are_swept(ring, key, values):
    ring = ring.replace({"model.noise_variance": 0.01})
    swept = fadenet.sweep(ring, {key: values}, curves=True)
    for value in values:
        alone = fadenet.run(ring.replace({key: value}))
        assert_point(swept, {key: value}, alone)
        assert swept.msd.sel({key: value}).count() == alone.sizes["node"]
        assert swept.network_msd_curve.sel({key: value}).count() == alone.sizes["iteration"]


def test_the_wildcard_reaches_the_estimators_that_have_the_key():
    several, key = scenario(RING + OTHERS), "estimators.*.rule.step"
    swept = fadenet.sweep(several, {key: [0.01, 0.3]}, only="theory")
    both = scenario((RING + OTHERS).replace("step = 0.1", "step = 0.3"), {STEP: 0.3})
    expected = fadenet.predict(both, curves=False)
    np.testing.assert_array_equal(swept.msd.sel({key: 0.3}), expected.msd)
    assert swept.reason.sel({key: 0.3}).values.tolist() == expected.reason.values.tolist()
    one = fadenet.sweep(several, {"estimators.mu 0.1.rule.step": [0.3]}, only="theory")
    assert one.network_msd[1, 0] == expected.network_msd[1] != one.network_msd[0, 0]


def test_no_verb_runs_a_sweep_at_one_point(tmp_path):
    swept = scenario(RING + "[sweep]\nlinks.loss = { low = 0.1, high = 0.3, count = 3 }")
    for verb in (fadenet.predict, fadenet.simulate, fadenet.run, fadenet.sweep):
        results = verb(swept)
        assert results[LOSS].values.tolist() == [0.1, 0.2, 0.3]
        assert len(np.unique(results.msd.sel(node=3).round(12))) == 3
        fadenet.save(results, tmp_path / "results.nc")
        loaded = fadenet.open_results(tmp_path / "results.nc")
        assert loaded.identical(results) and fadenet.scenario_of(loaded) == swept


def test_a_sweep_compiles_once(ring, monkeypatch, small_batches):
    traced, trace = [], kernel.trace_module
    monkeypatch.setattr(kernel, "trace_module", lambda *x: traced.append(x) or trace(*x))
    kernel._traces.cache_clear()
    axes = {STEP: np.linspace(0.01, 0.1, 5), LOSS: [0.1, 0.2], "simulation.runs": [3, 35]}
    fadenet.sweep(ring, axes, threads=4)
    assert len(traced) == 1


def test_threads_change_no_bit_and_progress_adds_up(ring, small_batches):
    told, axes = [], {STEP: [0.02, 0.05]}
    one = fadenet.sweep(ring, axes, 200, threads=1)
    assert fadenet.sweep(ring, axes, 200, threads=3, progress=told.append).identical(one)
    assert sum(told) == pytest.approx(1) and min(told) >= 0


def test_the_points_go_to_a_gpu_together(ring, monkeypatch):
    batches = []

    def on_the_processor(programs, launch, lanes):
        batches.append(len(programs))
        plain = type(launch)(launch.runs, launch.steps, launch.seed, first=launch.first)
        return [execute(program, plain) for program in programs]

    two = ring.replace(
        {"estimators.b": {"strategy": "incremental", "rule": ring.estimators["ring"].rule}}
    )
    axes = {"simulation.seed": [1, 2], STEP: [0.02, 0.05, 0.1]}
    expected = fadenet.sweep(two, axes)
    monkeypatch.setattr("fadenet.verbs.sweep.batches.execute_together", on_the_processor)
    xarray.testing.assert_allclose(fadenet.sweep(two, axes, device="cuda"), expected)
    assert batches == [6, 6]


@given(st.floats(1e-9, 1e3), st.floats(1.5, 1e4), st.integers(2, 200), st.booleans())
def test_a_range_is_even_and_has_its_ends(low, ratio, count, log):
    span = {"low": low, "high": low * ratio, "count": count, "log": log}
    values = np.array(scenario(RING, {"sweep": {STEP: span}}).sweep[STEP])
    assert len(values) == count and values[[0, -1]] == pytest.approx([low, low * ratio])
    gaps = np.diff(np.log(values) if log else values)
    assert gaps == pytest.approx(gaps[0])


def test_the_schema_knows_the_table():
    text = RING + '[sweep]\nlinks.loss = [0.1]\n"network.nodes" = {low = 4, high = 8, count = 2}'
    jsonschema.validate(tomllib.loads(text), fadenet.json_schema())
    assert scenario(text).sweep == {LOSS: [0.1], "network.nodes": [4, 8]}


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({}, "nothing to sweep"),
        ({"links.los": [0.1]}, "sweep.links.los: .*did you mean 'loss'"),
        ({"loss": [0.1]}, "expected the whole key"),
        ({"estimators.rign.rule.step": [0.1]}, "did you mean 'ring'"),
        ({"estimators.*.rule.leak": [0.1]}, "no estimator has this key"),
        ({"estimators.ring.links.loss": [0.1]}, "no links of its own"),
        ({"model.complex": [0, 1]}, "expected true or false"),
        ({"model.parameter[2]": [0, 1]}, r"expected at most \[1\]"),
        ({LOSS: [0.1, 1.5]}, "at links.loss = 1.5: .*from 0 to 1"),
        ({LOSS: [0.1, 0.1]}, "0.1 twice"),
        ({LOSS: [0.1, "high"]}, "expected a number"),
        ({LOSS: [np.nan]}, "finite"),
        ({LOSS: []}, "found 0 values"),
        ({LOSS: 0.1}, "expected a list of values"),
        ({LOSS: {"low": 0, "high": 1}}, "count: this is required"),
        ({LOSS: {"low": 0, "high": 1, "count": 3, "log": True}}, "above 0"),
        ({STEP: [0.1], "estimators.*.rule.step": [0.2]}, "sets this too"),
        ({STEP: range(1, 1000), "simulation.seed": range(1000)}, "the limit is 100,000"),
        ({"simulation.iterations": [10**7], "simulation.seed": range(9)}, "the limit is 2 GiB"),
        ({"simulation.iterations": [100, 10**7], "simulation.seed": range(50_000)}, "is 2 GiB"),
    ],
)
def test_bad_sweeps_are_refused_before_any_work(ring, axes, message):
    told = []
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.sweep(ring, axes, curves=True, progress=told.append)
    assert not told


def test_a_swept_setting_cannot_be_given_too(ring):
    with pytest.raises(fadenet.InputError, match=r"simulation\.runs: this is swept"):
        fadenet.sweep(ring, {"simulation.runs": [10, 20]}, runs=5)

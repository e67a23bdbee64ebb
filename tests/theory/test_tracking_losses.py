"""Bounds and critical rates for missing readings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from theory.test_tracking_cases import STRATEGIES, linear, predicted, scenario, sensors, simulated

SEPARATE = {name: STRATEGIES[name] for name in ("centralized", "isolated", "sharing")}


def study_of(transition, sensor, nodes=1, estimators=None, **simulation):
    prior = {"mean": [0] * len(transition), "covariance": 1.0}
    model = {"motion": linear(transition, 1.0), "sensor": sensor, "prior": prior}
    network = {"nodes": nodes, "edges": [[k, k + 1] for k in range(nodes - 1)]}
    return scenario(model, estimators or {"e": STRATEGIES["centralized"]}, network, **simulation)


def bounds(*arguments):
    theory = predicted(study_of(*arguments))["e"]
    return {key: np.ravel(values)[0] for key, values in theory.items()}


def test_the_published_example():
    theory = bounds([[-1.25]], sensors([[1]], 2.5, missing=0.5))
    assert not theory["applies"] and "grows exponentially" in theory["reason"]
    assert round(theory["prediction_lower"], 4) == 4.5714
    assert round(theory["prediction_upper"], 4) == 11.9559
    assert theory["critical_rate_lower"] == theory["critical_rate_upper"] == pytest.approx(0.36)


@pytest.mark.parametrize("nodes", [1, 3])
def test_the_bounds_end_at_the_critical_rate(nodes):
    critical = 1 - 2 ** (-2 / nodes)
    above, below = (
        bounds([[2.0]], sensors([[1]], missing=1 - critical - shift), nodes)
        for shift in (1e-4, -1e-4)
    )
    assert above["critical_rate_lower"] == above["critical_rate_upper"] == pytest.approx(critical)
    assert 100 < above["prediction_lower"] < above["prediction_upper"] < np.inf
    assert below["prediction_lower"] == below["msd_lower"] == below["msd_upper"] == np.inf


def test_a_mode_depends_on_the_sensors_that_see_it():
    sensor = sensors([[[1, 0]], [[1, 0]], [[0, 1]]], missing=0.1)
    for transition in (np.diag([1.5, 1.25]), 1.25 * np.eye(2)):
        theory = bounds(transition, sensor, 3)
        assert theory["critical_rate_lower"] == theory["critical_rate_upper"] == pytest.approx(0.36)


def test_modes_that_one_reading_cannot_tell_apart_leave_a_gap():
    sensor = sensors([[1, 1]], missing=0.1)
    alike, apart = bounds(np.diag([1.2, -1.2]), sensor), bounds(np.diag([1.2, -1.1]), sensor)
    assert alike["critical_rate_lower"] == pytest.approx(1 - 1.2**-2)
    assert alike["critical_rate_upper"] == pytest.approx(1 - 1.2**-4, abs=1e-4)
    assert (
        apart["critical_rate_lower"] == apart["critical_rate_upper"] == pytest.approx(1 - 1.2**-2)
    )


def test_no_rate_suffices_for_an_unseen_mode():
    theory = bounds(np.eye(2), sensors([[1, 0]], missing=0.1))
    assert theory["msd_lower"] == np.inf and np.isnan(theory["critical_rate_lower"])


@pytest.mark.parametrize("nodes", [3, 12])  # all patterns of arrival, and too many of them
def test_the_bounds_bracket_simulation(nodes):
    rng = np.random.default_rng(nodes)
    matrices = rng.uniform(0.5, 1.5, size=(nodes, 1, 2))
    sensor = sensors(matrices, rng.uniform(0.5, 2, nodes), missing=np.linspace(0, 0.5, nodes))
    study = study_of([[1.02, 0.5], [0, 0.7]], sensor, nodes, SEPARATE, iterations=120, tail=60)
    measured = simulated(study)
    for name, theory in predicted(study).items():
        msd, slack = measured[name]["msd"], 4 * measured[name]["msd_stderr"]
        assert (theory["msd_lower"] < msd + slack).all(), name
        assert (msd - slack < theory["msd_upper"]).all(), name
        assert (theory["msd_upper"] < 1.6 * theory["msd_lower"]).all(), name


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 10]))
def test_the_bounds_are_ordered_and_meet_as_losses_vanish(seed, nodes):
    rng = np.random.default_rng(seed)
    transition, matrices = rng.normal(size=(2, 2)) * 0.7, rng.normal(size=(nodes, 2, 2))
    exact, rare, often = (
        bounds(transition, sensors(matrices, missing=chance), nodes) for chance in (0, 1e-10, 0.4)
    )
    np.testing.assert_allclose([rare["msd_lower"], rare["msd_upper"]], exact["msd"], rtol=1e-5)
    assert exact["msd"] <= often["msd_lower"] <= often["msd_upper"]
    assert often["prediction_lower"] <= often["prediction_upper"]

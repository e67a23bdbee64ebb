"""A stream survives whatever it is fed."""

import numpy as np
import pytest
from table import ADAPTIVE_RULES, BAYESIAN_RULES, REGRESSION, TRACKING, estimator, scenario

import fadenet

TRUTH = np.array(REGRESSION["parameter"])


def rows(count, seed=0):
    for u in np.random.default_rng(seed).standard_normal((count, 5, 3)):
        yield u @ TRUTH, u


def learned(table, steps=300, **tables):
    stream = fadenet.Stream(scenario(table, **tables))
    for row in rows(steps):
        stream.step(*row)
    return stream


@pytest.mark.parametrize("rule", [*ADAPTIVE_RULES, *BAYESIAN_RULES])
def test_a_huge_number_is_a_missing_one(rule):
    case, rng = scenario(estimator(rule, "atc")), np.random.default_rng(2)
    fed, spared = fadenet.Stream(case), fadenet.Stream(case)
    with pytest.warns(fadenet.InputWarning, match="counts as missing") as notes:
        for huge in [1e200, -1.7e308, 9.9e37, 1e100] * 5:
            shapes = [(5, 2)] if rule in BAYESIAN_RULES else [(5, 1), (5, 3)]
            arrays = [rng.standard_normal(shape) for shape in shapes]
            spoilt = [rng.random(shape) < 0.1 for shape in shapes]
            found, expected = (
                stream.step(*(np.where(a, filler, b) for a, b in zip(spoilt, arrays, strict=True)))
                for stream, filler in ((fed, huge), (spared, np.nan))
            )
            np.testing.assert_array_equal(found, expected)
    assert len(notes) == 1


@pytest.mark.filterwarnings("error")
def test_a_model_in_huge_units_is_believed():
    model = {"kind": "regression", "parameter": list(TRUTH * 1e60)}
    stream = fadenet.Stream(scenario(estimator("nlms", "atc"), model=model))
    for d, u in rows(300):
        estimates = stream.step(d * 1e60, u)
    np.testing.assert_allclose(estimates, [TRUTH * 1e60] * 5, rtol=1e-6)


@pytest.mark.parametrize("size", [1e5, 1e8, 1e25])
def test_readings_that_overflow_some_steps_later_are_undone(size):
    stream = learned(estimator("lms", "atc"))
    with pytest.warns(fadenet.InputWarning, match="run away|overflowed"):
        for _ in range(8):
            estimates = stream.step(np.ones(5), np.full((5, 3), size))
            if abs(estimates).max() < 1:
                break
    np.testing.assert_allclose(estimates, [TRUTH] * 5, atol=1e-3)


def test_a_tiny_first_regressor_spoils_no_other_node():
    stream, (d, u) = fadenet.Stream(scenario(estimator("nlms", "isolated"))), next(rows(1))
    u[0] = 1e-100
    with pytest.warns(fadenet.InputWarning, match="step 0: the estimate overflowed"):
        estimates = stream.step(d, u)
    expected = 0.2 * (d / (u * u).sum(axis=1))[:, None] * u
    np.testing.assert_allclose(estimates, [np.zeros(3), *expected[1:]])
    assert stream.steps == 1


def test_a_stuck_sensor_never_costs_what_was_learned():
    stream = learned(estimator("lms", "isolated"))
    with pytest.warns(fadenet.InputWarning) as notes:
        for d, u in rows(300, seed=1):
            u[0] = 1e20
            np.testing.assert_allclose(stream.step(d, u), [TRUTH] * 5, atol=1e-3)
    assert len(notes) == 1


def exponential(motion):
    model = {
        "kind": "state-space",
        "motion": motion,
        "sensor": {"kind": "function", "function": np.exp, "noise_variance": 0.01},
        "prior": {"mean": [0.0], "covariance": 1.0},
    }
    table = {"strategy": "isolated", "rule": {"kind": "extended-kalman"}}
    return fadenet.Stream(scenario(table, model=model, network={"nodes": 1}, period=1.0))


MOTIONS = [
    {"kind": "random-walk", "noise_density": 0.01},
    {"kind": "linear", "transition": [[1.0]], "noise_covariance": 0.01},
]


@pytest.mark.parametrize("motion", MOTIONS, ids=lambda motion: motion["kind"])
def test_a_filter_that_can_take_no_more_readings_goes_back(motion):
    """One reading leaves a finite estimate whose exponential is not."""
    stream = exponential(motion)
    with pytest.warns(fadenet.InputWarning, match="run away|overflowed"):
        for step in range(230):
            estimate = stream.step([1e5 if step == 200 else 2.0 if step < 200 else 3.0])
    np.testing.assert_allclose(estimate, np.log(3), rtol=1e-6)


@pytest.mark.parametrize("motion", MOTIONS, ids=lambda motion: motion["kind"])
def test_a_filter_that_goes_back_moves_over_the_time_since(motion):
    stream = exponential(motion)
    for _ in range(200):
        stream.step([None])
    stream._session.state()["state.belief.estimate"][:] = np.nan
    with pytest.warns(fadenet.InputWarning, match="step 200: the estimate overflowed"):
        stream.step([None])
    np.testing.assert_allclose(stream.deviations**2, 1 + 200 * 0.01)


def test_a_gap_that_no_belief_survives_begins_again_from_the_prior():
    motion = TRACKING["motion"] | {"transition": 2 * np.eye(3)}
    case = scenario(estimator("kalman", "atc"), model=TRACKING | {"motion": motion}, period=1.0)
    stream, readings = fadenet.Stream(case), np.ones((5, 2))
    first = stream.step(readings, time=0)
    with pytest.warns(fadenet.InputWarning, match="from the prior"):
        np.testing.assert_allclose(stream.step(readings, time=5000), first)


def test_a_state_with_a_nan_is_not_saved(tmp_path):
    stream = learned(estimator("rls", "atc"), 3)
    stream._session.state()["state.belief.covariance"][0] = np.nan
    with pytest.raises(fadenet.InputError, match="not saved"):
        stream.save(tmp_path / "state")
    assert not list(tmp_path.iterdir())

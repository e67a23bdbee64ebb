"""A change of units, of origin, of the nodes' order or of a wide prior changes no prediction."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from theory import lms_networks, tracking_decimal
from theory.test_tracking_cases import (
    STRATEGIES,
    VELOCITY,
    estimator,
    linear,
    predicted,
    scenario,
    sensors,
)

SEEDS = st.integers(0, 10**6)
ALONE = {"nodes": 1}
KINDS = ("centralized", "isolated", "one flood", "consensus", "own atc", "means", "own means")
WEIGHTS = np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3


def decades(rng, count=None, most=12):
    return 10 ** rng.uniform(-most, most, count)


def model_of(f, q, h, r, prior, mean=0.0, **sensor):
    prior = {"mean": mean + np.zeros(len(f)), "covariance": prior}
    return {"motion": linear(f, q), "sensor": sensors(h, r, **sensor), "prior": prior}


def drawn(rng):
    """With many zeros, so that modes are often unseen, unstirred or known."""
    size = rng.integers(1, 5)

    def sparse(*shape, share=0.6):
        return rng.normal(size=shape) * (rng.random(shape) < share)

    f = np.triu(sparse(size, size), 1) + np.diag(rng.choice([0.5, -0.8, 1.0, 1.0, 1.1], size))
    f = rng.normal(size=(size, size)) * 0.6 if rng.random() < 0.3 else f
    g, root = sparse(size, size), sparse(size, size, share=0.8)
    return f, g @ g.T, sparse(3, 1, size), rng.uniform(0.5, 2, 3), root @ root.T


def in_units(matrices, state, readings):
    (f, q, h, r, prior), squares = matrices, np.outer(state, state)
    h = h * readings[:, None, None] / state
    return f * state[:, None] / state, q * squares, h, r * readings**2, prior * squares


def assert_same(found, expected, keys, rtol=1e-6):
    for key in keys:
        assert (key in found) == (key in expected), key
        np.testing.assert_allclose(found.get(key, 0), expected.get(key, 0), rtol, err_msg=key)


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(KINDS))
def test_tracking_in_other_units_and_another_order(seed, kind):
    rng = np.random.default_rng(seed)
    matrices, estimators = drawn(rng), {"e": STRATEGIES[kind]}
    state, order = decades(rng, len(matrices[0])), rng.permutation(3)
    f, q, h, r, prior = in_units(matrices, state, decades(rng, 3))
    places = np.argsort(order).tolist()
    network = {"nodes": 3, "edges": [places[:2], places[1:]]}
    other = model_of(f, q, h[order], r[order], prior, mean=1e6 * state)
    found = predicted(scenario(other, estimators, network, iterations=12))["e"]
    expected = predicted(scenario(model_of(*matrices), estimators, iterations=12))["e"]
    assert_same(found, expected, ("applies", "stable", "observable", "detectable"))
    assert (found["locally_observable"] == expected["locally_observable"][order]).all()
    np.testing.assert_allclose(found["bound_rmse"] / state, expected["bound_rmse"], 1e-6, 1e-7)
    if expected["applies"]:
        np.testing.assert_allclose(found["rmse"] / state, expected["rmse"][order], 1e-6, 1e-7)
        np.testing.assert_allclose(found["nees"], expected["nees"][order], 1e-5)


@given(SEEDS)
def test_the_bounds_for_missing_readings_in_other_units(seed):
    rng = np.random.default_rng(seed)
    matrices, estimators = drawn(rng), {"e": STRATEGIES["centralized"]}
    state, common = decades(rng, len(matrices[0])), decades(rng)

    def bounds(state, readings):
        model = model_of(*in_units(matrices, state, readings), missing=0.3)
        return predicted(scenario(model, estimators, iterations=2))["e"]

    expected, found = bounds(state**0, np.ones(3)), bounds(state, decades(rng, 3))
    for key in ("critical_rate_lower", "critical_rate_upper"):
        np.testing.assert_allclose(found[key], expected[key], atol=2e-3)
    ends = ("msd_lower", "msd_upper", "prediction_lower", "prediction_upper")
    assert all((np.isinf(found[key]) == np.isinf(expected[key])).all() for key in ends)
    scaled = bounds(common * state**0, decades(rng, 3))
    assert_same({key: scaled[key] / common**2 for key in ends}, expected, ends)


@pytest.mark.parametrize("anchors", [[[0, 0]], [[0, 0], [20, 0]]])
def test_sampled_bounds_and_observability_in_other_units(anchors):
    def theory(metre, second, origin):
        state, squares = np.repeat([metre, metre / second], 2), metre**2
        model = {
            "motion": {"kind": "constant-velocity", "noise_density": 0.1 * squares / second**3},
            "sensor": {"kind": "range", "noise_variance": 0.1 * squares},
            "prior": {"mean": state * [5 + origin, 5 + origin, 1, 0], "covariance": state**2},
        }
        positions = metre * np.add(anchors, origin)
        network = {"nodes": len(anchors), "positions": positions, "topology": "complete"}
        estimators = {"e": estimator("centralized", {"kind": "extended-kalman"})}
        found = predicted(scenario(model, estimators, network, iterations=20, period=second))["e"]
        return found | {"bound_rmse": found["bound_rmse"] / state}

    keys = "observable", "detectable", "locally_observable", "bound_rmse"
    for change in ((1e-6, 1e9, 0), (1e7, 1e-9, 0), (1, 1, 1e4)):
        assert_same(theory(*change), theory(1, 1, 0), keys)


def oscillator(hertz):
    w, c, s = 2 * np.pi * hertz, np.cos(0.5), np.sin(0.5)
    return 0.99 * np.array([[c, s / w], [-w * s, c]]), np.diag([0, 0.01 * w * w]), [1, w * w]


def acceleration(dt):
    push = np.array([0.5, 1 / dt, 1 / dt**2])
    transition = np.array([[1, dt, dt * dt / 2], [0, 1, dt], [0, 0, 1]])
    return transition, 0.01 * np.outer(push, push), [1, dt**-2, dt**-4]


@pytest.mark.parametrize(
    ("system", "expected"), [(oscillator(1e4), 0.2796576), (acceleration(3600.0), 0.7776624)]
)
def test_tracking_in_si_units(system, expected):
    """The expected values are from a plain Riccati recursion."""
    f, q, prior = system
    model = model_of(f, q, np.eye(1, len(f)), 1.0, prior)
    theory = predicted(scenario(model, {"e": STRATEGIES["centralized"]}, ALONE))["e"]
    assert theory["rmse"][0, 0] == pytest.approx(expected, rel=1e-6)


def test_a_weak_coupling_is_a_coupling():
    """Beside a fine sensor of the rate, a coarse one of the phase still sees both."""
    model = model_of(np.array([[1, 1e-6], [0, 1]]), 1e-10, [[[1, 0]], [[0, 1]], [[1, 0]]], 1, 1.0)
    model["sensor"]["noise_variance"] = [1, 1e-12, 1]
    theory = predicted(scenario(model, {"e": STRATEGIES["centralized"]}))["e"]
    assert theory["locally_observable"].tolist() == [True, False, True]


def test_the_sine_of_pi_is_no_coupling():
    turn = np.array([[np.cos(np.pi), -np.sin(np.pi)], [np.sin(np.pi), np.cos(np.pi)]])
    model = model_of(turn, 1.0, [[1, 0]], 1.0, 1.0)
    theory = predicted(scenario(model, {"e": STRATEGIES["centralized"]}, ALONE))["e"]
    assert not theory["observable"] and not theory["stable"]


RECURSIONS = {
    "centralized": (STRATEGIES["centralized"], np.ones((3, 3)), np.eye(3), True),
    "consensus": (estimator("consensus", weights=WEIGHTS, rounds=1), 3 * np.eye(3), WEIGHTS, True),
    "atc": (estimator("atc", measurements="own", weights=WEIGHTS), np.eye(3), WEIGHTS, True),
    "means": (estimator("atc", {"sends": "mean"}, weights=WEIGHTS), WEIGHTS > 0, WEIGHTS, False),
}
SLANTED = np.array([[[1.0, 1]], [[1, -1]], [[1, -1]]]), np.array([1e-4, 2e-4, 3e-4])
MODELS = {
    "slanted": (np.eye(2), 1e-6 * np.eye(2), *SLANTED),
    "velocity": (VELOCITY, np.eye(2), np.array([[[1.0, 0]], [[0, 1]], [[1, 0]]]), np.ones(3)),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", RECURSIONS)
def test_curves_under_a_wide_prior(kind, model):
    chosen, *flow = RECURSIONS[kind]
    for width in (1e5, 1e11) if (kind, model) != ("means", "slanted") else (1e5,):
        matrices = *MODELS[model], width * np.eye(2)
        expected = tracking_decimal.curves(*matrices, *flow, steps=12).sum(axis=2)
        theory = predicted(scenario(model_of(*matrices), {"e": chosen}, iterations=12))["e"]
        np.testing.assert_allclose(theory["msd_curve"], expected, 1e-7)


@pytest.mark.parametrize("width", [1e15, 1e30, 1e90])
@pytest.mark.parametrize("model", MODELS)
def test_no_prior_is_too_wide_for_the_steady_state_or_the_bound(model, width):
    wide, usual = (
        predicted(scenario(model_of(*MODELS[model], prior), {"e": STRATEGIES["own atc"]}))["e"]
        for prior in (width, 1e9)
    )
    assert_same(wide, usual, ("msd", "nees", "bound", "observable"), 1e-8)
    np.testing.assert_allclose(wide["msd_curve"][5:], usual["msd_curve"][5:], 1e-5)


def test_the_sampled_bound_under_a_wide_prior():
    matrices = VELOCITY, np.eye(2), np.array([[[1.0, 0]]]), np.ones(1), 1e16 * np.eye(2)
    sensor = {"kind": "function", "function": lambda x: x[0], "noise_variance": 1.0}
    estimators = {"e": estimator("centralized", {"kind": "extended-kalman"})}
    study = scenario(model_of(*matrices) | {"sensor": sensor}, estimators, ALONE, iterations=8)
    expected = tracking_decimal.curves(*matrices, np.eye(1), np.eye(1), True, steps=8)
    np.testing.assert_allclose(predicted(study)["e"]["bound_curve"], expected.sum((1, 2)), 1e-7)


@pytest.mark.parametrize("prior", [[1e16, 1e16, 1], [1e16, 1, 1e16]])
def test_an_unseen_constant_under_a_wide_prior(prior):
    """The sum of two constants is learnt, beside a component that is read directly."""
    h = np.array([[1.0, 2, 0], [0, 0, 1]])
    model = model_of(np.diag([1, 1, 0.5]), np.diag([0, 0, 1.0]), h, 1.0, prior)
    theory = predicted(scenario(model, {"e": STRATEGIES["isolated"]}, ALONE))["e"]
    left, direct = prior[0] * prior[1] / (prior[0] + 4 * prior[1]), (65**0.5 - 7) / 2
    np.testing.assert_allclose(theory["rmse"][0] ** 2, [4 * left, left, direct], 1e-6)


def test_a_reading_that_rounding_would_lose_is_named():
    model = model_of(np.eye(2), 1.0, SLANTED[0], [1e-14, 1, 1], 1.0)
    theory = predicted(scenario(model, {"e": STRATEGIES["centralized"]}))["e"]
    assert theory["observable"] and "bound" not in theory
    assert not theory["applies"] and "times as precise" in theory["reason"]


LINKS = st.sampled_from([{}, {"arrival": 0.7}, {"mean": 0.9, "second": 0.85, "arrival": 0.9}])


@settings(max_examples=60)
@given(SEEDS, st.sampled_from(lms_networks.STRATEGIES), LINKS, st.sampled_from([2, 9]))
def test_lms_in_other_units_and_another_order(seed, strategy, links, taps):
    rng = np.random.default_rng(seed)
    links = {} if strategy in ("centralized", "isolated") else links | {"link_noise": 1e-3}
    drift = None if "mean" in links or seed % 2 else 1e-4 * np.eye(taps)
    book = lms_networks.draw(strategy, 3, taps, seed % 3 == 0, seed, drift=drift, **links)
    w, u = decades(rng, 2, most=20)
    order = np.arange(3) if strategy == "incremental" else rng.permutation(3)
    other = dataclasses.replace(
        book,
        steps=book.steps[order] / u**2,
        covariances=book.covariances[order] * u**2,
        noise=book.noise[order] * (u * w) ** 2,
        parameter=book.parameter * w,
        weights=book.weights[np.ix_(order, order)],
        link_noise=book.link_noise * w**2,
        drift=None if drift is None else drift * w**2,
    )
    expected, found = (
        lms_networks.predicted(lms_networks.scenario_of(x, 20, {9: -x.parameter}), curves=True)
        for x in (book, other)
    )
    assert_same(found, expected, ("stable", "spectral_radius", "mean_spectral_radius"), 1e-8)
    for key, unit in {"msd": w**2, "emse": (u * w) ** 2, "msd_curve": w**2}.items():
        np.testing.assert_allclose(found[key] / unit, expected[key][..., order], 1e-8, err_msg=key)


@pytest.mark.parametrize("strategy", lms_networks.STRATEGIES)
def test_lms_far_from_the_origin(strategy):
    """Once the start has died out, links that do not scale know nothing of the origin."""
    links = {} if strategy in ("centralized", "isolated") else {"arrival": 0.8, "link_noise": 1e-3}
    book = lms_networks.draw(strategy, drift=1e-4 * np.eye(2), **links)
    book = dataclasses.replace(book, covariances=book.covariances + np.eye(2) / 2)

    def theory(origin):
        moved = dataclasses.replace(book, parameter=np.array([0.5, 1]) + origin)
        study = lms_networks.scenario_of(moved, 1000, {990: moved.parameter + 0.25})
        return lms_networks.predicted(study, curves=True)

    near, far = theory(0), theory(1e8)
    np.testing.assert_allclose(far["msd"], near["msd"], 1e-8)
    np.testing.assert_allclose(far["msd_curve"][980:], near["msd_curve"][980:], 1e-7)


def test_a_quiet_node_upstream_of_noisy_ones_keeps_its_digits():
    weights = np.array([[1, 0, 0], [0.3, 0.4, 0.3], [0, 0.5, 0.5]])
    book = lms_networks.draw("atc", weights=weights, noise=np.array([1e-20, 1, 1]), arrival=0.9)
    linked, alone = (
        lms_networks.predicted(lms_networks.scenario_of(dataclasses.replace(book, strategy=name)))
        for name in ("atc", "isolated")
    )
    assert linked["msd"][0] / alone["msd"][0] == pytest.approx(1, rel=1e-10)

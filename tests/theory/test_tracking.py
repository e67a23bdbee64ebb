"""True errors of linear filters, against references, closed forms and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are
from theory.test_tracking_cases import (
    CHAIN,
    STRATEGIES,
    VELOCITY,
    estimator,
    linear,
    predicted,
    scenario,
    sensors,
    simulated,
)

from fadenet.theory.tracking import moments

TURN = np.array([[0.8, -0.6], [0.6, 0.8]])
AXES = sensors([[[1, 0]], [[0, 1]], [[1, 0]]])
RNG = np.random.default_rng(4)

MODELS = {
    "time-varying": {
        "motion": linear(
            [[[1.1, 0.4], [0, 0.7]], [[0.6, 0], [-0.5, 1.0]]],
            [np.diag([0.3, 0.1]), np.diag([0.05, 0.4])],
        ),
        "sensor": sensors(RNG.normal(size=(3, 3, 1, 2)), [0.5, 1.0, 2.0]),
        "prior": {"mean": [1, -1], "covariance": [4.0, 2.0], "time": -3},
    },
    "uneven, singular and impulsive": {
        "motion": linear(
            [[0.9, 0.3, 0.2], [0, 0.8, 0], [0, 0, 1]], 0.5, noise_input=[[0.5], [1], [0]]
        ),
        "sensor": sensors(
            [[[1, 0, 1]], [[1, 0, 0], [0, 1, 1]], [[1, 1, 0]]],
            noise={"kind": "impulsive", "probability": 0.1, "ratio": 5.0},
        ),
        "prior": {"mean": [0, 0, 2], "covariance": [[1, 1, 0], [1, 1, 0], [0, 0, 0]]},
    },
}


def only(model, name="centralized", network=CHAIN, **simulation):
    return predicted(scenario(model, {name: STRATEGIES[name]}, network, **simulation))[name]


def plain(motion, sensor, covariance=1.0, size=2):
    return {
        "motion": motion,
        "sensor": sensor,
        "prior": {"mean": [0] * size, "covariance": covariance},
    }


def assert_agrees(study):
    measured = simulated(study)
    for name, theory in predicted(study).items():
        found = measured[name]
        for key in ("msd", "nees", "network_msd", "msd_curve", "network_msd_curve"):
            assert (abs(theory[key] - found[key]) < 4.5 * found[f"{key}_stderr"]).all(), (name, key)
        slack = 4.5 * found["msd_stderr"][:, None]
        assert (abs(theory["rmse"] ** 2 - found["rmse"] ** 2) < slack).all(), name


@pytest.mark.parametrize("model", MODELS)
def test_every_strategy_agrees_with_simulation(model):
    assert_agrees(scenario(MODELS[model], iterations=72, tail=24, runs=8000))


def test_continuous_time_on_one_way_links_agrees_with_simulation():
    model = {
        "motion": {"kind": "constant-velocity", "noise_density": 0.7},
        "sensor": sensors([[[1, 0]], [[1, 1]], [[2, 0]]]),
        "prior": {"mean": [0, 1], "covariance": 1.0, "time": -1.7},
    }
    names = ("atc", "means", "one flood")
    estimators = {name: STRATEGIES[name] for name in names}
    estimators["unscented"] = estimator("atc", {"kind": "unscented-kalman"}, measurements="own")
    network = CHAIN | {"directed": True}
    assert_agrees(scenario(model, estimators, network, iterations=60, tail=20, period=0.4))


def test_means_alone_hold_an_error_that_no_own_covariance_does():
    model = plain(linear([[1.02, 0], [0.1, 1]], [[0.2, 0.1], [0.1, 0.3]]), AXES)
    study = scenario(model, {"means": STRATEGIES["own means"]}, iterations=200, tail=50)
    assert_agrees(study)
    long = only(model, "own means", iterations=3000)
    np.testing.assert_allclose(long["msd"], long["msd_curve"][-1], rtol=1e-9)
    assert not only(model, "isolated")["stable"]


def test_means_alone_track_a_target_of_which_each_node_sees_one_slant():
    matrices = np.pad(np.random.default_rng(1).normal(size=(3, 1, 2)), ((0, 0), (0, 0), (0, 2)))
    model = plain({"kind": "constant-velocity", "noise_density": 0.1}, sensors(matrices), size=4)
    theory = only(model, "own means", {"nodes": 3, "topology": "complete"}, iterations=600)
    np.testing.assert_allclose(theory["msd"], theory["msd_curve"][-1], rtol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 3))
def test_the_solved_steady_state_is_where_the_recursion_ends(seed, size, period):
    rng = np.random.default_rng(seed)
    transitions = np.linalg.qr(rng.normal(size=(period, size, size)))[0] * rng.uniform(0.5, 1.1)
    motion = linear(transitions, 1.0, noise_input=rng.normal(size=(size, max(size - 1, 1))))
    model = plain(motion, sensors(rng.normal(size=(3, size, size))), size=size)
    name = list(STRATEGIES)[seed % len(STRATEGIES)]
    theory = only(model, name, iterations=6000)
    np.testing.assert_allclose(theory["msd"], theory["msd_curve"][-period:].mean(0), rtol=1e-9)
    assert (theory["bound_curve"] * (1 - 1e-9) <= theory["msd_curve"].T).all()


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_the_centralized_filter_solves_the_riccati_equation(seed, size):
    rng = np.random.default_rng(seed)
    f, h = rng.normal(size=(size, size)) * 0.7, rng.normal(size=(3, size))
    theory = only(plain(linear(f, 1.0), sensors(h[:, None]), size=size), iterations=2)
    prediction = solve_discrete_are(f.T, h.T, np.eye(size), np.eye(3))
    expected = np.linalg.inv(np.linalg.inv(prediction) + h.T @ h)
    np.testing.assert_allclose(theory["rmse"][0] ** 2, np.diag(expected), rtol=1e-8)


@pytest.mark.parametrize("name", ["centralized", "flooding", "many rounds"])
@pytest.mark.parametrize("q", [1e-6, 1e-14])
def test_a_slow_filter_is_solved_accurately(name, q):
    theory = only(plain(linear(1.0, q), sensors([[1]], 3.0), size=1), name, iterations=2)
    np.testing.assert_allclose(theory["msd"], (np.sqrt(q * q + 4 * q) - q) / 2, rtol=1e-8)


@pytest.mark.parametrize("name", ["centralized", "atc", "consensus", "own means"])
@pytest.mark.parametrize("transition", [np.eye(2), TURN])
def test_a_state_without_noise_is_learnt_exactly(name, transition):
    theory = only(plain(linear(transition, 0.0), AXES), name, iterations=300)
    assert theory["stable"] and not theory["msd"].any() and (theory["nees"] > 0).all()
    assert (theory["msd_curve"][-1] < theory["msd_curve"][30] / 4).all()


@pytest.mark.parametrize("name", ["isolated", "atc", "own means"])
def test_an_unseen_constant_keeps_what_the_prior_leaves(name):
    prior, h = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([1.0, 2.0])
    theory = only(plain(linear(1.0, 0.0), sensors([h]), prior), name, iterations=5)
    left = prior - np.outer(prior @ h, prior @ h) / (h @ prior @ h)
    np.testing.assert_allclose(theory["rmse"] ** 2, np.tile(np.diag(left), (3, 1)), rtol=1e-9)


def test_growth_without_noise_leaves_an_error_unless_the_start_is_known():
    motion, sensor = linear(np.diag([2.0, 1.0]), 0.0), sensors(np.eye(2))
    np.testing.assert_allclose(only(plain(motion, sensor), "isolated")["msd"], 0.75, rtol=1e-12)
    assert not only(plain(motion, sensor, [0.0, 1.0]), "isolated")["msd"].any()


def test_a_constant_bias_beside_a_moving_state_is_learnt():
    motion, sensor = linear(np.diag([0.5, 1.0]), np.diag([1.0, 0.0])), sensors([[1, 1]])
    known = only(plain(linear(0.5, 1.0), sensors([[1]]), size=1), "atc")
    np.testing.assert_allclose(only(plain(motion, sensor), "atc")["msd"], known["msd"], rtol=1e-10)


@pytest.mark.parametrize("frame", [np.eye(2), TURN])
@pytest.mark.parametrize(
    ("transition", "noise"), [(np.eye(2), 1e-15), (VELOCITY, 0.0), (np.diag([3.0, 1.0]), 0.0)]
)
def test_an_unseen_mode_that_grows_is_unbounded(frame, transition, noise):
    model = plain(linear(frame @ transition @ frame.T, noise), sensors([frame[:, 1]]))
    for name in ("centralized", "atc", "means"):
        theory = only(model, name, iterations=400)
        assert theory["applies"] and not theory["stable"] and "every node" in theory["reason"]
        assert np.isnan(theory["msd"]).all() and np.isfinite(theory["msd_curve"][:5]).all()


def test_unbounded_nodes_are_named():
    model = plain(linear(VELOCITY, 0.1), AXES)
    theory = only(model, "isolated")
    assert not theory["stable"] and "1 of 3 nodes: 1 " in theory["reason"]
    assert only(model, "atc")["stable"]
    upstream = {"nodes": 3, "edges": [[1, 0], [0, 2]], "directed": True}
    assert "1 of 3 nodes: 1 " in only(model, "atc", upstream)["reason"]


def test_means_alone_can_be_unstable_where_posteriors_are_not():
    model = plain(linear(2.5 * np.eye(2), 0.1), AXES)
    theory = only(model, "own means", iterations=30)
    assert not theory["stable"] and (theory["msd_curve"][-1] > 1e6).all()
    assert only(model, "own atc")["stable"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"estimators.e.rule": {"kind": "particle"}}, "particle"),
        ({"estimators.e.rule.outliers": True}, "outlier"),
        ({"links.bursts": {"enter": 0.1, "leave": 0.5}}, "bursts"),
        ({"estimators.e.rule.sends": "mean", "links.noise_variance": 0.1}, "distort the means"),
        ({"links.loss": 0.1, "estimators.e.every": 2}, "only on some steps"),
        ({"links.loss": 0.1, "model.motion.transition": 1.1}, "grows exponentially"),
        ({"links.loss": 0.1, "model.prior.covariance": 1e12}, "as wide as"),
        ({"network.failures": {"probability": 0.1, "recovery": 0.5}}, "nodes fail"),
        ({"model.angles": [0]}, "angles"),
        ({"model.sensor.noise": {"kind": "student-t", "degrees_of_freedom": 2}}, "infinite"),
        ({"network": {"nodes": 600, "topology": "ring"}}, "limit is 1,024"),
        ({"network": {"nodes": 600, "topology": "ring"}, "links.loss": 0.1}, "limit for this size"),
    ],
)
def test_outside_the_theory_the_assumption_is_named_and_the_bound_stays(changes, words):
    study = scenario(plain(linear(0.9, 1.0), sensors(np.eye(2))), {"e": STRATEGIES["atc"]})
    theory = predicted(study.replace(changes))["e"]
    assert not theory["applies"] and words in theory["reason"]
    assert np.isnan(theory["msd"]).all() and theory["bound"] > 0


@pytest.mark.parametrize("noise", [np.diag([1.0, 0]), np.ones((2, 2))])
def test_a_sensor_with_no_noise_is_named(noise):
    sensor = {"kind": "linear", "matrix": np.eye(2), "noise_covariance": noise}
    theory = only(plain(linear(0.9, 1.0), sensor), "atc")
    assert not theory["applies"] and "no noise" in theory["reason"]


def test_consensus_counts_only_the_nodes_that_are_connected():
    model, apart = plain(linear(0.9, 1.0), sensors([[1]]), size=1), {"nodes": 3, "edges": [[0, 1]]}
    consensus, flooding = (only(model, name, apart) for name in ("many rounds", "flooding"))
    np.testing.assert_allclose(consensus["msd"], flooding["msd"], rtol=1e-9)
    assert_agrees(scenario(model, {"e": STRATEGIES["consensus"]}, apart, iterations=40, tail=20))


def test_many_separate_filters_need_no_joint_covariance():
    noise = np.linspace(0.5, 2, 3000)
    model = plain(linear(1.0, 1.0), sensors([[1]], noise), size=1)
    theory = only(model, "isolated", {"nodes": 3000, "topology": "ring"})
    np.testing.assert_allclose(theory["msd"], (np.sqrt(1 + 4 * noise) - 1) / 2, rtol=1e-12)


@pytest.mark.parametrize("sight", [1e-3, -1e-3])
def test_a_barely_seen_position_still_has_a_steady_state(sight):
    """Its gain holds it only after thousands of steps."""
    transition, h = np.array([[1, 0.1], [0, 1]]), np.array([[sight, 1.0]])
    model = plain(linear(transition, 0.01), sensors(h))
    theory = predicted(scenario(model, {"e": STRATEGIES["isolated"]}))["e"]
    p = solve_discrete_are(transition.T, h.T, 0.01 * np.eye(2), np.eye(1))
    expected = np.trace(p - p @ h.T @ h @ p / (h @ p @ h.T + 1))
    np.testing.assert_allclose(theory["msd"], expected, 1e-5)


def test_curves_past_the_limit_of_steps_are_kept_only_if_they_settle(monkeypatch):
    monkeypatch.setattr(moments, "MOST_STEPS", 4000)
    steps, gains = [], moments.Filters.gains
    monkeypatch.setattr(moments.Filters, "gains", lambda *a: steps.append(a[2]) or gains(*a))

    def curve(noise):
        steps.clear()
        model = plain(linear(1.0, noise), sensors([[1]]), size=1)
        study = scenario(model, {"e": STRATEGIES["isolated"]}, iterations=10**5)
        return predicted(study)["e"].get("network_msd_curve")

    assert curve(1e-4)[-1] == pytest.approx(np.sqrt(1e-4 + 1e-8 / 4) - 5e-5)
    assert curve(1e-12) is None and max(steps) < 400

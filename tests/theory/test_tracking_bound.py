"""The posterior Cramér–Rao bound, and observability."""

import importlib

import numpy as np
import pytest
from paths import CASES
from scipy import integrate, stats
from theory.test_tracking_cases import (
    STRATEGIES,
    VELOCITY,
    estimator,
    linear,
    predicted,
    scenario,
    sensors,
    simulated,
)

from fadenet.models import NoiseLaw
from fadenet.scenario import load
from fadenet.theory.tracking.bound import MOST_TRAJECTORIES

EXTENDED = {"e": estimator("centralized", {"kind": "extended-kalman"})}
ALONE = {"nodes": 1}


def theory_of(motion, sensor, mean, covariance=1.0, network=ALONE, **simulation):
    model = {"motion": motion, "sensor": sensor, "prior": {"mean": mean, "covariance": covariance}}
    return predicted(scenario(model, EXTENDED, network, **simulation))["e"]


def placed(*positions):
    return {"nodes": len(positions), "positions": positions, "radius": 100.0}


def test_on_a_linear_model_it_is_the_kalman_covariance_even_if_sampled():
    g, h = np.array([[0.5], [1.0]]), np.array([[1.0, 0.2]])
    covariance, expected = np.diag([2.0, 0.0]), []
    for _ in range(50):
        gain = covariance @ h.T / (h @ covariance @ h.T + 0.5)
        covariance = covariance - gain @ h @ covariance
        expected.append(np.diag(covariance))
        covariance = VELOCITY @ covariance @ VELOCITY.T + 0.3 * g @ g.T
    motion, sensor = linear(VELOCITY, 0.3, noise_input=g), sensors(h, 0.5)
    functions = (
        {"kind": "function", "function": lambda x: VELOCITY @ x, "noise_covariance": 0.3 * g @ g.T},
        {"kind": "function", "function": lambda x: h @ x, "noise_variance": 0.5},
    )
    for parts in ((motion, sensor), functions):
        theory = theory_of(*parts, [1, 2], [2.0, 0.0])
        np.testing.assert_allclose(theory["bound_curve"], np.sum(expected, axis=1), rtol=1e-10)
        np.testing.assert_allclose(theory["bound_rmse"] ** 2, np.mean(expected[-5:], 0), rtol=1e-10)


def test_it_lies_just_under_the_centralized_filters_on_the_ranging_case():
    particle = estimator("centralized", {"kind": "particle", "particles": 500})
    settings = {"iterations": 120, "tail": 80, "runs": 128, "seed": 1}
    study = load(CASES / "ranging.toml").replace(
        {"estimators": EXTENDED | {"p": particle}, "simulation": settings}
    )
    theory = predicted(study)["e"]
    for found in simulated(study).values():
        slack = 4 * found["network_msd_curve_stderr"]
        assert (theory["bound_curve"] < found["network_msd_curve"] + slack).all()
        assert theory["bound"] < found["network_msd"] + 2 * found["network_msd_stderr"]
        assert theory["bound"] > 0.8 * found["network_msd"]


def test_nonlinear_motion_follows_the_information_recursion():
    q, r, steps = 0.5, 2.0, 12
    rng = np.random.default_rng(0)
    x, information, expected = 1 + rng.normal(size=200_000), 1 + 1 / r, []
    for _ in range(steps):
        expected.append(1 / information)
        slope = 0.5 + 2 * np.cos(x)
        x = 0.5 * x + 2 * np.sin(x) + np.sqrt(q) * rng.normal(size=len(x))
        information = (
            1 / q + 1 / r - (slope.mean() / q) ** 2 / (information + (slope**2).mean() / q)
        )
    motion = {
        "kind": "function",
        "function": lambda x: 0.5 * x + 2 * np.sin(x),
        "noise_covariance": q,
    }
    theory = theory_of(motion, sensors([[1]], r), [1], iterations=steps)
    np.testing.assert_allclose(theory["bound_curve"], expected, rtol=2 / np.sqrt(MOST_TRAJECTORIES))


def test_a_filter_attains_it_on_a_gentle_turn_with_singular_noise():
    model = {
        "motion": {"kind": "coordinated-turn", "noise_density": 0.01, "turn_noise_density": 0.0},
        "sensor": sensors(np.eye(2, 5)),
        "prior": {"mean": [0, 0, 3, 0, 0.1], "covariance": [1, 1, 0.1, 0.1, 1e-4]},
    }
    study = scenario(model, EXTENDED, ALONE, runs=1000)
    theory, found = predicted(study)["e"], simulated(study)["e"]
    assert abs(theory["bound"] - found["network_msd"]) < 4 * found["network_msd_stderr"]


@pytest.mark.parametrize(
    ("noise", "density"),
    [
        ({"kind": "student-t", "degrees_of_freedom": 1.5}, stats.t(1.5).pdf),
        (
            {"kind": "impulsive", "probability": 0.2, "ratio": 24.0},
            lambda v: 0.8 * stats.norm.pdf(v) + 0.2 * stats.norm.pdf(v, scale=5),
        ),
    ],
)
def test_heavy_tails_and_missing_readings_scale_the_information(noise, density):
    v = np.sinh(np.linspace(-5.2, 5.2, 40_001))
    fisher = integrate.trapezoid(np.gradient(density(v), v) ** 2 / density(v), v)
    theory = theory_of(linear(1.0, 0.0), sensors([[1]], 2.0, noise=noise, missing=0.25), [0])
    expected = 1 / (1 + 0.75 * fisher / 2 * np.arange(1, 51))
    np.testing.assert_allclose(theory["bound_curve"], expected, rtol=1e-4)


def test_a_sensor_counts_only_within_its_radius():
    theory = theory_of(
        linear(0.0, 1.0), sensors([[1]], radius=1.0), [0], 1.0, placed([0.0]), tail=50
    )
    near = 2 * stats.norm.cdf(1) - 1
    error = np.sqrt(near * (1 - near) / (50 * MOST_TRAJECTORIES))
    assert abs(1 / theory["bound"] - 1 - near) < 4 * error


def test_a_noise_law_of_ones_own_has_a_true_error_but_no_bound():
    class Flat(NoiseLaw):
        def variance(self):
            return 2.0

    theory = theory_of(linear(0.0, 1.0), sensors([[1]], noise=Flat()), [0])
    assert "bound" not in theory and "Fisher information" in theory["note"]
    np.testing.assert_allclose(theory["msd"], 2 / 3)


def test_it_is_worked_out_once_for_all_estimators(monkeypatch):
    module, calls = importlib.import_module("fadenet.theory.tracking.predict"), []
    monkeypatch.setattr(module, "bound", lambda *arguments: calls.append(1) or {})
    predicted(load(CASES / "tracking.toml"))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("transition", "matrix", "detectable", "words"),
    [
        (VELOCITY, [[0, 1]], False, "observe x0; an error there does not fade"),
        (np.diag([1, 0.5]), [[1, 0]], True, "observe x1; an error there fades"),
        (np.eye(2), [[3, 4]], False, "the direction 0.8·x0 − 0.6·x1"),
    ],
)
def test_what_a_linear_network_cannot_observe_is_named(transition, matrix, detectable, words):
    theory = theory_of(linear(transition, 1.0), sensors(matrix), [0, 0])
    assert not theory["observable"] and words in theory["note"]
    assert theory["detectable"] == theory["stable"] == detectable


def test_nodes_and_steps_can_observe_together_what_none_does_alone():
    matrices = [[[[1, 0]], [[1, 0]], [[0, 1e-9]]], [[[1, 0]], [[0, 1]], [[0, 1e-9]]]]
    prior = {"mean": [0, 0], "covariance": 1.0}
    model = {"motion": linear(1.0, 1.0), "sensor": sensors(matrices), "prior": prior}
    theory = predicted(scenario(model, {"e": STRATEGIES["flooding"]}))["e"]
    assert theory["observable"] and theory["note"] == ""
    assert theory["locally_observable"].tolist() == [False, True, False]


@pytest.mark.parametrize("kind", ["range", "bearing"])
def test_one_still_sensor_cannot_observe_straight_motion_but_two_can(kind):
    motion = {"kind": "constant-velocity", "noise_density": 0.1}
    parts = motion, {"kind": kind, "noise_variance": 0.1}, [5, 5, 1, 0], 1.0
    one, two = (theory_of(*parts, placed(*p)) for p in ([[0, 0]], [[0, 0], [20, 0]]))
    assert not one["observable"] and not one["detectable"] and "cannot observe" in one["note"]
    assert two["observable"] and two["detectable"] and not two["locally_observable"].any()


def test_networks_of_other_sizes_share_its_kernel_and_have_their_own_bound():
    """Sensors in the same places add their information."""

    def bound(copies, noise):
        model = {
            "motion": {"kind": "random-walk", "noise_density": 0.01},
            "sensor": {"kind": "range", "noise_variance": noise},
            "prior": {"mean": [5, 5], "covariance": 1.0},
        }
        places = [[0, 0], [10, 0], [0, 10]] * copies
        network = {"nodes": len(places), "topology": "ring", "positions": places}
        theory = predicted(
            scenario(model, {"e": estimator("isolated", {"kind": "particle"})}, network)
        )["e"]
        assert len(theory["locally_observable"]) == len(places)
        return theory["bound"]

    few, many = bound(1, 0.5), bound(4, 2.0)
    assert few == pytest.approx(many, 1e-9) and bound(2, 1.0) == pytest.approx(few, 1e-9)

"""Errors under loss, under random exchange and with sensors that are not linear."""

import itertools

import numpy as np
import pytest
from theory.test_tracking_cases import (
    STRATEGIES,
    estimator,
    linear,
    predicted,
    scenario,
    sensors,
    simulated,
)

import fadenet
from fadenet.results.assumptions import ARRIVALS, TANGENTS

AXES = {
    "motion": linear([[0.95, 0.3], [0, 0.9]], [0.1, 0.1] * np.eye(2)),
    "sensor": sensors([[[1, 0]], [[0, 1]], [[1, 1]]], [0.5, 1.0, 2.0]),
    "prior": {"mean": [0, 0], "covariance": 2.0},
}
SWAPS = {"swaps": estimator("random-exchange", measurements="own")}
SOME = {x: STRATEGIES[x] for x in ("centralized", "flooding", "consensus", "atc", "own means")}
CORNERS = {"nodes": 4, "topology": "ring", "positions": [[0, 0], [60, 0], [60, 60], [0, 60]]}


def decibels(ratio):
    return abs(10 * np.log10(ratio))


def ranging(width=1.0, strategy="atc", **sensor):
    model = {
        "motion": {"kind": "constant-velocity", "noise_density": 1e-3},
        "sensor": {"kind": "range", "noise_variance": 0.5} | sensor,
        "prior": {"mean": [20, 25, 0.3, 0.2], "covariance": [width, width, 0.01, 0.01]},
    }
    filters = {"e": estimator(strategy, {"kind": "extended-kalman"})}
    return scenario(model, filters, CORNERS, iterations=60, tail=30, runs=1000)


def test_with_next_to_no_loss_it_is_the_exact_theory():
    impulses = {"kind": "impulsive", "probability": 0.1, "ratio": 5.0}
    study = scenario(AXES, SOME | {x: STRATEGIES[x] for x in ("isolated", "means")}).replace(
        {"model.sensor.noise": impulses}
    )
    rare = predicted(study.replace({"model.sensor.missing": 1e-12}))
    for name, exact in predicted(study).items():
        assert rare[name]["assumes"] == ARRIVALS and not rare[name]["exact"]
        for key in ("msd", "rmse", "nees"):
            np.testing.assert_allclose(rare[name][key], exact[key], 1e-3, err_msg=name)
        np.testing.assert_allclose(rare[name]["msd_curve"], exact["msd_curve"], 0.01, err_msg=name)


def test_one_sensor_against_the_sum_over_all_patterns_of_arrival():
    model = {"motion": linear(0.9, 1.0), "sensor": sensors([[1]], 0.5, missing=0.4)}
    model["prior"] = {"mean": [0], "covariance": 3.0}
    arrived = np.array(list(itertools.product((0, 1), repeat=14)))
    variances, expected = 3.0, []
    for step in arrived.T:
        variances = 1 / (1 / variances + step / 0.5)
        expected.append(np.where(arrived, 0.6, 0.4).prod(axis=1) @ variances)
        variances = 0.81 * variances + 1
    found = predicted(scenario(model, {"e": estimator("isolated")}, {"nodes": 1}))["e"]
    assert found["stable"] and decibels(found["network_msd"] / expected[-1]) < 0.05
    assert decibels(found["network_msd_curve"][:14] / expected).max() < 0.2
    assert found["msd_lower"] < found["msd"] < found["msd_upper"]


def test_every_strategy_under_loss_agrees_with_simulation():
    study = scenario(AXES, SOME | SWAPS, iterations=80, tail=50, runs=1000)
    study = study.replace({"links.loss": 0.4, "model.sensor.missing": 0.2})
    measured = simulated(study)
    for name, theory in predicted(study).items():
        for key in ("msd", "nees"):
            slack = 4 * measured[name][f"{key}_stderr"] + 0.02 * theory[key]
            assert (abs(theory[key] - measured[name][key]) < slack).all(), (name, key)


@pytest.mark.parametrize(
    "study",
    [
        ranging().replace({"links": {"fading": "rayleigh", "threshold": 0.3}}),
        ranging(strategy="random-exchange", kind="bearing", noise_variance=1e-3, radius=55),
    ],
    ids=["ranges in fading", "bearings within a radius"],
)
def test_sensors_that_are_not_linear_are_marked_and_agree_with_simulation(study):
    result = fadenet.run(study).sel(estimator="e")
    assert result.theory_assumes == TANGENTS and not result.theory_exact
    assert "agrees with the approximate theory" in result.verdict.item()
    assert decibels(result.theory_msd / result.msd).max() < 0.35
    gaps = np.log10(result.theory_network_msd_curve / result.network_msd_curve)
    assert 10 * abs(gaps.coarsen(iteration=10).mean()).max() < 0.4


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (ranging(width=1000.0), "tracks may be lost"),
        (ranging(strategy="isolated"), "too large"),
    ],
)
def test_there_is_no_number_where_the_tangents_cannot_be_trusted(study, words):
    theory = predicted(study)["e"]
    assert not theory["applies"] and words in theory["reason"] and np.isnan(theory["msd"]).all()


def test_an_error_that_keeps_growing_is_that_of_the_tail():
    model = AXES | {"motion": {"kind": "random-walk", "noise_density": 0.1}}
    study = scenario(model, {"e": estimator("isolated")}, tail=10)
    theory = predicted(study.replace({"model.sensor.missing": 0.3}))["e"]
    assert "stable" not in theory and "no steady state" in theory["reason"]
    assert theory["rmse"][0, 1] ** 2 == pytest.approx(2 + 0.1 * np.mean(range(40, 50)))

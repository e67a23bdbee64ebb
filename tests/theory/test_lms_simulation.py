"""The theory against Monte Carlo, within its standard errors."""

import numpy as np
import pytest
from theory.lms_networks import STRATEGIES, draw, predicted, scenario_of, values

from fadenet.simulation import simulate

LINKS = {
    "faded": {"fading": {"kind": "rician", "mean": 0.97, "k_factor": 50}, "noise_variance": 0.002},
    "equalised": {
        "fading": {"kind": "rayleigh"},
        "noise_variance": [0.001, 0.002, 0.004],
        "threshold": 0.2,
        "loss": 0.1,
        "receiver": "equalise",
    },
    "rescaled": {
        "fading": {"kind": "nakagami", "mean": 0.5, "shape": 20},
        "loss": [0.1, 0.3, 0.5],
        "receiver": "mean-gain",
    },
}


def compare(scenario):
    settings = {"simulation.runs": 8000, "simulation.tail": 50, "simulation.seed": 1}
    scenario = scenario.replace(settings)
    theory, sampled = predicted(scenario, curves=True), values(simulate(scenario))
    names = ["msd_curve", "emse_curve", "mse_curve", "bias_curve", "network_msd_curve"]
    for name in names + (["msd", "emse", "bias"] if theory["stable"] else []):
        scores = abs(theory[name] - sampled[name]) / (sampled[f"{name}_stderr"] + 1e-12)
        assert np.max(scores) < 5, name  # of some 20,000 comparisons in this file
    return theory


@pytest.mark.parametrize("links", LINKS)
@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_links(strategy, links):
    assert compare(scenario_of(draw(strategy), 200).replace({"links": LINKS[links]}))["stable"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_complex_data_with_drift_and_a_jump(strategy):
    book = draw(strategy, complex=True, drift=0.002, arrival=0.8, link_noise=0.001)
    assert compare(scenario_of(book, 250, {40: 1j * book.parameter}))["stable"]


@pytest.mark.parametrize("strategy", ["incremental", "atc"])
def test_drift_over_links_that_scale_has_curves_but_no_steady_state(strategy):
    theory = compare(scenario_of(draw(strategy, drift=0.02, mean=0.9, second=0.85), 200))
    assert not theory["stable"] and "drifting" in theory["reason"]
    assert theory["spectral_radius"] < 1 and np.isnan(theory["msd"]).all()
    assert theory["network_msd_curve"][-1] > 1.3 * theory["network_msd_curve"][50]


def test_impulsive_noise_enters_by_its_variance():
    noise = {"kind": "impulsive", "probability": 0.2, "ratio": 10}
    assert compare(scenario_of(draw("atc"), 200).replace({"model.noise": noise}))["stable"]

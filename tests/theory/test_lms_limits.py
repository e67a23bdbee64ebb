"""Degenerate, unstable and large networks, and those outside the theory."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paths import CASES
from theory.lms_networks import STRATEGIES, draw, plain, predicted, scenario_of

import fadenet
from fadenet.links.effect import LinkMoments
from fadenet.theory.lms import Recursion, operators, steady_state

RAYLEIGH = {"kind": "rayleigh", "mean": 0.7}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"estimators__lms__weights": "adaptive"}, "not linear"),
        ({"model__noise": {"kind": "student-t", "degrees_of_freedom": 2}}, "infinite variance"),
        ({"network__failures": {"probability": 0.1, "recovery": 0.5}}, "nodes fail"),
        ({"network__nodes": 5000}, "10,000; the theory's limit is 2,560"),
    ],
)
def test_outside_the_theory_there_is_a_reason_and_no_number(changes, words):
    result = fadenet.predict(plain("atc", **changes)).sel(estimator="lms")
    assert not result.applies and words in result.reason.item()
    assert np.isnan(result.msd).all() and np.isnan(result.network_mse)


def test_noisy_links_of_many_taps_are_refused_before_their_noise_is_laid_out():
    noise = {"low": 1e-3, "high": 1e-2}
    ours = predicted(plain("atc", 3000, 512, links__noise_variance=noise))
    assert "noisy links × taps² is 1,572,864,000" in ours["reason"]


def test_a_centre_of_many_equal_nodes_has_the_textbook_error():
    count, taps, step = 200_000, 24, 0.1
    ours = predicted(plain("centralized", count, taps, step))
    expected = step * taps * 0.01 / count / (2 - step * (1 + (taps + 1) / count))
    assert_allclose(ours["msd"], expected, 1e-10)


def test_one_estimator_without_theory_leaves_the_others_alone():
    other = {"strategy": "atc", "rule": {"kind": "nlms", "step": 0.1}}
    result = fadenet.predict(plain("atc", estimators__other=other))
    assert result.applies.values.tolist() == [True, False] and result.reason[0] == ""
    assert np.isfinite(result.msd_curve).all(["iteration", "node"]).values.tolist() == [True, False]
    assert result.exact.values.tolist() == [True, False] and (result.assumes == "").all()


@pytest.mark.parametrize("taps", [3, 10])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_unexcited_direction_has_a_radius_of_exactly_one(strategy, taps):
    root = np.random.default_rng(0).standard_normal((taps, taps - 1)) / taps
    ours = predicted(plain(strategy, taps=taps, model__regressor_covariance=root @ root.T))
    assert (ours["spectral_radius"], ours["mean_spectral_radius"]) == (1, 1)
    assert not ours["stable"] and "never decays" in ours["reason"]


@pytest.mark.parametrize("strategy", STRATEGIES[:5])
def test_nodes_that_each_see_one_direction_together_see_all(strategy):
    book = draw(strategy, 2, covariances=np.array([np.diag([1.0, 0]), np.diag([0, 1.0])]))
    ours = predicted(scenario_of(book))
    assert ours["stable"] and not ours["bias"].any()
    assert_allclose(ours["spectral_radius"], book.radii()[1], 1e-9)


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_with_all_links_down_each_node_is_alone(strategy):
    down, alone = (predicted(scenario_of(draw(s, arrival=0))) for s in (strategy, "isolated"))
    for name in ("msd", "spectral_radius"):
        assert_allclose(down[name], alone[name], 1e-11)


@pytest.mark.parametrize("step", [2.5, 1e30])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unstable_curves_overflow_quietly(strategy, step):
    ours = predicted(plain(strategy, step=step, simulation__iterations=2000), curves=True)
    assert ours["applies"] and not ours["stable"] and ours["spectral_radius"] > 1
    assert (ours["msd_curve"][-1] == np.inf).all() and np.isnan(ours["bias"]).all()


@pytest.mark.parametrize("strategy", ["incremental", "atc", "isolated"])
def test_the_bias_settles_while_the_mean_square_overflows(strategy):
    ours = predicted(plain(strategy, step=1.5), curves=True)
    assert ours["mean_stable"] and not ours["stable"]
    assert ours["msd_curve"][-1, 0] == np.inf and ours["bias_curve"][-1].max() < 1e-12


@pytest.mark.parametrize(("step", "radius"), [(0.05, 0), (1.5, np.inf)])
def test_a_long_rings_radius_leaves_the_range_of_a_float(step, radius):
    scenario = plain("incremental", 3000, step=step, links={"fading": RAYLEIGH})
    ours = predicted(scenario)
    assert ours["spectral_radius"] == radius and ours["stable"] == (radius == 0)
    if ours["stable"]:  # equal nodes are alike on a ring of any length
        assert_allclose(ours["msd"], predicted(scenario.replace({"network.nodes": 2}))["msd"][0])


def test_a_long_ring_with_loss_is_like_a_short_one_of_the_same_nodes():
    scenario = plain("incremental", 1500, links={"fading": RAYLEIGH, "loss": 0.3})
    ours, short = predicted(scenario), predicted(scenario.replace({"network.nodes": 2}))
    assert_allclose(ours["msd"], short["msd"][0], 1e-10)
    assert ours["mean_stable"] and np.isnan(ours["mean_spectral_radius"]) and ours["note"]
    # At the rate σ, a node passes on p·s·a / (1 − q·a / σ) of what it hears, and a cycle σ.
    rate, a, s = ours["spectral_radius"], 1 - 2 * 0.05 + 4 * 0.05**2, 0.7**2 * 4 / np.pi
    assert_allclose(0.7 * s * a / (1 - 0.3 * a / rate), rate ** (1 / 1500), 1e-9)


def test_a_lossy_ring_far_past_its_limit_has_the_right_radius():
    rate = predicted(plain("incremental", 16, 3, step=20, links__loss=0.1))["spectral_radius"]
    assert_allclose(rate, (0.9 * (1 - 2 * 20 + 5 * 20**2)) ** 16, 1e-9)


def test_a_hundred_thousand_isolated_nodes():
    steps = np.linspace(0.01, 0.1, 100_000)
    ours = predicted(plain("isolated", 100_000, step=steps, simulation__iterations=50), curves=True)
    assert_allclose(ours["msd"], steps * 2 * 0.01 / (2 - 4 * steps))
    assert "msd_curve" not in ours and "only the network's" in ours["note"]
    assert len(ours["network_msd_curve"]) == 50


def test_costly_curves_are_left_out_with_a_note():
    ours = predicted(plain("atc", step=1e-6, simulation__iterations=10**7), curves=True)
    assert ours["stable"] and "left out" in ours["note"] and "network_msd_curve" not in ours


def test_a_solver_that_does_not_converge_gives_no_number(monkeypatch):
    monkeypatch.setattr(operators, "_MOST_EXPANSIONS", 1)
    ours = predicted(scenario_of(draw("atc")))
    assert ours["stable"] and np.isnan(ours["spectral_radius"]) and "radius" in ours["note"]
    monkeypatch.setattr(operators, "_MOST_CYCLES", 0)
    ours = predicted(scenario_of(draw("atc")))
    assert not ours["applies"] and np.isnan(ours["msd"]).all()


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_a_recursion_takes_other_steps_and_links(strategy):
    scenario = scenario_of(draw(strategy))
    graph = scenario.network.graph()
    world = scenario.world(graph)
    recursion = Recursion.of(scenario.plans(graph, world.sensing)["lms"], world)
    links = {"arrival": 0.5, "mean": 0.9, "second": 0.9}
    for step, stable in [(0.1, True), (1.2, False)]:
        changed = replace(recursion, steps=step, links=LinkMoments(*links.values()))
        steady, book = steady_state(changed, radius=False), draw(strategy, **links)
        book.steps = np.full(3, step)
        assert steady.stable == stable == (book.radii()[1] < 1)
        assert_allclose(steady.msd, book.steady()["msd"] if stable else np.nan)


def test_the_papers_case_needs_no_scipy():
    code = (
        "import json, sys, fadenet, fadenet.theory;"
        "fadenet.theory.predict(fadenet.load(sys.argv[1])); print(json.dumps([*sys.modules]))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, CASES / "paper.toml"])
    assert "scipy" not in json.loads(output)

"""The common step and the margins, against scans of `predict` and closed forms."""

import numpy as np
import pytest
from paths import CASES
from theory.lms_networks import plain, predicted, values

import fadenet
from fadenet.verbs.design import Request, find_design

LMS_CASES = ("mesh", "paper", "ring_complex", "ring_lossy", "ring_real")
FADED = {"fading": {"kind": "nakagami", "shape": 4.0, "mean": 1.0}}


def designed(scenario, only="step", **options):
    return values(find_design(scenario, Request.of(only, **options)).results)


def at(scenario, step):
    return predicted(scenario.replace({"estimators.lms.rule.step": step}))


@pytest.mark.parametrize("case", LMS_CASES)
def test_limits_and_best_steps_agree_with_a_scan(case):
    whole = fadenet.load(CASES / f"{case}.toml")
    design = fadenet.design(whole, only="step", curves=False)
    for name, estimator in whole.estimators.items():
        scenario, found = (
            whole.replace({"estimators": {"lms": estimator}}),
            design.sel(estimator=name),
        )
        most, best = found.max_step.item(), found.best_step.item()
        steps = np.geomspace(1e-3, 3, 40)
        msd = np.array([at(scenario, step)["network_msd"] for step in steps])
        assert (np.isfinite(msd) == (steps <= most)).all()
        assert at(scenario, most)["stable"] and not at(scenario, most * (1 + 1e-6))["stable"]
        assert found.min_step == 0
        if np.isnan(best):
            assert (np.diff(msd[steps <= most]) > 0).all()
            assert "goes to 0" in found.reason.item()
        else:
            near = [at(scenario, best * factor)["network_msd"] for factor in (0.999, 1, 1.001)]
            assert near[1] == pytest.approx(found.best_step_msd.item(), rel=1e-9)
            assert near[1] <= np.nanmin([*msd, *near])


@pytest.mark.parametrize(("complex", "gamma"), [(False, 2), (True, 1)])
def test_one_white_node_has_the_textbook_limit(complex, gamma):
    found = designed(plain("isolated", nodes=1, taps=5, model__complex=complex))
    assert found["max_step"] == pytest.approx(2 / (5 + gamma), rel=1e-6)


def test_fading_gives_the_range_a_lower_end():
    # Each hop multiplies the error's power by s·(1 − 2μ + (M + 2)·μ²).
    scenario = plain("incremental", links=FADED, step=0.01)
    found = designed(scenario, only="step,margins")
    s = 1 + found["fading"]
    assert [found["min_step"], found["max_step"]] == pytest.approx(
        sorted(np.roots([4 * s, -2 * s, s - 1])), rel=1e-6
    )
    assert found["max_fading"] == pytest.approx(1 / (1 - 0.02 + 4e-4) - 1, rel=1e-4)
    assert found["gain_db"] == np.inf and np.isfinite(found["improved_msd"])


def test_a_range_narrower_than_the_grid_is_found():
    s = 4 / 3 - 1e-4
    links = {"fading": {"kind": "moments", "mean": 1.0, "second_moment": s}}
    found = designed(plain("incremental", links=links))
    assert [found["min_step"], found["max_step"]] == pytest.approx(
        sorted(np.roots([4 * s, -2 * s, s - 1])), rel=1e-6
    )
    assert found["min_step"] < found["best_step"] < found["max_step"]


def test_no_step_survives_dividing_by_the_papers_mean_gain():
    scenario = fadenet.load(CASES / "paper.toml").replace({"links.receiver": "mean-gain"})
    found = fadenet.design(scenario).sel(estimator="ilms")
    assert np.isnan([found.max_step, found.best_step, found.max_loss]).all()
    assert "no step is stable" in found.reason.item() and not found.changed.any()


def test_a_drifting_parameter_has_the_small_step_optimum():
    found = designed(plain("isolated", nodes=1, model__drift_covariance=1e-10))
    assert found["best_step"] == pytest.approx(np.sqrt(1e-10 / 0.01), rel=1e-3)


def test_a_settling_time_gives_ideal_links_a_best_step():
    found = designed(plain("isolated", nodes=1), settle=100)
    assert found["best_step"] == pytest.approx(min(np.roots([4, -2, 1 - 1e-4**0.01])), rel=1e-6)
    assert found["improved_settling"] <= 100


def test_an_impossible_settling_time_names_the_fastest_step():
    found = designed(plain("isolated", nodes=1), settle=5)
    assert np.isnan(found["best_step"]) and "the fastest, 0.25, takes 33" in found["reason"]


def test_the_most_loss_is_where_predict_turns_unstable():
    scenario = plain("atc", step=0.7)  # too large for a node alone
    most = designed(scenario, only="margins")["max_loss"]
    stable = [predicted(scenario.replace({"links.loss": most * x}))["stable"] for x in (1, 1.001)]
    assert 0 < most < 1 and stable == [True, False]


def test_the_best_threshold_agrees_with_a_scan():
    links = {"fading": "rayleigh", "receiver": "equalise", "noise_variance": 1e-4}
    scenario = plain("atc", links=links, topology="complete")
    found = designed(scenario, only="threshold")
    levels = np.geomspace(1e-3, 10, 30)
    scan = [predicted(scenario.replace({"links.threshold": x}))["network_msd"] for x in levels]
    assert found["given_msd"] == np.inf  # without one, the noise has infinite variance
    assert found["improved_msd"] <= min(scan) * (1 + 1e-4)
    assert 0 < np.argmin(scan) < len(scan) - 1

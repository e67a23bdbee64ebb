"""A user's own formula, and the scenario's values that it is written in."""

import numpy as np
import pytest
import xarray
from paths import ROOT
from small_scenarios import RING, TRACKER, scenario

import fadenet
from fadenet import plot
from fadenet.report.style import panels

STEP = "estimators.ring.rule.step"
ALONE = {"estimators.ring.strategy": "isolated", STEP: 0.1}
DRAWN = {
    "network": {"nodes": 4, "edges": [[0, 1], [1, 2], [1, 3]]},
    "model.noise_variance": {"low": 0.01, "high": 0.1},
    "model.regressor_covariance": {"eigenvalue_spread": 5, "trace": {"low": 1, "high": 3}},
    "estimators.ring.strategy": "atc",
    STEP: {"low": 0.02, "high": 0.1},
}


def lms(given, factor=1.0):
    """Exact for LMS on its own, with white Gaussian regressors of unit variance."""
    decay = 1 - 2 * given.step + given.step**2 * (given.taps + 2)
    steady = given.step**2 * given.taps * given.noise_variance / (1 - decay)
    start = (given.parameter**2).sum(axis=1)
    curve = steady + (start - steady) * decay ** (given.iteration[:, None] + 1)
    return {"msd": factor * steady, "msd_curve": factor * curve}


@pytest.fixture(scope="module")
def alone():
    return fadenet.run(scenario(RING, ALONE), runs=2000)


def test_the_drawn_values_give_the_exact_theory_of_diffusion():
    results = fadenet.run(scenario(RING, DRAWN), runs=2).isel(estimator=0)
    weights, step, noise = (
        results[f"given_{x}"].values for x in ("weights", "step", "noise_variance")
    )
    metropolis = [[3, 1, 0, 0], [1, 1, 1, 1], [0, 1, 3, 0], [0, 1, 0, 3]]
    np.testing.assert_allclose(weights, np.divide(metropolis, 4))
    covariances = results.given_regressor_covariance.values
    np.testing.assert_allclose(results.given_regressor_power, np.trace(covariances, 0, 1, 2))
    mix, error = np.kron(weights, np.eye(2)), np.zeros((8, 8))
    keep = np.eye(8) - np.einsum("k,kab,kl->kalb", step, covariances, np.eye(4)).reshape(8, 8)
    for _ in range(3000):
        after = keep @ error @ keep.T
        for k, r in enumerate(covariances):
            own = np.s_[2 * k : 2 * k + 2, 2 * k : 2 * k + 2]
            after[own] += step[k] ** 2 * (
                r @ error[own] @ r + r * (np.trace(r @ error[own]) + noise[k])
            )
        error = mix @ after @ mix.T
    np.testing.assert_allclose(np.diag(error).reshape(4, 2).sum(axis=1), results.theory_msd, 1e-8)


def test_links_and_delay_lines_are_given():
    changes = {
        "model.delay_line": {"correlation": 0.5, "variance": 2.0},
        "links": {
            "noise_variance": [1e-3, 2e-3, 3e-3, 4e-3],
            "loss": 0.1,
            "fading": {"kind": "rayleigh", "mean": 0.9},
        },
    }
    results = fadenet.run(scenario(RING, changes), runs=2).isel(estimator=0)
    ring = np.roll(np.eye(4), 1, axis=0)
    np.testing.assert_allclose(results.given_regressor_covariance[2], [[2, 1], [1, 2]])
    np.testing.assert_allclose(
        results.given_link_noise_variance, ring * [[1e-3], [2e-3], [3e-3], [4e-3]]
    )
    for name, value in {"loss": 0.1, "gain": 0.9, "square_gain": 0.81 * 4 / np.pi}.items():
        np.testing.assert_allclose(results[f"given_link_{name}"], value * ring)
    np.testing.assert_allclose(results.given_weights, ring)


def test_each_node_is_given_its_own_truth():
    truths = [[1.0, 0.0], [0.0, 1.0], [2.0, 2.0], [3.0, 1.0]]
    changes = {"model.parameter": truths, "model.regressor_noise_variance": 0.1}
    results = fadenet.run(scenario(RING, changes), runs=2).isel(estimator=0)
    np.testing.assert_allclose(results.given_parameter, truths, atol=1e-15)
    np.testing.assert_allclose(results.given_regressor_noise_variance, 0.1)


def test_large_matrices_are_left_out_of_the_results():
    large = scenario(RING, {"network.nodes": 600, "model.noise_variance": 0.01})
    results = fadenet.run(large, runs=2, curves=False)
    assert "given_weights" not in results and results.given_step.shape == (1, 600)


def test_a_right_formula_agrees_and_is_the_theory(alone):
    found = fadenet.with_formula(alone, lms)
    assert found.formula_agreement.item() == "formula-agrees" and "formula_msd" not in alone
    for name in ("msd", "network_msd", "msd_curve", "network_msd_curve"):
        xarray.testing.assert_allclose(found[f"formula_{name}"], found[f"theory_{name}"])
    assert found.identical(fadenet.run(scenario(RING, ALONE), runs=2000, formula=lms))


def test_a_right_formula_is_rarely_refuted():
    study = scenario(RING, ALONE)
    runs = (fadenet.simulate(study, 32, seed) for seed in range(20))
    kinds = [fadenet.with_formula(x, lms).formula_agreement.item() for x in runs]
    assert kinds.count("formula-agrees") >= 19  # each has a chance of 0.001 not to


@pytest.mark.parametrize(
    ("formula", "kind", "words"),
    [
        (lambda given: {"msd": lms(given, 1.07)["msd"]}, "formula-close", "below the formula"),
        (lambda given: lms(given, 0.5), "formula-disagrees", "above the formula"),
        (
            lambda given: {"msd": lms(given)["msd"] * [1, 1, 2, 1]},
            "formula-disagrees",
            "at node 2 is",
        ),
        (lambda given: {"network_emse": 1.0}, "formula-disagrees", "the network's EMSE is 2"),
        (lambda given: {"msd": 0.0}, "formula-disagrees", "infinitely"),
    ],
)
def test_a_wrong_formula_is_found_out(alone, formula, kind, words):
    found = fadenet.with_formula(fadenet.with_formula(alone, lms), formula)
    assert found.formula_agreement.item() == kind and words in found.formula_verdict.item()


def test_the_networks_mean_leaves_attackers_out():
    attack = {"network.attackers": {"nodes": [3], "kind": "constant", "value": [5, 5]}}
    study = scenario(RING, attack | {"estimators.ring.strategy": "atc"})
    found = fadenet.with_formula(fadenet.predict(study, False), lambda _: {"msd": [1, 2, 3, 100]})
    assert found.formula_network_msd.item() == 2


def test_it_is_not_judged_without_enough_simulation():
    study = scenario(RING, ALONE)
    for results in (fadenet.predict(study), fadenet.simulate(study, runs=4)):
        assert fadenet.with_formula(results, lms).formula_agreement.item() == "formula-unjudged"


def test_a_number_where_the_runs_diverge_is_wrong():
    results = fadenet.simulate(scenario(RING, ALONE | {STEP: 5.0}))
    assert (
        "diverges" in fadenet.with_formula(results, lambda _: {"msd": 1.0}).formula_verdict.item()
    )


@pytest.mark.parametrize(
    "chosen", [{"estimator": "ring"}, {"node": [3, 1]}, {"node": 2, "iteration": slice(50)}]
)
def test_a_selection_gets_its_own_part(alone, chosen):
    found, whole = fadenet.with_formula(alone.sel(chosen), lms), fadenet.with_formula(alone, lms)
    assert found.formula_msd_curve.identical(whole.formula_msd_curve.sel(chosen))
    assert found.formula_agreement.item() == "formula-agrees"


def test_a_sweep_is_judged_and_drawn_at_every_point():
    def steady(given):
        return {"msd": lms(given)["msd"]}

    axes = {STEP: [0.1, 0.2, 3.0], "network.nodes": [2, 4]}
    study = scenario(RING, {"estimators.ring.strategy": "isolated", "model.noise_variance": 0.01})
    found = fadenet.with_formula(fadenet.sweep(study, axes, 200), steady)
    xarray.testing.assert_allclose(found.formula_msd, found.theory_msd)  # and NaN where unstable
    assert found.formula_agreement.item() == "formula-agrees"
    ax = plot.sweep(found.sel({"network.nodes": 4}), ax=panels()[0])
    (line,) = (x for x in ax.lines if x.get_marker() == "x" and len(x.get_xdata()) == 3)
    np.testing.assert_allclose(line.get_ydata(), 10 * np.log10(found.theory_network_msd[0, :, 1]))
    wrong = fadenet.with_formula(found, lambda x: None if x.step[0] > 1 else {"msd": 0.001111})
    assert f"at {STEP} = 0.2, network.nodes = " in wrong.formula_verdict.item()


def test_it_is_drawn_tabled_and_saved(alone, tmp_path):
    found = fadenet.with_formula(alone, lambda given: lms(given, 2.0))
    for draw, name in ((plot.steady_state, "msd"), (plot.learning_curves, "network_msd_curve")):
        ax = draw(found, ax=panels()[0])
        (line,) = (x for x in ax.lines if x.get_marker() == "x")
        np.testing.assert_allclose(line.get_ydata(), 10 * np.log10(2 * alone[f"theory_{name}"][0]))
        assert ax.get_legend().get_texts()[-1].get_text() == "formula"
    assert f"${10 * np.log10(found.formula_network_msd.item()):.2f}$" in fadenet.latex_table(found)
    fadenet.save(found, tmp_path / "results.nc")
    assert fadenet.open_results(tmp_path / "results.nc").identical(found)


def test_results_of_the_first_release_take_a_formula():
    stored = fadenet.open_results(ROOT / "tests" / "results" / "format_1.nc")
    found = fadenet.with_formula(stored, lambda given: {"msd": given.noise_variance})
    assert (found.formula_msd > 0).all() and found.drop_vars({*found} - {*stored}).identical(stored)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (0.1, "expected a dict"),
        (None, "nothing for any estimator"),
        ({"mds": 0.1}, "did you mean 'msd'"),
        ({"msd": [0.1, 0.2]}, r"'ring'.*msd: found the shape \(2,\); expected \(4,\), by node"),
        ({"network_msd_curve": 0.1}, r"expected \(200,\), by iteration"),
        ({"msd": -30.0}, "not in dB"),
        ({"msd": "low"}, "expected numbers"),
        ({"msd": None}, "expected real numbers"),
        ({"msd": 1j}, "expected real numbers"),
    ],
)
def test_a_wrong_answer_is_explained(alone, answer, words):
    with pytest.raises(fadenet.InputError, match=words):
        fadenet.with_formula(alone, lambda given: answer)


def test_a_value_that_is_not_given_is_explained(alone):
    with pytest.raises(AttributeError, match=r"no 'mu'; expected one of: .* step"):
        fadenet.with_formula(alone, lambda given: given.mu)
    with pytest.raises(AttributeError, match="no finite noise_variance"):
        fadenet.run(scenario(TRACKER), formula=lambda given: given.noise_variance)

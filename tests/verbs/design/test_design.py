"""Searches by simulation, the check, and the command."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from paths import CASES
from small_scenarios import RING, TRACKER, scenario
from theory.lms_networks import plain, predicted
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.rules.lms import LMS
from fadenet.verbs.design import Request, sampling, scores
from fadenet.verbs.design.trial import Trial

NOISY = {"links.noise_variance": 1e-3}


class Lookalike(LMS):
    """A user's rule, for which the theory of LMS holds."""


class Saturating(fadenet.GradientRule):
    step: fadenet.Fraction

    def increment(self, w, u, d):
        return self.step * np.clip(d - u @ w, -1, 1) * u


# Nodes that may fail have no theory, though these never do.
NO_THEORY = {"network.failures": {"probability": 1e-30, "recovery": 1.0}}


def command(*arguments, status=0):
    result = CliRunner().invoke(app, ["design", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_search_by_simulation_finds_what_theory_knows():
    known = plain("incremental", step=0.02, links__noise_variance=1e-3)
    exact = fadenet.design(known, only="step").sel(estimator="lms")
    design = fadenet.design(known.replace(NO_THEORY), "step")
    found = design.sel(estimator="lms")
    assert found.method == "simulation" and found.confirmed and np.isnan(found.max_step)
    true = predicted(known.replace({"estimators.lms.rule.step": found.best_step.item()}))
    assert true["network_msd"] < 1.02 * exact.best_step_msd
    gain = 10 * np.log10(exact.given_msd / true["network_msd"])
    assert abs(found.gain_db - gain) < 4 * found.simulated_gain_db_stderr


@pytest.mark.parametrize("rule", [Lookalike(step=0.3), Saturating(step=0.1)], ids=["linear", "not"])
def test_a_users_rule_gets_its_step_with_no_search_by_simulation(rule, monkeypatch):
    """Errors of over 1 are too rare to matter, so both have the best step of LMS."""
    known = plain("atc", links__noise_variance=1e-4, simulation={"iterations": 200, "tail": 50})
    exact = fadenet.design(known, only="step").best_step.item()
    monkeypatch.setattr(scores, "simulated_msd", None)
    found = fadenet.design(known.replace({"estimators.lms.rule": rule}), "step")
    assert found.method == "theory" and found.best_step.item() == pytest.approx(exact, 0.1)
    assert bool(found.assumes.item()) == isinstance(rule, Saturating)


@pytest.mark.parametrize(("strategy", "screened"), [("atc", True), ("random-exchange", False)])
def test_a_search_by_rough_curves_ends_where_a_scan_of_the_theory_does(
    strategy, screened, monkeypatch
):
    """They lag far behind where nodes swap their estimates, so that search is made again."""
    short = {"iterations": 150, "tail": 30}
    given = plain(strategy, estimators__lms__rule=Lookalike(step=0.3), simulation=short)

    def tail(step):
        found = predicted(given.replace({"estimators.lms.rule.step": step}), curves=True)
        return found["network_msd_curve"][-30:].mean()

    least = min(map(tail, np.geomspace(0.025, 0.06, 8).tolist()))
    calls, predict = [], scores.theory.predict
    monkeypatch.setattr(scores.theory, "predict", lambda x: calls.append(x) or predict(x))
    monkeypatch.setattr(scores, "simulated_msd", None)
    design = fadenet.design(given, "step")
    assert design.best_step_msd.item() == pytest.approx(tail(design.best_step.item()))
    assert design.improved_msd == design.best_step_msd < 1.01 * least
    assert (len(calls) == 2) == screened and design.note.item().count("the best step") == 1


def test_a_best_step_that_has_no_theory_is_found_by_simulation():
    """It must track, and a delay line's theory is only for smaller steps."""
    changes = {"model.delay_line": {"correlation": 0.5}, "model.drift_covariance": 2e-5}
    given = plain("isolated", taps=8, step=0.01, simulation={"iterations": 1000, "tail": 500})
    given = given.replace(changes)
    design = fadenet.design(given, "step")
    best = design.best_step.item()
    assert design.method == "theory"
    assert not predicted(given.replace({"estimators.lms.rule.step": best}))["applies"]
    scan = {"estimators.lms.rule.step": [best, 0.02, 0.03, 0.04, 0.05]}
    msd = fadenet.simulate(given.replace({"sweep": scan}), 256, rng=1).network_msd.values.ravel()
    assert msd[0] < 1.03 * msd.min()


@pytest.mark.parametrize("changes", [{}, NO_THEORY], ids=["theory", "simulation"])
def test_a_search_stays_within_the_steps_that_a_rule_allows(changes):
    faint = {"model.regressor_covariance": 0.01, "estimators.lms.rule": Saturating(step=0.5)}
    known = plain("atc", simulation={"iterations": 200, "tail": 50})
    better = fadenet.improve(known.replace(faint | changes), "step")
    assert 0.9 < better.estimators["lms"].rule.step <= 1


def test_a_gain_that_fresh_draws_do_not_confirm_is_not_claimed():
    best = fadenet.improve(plain("incremental", links__noise_variance=1e-3), "step")
    given = best.replace(NO_THEORY)
    design = fadenet.design(given, "step", runs=16)
    assert design.gain_db == 0 and "did not confirm" in design.note.item()
    assert fadenet.improved_scenario(design).estimators == given.estimators


def test_the_standard_error_of_a_gain_is_its_scatter():
    comparisons = []
    for seed in range(24):
        given = Trial.of(plain("incremental", simulation__seed=seed), "lms")
        other = given.replace({"rule.step": 0.03})
        comparisons.append(sampling.compare(given, other, sampling.Horizon(200, 50), Request()))
    scatter = np.std([found.gain_db for found in comparisons], ddof=1)
    stated = np.sqrt(np.mean([found.stderr_db**2 for found in comparisons]))
    assert abs(np.log(scatter / stated)) < 3 / np.sqrt(2 * 23)


def test_the_check_leaves_attackers_out_as_the_score_does():
    """Each honest node has a lone one's MSD, μ·σ²·taps / (2 − μ·(taps + 2))."""
    liar = {"nodes": [1], "kind": "sign-flip", "on": "readings"}
    short = {"iterations": 200, "tail": 50}
    given = plain("isolated", step=0.2, network__attackers=liar, simulation=short)
    design = fadenet.design(given, "step,check")
    assert design.simulated_given_msd.item() == pytest.approx(0.004 / 1.2, 0.15)
    assert design.confirmed and abs(design.simulated_gain_db - design.gain_db) < 1


def test_bayesian_weights_gain_by_the_theory_of_tracking():
    changes = {"estimators.filter.strategy": "atc", "model.sensor.noise_covariance": [0.1, 5, 5]}
    given = scenario(TRACKER, changes | {"estimators.filter.measurements": "own"})
    design = fadenet.design(given)
    after = fadenet.predict(fadenet.improved_scenario(design)).network_msd.item()
    assert after == pytest.approx(design.improved_msd.item())
    assert design.gain_db > 0.2 and design.confirmed  # a search over all four weights gains 0.26


def test_a_costly_search_is_skipped_with_its_reason():
    design = fadenet.design(plain("isolated", nodes=3000), skip="check")
    assert design.max_step.item() == pytest.approx(0.5)
    assert "the limit is" in design.skipped.sel(search="node-steps").item()
    slow = plain(
        "incremental", estimators__lms__rule=Lookalike(step=0.1), simulation__iterations=10**6
    )
    assert "ask for it by name" in fadenet.design(slow).skipped.sel(search="step").item()


def test_a_theory_that_would_be_slow_gives_way_to_simulation(monkeypatch):
    monkeypatch.setattr(scores, "theory", None)
    short = {"iterations": 100, "tail": 20, "runs": 16}
    ring = plain(
        "incremental", nodes=80, estimators__lms__rule=Saturating(step=0.5), simulation=short
    )
    design = fadenet.design(ring, skip="order,node-steps")
    assert design.method == "simulation" and design.confirmed


def test_the_command_writes_a_scenario_that_gains_what_it_says(tmp_path):
    result = command(CASES / "ring_real.toml", "--json", "--out", tmp_path)
    document = json.loads(result.stdout)
    assert document == json.loads((tmp_path / "design.json").read_text())
    before, after = (
        fadenet.predict(fadenet.load(path), curves=False).network_msd
        for path in (CASES / "ring_real.toml", tmp_path / "improved.toml")
    )
    for name, entry in document["estimators"].items():
        found, gain = entry["design"], 10 * np.log10(before / after).sel(estimator=name).item()
        assert found["gain_db"] == pytest.approx(gain) and gain > 0.5 and found["confirmed"]
        assert abs(found["simulated_gain_db"] - gain) < 4 * found["simulated_gain_db_stderr"]
    ideal = document["estimators"]["ideal"]["design"]
    assert ideal["best_step"] is None and ideal["max_step"] > 0 and "goes to 0" in ideal["reason"]
    saved = fadenet.open_results(tmp_path / "design.nc")
    assert fadenet.improved_scenario(saved) == fadenet.load(tmp_path / "improved.toml")
    assert (tmp_path / "step.png").exists() and (tmp_path / "shares.pdf").exists()


def test_a_sweep_is_ignored_and_kept():
    swept = scenario(RING, NOISY | {"sweep": {"estimators.ring.rule.step": [0.01, 0.1]}})
    improved = fadenet.improve(swept, "step")
    assert improved.estimators == fadenet.improve(scenario(RING, NOISY), "step").estimators
    assert list(improved.sweep) == list(swept.sweep)


def test_the_table_keeps_an_awkward_name(tmp_path):
    (tmp_path / "ring.toml").write_text(RING.replace("estimators.ring", 'estimators."[b]a.b"'))
    printed = command(tmp_path / "ring.toml", "--settle", 50).stdout
    assert all(words in printed for words in ("[b]a.b", "0 to 0.5", "Best common step", "--out"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--only", "wieghts"), "did you mean 'weights'"),
        (("--settle", 0), "expected a number of iterations"),
        (("--device", "gpu"), "device"),
    ],
)
def test_bad_options_are_refused(options, words):
    assert words in command(CASES / "paper.toml", *options, status=2).stderr


def test_the_figures_draw_what_was_found():
    design = fadenet.design(scenario(RING, NOISY), only="step,shares")
    ax = Figure().subplots()
    assert fadenet.plot.step_range(design, ax=ax) is ax
    steps, msd = ax.lines[0].get_data()
    assert steps[np.argmin(msd)] == pytest.approx(design.best_step.item(), rel=0.15)
    assert steps[-1] == pytest.approx(design.max_step.item(), rel=0.01)
    ax = fadenet.plot.error_shares(design, ax=Figure().subplots())
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(100)


FADING = {"links": {"fading": "rayleigh", "noise_variance": 1e-3}, "simulation.iterations": 1000}
EQUALISED = FADING | {"links.receiver": "equalise", "links.threshold": 0.1}


def test_a_threshold_that_silences_the_links_is_owned_up_to(tmp_path):
    fadenet.dump(scenario(RING, EQUALISED), tmp_path / "ring.toml")
    printed = " ".join(command(tmp_path / "ring.toml", "--out", tmp_path / "out").stdout.split())
    design = fadenet.open_results(tmp_path / "out/design.nc").sel(estimator="ring")
    delivery = np.exp(-design.improved_threshold.item())  # h² is exponential
    assert design.improved_delivery.item() == pytest.approx(delivery) and delivery < 0.1
    assert f"{delivery:.1%} of the messages pass the threshold; was 90.5%" in printed
    improved = fadenet.load(tmp_path / "out/improved.toml")
    alone = fadenet.predict(improved.replace({"estimators.ring.strategy": "isolated"}))
    assert design.isolated_msd.item() == pytest.approx(alone.network_msd.item())
    assert "cooperation does not pay" in printed and "with the new threshold, the" in printed
    settle = int(printed.partition("--settle ")[2].split()[0])
    quick = fadenet.design(scenario(RING, EQUALISED), skip="check", settle=settle)
    assert quick.improved_settling <= settle < design.given_settling + 1


@pytest.mark.parametrize(("strategy", "noise"), [("incremental", 1e-7), ("atc", 1e-5)])
def test_the_threshold_and_the_step_agree_with_a_scan_of_both(strategy, noise):
    changes = {"links.noise_variance": noise, "estimators.ring.strategy": strategy}
    given = scenario(RING, EQUALISED | changes)
    design = fadenet.design(given, "threshold,step", curves=False)
    scan = [
        fadenet.design(given.replace({"links.threshold": x}), "step", settle=300, curves=False)
        for x in (0.01, 0.1, 0.6, 4)
    ]
    assert design.improved_msd < 1.01 * min(found.best_step_msd for found in scan)
    assert design.improved_delivery > 0.3


@pytest.mark.parametrize("strategy", ["incremental", "atc"])
def test_ideal_links_are_worth_having(strategy):
    given = plain(strategy)
    assert "cooperation" not in fadenet.design(given, "step").note.item()


@pytest.mark.parametrize("strategy", ["incremental", "atc"])
def test_an_equaliser_is_proposed_but_not_imposed(strategy):
    given = scenario(RING, FADING | {"estimators.ring.strategy": strategy})
    design = fadenet.design(given, skip="check")
    assert 'receiver = "equalise" and threshold = 0.1 ' in design.note.item()
    improved = fadenet.improved_scenario(design)
    assert improved.links == given.links
    start = improved if "the new settings" in design.note.item() else given
    equalised = start.replace({"links.receiver": "equalise", "links.threshold": 0.1})
    assert fadenet.predict(equalised).network_msd.item() == pytest.approx(
        design.equalised_msd.item()
    )


@pytest.mark.parametrize("threshold", [0.1, None])
@pytest.mark.parametrize(
    ("other", "owners", "shared"),
    [
        ({"strategy": "isolated"}, [], True),
        ({"strategy": "incremental"}, [], True),
        ({"strategy": "atc", "links": {}}, ["other"], True),
        ({"strategy": "atc"}, ["ring", "other"], False),
    ],
)
def test_no_table_of_links_is_left_unused(other, owners, shared, threshold):
    other = other | {"rule": {"kind": "lms", "step": 0.05}}
    changes = {"estimators.other": other, "links.threshold": threshold}
    changes |= {"links.noise_variance": 1e-5, "sweep": {"links.loss": [0, 0.1]}}
    design = fadenet.design(scenario(RING, EQUALISED | changes), "threshold", settle=60)
    improved = fadenet.improved_scenario(design)
    assert [name for name, x in improved.estimators.items() if x.links is not None] == owners
    assert (improved.links.fading is not None) == shared
    assert ("sweep" in design.note.sel(estimator="ring").item()) != shared
    after = fadenet.predict(improved.replace({"sweep": None})).network_msd
    assert after.values == pytest.approx(design.improved_msd.values)


def test_the_figures_show_the_new_steps_and_what_is_left_out():
    design = fadenet.design(
        plain("incremental", nodes=10, links__noise_variance=1e-3), skip="check"
    )
    ax = fadenet.plot.step_range(design, ax=Figure().subplots())
    steps, msd = next(line for line in ax.lines if line.get_marker() == "D").get_data()
    assert list(steps) == [design.improved_step.min(), design.improved_step.max()]
    assert ax.get_ylim()[0] < msd[0] == pytest.approx(10 * np.log10(design.improved_msd.item()))
    ax = fadenet.plot.error_shares(design, ax=Figure().subplots())
    rest = 100 - sum(bar.get_width() for bar in ax.patches)
    assert f"8 of 20 nodes and links, with {rest:.1f}%" in ax.get_xlabel()


def test_designed_weights_settle_within_the_users_simulation():
    given = fadenet.load(Path(fadenet.__file__).parent / "examples/diffusion.toml")
    small = {"network.nodes": 12, "network.topology.radius": 0.6, "model.parameter.taps": 2}
    given = given.replace(small | {"estimators": {"cta": given.estimators["cta"]}})
    design = fadenet.design(given, skip="check,mixing,margins", curves=False)
    simulated = fadenet.simulate(fadenet.improved_scenario(design))
    assert (
        abs(simulated.network_msd - design.improved_msd) < 4 * simulated.network_msd_stderr
    ).all()
    assert design.gain_db > 3


def test_a_design_that_outlasts_the_simulation_says_so():
    design = fadenet.design(scenario(RING), "step", settle=500)
    assert "raise simulation.iterations" in design.note.item()


MESH = {
    "network": {"nodes": 5, "edges": [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2]]},
    "model.noise_variance": [0.01, 0.02, 0.1, 0.01, 0.05],
    "links": {"noise_variance": 1e-4, "loss": 0.1},
    "estimators.ring": {"strategy": "atc", "rule": {"kind": "lms", "step": 0.1}},
    "simulation": {"iterations": 600, "tail": 120, "runs": 200},
}


@pytest.mark.parametrize(
    ("changes", "least"),
    [
        ({"model.jumps": [{"iteration": 480, "parameter": [-0.6, 0.8]}]}, 0),
        ({"model.jumps": [{"iteration": 330, "parameter": [-0.6, 0.8]}]}, 2),
        ({"model.parameter": [6e6, 8e6]}, 3),
        ({"estimators.ring.rule.step": 0.004}, 0),
    ],
)
def test_an_improved_scenario_gains_what_is_claimed_as_it_is_written(changes, least):
    given = scenario(RING, MESH).replace(changes)
    design = fadenet.design(given, "step,node-steps,weights", curves=False)
    before, after = (fadenet.simulate(x, rng=5) for x in (given, fadenet.improved_scenario(design)))
    spread = np.hypot(*(x.network_msd_stderr / x.network_msd for x in (before, after)))
    gain = 10 * np.log10(before.network_msd / after.network_msd * np.exp(4 * spread))
    assert least <= design.gain_db <= gain + 0.1 and design.improved_msd <= design.given_msd


def test_a_tracker_that_has_not_settled_claims_only_what_its_tail_gains():
    means = {"kind": "kalman", "sends": "mean"}
    changes = {
        "estimators.filter": {"strategy": "atc", "rule": means, "measurements": "own"},
        "model.motion.noise_covariance": 0.01,
        "model.sensor.noise_covariance": [0.1, 5, 5],
        "model.prior.covariance": 0.0,
        "simulation": {"iterations": 4, "tail": 2},
    }
    given = scenario(TRACKER, changes)
    design = fadenet.design(given, "weights")
    before, after = (
        fadenet.predict(x).network_msd_curve[0, -2:].mean()
        for x in (given, fadenet.improved_scenario(design))
    )
    assert 0 < design.gain_db <= 10 * np.log10(before / after) + 0.1
    assert design.gain_db < 10 * np.log10(design.given_msd / design.improved_msd) - 0.1

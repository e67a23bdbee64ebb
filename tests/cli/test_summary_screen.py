"""The one screen that predict, simulate and run lead with."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paths import ROOT
from small_scenarios import RING, scenario

import fadenet
from fadenet.cli.output import show
from fadenet.results import Sides, single
from fadenet.verbs.run import summary
from fadenet.verbs.run.ranking import ranking
from fadenet.verbs.run.verdicts import Verdicts
from fadenet.verbs.run.verdicts.case import Verdict
from fadenet.verbs.sweep import RunOptions, study

STEPS = {"wild": 5.0, "large": 0.1, "small": 0.03, "middle": 0.05}
FOUR = {
    "estimators": {
        name: {"strategy": "incremental", "rule": {"kind": "lms", "step": step}}
        for name, step in STEPS.items()
    }
}


def rows_of(output):
    rows = [line.split() for line in output.splitlines()]
    return {row[0]: row[1:] for row in rows if row and row[0] in STEPS}


def test_the_ranking_has_theory_traffic_and_paired_differences_everywhere(command):
    fadenet.dump(scenario(RING, FOUR), "four.toml")
    rows = rows_of(command("run", "four.toml", "--out", "out").stdout)
    assert list(rows) == ["small", "middle", "large", "wild"]
    assert rows["wild"][:2] == ["unstable", "diverged"]
    saved = fadenet.open_results("out/results.nc")
    large = saved.sel(estimator="large", baseline="small")
    paired = [large.paired_db.item(), large.paired_db_stderr.item()]
    levels = 10 * np.log10([large.theory_network_msd, large.network_msd])
    error = 4.343 * large.network_msd_stderr / large.network_msd
    shown = [float(cell.replace(",", "")) for cell in rows["large"]]
    np.testing.assert_allclose(shown, [*levels, error, *paired, large.bits], atol=0.0051)

    document = json.loads(Path("out/summary.json").read_text())
    ranks = {rank.pop("estimator"): list(rank.values()) for rank in document["ranking"]}
    assert list(ranks) == list(rows) and ranks["wild"] == [None, None]
    assert ranks["large"] == pytest.approx(paired)
    assert document["estimators"]["large"]["simulation"]["paired_db_stderr"][2] == paired[1]
    sheet = list(csv.DictReader(Path("out/network.csv").read_text().splitlines()))
    assert [float(sheet[1][f"paired_db{x}_over_small"]) for x in ("", "_stderr")] == paired
    cell = r"${:.2f} \pm {:.2f}$".format(*paired)
    assert cell in Path("out/table.tex").read_text()
    assert cell in fadenet.latex_table(saved.sel(estimator=["small", "large"]))

    predicted = rows_of(command("predict", "four.toml").stdout)
    theory = 10 * np.log10(saved.theory_network_msd)
    assert predicted["large"] == [f"{theory[1]:.2f}", f"{theory[1] - theory[2]:+.2f}"]


def test_it_is_one_screen_and_the_details_come_on_request(command):
    fadenet.dump(scenario(RING, FOUR), "four.toml")
    short, long = (command("run", "four.toml", *x).stdout for x in ((), ["--details"]))
    assert len(short.splitlines()) <= 24 and max(map(len, short.splitlines())) <= 80
    assert short.count("agrees with theory") == 1 and "--details" in short
    assert long.startswith(short.partition("--details")[0]) and "--details" not in long
    document = json.loads(command("run", "four.toml", "--json").stdout)
    said = [x["text"] for entry in document["estimators"].values() for x in entry["verdicts"]]
    assert len(said) > 4 and all(text in " ".join(long.split()) for text in said)


def test_the_emitter_s_seven_estimators_fit_a_screen_too(command):
    output = command("run", ROOT / "src/fadenet/examples/emitter.toml", "--runs", 64).stdout
    assert len(output.splitlines()) <= 24 and output.count("No theory") == 1


def test_limits_stand_in_for_a_theory(command):
    options = "tracker.toml", "--set", "model.sensor.missing=0.3"
    entry = json.loads(command("predict", *options, "--json").stdout)["estimators"]["filter"]
    assert entry["theory"]["exact"] is False and entry["bounds"]["msd_upper"]
    options += "--set", "model.motion.transition=[[1.01, 0.2], [0, 0.9]]"
    bounds = json.loads(command("predict", *options, "--json").stdout)["estimators"]["filter"]
    levels = (10 * np.log10(np.mean(bounds["bounds"][f"msd_{x}"])) for x in ("lower", "upper"))
    assert "{:.2f} to {:.2f}".format(*levels) in command("predict", *options).stdout


@pytest.fixture(scope="module")
def predicted():
    return study(scenario(RING, FOUR), RunOptions(), "theory", curves=False)


def test_each_kind_of_verdict_is_said_once_and_no_new_kind_is_lost(predicted, capsys):
    said = [(name, Verdict("cautious", f"NEES {step}.")) for name, step in STEPS.items()]
    said += [(name, Verdict("bias", "Half is bias.")) for name in ("small", "large")]
    said += [(name, Verdict("unheard-of", f"{name} news.")) for name in ("small", "large")]
    said += [("small", Verdict("bias-is-noise", "Never mind."))]
    show(*summary.summary(predicted, Verdicts([Verdict("not-connected", "Two parts.")], said)))
    assert capsys.readouterr().out.partition("Needs attention\n")[2].splitlines() == [
        "Network: Two parts.",
        "All: The filter is cautious, with a larger covariance than it needs.",
        "small, large: Half is bias.",
        "small: small news.",
        "large: large news.",
    ]


def test_the_kinds_that_it_knows_are_the_manuals():
    documented = re.findall(r"`([a-z-]+)`", (ROOT / "docs/cli.md").read_text(encoding="utf-8"))
    assert {*summary._IN_BRIEF, *summary._LEFT_TO_DETAILS, *summary._REASSURING} <= {*documented}


def test_an_approximation_is_marked_and_named(predicted, capsys, monkeypatch):
    monkeypatch.setitem(predicted.estimators["large"], "assumes", single("the step is small"))
    show(*summary.summary(predicted, Verdicts([], [])))
    output = capsys.readouterr().out
    assert [name for name, row in rows_of(output).items() if row[0][0] == "~"] == ["large"]
    assert "~ Approximate theory of large assumes that the step is small." in output


@given(st.lists(st.tuples(st.floats(min_value=0) | st.just(np.nan), st.booleans()), min_size=1))
def test_only_a_steady_state_is_ranked(found):
    everyone = {
        str(k): Sides({"applies": True, "stable": stable}, {"network_msd": msd, "diverged": 0})
        for k, (msd, stable) in enumerate(found)
    }
    ranks = ranking(everyone)
    steady = sorted(msd for msd, stable in found if stable and np.isfinite(msd))
    assert sorted(rank.estimator for rank in ranks) == sorted(everyone)
    assert [found[int(rank.estimator)][0] for rank in ranks[: len(steady)]] == steady
    assert [rank.over_best_db >= 0 for rank in ranks] == [
        k < len(steady) for k in range(len(found))
    ]

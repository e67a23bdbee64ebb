"""Sweeps over names, flags, lists and tables."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from small_scenarios import RING, scenario
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.rules import LMS

ATC = scenario(RING, {"estimators.ring.strategy": "atc"})
LAZY = 0.6 * np.eye(4) + 0.4 * np.roll(np.eye(4), 1, axis=1)


@pytest.mark.parametrize(
    ("key", "values", "texts"),
    [
        ("estimators.*.strategy", ["cta", "atc"], ["cta", "atc"]),
        ("estimators.ring.rule.kind", ["lms", "nlms"], ["lms", "nlms"]),
        (
            "estimators.ring.rule",
            [LMS(step=0.1), {"kind": "lms", "step": 0.2}],
            ["lms(step=0.1)", "lms(step=0.2)"],
        ),
        ("model.complex", [True, False], ["true", "false"]),
        ("model.parameter", np.array([[1.0, 0], [3, 4]]), ["[1, 0]", "[3, 4]"]),
        ("links.loss", [None, 0.5, [0, 0, 0, 0.5]], ["none", "0.5", "[0, 0, 0, 0.5]"]),
        ("links", [{}, {"loss": 0.3}], ["()", "(loss=0.3)"]),
    ],
)
def test_each_point_is_the_scenario_with_that_value(key, values, texts):
    swept = fadenet.sweep(ATC, {key: values}, only="theory")
    dimension = "links.*" if key == "links" else key
    assert swept[dimension].values.tolist() == texts
    for value, text in zip(values, texts, strict=True):
        expected = fadenet.predict(ATC.replace({key: value}), curves=False)
        np.testing.assert_array_equal(swept.msd.sel({dimension: text}), expected.msd)


def test_it_is_simulated_saved_resumed_and_drawn(tmp_path):
    over = {"estimators.ring.weights": ["uniform", LAZY], "estimators.ring.rule.step": [0.1, 0.05]}
    swept = fadenet.sweep(ATC, over, runs=8, checkpoint=tmp_path / "work.npz")
    assert swept["estimators.ring.weights"].values[1].endswith(" #1")
    point = ATC.replace({"estimators.ring.weights": LAZY})
    np.testing.assert_allclose(swept.msd[:, 1, 1], fadenet.simulate(point, runs=8).msd)
    assert fadenet.sweep(ATC, over, runs=8, checkpoint=tmp_path / "work.npz").equals(swept)
    fadenet.save(swept, tmp_path / "swept.nc")
    opened = fadenet.open_results(tmp_path / "swept.nc")
    assert fadenet.scenario_of(opened).sweep["estimators.ring.weights"][1] == LAZY.tolist()
    axes = Figure().subplots(3)
    assert fadenet.plot.sweep(opened, ax=axes[0]).get_xlabel().endswith("step")
    for ax in (
        fadenet.plot.sweep(opened, x="weights", ax=axes[1]),
        fadenet.plot.heat_map(opened, ax=axes[2]),
    ):
        assert ax.get_xticklabels()[0].get_text() == "uniform"


def test_on_the_command_line(tmp_path):
    (tmp_path / "ring.toml").write_text(RING, encoding="utf-8")
    command = ["sweep", str(tmp_path / "ring.toml"), "--only", "theory"]
    command += ["--over", "estimators.ring.strategy=isolated,atc"]
    assert "at strategy = atc." in CliRunner().invoke(app, command).output.replace("\n", " ")
    document = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert document["sweep"] == {"estimators.ring.strategy": ["isolated", "atc"]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["atc", "atc"], "found 'atc' twice"),
        (["atc", "act"], "at estimators.ring.strategy = act: .*did you mean"),
        ([1, 2], "expected names, such as 'atc'"),
    ],
)
def test_a_wrong_value_is_named(values, message):
    with pytest.raises(fadenet.InputError, match=message):
        fadenet.sweep(ATC, {"estimators.ring.strategy": values})

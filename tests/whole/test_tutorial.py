"""The tutorial's commands give what it shows."""

import json
import re
import shlex

import numpy as np
from paths import ROOT
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

TEXT = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)


def test_two_commands_lead_from_a_rule_to_a_fair_figure_and_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, *commands = results = [
        CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        for line in blocks("sh")
    ]
    assert len(commands) == 2 and not any(result.exit_code for result in results)
    for name, language in (
        ("own_rule.py", "python"),
        ("own_rule.toml", "toml"),
    ):
        assert blocks(language)[0] in (tmp_path / name).read_text(encoding="utf-8")
    paper = fadenet.open_results(tmp_path / "paper" / "results.nc")
    assert paper.theory_exact.values.tolist() == [False, True, False, False]
    assert paper.theory_network_msd_curve.notnull().all()
    halfway = (paper.network_msd_curve < paper.network_msd[0] ** 0.5).argmax("iteration")
    np.testing.assert_allclose(halfway, halfway[0], rtol=0.04)
    document = json.loads((tmp_path / "paper" / "summary.json").read_text(encoding="utf-8"))
    for row in blocks("text")[0].replace("~", "").splitlines()[1:]:
        name, *shown = row.split()
        found = [document["estimators"][name][x]["network_msd"] for x in ("theory", "simulation")]
        np.testing.assert_allclose(10 * np.log10(found), np.array(shown[:2], float), atol=0.1)
    assert "Simulation agrees with theory" in commands[1].output
    assert all((tmp_path / "paper" / x).exists() for x in ("learning_curves_msd.pdf", "table.tex"))

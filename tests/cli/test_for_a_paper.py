"""The options that shape the figures and the table, and `--formula`."""

import json
from pathlib import Path

import pytest
from PIL import Image

import fadenet

FORMULA = """
print("loaded")

def formula(given):
    return {"msd": given.step * given.taps * given.noise_variance.mean() / 2}
"""


def test_the_folder_is_ready_for_a_paper(command):
    Path("mine.py").write_text(FORMULA)
    options = "--columns", 1, "--inset", "--first-node", 1, "--label", r"ring=ILMS, $\mu$"
    printed = command("run", "ring.toml", "--out", "out", "--formula", "mine.py", *options).stdout
    results = fadenet.open_results("out/results.nc")
    assert results.formula_network_msd.item() == pytest.approx(0.05 * 0.025)
    assert "Your formula" in printed and "-29.03" in printed and "the formula" in printed
    entry = json.loads(Path("out/summary.json").read_text())["estimators"]["ring"]
    assert entry["formula"]["verdict"] == results.formula_verdict.item()
    assert not [name for name in entry["simulation"] if name.startswith(("formula", "given"))]
    assert "formula_network_msd" in Path("out/network.csv").read_text()
    table = Path("out/table.tex").read_text()
    assert r"ILMS, $\mu$ & " in table and "$-29.03$" in table and "EMSE" not in table
    for path in Path("out").glob("*.png"):
        with Image.open(path) as image:
            assert image.width / image.info["dpi"][0] == pytest.approx(3.49, abs=0.01)


def test_a_sweep_takes_a_formula_from_a_plugin_that_runs_once(command):
    Path("mine.py").write_text(FORMULA)
    both = "--formula", "mine.py", "--plugin", "mine.py"
    over = "--over", "estimators.ring.rule.step=0.05,0.1"
    loaded, printed = command("sweep", "ring.toml", *over, *both, "--json").stdout.splitlines()
    found = json.loads(printed)["estimators"]["ring"]["formula"]
    assert loaded == "loaded" and found["network_msd"] == pytest.approx([0.00125, 0.0025])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--columns 1", "--columns: this is for the figures, so it needs --out"),
        ("--inset", "--inset: this is for the figures"),
        ("--out out --columns 3", "--columns: found 3; expected 1 or 2"),
        ("--out out --first-node 2", "--first-node: found 2"),
        ("--out out --label rign=a", "--label: found 'rign'; did you mean 'ring'"),
        (r"--out out --label ring=$\oops$", "--label: Matplotlib cannot set"),
        ("--formula absent.py", "absent.py: --formula: found no Python file"),
        ("--formula empty.py", "empty.py: --formula: found no function"),
        ("--formula typo.py", "typo.py: line 2: AttributeError: 'ring' is given no 'mu'"),
        ("--formula shape.py", "shape.py: formula for 'ring'.msd: found the shape"),
    ],
)
def test_a_mistake_is_found_before_the_work(command, monkeypatch, arguments, words):
    monkeypatch.setattr("fadenet.verbs.sweep.study", lambda *_: pytest.fail("it began"))
    Path("empty.py").touch()
    Path("typo.py").write_text("def formula(given):\n    return given.mu")
    Path("shape.py").write_text("def formula(given):\n    return {'msd': [1, 2]}")
    errors = command("run", "ring.toml", *arguments.split(), status=2).stderr
    assert words in errors and errors.count("\n") == 1 and not Path("out").exists()


def test_no_figure_is_written_that_shows_nothing(command):
    command("predict", "ring.toml", "--out", "out", "--set", "estimators.ring.rule.step=5")
    assert not [*Path("out").glob("steady_state_*"), *Path("out").glob("communication.*")]
    assert "unstable" in Path("out/table.tex").read_text()


def test_nor_one_of_nodes_that_are_alike_or_of_a_single_node(command):
    alike = "--set", "model.noise_variance=0.01"
    command("predict", "ring.toml", "--out", "out", *alike)
    assert Path("out/topology.png").exists() and not Path("out/profiles.png").exists()
    command("predict", "ring.toml", "--out", "out", *alike, "--set", "network={nodes=1}")
    assert not Path("out/topology.png").exists()

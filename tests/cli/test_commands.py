import csv
import json
import os
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from paths import CASES

import fadenet
from fadenet.cli import examples
from fadenet.report.folder import MANIFEST, OutputFolder

PLUGIN = """
import numpy as np
import fadenet

class HalfLms(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        return self.step / 2 * np.conj(u) * (d - u @ w)
"""


def strict(result):
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_each_verb_prints_its_own_part(command):
    theory, simulation, both = (
        strict(command(verb, "ring.toml", "--json"))["estimators"]["ring"]
        for verb in ("predict", "simulate", "run")
    )
    assert "simulation" not in theory and "theory" not in simulation
    assert both["theory"] == theory["theory"] and both["simulation"] == simulation["simulation"]
    assert both["theory"]["stable"] is True and both["simulation"]["diverged"] == 0
    ratios = np.divide(both["simulation"]["msd"], both["theory"]["msd"])
    np.testing.assert_allclose(both["difference_db"]["msd"], 10 * np.log10(ratios))


def test_the_papers_theory_reaches_the_json_whole(command):
    found = strict(command("predict", CASES / "paper.toml", "--json"))["estimators"]["ilms"]
    expected = json.loads((CASES / "paper.theory.json").read_text())["ilms"]
    for name in ("msd", "emse", "mse", "bias"):
        np.testing.assert_allclose(found["theory"][name], expected[name], rtol=1e-8)


def test_an_unstable_scenario_is_a_result_with_null_metrics(command):
    result = command("run", "ring.toml", "--json", "--set", "estimators.ring.rule.step=5")
    found = strict(result)["estimators"]["ring"]
    assert found["theory"]["stable"] is False and found["simulation"]["diverged"] == 64
    assert [found["theory"][name] for name in ("msd", "emse", "mse", "bias")] == [None] * 4
    assert "diverged" in command("run", "ring.toml", "--set", "estimators.ring.rule.step=5").stdout


def test_without_theory_there_is_a_reason_and_any_bounds(command):
    missing = "predict", "tracker.toml", "--json", "--set", "model.sensor.missing=0.3"
    found = strict(command(*missing))["estimators"]["filter"]["theory"]
    assert found["msd_lower"][0] < found["msd"][0] < found["msd_upper"][0]
    growing = "model.motion.transition=[[1.1, 0.2], [0.0, 0.9]]"
    found = strict(command(*missing, "--set", growing))["estimators"]["filter"]
    assert found["theory"] is None and "grows" in found["reason"]
    assert found["bounds"]["msd_lower"] < found["bounds"]["msd_upper"]


def test_options_replace_the_scenarios_values(command):
    options = "--runs", 9, "--seed", 5, "--threads", 1, "--set", "links.receiver=equalise"
    found = strict(command("simulate", "ring.toml", "--json", *options))
    expected = fadenet.simulate(fadenet.load("ring.toml"), runs=9, rng=5)
    assert found["estimators"]["ring"]["simulation"]["msd"] == expected.msd[0].values.tolist()
    assert (found["settings"]["runs"], found["settings"]["seed"]) == (9, 5)


def test_a_plugin_adds_a_rule(command):
    Path("mine.py").write_text(PLUGIN)
    rule = "--set", 'estimators.ring.rule={kind="HalfLms", step=0.1}'
    assert "HalfLms" in command("simulate", "ring.toml", *rule, status=2).stderr
    own, built_in = (
        strict(command("simulate", "ring.toml", "--json", *more))["estimators"]["ring"]
        for more in ((*rule, "--plugin", "mine.py"), ())
    )
    np.testing.assert_allclose(own["simulation"]["msd"], built_in["simulation"]["msd"])


def test_a_fault_in_a_plugins_rule_names_its_line(command):
    Path("mine.py").write_text(PLUGIN.replace("HalfLms", "Faulty").replace("self.step", "step"))
    rule = "--set", 'estimators.ring.rule={kind="Faulty", step=0.1}'
    result = command("simulate", "ring.toml", *rule, "--plugin", "mine.py", status=2)
    assert "mine.py, line 9: NameError" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.toml", "absent.toml: cannot read"),
        ("ring.toml --set links.los=0.1", "ring.toml: links.los: unknown key; did you mean 'loss'"),
        ("ring.toml --set links.loss", "expected KEY=VALUE"),
        ("ring.toml --set links.loss=[0.1", "--set links.loss: found '[0.1'"),
        ("ring.toml --runs 0", "ring.toml: simulation.runs: found 0"),
        ("ring.toml --threads 0", "threads: found 0"),
        ("ring.toml --device gpu", "device: found 'gpu'"),
        ("ring.toml --precision half", "simulation.precision: found 'half'"),
        ("ring.toml --plugin absent.py", "absent.py: --plugin: found no Python file"),
        ("ring.toml --plugin broken.py", "broken.py: line 2: ZeroDivisionError"),
        ("ring.toml --plugin unclosed.py", "unclosed.py, line 1"),
        ("ring.toml --out tracker.toml", "tracker.toml: found a file; expected a folder"),
        ("ring.toml --out tracker.toml/inside", "tracker.toml: found a file; expected a folder"),
    ],
)
def test_bad_input_gets_one_line(command, arguments, words):
    Path("unclosed.py").write_text("x = (")
    Path("broken.py").write_text("x = 0\n1 / x\n")
    result = command("run", *arguments.split(), "--json", status=2)
    assert words in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@pytest.mark.parametrize(
    ("error", "status", "words"), [(MemoryError, 2, "memory"), (KeyboardInterrupt, 130, "interr")]
)
def test_failing_midway_leaves_nothing(command, monkeypatch, error, status, words):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("fadenet.verbs.sweep.batches.execute_together", fail)
    assert words in command("run", "ring.toml", "--out", "a/b", status=status).stderr
    assert not Path("a").exists()


def test_a_users_file_is_noticed_before_the_work(command, monkeypatch):
    monkeypatch.setattr(
        "fadenet.verbs.sweep.batches.execute_together", lambda *_, **__: pytest.fail("it began")
    )
    Path("results.nc").write_text("mine")
    assert "results.nc" in command("run", "ring.toml", "--out", ".", status=2).stderr
    assert Path("results.nc").read_text() == "mine"


def test_a_second_command_is_refused_until_the_first_has_ended(command):
    sweep = "sweep", "ring.toml", "--out", "out", "--over", "links.loss=0,0.1"
    with OutputFolder("out", "run"):
        assert "out: cannot write here: another fadenet" in command(*sweep, status=2).stderr
    command(*sweep)
    assert [path.name for path in Path("out").glob(".*")] == [MANIFEST]
    assert not Path("out/checkpoint.npz").exists()


def test_tables_fit_and_show_names_as_they_are(command):
    names = '["[red]a", ":smile:", "[/]", "' + "long " * 30 + '"]'
    output = command("run", "ring.toml", "--details", "--set", f"network.nodes={names}").stdout
    assert all(name in output for name in ("[red]a", ":smile:", "[/]"))
    assert max(map(len, output.splitlines())) <= 80
    theory = fadenet.predict(fadenet.load("ring.toml"))
    assert f"{10 * np.log10(theory.msd[0, 0].item()):.2f}" in output.split("[red]a")[1][:60]


def test_a_large_network_is_summarised(command):
    large = "--set", "network.nodes=2000", "--set", "model.noise_variance=0.01"
    output = command("simulate", "ring.toml", "--runs", 16, "--details", *large).stdout
    assert "(worst)" in output and len(output.splitlines()) < 50


def test_the_folder_holds_all_results_and_no_stale_ones(command):
    names = "--set", 'network.nodes=["=1+1", "007", "-3"]'
    printed = strict(command("run", "tracker.toml", "--json", "--out", "out", *names))
    saved = fadenet.open_results("out/results.nc")
    assert json.loads(Path("out/summary.json").read_text()) == printed
    assert printed["estimators"]["filter"]["theory"]["msd"] == saved.theory_msd[0].values.tolist()
    rows = list(csv.DictReader(Path("out/steady_state.csv").read_text().splitlines()))
    assert [row["node"] for row in rows] == ["'=1+1", "007", "-3"]
    assert [float(row["rmse_x1"]) for row in rows] == saved.rmse[0, :, 1].values.tolist()
    assert Path("out/tracks.pdf").read_bytes().startswith(b"%PDF")

    command("predict", "ring.toml", "--out", "out")
    assert Path("out/profiles.png").exists() and not Path("out/tracks.png").exists()
    assert fadenet.scenario_of(fadenet.open_results("out/results.nc")) == fadenet.load("ring.toml")


def test_the_schema_is_one(command):
    jsonschema.Draft202012Validator.check_schema(schema := strict(command("schema")))
    assert "estimators" in schema["properties"]


def test_examples_are_listed_and_written_but_never_over_a_file(command, monkeypatch, tmp_path):
    (shipped := tmp_path / "shipped").mkdir()
    (shipped / "own.toml").write_text("# A rule of [your] own\n")
    (shipped / "own.py").write_text('"""Its code."""\n')
    monkeypatch.setattr(examples, "FOLDER", shipped)
    assert "A rule of [your] own" in command("examples").stdout
    assert "fadenet run own.toml --plugin own.py" in command("examples", "own").stdout
    assert Path("own.py").read_text() == '"""Its code."""\n'
    Path("own.toml").write_text("edited")
    assert "own.toml" in command("examples", "own", status=2).stderr
    assert Path("own.toml").read_text() == "edited"
    assert "did you mean 'own'" in command("examples", "owm", status=2).stderr


def test_the_command_that_examples_suggests_suits_the_shell(command):
    printed = command("examples", "diffusion", "--out", "my work").stdout
    quoted = r'"my work\diffusion.toml"' if os.name == "nt" else "'my work/diffusion.toml'"
    assert printed.endswith(f"Try: fadenet run {quoted}\n")

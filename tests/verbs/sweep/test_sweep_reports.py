"""Sweeps on the command line, and their figures."""

import csv
import json

import numpy as np
import pytest
from small_scenarios import RING
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.report.style import panels

STEP = "estimators.ring.rule.step"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ring.toml").write_text(RING)
    (tmp_path / "swept.toml").write_text(f'{RING}[sweep]\n"{STEP}" = [0.1, 0.4, 2.0]')

    def invoke(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return invoke


@pytest.mark.parametrize(
    ("verb", "sides"),
    [("predict", ["theory"]), ("simulate", ["simulation"]), ("run", ["theory", "simulation"])],
)
def test_every_command_does_the_whole_sweep(command, verb, sides):
    printed = json.loads(command(f"{verb} swept.toml --json"))
    assert printed["sweep"] == {STEP: [0.1, 0.4, 2.0]} and [*printed["estimators"]["ring"]] == sides
    assert all(np.shape(side["msd"]) == (3, 4) for side in printed["estimators"]["ring"].values())
    assert "the least MSD" in command(f"{verb} swept.toml")


def test_the_table_brackets_the_boundary(command):
    shown = " ".join(command("sweep swept.toml --confidence 0.3").split())
    assert "between step = 0.4 and 2" in shown and "unstable, 64 diverged" in shown
    assert "reached at 2 of 3 points" in shown
    assert "not reached after 70 runs" in command("run ring.toml --confidence 0.01 --max-runs 70")


def test_a_point_that_has_not_settled_is_marked(command):
    lines = command(f"sweep ring.toml --over {STEP}=0.001,0.05").splitlines()
    assert [line.split()[0] for line in lines if line.rstrip().endswith(" apart")][:1] == ["0.001"]
    assert "apart at 1 point." in " ".join(" ".join(lines).split())


def test_the_folder_holds_the_whole_grid(command, tmp_path):
    command(
        "sweep swept.toml --over links.loss=0.01:1:3:log --over simulation.seed=1,2"
        " --curves --out out"
    )
    results = fadenet.open_results("out/results.nc")
    assert (
        results["links.loss"].values.tolist() == [0.01, 0.1, 1] and "network_msd_curve" in results
    )
    with (tmp_path / "out" / "steady_state.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * 3 * 2 * 4
    for row in rows:
        at = {key: float(row[key]) for key in (STEP, "links.loss", "simulation.seed", "node")}
        np.testing.assert_equal(float(row["msd"]), results.msd.sel(at).item())
    drawn = {path.stem for path in tmp_path.glob("out/*.png")}
    assert drawn == {"sweep", "map_theory", "map_simulation"}
    assert not (tmp_path / "out" / "checkpoint.npz").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep ring.toml", "ring.toml: found nothing to sweep"),
        ("sweep ring.toml --over links.loss", "expected KEY=VALUE"),
        ("sweep ring.toml --over links.loss=0:1", "expected LOW:HIGH:COUNT"),
        ("sweep ring.toml --over links.loss=0:0.8:0.2", "COUNT is how many values, not a step"),
        ("run ring.toml --set nodes=70", "did you mean 'network.nodes'"),
        ("sweep ring.toml --over step=0.1,0.2", f"did you mean '{STEP}'"),
        ("sweep ring.toml --over links.loss=0:x:3", "links.loss.high: found 'x'"),
        ("sweep ring.toml --over links.loss=0 --over links.loss=1", "twice"),
        ("sweep swept.toml --only theroy", "did you mean 'theory'"),
        (f"run swept.toml --set {STEP}=0.1", "this is swept"),
    ],
)
def test_bad_options_get_one_message(command, line, message):
    assert message in command(line, status=2)


def test_a_folder_with_other_work_under_way_is_left_alone(command, ring, tmp_path):
    (tmp_path / "out").mkdir()
    fadenet.simulate(ring, rng=9, checkpoint=(saved := tmp_path / "out" / "checkpoint.npz"))
    before = saved.read_bytes()
    for line in ("simulate ring.toml", "predict swept.toml"):
        assert "checkpoint.npz: found a checkpoint with" in command(f"{line} --out out", status=2)
    assert saved.read_bytes() == before


def test_lines_show_both_sides_and_the_boundary(ring):
    results = fadenet.sweep(ring, {STEP: [2.0, 0.02, 0.2]})
    (ax,) = panels()
    assert fadenet.plot.sweep(results, ax=ax) is ax and ax.get_xscale() == "log"
    expected = 10 * np.log10(results.sortby(STEP).squeeze()[["theory_network_msd", "network_msd"]])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected.theory_network_msd)
    np.testing.assert_allclose(
        ax.containers[0][0].get_ydata()[:2].astype(float), expected.network_msd[:2]
    )
    (boundary,) = (line for line in ax.lines if line.get_linestyle() == ":")
    assert 0.2 < boundary.get_xdata()[0] < 2


def test_the_heat_map_draws_the_known_boundary(ring):
    """Lone LMS on M white Gaussian taps of power σ² is stable while step σ² (M + 2) < 2."""
    power, alone = (
        "model.regressor_covariance",
        ring.replace({"estimators.ring.strategy": "isolated"}),
    )
    steps, powers = np.linspace(0.11, 0.91, 17), np.linspace(0.6, 2.1, 11)
    results = fadenet.sweep(alone, {STEP: steps, power: powers}, only="theory")
    mesh, boundary = fadenet.plot.heat_map(results, ax=panels()[0]).collections
    np.testing.assert_array_equal(mesh.get_array().mask, np.outer(powers, steps) * 4 >= 2)
    x, y = np.mean(boundary.get_segments(), axis=1).T
    assert (
        len(x) > 15
        and ((x - 0.026) * (y - 0.076) < 0.5).all()
        and ((x + 0.026) * (y + 0.076) > 0.5).all()
    )


def test_figures_say_what_to_select(ring):
    results = fadenet.sweep(ring, {STEP: [0.1, 0.2]}, only="theory")
    with pytest.raises(fadenet.InputError, match="expected one over two keys"):
        fadenet.plot.heat_map(results)
    with pytest.raises(fadenet.InputError, match="expected the results of a sweep"):
        fadenet.plot.sweep(fadenet.predict(ring))
    with pytest.raises(fadenet.InputError, match="did you mean 'step'"):
        fadenet.plot.sweep(results, x="stpe")


def test_a_sweep_with_no_theory_says_so_once_and_doubts_a_chance_minimum(command, tmp_path):
    (tmp_path / "ranges.toml").write_text("""
        network = { nodes = 3, positions = [[0, 0], [9, 0], [0, 9]], radius = 20 }
        simulation = { iterations = 20, runs = 16 }
        [estimators]
        a = { strategy = "isolated", rule = { kind = "extended-kalman", outliers = true } }
        b = { strategy = "centralized", rule = { kind = "extended-kalman", outliers = true } }
        [model]
        kind = "state-space"
        motion = { kind = "random-walk", noise_density = 0.01 }
        sensor = { kind = "range", noise_variance = 0.04 }
        prior = { mean = [3, 4], covariance = 0.1 }
    """)
    over = "--over model.sensor.noise_variance=0.04,0.0401"
    shown = " ".join(command(f"sweep ranges.toml {over}").split())
    assert shown.count("no theory") == 1 and "a, b: no theory at 2 points" in shown
    assert not any(text in shown for text in ("no true error", "Theory", "Diff."))
    assert "may be chance: 2 standard errors reach 1 other point" in shown
    assert "chance" not in command("simulate swept.toml")


def test_shared_links_that_nobody_uses_are_refused(command, tmp_path):
    centre = '[estimators.centre]\nstrategy = "centralized"\nrule = { kind = "lms", step = 0.2 }'
    (tmp_path / "own.toml").write_text(f"{RING}[estimators.ring.links]\nloss = 0.1\n{centre}")
    for line in ("sweep own.toml --over links.loss=0,0.5", "run own.toml --set links.loss=0.5"):
        assert "use estimators.ring.links.loss" in " ".join(command(line, status=2).split())
    command("sweep own.toml --over estimators.ring.links.loss=0,0.5 --only theory")
    own = fadenet.load("own.toml")
    assert own.replace({"links.loss": 0.5, "estimators.ring.links": None}).links.loss == 0.5
    assert own.replace({"links.loss": 0.5, "estimators.centre.strategy": "atc"}).links.loss == 0.5


@pytest.mark.parametrize("only", ["theory", "simulation"])
def test_a_sweep_says_who_wins_where(command, tmp_path, only):
    others = {"alone": 0.05, "twin": 0.05, "wild": 5.0}
    tables = "".join(
        f'[estimators.{name}]\nstrategy = "isolated"\nrule = {{ kind = "lms", step = {step} }}\n'
        for name, step in others.items()
    )
    (tmp_path / "four.toml").write_text(RING + tables)
    shown = " ".join(command(f"sweep four.toml --over {STEP}=0.01,0.2 --only {only}").split())
    assert "0.01 ring < alone ~ twin (no level: wild) 0.2 alone ~ twin < ring" in shown
    assert f"alone, twin: the MSD by {only} is" in shown and "dB at every point" in shown


def test_error_bars_are_in_sight(ring):
    ax = fadenet.plot.sweep(fadenet.sweep(ring, {STEP: [0.1, 0.11]}, runs=2), ax=panels()[0])
    ends, (low, high) = np.array(ax.collections[0].get_segments())[..., 1], ax.get_ylim()
    assert low < ends.min() and ends.max() < high


def test_a_sweep_from_no_attackers_to_some_has_a_table_and_upright_ticks(command, tmp_path):
    attack = '--set network.attackers={nodes=[1],kind="sign-flip"}'
    labels = "--label network.attackers.nodes=Liars --label []=None"
    command(f"sweep ring.toml {attack} --over network.attackers.nodes=[],[1,2] {labels} --out o")
    results = fadenet.open_results(tmp_path / "o" / "results.nc")
    honest, attacked = results.network_msd.values.ravel()
    assert honest == pytest.approx(fadenet.simulate(fadenet.load("ring.toml")).network_msd.item())
    assert attacked > 100 * honest
    table = (tmp_path / "o" / "table.tex").read_text()
    assert "Liars & Estimator" in table and "None & ring" in table
    long = ["[]", "sign-flip(nodes=[5, 15], scale=2)"]
    with fadenet.plot.journal(1, labels={"[]": "None"}):
        named = results.assign_coords({"network.attackers.nodes": long})
        ticks = fadenet.plot.sweep(named, ax=panels()[0]).get_xticklabels()
    assert [x.get_text().replace("\n", " ") for x in ticks] == ["None", long[1]]
    assert not any(x.get_rotation() for x in ticks)

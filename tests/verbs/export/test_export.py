"""`fadenet export`: its files, its report, its vectors, and what it says of single precision."""

import json
import re
import shutil

import numpy as np
import pytest
from exported import C99, build, estimates, lines, needs_compiler, random_log, run
from robot import ANCHORS, SIGMA, robot
from table import REGRESSION, TRACKING, estimator, scenario
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app
from fadenet.verbs.export import footprint
from fadenet.verbs.export.precision import judge

ATC = scenario(estimator("lms", "atc"), estimator("lms", "flooding"), links={"loss": 0.2})


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder of the command, in single precision, and what it printed."""
    folder = tmp_path_factory.mktemp("export")
    fadenet.dump(ATC, folder / "case.toml")
    options = "--estimator", "0", "--precision", "float32", "--out", folder / "c"
    return folder / "c", command("export", folder / "case.toml", *options).stdout


def test_the_report(exported):
    folder, printed = exported
    document = json.loads((folder / "export.json").read_text())
    assert (document["precision"], document["nodes"][3]["hears"]) == ("float32", [0, 2, 4])
    assert (document["bytes"]["sent"], document["bytes"]["heard"]) == (3 * 8, 3 * 3 * 8)
    assert re.search(rf"RAM: the node +{document['bytes']['state']}\b", printed)
    assert document["left_out"] == ["link faults"]
    assert "Single precision serves" in printed
    assert (document["bytes"]["flash"] is None) == (not shutil.which(footprint.COMPILER))


@needs_compiler
def test_the_folder_builds_the_example_which_has_ideal_links(exported):
    folder, log = exported[0], random_log(ideal := scenario(estimator("lms", "atc")))
    program = build(folder, "cc", files=sorted(folder.glob("*.c")))
    found, expected = estimates(program, lines(log), 5), fadenet.replay(ideal, log).estimate[0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)
    assert (found.astype(np.complex64) == found).all()


@needs_compiler
@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [("fadenet_kernel.h", "{0.05f}", "{0.0502f}"), ("fadenet.c", "row] = DIRECT", "row] = LOST")],
)
def test_the_check_finds_a_fault(file, right, wrong, exported, tmp_path):
    shutil.copytree(exported[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(right, wrong))
    assert "differs" in run(build(tmp_path), "--check", status=1).stdout


@needs_compiler
def test_the_node_has_no_heap_and_no_globals_and_refuses_fast_math(exported, tmp_path):
    source = exported[0] / "fadenet.c"
    run(*C99, "-c", source, folder=tmp_path)
    symbols = [line.split()[-2:] for line in run("nm", tmp_path / "fadenet.o").stdout.splitlines()]
    assert not [name for kind, name in symbols if kind in "bBCdD" or "alloc" in name]
    assert "without -ffast-math" in run("cc", "-ffast-math", "-c", source, status=1).stderr


def test_an_edited_file_is_kept_and_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(footprint, "COMPILER", "no-such-compiler")
    assert "needs no-such-compiler" in footprint.measure({}).obstacle
    assert fadenet.export(ATC, tmp_path, "0")["bytes"]["flash"] is None
    (tmp_path / "example.c").write_text("mine")
    with pytest.raises(fadenet.InputError, match="has been edited"):
        fadenet.export(ATC, tmp_path, "0")
    assert (tmp_path / "example.c").read_text() == "mine"


@pytest.mark.parametrize(
    ("changes", "options", "problem"),
    [
        ({}, {}, "estimator: choose one of: 0, 1"),
        ({}, {"estimator": "2"}, "estimator: found '2'"),
        ({}, {"estimator": "0", "precision": "half"}, "precision"),
        ({"model": {"kind": "regression"}}, {"estimator": "0"}, "taps: give this"),
        ({"model.parameter": [1] * 2000}, {"estimator": "1"}, "a datagram holds"),
        ({"estimators.0.rule.step": 1e90}, {"estimator": "0"}, "overflows in its first step"),
    ],
)
def test_what_cannot_be_exported_leaves_nothing(changes, options, problem, tmp_path):
    case = ATC.replace({"model.regressor_covariance": 1} | changes)
    with pytest.raises(fadenet.InputError, match=problem):
        fadenet.export(case, tmp_path / "c", **options)
    assert not (tmp_path / "c").exists()


def verdict(*tables, **settings):
    return judge(scenario(*tables, **settings), lambda share: None)


def test_single_precision_is_warned_of_at_map_coordinates(tmp_path):
    far = TRACKING | {"motion": {"kind": "random-walk", "noise_density": 0.1}}
    near = scenario(estimator("kalman", "isolated"), model=far, precision="float32")
    assert judge(near, lambda share: None).verdict == "serves"
    with pytest.warns(fadenet.InputWarning, match="single precision spoils.*origin"):
        report = fadenet.export(near.replace({"model.prior.mean": [5e6, 4e5, 0]}), tmp_path)
    assert report["single_precision"]["verdict"] == "spoils"


@pytest.mark.parametrize(("origin", "expected"), [(0, "serves"), (5e6, "spoils")])
def test_a_robot_whose_inputs_are_in_its_log_is_judged_too(origin, expected):
    case = robot(simulation={"iterations": 200, "runs": 4}).replace(
        {"network.positions": ANCHORS + origin, "model.prior.mean": [10 + origin, 5 + origin, 0.3]}
    )
    found = judge(case, lambda share: None)
    assert found.verdict == expected
    assert found.msd["float64"] < SIGMA**2  # so the trial has kept it among the anchors


def test_single_precision_spoils_steps_that_it_rounds_away():
    class Crawling(fadenet.GradientRule):
        def increment(self, w, u, d):
            return (1e6 + 0.05 * u * (d - u @ w)) - 1e6

    found = verdict({"strategy": "isolated", "rule": Crawling()}, iterations=200, runs=16)
    assert (found.verdict, found.msd["float32"] > 2 * found.msd["float64"]) == ("spoils", True)


def test_precision_is_not_judged_without_a_sound_simulation():
    unstable = verdict(estimator("lms", "atc", step=50.0), links={"loss": 0.2})
    assert (unstable.verdict, unstable.reason) == ("unknown", "it diverges in double precision")
    assert verdict(estimator("lms", "atc"), model={"kind": REGRESSION["kind"]}).verdict == "unknown"


def test_the_header_says_what_the_numbers_mean(tmp_path):
    fadenet.export(robot(simulation={"iterations": 20, "runs": 2}), tmp_path)
    sizes = (tmp_path / "fadenet_sizes.h").read_text()
    assert 'ESTIMATE 5 /* "x", "y", "heading" in rad, "turn_bias", "scale". Angles' in sizes
    assert "INPUTS 2 /* the speed, and the rate of turn" in sizes

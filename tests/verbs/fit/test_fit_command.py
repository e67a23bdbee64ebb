import json
import shutil

import numpy as np
import pytest
from paths import CASES
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("tracking.toml", "tracking_log.csv", "ring_real.toml"):
        shutil.copy(CASES / name, name)

    def run(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_the_other_verbs_accept_what_it_writes(command, tmp_path):
    printed = json.loads(command("fit tracking.toml --json --out fit").stdout)
    assert printed == json.loads((tmp_path / "fit/fit.json").read_text())
    written = fadenet.load("fit/fitted.toml").model.motion.noise_covariance
    fitted = printed["fitted"]["model.motion.noise_covariance"]
    np.testing.assert_allclose(written, fitted["value"], 1e-6)
    assert not np.allclose(written, fadenet.load("tracking.toml").model.motion.noise_covariance)
    only = "--set estimators={a={strategy='isolated',rule='kalman'}}"
    for verb in ("replay", "predict", "simulate --runs 2"):
        command(f"{verb} fit/fitted.toml {only}")


def test_tables_show_values_and_say_how_to_keep_them(command):
    result = command("fit tracking.toml --what sensor-noise")
    assert "sensor.noise_covariance" in result.stdout and "+/-" in result.stdout
    assert "motion" not in result.stdout
    assert "--out" in result.stderr


def test_a_log_of_messages(command, tmp_path):
    rows = [f"0,1,{k},{int(k % 4 > 0)}" for k in range(100)]
    (tmp_path / "radio.csv").write_text("\n".join(["src,receiver,time,delivered", *rows]))
    result = command("fit ring_real.toml radio.csv --link-log sender=src --out fit")
    assert "0 -> 1" in result.stdout
    assert fadenet.load("fit/fitted.toml").links.loss.per_link == ((0, 1, 0.25),)


def test_bad_input_and_edited_files_stop_it(command, tmp_path):
    assert "did you mean 'fading'" in command("fit tracking.toml --what fadin", 2).stderr
    command("fit tracking.toml --out fit")
    (tmp_path / "fit/fitted.toml").write_text("# mine")
    assert "not overwritten" in command("fit tracking.toml --out fit", 2).stderr
    assert (tmp_path / "fit/fitted.toml").read_text() == "# mine"


def test_it_names_the_files_that_it_writes_in(command, tmp_path):
    (tmp_path / "mean.csv").write_text("x\n0\n0\n1\n1\n")
    line = "fit tracking.toml --what sensor-noise --json --out fit --set "
    printed = command(line + "model.prior.mean={file='mean.csv'}").stdout
    assert "references to mean.csv, so" in json.loads(printed)["notes"][-1]
    assert "mean.csv" not in (tmp_path / "fit/fitted.toml").read_text()

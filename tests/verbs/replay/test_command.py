"""What `fadenet replay` prints and writes."""

import json

import numpy as np
import pandas as pd
from paths import CASES
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

ODD_NAMES = """
network = { nodes = ["=1+1", "[b]$_$"], topology = "ring" }
model = { kind = "regression" }
estimators."@$x^$" = { strategy = "isolated", rule = { kind = "lms", step = 0.5 } }
data = { response = "d", regressors = ["u"] }
"""


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)])


def test_files_and_json(tmp_path):
    truth = "data.truth={ values = ['y0', 'y1'] }"
    done = replay(CASES / "tracking.toml", "--json", "--out", tmp_path, "--set", truth, "--runs", 2)
    written, expected = (
        pd.read_csv(tmp_path / "estimates.csv"),
        pd.read_csv(CASES / "tracking.estimates.csv"),
    )
    pd.testing.assert_frame_equal(written, expected, rtol=1e-8, atol=1e-10)
    document = json.loads(done.stdout)
    assert (document["log"]["rows"], document["log"]["used"]) == (172, 172)
    last = document["estimators"]["isolated"]["replay"]["last_estimate"]
    np.testing.assert_allclose(last, expected.iloc[-6:, 3:], 1e-8)
    saved = fadenet.open_results(tmp_path / "results.nc")
    deviations = pd.read_csv(tmp_path / "uncertainties.csv")
    np.testing.assert_allclose(deviations.iloc[:, 3:], saved.deviation.values.reshape(-1, 4), 1e-15)
    assert {"tracks.png", "errors.pdf", "components.png", "spread.csv"} <= {
        path.name for path in tmp_path.iterdir()
    }


def test_text_stays_text_beside_dates_and_complex_numbers(tmp_path):
    (tmp_path / "odd.toml").write_text(ODD_NAMES)
    rows = ["time,node,d,u", "2024-01-01 10:00:00.5,=1+1,2-4j,1", "2024-01-01 10:00:01,[red],1,1"]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    done = replay(tmp_path / "odd.toml", tmp_path / "log.csv", "--out", tmp_path / "out")
    assert "Used 1 of 2 rows" in done.stdout
    assert "no nodes: [red]" in done.stdout
    assert "no reading: [b]$_$" in done.stdout
    first = (tmp_path / "out" / "estimates.csv").read_text().splitlines()[1]
    assert first == "'@$x^$,2024-01-01T10:00:00.500,'=1+1,1.0-2.0j"
    saved = fadenet.open_results(tmp_path / "out" / "results.nc")
    assert saved.estimate.values.ravel().tolist() == [1 - 2j, 0]


def test_bad_input(tmp_path):
    (tmp_path / "log.csv").write_text("t,sensor,y0,y1\n0,0,1,one\n")
    done = replay(CASES / "tracking.toml", tmp_path / "log.csv", "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "log.csv: line 2: found 'one' in column 'y1'" in done.stderr
    assert not (tmp_path / "out").exists()

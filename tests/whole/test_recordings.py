"""The shipped examples on the recordings that they name."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from exported import build, estimates, lines, needs_compiler, run, write
from paths import ROOT, SHARED, needs_recordings

import fadenet
from fadenet.verbs.replay.preparing import as_log

pytestmark = needs_recordings


def example(name, recording, folder):
    shutil.copytree(SHARED / "data" / recording, folder, dirs_exist_ok=True)
    folder.chmod(0o700)
    return fadenet.load(shutil.copy(ROOT / "src/fadenet/examples" / f"{name}.toml", folder))


def scores(results, name):
    return results[f"network_{name}"].to_series().to_dict()


def test_bluetooth_calibrated_on_one_track_follows_the_others(tmp_path):
    scenario = example("bluetooth", "ble", tmp_path)
    assert [path.name[:11] for path in scenario.data.file] == ["rectangular"]
    fadenet.dump(fadenet.fit(scenario).scenario, tmp_path / "fitted.toml")
    fitted = fadenet.load(tmp_path / "fitted.toml")
    # The bounds are the RMSEs of FilterPy's centralized EKF, with noise tuned on these tracks.
    for track, bound in (("straight_01", 1.41), ("straight_05", 1.64)):
        path = tmp_path / f"{track}_all_sensors.mbd"
        results = fadenet.replay(fitted, path)
        rmse = scores(results, "rmse")
        assert rmse["atc"] <= bound
        assert rmse["isolated"] > 2.5 * rmse["atc"]

        raw, times = pd.read_csv(path, header=None).sort_values(0), results.time.values
        truth = np.column_stack([np.interp(times, raw[0], raw[k]) for k in (4, 5)])
        errors = (results.estimate.sel(estimator="atc").values - truth[:, None])[10:]
        by_hand = np.sqrt((errors**2).sum(axis=2).mean(axis=0)).mean()
        assert rmse["atc"] == pytest.approx(by_hand, abs=0.005)


def test_ultra_wideband_from_the_raw_files(tmp_path):
    scenario = example("uwb", "uwb", tmp_path)
    rmse = scores(fadenet.replay(scenario), "rmse")
    assert rmse["atc"] <= 0.8
    assert rmse["unguarded"] > 5
    assert scores(fadenet.replay(fadenet.fit(scenario).scenario), "rmse")["atc"] < 0.65


@pytest.mark.parametrize("start", [20, 60, 66.5, 110])  # the third is the middle of 233 s
def test_ultra_wideband_finds_the_tag_after_a_gap(tmp_path, start):
    scenario = example("uwb", "uwb", tmp_path)
    anchors = [pd.read_csv(path) for path in tmp_path.glob("A*.csv")]
    begin = min(anchor["%time"].min() for anchor in anchors) + int(start * 1e9)
    end = begin + 100 * 10**9
    results = fadenet.replay(scenario, [x[~x["%time"].between(begin, end)] for x in anchors])
    assert np.diff(results.time).max() > 100e9
    errors = results.error.sel(estimator="atc", time=slice(end + 5 * 10**9, None))
    assert errors.count() > 1000
    assert np.sqrt((errors**2).mean()) <= 0.8


def test_weather_stations_forecast_better_together(tmp_path):
    scenario = example("weather", "molene", tmp_path)
    results = fadenet.replay(scenario)
    errors, repeating = scores(results, "prediction_rmse"), scores(results, "persistence_rmse")
    assert errors["atc"] < errors["isolated"] < repeating["atc"]
    assert len(json.loads(results.attrs["log"])["unknown_ids"]) == 9  # they have no coordinates
    assert np.isfinite(fadenet.predict(fadenet.fit(scenario).scenario).msd).all()


def test_theory_and_simulation_agree_on_the_intel_links(tmp_path):
    with pytest.warns(fadenet.InputWarning) as notes:
        scenario = example("intel", "intel", tmp_path)
    assert any("cut off" in str(x.message) and "'5'" in str(x.message) for x in notes)
    theory, simulation = fadenet.predict(scenario), fadenet.simulate(scenario)
    assert (abs(simulation.msd - theory.msd) < 4.5 * simulation.msd_stderr).all()


def test_the_mower_calibrates_itself(tmp_path):
    results = fadenet.replay(example("plaza", "plaza", tmp_path))
    rmse = scores(results, "rmse")
    assert rmse["filter"] <= 0.36 and rmse["smoother"] <= 0.24
    assert results.estimate[0, -1, 0, -1] == pytest.approx(1.07, abs=0.005)


@needs_compiler
def test_the_mower_runs_as_c_in_single_precision(tmp_path):
    case = example("plaza", "plaza", tmp_path).replace({"simulation.precision": "float32"})
    write(case, tmp_path, estimator="filter")
    run(program := build(tmp_path), "--check")
    found = estimates(program, lines(as_log(case)), 4)
    assert abs(found - fadenet.replay(case).estimate.values[0])[..., :2].max() < 0.002


def test_the_fish_tag_is_found_among_echoes(tmp_path):
    medians = scores(fadenet.replay(example("acoustic", "acoustic", tmp_path)), "median_error")
    assert medians["centralized"] < 1 and medians["atc"] < 2 * medians["centralized"]


def test_the_bag_is_aligned_with_its_truth(tmp_path):
    rmse = scores(fadenet.replay(example("ros_bag", "isas", tmp_path)), "rmse")
    assert rmse["smoother"] < rmse["filter"] <= 0.16

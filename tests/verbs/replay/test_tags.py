"""Several tags in one log, and the scores against a truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from tracks import SCALAR, noise, state_space, study, walk
from typer.testing import CliRunner

import fadenet
from fadenet.cli import app

MODEL = state_space(walk(1), SCALAR | {"matrix": np.eye(2), "noise_variance": 0.01}, [0, 0], 100)
DATA = {"values": ["x", "y"], "truth": {"values": ["east", "north"]}}
TRUTH = noise(60, 2).cumsum(axis=0)
LOG = pd.DataFrame(
    np.hstack([TRUTH + 0.1 * noise(60, 2, seed=1), TRUTH]), columns=["x", "y", "east", "north"]
).assign(time=range(60), node=np.arange(60) % 2, tag=list("abb") * 20)


def case(**data):
    return study(MODEL, "kalman", "centralized", {"nodes": 2, "topology": "line"}, data=DATA | data)


def test_each_tag_is_tracked_as_if_it_were_alone():
    together = fadenet.replay(case(track="tag"), LOG)
    assert together.steps.values.tolist() == [20, 40]
    for tag in "ab":
        alone, own = fadenet.replay(case(where={"tag": tag}), LOG), together.sel(track=tag)
        steps = slice(own.steps.item())
        np.testing.assert_array_equal(own.time[steps], LOG.time[LOG.tag == tag])
        np.testing.assert_array_equal(own.estimate[:, steps], alone.estimate)
        assert own.network_rmse == alone.network_rmse


def test_tags_too_uneven_for_a_dataset_are_refused_before_the_work(monkeypatch):
    numbers, shares = fadenet.replay(case(track="tag"), LOG).estimate.size, []
    monkeypatch.setattr("fadenet.verbs.replay.tags.MOST_NUMBERS", numbers - 1)
    with pytest.raises(fadenet.InputError, match=f"2 tracks .* make {numbers} numbers"):
        fadenet.replay(case(track="tag"), LOG, progress=shares.append)
    assert not shares


def test_the_command_names_the_tags(tmp_path):
    LOG.to_csv(tmp_path / "log.csv")
    fadenet.dump(case(track="tag", file=tmp_path / "log.csv"), tmp_path / "tags.toml")
    done = CliRunner().invoke(app, ["replay", f"{tmp_path}/tags.toml", "--out", f"{tmp_path}/out"])
    assert "it, b" in done.stdout
    rows = pd.read_csv(tmp_path / "out/estimates.csv").query("node == 0").sort_values("time")
    assert rows.track.tolist() == LOG.tag.tolist()
    np.testing.assert_allclose(rows[["x0", "x1"]], TRUTH, atol=0.4)
    assert fadenet.open_results(tmp_path / "out/results.nc").track.values.tolist() == ["a", "b"]


def test_quantiles_of_the_error_leave_out_the_settling():
    results = fadenet.replay(case(settle=10), LOG)
    errors = np.linalg.norm(results.estimate[0, 10:, 0] - TRUTH[10:], axis=1)
    assert results.network_median_error.item() == pytest.approx(np.median(errors))
    assert results.error_95[0, 1].item() == pytest.approx(np.percentile(errors, 95))
    sizes, shares = fadenet.plot.replay_distribution(results).lines[0].get_data()
    assert np.interp(0.5, shares, sizes) == pytest.approx(np.median(errors))


def test_a_truth_in_another_frame_and_unit_is_aligned():
    turn = Rotation.from_euler("z", 2).as_matrix()[:2, :2]
    log, truth = LOG.copy(), DATA["truth"] | {"scale": 0.001, "align": True}
    log[["east", "north"]] = 1000 * (TRUTH @ turn + [40, -7])
    plain, aligned = fadenet.replay(case(), LOG), fadenet.replay(case(truth=truth), log)
    assert 0.95 * plain.network_rmse < aligned.network_rmse <= plain.network_rmse
    mirrored = fadenet.replay(case(truth=truth), log.assign(east=-log.east))
    assert mirrored.network_rmse > 1

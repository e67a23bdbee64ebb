import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from small_scenarios import RING, TRACKER, scenario

import fadenet
from fadenet import plot

TIMES = np.append(np.arange(60), np.arange(100, 160))
TRUTH = np.column_stack([np.cos(TIMES / 20), np.sin(TIMES / 20)])


def replayed(spike=0.0):
    readings = TRUTH[:, :1] + np.random.default_rng(1).normal(0, 0.3, (120, 3))
    readings[30] += spike
    study = scenario(TRACKER, {"estimators.atc": {"strategy": "atc", "rule": "kalman"}})
    return fadenet.replay(study, fadenet.Log.of(readings, times=TIMES, truth=TRUTH))


def drawn(draw, *arguments):
    ax = Figure().subplots()
    assert draw(*arguments, ax=ax) is ax
    ax.figure.draw_without_rendering()
    return ax


def broken(values):
    return np.insert(np.asarray(values), 60, np.nan, axis=0)


def test_lines_are_means_over_the_nodes_and_stop_at_gaps():
    results = replayed()
    ax = drawn(plot.replay_errors, results)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), broken(results.error[0].mean("node")))
    assert ax.get_yscale() == "linear"
    ax = drawn(plot.replay_tracks, results)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), broken(results.estimate[0].mean("node")))
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["filter", "atc", "truth", "start", "95% region", "nodes"]


def test_a_selection():
    one = replayed().sel(estimator="atc", node=2)
    own, truth = drawn(plot.replay_component, one, 1).lines
    np.testing.assert_allclose(own.get_ydata(), broken(one.estimate[:, 1]))
    np.testing.assert_allclose(truth.get_ydata(), broken(TRUTH[:, 1]))
    (line,) = drawn(plot.replay_predictions, one).lines
    curve = np.insert(one.network_prediction_rmse_curve.values, 50, np.nan)
    np.testing.assert_allclose(line.get_ydata(), curve)


def test_predictions_stop_at_a_gap_but_not_between_short_bursts():
    days = np.arange(4000) // 25 * 1000 + np.arange(4000) % 25
    days[2000:] += 50_000
    days[-40:] += 50_000
    results = fadenet.replay(scenario(TRACKER), fadenet.Log.of(np.ones((4000, 3)), times=days))
    (line,) = drawn(plot.replay_predictions, results).lines
    assert np.flatnonzero(np.isnan(line.get_ydata())).tolist() == [50, 100]
    assert np.flatnonzero(line.get_markevery()).tolist() == [101]


def test_a_leap_does_not_flatten_the_rest():
    results = replayed(spike=1000)
    assert drawn(plot.replay_errors, results).get_yscale() == "log"
    assert np.ptp(drawn(plot.replay_tracks, results).get_xlim()) < 20


def test_misuse_is_explained():
    with pytest.raises(fadenet.InputError, match="replay_tracks"):
        plot.tracks(replayed())
    with pytest.raises(fadenet.InputError, match="component: found 2"):
        plot.replay_component(replayed(), 2)
    with pytest.raises(fadenet.InputError, match="expected the dataset of replay"):
        plot.replay_errors(scenario(TRACKER))


def test_an_autoregression_is_drawn_relative_to_repeating_the_last_value():
    data = {"response": "z", "regressors": {"column": "z", "lags": [1]}}
    study = scenario(RING, {"data": data, "model": {"kind": "regression"}})
    frame = pd.DataFrame({"time": range(120), "node": 0, "z": TRUTH[:, 0]})
    results = fadenet.replay(study, frame)
    _, line = drawn(plot.replay_predictions, results).lines
    ratio = results.network_prediction_rmse_curve / results.network_persistence_rmse_curve
    np.testing.assert_allclose(line.get_ydata(), ratio[0])

"""Replay of models that forecast no reading, of truths by node, and of wrong covariances."""

from typing import NamedTuple

import numpy as np
import pytest
from tracks import SCALAR, noise, state_space, study, walk
from typer.testing import CliRunner

import fadenet
from fadenet import InputError
from fadenet.cli import app

PAIR, DESCENT = {"nodes": 2, "topology": "line"}, {"kind": "gradient-descent", "step": 0.1}
LEVELS, STEPS = np.array([[1.0], [-2.0]]), 30


class Reading(NamedTuple):
    y: float


class Gauges(fadenet.Model):
    levels: fadenet.Vectors

    def truth(self):
        return self.levels

    def draw(self, truth, rng):
        return Reading(truth[0] + rng.standard_normal())

    def loss(self, w, sample):
        return (sample.y - w[0]) ** 2 / 2

    def scores(self, estimate, truth, sample):
        return {"miss": abs(sample.y - estimate[0]), "too_high": estimate[0] > truth[0]}


GAUGES = study(Gauges(levels=LEVELS), DESCENT, "isolated", PAIR)
Y = LEVELS.T + noise(STEPS, 2)


def estimates_before():
    w = np.zeros((STEPS + 1, 2))
    for k, y in enumerate(Y):
        w[k + 1] = w[k] + 0.1 * (y - w[k])
    return w[:-1]


def test_without_a_truth_the_loss_and_the_scores_that_need_none():
    results, misses = fadenet.replay(GAUGES, Y).isel(estimator=0), Y - estimates_before()
    np.testing.assert_allclose(results.prediction_loss, (misses**2).mean(axis=0) / 2)
    np.testing.assert_allclose(results.network_miss, abs(misses).mean())
    assert "too_high" not in results
    (line,) = fadenet.plot.replay_predictions(results).lines
    np.testing.assert_allclose(line.get_ydata(), (misses**2).mean(axis=1) / 2)


def test_each_node_against_its_own_truth_where_that_is_known():
    truth = np.tile(LEVELS, (STEPS, 1, 1))
    truth[:5] = np.nan
    results = fadenet.replay(GAUGES, fadenet.Log.of(Y, truth=truth)).isel(estimator=0)
    errors = results.estimate.values[5:, :, 0] - LEVELS.T
    np.testing.assert_allclose(results.rmse, np.sqrt((errors**2).mean(axis=0)))
    np.testing.assert_allclose(results.median_error, np.median(abs(errors), axis=0))
    np.testing.assert_allclose(results.too_high, (estimates_before() > LEVELS.T)[5:].mean(axis=0))
    drawn = fadenet.plot.replay_component(results.isel(node=1)).lines[-1].get_ydata()
    np.testing.assert_array_equal(drawn, truth[:, 1, 0])


def test_one_target_has_one_truth():
    case = study(state_space(walk(1), SCALAR, [0], 1), "kalman", "atc", PAIR)
    same = fadenet.Log.of(Y, truth=np.ones((STEPS, 2, 1)))
    assert fadenet.replay(case, same).truth.dims == ("estimator", "time", "true_component")
    with pytest.raises(InputError, match="truth: it differs by node"):
        fadenet.replay(case, fadenet.Log.of(Y, truth=Y[..., None]))
    with pytest.raises(InputError, match="truth: found 3 nodes; expected 2"):
        fadenet.Log.of(Y, truth=np.ones((STEPS, 3, 1)))


def test_the_command_prints_them(tmp_path):
    rows = "".join(f"{k},{a},{b}\n" for k, (a, b) in enumerate(Y))
    (tmp_path / "log.csv").write_text("time,y0,y1\n" + rows)
    data = {"file": tmp_path / "log.csv", "values": "y{node}"}
    fadenet.dump(GAUGES.replace({"data": data}), tmp_path / "case.toml")
    printed = CliRunner().invoke(app, ["replay", str(tmp_path / "case.toml")]).output
    misses = Y - estimates_before()
    assert "one-step loss" in printed and f"{(misses**2).mean() / 2:.4g}" in printed
    assert "miss" in printed and f"{abs(misses).mean():.4g}" in printed


def holding(covariance):
    class Belief(NamedTuple):
        estimate: np.ndarray

    class Still(fadenet.BayesianRule):
        def start(self, prior, rng):
            return Belief(prior.mean)

        def predict(self, belief, motion, rng):
            return belief

        def adapt(self, belief, reading, weight, anchor):
            return belief

    if covariance is not None:
        Still.covariance = lambda self, belief: covariance
    sensor = SCALAR | {"matrix": [[1, 0]]}
    return study(state_space(walk(1), sensor, [0, 0], 1), Still(), "isolated", PAIR)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        (None, "Still: start gave no field `covariance`"),
        (1.0, "Still: its covariance is 1.0; expected a 2×2 array$"),
        (np.ones(2), r"of shape \(2,\); expected a 2×2 array. Variances go on its diagonal"),
        (np.eye(3), r"of shape \(3, 3\); expected a 2×2 array$"),
    ],
)
def test_a_wrong_covariance_is_named(covariance, message):
    with pytest.raises(InputError, match=message):
        fadenet.replay(holding(covariance), Y)


def test_negative_variances_are_the_verdict():
    assert "negative variances" in fadenet.replay(holding(-np.eye(2)), Y).verdict.item()


@pytest.mark.parametrize(
    ("covariance", "message"),
    [([1, 2, 3], "found 3 variances; .* 2 components"), (np.eye(3), "found 3×3; expected 2×2")],
)
def test_a_prior_of_the_wrong_size(covariance, message):
    model = state_space(walk(1), SCALAR | {"matrix": [[1, 0]]}, [0, 0], covariance)
    with pytest.raises(InputError, match=f"model.prior.covariance: {message}"):
        fadenet.replay(study(model, "kalman", "atc", PAIR), Y)

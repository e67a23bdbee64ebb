"""Smoothing, against FilterPy."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from table import REGRESSION
from tracks import RING, SCALAR, noise, state_space

import fadenet
from fadenet import InputError

F, Q, H = np.array([[1, 0.5], [0, 0.9]]), np.array([[0.2, 0.1], [0.1, 0.3]]), np.eye(1, 2)
MODEL = state_space(
    {"kind": "linear", "transition": F, "noise_covariance": Q}, SCALAR | {"matrix": H}, [0, 0], 1
)


def smoothing(strategy, model=MODEL, rule="kalman"):
    estimators = {"it": {"strategy": strategy, "rule": rule, "smooth": True}}
    return fadenet.Scenario(network=RING, model=model, estimators=estimators)


def filterpy(readings):
    """Of the nodes whose readings these are, by step, with None for a step that has none."""
    peer = KalmanFilter(2, len(readings[0]))
    peer.x, peer.F, peer.Q, peer.H = np.zeros(2), F, Q, H.repeat(len(readings[0]), axis=0)
    means, covariances = [], []
    for reading in readings:
        peer.update(reading)
        means.append(peer.x.copy())
        covariances.append(peer.P.copy())
        peer.predict()
    return peer.rts_smoother(np.array(means), np.array(covariances))[:2]


@pytest.mark.parametrize(
    ("strategy", "heard"), [("centralized", range(6)), ("flooding", range(6)), ("isolated", [4])]
)
def test_it_equals_filterpy_across_gaps(strategy, heard):
    times, y = [0, 1, 2, 5, 6, 10, 11], noise(12, 6)
    means, covariances = filterpy([y[t, heard] if t in times else None for t in range(12)])
    results = fadenet.replay(smoothing(strategy), fadenet.Log.of(y[times], times=times))
    np.testing.assert_allclose(results.estimate[0, :, 4], means[times], atol=1e-12)
    np.testing.assert_allclose(results.covariance[0, :, 4], covariances[times], atol=1e-12)
    variances = covariances[times].diagonal(axis1=1, axis2=2)
    np.testing.assert_allclose(results.deviation[0, :, 4] ** 2, variances, atol=1e-12)


def test_readings_of_one_time_share_their_state():
    y = noise(5, 12)
    log = fadenet.Log.of(y.reshape(10, 6), times=np.arange(10) // 2)
    found = fadenet.replay(smoothing("centralized"), log).estimate[0, :, 0]
    np.testing.assert_allclose(found, filterpy(y)[0], atol=1e-12)


@pytest.mark.parametrize("strategy", ["atc", "random-exchange"])
def test_it_gains_at_every_node_of_a_lossy_network(strategy):
    case = smoothing(strategy).replace({"links.loss": 0.2})
    plain = case.replace({"estimators.it.smooth": False})
    run = fadenet.sample(plain.replace({"simulation.iterations": 1000}))
    log = fadenet.Log.of(run.reading.values, truth=run.truth.values.reshape(1000, -1)[:, :2])
    assert (fadenet.replay(case, log).rmse < 0.9 * fadenet.replay(plain, log).rmse).all()


def test_what_cannot_look_ahead_says_so():
    with pytest.raises(InputError, match=r"estimators\.it\.smooth: this needs later readings"):
        fadenet.Stream(smoothing("atc"))
    with pytest.raises(InputError, match="smooth: this needs a state-space model"):
        fadenet.predict(smoothing("atc", REGRESSION, {"kind": "lms", "step": 0.1}))

"""Settings that the filter estimates."""

import json

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from robot import DRIFT, FILTER, MODEL, SCALE, drive, robot
from tracks import SCALAR, noise, rmse, state_space, study, walk

import fadenet
from fadenet import InputError


def test_a_robot_calibrates_itself_with_no_truth():
    times, poses, inputs, ranges = drive()
    case = robot(estimators={"filter": FILTER, "smoother": FILTER | {"smooth": True}})
    results = fadenet.replay(case, fadenet.Log.of(ranges, times=times, inputs=inputs))
    (filtered, smoothed), deviations = results.estimate[:, :, 0].values, results.deviation[0, -1, 0]
    assert (abs(filtered[-1, 3:] - [DRIFT, SCALE]) < 4 * deviations[3:]).all()
    assert (deviations[3:] < 1e-3).all()
    assert rmse(smoothed, poses[:, :2]) < rmse(filtered, poses[:, :2]) < 0.06
    names = [name for name, _ in json.loads(results.attrs["components"])]
    assert names == ["x", "y", "heading", "turn_bias", "scale"]


def test_a_bias_at_each_node_is_the_textbooks_longer_state():
    unknown = {"sensor": {"bias": {"variance": 4, "each": True, "correlation_time": 3}}}
    model = state_space(walk(0.5), SCALAR | {"bias": [1, -1]}, [0], 2, unknown=unknown)
    case = study(model, "extended-kalman", "centralized", {"nodes": 2, "topology": "line"})
    y, guess, kept = noise(12, 2), np.array([0, 1, -1]), np.exp(-1 / 3)
    peer = KalmanFilter(3, 2)
    peer.x, peer.P, peer.H = np.zeros(3), np.diag([2.0, 4, 4]), np.array([[1, 1, 0], [1, 0, 1]])
    peer.F, peer.Q = np.diag([1, kept, kept]), np.diag([0.5, *[4 * (1 - kept**2)] * 2])
    means, covariances, *_ = peer.batch_filter(y - guess[1:], update_first=True)
    results = fadenet.replay(case, y).isel(estimator=0, node=0)
    np.testing.assert_allclose(results.estimate, means + guess, atol=1e-12)
    np.testing.assert_allclose(results.covariance, covariances, atol=1e-12)


@pytest.mark.parametrize(
    ("unknown", "problem"),
    [
        ({"sensor": {"scael": {"variance": 1}}}, "sensor.scael: no setting of this name"),
        ({"sensor": {"noise_variance": {"variance": 1}}}, "fadenet fit can find it"),
        ({"sensor": {"scale": {"variance": 0}}}, "leaves nothing to estimate"),
        ({"sensor": {"scale": {"variance": -1}}}, "a variance of at least 0"),
        ({"sensor": {"position": {"variance": 1}}}, "each = true"),
        ({"sensor": {"position": {"variance": [1, 1, 1], "each": True}}}, "found shape"),
        ({"motion": {"turn_bias": {"variance": 1, "each": True}}}, "one value for all nodes"),
    ],
)
def test_what_cannot_be_estimated_is_refused(unknown, problem):
    with pytest.raises(InputError, match=problem):
        fadenet.Stream(robot(model=MODEL | {"unknown": unknown}))

"""A vehicle with odometry among four anchors, whose ranges are long and whose gyro drifts."""

import numpy as np
from tracks import anchors, noise

import fadenet

ANCHORS = np.array([[0.0, 0], [30, 0], [30, 30], [0, 30]])
START, SCALE, DRIFT, SIGMA = [10.0, 5, 0.3], 1.05, 0.01, 0.1
ODOMETRY = {"kind": "odometry", "noise_density": 1e-3, "turn_noise_density": 1e-5}
MODEL = {
    "kind": "state-space",
    "motion": ODOMETRY,
    "sensor": {"kind": "range", "noise_variance": SIGMA**2},
    "prior": {"mean": START, "covariance": 0.01},
    "unknown": {
        "motion": {"turn_bias": {"variance": 1e-3}},
        "sensor": {"scale": {"variance": 0.01}},
    },
}
FILTER = {"strategy": "centralized", "rule": "extended-kalman"}


def robot(**tables):
    given = {"network": anchors(ANCHORS), "model": MODEL, "estimators": {"filter": FILTER}}
    return fadenet.Scenario(**given | tables)


def arc(pose, speed, rate, seconds):
    x, y, heading = pose
    turned = heading + rate * seconds
    east, north = np.sin(turned) - np.sin(heading), np.cos(heading) - np.cos(turned)
    return np.array([x + speed / rate * east, y + speed / rate * north, turned])


def drive(steps=200):
    """The times, the poses, the odometry that holds from each time, and the ranges."""
    times = np.cumsum(np.resize([0.25, 0.5], steps))
    inputs = np.column_stack([1 + 0.2 * np.sin(times), 0.1 + 0.05 * np.cos(times / 3)])
    poses = [np.array(START)]
    for (speed, rate), seconds in zip(inputs, np.diff(times), strict=False):
        poses.append(arc(poses[-1], speed, rate + DRIFT, seconds))
    poses = np.array(poses)
    ranges = SCALE * np.linalg.norm(poses[:, None, :2] - ANCHORS, axis=2)
    return times, poses, inputs, ranges + SIGMA * noise(steps, 4)

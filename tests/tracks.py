"""Small tracking problems, written out."""

import numpy as np

import fadenet

SCALAR = {"kind": "linear", "matrix": [[1]], "noise_variance": 1}
POSITION = SCALAR | {"matrix": np.eye(2, 4)}
RANGE = {"kind": "range", "noise_variance": 0.25}
RING = {"nodes": 6, "topology": "ring"}


def walk(density):
    return {"kind": "random-walk", "noise_density": density}


def velocity(density):
    return {"kind": "constant-velocity", "noise_density": density}


def state_space(motion, sensor, mean, covariance, **more):
    prior = {"mean": mean, "covariance": covariance}
    return {"kind": "state-space", "motion": motion, "sensor": sensor, "prior": prior, **more}


def anchors(positions):
    return {"nodes": len(positions), "positions": positions, "topology": "complete"}


def study(model, rule, strategy="isolated", network=None, **more):
    estimators = {"it": {"strategy": strategy, "rule": rule}}
    network = network or {"nodes": 1}
    return fadenet.Scenario(network=network, model=model, estimators=estimators, **more)


def track(case, *log, **named):
    """The first node's estimates, by time and component."""
    return fadenet.replay(case, fadenet.Log.of(*log, **named)).estimate.values[0, :, 0]


def rmse(estimates, truth):
    return np.sqrt(((estimates[:, :2] - truth) ** 2).sum(1).mean())


def in_turn(readings):
    """One node reads at each time."""
    steps, nodes = readings.shape
    return np.where(np.arange(steps)[:, None] % nodes == np.arange(nodes), readings, np.nan)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)

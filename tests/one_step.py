"""The smallest scenarios in which a user's code runs."""

import numpy as np

import fadenet

RING = {"nodes": 4, "topology": "ring"}


def rule_of(function):
    class Own(fadenet.GradientRule):
        def increment(self, w, u, d):
            return function(w, u, d)

    return Own()


def regression(rule, noise="gaussian", **more):
    return fadenet.Scenario(
        network=RING,
        model={
            "kind": "regression",
            "parameter": [0.6, 0.8],
            "noise_variance": 0.1,
            "noise": noise,
        },
        estimators={"it": {"strategy": "atc", "rule": rule}},
        simulation={"iterations": 10, "runs": 2},
        **more,
    )


def alone(model, rule):
    estimators = {"it": {"strategy": "isolated", "rule": rule}}
    return fadenet.Scenario(
        network={"nodes": 1}, model=model, estimators=estimators, simulation={"iterations": 3}
    )


def state_space(sensor, mean=1.0, variance=1.0, motion=lambda x: x, noise="gaussian"):
    """An extended Kalman filter on one number."""
    model = {
        "kind": "state-space",
        "motion": {"kind": "function", "function": motion, "noise_covariance": 0},
        "sensor": {"kind": "function", "function": sensor, "noise_variance": 0.01, "noise": noise},
        "prior": {"mean": [mean], "covariance": variance},
    }
    return alone(model, "extended-kalman")


def track(rule, u, d):
    """The estimate after one reading."""
    case = alone({"kind": "regression", "complex": np.iscomplexobj(u)}, rule)
    return fadenet.replay(case, fadenet.Log.of([[d]], [[u]])).estimate.values[0, 0, 0]


def increments(function, u, d):
    return track(rule_of(function), u, d)

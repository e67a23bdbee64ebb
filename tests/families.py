"""The options of adaptive networks that the tests combine, as settings of a small scenario."""

import copy
import warnings

import numpy as np
import table

import fadenet

STRATEGIES = (
    *("atc", "cta", "consensus", "incremental", "exact-diffusion", "gradient-tracking"),
    *("push-sum", "multitask", "federated"),
)
SHARES = np.array(
    [[4, 3, 0, 3, 0], [1, 7, 2, 0, 0], [0, 0, 5, 5, 0], [2, 0, 2, 3, 3], [0, 0, 0, 6, 4]]
)
TURNS = [[[0, 1], [2, 3]], [[1, 2], [3, 0], [3, 4]], table.MESH["edges"]]
PATH = np.array(table.POSITIONS) + np.random.default_rng(3).normal(0, 1.5, (4, 5, 2))


class Rough(fadenet.Effect):
    """Noise and loss that follow from how often a link was used, so that NumPy can repeat them."""

    phase: fadenet.Real

    def start(self, x, rng):
        return 0.0

    def apply(self, signal, uses, rng):
        value = signal.value + 0.05 * np.sin(self.phase + uses + np.arange(len(signal.value)))
        arrived = signal.arrived & (np.cos(self.phase + 2 * uses) < 0.7)
        return signal._replace(value=value, arrived=arrived), uses + 1


def _codec(**settings):
    return {"links.codec": {"kind": "differential", **settings}}


def _attack(kind, **settings):
    return {"network.attackers": {"nodes": [3], "kind": kind, **settings}}


# A key with no dot is the estimator's.
OPTIONS = {
    "rounds": {"rounds": 2},
    "every": {"every": 3},
    "activity": {"activity": [1, 0, 1, 1, 0]},
    "participation": {"participation": [0, 1, 1, 0, 1]},
    "coupling": {"coupling": [2, 1, 3, 2, 2]},
    "server": {"server": {"node": 2}},
    "over the air": {"server": {"over_the_air": True}},
    "shared readings": {"measurements": "neighbours"},
    "measurement weights": {"measurement_weights": SHARES / 10},
    "analogue readings": {"analogue_measurements": True},
    "median": {"aggregate": "median"},
    "trimmed mean": {"aggregate": {"kind": "trimmed-mean", "trim": 1}},
    "adaptive weights": {"weights": "adaptive"},
    "loss weights": {"weights": {"kind": "loss", "rate": 0.3}},
    "compensated": {
        "rule": {"kind": "bias-compensated-lms", "step": 0.05},
        "model.regressor_noise_variance": [0.1, 0.2, 0.3, 0.4, 0.5],
    },
    "proportionate": {"rule": {"kind": "proportionate-nlms", "step": 0.3, "regularisation": 0.1}},
    "variable step": {"rule": {"kind": "variable-step-lms", "step": 0.1, "gain": 0.002}},
    "fourth": {"rule": {"kind": "least-mean-fourth", "step": 0.002}},
    "projection": {
        "rule": {"kind": "affine-projection", "step": 0.3, "order": 3, "regularisation": 0.5}
    },
    "kernel": {
        "model.features": {"kind": "random-features", "inputs": 3},
        "model.regressor_covariance": None,
    },
    "logistic": {
        "model": {"kind": "logistic", "parameter": [0.6, -0.3, 0.5]},
        "rule": {"kind": "gradient-descent", "step": 0.05},
    },
    "rough links": {"links.effects": [Rough(phase=[0, 1, 2, 3, 4])]},
    "delay": {"links.delay": 1},
    "entries": {"links.entries": 2},
    "quantised differences": _codec(bits_each=3, damping=0.8, leak=0.1),
    "top-k": _codec(top_k=1, error_feedback=True, damping=0.5),
    "silence": _codec(silence=0.08, error_feedback=True, leak=0.05),
    "constant attack": _attack("constant", value=[5, 5, -5]),
    "flipped sign": _attack("sign-flip", scale=2),
    "own attack": _attack("function", function=np.cos),
    "false readings": _attack("offset", value=3, on="readings"),
    "schedule": {"network.edges": None, "network.schedule": {"edges": TURNS, "hold": 2}},
    "mobility": {
        "network.edges": None,
        "network.radius": 5.0,
        "network.mobility": {"path": PATH},
        "links.path_loss": {"exponent": 0.05},
        "links.threshold": 0.0,
    },
}


def settings_of(strategy, *options):
    settings = {"strategy": strategy, "rule": {"kind": "lms", "step": 0.05}}
    for name in options:
        settings |= OPTIONS[name]
    return settings


def scenario(settings, **simulation):
    """Raises `InputError` for settings that have no meaning together."""
    tables = {
        "network": table.MESH | {"clusters": [0, 0, 1, 1, 0]},
        "model": dict(table.REGRESSION),
        "links": {},
        "": {},
    }
    for key, value in settings.items():
        owner, _, name = key.rpartition(".")
        (tables if key in tables else tables[owner])[name] = copy.copy(value)
    with warnings.catch_warnings(action="ignore", category=fadenet.InputWarning):
        return table.scenario(tables.pop(""), **tables, **simulation)


def home_of(option):
    """A strategy under which the option has a meaning."""
    return next(x for x in ("atc", "multitask", "federated") if meaningful(x, option))


def meaningful(strategy, *options):
    try:
        scenario(settings_of(strategy, *options))
    except fadenet.InputError:
        return False
    return True

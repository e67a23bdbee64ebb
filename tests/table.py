"""The rules, strategies and links that the tests combine. A new part needs one row here."""

import itertools

import numpy as np

import fadenet
from fadenet.scenario.estimator import Estimator

ADAPTIVE_RULES = {
    "lms": {"step": 0.05},
    "nlms": {"step": 0.2},
    "gradient-descent": {"step": 0.05},
    "leaky-lms": {"step": 0.05, "leakage": 0.01},
    "sign-error-lms": {"step": 0.01},
    "huber": {"step": 0.05, "threshold": 0.5},
    "maximum-correntropy": {"step": 0.05, "bandwidth": 2.0},
    "zero-attracting-lms": {"step": 0.05, "attraction": 1e-4, "reweighting": 5.0},
    "rls": {"forgetting": 0.95, "initial_covariance": 1.0},
    "bias-compensated-lms": {"step": 0.05, "variance": 0.1},
    "least-mean-fourth": {"step": 0.005},
    "variable-step-lms": {"step": 0.05, "gain": 0.001},
    "proportionate-nlms": {"step": 0.2},
    "affine-projection": {"step": 0.1, "order": 2, "regularisation": 0.1},
}
BAYESIAN_RULES = {
    "kalman": {},
    "extended-kalman": {"outliers": {"gate": 2.0, "patience": 2}},
    "unscented-kalman": {},
    "particle": {"particles": 40},
}

ADAPTIVE_STRATEGIES = {
    **{name: {"strategy": name} for name in ("incremental", "atc", "cta", "consensus")},
    **{name: {"strategy": name} for name in ("centralized", "isolated", "flooding")},
    "random-exchange": {"strategy": "random-exchange"},
    "atc, neighbours": {"strategy": "atc", "measurements": "neighbours", "weights": "hastings"},
    "cta, adaptive": {"strategy": "cta", "weights": "adaptive"},
}
BAYESIAN_STRATEGIES = {
    **{name: {"strategy": name} for name in ("atc", "consensus", "centralized", "isolated")},
    **{name: {"strategy": name} for name in ("flooding", "random-exchange")},
    "atc, own": {"strategy": "atc", "measurements": "own"},
    "atc, means": {"strategy": "atc", "sends": "mean"},
}

RICIAN = {"kind": "rician", "mean": 0.97, "k_factor": 50.0}
PACKET_LINKS = {
    "ideal": {},
    "loss": {"loss": [0.1, 0.2, 0.3, 0.4, 0.5]},
    "outage": {"fading": {"kind": "nakagami", "shape": 30.0, "mean": 0.98}, "threshold": 0.8},
    "bursts": {"bursts": {"enter": 0.2, "leave": 0.4}},
    "slow outage": {"fading": {**RICIAN, "correlation": 0.9}, "threshold": 0.8},
    "path loss": {"path_loss": {"exponent": 0.1, "shadowing_db": 0.2}, "threshold": 0.85},
}
ANALOGUE_LINKS = {
    "fading": {"fading": RICIAN, "noise_variance": 1e-3, "loss": 0.2},
    "coloured noise": {"noise_covariance": 1e-3 * (np.eye(3) + 0.5)},
    "mean gain": {
        "fading": {"kind": "log-normal", "sigma_db": 0.5, "mean": 0.6},
        "noise_variance": 1e-3,
        "receiver": "mean-gain",
    },
    "equalised": {
        "fading": "rayleigh",
        "noise_variance": 1e-3,
        "receiver": "equalise",
        "threshold": 0.1,
    },
    "pilots": {
        "fading": "rayleigh",
        "noise_variance": 1e-3,
        "receiver": "equalise",
        "threshold": 0.1,
        "pilots": 2,
    },
    "measured": {"fading": {"kind": "measured", "samples": [0.8, 0.9, 1.0, 1.1]}},
    "moments": {"fading": {"kind": "moments", "mean": 0.95, "second_moment": 0.91}},
    "delay": {"delay": [0, 1, 2, 3, 1], "loss": 0.1},
    "quantised": {"quantiser": {"bits": 6, "range": 2.0, "dither": True}},
    "triggered": {"trigger": 0.05, "loss": 0.1},
}
LINKS = PACKET_LINKS | ANALOGUE_LINKS

ADAPTIVE = [
    pair
    for pair in itertools.product(ADAPTIVE_RULES, ADAPTIVE_STRATEGIES)
    if pair != ("rls", "consensus")
]
BAYESIAN = list(itertools.product(BAYESIAN_RULES, BAYESIAN_STRATEGIES))


def estimator(rule, strategy, **settings):
    """The table of an estimator, from the names of a rule and a strategy above."""
    bayesian = rule in BAYESIAN_RULES
    table = dict((BAYESIAN_STRATEGIES if bayesian else ADAPTIVE_STRATEGIES)[strategy])
    own = {"sends": table.pop("sends")} if "sends" in table else {}
    return table | {
        "rule": {"kind": rule, **(ADAPTIVE_RULES | BAYESIAN_RULES)[rule], **own, **settings}
    }


def is_analogue(rule, strategy):
    """Whether all that it sends are values, which any link can carry."""
    parsed = Estimator.parse(estimator(rule, strategy))
    return parsed.analogue and not parsed.sends_packets


def _with_links(pairs):
    analogue, packets = itertools.cycle(LINKS), itertools.cycle(PACKET_LINKS)
    return [
        (
            rule,
            name,
            next(analogue if is_analogue(rule, name) else packets),
        )
        for rule, name in pairs
    ]


# Each kind of belief with every strategy, on links in turn. The other rules only have another
# formula, and share the strategies out. Then comes every link with a ring and with ATC.
_KINDS_OF_BELIEF = ("lms", "nlms", "rls")
PAIRED = _with_links(
    [pair for pair in ADAPTIVE if pair[0] in _KINDS_OF_BELIEF]
    + [pair for pair in ADAPTIVE if pair[0] not in _KINDS_OF_BELIEF][::7]
    + BAYESIAN
)
TRIPLES = PAIRED + [("lms", name, link) for name in ("incremental", "atc") for link in LINKS]


POSITIONS = [[0.0, 0.0], [4.0, 1.0], [5.0, 5.0], [1.0, 4.0], [-3.0, 6.0]]
MESH = {"nodes": 5, "edges": [[0, 1], [1, 2], [2, 3], [3, 0], [3, 4]], "positions": POSITIONS}
COMPLETE = {"nodes": 5, "topology": "complete", "positions": POSITIONS}
ONE_NODE = {"nodes": 1, "positions": POSITIONS[:1]}

REGRESSION = {
    "kind": "regression",
    "parameter": [0.6, -0.3, 0.5],
    "regressor_covariance": {"eigenvalue_spread": 3, "trace": {"low": 2, "high": 4}},
    "noise_variance": {"low": 0.005, "high": 0.02},
}
TRACKING = {
    "kind": "state-space",
    "motion": {
        "kind": "linear",
        "transition": [[0.9, 0.2, 0.0], [0.0, 0.8, 0.1], [0.1, 0.0, 0.7]],
        "noise_covariance": [[0.3, 0.1, 0.0], [0.1, 0.2, 0.0], [0.0, 0.0, 0.1]],
    },
    "sensor": {
        "kind": "linear",
        "matrix": [[1.0, 0.0, 0.5], [0.2, 1.0, 0.0]],
        "noise_variance": {"low": 1.0, "high": 3.0},
    },
    "prior": {"mean": [1.0, 0.0, -1.0], "covariance": [2.0, 1.0, 1.0]},
}


def scenario(*estimators, model=None, network=MESH, links=None, **simulation):
    """The estimators are named 0, 1, …"""
    rule = estimators[0].get("rule")
    bayesian = isinstance(rule, dict) and rule["kind"] in BAYESIAN_RULES
    return fadenet.Scenario.parse(
        {
            "network": network,
            "model": model or (TRACKING if bayesian else REGRESSION),
            "links": links or {},
            "estimators": {str(k): table for k, table in enumerate(estimators)},
            "simulation": {"iterations": 12, "tail": 4, "runs": 3, **simulation},
        }
    )


def assert_same_curves(result, names=("msd_curve",), rtol=1e-9):
    """All the estimators of a result have the same errors at every step and node."""
    for name in names:
        for other in result[name].values[1:]:
            np.testing.assert_allclose(other, result[name].values[0], rtol=rtol)

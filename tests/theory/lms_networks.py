"""Random LMS networks, each as the textbook's arrays and as a scenario."""

import numpy as np
from theory.lms_kronecker import Kronecker

import fadenet
from fadenet.theory import predict

STRATEGIES = ("incremental", "atc", "cta", "consensus", "centralized", "isolated")


def draw(strategy, nodes=3, taps=2, complex=False, seed=0, **given):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if complex else 0)

    roots = normal(nodes, taps, 3 * taps) / np.sqrt(3 * taps * (1 + complex))
    weights = rng.random((nodes, nodes)) + nodes / 2 * np.eye(nodes)
    drawn = {
        "steps": rng.uniform(0.1, 0.3, nodes) / taps,
        "covariances": roots @ roots.conj().swapaxes(1, 2),
        "noise": rng.uniform(0.01, 0.1, nodes),
        "parameter": normal(taps),
        "weights": weights / weights.sum(axis=1, keepdims=True),
    }
    return Kronecker(strategy, **drawn | given)


def scenario_of(book, iterations=30, jumps=None):
    links = {"loss": 1 - book.arrival, "noise_variance": book.link_noise}
    if (book.mean, book.second) != (1, 1):
        links["fading"] = {"kind": "moments", "mean": book.mean, "second_moment": book.second}
    model = {
        "kind": "regression",
        "parameter": book.parameter,
        "regressor_covariance": book.covariances,
        "noise_variance": book.noise,
        "drift_covariance": book.drift,
        "jumps": [{"iteration": i, "parameter": w} for i, w in (jumps or {}).items()],
    }
    estimator = {"strategy": book.strategy, "rule": {"kind": "lms", "step": book.steps}}
    if book.strategy in ("atc", "cta", "consensus"):
        estimator["weights"] = book.weights
    edges = [(int(j), int(k)) for k, j in np.argwhere(book.weights)]
    return fadenet.Scenario.parse(
        {
            "network": {"nodes": book.nodes, "edges": edges, "directed": True},
            "model": model,
            "links": links,
            "estimators": {"lms": estimator},
            "simulation": {"iterations": iterations},
        }
    )


def plain(strategy, nodes=4, taps=2, step=0.05, topology="ring", **changes):
    """Equal nodes with white regressors. A keyword's `__` stands for a dot."""
    model = {"kind": "regression", "parameter": {"taps": taps}, "noise_variance": 0.01}
    estimator = {"strategy": strategy, "rule": {"kind": "lms", "step": step}}
    network = {"nodes": nodes, "topology": topology}
    scenario = fadenet.Scenario.parse(
        {"network": network, "model": model, "estimators": {"lms": estimator}}
    )
    return scenario.replace({key.replace("__", "."): value for key, value in changes.items()})


def values(results, name="lms"):
    return {key: quantity.values for key, quantity in results.estimators[name].items()}


def predicted(scenario, curves=False, name="lms"):
    return values(predict(scenario, curves=curves), name)

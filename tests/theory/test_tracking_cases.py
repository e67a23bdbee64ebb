"""The reference case, and the small scenarios that the other tests of tracking theory share."""

import json

import numpy as np
from paths import CASES

from fadenet.scenario import Scenario, load
from fadenet.simulation import simulate
from fadenet.theory import predict

CHAIN = {"nodes": 3, "edges": [[0, 1], [1, 2]]}
VELOCITY = np.array([[1.0, 1.0], [0.0, 1.0]])


def estimator(strategy, rule=None, **settings):
    return {"strategy": strategy, "rule": {"kind": "kalman", **(rule or {})}, **settings}


STRATEGIES = {
    "centralized": estimator("centralized"),
    "isolated": estimator("isolated"),
    "sharing": estimator("isolated", measurements="neighbours"),
    "flooding": estimator("flooding"),
    "one flood": estimator("flooding", rounds=1),
    "consensus": estimator("consensus"),
    "no rounds": estimator("consensus", rounds=0),
    "many rounds": estimator("consensus", rounds=80),
    "atc": estimator("atc"),
    "own atc": estimator("atc", measurements="own", weights="uniform"),
    "means": estimator("atc", {"sends": "mean"}),
    "own means": estimator("atc", {"sends": "mean"}, measurements="own"),
}


def linear(transition, noise_covariance, **more):
    return {
        "kind": "linear",
        "transition": transition,
        "noise_covariance": noise_covariance,
        **more,
    }


def sensors(matrix, noise_variance=1.0, **more):
    return {"kind": "linear", "matrix": matrix, "noise_variance": noise_variance, **more}


def scenario(model, estimators=STRATEGIES, network=CHAIN, **simulation):
    return Scenario.parse(
        {
            "network": network,
            "model": {"kind": "state-space", **model},
            "estimators": estimators,
            "simulation": {"iterations": 50, "runs": 4000, "seed": 3, **simulation},
        }
    )


def _values(results):
    return {
        name: {key: quantity.values for key, quantity in quantities.items()}
        for name, quantities in results.estimators.items()
    }


def predicted(study):
    return _values(predict(study))


def simulated(study):
    return _values(simulate(study))


def test_the_reference_case():
    theory = predicted(load(CASES / "tracking.toml"))
    for name, expected in json.loads((CASES / "tracking.theory.json").read_text()).items():
        assert theory[name]["applies"] and theory[name]["stable"] == expected["stable"]
        np.testing.assert_allclose(theory[name]["msd"], expected["msd"], rtol=1e-8, atol=1e-10)

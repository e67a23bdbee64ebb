"""The usual figure of a paper, as a NumPy script: five estimators on data that is drawn once.

python -m benchmarks.baselines.five_estimators SCENARIO prints each one's steady MSD.
"""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np


def with_numpy(scenario):
    """The network's MSD by iteration and estimator, for a scenario like `comparison.toml`."""
    nodes, runs = scenario["network"]["nodes"], scenario["simulation"]["runs"]
    linked = np.zeros((nodes, nodes))
    linked[tuple(np.transpose(scenario["network"]["edges"]))] = 1
    linked += linked.T
    weights = linked / (1 + np.maximum.outer(linked.sum(0), linked.sum(0)))
    weights += np.diag(1 - weights.sum(1))
    steps = [estimator["rule"]["step"] for estimator in scenario["estimators"].values()]
    wo, noise = (
        np.array(scenario["model"]["parameter"]),
        np.sqrt(scenario["model"]["noise_variance"]),
    )

    def mix(w):
        return (weights @ w.reshape(nodes, -1)).reshape(w.shape)

    def dot(x, y):
        return np.einsum("kar,kar->kr", x, y)[:, None]

    rng, msd = np.random.default_rng(1), np.empty((scenario["simulation"]["iterations"], 5))
    atc, cta, alone, nlms, sign = np.zeros((5, nodes, len(wo), runs))
    for i in range(len(msd)):
        u = rng.standard_normal(atc.shape)
        d = (wo @ u + noise[:, None] * rng.standard_normal((nodes, runs)))[:, None]
        atc = mix(atc + steps[0] * (d - dot(u, atc)) * u)
        cta = mix(cta)
        cta += steps[1] * (d - dot(u, cta)) * u
        alone += steps[2] * (d - dot(u, alone)) * u
        nlms = mix(nlms + steps[3] * (d - dot(u, nlms)) / (1e-6 + dot(u, u)) * u)
        sign = mix(sign + steps[4] * np.sign(d - dot(u, sign)) * u)
        for k, w in enumerate((atc, cta, alone, nlms, sign)):
            error = w - wo[:, None]
            msd[i, k] = np.vdot(error, error) / (nodes * runs)
    return msd


if __name__ == "__main__":
    scenario = tomllib.loads(Path(sys.argv[1]).read_text())
    print(json.dumps(with_numpy(scenario)[-scenario["simulation"]["tail"] :].mean(0).tolist()))

"""The usual figure of a paper, as a NumPy script: five estimators on data that is drawn once.

python -m benchmarks.baselines.five_estimators SCENARIO prints each one's steady MSD.
"""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np


def unpack(scenario):
    nodes = scenario["network"]["nodes"]
    linked = np.zeros((nodes, nodes))
    linked[tuple(np.transpose(scenario["network"]["edges"]))] = 1
    linked += linked.T
    weights = linked / (1 + np.maximum.outer(linked.sum(0), linked.sum(0)))
    weights += np.diag(1 - weights.sum(1))
    steps = [estimator["rule"]["step"] for estimator in scenario["estimators"].values()]
    model = scenario["model"]
    return np.array(model["parameter"]), np.sqrt(model["noise_variance"]), weights, steps


def with_c(scenario):
    """A function that gives what `with_numpy` does."""
    from scipy.sparse import csr_array

    from benchmarks.baselines import vectorised

    wo, noise, weights, steps = unpack(scenario)
    sparse, size = csr_array(weights), scenario["simulation"]
    rows = sparse.indptr.astype(np.intc), sparse.indices.astype(np.intc), sparse.data
    simulate, shape = vectorised.compiled("five_estimators", len(wo)), (size["iterations"], 5)
    study = vectorised.on_all_cores(
        simulate, size["runs"], len(weights), shape, wo, noise, *rows, steps
    )
    return lambda: study() / len(weights)


def with_numpy(scenario):
    """The network's MSD by iteration and estimator, for a scenario like `comparison.toml`."""
    wo, noise, weights, steps = unpack(scenario)
    nodes, runs = len(weights), scenario["simulation"]["runs"]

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

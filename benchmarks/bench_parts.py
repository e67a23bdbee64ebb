"""Each rule and strategy on 25 lossy nodes, beside NumPy vectorised over runs and nodes."""

import numpy as np

import fadenet
from benchmarks.baselines import adaptive_parts, tracking_parts
from benchmarks.baselines.lossy_network import LossyNetwork
from benchmarks.measure import (
    first_and_warm,
    import_libraries,
    race,
    require_same_error,
    seconds,
)

# For both kinds of rule, besides ATC. `families` times the later strategies.
STRATEGIES = "consensus", "centralized", "isolated", "flooding", "random-exchange"
NODES, LOSS, ITERATIONS, TAIL, PARTICLES = 25, 0.1, 200, 100, 500
PARAMETER = np.full(5, 5**-0.5)
REGRESSION = {"kind": "regression", "parameter": PARAMETER, "noise_variance": adaptive_parts.NOISE}
TRACKING = {
    "kind": "state-space",
    "motion": {"kind": "constant-velocity", "noise_density": tracking_parts.DENSITY},
    "sensor": {"kind": "linear", "matrix": tracking_parts.H, "noise_variance": 1},
    "prior": {"mean": [0, 0, 0, 0], "covariance": 1},
}
ADAPTIVE = {
    **{kind: {"step": adaptive_parts.STEP, **x} for kind, x in adaptive_parts.SETTINGS.items()},
    "rls": {"forgetting": adaptive_parts.FORGETTING},
}
BAYESIAN = {
    **{kind: {} for kind in ("kalman", "extended-kalman", "unscented-kalman")},
    "particle": {"particles": PARTICLES},
}


def script(kind, strategy, scenario):
    adjacency = scenario.network.graph().adjacency().toarray()
    network = LossyNetwork(adjacency, LOSS, scenario.simulation.runs)
    if kind in ADAPTIVE:
        return adaptive_parts.simulate(kind, strategy, network, PARAMETER, ITERATIONS)
    if kind == "particle":
        estimator = tracking_parts.particle(network, PARTICLES)
    else:  # on this model, the extended and the unscented filter give Kalman's answer
        estimator = tracking_parts.kalman(strategy, network)
    return tracking_parts.simulate(estimator, network, ITERATIONS)


def row(kind, strategy):
    rule = {"kind": kind, **(ADAPTIVE | BAYESIAN)[kind]}
    scenario = fadenet.Scenario(
        network={"nodes": NODES, "topology": "grid"},
        model=REGRESSION if kind in ADAPTIVE else TRACKING,
        links={"loss": LOSS},
        estimators={"it": {"strategy": strategy, "rule": rule}},
        simulation={
            "runs": 8 if kind == "particle" else 256,
            "iterations": ITERATIONS,
            "tail": TAIL,
        },
    )
    first, curves = seconds(lambda: fadenet.simulate(scenario)), []
    contestants = (
        lambda: fadenet.simulate(scenario),
        lambda: curves.append(script(kind, strategy, scenario)),
    )
    times = race(contestants, rounds=1)
    require_same_error(
        fadenet.simulate(scenario), curves[0], TAIL, 2 if kind == "particle" else 0.5
    )
    return first_and_warm(f"`{kind}`, `{strategy}`", first, *times)


def rows():
    pairs = [(kind, "atc") for kind in ADAPTIVE | BAYESIAN]
    pairs += [("lms", name) for name in ("incremental", "cta", *STRATEGIES)]
    pairs += [("kalman", name) for name in STRATEGIES]
    import_libraries()
    yield from (row(*pair) for pair in pairs)

"""Bayesian filters of a state with 4 components."""

import numpy as np

import fadenet
from benchmarks.baselines import diffusion_ekf, single_filters
from benchmarks.measure import case, race, require_same_error, speedup

R = np.diag([1.0, 1e-4])


def one_node(plain, rule, runs, steps):
    sensor = {
        "kind": "function",
        "function": lambda x: single_filters.sense(np, x),
        "noise_covariance": R,
    }
    return fadenet.Scenario(
        network={"nodes": 1},
        model={**plain["model"], "sensor": sensor},
        estimators={"filter": {"strategy": "isolated", "rule": rule}},
        simulation={"runs": runs, "iterations": steps, "tail": steps // 2},
    )


def warm(scenario, baseline, decibels):
    require_same_error(fadenet.simulate(scenario), baseline(), scenario.simulation.tail, decibels)
    return race([lambda: fadenet.simulate(scenario), baseline])


def rows():
    scenario, plain = case("ranging")
    with_numpy, with_jax = diffusion_ekf.with_numpy(plain, 256), diffusion_ekf.with_jax(plain, 256)
    require_same_error(fadenet.simulate(scenario), with_jax(), 200)
    ours, *theirs = race([lambda: fadenet.simulate(scenario), with_numpy, with_jax])
    for name, time in zip(("NumPy", "JAX"), theirs, strict=True):
        yield speedup(
            f"Diffusion EKF, 20 nodes, 256 runs of 500 steps, beside {name}", ours, time, 100
        )

    f, q = (np.array(plain["model"]["motion"][key]) for key in ("transition", "noise_covariance"))
    scenario, baseline = (
        one_node(plain, "extended-kalman", 1000, 1000),
        single_filters.with_dynamax(f, q, R, 1000, 1000),
    )
    yield speedup(
        "One EKF, 1,000 runs of 1,000 steps, beside dynamax", *warm(scenario, baseline, 0.2), 10
    )

    for particles, steps in ((1000, 10_000), (100_000, 300)):
        scenario = one_node(plain, {"kind": "particle", "particles": particles}, 1, steps)
        times = warm(
            scenario, single_filters.with_particles(f, q, R, particles, steps), decibels=2.5
        )
        yield speedup(f"{particles:,} particles, one run of {steps:,} steps, beside JAX", *times, 5)

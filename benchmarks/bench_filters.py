"""Bayesian filters, of 4 states unless a row says otherwise."""

import numpy as np

import fadenet
from benchmarks.baselines import diffusion_ekf, large_kalman, single_filters
from benchmarks.measure import case, race, require_same_error, speedup
from fadenet.engine import instruction_set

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


def large_rows(size, steps, floor):
    rng, nodes = np.random.default_rng(0), 10
    transition = 0.95 * np.linalg.qr(rng.standard_normal((size, size)))[0]
    matrices = rng.standard_normal((nodes, 2, size))
    weights = sum(np.roll(np.eye(nodes), k, 0) for k in (-1, 0, 1)) / 3
    baseline = large_kalman.with_numpy(transition, 0.1, matrices, weights, 64, steps)
    for rule in ("kalman", "unscented-kalman"):
        scenario = fadenet.Scenario(
            network={"nodes": nodes, "topology": "ring"},
            model={
                "kind": "state-space",
                "motion": {"kind": "linear", "transition": transition, "noise_covariance": 0.1},
                "sensor": {"kind": "linear", "matrix": matrices, "noise_variance": 1.0},
                "prior": {"mean": np.zeros(size), "covariance": 1.0},
            },
            estimators={"atc": {"strategy": "atc", "rule": rule, "measurements": "own"}},
            simulation={"runs": 64, "iterations": steps, "tail": steps // 2},
        )
        what = f"ATC `{rule}`, {size} states, 10 nodes, 64 runs, beside NumPy's batched LAPACK"
        yield speedup(what, *warm(scenario, baseline, 0.3), floor)


def rows():
    scenario, plain = case("ranging")
    with_numpy, with_jax = diffusion_ekf.with_numpy(plain, 256), diffusion_ekf.with_jax(plain, 256)
    require_same_error(fadenet.simulate(scenario), with_jax(), 200)
    ours, *theirs = race([lambda: fadenet.simulate(scenario), with_numpy, with_jax])
    what = "Diffusion EKF, 20 nodes, 256 runs of 500 steps, beside"
    yield speedup(f"{what} NumPy", ours, theirs[0])
    yield speedup(f"{what} JAX", ours, theirs[1], 100 if instruction_set() == "AVX-512" else 50)
    yield from large_rows(15, 100, 15)
    yield from large_rows(40, 20, 6)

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

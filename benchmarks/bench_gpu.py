"""On a GPU, beside the JAX baselines on the same card, in time an update."""

import importlib.util

import numpy as np

import fadenet
from benchmarks.baselines import diffusion_ekf, ring_lms
from benchmarks.measure import case, race, require_same_error, speedup


def rows():
    if not importlib.util.find_spec("cupy"):
        print("| Skipped: this needs CuPy, JAX for CUDA and an NVIDIA GPU | | | | |")
        return
    studies = (("Ring LMS", "paper", ring_lms), ("Diffusion EKF", "ranging", diffusion_ekf))
    for title, name, baselines in studies:
        scenario, plain = case(name)
        for runs in (16_384, 131_072):

            def simulate(precision, scenario=scenario, runs=runs):
                return fadenet.simulate(scenario, runs, device="cuda", precision=precision)

            with_jax = baselines.with_jax(plain, runs)
            require_same_error(simulate("float64"), with_jax(), tail=200, decibels=0.1)
            times = race([lambda: simulate("float64"), lambda: simulate("float32"), with_jax])
            updates = runs * scenario.simulation.iterations * scenario.network.count
            double, single, theirs = (time / updates for time in times)
            yield speedup(f"{title}, {runs:,} runs, float64", double, theirs, 10)
            yield speedup(f"{title}, {runs:,} runs, float32 beside float64", single, theirs)

    scenario, _ = case("paper")
    steps = {"estimators.ilms.rule.step": np.linspace(0.01, 0.05, 128)}
    contestants = (
        lambda: fadenet.sweep(scenario, steps, runs=1024, only="simulation", device="cuda"),
        lambda: fadenet.simulate(scenario, 128 * 1024, device="cuda", curves=False),
    )
    swept, whole = race(contestants)
    yield speedup("A sweep of 128 points of 1,024 runs, beside one ring of as many", swept, whole)

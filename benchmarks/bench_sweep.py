"""Sweeps and checkpoints, on the ring and on the five estimators."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import fadenet
from benchmarks.measure import (
    case,
    growth,
    in_fresh_process,
    megabytes,
    peak_megabytes,
    race,
    speedup,
)


def checkpointed(scenario, runs):
    with tempfile.TemporaryDirectory() as folder:
        fadenet.simulate(scenario, runs, checkpoint=Path(folder, "work.npz"))


def peak(runs):
    checkpointed(case("paper")[0], runs)
    return peak_megabytes()


def rows():
    for name, key in (("paper", "estimators.ilms"), ("comparison", "estimators.*")):
        scenario, key = case(name)[0], f"{key}.rule.step"
        steps = np.geomspace(0.002, 0.02, 20)
        points = [scenario.replace({key: step}) for step in steps]
        contestants = (
            functools.partial(fadenet.sweep, scenario, {key: steps}, only="simulation"),
            lambda points=points: [fadenet.simulate(point, curves=False) for point in points],
        )
        yield speedup(f"A sweep of 20 steps of `{name}`, beside 20 calls", *race(contestants), 1.5)

    scenario = case("paper")[0]
    contestants = (
        functools.partial(checkpointed, scenario, 50_000),
        functools.partial(fadenet.simulate, scenario, 50_000),
    )
    yield speedup("50,000 runs with a checkpoint, beside none", *race(contestants))
    few, many = (in_fresh_process(peak, runs) for runs in (5000, 100_000))
    yield growth("Peak memory with a checkpoint: 100,000 runs beside 5,000", many, few, megabytes)

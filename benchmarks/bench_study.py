"""Five estimators on the same data: 20 nodes, 8 taps, 256 runs of 2,000 iterations."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import fadenet
from benchmarks.baselines import five_estimators, vectorised
from benchmarks.bench_startup import best_times, install
from benchmarks.measure import CASES, case, race, speedup

STUDY = CASES / "comparison.toml"
SCRIPT = "-m", "benchmarks.baselines.five_estimators", STUDY
COMMAND = "-m", "fadenet", "simulate", STUDY, "--json"


def warm_rows():
    scenario, plain = case("comparison")
    baselines = {("NumPy", 10): lambda: five_estimators.with_numpy(plain)}
    if vectorised.COMPILER:
        baselines["C by hand", 0.7] = five_estimators.with_c(plain)
    found = fadenet.simulate(scenario).network_msd
    for baseline in baselines.values():
        np.testing.assert_allclose(found, baseline()[-200:].mean(0), rtol=0.05)
    ours, lean, *theirs = race(
        [
            lambda: fadenet.simulate(scenario),
            lambda: fadenet.simulate(scenario, curves=False),
            *baselines.values(),
        ]
    )
    for (name, floor), time in zip(baselines, theirs, strict=True):
        yield speedup(f"Warm, beside {name}", ours, time, floor)
    yield speedup(f"With `curves=False`, beside {name}", lean, time)


def command_rows():
    with tempfile.TemporaryDirectory() as name:
        install(folder := Path(name))
        rounds = []
        for _ in range(3):
            shutil.rmtree(folder / "cache", ignore_errors=True)
            rounds.append(best_times(folder, 1, COMMAND, COMMAND, SCRIPT))
    first, again, script = np.min(rounds, axis=0)
    yield speedup("`fadenet simulate --json`, first time, beside NumPy's process", first, script, 2)
    yield speedup("The same command again", again, script, 3.5)


def rows():
    yield from warm_rows()
    yield from command_rows()

"""What sweeps and checkpoints cost, on the ring: 20 nodes, 4 taps, 2,000 iterations."""

import functools
import tempfile
from pathlib import Path

import fadenet
from benchmarks.measure import Row, case, duration, in_fresh_process, peak_megabytes, race

POINTS = 100
STEPS = {"estimators.ilms.rule.step": {"low": 0.002, "high": 0.2, "count": POINTS, "log": True}}


def checkpointed(scenario, runs):
    with tempfile.TemporaryDirectory() as folder:
        fadenet.simulate(scenario, runs, checkpoint=Path(folder, "work.npz"))


def peak(runs):
    checkpointed(case("paper")[0], runs)
    return peak_megabytes()


def cost(what, ours, plain, ceiling="", rounds=3):
    ours, plain = race([ours, plain], rounds)
    return Row(what, duration(ours), duration(plain), ours / plain, ceiling)


def rows():
    scenario = case("paper")[0]
    fadenet.simulate(scenario, curves=False), fadenet.simulate(scenario)  # so that all are warm
    # 100 runs take as long as 112 where the processor takes 16 at a time; 96 waste none.
    for runs, rounds in ((96, 7), (100, 7), (1024, 2)):
        # Neither side keeps each node's learning curves, which would slow only the baseline.
        yield cost(
            f"Time of {POINTS} points of {runs:,} runs over one simulation of {POINTS * runs:,}",
            functools.partial(fadenet.sweep, scenario, STEPS, runs, only="simulation"),
            functools.partial(fadenet.simulate, scenario, POINTS * runs, curves=False),
            "≤ 1.2",
            rounds,
        )
    yield cost(
        "Time of 50,000 runs with a checkpoint over without",
        functools.partial(checkpointed, scenario, 50_000),
        functools.partial(fadenet.simulate, scenario, 50_000),
        "≈ 1",
    )
    few, many = (in_fresh_process(peak, runs) for runs in (5000, 100_000))
    what = "Peak memory with a checkpoint: 100,000 runs over 5,000"
    yield Row(what, f"{many:.0f} MB", f"{few:.0f} MB", many / few, "≈ 1")

"""Incremental LMS over Rayleigh links: 20 nodes, 4 taps, 2,000 iterations."""

import fadenet
from benchmarks.baselines import ring_lms, vectorised
from benchmarks.measure import (
    case,
    growth,
    import_libraries,
    in_fresh_process,
    megabytes,
    peak_megabytes,
    race,
    require_same_error,
    seconds,
    speedup,
)
from fadenet.engine import instruction_set


def first_call(runs):
    """Seconds with compilation, and peak memory. Imports are not timed, here or for NumPy."""
    import_libraries()
    scenario, simulate = case("paper")[0], fadenet.simulate
    return seconds(lambda: simulate(scenario, runs)), peak_megabytes()


def rows():
    scenario, plain = case("paper")
    wide = instruction_set() == "AVX-512"
    baselines = {
        ("NumPy", 45 if wide else None): ring_lms.with_numpy(plain, 1024),
        ("threaded Numba", 5 if wide else None): ring_lms.with_numba(plain, 1024),
    }
    if vectorised.COMPILER:
        baselines["C by hand", 0.85] = ring_lms.with_c(plain, 1024)
    for baseline in baselines.values():
        require_same_error(fadenet.simulate(scenario, 1024), baseline(), tail=200, decibels=0.05)
    ours, *theirs = race([lambda: fadenet.simulate(scenario, 1024), *baselines.values()])
    for (name, floor), time in zip(baselines, theirs, strict=True):
        yield speedup(f"1,024 runs, warm, beside {name}", ours, time, floor)

    numpy = ring_lms.with_numpy(plain, 100)
    firsts = [(in_fresh_process(first_call, 100)[0], seconds(numpy)) for _ in range(3)]
    yield speedup(
        "100 runs, with compilation, beside NumPy", *map(min, zip(*firsts, strict=True)), 2
    )

    few, many = (in_fresh_process(first_call, runs)[1] for runs in (1000, 100_000))
    yield growth("Peak memory of 100,000 runs beside 1,000", many, few, megabytes)

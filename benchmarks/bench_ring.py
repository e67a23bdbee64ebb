"""Incremental LMS over Rayleigh links: 20 nodes, 4 taps, 2,000 iterations."""

import fadenet
from benchmarks.baselines import ring_lms
from benchmarks.measure import (
    Row,
    case,
    import_libraries,
    in_fresh_process,
    peak_megabytes,
    race,
    require_same_error,
    seconds,
    speedup,
)


def first_call(runs):
    """Seconds with compilation, and peak memory. Imports are not timed, here or for NumPy."""
    import_libraries()
    scenario, simulate = case("paper")[0], fadenet.simulate
    return seconds(lambda: simulate(scenario, runs)), peak_megabytes()


def rows():
    scenario, plain = case("paper")
    numpy, numba = ring_lms.with_numpy(plain, 1024), ring_lms.with_numba(plain, 1024)
    require_same_error(fadenet.simulate(scenario, 1024), numba(), tail=200, decibels=0.05)
    ours, with_numpy, with_numba = race([lambda: fadenet.simulate(scenario, 1024), numpy, numba])
    yield speedup("1,024 runs, warm, beside NumPy", ours, with_numpy, 45)
    yield speedup("1,024 runs, warm, beside threaded Numba", ours, with_numba, 5)

    numpy = ring_lms.with_numpy(plain, 100)
    firsts = [(in_fresh_process(first_call, 100)[0], seconds(numpy)) for _ in range(3)]
    yield speedup(
        "100 runs, with compilation, beside NumPy", *map(min, zip(*firsts, strict=True)), 2
    )

    few, many = (in_fresh_process(first_call, runs)[1] for runs in (1000, 100_000))
    yield Row(
        "Peak memory: 100,000 runs over 1,000", f"{many:.0f} MB", f"{few:.0f} MB", many / few, "≈ 1"
    )

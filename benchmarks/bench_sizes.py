"""Small and large ATC networks of LMS nodes, beside NumPy with a sparse matrix of weights."""

import numpy as np
from scipy import sparse

import fadenet
from benchmarks.baselines import diffusion
from benchmarks.bench_diffusion import NOISE, atc
from benchmarks.measure import first_and_warm, import_libraries, in_fresh_process, race, seconds

SIZES = [  # nodes, taps, runs, iterations, and whether the data are complex
    (2, 1, 1, 1000, False),
    (2, 1, 100_000, 100, False),
    (10, 4, 1, 100_000, False),
    (30, 3, 500, 1000, True),
    (10, 24, 100, 1000, False),
    (10, 256, 1, 10_000, False),
    (10, 256, 100, 300, True),
    (1000, 4, 1, 1000, False),
    (1000, 4, 100, 300, False),
    (100_000, 4, 1, 100, False),
    (100_000, 4, 16, 30, False),
]


def times(nodes, taps, runs, iterations, complex):
    """Seconds for the first call, a warm one, and the script."""
    import_libraries()
    rule = {"kind": "lms", "step": 0.1 / taps}
    scenario = atc(nodes, taps, rule, runs, iterations, topology="ring").replace(
        {"model.complex": complex}
    )
    weights = (scenario.network.graph().adjacency() + sparse.eye_array(nodes)) / min(nodes, 3)
    wo, simulate = (
        scenario.model.parameter.astype(np.complex128 if complex else float),
        fadenet.simulate,
    )
    first = seconds(lambda: simulate(scenario))
    contestants = (
        lambda: simulate(scenario),
        lambda: diffusion.lms(weights, wo, NOISE, rule["step"], runs, iterations),
    )
    return first, *race(contestants, rounds=2)


def rows():
    for size in SIZES:
        first, warm, script = in_fresh_process(times, *size)
        what = (
            "Nodes {:,}, taps {}, runs {:,}, iterations {:,}".format(*size) + ", complex" * size[-1]
        )
        yield first_and_warm(what, first, warm, script)

"""Whole processes, with their imports and compilation."""

import functools
import subprocess
import sys

from benchmarks.measure import CASES, ROOT, Row, duration, race, speedup


def process(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return functools.partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True)


def numpy_baseline_once():
    """The baseline's process for the paper's 100 runs, with no warming up and no repeats."""
    return process(
        "-c",
        "import tomllib; from benchmarks.baselines.ring_lms import with_numpy; "
        f"with_numpy(tomllib.load(open({str(CASES / 'paper.toml')!r}, 'rb')), 100)()",
    )


def rows():
    ours, bare = race([process("-m", "fadenet", "--help"), process("-c", "import numpy")], 9)
    what = "`fadenet --help` over `import numpy` (time, so less is better)"
    yield Row(what, duration(ours), duration(bare), ours / bare, "≤ 3")
    run = process("-m", "fadenet", "run", CASES / "paper.toml", "--json")
    ours, theirs = race([run, numpy_baseline_once()], 5)
    yield speedup("`fadenet run --json` on the paper's ring, beside NumPy", ours, theirs, 1)

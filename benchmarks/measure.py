"""Timing side by side, and the rows that a benchmark reports."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


class Row(NamedTuple):
    """One comparison. `ratio` is baseline over fadenet for speed, unless `what` says otherwise."""

    what: str
    fadenet: str
    baseline: str
    ratio: float
    floor: str = ""


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def race(contestants, rounds=3):
    """The best time of each function. They take turns, so that they share the machine's noise."""
    times = [[seconds(function) for function in contestants] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def duration(seconds):
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns"))
    scale, unit = next((scale or 1e-9, unit) for scale, unit in units if seconds >= scale)
    return f"{seconds / scale:.3g} {unit}"


def speedup(what, ours, theirs, floor=None):
    return Row(what, duration(ours), duration(theirs), theirs / ours, f"≥ {floor}" if floor else "")


def peak_megabytes():
    """Of this process so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_fresh_process(function, *arguments):
    """What a benchmark module's function returns in a new interpreter, with nothing compiled."""
    call = f"from {function.__module__} import {function.__name__} as f; import json; "
    call += f"print(json.dumps(f(*{arguments!r})))"
    done = subprocess.run([sys.executable, "-c", call], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])

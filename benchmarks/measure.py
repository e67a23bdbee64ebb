"""Timing side by side, and the rows that a benchmark reports."""

import json
import math
import os
import resource
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


class Row(NamedTuple):
    """One comparison. `ratio` is how many times faster fadenet is, and None in any other row."""

    what: str
    fadenet: str
    baseline: str
    ratio: float | None = None
    floor: str = ""


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def mean_seconds(function):
    """Over at least half a second, so that short calls meet as much noise as long ones."""
    times = [seconds(function)]
    while sum(times) < 0.5:
        times.append(seconds(function))
    return sum(times) / len(times)


def race(contestants, rounds=3):
    """The best turn of each function. They take turns, so that they share the machine's noise."""
    times = [[mean_seconds(function) for function in contestants] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def duration(seconds):
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns"))
    scale, unit = next((scale or 1e-9, unit) for scale, unit in units if seconds >= scale)
    return f"{seconds / scale:.3g} {unit}"


def speedup(what, ours, theirs, floor=None):
    return Row(what, duration(ours), duration(theirs), theirs / ours, f"≥ {floor}" if floor else "")


def growth(what, large, small, unit=duration):
    """What a larger job of fadenet's takes, beside a smaller one."""
    return Row(what, unit(large), unit(small))


def megabytes(count):
    return f"{count:,.1f} MB" if count < 100 else f"{count:,.0f} MB"


def first_and_warm(what, first, warm, theirs):
    return Row(
        what, f"{duration(warm)} (first call {duration(first)})", duration(theirs), theirs / warm
    )


def peak_megabytes():
    """Of this process so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_fresh_process(function, *arguments):
    """What a benchmark module's function returns in a new interpreter, with nothing compiled."""
    call = f"from {function.__module__} import {function.__name__} as f; import json; "
    call += f"print(json.dumps(f(*{arguments!r})))"
    # Started by a shell, since a process inherits the peak memory of the one that forks it.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", call]
    uncached = os.environ | {"FADENET_CACHE": ""}
    done = subprocess.run(command, cwd=ROOT, env=uncached, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def case(name):
    """A reference scenario, as fadenet loads it and as the baselines read it."""
    import fadenet

    path = CASES / f"{name}.toml"
    return fadenet.load(path), tomllib.loads(path.read_text())


def require_same_error(result, curve, tail, decibels=0.5):
    """A race counts only if both did the same work."""
    ratio = result.network_msd.item() / curve[-tail:].mean()
    if not abs(10 * math.log10(ratio)) < decibels:
        raise RuntimeError(f"fadenet's MSD is {ratio:.3g} times the baseline's")


def import_libraries():
    """xarray imports more of them when it builds its first dataset. `startup` times imports."""
    import xarray

    xarray.Dataset({"x": ("k", [0.0])}, {"k": ["a"]})

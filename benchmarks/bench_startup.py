"""Whole processes, with their imports, and kernels from the cache."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import CASES, ROOT, seconds, speedup

RING = ROOT / "src" / "fadenet" / "examples" / "fading_ring.toml"
LOGGED = CASES / "tracking.toml"  # the examples with a log need a download
COMMANDS = {
    "predict": [RING],
    "simulate": [RING],
    "run": [RING],
    "sweep": [RING, "--over", "estimators.ilms.rule.step=0.002:0.2:10:log"],
    "design": [RING],
    "replay": [LOGGED],
    "fit": [LOGGED],
    "live": [LOGGED],
}
# With --out, predict and simulate draw what run does, and fit draws nothing.
DRAWING = ("run", "sweep", "design", "replay", "live")

# The least that a script for the same job would do.
IMPORTS = "import numpy, scipy.linalg, scipy.optimize, pandas"
FIGURE = f"""{IMPORTS}
from matplotlib.figure import Figure
figure = Figure()
figure.subplots().plot([0, 1])
for suffix in ("png", "pdf"):
    figure.savefig(f"line.{{suffix}}")
"""
# The baseline's process for the paper's 100 runs, with no warming up and no repeats.
NUMPY_RING = f"""import tomllib
from benchmarks.baselines.ring_lms import with_numpy
with_numpy(tomllib.load(open({str(CASES / "paper.toml")!r}, "rb")), 100)()
"""


def install(folder):
    """A copy with its bytecode, as pip leaves it. A checkout may have none."""
    shutil.copytree(ROOT / "src" / "fadenet", folder / "fadenet")
    compileall.compile_dir(folder, quiet=1)


def best_times(folder, rounds, *commands):
    """Of these arguments to Python. They take turns, so that they share the machine's noise."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT)))}
    environment["FADENET_CACHE"] = str(folder / "cache")

    def once(arguments):
        with tempfile.TemporaryDirectory() as empty:
            options = {"cwd": empty, "env": environment, "check": True, "capture_output": True}
            return seconds(lambda: subprocess.run([sys.executable, *arguments], **options))

    times = [list(map(once, commands)) for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def fadenet(*arguments):
    return "-m", "fadenet", *arguments


def rows():
    with tempfile.TemporaryDirectory() as name:
        install(folder := Path(name))
        times = best_times(folder, 7, fadenet("--help"), ("-c", "import numpy"))
        yield speedup("`fadenet --help` beside `import numpy`", *times, 0.33)
        run = fadenet("run", CASES / "paper.toml", "--json")
        times = best_times(folder, 3, run, ("-c", NUMPY_RING))
        yield speedup("`fadenet run --json` on the paper's ring, beside NumPy", *times, 1)

        plain = [fadenet(verb, *arguments) for verb, arguments in COMMANDS.items()]
        bare, *times = best_times(folder, 2, ("-c", IMPORTS), *plain)
        for verb, ours in zip(COMMANDS, times, strict=True):
            yield speedup(f"`{verb}` beside importing NumPy, SciPy and pandas", ours, bare)

        drawing = [fadenet(verb, *COMMANDS[verb], "--out", "results") for verb in DRAWING]
        (bare,) = best_times(folder, 2, ("-c", FIGURE))
        for verb, ours in zip(DRAWING, best_times(folder, 2, *drawing), strict=True):
            yield speedup(
                f"`{verb} --out` beside those imports and one figure of a line", ours, bare
            )

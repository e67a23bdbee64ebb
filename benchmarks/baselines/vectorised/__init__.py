"""Studies in C, written by hand for the vector units. They record the MSD alone."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

COMPILER = shutil.which("cc")
BLOCK = 16  # runs in the widest vector


def compiled(name, taps):
    """The `simulate` of NAME.c, for the instruction set that fadenet uses."""
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", f"-DTAPS={taps}"]
    if os.uname().machine == "x86_64":
        flags += [
            "-mno-avx512f" if os.environ.get("FADENET_NO_AVX512") else "-mprefer-vector-width=512"
        ]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(f"{name}.c"), Path(folder, "study.so")
        subprocess.run([COMPILER, *flags, "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library).simulate


def on_all_cores(simulate, runs, nodes, shape, *settings):
    """A function that gives `simulate`'s totals, of this shape, as means over the runs."""
    assert runs % BLOCK == 0
    settings = [np.ascontiguousarray(x) for x in settings]
    bounds = BLOCK * np.linspace(0, runs // BLOCK, os.cpu_count() + 1).astype(int)

    def share(span):
        totals = np.zeros(shape)
        simulate(*span, shape[0], nodes, totals.ctypes, *(x.ctypes for x in settings))
        return totals

    def study():
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(share, pairwise(bounds.tolist()))) / runs

    return study

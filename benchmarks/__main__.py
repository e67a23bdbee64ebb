"""python -m benchmarks [NAME…] prints a Markdown table for each benchmark."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from fadenet.engine import instruction_set
from fadenet.engine.assembly import host

HEADLINES = ("study", "ring", "filters")  # on a processor with AVX-512, also run without it
ONLY_AVX2 = {
    "FADENET_NO_AVX512": "1",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}


def print_table(name):
    module = importlib.import_module(f"benchmarks.bench_{name}")
    print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')} (`{name}`, {instruction_set()})\n")
    print("| Case | fadenet | Beside | Times faster | Floor |\n|---|---|---|---|---|")
    for row in module.rows():
        ratio = "" if row.ratio is None else f"{row.ratio:.3g}"
        print("| " + " | ".join((*row[:3], ratio, row.floor)) + " |", flush=True)


def run(name, variables):
    """In a process of its own, with an empty cache, and without the others' threads and memory."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | variables | {"FADENET_CACHE": cache}
        command = [sys.executable, "-m", "benchmarks", "--here", name]
        subprocess.run(command, env=environment, check=True)


def main(names):
    available = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(names) - set(available):
        sys.exit(f"there is no benchmark {unknown.pop()}; expected any of: {', '.join(available)}")
    print(f"{host()[0]}, {os.cpu_count()} cores", flush=True)
    for name in names or available:
        run(name, {})
        if name in HEADLINES and instruction_set() == "AVX-512":
            run(name, ONLY_AVX2)


if sys.argv[1:2] == ["--here"]:
    print_table(sys.argv[2])
else:
    main(sys.argv[1:])

"""python -m benchmarks [NAME…] prints a Markdown table for each benchmark."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

from fadenet.engine import instruction_set
from fadenet.engine.assembly import host

available = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"there is no benchmark {unknown.pop()}; expected any of: {', '.join(available)}")

if len(sys.argv) != 2:  # each gets a process of its own, without the others' threads and memory
    print(f"{host()[0]}, {instruction_set()}, {os.cpu_count()} cores", flush=True)
    for name in sys.argv[1:] or available:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
else:
    module = importlib.import_module(f"benchmarks.bench_{sys.argv[1]}")
    print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')} (`{sys.argv[1]}`)\n")
    print("| Case | fadenet | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for row in module.rows():
        cells = row.what, row.fadenet, row.baseline, f"{row.ratio:.3g}", row.floor
        print("| " + " | ".join(cells) + " |", flush=True)

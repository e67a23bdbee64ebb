"""The five-estimator study as a whole command, beside a NumPy script that writes nothing."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench_startup import best_times, fadenet, install
from benchmarks.bench_study import SCRIPT, STUDY
from benchmarks.measure import ROOT, speedup

SIMULATE = fadenet("simulate", STUDY)


def require_same_errors(folder):
    def printed(arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT)))}
        return json.loads(subprocess.check_output([sys.executable, *arguments], env=environment))

    ours = [
        x["simulation"]["network_msd"]
        for x in printed((*SIMULATE, "--json"))["estimators"].values()
    ]
    np.testing.assert_allclose(ours, printed(SCRIPT), rtol=0.05)


def rows():
    with tempfile.TemporaryDirectory() as name:
        install(folder := Path(name))
        require_same_errors(folder)  # which also makes each of the timed calls a second one
        cases = {
            "`simulate --out`: 9 figures as PNG and PDF, and 6 files": (("--out", "out"), 0.7),
            "The same at one column, with insets": (
                ("--out", "out", "--columns", "1", "--inset"),
                None,
            ),
            "The same as the first, on one core": (("--out", "out", "--threads", "1"), None),
        }
        commands = [(*SIMULATE, *options) for options, _ in cases.values()]
        script, *times = best_times(folder, 3, SCRIPT, *commands)
        for (what, (_, floor)), ours in zip(cases.items(), times, strict=True):
            yield speedup(what, ours, script, floor)

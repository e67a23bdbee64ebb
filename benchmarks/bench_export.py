"""An exported node's step, beside C on a generic matrix library.

Both get the same compiler and options. The exported node also packs, checks and unpacks its
messages. With Arm's compiler and QEMU, the instructions on a Cortex-M4 are counted too.
"Lean" is the ratio to the same C with its update rearranged by hand, to cost n² and not n³.
"""

import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fadenet
from benchmarks.measure import ROOT, Row, speedup
from fadenet.models.state_space.motions import Tick
from fadenet.verbs.export.footprint import COMPILER, CORTEX_M4
from fadenet.verbs.export.literals import compact, constant_array, number, type_name
from fadenet.verbs.export.node import ExportedNode

BASELINE, BOARD = ROOT / "benchmarks/baselines/embedded", ROOT / "tests/verbs/export/board"
BY_HAND = "by_hand.c", "matrix.c"
CONTESTANTS = ("exported.c", "fadenet.c"), BY_HAND, ("-DLEAN", *BY_HAND)
QEMU = "qemu-system-arm -machine mps2-an386 -display none -semihosting -icount 0 -kernel"
PRECISIONS = "float32", "float64"
STEPS, PERIOD, HEIGHT, POWER, EXPONENT = 100, 0.5, 1.8, -60.0, 2.0
POSITIONS = [[6.0 * i, 6.0 * j, 2.3] for i in range(4) for j in range(3)]
SENSORS = {
    "signal-strength": {"power": POWER, "exponent": EXPONENT, "noise_variance": 25.0},
    "range": {"noise_variance": 0.1},
}
CASES = [
    ("atc", "signal-strength", "random-walk", 2),  # as in the Bluetooth example
    ("atc", "range", "constant-velocity", 4),
    ("atc", "range", "constant-velocity", 6),
    ("isolated", "range", "constant-velocity", 4),
]


def scenario_of(strategy, sensor, motion, size, precision):
    return fadenet.Scenario(
        network={"nodes": len(POSITIONS), "positions": POSITIONS, "radius": 9},
        model={
            "kind": "state-space",
            "motion": {"kind": motion, "noise_density": 0.1 if size == 2 else 1e-3},
            "sensor": {"kind": sensor, "height": HEIGHT, **SENSORS[sensor]},
            "prior": {
                "mean": [9, 6] + [0] * (size - 2),
                "covariance": [4, 4] + [0.01] * (size - 2),
            },
        },
        estimators={
            "it": {"strategy": strategy, "rule": "extended-kalman", "measurements": "neighbours"}
        },
        simulation={"iterations": STEPS, "period": PERIOD, "precision": precision, "runs": 2},
    )


def settings(scenario, strategy, sensor):
    """The header from which the C written by hand takes its numbers."""
    node, readings = ExportedNode.of(scenario), fadenet.sample(scenario).reading.values
    real, model, wiring = node.real, node.program.plan.model, node.program.plan.wiring
    tick, single = Tick(0, 0.0, PERIOD), "f" * (real == np.float32)
    scalars = {"HEIGHT": HEIGHT, "POWER": POWER, "EXPONENT": EXPONENT}
    scalars["VARIANCE"] = SENSORS[sensor]["noise_variance"]
    defines = {name: number(real.type(x)) for name, x in scalars.items()} | {
        "NODES": len(POSITIONS),
        "SIZE": model.size,
        "STEPS": STEPS,
        "PERIOD": PERIOD,
        "RANGES": int(sensor == "range"),
        "COMBINES": int(strategy == "atc"),
        "SQRT": f"sqrt{single}",
        "LOG10": f"log10{single}",
    }
    arrays = {
        "readings": readings,
        "positions": POSITIONS,
        "transition": model.transition(tick),
        "motion_noise": model.move(tick).covariance(),
        "prior_mean": model.mean[0],
        "prior_covariance": model.covariance[0],
        **{x: getattr(wiring, x).values for x in ("starts", "senders", "weights", "own_weights")},
    }
    lines = ["#include <stdint.h>", f"typedef {type_name(real)} real;"]
    lines += [f"#define {name} {x}" for name, x in defines.items()]
    return "\n".join(lines + [constant_array(k, compact(x, real)) for k, x in arrays.items()])


def output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, input="")
    return [float(x) for x in (done.stdout + done.stderr).split()]


def on_this_computer(folder):
    for k, files in enumerate(CONTESTANTS):
        output(folder, "cc", "-O2", "-fno-math-errno", "race.c", *files, "-lm", "-o", f"{k}.out")
    turns = np.array([[output(folder, f"./{k}.out") for k in range(3)] for _ in range(5)])
    for other in turns[0, 1:]:  # all have done the same work
        np.testing.assert_allclose(other[1:], turns[0, 0, 1:], rtol=1e-3)
    return turns[..., 0].min(axis=0)


def on_the_board(folder, files):
    memory = "-Wl,--defsym=flash_bytes=0x100000,--defsym=ram_bytes=0x10000"
    options = *CORTEX_M4, "-O2", "-DON_BOARD", "-T", BOARD.with_suffix(".ld"), memory
    output(folder, COMPILER, *options, BOARD.with_suffix(".c"), "race.c", *files, "-lm")
    return output(folder, *QEMU.split(), "a.out")[0]


def rows():
    on_board = shutil.which(COMPILER) and shutil.which(QEMU.split()[0])
    for case, precision in itertools.product(CASES if shutil.which("cc") else (), PRECISIONS):
        strategy, sensor, _, size = case
        scenario = scenario_of(*case, precision)
        with tempfile.TemporaryDirectory() as name:
            fadenet.export(scenario, folder := Path(name))
            shutil.copytree(BASELINE, folder, dirs_exist_ok=True)
            (folder / "settings.h").write_text(settings(scenario, strategy, sensor))
            ours, usual, lean = on_this_computer(folder)
            what = f"`{strategy}`, `{sensor}`, {size} states, {precision}"
            yield speedup(f"{what} (lean: {lean / ours:.2f})", ours, usual, floor=2)
            if on_board and precision == "float32":
                ours, usual, lean = (on_the_board(folder, files) for files in CONTESTANTS)
                what = f"The same in instructions of a Cortex-M4 (lean: {lean / ours:.2f})"
                yield Row(what, f"{ours:,.0f}", f"{usual:,.0f}", usual / ours, "≥ 2")

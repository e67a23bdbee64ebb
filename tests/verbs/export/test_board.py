"""Exported nodes on an emulated Cortex-M4."""

import shutil
from pathlib import Path

import pytest
from exported import WARNINGS, build, run, write
from paths import ROOT, SHARED, needs_recordings
from table import estimator, scenario

import fadenet
from fadenet.verbs.export.footprint import COMPILER, CORTEX_M4, measure
from fadenet.verbs.export.outcome import FILES

pytestmark = pytest.mark.skipif(
    not (shutil.which(COMPILER) and shutil.which("qemu-system-arm")),
    reason="needs Debian's gcc-arm-none-eabi and qemu-system-arm",
)
BOARD = Path(__file__).with_name("board")
QEMU = "qemu-system-arm", "-machine", "mps2-an386", "-display", "none", "-semihosting", "-kernel"
MAIN = """#include "fadenet.h"
static fadenet_node node;
static fadenet_message message;
int main(void) { return fadenet_check(&node, &message); }
"""


def checked_on_the_board(folder, flash, ram):
    """The first vector that differs, and the bytes of stack. The board has only so much memory."""
    (folder / "main.c").write_text(MAIN)
    limits = f"-Wl,--defsym=flash_bytes={flash},--defsym=ram_bytes={ram}"
    files = "main.c", "fadenet.c", "fadenet_check.c", BOARD.with_suffix(".c")
    options = *CORTEX_M4, *WARNINGS, "-T", BOARD.with_suffix(".ld"), limits
    done = run(*QEMU, build(folder, COMPILER, *options, files=files), given="")
    return tuple(map(int, done.stderr.split()))


@needs_recordings
@pytest.mark.parametrize(("name", "precision"), [("atc", "float32"), ("atc-extended", "float64")])
def test_the_bluetooth_node_with_its_vectors_fits_16_kb_and_2_kb(name, precision, tmp_path):
    shutil.copy(SHARED / "data/ble/receivers.csv", tmp_path)
    case = fadenet.load(shutil.copy(ROOT / "src/fadenet/examples/bluetooth.toml", tmp_path))
    sources = write(case.replace({"simulation.precision": precision}), tmp_path, estimator=name)
    failed, stack = checked_on_the_board(tmp_path, 16 * 1024, 2 * 1024)
    assert not failed
    assert sources.state_bytes + stack < 1_800  # the stack has kept clear of the node
    reported = measure({name: (tmp_path / name).read_text() for name in FILES})
    assert sources.table_bytes < reported.flash < 16_000
    assert reported.stack == pytest.approx(stack, abs=160)  # less the check's and the board's own


def test_random_draws_and_swaps_need_no_64_bit_processor(tmp_path):
    write(scenario(estimator("particle", "random-exchange", textbook=True)), tmp_path)
    failed, _ = checked_on_the_board(tmp_path, 2**17, 2**16)
    assert not failed

"""The flash and the stack that an exported node takes on a Cortex-M4, which only a build tells."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

COMPILER = "arm-none-eabi-gcc"
CORTEX_M4 = (
    *("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-Os", "-fno-math-errno", "-nostartfiles", "--specs=nano.specs"),
)


class Footprint(NamedTuple):
    """In bytes. Without a build there are none, and `obstacle` says why."""

    flash: int | None = None  # code and tables, with what they need of libm and libgcc
    stack: int | None = None  # the frames of all its own functions together, so at most
    obstacle: str = ""


def measure(files: Mapping[str, str]) -> Footprint:
    if not shutil.which(COMPILER):
        return Footprint(obstacle=f"that needs {COMPILER} on the PATH")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text, encoding="ascii")

        def run(*command: str) -> str:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, check=True, text=True, errors="replace"
            )
            return done.stdout

        try:
            run(COMPILER, *CORTEX_M4, "-fstack-usage", "-c", "fadenet.c")
            run(COMPILER, *CORTEX_M4, "-Wl,-e,fadenet_start", "fadenet.o", "-lm", "-o", "node.elf")
            code, data, *_ = run("arm-none-eabi-size", "node.elf").splitlines()[1].split()
        except (OSError, subprocess.CalledProcessError) as error:
            problem = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[0]
            return Footprint(obstacle=f"{COMPILER} failed: {problem}")
        frames = (folder / "fadenet.su").read_text(encoding="ascii").splitlines()
    return Footprint(int(code) + int(data), sum(int(x.split("\t")[1]) for x in frames))

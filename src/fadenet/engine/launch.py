"""What to run a program for, and how that work is cut into calls of its kernel."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.engine.assembly import full_lanes, register_count
from fadenet.engine.kernel import Kernel
from fadenet.engine.storage import MOST_UNROLLED
from fadenet.engine.trace import Target
from fadenet.errors import InputError, require_choice

DEVICES = ("cpu", "cuda", "numpy")
MOST_STATE_BYTES = 8 << 30
CALL_SECONDS = 0.05  # between two chances to report progress or to stop


@dataclass(frozen=True)
class Launch:
    """How to run a program. `progress` is told each further fraction of the work that is done."""

    runs: int
    steps: int
    seed: int = 0
    device: str = "cpu"
    precision: str = "float64"
    threads: int | None = None
    lanes: int | None = None
    progress: Callable[[float], None] = lambda fraction: None
    first: int = 0  # the number of the first run, so that a study can be done in batches
    any_runs: bool = False  # the kernel must serve launches of other numbers of runs too

    def __post_init__(self) -> None:
        require_choice(self.device, DEVICES, "device")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"found {self.threads}; expected at least 1", "threads")

    @property
    def end(self) -> int:
        return self.first + self.runs

    def key(self) -> list[int]:
        words = np.random.SeedSequence(self.seed).generate_state(2, np.uint64)
        return [int(word) for word in words.view(np.int64)]

    def target(self, lanes: int | None = None) -> Target:
        if self.device == "cuda":
            return Target(1, self.precision, gpu=True)
        lanes = lanes or self.lanes or best_lanes(self.runs)
        padded = lanes > 1 and (self.any_runs or self.runs % lanes > 0)
        return Target(lanes, self.precision, padded=padded, draws_ahead=True)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


def best_lanes(runs: int, numbers: int = 0, sharing: bool = False) -> int:
    """How many runs to put side by side, for a loop that keeps so many `numbers` in registers.

    Two vectors of doubles hide each other's latency, and make draws at full width. One is better
    where two would spill badly or, if programs are `sharing` their draws, spill at all.
    """
    full, registers = full_lanes(), register_count()
    crowded = numbers <= MOST_UNROLLED and (numbers > 24 or (sharing and 2 * numbers >= registers))
    most = full // 2 if crowded else full if runs > 8 * cores() else 8
    return min(most, 1 << (runs - 1).bit_length())


def calls(blocks: range, steps: int, batching: bool) -> Iterator[tuple[int, int, int, int]]:
    """Cut the work into (first block, blocks, start, stop), each sized by the last one's time."""
    block, start, allowed = blocks.start, 0, 1.0
    while block < blocks.stop:
        whole = int(allowed // max(steps, 1)) if batching and not start else 0
        count = min(max(whole, 1), blocks.stop - block)
        stop = min(start + max(int(allowed), 1), steps)
        began = time.perf_counter()
        yield block, count, start, stop
        pace = count * (stop - start) / max(time.perf_counter() - began, 1e-6)
        allowed = min(64 * max(allowed, 1), pace * CALL_SECONDS)
        block, start = (block + count, 0) if stop == steps else (block, stop)


def fitting(kernel: Kernel, wanted: int, room: int) -> int:
    """How many of the wanted blocks of state fit in memory together."""
    if kernel.heap_bytes > room:
        raise InputError(
            f"the state of {kernel.target.block} runs needs {kernel.heap_bytes / 2**30:.1f} GiB, "
            f"and the limit is {room / 2**30:.0f} GiB; use fewer nodes, taps or particles"
        )
    return max(1, min(wanted, room // max(kernel.heap_bytes, 1)))

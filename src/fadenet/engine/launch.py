"""Running a program for many runs: on threads, on a GPU, or untraced."""

import functools
import operator
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from fadenet.engine.assembly import full_lanes
from fadenet.engine.device import CudaDevice
from fadenet.engine.kernel import Kernel, Program, buffers, compile_program, perform
from fadenet.engine.layout import Layout, aligned
from fadenet.engine.region import padded
from fadenet.engine.table import Accumulator
from fadenet.engine.trace import WARP, Target, Untraced, entered
from fadenet.errors import InputError, require_choice

DEVICES = ("cpu", "cuda", "numpy")
MOST_STATE_BYTES = 8 << 30
_CALL_SECONDS = 0.05  # between two chances to report progress or to stop
_LEAST_BLOCKS, _MOST_SHARES = 16, 16  # in a share, and for a thread
_MOST_WAITING_BYTES = 1 << 30  # of the shares' totals
_GPU_THREADS, _MOST_GPU_RUNS = 128, 1 << 20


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
    first: int = 0  # the number of the first run, so that a study can be done in pieces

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

    def target(self) -> Target:
        if self.device == "cuda":
            return Target(1, self.precision, gpu=True)
        return Target(self.lanes or best_lanes(self.runs), self.precision)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


def best_lanes(runs: int, light: bool = False) -> int:
    """How many runs to put side by side. A `light` program has registers to spare for more."""
    full = full_lanes()
    if light and runs >= 8 * full * cores():
        return 2 * full  # two independent chains of instructions hide each other's latency
    return min(full if runs > 8 * cores() else 8, 1 << (runs - 1).bit_length())


def _calls(blocks: range, steps: int, batching: bool) -> Iterator[tuple[int, int, int, int]]:
    """Cut the work into (first block, blocks, start, stop), each sized by the last one's time."""
    block, start, allowed = blocks.start, 0, 1.0
    while block < blocks.stop:
        whole = int(allowed // max(steps, 1)) if batching and not start else 0
        count = min(max(whole, 1), blocks.stop - block)
        stop = min(start + max(int(allowed), 1), steps)
        began = time.perf_counter()
        yield block, count, start, stop
        pace = count * (stop - start) / max(time.perf_counter() - began, 1e-6)
        allowed = min(64 * max(allowed, 1), pace * _CALL_SECONDS)
        block, start = (block + count, 0) if stop == steps else (block, stop)


def fitting(kernel: Kernel, wanted: int, room: int) -> int:
    """How many of the wanted blocks of state fit in memory together."""
    if kernel.heap_bytes > room:
        raise InputError(
            f"the state of {kernel.target.block} runs needs {kernel.heap_bytes / 2**30:.1f} GiB, "
            f"and the limit is {room / 2**30:.0f} GiB; use fewer nodes, taps or particles"
        )
    return max(1, min(wanted, room // max(kernel.heap_bytes, 1)))


def _results(futures: deque[Future[np.ndarray]]) -> Iterator[np.ndarray]:
    while futures:
        if wait([futures[0]], _CALL_SECONDS).done:  # an endless wait would miss some interrupts
            yield futures.popleft().result()


def _on_threads(kernel: Kernel, layout: Layout, launch: Launch) -> np.ndarray:
    lanes, key, stopping = kernel.target.lanes, launch.key(), threading.Event()
    blocks = -(-launch.runs // lanes)
    threads = fitting(kernel, min(launch.threads or cores(), blocks), MOST_STATE_BYTES)
    # With several shares a thread, a fast core takes over from a slow or busy one.
    most = min(blocks // _LEAST_BLOCKS, _MOST_WAITING_BYTES // max(layout.totals_bytes, 1))
    shares = threads * min(max(most // threads, 1), _MOST_SHARES) if threads > 1 else 1

    def work(share: int) -> np.ndarray:
        heap, totals = aligned(kernel.heap_bytes), aligned(layout.totals_bytes)
        pointers = [array.ctypes.data for array in (heap, totals, layout.tables)]
        mine = range(blocks * share // shares, blocks * (share + 1) // shares)
        for block, count, start, stop in _calls(mine, launch.steps, batching=True):
            if stopping.is_set():
                break
            kernel.code(
                *pointers,
                launch.first + block * lanes,
                count,
                launch.end,
                start,
                stop,
                launch.steps,
                *key,
            )
            launch.progress(count * (stop - start) / max(blocks * launch.steps, 1))
        return totals.view(float)

    if shares == 1:
        return work(0)
    with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
        try:  # added in order, so that the rounding is the same each time
            futures = deque(pool.submit(work, share) for share in range(shares))
            return functools.reduce(operator.iadd, _results(futures))
        finally:
            stopping.set()


def _on_gpu(
    kernel: Kernel, layouts: list[Layout], launch: Launch, share: float
) -> list[np.ndarray]:
    """The totals of several programs that share a kernel, and fill the card together.

    Each is this share of the work.
    """
    device, warps, found = CudaDevice(kernel.code), _GPU_THREADS // WARP, list[np.ndarray]()
    groups_wanted = -(-launch.runs // _GPU_THREADS)
    room = fitting(kernel, _MOST_GPU_RUNS // WARP, device.free_bytes() // 2) // warps or 1
    groups = min(groups_wanted, room)
    table_bytes, totals_bytes = (
        padded(max(sizes))
        for sizes in zip(*((len(x.tables), x.totals_bytes) for x in layouts), strict=True)
    )
    together = max(1, min(room // groups, device.free_bytes() // 4 // (table_bytes + totals_bytes)))
    batches, size = -(-groups_wanted // groups), groups * _GPU_THREADS
    for some in (layouts[k : k + together] for k in range(0, len(layouts), together)):
        packed = np.zeros((len(some), table_bytes), np.uint8)
        for row, layout in zip(packed, some, strict=True):
            row[: len(layout.tables)] = layout.tables
        heap = device.zeros(len(some) * groups * warps * kernel.heap_bytes)
        memories = heap, device.zeros(len(some) * totals_bytes), device.upload(packed)
        strides = kernel.heap_bytes, totals_bytes, table_bytes
        for batch, _, start, stop in _calls(range(batches), launch.steps, batching=False):
            numbers = launch.first + batch * size, 1, launch.end, start, stop, launch.steps
            grid = min(groups, groups_wanted - batch * groups), len(some)
            device.call(
                grid, _GPU_THREADS, *memories, *map(np.int64, (*numbers, *launch.key(), *strides))
            )
            launch.progress(share * len(some) * (stop - start) / max(batches * launch.steps, 1))
        found.extend(device.download(memories[1]).reshape(len(some), -1))
    return found


def _untraced(program: Program, launch: Launch) -> dict[Accumulator, np.ndarray]:
    totals = {b: np.zeros(b.shape) for b in buffers(program) if isinstance(b, Accumulator)}
    key = tuple(np.array(launch.key()).view(np.uint64))
    for run in range(launch.first, launch.end):
        with entered(Untraced(np.uint64(run), key, {id(b): sums for b, sums in totals.items()})):
            perform(program, 0, launch.steps, launch.steps)
        launch.progress(1 / launch.runs)
    return totals


def execute(program: Program, launch: Launch) -> dict[Accumulator, np.ndarray]:
    """Run the program, and return what its totals hold."""
    if launch.device == "numpy":
        return _untraced(program, launch)
    if launch.device == "cuda":
        return execute_on_gpu([program], launch)[0]
    kernel = compile_program(program, launch.target())
    layout = Layout(program, launch.precision, borrow=True)
    return layout.unpack(_on_threads(kernel, layout, launch))


def execute_on_gpu(
    programs: Sequence[Program], launch: Launch
) -> list[dict[Accumulator, np.ndarray]]:
    """`execute` for several programs. Those that differ only in their tables run at once."""
    layouts = [Layout(program, launch.precision) for program in programs]
    alike: dict[Kernel, list[Layout]] = {}
    for program, layout in zip(programs, layouts, strict=True):
        alike.setdefault(compile_program(program, launch.target()), []).append(layout)
    totals: dict[Layout, np.ndarray] = {}
    for kernel, group in alike.items():
        found = _on_gpu(kernel, group, launch, share=1 / len(programs))
        totals.update(zip(group, found, strict=True))
    return [layout.unpack(totals[layout]) for layout in layouts]

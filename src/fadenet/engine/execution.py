"""Running programs for many runs: on threads, on a GPU, or untraced."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fadenet.engine.device import CudaDevice
from fadenet.engine.kernel import Kernel, Program, buffers, compile_programs, perform
from fadenet.engine.launch import Launch, calls, fitting
from fadenet.engine.layout import Layout
from fadenet.engine.region import padded
from fadenet.engine.table import Accumulator
from fadenet.engine.threads import on_threads
from fadenet.engine.trace import WARP, Untraced, entered

Totals = dict[Accumulator, np.ndarray]
_GPU_THREADS, _MOST_GPU_RUNS = 128, 1 << 20
_MOST_TOGETHER, _MOST_BYTES_TOGETHER = 32, 1 << 28  # programs on a thread; their state and totals


def _on_gpu(kernel: Kernel, layouts: list[Layout], launch: Launch) -> list[np.ndarray]:
    """The totals of several programs that share a kernel, and fill the card together."""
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
        for batch, _, start, stop in calls(range(batches), launch.steps, batching=False):
            numbers = launch.first + batch * size, 1, launch.end, start, stop, launch.steps
            grid = min(groups, groups_wanted - batch * groups), len(some)
            device.call(
                grid, _GPU_THREADS, *memories, *map(np.int64, (*numbers, *launch.key(), *strides))
            )
            launch.progress(
                len(some) / len(layouts) * (stop - start) / max(batches * launch.steps, 1)
            )
        found.extend(device.download(memories[1]).reshape(len(some), -1))
    return found


def _untraced(program: Program, launch: Launch) -> Totals:
    totals = {b: np.zeros(b.shape) for b in buffers(program) if isinstance(b, Accumulator)}
    key = tuple(np.array(launch.key()).view(np.uint64))
    for run in range(launch.first, launch.end):
        with entered(Untraced(np.uint64(run), key, {id(b): sums for b, sums in totals.items()})):
            perform(program, 0, launch.steps, launch.steps)
        launch.progress(1 / launch.runs)
    return totals


def _groups(kernels: list[Kernel], layouts: list[Layout]) -> Iterator[list[int]]:
    """The programs that run together. On a GPU they have one kernel; else they share draws."""
    alike: dict[object, list[int]] = {}
    for k, kernel in enumerate(kernels):
        alike.setdefault(kernel if kernel.target.gpu else kernel.target, []).append(k)
    for members in alike.values():
        size = max(kernels[k].heap_bytes + layouts[k].totals_bytes for k in members)
        most = min(max(_MOST_BYTES_TOGETHER // max(size, 1), 1), _MOST_TOGETHER)
        most = len(members) if kernels[members[0]].target.gpu else most
        yield from (members[k : k + most] for k in range(0, len(members), most))


def execute_together(
    programs: Sequence[Program], launch: Launch, lanes: Sequence[int] | None = None
) -> list[Totals]:
    """Run each program, with its own `lanes` if those are given, and return what its totals hold.

    Each gives what it would alone. On a CPU, the draws that they have in common are made once. On a
    GPU, those that differ only in their tables run at once.
    """

    def part(count: int) -> Launch:
        return replace(launch, progress=lambda x: launch.progress(x * count / len(programs)))

    if launch.device == "numpy":
        return [_untraced(program, part(1)) for program in programs]
    targets = list(map(launch.target, lanes)) if lanes else [launch.target()] * len(programs)
    kernels, gpu = compile_programs(programs, targets), launch.device == "cuda"
    layouts = [Layout(program, launch.precision, borrow=not gpu) for program in programs]
    totals: dict[int, np.ndarray] = {}
    for group in _groups(kernels, layouts):
        codes, places = [kernels[k] for k in group], [layouts[k] for k in group]
        if gpu:
            found = _on_gpu(codes[0], places, part(len(group)))
        else:
            found = on_threads(codes, places, part(len(group)))
        totals.update(zip(group, found, strict=True))
    return [layout.unpack(totals[k]) for k, layout in enumerate(layouts)]


def execute(program: Program, launch: Launch) -> Totals:
    """Run the program, and return what its totals hold."""
    return execute_together([program], launch)[0]

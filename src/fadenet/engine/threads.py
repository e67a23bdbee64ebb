"""Running kernels on the processor's cores. Several take turns, so that they can share draws."""

import functools
import itertools
import operator
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from fadenet.engine import flow
from fadenet.engine.assembly import TracedModule, assemble, function
from fadenet.engine.buffer import Memo, address_of, call
from fadenet.engine.kernel import Kernel
from fadenet.engine.launch import CALL_SECONDS, MOST_STATE_BYTES, Launch, calls, cores, fitting
from fadenet.engine.layout import Layout
from fadenet.engine.region import Cell, Region, aligned, padded
from fadenet.engine.scalar import lower, select
from fadenet.engine.trace import POINTER, Target

_LEAST_BLOCKS, _MOST_SHARES = 16, 16  # in a share, and for a thread
_MOST_WAITING_BYTES = 1 << 30  # of the shares' totals


@functools.cache
def _in_turns() -> Any:
    """A C function that is called as a kernel is, and calls several for a few steps each in turn.

    In place of a heap it takes a list of words: how many kernels, their lanes, the steps of a turn,
    and then the addresses of each kernel, its heap, its totals and its tables.
    """
    with function(Target()) as (trace, (words, _, _), numbers):
        first, blocks, runs, start, stop, *rest = numbers
        listed = Region(words, flow.INDEX, shared=True)
        count, lanes, turn = map(listed.load, range(3))
        for block in flow.count(0, blocks):
            reached = Cell(flow.INDEX, start, "shared")
            for _ in flow.repeat(lambda: reached.get() < stop):  # noqa: B023
                end = select(reached.get() + turn < stop, reached.get() + turn, stop)
                given = first + block * lanes, 1, runs, reached.get(), end, *rest
                for k in flow.count(0, count):
                    addresses = (listed.load(4 * k, 3 + x).ir for x in range(4))
                    pointers = (trace.builder.inttoptr(x, POINTER) for x in addresses)
                    call(*pointers, *(lower(x, flow.INDEX) for x in given))
                reached.set(end)
    return assemble(TracedModule.of(trace))


def _side_by_side(memory: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    starts = itertools.accumulate(map(padded, sizes), initial=0)
    return [memory[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def _results(futures: deque[Future[np.ndarray]]) -> Iterator[np.ndarray]:
    while futures:
        if wait([futures[0]], CALL_SECONDS).done:  # an endless wait would miss some interrupts
            yield futures.popleft().result()


def on_threads(kernels: list[Kernel], layouts: list[Layout], launch: Launch) -> list[np.ndarray]:
    """The bytes of each kernel's totals. They must all have one target."""
    lanes, key, stopping = kernels[0].target.lanes, launch.key(), threading.Event()
    blocks, sizes = -(-launch.runs // lanes), [layout.totals_bytes for layout in layouts]
    wanted, room = min(launch.threads or cores(), blocks), MOST_STATE_BYTES // len(kernels)
    threads, size = min(fitting(x, wanted, room) for x in kernels), sum(map(padded, sizes))
    # With several shares a thread, a fast core takes over from a slow or busy one.
    most = min(blocks // _LEAST_BLOCKS, _MOST_WAITING_BYTES // max(size, 1))
    shares = threads * min(max(most // threads, 1), _MOST_SHARES) if threads > 1 else 1
    in_turns = _in_turns() if len(kernels) > 1 else None

    def work(share: int) -> np.ndarray:
        memo, totals, steps = Memo(lanes, used=bool(in_turns)), aligned(size), 0
        heaps, words = [aligned(kernel.heap_bytes) for kernel in kernels], [len(kernels), lanes, 1]
        places = zip(kernels, heaps, _side_by_side(totals, sizes), layouts, strict=True)
        for kernel, heap, sums, layout in places:
            memo.enter_in(heap, kernel.refillers)
            words += [
                address_of(kernel.code),
                *(x.ctypes.data for x in (heap, sums, layout.tables)),
            ]
        listed = np.array(words, np.uint64)
        pointers = [listed.ctypes.data, 0, 0] if in_turns else words[4:]
        mine = range(blocks * share // shares, blocks * (share + 1) // shares)
        for block, count, start, stop in calls(mine, launch.steps, batching=True):
            if stopping.is_set():
                break
            numbers = launch.first + block * lanes, count, launch.end, start, stop, launch.steps
            (in_turns or kernels[0].code)(*pointers, *numbers, *key)
            if in_turns:
                listed[2] = memo.steps_that_fit(steps := steps + count * (stop - start))
            launch.progress(count * (stop - start) / max(blocks * launch.steps, 1))
        return totals.view(float)

    if shares == 1:
        return _side_by_side(work(0).view(np.uint8), sizes)
    with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
        try:  # added in order, so that the rounding is the same each time
            futures = deque(pool.submit(work, share) for share in range(shares))
            total = functools.reduce(operator.iadd, _results(futures))
        finally:
            stopping.set()
    return _side_by_side(total.view(np.uint8), sizes)

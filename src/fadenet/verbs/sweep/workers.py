"""Who runs the batches on this machine: threads, or a GPU."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from fadenet.engine.launch import MOST_STATE_BYTES, cores, fitting
from fadenet.verbs.sweep.batches import GPU_RUNS, Batch, run_together

Done = Generator[tuple[Any, Any], None, None]  # each job with its result, in the order given
SHARING = 20  # estimators, over the points whose batches are handed out side by side
_GPU_ROWS = 1 << 21  # nodes and iterations, over all the points that are in memory together


def in_order(jobs: Iterable[Any], submit: Callable[[Any], Any], room: Callable[[], int]) -> Done:
    """Keep at most `room()` jobs in flight, so that memory does not grow with their number."""
    flying: collections.deque[tuple[Any, Any]] = collections.deque()

    def land() -> tuple[Any, Any]:
        result = flying[0][1].result()
        return flying.popleft()[0], result

    try:
        for job in jobs:
            flying.append((job, submit(job)))
            while len(flying) >= room():
                # In bursts, the caller's Python finds its caches warm, and is twice as fast.
                burst = max(len(flying) // 3, 1)
                flying[burst - 1][1].result()
                yield from (land() for _ in range(burst))
        while flying:
            yield land()
    finally:
        for _, future in flying:
            future.cancel()


def one_by_one(jobs: Iterable[Callable[[], Any]]) -> Done:
    return ((job, job()) for job in jobs)


def _alike(batches: Iterable[Batch], most: Callable[[Batch], int]) -> Iterator[list[Batch]]:
    """Neighbours that can run together, in groups of at `most` so many. That changes no result."""
    for _, alike in itertools.groupby(batches, Batch.draws):
        for first in alike:
            yield [first, *itertools.islice(alike, max(most(first) - 1, 0))]  # noqa: B031


def on_threads(batches: Iterable[Batch], threads: int | None) -> Done:
    """A few batches to a thread, on as many threads as have room for their state."""
    wanted, stopping, room = threads or cores(), threading.Event(), 1

    def heed(fraction: float) -> None:
        if stopping.is_set():
            raise CancelledError

    def most(batch: Batch) -> int:
        """So many that they share most of their draws, if that leaves each thread two jobs."""
        jobs = 2 * wanted if wanted > 1 else 1
        return min(batch.total // (batch.runs * jobs), SHARING // len(batch.experiment.programs))

    def submit(group: list[Batch]) -> Any:
        nonlocal room
        kernels = [kernel for batch in group for kernel in batch.kernels()]
        fit = min(fitting(kernel, wanted, MOST_STATE_BYTES) for kernel in kernels)
        room = fit if fit < wanted else max(group[0].queue() // len(group), 2) * wanted
        return pool.submit(run_together, group, heed)

    with ThreadPoolExecutor(wanted) as pool:
        try:
            with contextlib.closing(in_order(_alike(batches, most), submit, lambda: room)) as done:
                for group, sums in done:
                    yield from zip(group, sums, strict=True)
        finally:
            stopping.set()


def on_gpu(batches: Iterable[Batch]) -> Done:
    """Neighbouring points with the same runs fill the card together."""

    def most(batch: Batch) -> int:
        scenario = batch.experiment.scenario
        rows = scenario.network.count + scenario.simulation.iterations
        return min(4 * GPU_RUNS // batch.runs, _GPU_ROWS // rows)

    for group in _alike(batches, most):
        yield from zip(group, run_together(group), strict=True)

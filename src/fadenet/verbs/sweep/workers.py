"""Who runs the pieces on this machine: threads, or a GPU."""

import collections
import itertools
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from fadenet.engine import execute_on_gpu
from fadenet.engine.launch import MOST_STATE_BYTES, cores, fitting
from fadenet.verbs.sweep.batches import GPU_RUNS, Batch, Sums, totals

Done = Generator[tuple[Any, Any], None, None]  # each job with its result, in the order given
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


def on_threads(batches: Iterable[Batch], threads: int | None) -> Done:
    """A piece to a thread, on as many threads as have room for their state."""
    wanted, stopping = threads or cores(), threading.Event()
    room, seen, kernels = 1, -1, list[Any]()

    def heed(fraction: float) -> None:
        if stopping.is_set():
            raise CancelledError

    def submit(batch: Batch) -> Any:
        nonlocal room, seen, kernels
        if batch.point != seen:
            kernels = batch.kernels(known=kernels)
            fit = min(fitting(kernel, wanted, MOST_STATE_BYTES) for kernel in kernels)
            room, seen = fit if fit < wanted else batch.queue() * wanted, batch.point
        return pool.submit(batch, heed)

    with ThreadPoolExecutor(wanted) as pool:
        try:
            yield from in_order(batches, submit, lambda: room)
        finally:
            stopping.set()


def on_gpu(batches: Iterable[Batch]) -> Done:
    """Neighbouring points with the same runs fill the card together."""

    def runs_of(batch: Batch) -> tuple[Any, ...]:
        settings = batch.experiment.scenario.simulation
        size = batch.experiment.scenario.network.count + settings.iterations
        return batch.runs, size, batch.first, settings.iterations, settings.seed

    for (runs, size, *_), alike in itertools.groupby(batches, runs_of):
        together = max(min(4 * GPU_RUNS // runs, _GPU_ROWS // size), 1)
        while group := list(itertools.islice(alike, together)):
            programs = [p for batch in group for p in batch.experiment.programs.values()]
            found = iter(execute_on_gpu(programs, *group[0].launches(programs[0])))
            for batch in group:
                pairs = zip(batch.experiment.programs.values(), found, strict=False)
                sums: Sums = [[held[part] for part in totals(program)] for program, held in pairs]
                yield batch, sums

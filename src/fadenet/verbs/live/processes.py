"""Child processes that cannot outlive their parent, and arrays that they share with it."""

import contextlib
import math
import mmap
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fadenet.errors import InputError

_WATCH_SECONDS = 0.2


class NodeFailure(RuntimeError):
    """A node's process ended, and the others cannot go on without it."""


def require_unix() -> None:
    if sys.platform == "win32":
        raise InputError("live nodes need Linux or macOS; on Windows, use WSL")


def shared(shape: tuple[int, ...], fill: float = 0.0) -> np.ndarray:
    """An array that processes which are started later write to together."""
    array = np.ndarray(shape, float, mmap.mmap(-1, 8 * max(math.prod(shape), 1)))
    array.fill(fill)
    return array


def _child(work: Callable[[int], None], index: int, parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:  # an orphan gets another, however its own has ended
            time.sleep(_WATCH_SECONDS)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    work(index)


@contextlib.contextmanager
def children(work: Callable[[int], None], count: int) -> Iterator[list[Any]]:
    """Runs work(k) in a process for each k, until the block ends.

    They are forks, which share the compiled code. So call this only in a `fresh_interpreter`.
    """
    context, started = multiprocessing.get_context("fork"), list[Any]()
    try:
        for index in range(count):
            process = context.Process(target=_child, args=(work, index, os.getpid()))
            process.start()
            started.append(process)
        yield started
    finally:
        for process in started:
            process.kill()
        for process in started:
            process.join()
            process.close()

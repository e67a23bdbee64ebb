"""Other processes that draw figures, while this one simulates and writes the other files.

Matplotlib takes a third of a second to import and a tenth for a figure, and holds the interpreter
all the while, so threads would gain nothing. The processes are fresh ones on every platform.
They get only arrays and fadenet's own functions, so they never import a user's code.

They are a speed-up alone: whatever they do not finish, for any reason, the caller draws itself,
and so meets any error with its true cause. This module imports nothing heavy, so that they can be
started first of all.
"""

import contextlib
import gc
import json
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self

from fadenet.report.page import Page, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing = Callable[[], "Figure"]  # a `functools.partial` of a function and plain data
_MOST = 3  # more would each take longer to start than to draw their share


def usable_cores() -> int:
    """As the engine counts them, which takes too long to import."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


def _render(drawing: Drawing, page: Page, stem: Path) -> None:
    with page.applied():
        save_figure(drawing(), stem)


def serve() -> None:
    """Render each job on standard input, and answer with a line that lists its warnings."""
    gc.disable()  # it lives for a few figures
    import matplotlib.backends.backend_agg
    import matplotlib.backends.backend_pdf  # noqa: F401

    with contextlib.suppress(EOFError):
        while True:
            with warnings.catch_warnings(record=True) as caught:
                _render(*pickle.load(sys.stdin.buffer))
            print(json.dumps([str(warning.message) for warning in caught]), flush=True)
    os._exit(0)  # the caller waits, and tearing the libraries down takes a while


class _Renderer:
    """One process. A thread feeds it, so that the caller never waits for it to read."""

    def __init__(self) -> None:
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # where Ctrl-C would put a traceback
            env=os.environ | environment,
        )
        assert self._process.stdin and self._process.stdout
        self._jobs, self._answers = self._process.stdin, self._process.stdout
        self._feeder, self._sent = ThreadPoolExecutor(1), list[Path]()

    def send(self, drawing: Drawing, page: Page, stem: Path) -> None:
        self._feeder.submit(self._jobs.write, pickle.dumps((drawing, page, stem)))
        self._feeder.submit(self._jobs.flush)
        self._sent.append(stem)

    def finished(self) -> list[Path]:
        """Wait for it to end. It answers in order, so these are the first so many that it got."""
        self._feeder.submit(self._jobs.close)
        answers = self._answers.read().split(b"\n")[:-1]
        try:
            notes = [note for answer in answers for note in json.loads(answer)]
        except ValueError:  # something else printed there, such as a sitecustomize
            return []
        for note in dict.fromkeys(notes):
            warnings.warn(note, stacklevel=1)
        return self._sent[: len(answers)]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._feeder.shutdown(cancel_futures=True)
        self._answers.close()
        with contextlib.suppress(OSError):  # of what it did not read
            self._jobs.close()


class Renderers:
    """Takes drawings, and has them all on disk once `finish` returns. Leaving a block stops it."""

    def __init__(self, processes: int = 0) -> None:
        self._running: list[_Renderer] = []
        self._waiting: dict[Path, tuple[Drawing, Page]] = {}
        with contextlib.suppress(OSError):  # as under a limit on processes
            for _ in range(processes):
                self._running.append(_Renderer())

    @classmethod
    def started(cls, threads: int | None) -> Self:
        """With a process for each further core that the command may use.

        Where Matplotlib is imported already there are none, as its settings may have been changed.
        """
        spare = min(threads or usable_cores(), usable_cores()) - 1
        return cls(0 if "matplotlib" in sys.modules else min(spare, _MOST))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def submit(self, drawing: Drawing, page: Page, stem: Path) -> None:
        self._waiting[stem] = drawing, page
        if self._running:
            self._running[len(self._waiting) % len(self._running)].send(drawing, page, stem)

    def finish(self) -> None:
        for renderer in self._running:
            for stem in renderer.finished():
                del self._waiting[stem]
        self.stop()
        for stem in list(self._waiting):
            _render(*self._waiting.pop(stem), stem)

    def stop(self) -> None:
        """After this, no other process writes anything."""
        while self._running:
            self._running.pop().stop()

"""A fresh Python, which can fork safely, and the news that it sends back.

The caller's process may have threads, whose locks a fork would inherit held. multiprocessing's
own safe start methods import the user's script again, and cannot find a notebook's classes.
"""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Callable, Generator, Iterator
from typing import Any, BinaryIO

from fadenet.errors import InputError
from fadenet.parts.packing import packer
from fadenet.verbs.live.processes import NodeFailure

Work = Callable[[], Generator[Any, None, None]]

# Ctrl-C is for the caller to handle, from the first moment.
_SCRIPT = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"from {__name__} import serve; serve()"
)
_THREAD_POOLS = ("OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "VECLIB_MAXIMUM")


class Crash(RuntimeError):
    """The work failed in a way that was not foreseen. The message is its traceback."""


def _news(incoming: BinaryIO) -> Generator[tuple[Any, Exception | None], None, None]:
    """Each item of the work, and then how it ended."""
    try:
        with contextlib.closing(pickle.load(incoming)()) as items:
            yield from ((item, None) for item in items)
    except Exception as error:
        foreseen = type(error) in (InputError, NodeFailure)
        yield None, error if foreseen else Crash(traceback.format_exc())
    else:
        yield None, StopIteration()


def serve() -> None:
    """It ends on SIGTERM, or when an item finds that the caller has gone."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (
        contextlib.suppress(ConnectionError, SystemExit),
        socket.socket(fileno=int(sys.argv[1])) as line,
        line.makefile("rb") as incoming,
        contextlib.closing(_news(incoming)) as news,
    ):
        for item in news:
            line.sendall(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
            if not incoming.read(1):  # each is answered, or a slow caller would get stale news
                break
    sys.stdout.flush()
    os._exit(0)  # the caller waits for this, and tearing the libraries down takes a while


def _perform(line: socket.socket, work: Work) -> Iterator[Any]:
    try:
        line.sendall(packer("the nodes")(work))
        with line.makefile("rb") as incoming:
            item, end = pickle.load(incoming)
            while end is None:
                yield item
                line.sendall(b"\n")
                item, end = pickle.load(incoming)
    except (ConnectionError, EOFError, pickle.UnpicklingError):
        raise NodeFailure("the process that runs the nodes has ended") from None
    if not isinstance(end, StopIteration):
        raise end


@contextlib.contextmanager
def fresh_interpreter() -> Iterator[Callable[[Work], Iterator[Any]]]:
    """What runs one generator function there, and yields its items here.

    Its imports begin at once, beside whatever the block does first.
    """
    environment = os.environ | {f"{pool}_THREADS": "1" for pool in _THREAD_POOLS}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)  # whatever the user's default timeout
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SCRIPT, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env=environment,
                pass_fds=[theirs.fileno()],
            )
        try:
            yield lambda work: _perform(ours, work)
        finally:
            process.terminate()  # first, or it could cut short the tidying that EOF starts
            with contextlib.suppress(OSError):  # which macOS raises if the other end has closed
                ours.shutdown(socket.SHUT_RDWR)
            process.wait()

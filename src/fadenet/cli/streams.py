"""Standard output and error that are full, closed, or unable to encode a character."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from fadenet.cli.failures import BAD_INPUT
from fadenet.errors import with_remedy

UNREAD = 1  # the exit status when the output's reader has gone
_READER_GONE = errno.EPIPE, errno.EINVAL  # the second is Windows' word for it


class _Watched:
    """A text stream that notes a failure to write, in place of raising it in the midst of work."""

    def __init__(self, stream: TextIO | None) -> None:
        if stream is None:  # it was closed from the start. Every write to this one fails too
            stream = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self.failure = error
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self.failure = error

    def finish(self) -> None:
        """Write what is left or, failing that, drop it, as Python would fail on it at its exit."""
        self.flush()
        if self.failure:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def _end_for(failure: OSError) -> None:
    if failure.errno in _READER_GONE:  # as `head` does once it has enough, which needs no word
        sys.exit(UNREAD)
    closed = "it is closed; send it to a terminal or a file"
    reason = closed if failure.errno == errno.EBADF else with_remedy(failure)
    print(f"fadenet: cannot write standard output: {reason}", file=sys.stderr)
    sys.exit(BAD_INPUT)


@contextlib.contextmanager
def watched_streams() -> Iterator[None]:
    """Wraps the whole program. Lost output is a failure, and a lost message stops nothing."""
    output: Any = _Watched(sys.stdout)
    errors: Any = _Watched(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            yield
        finally:
            output.finish()
            try:
                if output.failure:
                    _end_for(output.failure)
            finally:
                errors.finish()

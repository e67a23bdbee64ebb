"""Standard output or error that can neither hold a node up nor end it."""

import queue
import select
import threading
import time
from collections.abc import Iterator
from typing import Any

_MOST_WAITING = 16 << 20  # bytes
_REST_SECONDS, _RETRY_SECONDS, _STUCK_SECONDS = 0.005, 0.2, 10.0


class Outlet:
    """A text stream whose lines a thread writes, whole and in order.

    They wait in memory while the reader is slow or the disk is full. Beyond `_MOST_WAITING`, new
    ones are dropped.
    """

    def __init__(self, stream: Any) -> None:
        stream.flush()
        self._encoding = stream.encoding
        # Below the buffer, which would keep what failed, and fail on it again as Python ends.
        self._file = getattr(stream.buffer, "raw", stream.buffer)
        self._lines = queue.SimpleQueue[bytes]()
        self._begun, self._closing = "", threading.Event()
        # Each of these is changed by one thread only.
        self._given = self._given_bytes = self._written = self._written_bytes = 0
        self._dropping, self._busy_since = False, 0.0
        self.error: OSError | None = None  # of the last attempt
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        self._begun += text
        if text.endswith("\n"):
            line, self._begun = self._begun.encode(self._encoding, "backslashreplace"), ""
            self._given += line.count(b"\n")
            self._dropping = self._given_bytes - self._written_bytes > _MOST_WAITING
            if not self._dropping:
                self._given_bytes += len(line)
                self._lines.put(line)
        return len(text)

    def flush(self) -> None: ...

    def _send(self, rest: bytes) -> bool:
        """Whether all was written. It gives up only when closing."""
        while rest:
            last_chance = self._closing.is_set()
            try:
                count, self.error = self._file.write(rest), None
            except OSError as error:
                count, self.error = 0, error
                if last_chance:
                    return False
            if count:
                rest = rest[count:]
            elif self.error:
                self._closing.wait(_RETRY_SECONDS)
            else:  # a pipe that someone has set not to block
                time.sleep(_RETRY_SECONDS)
        return True

    def _batches(self) -> Iterator[bytes]:
        """Lines that come fast go together, since waking this thread for each slows the node."""
        batch = b""
        while line := self._lines.get():
            if batch and len(batch) + len(line) > select.PIPE_BUF:  # a pipe takes so much whole
                yield batch
                batch = b""
            batch += line
            if self._lines.empty():
                yield batch
                batch = b""
                time.sleep(_REST_SECONDS)
        yield batch

    def _work(self) -> None:
        for batch in self._batches():
            self._busy_since = time.monotonic()
            if not self._send(batch):
                return
            self._written += batch.count(b"\n")
            self._written_bytes, self._busy_since = self._written_bytes + len(batch), 0.0

    @property
    def unwritten(self) -> int:
        """How many lines are waiting, or were dropped."""
        return self._given - self._written

    def trouble(self) -> str | None:
        """The end of a sentence about this stream, if its lines do not get out."""
        if self._dropping:
            return f"is {_MOST_WAITING >> 20} MiB behind, so new lines are dropped"
        if error := self.error:
            return f"cannot be written ({error.strerror}), so its lines wait; free some space"
        if (since := self._busy_since) and time.monotonic() > since + _STUCK_SECONDS:
            return "is not being read, so its lines wait; read it, or send it to a file"
        return None

    def close(self, patience: float | None) -> None:
        """Wait so many seconds, or without end, for a reader to take the rest."""
        self._closing.set()
        self._lines.put(b"")
        self._thread.join(patience)

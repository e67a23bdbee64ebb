"""Lines from a pipe, a file or a serial port, on any system."""

import io
import queue
import threading
from typing import BinaryIO

import webencodings

from fadenet.logs.read_report import LONGEST_LINE

_CHUNK, _MOST_CHUNKS = 1 << 16, 16  # bytes; and chunks that wait, or are taken at a time


class Source:
    """A thread does the reading, since only that can be done with a time limit everywhere."""

    def __init__(self, file: BinaryIO, encoding: str | None) -> None:
        self._chunks = queue.Queue[bytes](_MOST_CHUNKS)
        self._decoder = webencodings.IncrementalDecoder(encoding or "utf-8")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._begun = ""
        self.ended = False
        self.failure: OSError | None = None  # with which it ended, as when a port is unplugged
        # Below the buffer, whose lock a thread must not hold as Python ends.
        threading.Thread(target=self._work, args=[getattr(file, "raw", file)], daemon=True).start()

    def _work(self, file: BinaryIO) -> None:
        try:
            while chunk := file.read(_CHUNK):
                self._chunks.put(chunk)
        except OSError as error:
            self.failure = error
        self._chunks.put(b"")

    @property
    def is_dry(self) -> bool:
        return self._chunks.empty()

    def take(self, patience: float) -> list[bytes]:
        """The whole lines that have come, in UTF-8. If there are none, it waits so many seconds."""
        try:
            chunks = [self._chunks.get(timeout=patience)]
        except queue.Empty:
            return []
        while len(chunks) < _MOST_CHUNKS and not self.is_dry:
            chunks.append(self._chunks.get())
        self.ended = not chunks[-1]
        text = self._decoder.decode(b"".join(chunks), self.ended)
        *lines, begun = (self._begun + self._newlines.decode(text, self.ended)).split("\n")
        self._begun = begun[:LONGEST_LINE]  # what is cut cannot be read, and is told of then
        return [
            f"{line}\n".encode() for line in ([*lines, begun] if self.ended and begun else lines)
        ]

"""Whole lines from a pipe or a growing file, without ever waiting for one."""

import contextlib
import os
import select
import stat
from pathlib import Path

from fadenet.logs.read_report import LONGEST_LINE

_CHUNK, _MOST_SKIPPED = 1 << 16, 256  # bytes, and chunks
_WITNESS = 256  # bytes before a place in a file, which show that it is still the same file


class Lines:
    """A file that is emptied is read again from its start. So is a new one at `path`."""

    def __init__(self, descriptor: int, path: Path | None = None) -> None:
        self._descriptor, self._path = descriptor, path
        self.stopped = ""  # why no more can be read, if that is so
        self.files = 0  # how often it has begun anew
        self._begin()

    def _begin(self) -> None:
        mode = os.fstat(self._descriptor).st_mode
        self.is_file = stat.S_ISREG(mode)
        self._had_writer = stat.S_ISFIFO(mode) and not self._path
        self._buffer, self._read_last, self._dropping = bytearray(), b"", False
        # After the last line that was handed out, and the bytes before that place.
        self.position = os.lseek(self._descriptor, 0, os.SEEK_CUR) if self.is_file else 0
        self.witness, self.number = b"", 0
        self.overlong = False  # whether that line has lost its beginning

    def _holds(self, witness: bytes, position: int) -> bool:
        start = position - len(witness)
        return start >= 0 and os.pread(self._descriptor, len(witness), start) == witness

    def seek(self, position: int, witness: bytes) -> bool:
        """Go on from there, if this is a file that has these bytes before it."""
        if found := self.is_file and self._holds(witness, position):
            self.position = os.lseek(self._descriptor, position, os.SEEK_SET)
            self.witness = self._read_last = witness
        return found

    def at(self, position: int, length: int) -> bytes:
        """A line of a file that has been read before."""
        return os.pread(self._descriptor, length, position)

    def _reopen(self) -> None:
        """Turn to a new file of the same name, once its writer has."""
        with contextlib.suppress(OSError):  # between the two files, there is none
            new = self._path and self._path.stat()
            if not new or os.path.samestat(new, os.fstat(self._descriptor)):
                return
            if self._path and (new.st_size or not stat.S_ISREG(new.st_mode)):
                opened = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
                os.dup2(opened, self._descriptor, inheritable=False)
                os.close(opened)
                self.files += 1
                self._begin()

    def _read(self) -> bytes:
        if self.is_file and not self._holds(self._read_last, self.position + len(self._buffer)):
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            self.files += 1
            self._begin()
            return b""
        return os.read(self._descriptor, _CHUNK)

    def _fill(self) -> bool:
        """Whether more has come."""
        if not select.select([self._descriptor], [], [], 0)[0]:
            return False
        try:
            chunk = self._read()
            ended = not chunk and self._had_writer and not self.is_file
            self.stopped = "has ended" if ended else ""
        except BlockingIOError:
            return False
        except OSError as error:
            chunk, self.stopped = b"", f"cannot be read ({error.strerror})"
        if self.stopped and self._buffer and not self._buffer.endswith(b"\n"):
            chunk = b"\n"  # a closed pipe's last line is whole
        if chunk:
            self._buffer += chunk
            self._read_last, self._had_writer = (self._read_last + chunk)[-_WITNESS:], True
        elif b"\n" not in self._buffer:
            self._reopen()
        return bool(chunk)

    def _take(self, length: int) -> bytes:
        taken = bytes(self._buffer[:length])
        del self._buffer[:length]
        self.position, self.witness = self.position + length, (self.witness + taken)[-_WITNESS:]
        return taken

    def is_waiting(self) -> bool:
        """Whether there is a whole line."""
        while b"\n" not in self._buffer:
            if len(self._buffer) > LONGEST_LINE:
                self._take(len(self._buffer))
                self._dropping = True
                return False
            if not self._fill():
                return False
        return True

    def next(self) -> bytes | None:
        if not self.is_waiting():
            return None
        self.number, self.overlong, self._dropping = self.number + 1, self._dropping, False
        return self._take(self._buffer.index(b"\n") + 1)

    def peek(self) -> bytes | None:
        """The next line, which stays the next."""
        return bytes(self._buffer[: self._buffer.index(b"\n") + 1]) if self.is_waiting() else None

    def skip(self) -> int:
        """Pass over the lines before the newest, unread. Returns how many there were."""
        count = 0
        for _ in range(_MOST_SKIPPED):
            last = self._buffer.rfind(b"\n", 0, max(self._buffer.rfind(b"\n"), 0))
            count += self._take(last + 1).count(b"\n")
            if len(self._buffer) > LONGEST_LINE or not self._fill():
                break
        self.number += count
        return count

    def written(self) -> int:
        """How many bytes have come so far. A pipe's writer is let run only so far ahead."""
        if self.is_file:
            return os.fstat(self._descriptor).st_size
        if len(self._buffer) < LONGEST_LINE:
            self._fill()
        return self.position + len(self._buffer)

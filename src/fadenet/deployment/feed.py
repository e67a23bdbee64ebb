"""A node's readings, as lines that come from a pipe or a growing file."""

import json
import os
import re
import select
import stat
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from fadenet.errors import InputError, suggest
from fadenet.logs import InputWarning

LONGEST_LINE = 1 << 20
_CHUNK, _MOST_A_STEP, _MOST_WARNINGS = 1 << 16, 1000, 10
_KEYS = ("step", "values", "response", "regressors")


class Reading(NamedTuple):
    values: Any = None
    regressors: Any = None
    step: int | None = None  # that it is meant for


def _number(item: Any) -> Any:
    if item is None or item == "":
        return float("nan")
    if isinstance(item, str):
        return complex(item) if "j" in item else float(item)
    if isinstance(item, bool):
        raise TypeError
    return float(item)


def _numbers(items: Any) -> list[Any] | None:
    return None if items is None else [*map(_number, items if type(items) is list else [items])]


def parse(line: bytes, regression: bool) -> Reading:
    """A JSON object, or bare numbers, of which a regression's first is the response."""
    try:
        text = line.decode("utf-8-sig").strip()
        if not text.startswith("{"):
            row = [*map(_number, re.split(r"\s*,\s*|\s+", text))] if text else None
            return Reading(row[:1], row[1:]) if row and regression else Reading(row)
        entry = json.loads(text)
        values, step = entry.get("values", entry.get("response")), entry.get("step")
        reading = Reading(_numbers(values), _numbers(entry.get("regressors")), step)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"found {line[:60]!r}; expected numbers, or a JSON object") from None
    if unknown := [key for key in entry if key not in _KEYS]:
        raise InputError(f"unknown key; {suggest(unknown[0], _KEYS)}", f"{unknown[0]!r:.40}")
    if step is not None and type(step) is not int:
        raise InputError(f"found {step!r:.60}; expected a whole number", "step")
    return reading


class Feed:
    """Never blocks, and reads no further than it must, so a pipe's writer waits for the node.

    A step takes the next line or, with `latest`, the last that has come. `check` may refuse one.
    """

    def __init__(
        self, descriptor: int, regression: bool, check: Callable[..., None], latest: bool = False
    ) -> None:
        self._descriptor, self._regression, self._check = descriptor, regression, check
        self._latest, self._is_file = latest, stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._buffer, self._overlong, self._lines = bytearray(), False, 0
        self._held: Reading | None = None
        self.position = 0  # in bytes, after the last line that was used or dropped
        self._consumed = 0
        self.counts = {"used": 0, "unreadable": 0, "passed over": 0}

    def seek(self, position: int) -> None:
        """Go on where an earlier run stopped, if this is a file in which a line ends there."""
        if self._is_file and (not position or os.pread(self._descriptor, 1, position - 1) == b"\n"):
            self.position = self._consumed = os.lseek(self._descriptor, position, os.SEEK_SET)

    def _fill(self) -> bool:
        if not select.select([self._descriptor], [], [], 0)[0]:
            return False
        chunk = os.read(self._descriptor, _CHUNK)
        if not chunk and self._is_file:
            if os.fstat(self._descriptor).st_size < self._consumed + len(self._buffer):
                self._buffer.clear()  # it was emptied, as when logs are rotated
                self.seek(0)
        elif not chunk and self._buffer:
            chunk = b"\n"  # a closed pipe's last line is whole
        self._buffer += chunk
        return bool(chunk)

    def _line(self) -> bytes | None:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > LONGEST_LINE:
                self._consumed, self._overlong = self._consumed + len(self._buffer), True
                self._buffer.clear()
                return None
            if not self._fill():
                return None
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._consumed, self._lines = self._consumed + end + 1, self._lines + 1
        return line

    def _parsed(self, line: bytes) -> Reading | None:
        overlong, self._overlong = self._overlong, False
        try:
            if overlong:
                raise InputError(f"it is over the limit of {LONGEST_LINE:,} bytes")
            reading = parse(line, self._regression)
            self._check(reading.values, reading.regressors)
        except InputError as error:
            self.counts["unreadable"] += 1
            if self.counts["unreadable"] <= _MOST_WARNINGS:
                message = f"line {self._lines} of the input is ignored: {error}"
                warnings.warn(message, InputWarning, stacklevel=3)
            return None
        return reading

    def take(self, step: int) -> Reading:
        """The reading for this step, which is empty if there is none."""
        chosen = None
        for _ in range(_MOST_A_STEP):
            if self._held is None:
                if (line := self._line()) is None:
                    break
                self._held = self._parsed(line)
            reading = self._held
            if reading is not None and (reading.step or 0) > step:
                break
            self._held, self.position = None, self._consumed
            if reading is None:
                continue
            current = reading.step in (None, step)
            self.counts["passed over"] += not current or chosen is not None
            chosen = reading if current else chosen
            if current and not self._latest:
                break
        self.counts["used"] += chosen is not None and chosen.values is not None
        return chosen or Reading()

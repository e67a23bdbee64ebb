"""A log whose lines are still coming, read a batch at a time by the reader of whole files.

That reader learns much from the file itself: its header, its separator, its decimal mark, how its
dates are written. So the first lines are kept and put before every batch, as its context.
"""

import collections
import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs.cells import NoRows
from fadenet.logs.data import Data
from fadenet.logs.layouts import mask_values, read_rows
from fadenet.logs.log import Times
from fadenet.logs.read_report import ReadReport, Say, tell_ignored
from fadenet.logs.rows import UNKNOWN_ID, UNSELECTED, Rows
from fadenet.logs.series import check_series, read_series, seconds_of
from fadenet.logs.sources import Excerpt, LogFile
from fadenet.logs.text import SAMPLE_LINES
from fadenet.logs.window import Held
from fadenet.logs.wrapping import unwrap
from fadenet.network import Nodes

LABEL = "the input"
_EXAMPLES = 20  # lines of data in the context
_UNREADABLE = "it cannot be read"


class Batch(NamedTuple):
    """What some lines hold of one track. Seconds count from the reader's `zero`."""

    track: str
    rows: Held  # whose values have been checked
    seconds: np.ndarray  # of those, in the order in which they came
    inputs: Held  # with seconds for their times


class LineReader:
    """A line that cannot be used is counted and told of, and never stops the others."""

    def __init__(self, data: Data, nodes: Nodes, say: Say) -> None:
        self._data = data.model_copy(update={"unreadable": "drop"})
        self._nodes, self._say = nodes, say
        self.context: list[bytes] = []
        self.like: Times | None = None  # a time of the first rows, in whose unit all are
        self.lines, self.used, self.dropped = 0, 0, collections.Counter[str]()
        self.input_rows = 0
        self.zero: Fraction | None = None  # that time, in seconds
        self.memory: dict[str, dict[str, Any]] = {}  # by track, its last time and a few values
        self.packed_dates = ""  # their format, if the times are numbers such as 20240131
        self._second = 0.0  # the last of any track
        self.input_count = len(data.inputs.values) if data.inputs else 0
        self._head: list[bytes] | None = []  # the lines so far, until their form is clear
        self._examples, self._failure = 0, InputError("found no line", file=LABEL)

    @property
    def is_begun(self) -> bool:
        return self._head is None

    def state(self) -> dict[str, Any]:
        """As JSON data."""
        like = self.like
        return {
            "context": b"".join(self.context).decode("latin-1"),
            "like": like and [like.stamps.dtype.kind == "M", str(like.unit), like.epoch],
            "zero": None if self.zero is None else str(self.zero),
            "memory": self.memory,
            "second": self._second,
        }

    def restore(self, state: dict[str, Any], midway: bool = False) -> None:
        """The lines to come begin with a header of their own, unless they go on `midway`."""
        if state["like"]:
            dated, unit, epoch = state["like"]
            self.like = Times(np.zeros(1, "M8[ns]" if dated else int), Fraction(unit), epoch)
        self.zero = None if state["zero"] is None else Fraction(state["zero"])
        self.memory, self._second = state["memory"], state["second"]
        if midway and state["context"]:
            self.context = list(io.BytesIO(state["context"].encode("latin-1")))
            self._head, self._examples = None, _EXAMPLES

    def read(self, lines: list[bytes], stamp: float | None = None) -> Iterator[Batch]:
        """Each line ends in a line feed. With a `stamp`, that is their time."""
        first, self.lines = self.lines + 1, self.lines + len(lines)
        if self._head is None:
            yield from self._bisecting(lines, first, stamp)
            return
        self._head += lines
        try:
            batches = self._parsed(self._head, self.lines + 1 - len(self._head), stamp)
        except InputError as error:  # the header may be yet to come, below a banner
            self._failure = error
            if len(self._head) >= SAMPLE_LINES:
                raise
            return
        self._head = None
        yield from batches

    def require_some(self) -> None:
        """At the end: raises what is wrong with the lines, if none of them was of any use."""
        if self._head or (self.dropped and not self.used):
            raise self._failure

    def _bisecting(self, lines: list[bytes], first: int, stamp: float | None) -> Iterator[Batch]:
        """A batch that fails is halved until the lines at fault stand alone."""
        try:
            yield from self._parsed(lines, first, stamp)
        except InputError as error:
            if half := len(lines) // 2:
                yield from self._bisecting(lines[:half], first, stamp)
                yield from self._bisecting(lines[half:], first + half, stamp)
                return
            self._failure = error
            self.dropped[_UNREADABLE] += 1
            tell_ignored(self._say, first, error.problem, self.dropped[_UNREADABLE])

    def _parsed(self, lines: list[bytes], first: int, stamp: float | None) -> list[Batch]:
        data, readings, inputs = self._data, dict[str, Rows](), dict[str, Rows]()
        if stamp is not None:
            data = data.model_copy(update={"time": (LABEL,), "time_unit": "s", "time_format": None})
        excerpt = Excerpt(len(self.context), first, {} if stamp is None else {LABEL: stamp})
        source = [LogFile(LABEL, PurePath(), b"".join(self.context + lines), excerpt)]
        if data.inputs and not data.inputs.file:
            with contextlib.suppress(NoRows):
                rows = read_series(source, data, data.inputs, self._nodes, "data.inputs")
                inputs = rows.by_track() if len(rows) else {}
        try:
            rows = read_rows(source, data, self._nodes)
        except NoRows as error:
            self._failure, report = error, ReadReport()
            self._learn(lines, first, error.first_line, np.empty(0, int))
            self.dropped += collections.Counter({UNSELECTED: error.left_out})
        else:
            numbers, report = rows.cells.line_numbers(), rows.read_report
            readings = self._in_unit(rows).by_track() if len(rows) else {}
            self._learn(lines, first, rows.cells.tables[0].first_line, numbers[rows.places])
        batches = [self._batch(x, readings.get(x), inputs.get(x), data) for x in readings | inputs]
        self._account(report)
        self.input_rows += (count := sum(map(len, inputs.values())))
        if data.inputs and data.inputs.where and data.where:  # rows of inputs are not lost
            self.dropped -= collections.Counter({UNSELECTED: count})
        return batches

    def _batch(self, track: str, rows: Rows | None, inputs: Rows | None, data: Data) -> Batch:
        batch = Batch(track, Held.none(len(data.columns)), np.empty(0), Held.none(self.input_count))
        memory, example = self.memory.setdefault(track, {}), rows or inputs
        assert example
        zero = self.zero = example.times.first if self.zero is None else self.zero
        near = zero + Fraction(memory.get("second", self._second))  # for a counter that wraps
        if rows:
            if data.wrap:
                unwrap(rows, data.wrap, float(near / rows.times.unit))
            order = np.argsort(rows.cells.line_numbers()[rows.places], kind="stable")
            seconds = rows.times.since(zero)[order]
            memory["second"] = self._second = float(seconds[-1])
            self._mask(memory, rows)
            batch = batch._replace(rows=Held.of(rows), seconds=seconds)
        if inputs and data.inputs:
            check_series(inputs, data, data.inputs, near, "data.inputs")
            own = Held(
                seconds_of(inputs, data.inputs, zero), inputs.nodes, np.column_stack(inputs.values)
            )
            batch = batch._replace(inputs=own)
        return batch

    def _learn(self, lines: list[bytes], first: int, top: int, used: np.ndarray) -> None:
        """Keep the lines above the first row, which is on line `top`, and the first `used`."""
        if self._head is not None:
            self.context = lines[: top - first]
        chosen = np.unique(used)[: _EXAMPLES - self._examples] - first
        self.context += [lines[k] for k in chosen.tolist()]
        self._examples += len(chosen)

    def _in_unit(self, rows: Rows) -> Rows:
        """A few lines of a clock that was not set could pass for another unit."""
        like = self.like = self.like or rows.times[:1]
        if (like.stamps.dtype.kind == "M") != (rows.times.stamps.dtype.kind == "M"):
            raise InputError("its time is not written as the first lines' are")
        rows.times = replace(like, stamps=rows.times.stamps)
        rows.idle = rows.times[:0]
        return rows

    def _mask(self, memory: dict[str, Any], rows: Rows) -> None:
        """A code for "no reading" is judged against a column's first values and its extremes."""
        earlier = [np.array(x) for x in memory.get("values", [[]] * len(rows.values))]
        mask_values(rows, self._data, earlier)
        memory["values"] = []
        for old, new in zip(earlier, rows.values, strict=True):
            every = np.append(old, new[np.isfinite(new)].real)
            kept = (
                np.r_[every[:_EXAMPLES], every.min(), every.max()]
                if len(every) > _EXAMPLES
                else every
            )
            memory["values"].append(kept.tolist())

    def _account(self, report: ReadReport) -> None:
        self.used += report.used
        if not self._data.bin:  # a bin's time may need more digits than the log's
            self.packed_dates = self.packed_dates or report.packed_dates
        for entry in (x for x in report.entries if x.action == "dropped"):
            self.dropped[entry.reason] += entry.count
            if entry.reason != UNSELECTED:
                strangers = report.unknown_ids and entry.reason == UNKNOWN_ID
                place = entry.examples[0].removeprefix(f"{LABEL}, ")
                why = entry.reason + (f": {listing(report.unknown_ids)}" if strangers else "")
                self._failure = InputError(f"no row can be used, as {why}", place, LABEL)
                self._say(entry.reason, f"{place} of the input has a row that is dropped, as {why}")

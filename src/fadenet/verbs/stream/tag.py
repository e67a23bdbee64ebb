"""What a gateway keeps of one tag: the rows that wait, and how far its time has come."""

import math
from typing import Any

import numpy as np

from fadenet.logs.arriving import Batch
from fadenet.logs.data import InputTable
from fadenet.logs.series import as_inputs
from fadenet.logs.window import Held, Window
from fadenet.models.state_space.inputs import Inputs

_RECENT = 16  # times, which show the usual spacing
_LEAP = 100  # usual spacings. A time so far ahead counts only once the next bears it out
_PATIENCE = 10  # seconds, or their own spacings, for which steps wait for the next increment
_MOST_ROWS = 200_000  # of readings or of inputs that wait, beyond which the older half does not


class Tag:
    """Seconds count from the reader's `zero`, and `now` is by this computer's monotonic clock."""

    def __init__(self, inputs: InputTable | None) -> None:
        self.window: Window | None = None  # from its first reading on
        self.printed = -math.inf  # the second up to which an earlier run has printed its steps
        self._recent: list[float] = []  # the last different times, in the order in which they came
        self._heard, self._silence = math.inf, 0.0  # when the last came, and after what pause
        self._table, count = inputs, len(inputs.values) if inputs else 0
        self._inputs = Held.none(count)
        self._handed, self._held = -math.inf, np.zeros(count)  # the last input that the filter got

    def state(self) -> dict[str, Any]:
        return {
            "window": self.window and self.window.state(),
            "recent": self._recent,
            "inputs": [self._inputs.as_json(), self._handed, self._held.tolist()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        (rows, self._handed, held), self._recent = state["inputs"], state["recent"]
        self._inputs, self._held = self._inputs.from_json(rows), np.array(held)
        if self.window:
            self.window.restore(state["window"])

    def add(self, batch: Batch, now: float) -> np.ndarray:
        """Returns by how many seconds those readings are late whose step has been closed."""
        if self._table:
            self._inputs = self._inputs.joined(batch.inputs)
        if len(self._inputs.numbers) > _MOST_ROWS and not (self.window and self.window.start):
            self._inputs = self._inputs.picked(np.arange(-_MOST_ROWS // 2, 0))  # before any step
        if not (self.window and len(batch.seconds)):
            return np.empty(0)
        times = np.append(self._recent, batch.seconds)
        self._recent = times[np.diff(times, prepend=np.nan) != 0][-_RECENT:].tolist()
        self._heard, self._silence = now, max(now - self._heard, 0.0)
        if self.printed > self.window.closed:
            self._print_again(self.window, batch.rows)
        return self.window.add(batch.rows)

    def _print_again(self, window: Window, new: Held) -> None:
        """A step that was printed as an earlier run ended is due again if it has gained a row."""
        known = {(time, node, row.tobytes()) for time, node, row in zip(*window.rows, strict=True)}
        seconds = window.step_seconds(new)
        for k in np.flatnonzero((seconds > window.closed) & (seconds <= self.printed)):
            if (new.numbers[k], new.nodes[k], new.values[k].tobytes()) not in known:
                self.printed = min(self.printed, np.nextafter(seconds[k], -np.inf))

    def _reached(self, wait: float) -> float:
        """The log's present second. One line with a wild time must not close all that follow it."""
        *earlier, last = self._recent or [-math.inf]
        if len(earlier) < 2:
            return last
        usual = max(float(np.median(abs(np.diff(earlier)))), wait, self._silence)
        return earlier[-1] if last - earlier[-1] > _LEAP * usual else last

    def cutoff(self, wait: float, now: float | None) -> float:
        """The second before which no more rows are expected. With `now`, silence counts as time."""
        reached = self._reached(wait)
        if now is not None:
            reached += max(now - self._heard, 0.0)
        cutoff, times = reached - wait, self._inputs.numbers
        if self._table and self._table.increments and len(times):  # a move is known only at its end
            spacing = np.ptp(times) / max(len(times) - 1, 1)
            if reached - times.max() < _PATIENCE * max(spacing, 1.0):
                cutoff = min(cutoff, float(times.max()))
        if self.window and len(self.window.rows.nodes) > _MOST_ROWS:
            return max(cutoff, float(np.median(self.window.step_seconds(self.window.rows))))
        return cutoff

    @property
    def is_overfull(self) -> bool:
        return len(self._inputs.numbers) > _MOST_ROWS

    def take_inputs(self, before: float) -> Inputs:
        """Those that begin to hold before this second, and that the filter has not had yet."""
        rows = self._inputs
        if not (self._table and len(rows.numbers)):
            return Inputs.none(len(self._held))
        before = max(before, np.median(rows.numbers)) if self.is_overfull else before
        times, values = as_inputs(rows.numbers, rows.values, self._table, self._held)
        due = (times > self._handed) & (times < before)
        if due.any():
            self._handed, self._held = float(times[due][-1]), values[due][-1]
            self._inputs = rows.picked(rows.numbers >= self._handed)
        return Inputs(times[due], values[due])

"""The rows of one track that have come, until they are made into steps."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fadenet.logs.cells import Forgotten
from fadenet.logs.data import Data
from fadenet.logs.log import Log, Times
from fadenet.logs.read_report import ReadReport
from fadenet.logs.reading import Sensors, measured_angles
from fadenet.logs.rows import Rows
from fadenet.logs.steps import arrange, binned
from fadenet.models.state_space.clock import periods
from fadenet.network import Nodes

IDLE = -1  # in place of a node, for a row that marks a step but holds no reading


class Held(NamedTuple):
    """Rows as bare arrays, which can be joined and saved."""

    numbers: np.ndarray  # their times, as `Times.numbers`
    nodes: np.ndarray
    values: np.ndarray  # by row and column

    @classmethod
    def none(cls, columns: int) -> "Held":
        return cls(np.empty(0, int), np.empty(0, int), np.empty((0, columns)))

    @classmethod
    def of(cls, rows: Rows) -> "Held":
        own, idle = cls(rows.times.numbers, rows.nodes, np.column_stack(rows.values)), rows.idle
        blank = np.full((len(idle), len(rows.values)), np.nan)
        return own.joined(cls(idle.numbers, np.full(len(idle), IDLE), blank))

    def joined(self, other: "Held") -> "Held":
        return Held(*map(np.concatenate, zip(self, other, strict=True)))

    def picked(self, rows: np.ndarray) -> "Held":
        return Held(*(x[rows] for x in self))

    def times(self, like: Times) -> Times:
        dated = like.stamps.dtype.kind == "M"
        return replace(like, stamps=self.numbers.view("M8[ns]") if dated else self.numbers)

    def as_rows(self, like: Times, data: Data) -> Rows:
        """In order of time."""
        ordered = self.picked(np.argsort(self.numbers, kind="stable"))
        own = ordered.picked(ordered.nodes != IDLE)
        idle = ordered.picked(ordered.nodes == IDLE).times(like)
        places, values = np.arange(len(own.nodes)), list(own.values.T)
        cells = Forgotten(data.columns)
        return Rows(
            cells,
            ReadReport(),
            places,
            own.times(like),
            own.nodes,
            values,
            idle.union(idle),
            partial=True,
        )

    def as_json(self) -> list[Any]:
        parts = [x.tolist() for x in (self.values.real, self.values.imag)]
        return [
            self.numbers.tolist(),
            self.nodes.tolist(),
            *parts[: 1 + np.iscomplexobj(self.values)],
        ]

    def from_json(self, saved: list[Any]) -> "Held":
        """These rows, and those that `as_json` gave."""
        numbers, nodes, *parts = map(np.array, saved)
        values = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
        return self.joined(Held(numbers, nodes, values)) if len(numbers) else self


class Window:
    """Rows wait here until their step is closed, and then as long as lags look back to them.

    Its times are in the unit of those `like` them, and seconds count from the exact time `zero`.
    """

    def __init__(
        self, data: Data, nodes: Nodes, sensor: Sensors, like: Times, zero: Fraction
    ) -> None:
        self._data, self._nodes, self._angles = data, nodes, measured_angles(sensor)
        self.like, self.zero = like, zero
        self.rows = Held.none(len(data.columns))
        self.start: Times | None = None  # of the first step, once that has been closed
        self.closed = -np.inf  # the seconds of the last step
        self.period = data.period or data.bin  # or else the spacing that the first times showed
        self._memory = max(  # periods for which a closed step's rows are still needed
            term.difference + max(term.lags) + term.looks_back for term in data.terms
        )

    def state(self) -> list[Any]:
        start = self.start and self.start.numbers.tolist()
        return [self.rows.as_json(), start, self.closed, self.period]

    def restore(self, state: list[Any]) -> None:
        rows, start, self.closed, self.period = state
        self.rows = self.rows.from_json(rows)
        self.start = start and self.rows._replace(numbers=np.array(start)).times(self.like)

    def step_seconds(self, rows: Held) -> np.ndarray:
        """Of the step that each row belongs to."""
        times = rows.times(self.like)
        if self._data.bin and len(times):
            start = self.start or times[np.argmin(times.numbers, keepdims=True)]
            times = binned(times, start, self._data.bin)
        return times.since(self.zero)

    def _slack(self, rows: Held) -> float:
        """Times that differ by less are one."""
        times = rows.times(self.like)
        return times.rounding * (1 if times.epoch else 4)

    def add(self, rows: Held) -> np.ndarray:
        """Returns by how many seconds those are late whose step has been closed."""
        late = self.step_seconds(rows) <= self.closed + self._slack(rows)
        self.rows = self.rows.joined(rows.picked(~late))
        return self.closed - rows.picked(late).times(self.like).since(self.zero)

    def waiting(self) -> np.ndarray:
        """The seconds of the steps that are not closed, in order."""
        seconds = self.step_seconds(self.rows)
        return np.unique(seconds[seconds > self.closed + self._slack(self.rows)])

    def find_period(self, why: str) -> None:
        if not self.period:
            seconds = np.unique(np.append(self.waiting(), self.closed))
            if len(seconds := seconds[np.isfinite(seconds)]) > 1:
                self.period = periods(seconds, seconds[0], None, why)[0]

    def close(self, before: float) -> Log | None:
        """The steps that no row from this second on can belong to, if there are any new ones."""
        data, seconds, slack = self._data, self.step_seconds(self.rows), self._slack(self.rows)
        due = seconds + (data.bin or 0) / 2 < before - slack
        if not (seconds[due] > self.closed + slack).any():
            return None
        if self._memory:
            self.find_period("lags count periods")
            data = data.model_copy(update={"period": self.period})
        log = arrange(
            self.rows.picked(due).as_rows(self.like, data),
            data,
            self._nodes,
            self._angles,
            self.start,
        )
        steps = log.times.since(self.zero)
        new = steps > self.closed + slack
        self.start, self.closed = self.start or log.times[:1], float(steps[-1])
        needed = seconds > self.closed - (self._memory + 0.5) * (self.period or np.inf)
        self.rows = self.rows.picked(needed if self._memory else ~due)
        return log.picked(new)

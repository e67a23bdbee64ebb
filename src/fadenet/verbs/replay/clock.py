"""The clock of a stream, which learns each step's time only when it comes."""

import datetime
import math
from fractions import Fraction
from typing import Any

import numpy as np

from fadenet.engine import leaves
from fadenet.engine.session import Session
from fadenet.errors import InputError
from fadenet.logs import Data
from fadenet.logs.log import Times, counted, held
from fadenet.models.state_space.clock import MOST_MOVES, MOST_SPANS, OFF_GRID, Clock, in_moves
from fadenet.models.state_space.inputs import Inputs, coarser, split
from fadenet.scenario import Scenario

_MOST_INPUTS = 100_000  # that wait for a step, beyond which neighbours are merged
_KEPT = ("_origin", "_unit", "_start", "_now", "_reached", "_period")

Time = float | np.number | datetime.date | np.datetime64
# Where a clock stood: the time in seconds, or None at the prior's, and the moves so far.
Mark = tuple[float | None, int]


class StreamClock:
    """Times are read as in a log. Without a period, the first gap between two of them is one."""

    def __init__(self, scenario: Scenario, session: Session, clock: Clock) -> None:
        model: Any = scenario.model
        self._data, self._prior_time = scenario.data or Data(), model.prior.time
        self._continuous = model.motion.continuous
        self._period = self._stated = (
            self._data.period or self._data.bin or scenario.simulation.period
        )
        tables = clock.times, clock.reached, clock.moves, clock.elapsed
        self._cells: list[Any] = [session.table(table).data for table in tables]
        self._origin: float = 0  # in the times' own unit
        self._unit, self._start, self._reached = 1.0, 0.0, 0
        self._now: float | None = None
        self._like: Times | None = None
        self._spans = [session.table(table) for table in leaves(clock.spans)]
        # Those that hold at the last step, and any later ones.
        self._inputs = Inputs.none(self._spans[-1].shape[1]) if self._spans else None

    def state(self) -> list[Any]:
        inputs = [x.tolist() for x in self._inputs or ()]
        return [getattr(self, name) for name in _KEPT] + inputs

    def restore(self, state: list[Any]) -> None:
        vars(self).update(zip(_KEPT, state[: len(_KEPT)], strict=True))
        if self._inputs:
            times, values = state[len(_KEPT) :]
            count = self._inputs.values.shape[1]
            self._inputs = Inputs(np.array(times, float), np.reshape(values, (-1, count)))

    def expect(self, like: Times, period: float | None) -> None:
        """The times will be the `numbers` of such ones. A reader may have found their `period`."""
        self._like, self._period = like, self._period or period

    @property
    def now(self) -> float | None:
        """The seconds of the last step."""
        return self._now

    def hold(self, inputs: Inputs) -> None:
        """Inputs for the moves to come. One that is older than the last holds from then."""
        assert self._inputs
        times = np.maximum.accumulate(np.append(self._inputs.times, inputs.times))
        values = held(np.vstack([self._inputs.values, inputs.values]))
        last = np.diff(times, append=np.inf) > 0
        self._inputs = Inputs(*coarser(times[last], values[last], _MOST_INPUTS))

    def drive(self, values: np.ndarray, time: Time | None) -> None:
        """Inputs that hold from this time, or else from the last step."""
        if self._now is None:
            raise InputError("give the first ones with the first step", "inputs")
        self.hold(
            Inputs(np.array([self._now if time is None else self._seconds(time)]), values[None])
        )

    def _cut(self, inputs: Inputs, before: Mark) -> None:
        """Write the spans from that mark to the present step."""
        assert self._now is not None
        seconds = np.array([self._start if before[0] is None else before[0], self._now])
        marks = seconds if self._continuous else np.array([before[1], self._reached])
        inputs = (
            inputs if self._continuous else in_moves(inputs, seconds, marks, self._period or 1.0)
        )
        edges, values = coarser(*split(marks, inputs)[1:], MOST_SPANS + 1)
        (_, stop, starts, lengths, rows), count = self._spans, len(edges) - 1
        stop[0], starts[:count], lengths[:count] = count, edges[:-1], np.diff(edges)
        rows[:count] = values[:-1]

    def _begin(self, time: float | None, dated: bool) -> float:
        """Returns the first time, in seconds."""
        if time is None:
            time = max(self._prior_time or 0, 0)
        times = self._like or counted(np.array([time]), "ns" if dated else self._data.time_unit)
        dated = dated or times.stamps.dtype.kind == "M"
        self._origin, self._unit = time if times.epoch or dated else 0, float(times.unit)
        now = self._start = (time - self._origin) * self._unit
        if self._prior_time is not None:
            prior = Fraction(self._prior_time) * (10**9 if dated else 1)
            self._start = float(prior - Fraction(self._origin)) * self._unit
        if now > self._start and not (self._continuous or self._period):
            raise InputError("give it, to count the moves since prior.time", "data.period")
        return now

    def _seconds(self, given: Time | None) -> float:
        time: float | None
        if given is None or type(given) is float or type(given) is int:
            time, dated = given, False
        else:
            time, dated = _as_number(given)
        if time is not None and not math.isfinite(time):
            raise InputError(f"found {time}; expected a finite one", "time")
        if self._now is None:
            return self._begin(time, dated)
        if time is None:
            return self._now + (self._period or 1.0)
        return (time - self._origin) * self._unit

    def advance(self, time: Time | None) -> None:
        """Set the clock for the next step. A time that is refused changes nothing."""
        now, period = self._seconds(time), self._period
        elapsed = now - (self._start if self._now is None else self._now)
        if elapsed < 0:
            last = "prior.time" if self._now is None else "the last step"
            raise InputError(f"found {time}, which is {-elapsed:g} s before {last}", "time")
        moves = int(elapsed > 0)
        if moves and not self._continuous:
            period = period or elapsed
            if self._stated:
                moves = math.floor((now - self._start) / period + 0.5) - self._reached
            elif abs(elapsed / period - (moves := round(elapsed / period))) > OFF_GRID:
                raise InputError(
                    f"the motion is in discrete time, but {time} lies on no grid of spacing "
                    f"{period:g}; give the length of a step as data.period"
                )
            if moves > MOST_MOVES:
                raise InputError(
                    f"found {moves:.3g} periods later; the limit is {MOST_MOVES:,}", "time"
                )
            elapsed = period
        before = self._now, self._reached
        self._now, self._period, self._reached = now, period, self._reached + moves
        if self._inputs:
            passed = np.searchsorted(self._inputs.times, now, "right")
            self._cut(Inputs(*(x[:passed] for x in self._inputs)), before)
            self._inputs = Inputs(*(x[max(passed - 1, 0) :] for x in self._inputs))
        times, reached, count, length = self._cells
        times[0], reached[0], count[0], length[0] = now, self._reached, moves, elapsed

    def mark(self) -> Mark:
        return self._now, self._reached

    def cover(self, mark: Mark | None) -> None:
        """Set the clock to take the last step again, from that mark or else with no move."""
        assert self._now is not None
        then, reached = mark or self.mark()
        elapsed = max(self._now - (self._start if then is None else then), 0.0)
        _, _, count, length = self._cells
        if self._continuous:
            count[0], length[0] = int(elapsed > 0), elapsed
        else:
            count[0], length[0] = max(self._reached - reached, 0), self._period or 0.0
        if self._inputs:  # the latest stand in for those that have been forgotten
            self._cut(
                Inputs(np.array([-np.inf]), self._inputs.at(np.array([self._now]))), (then, reached)
            )

    def set_back(self, time: float) -> None:
        """If the last step seems later than this time, take it to have been at this time."""
        if self._now is not None and (now := self._seconds(time)) < self._now:
            self._now = now
            if self._inputs:
                self._inputs = Inputs(np.array([now]), self._inputs.at(np.array([np.inf])))
            if self._period and not self._continuous:
                self._reached = math.floor((now - self._start) / self._period + 0.5)


def _as_number(time: object) -> tuple[float, bool]:
    """The number, and whether it counts the nanoseconds from 1970 to a date."""
    if isinstance(time, datetime.datetime) and time.tzinfo:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(time, datetime.date | np.datetime64):
        date = np.array(getattr(time, "asm8", time), "M8[ns]")
        return math.nan if np.isnat(date) else int(date.view(np.int64)), True
    if isinstance(time, np.integer | np.floating):
        return time.item(), False
    raise InputError(f"found {time!r:.60}; expected a number or a date", "time")

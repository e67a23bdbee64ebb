"""The clock of a stream, which learns each step's time only when it comes."""

import datetime
import math
from fractions import Fraction
from typing import Any

import numpy as np

from fadenet.engine.session import Session
from fadenet.errors import InputError
from fadenet.logs import Data
from fadenet.logs.log import counted
from fadenet.models.state_space.clock import MOST_MOVES, OFF_GRID, Clock
from fadenet.scenario import Scenario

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

    def state(self) -> list[Any]:
        return [getattr(self, name) for name in _KEPT]

    def restore(self, state: list[Any]) -> None:
        vars(self).update(zip(_KEPT, state, strict=True))

    def _begin(self, time: float | None, dated: bool) -> float:
        """Returns the first time, in seconds."""
        if time is None:
            time = max(self._prior_time or 0, 0)
        times = counted(np.array([time]), "ns" if dated else self._data.time_unit)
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
            before = "prior.time" if self._now is None else "the last step"
            raise InputError(f"found {time}, which is {-elapsed:g} s before {before}", "time")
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
        self._now, self._period, self._reached = now, period, self._reached + moves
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

    def set_back(self, time: float) -> None:
        """If the last step seems later than this time, take it to have been at this time."""
        if self._now is not None and (now := self._seconds(time)) < self._now:
            self._now = now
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

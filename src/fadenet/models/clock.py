"""When each step happens, and which moves lead to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Branch, Table, loop
from fadenet.errors import InputError
from fadenet.models.model import Record
from fadenet.models.motions import Tick

MOST_MOVES = 1_000_000_000
OFF_GRID = 0.01  # of a period
_SPARSEST = 1000  # periods for each time, on average, beyond which a grid is a coincidence


def periods(
    times: np.ndarray, start: float, period: float | None, why: str
) -> tuple[float, np.ndarray]:
    """The period, by default the times' spacing, and how many lie between the start and each."""
    if period:
        reached = np.floor((times - start) / period + 0.5)
    else:
        gaps = np.diff(times, prepend=start)
        spacings = gaps[1:][gaps[1:] > 0] if times[-1] > times[0] else gaps[gaps > 0]
        single = spacings[spacings < 1.5 * spacings.min()] if len(spacings) else [1.0]
        period = np.quantile(single, 0.5, method="lower")  # one that occurs, unlike a mean of two
        moves = np.rint(gaps / period)
        stray = abs(gaps / period - moves) > OFF_GRID
        if stray.any() or (len(spacings) > 2 and np.median(spacings) > _SPARSEST * period):
            raise InputError(
                f"{why}, but time {times[np.argmax(stray)]:.15g} lies on no grid of spacing "
                f"{period:g}; give the length of a step as data.period"
            )
        reached = np.cumsum(moves)
    if reached[-1] > MOST_MOVES:
        raise InputError(
            f"this spans {reached[-1]:.3g} periods of {period:g}; the limit is {MOST_MOVES:,}"
        )
    return float(period), reached.astype(int)


@dataclass
class Clock(Branch):
    times: Table
    reached: Table  # how many moves lie before the prior, the first step, the second, …
    moves: Table  # that lead to a step
    elapsed: Table  # in each of them

    @classmethod
    def of(cls, record: Record, prior_time: float | None, continuous: bool) -> "Clock":
        times = record.times
        start = times[0] if prior_time is None else prior_time
        if start > times[0]:
            raise InputError(
                f"found {start:g}; expected at most the first time, {times[0]:g}", "prior.time"
            )
        if continuous:
            gaps = np.diff(times, prepend=start)
            reached, elapsed = np.cumsum(gaps > 0), Table(gaps)
        else:
            period, reached = periods(times, start, record.period, "the motion is in discrete time")
            elapsed = Table.constant(period)
        reached = np.append(0, reached)
        return cls(Table(times), Table(reached), Table(np.diff(reached)), elapsed)

    @classmethod
    def of_one_step(cls) -> "Clock":
        """A clock whose tables have one row, which is set anew before each step."""
        return cls(*map(Table.constant, (0.0, 0, 0, 0.0)))

    def ticks(self, step: Any) -> Iterator[Tick]:
        """A loop over the moves that lead to a step."""
        last, elapsed = self.reached[step + 1], self.elapsed[step]
        for move in loop(last - self.moves[step], last):
            yield Tick(move, self.times[step] - (last - move) * elapsed, elapsed)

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
_OFF_GRID = 0.01  # of a period


@dataclass
class Clock(Branch):
    times: Table
    reached: Table  # how many moves lie before the prior, the first step, the second, …
    elapsed: Table  # in each of the moves that lead to a step

    @classmethod
    def of(cls, record: Record, prior_time: float | None, continuous: bool) -> "Clock":
        times = record.times
        if prior_time is not None and prior_time > times[0]:
            raise InputError(
                f"found {prior_time:g}; expected at most the first time, {times[0]:g}", "prior.time"
            )
        gaps = np.diff(times, prepend=times[0] if prior_time is None else prior_time)
        if continuous:
            return cls(Table(times), Table(np.cumsum(np.append(0, gaps > 0))), Table(gaps))
        spacings = gaps[1:] if len(gaps) > 1 else gaps[gaps > 0]
        period = record.period or (
            np.median(spacings[spacings < 1.5 * spacings.min()]) if len(spacings) else 1.0
        )
        moves = np.rint(gaps / period)
        if not record.period and (stray := abs(gaps / period - moves) > _OFF_GRID).any():
            raise InputError(
                f"the motion is in discrete time, but time {times[np.argmax(stray)]:.15g} "
                f"lies on no grid of spacing {period:g}; give the length of a step as data.period"
            )
        reached = np.rint(np.cumsum(gaps) / period) if record.period else np.cumsum(moves)
        if reached[-1] > MOST_MOVES:
            raise InputError(
                f"this spans {reached[-1]:.3g} periods of {period:g}; the limit is {MOST_MOVES:,}"
            )
        return cls(
            Table(times), Table(np.append(0, reached).astype(int)), Table.constant(float(period))
        )

    def ticks(self, step: Any) -> Iterator[Tick]:
        """A loop over the moves that lead to a step."""
        last, elapsed = self.reached[step + 1], self.elapsed[step]
        for move in loop(self.reached[step], last):
            yield Tick(move, self.times[step] - (last - move) * elapsed, elapsed)

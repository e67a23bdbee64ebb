"""How much is left of the start from 0, and of each jump, if it fades as the slowest mode does."""

from typing import NamedTuple

import numpy as np

from fadenet.models import GenerativeRegression


class Transient(NamedTuple):
    since: np.ndarray  # the iteration of each jump, where the start is the first
    squares: np.ndarray  # their squared lengths

    @classmethod
    def of(cls, world: GenerativeRegression) -> "Transient":
        since = world.since.values if world.since else np.zeros(1, int)
        squares = (abs(np.diff(world.parameters.values, axis=0, prepend=0)) ** 2).sum(axis=1)
        return cls(since[squares > 0], squares[squares > 0])

    def left(self, log_radius: float, iteration: int) -> float:
        """The most squared error that they add from this iteration on."""
        return float((self.squares * np.exp(log_radius) ** (iteration - self.since).clip(0)).sum())

    def end(self, log_radius: float, level: float) -> float:
        """The iteration by which each adds less than this level."""
        with np.errstate(divide="ignore"):
            lengths = np.log(level / self.squares) / log_radius
        return float((self.since + lengths.clip(0)).max(initial=0))

    def slowest(self, iteration: int, level: float) -> float:
        """The largest log radius for which they `end` by this iteration. It may be −∞."""
        large = self.squares > level
        with np.errstate(divide="ignore"):
            rates = np.log(level / self.squares[large]) / (iteration - self.since[large]).clip(0)
        return float(rates.min(initial=0))

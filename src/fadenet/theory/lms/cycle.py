"""What a whole lap does to one estimate's moments, however long the ring and small the step."""

import functools
from collections.abc import Callable

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms.operators import Operator, Tabulated
from fadenet.theory.lms.system import ROUNDING, symmetrised

MOST_TABULATED_TAPS = 8

Turn = Callable[[int, np.ndarray], np.ndarray]  # what turn k adds to a matrix


class Lap:
    """The turns one after another, as exp(log_scale)·(I + change), with I + change of size 1."""

    def __init__(self, turn: Turn, turns: int, eye: np.ndarray) -> None:
        self._turn, self._factors, self.eye = turn, np.ones(turns), eye
        self.of_identity = self.change(eye, measuring=True)
        self.log_scale = float(-np.log(self._factors).sum())

    def change(self, start: np.ndarray, measuring: bool = False) -> np.ndarray:
        x, total = start, np.zeros_like(start)
        for k in range(len(self._factors)):
            step = self._turn(k, x)
            x, total = x + step, total + step
            if measuring and (0 < (size := float(abs(x).max())) < 0.25 or 4 < size < np.inf):
                self._factors[k] = 2.0 ** -round(np.log2(size))
            if self._factors[k] != 1:
                x = self._factors[k] * x
                total = x - start
        return total

    def matrix(self, log_gain: float) -> np.ndarray:
        """Of turns that multiply from the left: their product times a gain, less the identity."""
        return _scaled(self.of_identity, self.eye, self.log_scale + log_gain)


def _scaled(change: np.ndarray, start: np.ndarray, log_scale: float) -> np.ndarray:
    """exp(log_scale)·(start + change) − start."""
    return np.asarray(np.exp(log_scale) * change + np.expm1(log_scale) * start)


class Cycle:
    """A lap of second moments times a gain. It is at least X → B·X·Bᴴ for the `core`'s lap B."""

    def __init__(self, lap: Lap, log_gain: float, core: Callable[[], Lap]) -> None:
        self._lap, self._log_scale, self._core = lap, lap.log_scale + log_gain, core
        self._few = len(lap.eye) <= MOST_TABULATED_TAPS

    def _change(self, x: np.ndarray, log_scale: float) -> np.ndarray:
        return _scaled(symmetrised(self._lap.change(x)), x, log_scale)

    @functools.cached_property
    def _table(self) -> Tabulated:
        return Tabulated(self._lap.change, self._lap.eye)

    def _operator(self, log_scale: float) -> Operator:
        core = self._core().matrix((log_scale - self._lap.log_scale) / 2)
        rounding = float(ROUNDING * np.linalg.norm(core))
        return Operator(lambda x: self._change(x, log_scale), core, rounding)

    def log_radius(self) -> float:
        found = (self._table if self._few else self._operator(0.0)).log_radius()
        if np.isnan(found):
            raise NoTheory("the search for the mean-square radius did not converge")
        return found + self._log_scale

    def solve(self, right: np.ndarray) -> np.ndarray:
        """The X that a lap takes to X − right."""
        if self._few:
            return self._table.solve(right, self._log_scale)
        operator = self._operator(self._log_scale)
        return operator.solve(lambda x: right + self._change(x, self._log_scale))

"""Normalised least mean squares."""

from typing import NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.models import Row
from fadenet.parts import Positive
from fadenet.rules.rule import Rule

_WEAKEST = 1e-6  # of the mean of ‖u‖². Below it, a row holds more noise than signal
_LOUDEST = 100.0  # times that mean, which is the most that one row adds to it
_FIRST_ROWS = 16


class Normalised(NamedTuple):
    estimate: np.ndarray
    energy: float | np.ndarray = 0.0  # the sum of ‖u‖² so far
    rows: float = 0.0


class NLMS(Rule):
    """w += step · conj(u) · e / (regularisation + ‖u‖²), with e = d − u·w."""

    kind = "nlms"
    profile_name = "NLMS"
    step: Positive
    regularisation: Positive = None
    """Without it, ‖u‖² counts as at least a millionth of its mean so far, which has no unit."""

    def start(self, prior: np.ndarray, rng: Generator) -> Normalised:
        return Normalised(prior)

    def handed_over(self, belief: Normalised) -> np.ndarray:
        return belief.estimate

    def taken_over(self, belief: Normalised, handed: np.ndarray) -> Normalised:
        return belief._replace(estimate=handed)

    def direction(self, w: np.ndarray, u: np.ndarray) -> np.ndarray:
        """In which the estimate w moves."""
        return np.conj(u)

    def adapt(
        self, belief: Normalised, reading: Row, weight: float, anchor: Normalised
    ) -> Normalised:
        u, gain = reading.u, weight * self.step * (reading.d - reading.u @ anchor.estimate)
        direction = self.direction(anchor.estimate, u)
        square = (u @ direction).real
        if self.regularisation is not None:
            change = gain / (self.regularisation + square) * direction
            return belief._replace(estimate=belief.estimate + change)
        rows = anchor.rows + 1
        total, least = rows * square, _WEAKEST * anchor.energy
        total = np.where(total > least, total, least)
        change = gain * np.where(total > 0, rows / total, 0.0) * direction
        # A glitch must not raise the floor for good. So a row counts for a bounded multiple of
        # the mean, and a mean of the first few rows gives way to a row that is under its floor.
        most = _LOUDEST * anchor.energy / rows
        again = (most <= 0) | ((rows < _FIRST_ROWS) & (total == least) & (square > 0))
        energy = belief.energy - np.where(again, weight * anchor.energy, 0.0)
        energy = energy + weight * np.where(again | (square < most), square, most)
        return Normalised(belief.estimate + change, energy, belief.rows + weight)

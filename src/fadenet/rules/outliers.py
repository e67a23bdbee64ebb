"""Outlier handling that cannot lock a filter out."""

from typing import Any, NamedTuple

import numpy as np

from fadenet.parts import Count, Part, Positive

_WIDENING = 4.0  # of the covariance at each step, while no reading fits


def gate_level(gate: Any, size: Any) -> Any:
    """The squared innovation of `size` values that is about as rare as `gate` deviations of one."""
    return (gate + np.sqrt(size) - 1) ** 2


class Doubt(NamedTuple):
    seen: Any = 0.0  # readings so far in this step
    suspect: Any = 0.0  # of those, outliers
    streak: Any = 0.0  # steps in a row that had nothing but outliers
    discounted: Any = 0.0  # outliers in the last finished step


class Outliers(Part):
    """A reading beyond `gate` standard deviations gets just the noise that puts it on the gate.

    After `patience` steps of nothing else, the filter doubts itself instead, and widens its
    covariance until the readings fit again.
    """

    gate: Positive = 3.0
    patience: Count = 5

    def judge(self, square: Any, size: Any, doubt: Doubt) -> tuple[Any, Doubt]:
        """By how many times the innovation's covariance to add to the noise."""
        excess = np.maximum(square / gate_level(self.gate, size) - 1, 0.0)
        return excess, doubt._replace(seen=doubt.seen + 1, suspect=doubt.suspect + (excess > 0))

    def review(self, doubt: Doubt) -> tuple[Any, Doubt]:
        """At the end of a step, the factor for the covariance."""
        rejected = (doubt.seen > 0) & (doubt.suspect == doubt.seen)
        streak = np.where(rejected, doubt.streak + 1, np.where(doubt.seen > 0, 0.0, doubt.streak))
        factor = np.where(rejected & (streak >= self.patience), _WIDENING, 1.0)
        return factor, Doubt(streak=streak, discounted=doubt.suspect)

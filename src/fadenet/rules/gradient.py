"""Rules that keep nothing but their estimate."""

from typing import NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError
from fadenet.models import Row
from fadenet.rules.rule import Rule


class Estimate(NamedTuple):
    estimate: np.ndarray


class GradientRule(Rule):
    """A rule of the form w += increment(w, u, d)."""

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        """The change of the estimate w, for a row of regressors u and its response d ≈ u·w."""
        raise self.lacking("increment")

    def start(self, prior: np.ndarray, rng: Generator) -> Estimate:
        return Estimate(prior)

    def adapt(self, belief: Estimate, reading: Row, weight: float, anchor: Estimate) -> Estimate:
        w = anchor.estimate
        increment = self.increment(w, reading.u, reading.d)
        if np.shape(increment) != w.shape:
            raise InputError(
                f"{self.kind}.increment gave shape {np.shape(increment)}; expected {w.shape}"
            )
        return Estimate(belief.estimate + weight * increment)

"""Rules that keep nothing but their estimate."""

from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError
from fadenet.rules.rule import Rule


class Estimate(NamedTuple):
    estimate: Any


class GradientRule(Rule):
    """A rule of the form w += increment(w, u, d)."""

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        raise self.lacking("increment")

    def start(self, prior: Any, rng: Generator) -> Estimate:
        return Estimate(prior)

    def adapt(self, belief: Estimate, reading: Any, weight: Any, anchor: Estimate) -> Estimate:
        w = anchor.estimate
        increment = self.increment(w, reading.u, reading.d)
        if np.shape(increment) != w.shape:
            raise InputError(
                f"{self.kind}.increment gave shape {np.shape(increment)}; expected {w.shape}"
            )
        return Estimate(belief.estimate + weight * increment)

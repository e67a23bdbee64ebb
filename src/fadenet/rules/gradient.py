"""Rules that keep nothing but their estimate."""

from typing import Any, NamedTuple

from fadenet.engine import Generator
from fadenet.rules.rule import Rule


class Estimate(NamedTuple):
    estimate: Any


class GradientRule(Rule):
    """A rule of the form w += increment(w, u, d)."""

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        raise NotImplementedError

    def start(self, prior: Any, rng: Generator) -> Estimate:
        return Estimate(prior)

    def adapt(self, belief: Estimate, reading: Any, weight: Any, anchor: Estimate) -> Estimate:
        return Estimate(
            belief.estimate + weight * self.increment(anchor.estimate, reading.u, reading.d)
        )

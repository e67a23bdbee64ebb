"""The contract for what one node does with data."""

from typing import Any, ClassVar, Self

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError
from fadenet.parts import Part
from fadenet.parts.returns import require_like
from fadenet.rules.readings import Readings, WeightedReading

_GIVING_BELIEFS = ("predict", "adapt", "adapt_all", "taken_over", "pool", "moved", "finish")


class Rule(Part):
    """Pure functions of a node's belief, which is a named tuple of arrays.

    A step calls `predict`, then `adapt_all` on its readings and `message` and `pool` for each
    exchange, in the order of the strategy, and then `finish`.
    """

    has_covariance: ClassVar[bool] = False  # its belief is a posterior, with a `covariance`
    is_bulky: ClassVar[bool] = False  # its belief is too long for a datagram
    # Readings count in full, where a gradient rule takes their weighted mean.
    adds_readings: ClassVar[bool] = False
    lanes: ClassVar[int | None] = None  # runs side by side, if not as many as the processor has

    @property
    def analogue(self) -> bool:
        """Whether a message is one vector, which links can distort, rather than a packet."""
        return True

    def tables_for_pool(self, model: Any) -> dict[str, object]:
        """What a bound rule must know besides, under a strategy that calls `pool`."""
        return {}

    def belief_numbers(self, size: int) -> int:
        """At least how many numbers a belief holds, for an estimate of this size."""
        return size

    def on_ring(self) -> Self:
        """The rule as it works when one belief is handed from node to node."""
        return self

    def start(self, prior: Any, rng: Generator) -> Any:
        """The first belief. A regression's prior is a vector, and that is the first estimate."""
        raise self.lacking("start")

    def predict(self, belief: Any, motion: Any, rng: Generator) -> Any:
        """Carry the belief over to a new step."""
        return belief

    def adapt(self, belief: Any, reading: Any, weight: float, anchor: Any) -> Any:
        """The belief after one more of a step's readings, which counts `weight` times.

        `anchor` is the belief before any of them. Take the gradient, or linearise, there, so that
        the order of the readings does not matter.
        """
        raise self.lacking("adapt")

    def adapt_all(self, belief: Any, readings: Readings, anchor: Any, rng: Generator) -> Any:
        """Take in all of a step's readings: by default with `adapt`, one after another."""

        def step(before: Any, taken: WeightedReading) -> Any:
            return taken.settings.adapt(before, taken.reading, taken.weight, anchor)

        return readings.fold(step, belief)

    def message(self, belief: Any) -> Any:
        """What to send: arrays whose weighted mean over a neighbourhood makes sense."""
        return belief.estimate

    def align(self, heard: Any, own: Any) -> Any:
        """A neighbour's message, made fit to average with the node's own."""
        return heard

    def handed_over(self, belief: Any) -> Any:
        """What travels when nodes swap their beliefs."""
        return belief

    def taken_over(self, belief: Any, handed: Any) -> Any:
        """The node's belief, once it has taken what another handed over in place of its own."""
        return handed

    def pool(self, belief: Any, mean: Any, rng: Generator) -> Any:
        """The belief after an exchange, from that weighted mean."""
        return belief._replace(estimate=mean)

    def moved(self, belief: Any, mean: np.ndarray) -> Any:
        """The belief with its estimate elsewhere, and all else as it was."""
        return belief._replace(estimate=mean)

    def finish(self, belief: Any, rng: Generator) -> Any:
        """End the step."""
        return belief

    def estimate(self, belief: Any) -> np.ndarray:
        return belief.estimate

    @classmethod
    def _check_return(cls, method: str, result: Any, first: Any) -> None:
        if method in _GIVING_BELIEFS:
            require_like(f"{cls.kind}: {method}", result, first, "belief")
        elif method == "start" and not (cls.overrides("estimate") or hasattr(result, "estimate")):
            raise InputError(
                f"{cls.kind}: start gave no field `estimate`; expected a named tuple with one"
            )

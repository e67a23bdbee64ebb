"""The contract for one thing that happens to a message on a link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import NoTheory
from fadenet.parts import Part


class Signal(NamedTuple):
    """A message on its way. A packet arrives whole or not at all, so it has no value here."""

    value: Any
    arrived: Any = True
    sent: Any = True  # false while an event trigger keeps the sender silent
    gain: Any = 1.0  # as the receiver knows it


@dataclass(frozen=True)
class LinkMoments:
    """With probability `arrival`, a link delivers g·x + q. The rest holds given that it does.

    Each is an array over the links, or broadcasts to one.
    """

    arrival: Any = 1.0
    mean: Any = 1.0  # E g
    square: Any = 1.0  # E g²
    noise: Any = 0.0  # E q·qᴴ, a matrix a link
    floor: Any = 0.0  # the threshold on h² so far
    # E[h^order; h² ≥ threshold] for the channel's own gain h.
    partial: Callable[[int, Any], Any] = lambda order, threshold: np.less_equal(threshold, 1) * 1.0


class Effect(Part):
    """A stage of a link. For a stateless one, `distort` is all there is to write."""

    on_packets: ClassVar[bool] = False
    assumption: ClassVar[str] = "a link has an effect whose moments are unknown"

    def distort(self, x: Any, rng: Generator) -> Any:
        """What comes out for the analogue value x."""
        raise self.lacking("distort")

    def start(self, x: Any, rng: Generator) -> Any:
        """The link's memory at first, given the value that all nodes start from."""
        return None

    def apply(self, signal: Signal, memory: Any, rng: Generator) -> tuple[Signal, Any]:
        return signal._replace(value=self.distort(signal.value, rng)), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        """The moments after this stage. Here each setting is an array over the links."""
        raise NoTheory(self.assumption)

"""The contract for one thing that happens to a message on a link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fadenet.engine import Generator
from fadenet.errors import InputError, NoTheory
from fadenet.parts import Part


class NeedsValue(BaseException):
    """An effect has looked into a packet. It is no `Exception`, which the effect might catch."""


class _Packet(NDArrayOperatorsMixin):
    """Stands for the value of a message that arrives whole or not at all. It cannot be read."""

    def _refuse(self, *arguments: Any, **options: Any) -> Any:
        raise NeedsValue

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = __len__ = _refuse

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else NeedsValue


PACKET = _Packet()


def only_for_values(effect: "Effect") -> InputError:
    return InputError(
        f"{effect.kind} acts on a message's value, but this estimator sends only packets, which "
        "arrive whole or not at all; an effect can lose them, by setting `arrived` in `apply`"
    )


class Signal(NamedTuple):
    """A message on its way: an analogue vector, or `PACKET`."""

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

    def __init_subclass__(cls, **options: Any) -> None:
        """A user's `apply` is offered packets too. If it looks into one, they pass it by."""
        super().__init_subclass__(**options)
        if not cls.is_built_in() and "apply" in vars(cls) and "on_packets" not in vars(cls):
            cls.on_packets = True

    @property
    def remembers_values(self) -> bool:
        """Whether its memory may be of the values that it has seen, and not only of the air."""
        return self.overrides("start") and not (self.on_packets and self.is_built_in())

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

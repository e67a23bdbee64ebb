"""The contract for one thing that happens to a message on a link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fadenet.engine import Generator
from fadenet.errors import InputError, NoTheory
from fadenet.parts import Part


class NeedsValue(BaseException):
    """An effect has looked into a packet. It is no `Exception`, which the effect might catch."""


class _Packet(NDArrayOperatorsMixin):
    """Stands for the value of a message that arrives whole or not at all. It cannot be read."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise NeedsValue

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = __len__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else NeedsValue


PACKET: Any = _Packet()


def only_for_values(effect: "Effect") -> InputError:
    return InputError(
        f"{effect.kind} acts on a message's value, but this estimator sends only packets, which "
        "arrive whole or not at all; an effect can lose them, by setting `arrived` in `apply`"
    )


class Signal(NamedTuple):
    """A message on its way. Each stage of a link takes one, and hands the next a changed copy.

    Its `value` is an analogue vector or, for a message that travels whole, `PACKET`.
    """

    value: np.ndarray
    arrived: bool = True
    sent: bool = True  # false while an event trigger keeps the sender silent
    gain: complex = 1.0  # as the receiver knows it
    epoch: int = 0  # of a network whose nodes move

    def now(self, setting: np.ndarray) -> np.ndarray:
        """The present value of a setting that is one number, or has one for each epoch."""
        return np.take(setting, self.epoch, mode="clip") if np.ndim(setting) else setting


@dataclass(frozen=True)
class LinkMoments:
    """All that the mean and covariance of an estimate depend on, of what the links do.

    With probability `arrival`, a link that is given x delivers g·x + q, where the gain g and the
    zero-mean noise q are independent of x. The other moments hold given that it does deliver.
    Each is an array over the links, or broadcasts to one. The defaults are an ideal link's.
    """

    arrival: float | np.ndarray = 1.0
    mean: float | np.ndarray = 1.0  # E g
    square: float | np.ndarray = 1.0  # E |g|²
    noise: float | np.ndarray = 0.0  # E q·qᴴ, a matrix a link
    floor: float | np.ndarray = 0.0  # the threshold on h² so far
    # E[h^order; |h|² ≥ threshold] for the channel's own gain h. An even order is of |h|.
    partial: Callable[[int, float | np.ndarray], float | np.ndarray] = lambda order, threshold: (
        np.less_equal(threshold, 1) * 1.0
    )


class Effect(Part):
    """A stage of a link. A method sees this link's own value of each setting.

    One that only changes values, and remembers nothing, writes `distort`. One that loses messages
    or has a memory writes `start` and `apply`. With `moments`, the theory covers it too.
    """

    on_packets: ClassVar[bool] = False  # it also acts on messages that travel whole
    on_sparse: ClassVar[bool] = False  # it takes a `Sparse` code whole, and not only its values
    # Why there is no theory, unless it has `moments`.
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

    def distort(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        """What comes out for the analogue value x."""
        raise self.lacking("distort")

    def start(self, x: np.ndarray, rng: Generator) -> Any:
        """The link's memory at first, given the value that all nodes start from."""
        return None

    def apply(self, signal: Signal, memory: Any, rng: Generator) -> tuple[Signal, Any]:
        """The signal after this stage, and the link's new memory."""
        return signal._replace(value=self.distort(signal.value, rng)), memory

    def moments(self, before: LinkMoments) -> LinkMoments:
        """The moments after this stage. Here each setting is an array over the links."""
        raise NoTheory(self.assumption)

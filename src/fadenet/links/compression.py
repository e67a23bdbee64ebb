"""Codecs that send less than the whole message."""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from fadenet.engine import Generator, choose
from fadenet.errors import InputError
from fadenet.links.codec import BITS_A_NUMBER, Code, Codec, Sparse
from fadenet.links.coding import Bits, quantised
from fadenet.parts import Count, Fraction, NonNegative, Probability

_BITS_OF_THE_RANGE = 32


class Partial(Codec):
    """Partial diffusion: so many `entries`, drawn anew for each message, all sets being as likely.

    All who hear the node get the same ones. Their places cost no bits, since both ends can draw
    them from one seed.
    """

    entries: Count

    def start(self, x: np.ndarray) -> None:
        return None

    def encode(self, x: np.ndarray, memory: None, rng: Generator) -> tuple[Sparse, None]:
        chosen = rng.subset(len(x), self.entries)
        return Sparse(np.where(chosen, x, 0), chosen), None

    def numbers(self, code: Code) -> int:
        assert isinstance(code, Sparse)
        return min(self.entries, len(code.values)) * (2 if np.iscomplexobj(code.values) else 1)


class Reference(NamedTuple):
    value: np.ndarray  # q, which both ends take for the message
    error: np.ndarray | None  # that the sender has yet to make up for


def _largest(x: np.ndarray, count: int) -> np.ndarray:
    """Flags at so many of the largest entries that are not 0. Of equal ones, the first win."""
    sizes = abs(x).copy()
    level = np.sort(sizes)[max(len(x) - count, 0)]
    above, tied = sizes > level, (sizes == level) & (sizes > 0)
    places = np.cumsum(np.where(tied, 1.0, 0.0)) + np.where(above, 1.0, 0.0).sum()
    return (above | (tied & (places <= count))).copy()


class Differential(Codec):
    """Both ends keep q. A node sends c = compressed(x − q), and q += damping·c stands for x.

    The sender too combines with q in place of its x. The difference shrinks as the estimates
    settle, and the error of its compression with it.
    """

    kind = "differential"
    profile_name = "Differential"
    bits_each: Bits = None
    """Rounds each real number to so many bits, over the range of the largest, which takes 32."""
    dither: bool = False
    """Rounds at random, without bias."""
    top_k: Count | None = None
    """Sends only so many of the largest entries, with ⌈log₂ length⌉ bits for each one's place."""
    silence: NonNegative = None
    """Sends nothing while the difference is no longer than this."""
    error_feedback: bool = False
    """Adds what compression left out to the next difference."""
    damping: Fraction = None
    """By default 1. Error feedback with `top_k` would then diverge, and has top_k / length."""
    leak: Probability = 0.0
    """The share of q that both ends forget with each message. It lets them agree again after
    noise or a loss, which would otherwise stay in the receiver's q for good. It shrinks the
    estimate too, which is a bias unless it is far under the step."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dither and self.bits_each is None:
            raise InputError("this needs bits_each", "dither")
        return self

    def start(self, x: np.ndarray) -> Reference:
        return Reference(x, np.zeros_like(x) if self.error_feedback else None)

    def _damping(self, size: int) -> float:
        if self.damping is not None:
            return self.damping
        return min(self.top_k / size, 1.0) if self.top_k and self.error_feedback else 1.0

    def _rounded(self, x: np.ndarray, rng: Generator) -> np.ndarray:
        largest = np.maximum(abs(x.real), abs(x.imag)).max().astype(np.float32).astype(float)
        unit = np.where(largest > 0, largest, 1.0)
        # With dither, the outermost levels must be at the ends, or the largest would be biased.
        cells = 2.0**self.bits_each
        reach = cells / (cells - 1) if self.dither else 1.0
        return largest * quantised(x * (1 / unit), self.bits_each, reach, self.dither, rng)

    def encode(self, x: np.ndarray, memory: Reference, rng: Generator) -> tuple[Code, Reference]:
        change = x - (1 - self.leak) * memory.value
        change = (change if memory.error is None else change + memory.error).copy()
        values = change if self.bits_each is None else self._rounded(change, rng)
        chosen = _largest(change, self.top_k) if self.top_k else np.ones(len(x), bool)
        if self.silence is not None:
            news = change - self.leak * memory.value
            chosen = chosen & ~(np.vdot(news, news).real <= self.silence**2)
        values = np.where(chosen, values, 0).copy()
        code = Sparse(values, chosen) if self.top_k else values
        q, _ = self.decode(code, memory)
        error = change - values
        if self.silence is not None:  # nothing leaks without a message
            q, error = choose(self.silent(code), (memory.value, news), (q, error))
        return code, Reference(q, None if memory.error is None else error)

    def decode(self, code: Code, memory: Reference) -> tuple[np.ndarray, Reference]:
        q = (1 - self.leak) * memory.value + self._damping(len(memory.value)) * _values(code)
        return q, memory._replace(value=q)

    def own(self, x: np.ndarray, memory: Reference) -> np.ndarray:
        return memory.value

    def missed(self, memory: Reference) -> np.ndarray:
        return memory.value

    def silent(self, code: Code) -> bool:
        return self.silence is not None and (_values(code) == 0).all()

    def bits(self, code: Code) -> float:
        bits = self.numbers(code) * (BITS_A_NUMBER if self.bits_each is None else self.bits_each)
        if isinstance(code, Sparse):
            bits += np.where(code.chosen, math.ceil(math.log2(len(code.chosen))), 0.0).sum()
        return bits if self.bits_each is None else bits + _BITS_OF_THE_RANGE


def _values(code: Code) -> np.ndarray:
    return code.values if isinstance(code, Sparse) else code

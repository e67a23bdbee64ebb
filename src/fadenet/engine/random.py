"""Random streams, keyed by seed, run and purpose, so that nothing else can change a draw.

A stream is xoshiro128++. A loop of many draws forks SplitMix64 streams from it, one a turn, which
lets the loop vectorise. Draws have single precision's resolution: normals end at 6.66σ.
"""

import functools
import hashlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import flow
from fadenet.engine.array import unroll, unwrap, wrap
from fadenet.engine.assembly import full_lanes
from fadenet.engine.buffer import BUFFERED, MOST_CALLS, Buffer
from fadenet.engine.distributions import (
    BITS,
    EXPONENTIAL,
    NORMAL,
    RAYLEIGH,
    UNIFORM,
    Distribution,
    xoshiro,
)
from fadenet.engine.functions import join
from fadenet.engine.region import Cell, Registers
from fadenet.engine.scalar import cast, select
from fadenet.engine.state import Variable, columnwise
from fadenet.engine.trace import CONTEXT, current, dtype_of, tracing

_U32, _U64 = np.uint32, np.uint64
_GOLDEN = 0x9E3779B97F4A7C15
_WORDS_A_FORK = 1 << 20


def _mix(z: Any) -> Any:
    z = (z ^ (z >> 30)) * _U64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * _U64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def _halves(word: Any) -> list[Any]:
    return [cast(word >> 32, _U32), cast(word, _U32)]


class Generator:
    """Draws in the manner of `numpy.random.Generator`, traced or not."""

    def _words(self, count: int) -> list[Any]:
        """Of 32 random bits each."""
        raise NotImplementedError

    def _draws(self, law: Distribution, calls: int) -> list[Any]:
        """The scalars that so many calls give."""
        words, each = self._words(calls * law.words), law.words
        return [x for k in range(0, len(words), each) for x in law.transform(*words[k : k + each])]

    def standard_normal(self, size: Any = ()) -> Any:
        return self._fill(size, NORMAL)

    def standard_exponential(self, size: Any = ()) -> Any:
        return self._fill(size, EXPONENTIAL)

    def rayleigh(self, size: Any = ()) -> Any:
        """Of unit scale, and never 0."""
        return self._fill(size, RAYLEIGH)

    def random(self, size: Any = ()) -> Any:
        """Uniform, and never 0 or 1."""
        return self._fill(size, UNIFORM)

    def white(self, size: Any = (), complex: bool = False) -> Any:
        """Gaussian with E|x|² = 1, and circular if complex."""
        if not complex:
            return self.standard_normal(size)
        z = self.standard_normal((2, *np.atleast_1d(size).astype(int).tolist()))
        return join(z[0] * 0.5**0.5, z[1] * 0.5**0.5)

    def standard_gamma(self, shape: Any) -> Any:
        """One draw, by Marsaglia and Tsang's rejection method. The shape must be positive."""
        a, real = unwrap(shape), dtype_of("f")
        d = select(a < 1, a + 1, a) - 1 / 3
        c, key = 1 / np.sqrt(9 * d), Cell(_U64, self._key())
        result, pending = Cell(real, 0.0), Cell(bool, True)
        first = key.get()
        for _ in flow.repeat(pending.get):
            key.set(key.get() + _U64(_GOLDEN * _WORDS_A_FORK % 2**64))
            attempt = _Fork(key.get())
            z, e = unwrap(attempt.standard_normal()), unwrap(attempt.standard_exponential())
            v = (1 + c * z) * (1 + c * z) * (1 + c * z)
            result.set(select(pending.get(), d * v, result.get()))
            rejected = (v <= 0) | (-e >= z * z / 2 + d * (1 - v + np.log(v)))
            pending.set(pending.get() & rejected)
        for _ in flow.branch(a < 1):
            boost = unwrap(_Fork(first).standard_exponential())
            result.set(result.get() * select(a < 1, np.exp(-boost / a), 1.0))
        return wrap(result.get(), "f")

    def subset(self, size: int, count: int) -> Any:
        """Flags at `count` of `size` places, all sets being as likely."""
        wanted = Variable(float(count))

        def pick(place: int, draw: float) -> bool:
            """With the chance that is the places still wanted, over those still to come."""
            chosen = draw * (size - place) < wanted.value
            wanted.value = wanted.value - np.where(chosen, 1.0, 0.0)
            return chosen

        return columnwise(pick, size, self.random(size))

    def forks(self) -> Callable[[Any], "Generator"]:
        """A function from a loop's counter to an independent generator for that turn."""
        key = self._key()
        return lambda k: _Fork(key + cast(unwrap(k), _U64) * _U64(_GOLDEN * _WORDS_A_FORK % 2**64))

    def _key(self) -> Any:
        high, low = self._draws(BITS, 2)
        return (cast(high, _U64) << 32) | cast(low, _U64)

    def _fill(self, size: Any, law: Distribution) -> Any:
        shape = tuple(np.atleast_1d(size).astype(int).tolist())
        count = math.prod(shape)
        calls = -(-count // law.words)
        if calls > MOST_CALLS:
            fork = self.forks()
            drawn = columnwise(lambda k: _gather(fork(k)._draws(law, 1), (law.words,)), calls)
            return drawn.reshape(-1)[:count].reshape(shape)
        return _gather(self._draws(law, calls), shape)


def _gather(scalars: list[Any], shape: tuple[int, ...]) -> Any:
    widened = [cast(x, dtype_of("f")) for x in scalars[: math.prod(shape)]]
    if not tracing():
        return np.reshape(widened, shape)[()]
    return unroll(
        shape, "f", lambda index: widened[np.ravel_multi_index(index, shape) if shape else 0]
    )


class _Fork(Generator):
    def __init__(self, key: Any) -> None:
        self._counter, self._spare = key, list[Any]()

    def _words(self, count: int) -> list[Any]:
        while len(self._spare) < count:
            self._counter = self._counter + _U64(_GOLDEN)
            self._spare += _halves(_mix(self._counter))
        return [self._spare.pop(0) for _ in range(count)]


def fixed_generator() -> Generator:
    """One whose draws are always the same, for a call that is made only to see shapes."""
    return _Fork(_U64(0))


class RandomStream(Generator):
    """The draws of one run for one purpose. A program calls `start` when it begins.

    Where the target allows it, a stream that gives only one distribution makes its draws ahead, in
    a `Buffer`. They are the same draws. Since that is known only when the trace ends, the code of
    each draw is written then.
    """

    def __init__(self, purpose: str) -> None:
        self._purpose = np.frombuffer(
            hashlib.blake2b(purpose.encode(), digest_size=16).digest(), "<u8"
        )
        self._laws: set[Distribution] = set()
        self._ahead = tracing() and current().target.draws_ahead

    @functools.cached_property
    def _buffer(self) -> Buffer | None:
        usable = self._ahead and len(self._laws) == 1 and self._laws <= {*BUFFERED}
        return Buffer(*self._laws) if usable else None

    @functools.cached_property
    def _cells(self) -> list[Cell]:
        # A wider state would fill the registers, and LLVM spills it worse than we store it.
        wide = tracing() and current().target.lanes > full_lanes()
        return [Cell(_U32, home="heap" if wide else "kept") for _ in range(4)]

    def start(self) -> None:
        context = CONTEXT.get()
        keys = zip(context.key, self._purpose, strict=True)
        words = [_mix(_mix(key ^ purpose) + context.run * _U64(_GOLDEN)) for key, purpose in keys]
        state = _halves(words[0]) + _halves(words[1])

        def store() -> None:
            (self._buffer.start if self._buffer else self._set)(state)

        (flow.later if self._ahead else operator.call)(store)

    def _set(self, state: list[Any]) -> None:
        for cell, word in zip(self._cells, state, strict=True):
            cell.set(word)

    def regions(self) -> Any:
        """Where the four words of its state lie."""
        return tuple(cell.registers for cell in self._cells)

    def _words(self, count: int) -> list[Any]:
        words, state = xoshiro([cell.get() for cell in self._cells], count)
        self._set(state)
        return words

    def _draws(self, law: Distribution, calls: int) -> list[Any]:
        if not self._ahead or not calls:
            return super()._draws(law, calls)
        self._laws.add(law)
        dtype = np.float32 if law in BUFFERED else _U32 if law is BITS else dtype_of("f")
        drawn = Registers(calls * law.words, np.dtype(dtype), kept=False)

        def draw() -> None:
            found = self._buffer.take(calls) if self._buffer else Generator._draws(self, law, calls)
            for k, x in enumerate(found):
                drawn.store(x, 0, k)

        flow.later(draw)
        return [drawn.load(0, k) for k in range(calls * law.words)]

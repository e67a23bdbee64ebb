"""Random streams, keyed by seed, run and purpose, so that nothing else can change a draw.

A stream is xoshiro128++. A loop of many draws forks SplitMix64 streams from it, one a turn, which
lets the loop vectorise. Draws have single precision's resolution: normals end at 6.66σ.
"""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import flow
from fadenet.engine.array import unroll, unwrap, wrap
from fadenet.engine.assembly import full_lanes
from fadenet.engine.elementary import polynomial, split_exponent
from fadenet.engine.functions import join
from fadenet.engine.region import Cell
from fadenet.engine.scalar import Value, cast, multiply_add, reinterpret, select
from fadenet.engine.state import columnwise
from fadenet.engine.trace import CONTEXT, current, dtype_of, tracing

_U32, _U64, _F32 = np.uint32, np.uint64, np.float32
_GOLDEN = 0x9E3779B97F4A7C15
_WORDS_A_FORK = 1 << 20
_MOST_CALLS = 8  # more draws than this go in a loop, which compiles faster

# Chebyshev interpolants, good to single precision: −2·log(1 + x)/x for √½ ≤ 1 + x ≤ √2,
# and sin(√x)/√x and cos(√x) for √x ≤ π/2.
_LOGARITHM = (
    -2.0,
    0.99999994,
    -0.66668385,
    0.50002694,
    -0.39911807,
    0.331562,
    -0.2995571,
    0.28537202,
    -0.1706215,
)
_SINE = (1.0, -0.16666658, 0.00833305, -0.00019809014, 2.6051018e-06)
_COSINE = (0.99999994, -0.49999905, 0.041663572, -0.0013853627, 2.3152352e-05)


def _mix(z: Any) -> Any:
    z = (z ^ (z >> 30)) * _U64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * _U64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def _halves(word: Any) -> list[Any]:
    return [cast(word >> 32, _U32), cast(word, _U32)]


def _rotate(x: Any, k: int) -> Any:
    return (x << k) | (x >> (32 - k))


def _twice_exponential(bits: Any) -> Any:
    """−2·log(u) for u = bits / 2³², kept off both 0 and 1."""
    mantissa, exponent = split_exponent(cast(bits | 1, _F32))
    x = mantissa - 1
    whole = multiply_add(cast(32 - exponent, _F32), math.log(4), 2.0**-31)
    return multiply_add(x, polynomial(x, _LOGARITHM), whole)


def _root(x: Any) -> Any:
    if not tracing() or not current().target.gpu:
        return np.sqrt(x)
    # One Newton step rounds correctly. The GPU's own root also branches for special values.
    inverse = Value(current().call("llvm.nvvm.rsqrt.approx.ftz.f", x.ir.type, x.ir), _F32)
    guess = x * inverse
    return multiply_add(multiply_add(-guess, guess, x), inverse * 0.5, guess)


def _box_muller(first: Any, second: Any) -> list[Any]:
    radius = _root(_twice_exponential(first))
    radius = reinterpret(reinterpret(radius, _U32) ^ (second << 31), _F32)
    angle = cast(reinterpret(second, np.int32), _F32) * _F32(np.pi / 2**32)
    square = angle * angle
    return [radius * angle * polynomial(square, _SINE), radius * polynomial(square, _COSINE)]


class Generator:
    """Draws in the manner of `numpy.random.Generator`, traced or not."""

    def words(self, count: int) -> list[Any]:
        """Of 32 random bits each."""
        raise NotImplementedError

    def standard_normal(self, size: Any = ()) -> Any:
        return self._fill(size, 2, _box_muller)

    def standard_exponential(self, size: Any = ()) -> Any:
        return self._fill(size, 1, lambda word: [_twice_exponential(word) * _F32(0.5)])

    def rayleigh(self, size: Any = ()) -> Any:
        """Of unit scale, and never 0."""
        return self._fill(size, 1, lambda word: [_root(_twice_exponential(word))])

    def random(self, size: Any = ()) -> Any:
        """Uniform, and never 0 or 1."""
        real = dtype_of("f")
        digits = min(32, np.finfo(real).nmant)

        def draw(word: Any) -> list[Any]:
            return [(cast(word >> (32 - digits), real) + 0.5) * 2.0**-digits]

        return self._fill(size, 1, draw)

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
        boost = _Fork(key.get()).standard_exponential()
        for _ in flow.repeat(pending.get):
            key.set(key.get() + _U64(_GOLDEN * _WORDS_A_FORK % 2**64))
            attempt = _Fork(key.get())
            z, e = unwrap(attempt.standard_normal()), unwrap(attempt.standard_exponential())
            v = (1 + c * z) * (1 + c * z) * (1 + c * z)
            result.set(select(pending.get(), d * v, result.get()))
            rejected = (v <= 0) | (-e >= z * z / 2 + d * (1 - v + np.log(v)))
            pending.set(pending.get() & rejected)
        for _ in flow.branch(a < 1):
            result.set(result.get() * select(a < 1, np.exp(-unwrap(boost) / a), 1.0))
        return wrap(result.get(), "f")

    def forks(self) -> Callable[[Any], "Generator"]:
        """A function from a loop's counter to an independent generator for that turn."""
        key = self._key()
        return lambda k: _Fork(key + cast(unwrap(k), _U64) * _U64(_GOLDEN * _WORDS_A_FORK % 2**64))

    def _key(self) -> Any:
        high, low = self.words(2)
        return (cast(high, _U64) << 32) | cast(low, _U64)

    def _fill(self, size: Any, each: int, draw: Callable[..., list[Any]]) -> Any:
        """An array of this size, from a function that turns `each` words into as many scalars."""
        shape = tuple(np.atleast_1d(size).astype(int).tolist())
        count = math.prod(shape)
        calls = -(-count // each)
        if calls > _MOST_CALLS:
            fork = self.forks()
            drawn = columnwise(lambda k: _gather(draw(*fork(k).words(each)), (each,)), calls)
            return drawn.reshape(-1)[:count].reshape(shape)
        words = self.words(calls * each)
        return _gather(
            [x for k in range(0, count, each) for x in draw(*words[k : k + each])], shape
        )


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

    def words(self, count: int) -> list[Any]:
        while len(self._spare) < count:
            self._counter = self._counter + _U64(_GOLDEN)
            self._spare += _halves(_mix(self._counter))
        return [self._spare.pop(0) for _ in range(count)]


def fixed_generator() -> Generator:
    """One whose draws are always the same, for a call that is made only to see shapes."""
    return _Fork(_U64(0))


class RandomStream(Generator):
    """The draws of one run for one purpose. A program calls `start` when it begins."""

    def __init__(self, purpose: str) -> None:
        self._purpose = np.frombuffer(
            hashlib.blake2b(purpose.encode(), digest_size=16).digest(), "<u8"
        )
        # A wider state would fill the registers, and LLVM spills it worse than we store it.
        wide = tracing() and current().target.lanes > full_lanes()
        self._cells = [Cell(_U32, home="heap" if wide else "kept") for _ in range(4)]

    def start(self) -> None:
        context = CONTEXT.get()
        keys = zip(context.key, self._purpose, strict=True)
        words = [_mix(_mix(key ^ purpose) + context.run * _U64(_GOLDEN)) for key, purpose in keys]
        for cell, word in zip(self._cells, _halves(words[0]) + _halves(words[1]), strict=True):
            cell.set(word)

    def regions(self) -> Any:
        """Where the four words of its state lie."""
        return tuple(cell.registers for cell in self._cells)

    def words(self, count: int) -> list[Any]:
        words, (s0, s1, s2, s3) = [], (cell.get() for cell in self._cells)
        for _ in range(count):
            words.append(_rotate(s0 + s3, 7) + s0)
            s2, s3 = s2 ^ s0, s3 ^ s1
            s0, s1, s2, s3 = s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 9), _rotate(s3, 11)
        for cell, word in zip(self._cells, (s0, s1, s2, s3), strict=True):
            cell.set(word)
        return words

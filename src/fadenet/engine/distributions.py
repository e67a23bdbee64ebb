"""From random words of 32 bits to draws, in single precision and with no branch or table."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine.elementary import polynomial, split_exponent
from fadenet.engine.scalar import Value, cast, multiply_add, reinterpret
from fadenet.engine.trace import current, dtype_of, tracing

_U32, _F32 = np.uint32, np.float32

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
    """Two normal draws. The angle covers half a turn, and one more bit gives the radius a sign."""
    radius = _root(_twice_exponential(first))
    radius = reinterpret(reinterpret(radius, _U32) ^ (second << 31), _F32)
    angle = cast(reinterpret(second, np.int32), _F32) * _F32(np.pi / 2**32)
    square = angle * angle
    return [radius * angle * polynomial(square, _SINE), radius * polynomial(square, _COSINE)]


def _uniform(word: Any) -> list[Any]:
    real = dtype_of("f")
    digits = min(32, np.finfo(real).nmant)
    return [(cast(word >> (32 - digits), real) + 0.5) * 2.0**-digits]


class Distribution(NamedTuple):
    """`transform` turns so many `words` into as many draws. That is one call."""

    name: str
    words: int
    transform: Callable[..., list[Any]]


NORMAL = Distribution("normal", 2, _box_muller)
EXPONENTIAL = Distribution("exponential", 1, lambda word: [_twice_exponential(word) * _F32(0.5)])
RAYLEIGH = Distribution("rayleigh", 1, lambda word: [_root(_twice_exponential(word))])
UNIFORM = Distribution("uniform", 1, _uniform)
BITS = Distribution("bits", 1, lambda word: [word])


def xoshiro(state: list[Any], count: int) -> tuple[list[Any], list[Any]]:
    """So many words of xoshiro128++, and its four words of state after them."""

    def rotate(x: Any, k: int) -> Any:
        return (x << k) | (x >> (32 - k))

    words, (s0, s1, s2, s3) = [], state
    for _ in range(count):
        words.append(rotate(s0 + s3, 7) + s0)
        s2, s3 = s2 ^ s0, s3 ^ s1
        s0, s1, s2, s3 = s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 9), rotate(s3, 11)
    return words, [s0, s1, s2, s3]

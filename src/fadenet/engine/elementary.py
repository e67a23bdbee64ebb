"""Elementary functions as branch-free arithmetic, which vectorises and runs on a GPU.

LLVM's own are calls to the scalar C library. The tests bound each one's error.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fadenet.engine.scalar import (
    COMPOSED,
    Scalar,
    cast,
    emit,
    intrinsic,
    multiply_add,
    reinterpret,
    select,
)
from fadenet.engine.trace import OWN_CODE, TraceError, current, dtype_of

# Each constant as a sum of ever smaller doubles, for reducing arguments without loss.
_LOG_2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)


def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def _terms(x: Any, single: int, double: int) -> range:
    return range(single if x.dtype.itemsize == 4 else double)


def _integer(x: Any) -> np.dtype:
    return np.dtype(f"i{x.dtype.itemsize}")


def _reduce(x: Any, period: tuple[float, ...]) -> tuple[Any, Any]:
    """The integer n nearest to x / period, and x − n·period."""
    shifter = x.dtype.type(1.5 * 2.0 ** np.finfo(x.dtype).nmant)  # adding it rounds to an integer
    shifted = multiply_add(x, 1 / period[0], shifter)
    n, remaining = shifted - shifter, list(period)
    for _ in period:
        piece = float(x.dtype.type(math.fsum(remaining)))
        x = multiply_add(n, -piece, x, exact=True)
        remaining.append(-piece)
    return reinterpret(shifted, _integer(x)) - shifter.view(_integer(x)), x


def _exponential(x: Any, binary: bool = False) -> tuple[Any, Any, Any]:
    """exp(x), or 2^x, as (1 + fraction) times two powers of 2, neither of which overflows."""
    info = np.finfo(x.dtype)
    period = (1.0,) if binary else _LOG_2
    limit = 1.25 * info.maxexp * period[0]
    n, r = _reduce(select(x > limit, limit, select(x < -limit, -limit, x)), period)
    r = r * _LOG_2[0] if binary else r
    fraction = r * polynomial(r, [1 / math.factorial(k + 1) for k in _terms(x, 7, 13)])
    halves = n >> 1, n - (n >> 1)
    first, second = (reinterpret((h + (info.maxexp - 1)) << info.nmant, x.dtype) for h in halves)
    return fraction, first, second


def exp(x: Any, binary: bool = False) -> Any:
    fraction, first, second = _exponential(x, binary)
    return (1 + fraction) * first * second


def expm1(x: Any) -> Any:
    fraction, first, second = _exponential(x)
    return select(second * first == 1, fraction, (1 + fraction) * first * second - 1)


def split_exponent(x: Any) -> tuple[Any, Any]:
    """x as mantissa · 2^exponent, with the mantissa between √½ and √2."""
    bits, digits = reinterpret(x, _integer(x)), np.finfo(x.dtype).nmant
    exponent = (bits - x.dtype.type(0.5**0.5).view(_integer(x))) >> digits
    return reinterpret(bits - (exponent << digits), x.dtype), exponent


def _log_near_1(x: Any) -> Any:
    """log(1 + x) = 2·artanh(x / (2 + x)), for 1 + x between √½ and √2."""
    s = x / (x + 2)
    return s * polynomial(s * s, [2 / (2 * k + 1) for k in _terms(x, 5, 10)])


def log(x: Any, binary: bool = False) -> Any:
    """To base e or, exactly for its powers, to base 2."""
    subnormal = x < np.finfo(x.dtype).smallest_normal
    mantissa, exponent = split_exponent(select(subnormal, x * 2.0**64, x))
    n = cast(cast(exponent, np.int32), x.dtype)
    series = _log_near_1(mantissa - 1)
    n = select(subnormal, n - 64, n)
    result = n + series * (1 / _LOG_2[0]) if binary else multiply_add(n, _LOG_2[0], series)
    return select(x > 0, select(x < np.inf, result, x), select(x == 0, -np.inf, x * np.nan))


def log10(x: Any) -> Any:
    """Exact for powers of ten where a user's `floor` may follow. That costs a tenth more time."""
    result = np.log(x) * (1 / math.log(10))
    whole, rounding = np.rint(result), 1.5 * np.finfo(x.dtype).eps
    own = OWN_CODE.get() or bool(current().premises)
    return select(own and abs(result - whole) <= rounding * abs(whole), whole, result)


def log1p(x: Any) -> Any:
    u = 1 + x
    mantissa, exponent = split_exponent(u)
    series = _log_near_1(select(exponent == 0, x, mantissa - 1))  # x has digits that u has lost
    result = multiply_add(cast(cast(exponent, np.int32), x.dtype), _LOG_2[0], series)
    result = select(u > 0, result, select(u == 0, -np.inf, u * np.nan))
    return select((u == 1) | (u == np.inf), x, result)


def _sine(x: Any, quarter_turns: int) -> Any:
    n, r = _reduce(x, _HALF_PI)
    n, square = n + quarter_turns, r * r
    odd = polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in _terms(x, 6, 9)])
    even = polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in _terms(x, 6, 10)])
    result = select(n & 1 == 0, r * odd, even)
    resolved = abs(x) < 2.0 ** (np.finfo(x.dtype).nmant - 3)  # beyond, floats are ⅛ rad apart
    return select(resolved, select(n & 2 == 0, result, -result), np.nan)


def arctan2(y: Any, x: Any) -> Any:
    a, b = abs(y), abs(x)
    steep = a > b
    t = select(a == b, select(a == 0, 0.0, 1.0), select(steep, b, a) / select(steep, a, b))
    upper = t > math.tan(np.pi / 8)
    t = select(upper, (t - 1) / (t + 1), t)
    angle = t * polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in _terms(t, 9, 20)])
    angle = select(upper, np.pi / 4 + angle, angle)
    angle = select(steep, np.pi / 2 - angle, angle)
    return np.copysign(select(np.copysign(1.0, x) < 0, np.pi - angle, angle), y)


def hypot(x: Any, y: Any) -> Any:
    bound = 2.0 ** (np.finfo(dtype_of("f")).maxexp // 3)  # rescale what would overflow if squared
    size = abs(x) + abs(y)
    huge, tiny = size > bound, size < 1 / bound
    scale = select(huge, bound**-2, select(tiny, bound**2, 1.0))
    length = np.sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale))
    length = length * select(huge, bound**2, select(tiny, bound**-2, 1.0))
    return select(np.isinf(x) | np.isinf(y), np.inf, length)


def power(x: Any, y: Any) -> Any:
    floating = not hasattr(x, "dtype") or x.dtype.kind == "f"
    if not isinstance(y, Scalar):
        if y == 0.5:
            return np.sqrt(x)
        if y == np.floor(y) and (0 if floating else 1) <= abs(y) <= 16 and (floating or y > 0):
            product = math.prod([x] * (abs(int(y)) - 1), start=x) if y else np.float64(1)
            return 1 / product if y < 0 else product
    if not floating:
        raise TraceError("this power of integers is not available; make the base a float")
    size = select((y == 0) | (abs(x) == 1), 1.0, np.exp2(y * np.log2(abs(x))))
    whole = np.floor(y) == y
    size = select(whole & (y > 0) & (np.floor(x) == x), np.rint(size), size)
    signed = select(whole & (np.floor(y / 2) * 2 != y), np.copysign(size, x), size)
    return select((x < 0) & (x > -np.inf) & ~whole, np.nan, signed)


def _tanh(x: Any) -> Any:
    t = np.expm1(-2 * abs(x))
    return np.copysign(-t / (t + 2), x)


def sinh(x: Any) -> Any:
    t = np.expm1(abs(x))
    return np.copysign(select(abs(x) < 20, (t + t / (t + 1)) / 2, np.cosh(x)), x)


def cosh(x: Any) -> Any:
    half = np.exp(abs(x) / 2)  # exp(x) would overflow before the result does
    return half / 2 * half + 0.5 / half / half


def arcsinh(x: Any) -> Any:
    a = abs(x)
    near = np.log1p(a + a * a / (1 + np.sqrt(1 + a * a)))
    return np.copysign(select(a < 2.0**28, near, np.log(a) + _LOG_2[0]), x)


def logaddexp(x: Any, y: Any) -> Any:
    return select(x == y, x + _LOG_2[0], np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))))


def erfc(x: Any) -> Any:
    """SciPy's, as exp(−x²)·t·g(t) for t = 2 / (2 + x), with g fitted."""
    from scipy.special import erfcx

    g = np.polynomial.Chebyshev.interpolate(lambda t: erfcx(2 / t - 2) / t, 26, (0.06, 1))
    (shift, scale), t = map(float, g.mapparms()), 2 / (2 + abs(x))
    series = polynomial(shift + scale * t, np.polynomial.chebyshev.cheb2poly(g.coef).tolist())
    tail = np.exp(-x * x) * t * series
    return select(x < 0, 2 - tail, tail)


def erf(x: Any) -> Any:
    """SciPy's. Taylor's series up to 1."""
    series = [(-1) ** k * 2 / np.pi**0.5 / math.factorial(k) / (2 * k + 1) for k in range(19)]
    return select(abs(x) < 1, x * polynomial(x * x, series), np.copysign(1 - erfc(abs(x)), x))


def _remainder(x: Any, y: Any) -> Any:
    dtype = np.result_type(x.dtype, y.dtype)
    if dtype.kind == "i":
        r = emit("srem", dtype, x, select((y == 0) | (y == -1), 1, y))  # those two would trap
    else:
        x, y = cast(x, float), cast(y, float)
        quotient = np.floor(x / y)
        r = select(quotient == 0, x, multiply_add(-quotient, y, x, exact=True))
        r = select(abs(quotient) < 2.0**52, r, np.nan)
    return cast(select((r != 0) & ((r < 0) != (y < 0)), r + y, r), dtype)  # the divisor's sign


def floor_divide(x: Any, y: Any) -> Any:
    if np.result_type(x.dtype, y.dtype).kind == "f":
        r = x % y
        return select(y == 0, x / y, select(np.isinf(r), -1.0, np.rint((x - r) / y)))
    safe = select((y == 0) | (y == -1), 1, y)
    quotient = emit("sdiv", np.dtype(np.int64), x, safe)
    quotient = quotient - cast((quotient * safe != x) & ((x < 0) != (y < 0)), np.int64)
    return select(y == safe, quotient, x * y)


_BY_NAME = exp, expm1, log, log10, log1p, logaddexp, arctan2, hypot, power, floor_divide
COMPOSED.update(
    {function.__name__: function for function in (*_BY_NAME, sinh, cosh, arcsinh, erf, erfc)},
    sin=lambda x: _sine(x, 0),
    cos=lambda x: _sine(x, 1),
    tan=lambda x: np.sin(x) / np.cos(x),
    arctan=lambda x: np.arctan2(x, 1.0),
    arcsin=lambda x: np.arctan2(x, np.sqrt((1 - x) * (1 + x))),
    arccos=lambda x: np.arctan2(np.sqrt((1 - x) * (1 + x)), x),
    tanh=_tanh,
    arctanh=lambda x: np.copysign(np.log1p(2 * abs(x) / (1 - abs(x))) / 2, x),
    arccosh=lambda x: np.arcsinh(np.sqrt(x - 1) * np.sqrt(x + 1)),
    exp2=lambda x: exp(x, binary=True),
    log2=lambda x: log(x, binary=True),
    expit=lambda x: 1 / (1 + np.exp(-x)),
    logit=lambda x: np.log(x / (1 - x)),
    xlogy=lambda x, y: select((x == 0) & (y == y), 0.0, x * np.log(y)),
    radians=np.deg2rad,
    degrees=np.rad2deg,
    fabs=np.absolute,
    float_power=np.power,
    reciprocal=lambda x: 1 / x,
    fmod=lambda x, y: select(x < 0, -(-x % abs(y)), x % abs(y)),
    fmax=lambda x, y: select((x < y) | (x != x), y, x),
    fmin=lambda x, y: select((x > y) | (x != x), y, x),
    heaviside=lambda x, at_zero: select(x == 0, at_zero, (np.sign(x) + 1) / 2),
    signbit=lambda x: np.copysign(1.0, x) < 0,
    deg2rad=lambda x: x * (np.pi / 180),
    rad2deg=lambda x: x * (180 / np.pi),
    remainder=_remainder,
    bitwise_count=lambda x: intrinsic("ctpop", x.dtype, abs(x)),
    square=lambda x: x * x,
    positive=lambda x: x,
    conjugate=lambda x: x,
    absolute=lambda x: select(x < 0, -x, x),
    sign=lambda x: select(x > 0, 1, select(x < 0, -1, x)),
    isnan=lambda x: x != x,
    isinf=lambda x: abs(cast(x, dtype_of("f"))) == np.inf,
    isfinite=lambda x: abs(cast(x, dtype_of("f"))) < np.inf,
    logical_not=lambda x: x == 0,
    logical_and=lambda x, y: (x != 0) & (y != 0),
    logical_or=lambda x, y: (x != 0) | (y != 0),
    logical_xor=lambda x, y: (x != 0) ^ (y != 0),
)

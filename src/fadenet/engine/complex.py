"""Complex scalars, as pairs of real ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine.scalar import ZERO, Scalar, operate, select
from fadenet.engine.trace import TraceError


class Complex(Scalar):
    rank = 3

    def __init__(self, re: Any, im: Any) -> None:
        self.re, self.im = re, im

    @classmethod
    def apply(cls, name: str, *inputs: Any) -> Any:
        if name == "power" and not isinstance(inputs[1], Scalar) and inputs[1] in range(-16, 17):
            return super().apply(name, *inputs)
        if name not in _RULES:
            raise TraceError(f"np.{name} takes no complex numbers here; use .real and .imag")
        return _RULES[name](*(part for x in inputs for part in parts(x)))

    @classmethod
    def select(cls, condition: Any, a: Any, b: Any) -> Any:
        return cls(*(select(condition, x, y) for x, y in zip(parts(a), parts(b), strict=True)))


def parts(x: Any) -> tuple[Any, Any]:
    return (x.re, x.im) if isinstance(x, Complex) else (x, ZERO)


def _multiply(a: Any, b: Any, c: Any, d: Any) -> Complex:
    ac, bd, ad, bc = (operate(np.multiply, x, y) for x, y in ((a, c), (b, d), (a, d), (b, c)))
    return Complex(operate(np.subtract, ac, bd), operate(np.add, ad, bc))


def _divide(a: Any, b: Any, c: Any, d: Any) -> Complex:
    if d is not ZERO:
        size = np.hypot(c, d)  # dividing twice by this cannot overflow, as c² + d² can
        (a, b), c = parts(_multiply(a, b, c / size, -d / size)), size
    return Complex(operate(np.divide, a, c), operate(np.divide, b, c))


def _sign(a: Any, b: Any) -> Complex:
    size = np.hypot(a, b)
    return _divide(a, b, select(size == 0, 1.0, size), ZERO)


def _root(a: Any, b: Any) -> Any:
    larger = np.sqrt(abs(a) / 2 + np.hypot(a, b) / 2)  # the other part would cancel
    smaller = select(larger == 0, 0.0, b / (2 * larger))
    return select(a >= 0, Complex(larger, smaller), Complex(abs(smaller), np.copysign(larger, b)))


_RULES: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, c, d: Complex(operate(np.add, a, c), operate(np.add, b, d)),
    "subtract": lambda a, b, c, d: Complex(operate(np.subtract, a, c), operate(np.subtract, b, d)),
    "multiply": _multiply,
    "divide": _divide,
    "square": lambda a, b: _multiply(a, b, a, b),
    "negative": lambda a, b: Complex(-a, -b),
    "positive": Complex,
    "conjugate": lambda a, b: Complex(a, operate(np.negative, b)),
    "absolute": np.hypot,
    "sign": _sign,
    "rint": lambda a, b: Complex(np.rint(a), np.rint(b)),
    "exp": lambda a, b: np.exp(a) * Complex(np.cos(b), np.sin(b)),
    "log": lambda a, b: Complex(np.log(np.hypot(a, b)), np.arctan2(b, a)),
    "sqrt": _root,
    "tanh": lambda a, b: Complex(np.tanh(a), np.tan(b)) / Complex(1.0, np.tanh(a) * np.tan(b)),
    "reciprocal": lambda a, b: _divide(1.0, ZERO, a, b),
    "equal": lambda a, b, c, d: (a == c) & (b == d),
    "not_equal": lambda a, b, c, d: (a != c) | (b != d),
    "isnan": lambda a, b: np.isnan(a) | np.isnan(b),
    "isinf": lambda a, b: np.isinf(a) | np.isinf(b),
    "isfinite": lambda a, b: np.isfinite(a) & np.isfinite(b),
}

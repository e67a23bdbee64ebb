"""Forward-mode derivatives, so that nobody writes a Jacobian."""

import contextlib
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine.array import asarray, convert, unroll
from fadenet.engine.scalar import COMPARISONS, ZERO, Scalar, cast, operate, select
from fadenet.engine.storage import is_small
from fadenet.engine.trace import OWN_CODE, current, tracing

# The slope by each argument, from the result r and the arguments.
_SLOPES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda r, x, y: 1.0, lambda r, x, y: 1.0),
    "subtract": (lambda r, x, y: 1.0, lambda r, x, y: -1.0),
    "multiply": (lambda r, x, y: y, lambda r, x, y: x),
    "divide": (lambda r, x, y: 1 / y, lambda r, x, y: -r * (1 / y)),
    "negative": (lambda r, x: -1.0,),
    "absolute": (lambda r, x: np.sign(x),),
    "copysign": (lambda r, x, y: np.copysign(1.0, x) * np.copysign(1.0, y), lambda r, x, y: 0.0),
    "remainder": (lambda r, x, y: 1.0, lambda r, x, y: (r - x) / y),
    "maximum": (lambda r, x, y: _step(x, y), lambda r, x, y: _step(y, x)),
    "minimum": (lambda r, x, y: _step(y, x), lambda r, x, y: _step(x, y)),
    "logaddexp": (lambda r, x, y: np.exp(x - r), lambda r, x, y: np.exp(y - r)),
    # At the tip of a cone, as of a range at its own sensor, the slope is taken as 0.
    "sqrt": (lambda r, x: select(x == 0, 0.0, 0.5 / r),),
    "hypot": (lambda r, x, y: x * _inverse(r), lambda r, x, y: y * _inverse(r)),
    "arctan2": (
        lambda r, y, x: x * _inverse(x * x + y * y),
        lambda r, y, x: -y * _inverse(x * x + y * y),
    ),
    "power": (lambda r, x, y: _times(y, x ** (y - 1)), lambda r, x, y: _times(r, np.log(x))),
    "exp2": (lambda r, x: r * math.log(2),),
    "log2": (lambda r, x: (1 / math.log(2)) / x,),
    "log10": (lambda r, x: (1 / math.log(10)) / x,),
    "exp": (lambda r, x: r,),
    "expm1": (lambda r, x: r + 1,),
    "log": (lambda r, x: 1 / x,),
    "log1p": (lambda r, x: 1 / (1 + x),),
    "sin": (lambda r, x: np.cos(x),),
    "cos": (lambda r, x: -np.sin(x),),
    "tanh": (lambda r, x: 1 - r * r,),
    "sinh": (lambda r, x: np.cosh(x),),
    "cosh": (lambda r, x: np.sinh(x),),
    "arcsinh": (lambda r, x: 1 / np.hypot(x, 1.0),),
    "arctanh": (lambda r, x: 1 / (1 - x * x),),
    "erf": (lambda r, x: np.exp(-x * x) * (2 / np.pi**0.5),),
    "erfc": (lambda r, x: np.exp(-x * x) * (-2 / np.pi**0.5),),
}
_FLAT = {*COMPARISONS, "floor", "ceil", "trunc", "rint", "sign", "isnan", "isinf", "isfinite"}
_FLAT |= {"floor_divide", "signbit"}


def _ufunc(name: str) -> Any:
    """SciPy is imported already if one of its own is asked for."""
    return getattr(np, name, None) or getattr(sys.modules["scipy.special"], name)


def _inverse(x: Any) -> Any:
    return select(x == 0, 0.0, 1 / x)


def _step(x: Any, y: Any) -> Any:
    """At a kink, the slope is the mean of those on its two sides."""
    return select(x > y, 1.0, select(x == y, 0.5, 0.0))


def _chained(outer: Any, inner: Any) -> Any:
    """The chain rule's product. A sum of n terms would multiply by 1 some n²/2 times."""
    if not isinstance(outer, Scalar) and outer == 1:
        return inner
    return _times(outer, inner) if OWN_CODE.get() else outer * inner


def _times(a: Any, b: Any) -> Any:
    """The product of two slopes. What does not move, or has no effect, gives 0 even beside ∞."""
    for x, y in ((a, b), (b, a)):
        if not isinstance(x, Scalar) and np.isfinite(x):
            return x * y if x else ZERO
    return select((a == 0) | (b == 0), 0.0, a * b)


class Dual(Scalar):
    """A value with its derivatives by those inputs that it depends on."""

    rank = 2

    def __init__(self, value: Any, slopes: dict[int, Any]) -> None:
        self.value, self.slopes = value, slopes

    def cast(self, dtype: np.dtype) -> Any:
        value = cast(self.value, dtype)
        return Dual(value, self.slopes) if dtype.kind == "f" else value

    @classmethod
    def apply(cls, name: str, *inputs: Any) -> Any:
        if name not in _SLOPES and name not in _FLAT:
            return super().apply(name, *inputs)
        values = [_lift(x).value for x in inputs]
        result = _ufunc(name)(*values)
        if name in _FLAT:
            return result
        slopes: dict[int, Any] = {}
        for x, rule in zip(inputs, _SLOPES[name], strict=True):
            if isinstance(x, Dual):
                outer = rule(result, *values)
                for k, inner in x.slopes.items():
                    term = _chained(outer, inner)
                    slopes[k] = operate(np.add, slopes.get(k, ZERO), term)
        return Dual(result, slopes)

    @classmethod
    def select(cls, condition: Any, a: Any, b: Any) -> Any:
        a, b = _lift(a), _lift(b)
        slopes = {
            k: select(condition, a.slopes.get(k, ZERO), b.slopes.get(k, ZERO))
            for k in a.slopes | b.slopes
        }
        return Dual(select(condition, a.value, b.value), slopes)


def _lift(x: Any) -> Dual:
    return x if isinstance(x, Dual) else Dual(x, {})


def linearise(function: Callable[[Any], Any], x: Any) -> tuple[Any, Any]:
    """function(x) and its Jacobian, for real vectors."""
    point = asarray(x)
    with current().setting("unrolling", True) if tracing() else contextlib.nullcontext():
        y = asarray(function(unroll(point.shape, "f", lambda i: Dual(point.at(i), {i[0]: 1.0}))))
        duals = y.cells()
    value = unroll(y.shape, "f", lambda i: convert(_lift(duals[i]).value, "f"))
    slopes = unroll(
        (*y.shape, len(point)),
        "f",
        lambda i: convert(_lift(duals[i[:-1]]).slopes.get(i[-1], ZERO), "f"),
    )
    if not tracing():
        return value.constant(), slopes.constant()
    return value, slopes if is_small(slopes.shape) else slopes.in_memory()

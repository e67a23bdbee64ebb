"""Forward-mode derivatives, so that nobody writes a Jacobian."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine.array import asarray, convert, unroll
from fadenet.engine.scalar import COMPARISONS, ZERO, Scalar, operate, select
from fadenet.engine.trace import current, tracing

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
    "maximum": (lambda r, x, y: select(x >= y, 1.0, 0.0), lambda r, x, y: select(x >= y, 0.0, 1.0)),
    "minimum": (lambda r, x, y: select(x <= y, 1.0, 0.0), lambda r, x, y: select(x <= y, 0.0, 1.0)),
    # At the tip of a cone, as of a range at its own sensor, the slope is taken as 0.
    "sqrt": (lambda r, x: select(x == 0, 0.0, 0.5 / r),),
    "hypot": (lambda r, x, y: x * _inverse(r), lambda r, x, y: y * _inverse(r)),
    "arctan2": (
        lambda r, y, x: x * _inverse(x * x + y * y),
        lambda r, y, x: -y * _inverse(x * x + y * y),
    ),
    "power": (lambda r, x, y: y * x ** (y - 1), lambda r, x, y: r * np.log(x)),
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
}
_FLAT = {*COMPARISONS, "floor", "ceil", "trunc", "rint", "sign", "isnan", "isinf", "isfinite"}


def _ufunc(name: str) -> Any:
    """SciPy is imported already if one of its own is asked for."""
    return getattr(np, name, None) or getattr(sys.modules["scipy.special"], name)


def _inverse(x: Any) -> Any:
    return select(x == 0, 0.0, 1 / x)


class Dual(Scalar):
    """A value with its derivatives by those inputs that it depends on."""

    rank = 2

    def __init__(self, value: Any, slopes: dict[int, Any]) -> None:
        self.value, self.slopes = value, slopes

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
                    slopes[k] = operate(np.add, slopes.get(k, ZERO), outer * inner)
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
    return (
        (value, slopes) if tracing() else (value.source.astype(float), slopes.source.astype(float))
    )

"""How NumPy's functions, operators and methods reach the engine: all through `dispatch`."""

import functools
import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fadenet.engine.trace import TraceError

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # what stands in for each of NumPy's
# While a user's code runs, and no function that it called does: who takes its calls of NumPy.
LISTENER: ContextVar[Any] = ContextVar("fadenet.listener", default=None)
LIKE = "make it with np.stack, or with like= and a traced array, as in np.zeros(3, like=u)"

_METHODS = """all any argmax argmin argpartition argsort clip conj conjugate copy cumprod cumsum
    diagonal dot max mean min prod ravel repeat round searchsorted squeeze std sum swapaxes
    take trace var astype"""
_AS_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _METHODS.split()},
    "reshape": lambda a, *shape, **more: np.reshape(a, shape if shape[1:] else shape[0], **more),
    "transpose": lambda a, *axes: np.transpose(a, np.ravel(axes) if axes else None),
    "flatten": lambda a, order="C": np.ravel(a, order).copy(),
    "fill": lambda a, value: a.__setitem__(..., value),
    "sort": lambda a, *args, **options: a.__setitem__(..., np.sort(a, *args, **options)),
    "item": lambda a: np.reshape(a, ()).copy(),
}


def dispatch(function: Any, /, *args: Any, **options: Any) -> Any:
    """The traced result of a call, which is one that would also work on ordinary arrays."""
    listener = LISTENER.get()
    return (listener.hear if listener else perform)(function, args, options)


def perform(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function not in FUNCTIONS:
        raise TraceError(f"{name_of(function)} cannot be compiled; build it from simpler functions")
    own = next((x.handle for x in args if isinstance(x, Traced) and x.handle), None)
    try:
        return own(function, args, options) if own else FUNCTIONS[function](*args, **options)
    except TypeError as error:
        name = name_of(args[0] if function is np.ufunc.__call__ else function)
        raise TraceError(f"{name} cannot be compiled with these arguments ({error})") from None


def name_of(function: Any) -> str:
    package = str(getattr(function, "__module__", "")).replace("numpy", "np")
    return f"{package}.{function.__name__}" if package.startswith("np") else str(function.__name__)


def _refuse(problem: str, *args: Any) -> Any:
    raise TraceError(problem)


_REFUSALS = {
    bool: "`if`, `and`, `or`, `min` and `max` cannot see a traced value; "
    "use np.where, &, |, np.minimum or np.maximum",
    float: "a traced value is no Python number; use NumPy's functions in place of math's, and "
    f".astype in place of float and int. To store it in an array, {LIKE}",
    np.ndarray.__array__: f"an ordinary array cannot hold or be indexed by traced values; {LIKE}",
}
FUNCTIONS |= {key: functools.partial(_refuse, problem) for key, problem in _REFUSALS.items()}


class Service:
    """An object whose attributes and methods a user's code is given to use.

    What it does then is the package's business. A tape notes only what was asked, and the answer.
    """


class Traced(NDArrayOperatorsMixin):
    """What stands for an array in a trace. It gives NumPy's answer or an error."""

    handle: Any = None  # takes the calls on it, in place of `FUNCTIONS`
    T = property(np.transpose)
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    real = property(np.real)
    imag = property(np.imag)

    def __getitem__(self, key: Any) -> Any:
        return dispatch(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        dispatch(operator.setitem, self, key, value)

    def __getattr__(self, name: str) -> Any:
        # NumPy calls methods named after ufuncs on the elements of an object array.
        if name in _AS_FUNCTIONS or isinstance(getattr(np, name, None), np.ufunc):
            return functools.partial(_AS_FUNCTIONS.get(name) or getattr(np, name), self)
        raise AttributeError(f"traced arrays have no .{name}; use a NumPy function")

    def __bool__(self) -> bool:
        return bool(dispatch(bool, self))

    def __float__(self) -> Any:
        return dispatch(float, self)

    __int__ = __complex__ = __float__

    def __index__(self) -> Any:
        return FUNCTIONS[float]()  # unheard, since NumPy tries it and goes on

    def __round__(self, decimals: int | None = None) -> Any:
        return np.rint(self).astype(int) if decimals is None else np.round(self, decimals)

    def __copy__(self, memo: Any = None) -> Any:
        return np.copy(self)

    __deepcopy__ = __copy__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if getattr(options.get("out", [None])[0], "ndim", None) == 0 and "where" not in options:
            del options["out"]  # NumPy's scalars do not change in place either
        return dispatch(getattr(np.ufunc, method), ufunc, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim) and not self.handle:
            return getattr(self, function.__name__)
        return dispatch(function, *args, **options)

"""A plain function of a user's as a setting, and calling it with the arguments that it names."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from fadenet.engine import vector
from fadenet.errors import InputError
from fadenet.parts.own import call_own


def _callable(value: object) -> Callable[..., object]:
    if not callable(value):
        raise InputError(
            f"found {value!r:.60}; expected a Python function, which a file cannot hold"
        )
    return value


def _name(function: Any) -> str:
    """Without an address in memory, so that another process finds the same scenario."""
    return getattr(function, "__qualname__", re.sub(r" at 0x\w+", "", repr(function)))


UserFunction = Annotated[
    Any,
    PlainValidator(_callable),
    PlainSerializer(_name, when_used="json"),
    WithJsonSchema({"not": {}}),
]


def call(function: Callable[..., Any], x: np.ndarray, **offered: Any) -> np.ndarray:
    """function(x) as a real vector, with those of the offered arguments that it names."""
    return vector(result_of(function, x, **offered))


def result_of(function: Callable[..., Any], x: np.ndarray, **offered: Any) -> Any:
    """As `call`, but whatever the function returns."""
    offered = {k: np.array(v)[()] if isinstance(v, int | float) else v for k, v in offered.items()}
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return call_own(name, _with_what_it_names, function, x, offered)


def _bound(function: Any) -> set[str]:
    """The keywords that `functools.partial` has given a value."""
    function = inspect.unwrap(function)
    if not isinstance(function, functools.partial):
        return set()
    return {*function.keywords, *_bound(function.func)}


def _with_what_it_names(
    function: Callable[..., Any], x: np.ndarray, offered: dict[str, Any]
) -> object:
    if isinstance(function, np.ufunc):  # which has no signature in older NumPy
        return function(x)
    _, *others = inspect.signature(function).parameters.values()
    for other in others:
        named = other.kind in (other.POSITIONAL_OR_KEYWORD, other.KEYWORD_ONLY)
        if named and other.name not in offered and other.default is other.empty:
            raise InputError(
                f"it takes {other.name!r}; after the state, expected any of: {', '.join(offered)}"
            )
    names = {p.name for p in others} - _bound(function)
    return function(x, **{name: value for name, value in offered.items() if name in names})

"""A user's own f and h."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from fadenet.engine import detached, vector
from fadenet.errors import InputError


def _callable(value: Any) -> Any:
    if not callable(value):
        raise InputError(
            f"found {value!r:.60}; expected a Python function, which a file cannot hold"
        )
    return value


UserFunction = Annotated[
    Any,
    PlainValidator(_callable),
    PlainSerializer(
        lambda function: getattr(function, "__qualname__", repr(function)), when_used="json"
    ),
    WithJsonSchema({"not": {}}),
]


def call(function: Callable[..., Any], x: Any, **offered: Any) -> Any:
    """function(x) as a vector, with those of the offered arguments that it names."""
    if isinstance(function, np.ufunc):  # which has no signature in older NumPy
        return vector(function(x))
    _, *others = inspect.signature(function).parameters.values()
    for other in others:
        named = other.kind in (other.POSITIONAL_OR_KEYWORD, other.KEYWORD_ONLY)
        if named and other.name not in offered and other.default is other.empty:
            raise InputError(
                f"it takes {other.name!r}; after the state, expected any of: {', '.join(offered)}"
            )
    wanted = {p.name: offered[p.name] for p in others if p.name in offered}
    return vector(function(detached(x), **detached(wanted)))

"""A tape: the calls of NumPy that one call of a user's code made on traced arrays.

Whatever else the code read, such as a global, a file or a helper's result, can reach a kernel only
as a constant on the tape. So code that makes the same tape again gives the same kernel.
"""

import copy
import hashlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import TreeNode, tree_map


@dataclass(frozen=True)
class Symbol:
    """Stands for an array of this kind and shape, a "selection", an "rng" or a "service"."""

    name: str
    kind: str
    shape: tuple[int, ...] = ()
    offers: Any = None  # a service's class


class Step(NamedTuple):
    """One call, with symbols in place of all that is traced."""

    function: Any
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    result: Any
    text: str  # of the function and its arguments


@dataclass
class Tape:
    """Of `function(subject, *arguments)`. The last step is its return."""

    name: str
    function: Callable[..., Any]
    subject: Any  # the user's part or function
    arguments: tuple[Any, ...]
    steps: list[Step] = field(default_factory=list)
    whole: bool = False  # the call returned, and nothing reached it that no step accounts for
    fallible: dict[Any, int] = field(default_factory=dict)  # steps where NumPy might raise, by line


def substitute(function: Callable[[Any, str], Any], x: Any, path: str = "") -> Any:
    """Nested containers with function(leaf, its path) in place of each leaf."""
    kind = type(x)
    if issubclass(kind, tuple | list):
        named = zip(getattr(x, "_fields", itertools.count()), x, strict=False)
        items = [substitute(function, item, f"{path}.{name}") for name, item in named]
        return getattr(x, "_make", kind)(items)
    if kind is dict:
        return {key: substitute(function, item, f"{path}.{key}") for key, item in x.items()}
    if kind is np.ndarray and x.dtype == object:
        return np.array(substitute(function, x.tolist(), path))
    return function(x, path)


def with_settings(function: Callable[[Any, str], Any], subject: Any) -> Any:
    """A part with function(leaf, its setting's name) in place of each leaf. Lists stay shared."""
    if not isinstance(subject, TreeNode):
        return subject
    twin = copy.copy(subject)
    for name, value in vars(subject).items():
        vars(twin)[name] = tree_map(lambda leaf, name=name: function(leaf, name), value)
    return twin


def is_marker(x: Any) -> bool:
    """Whether it is an object of this package that holds nothing, and so is known by its type."""
    return type(x).__module__.startswith("fadenet.") and getattr(x, "__dict__", None) == {}


def _rounded(values: np.ndarray) -> np.ndarray:
    """To 12 digits, below which processors and libraries differ."""
    mantissas, exponents = np.frexp(np.stack([values.real, values.imag]).astype("<f8"))
    return np.asarray(
        np.nan_to_num(np.ldexp(np.rint(mantissas * 2**40), exponents - 40), nan=1e308) + 0.0
    )


def spell(x: Any, rounded: bool = False) -> str:
    """Text that is the same for the same steps or numbers, in any process and on any machine."""
    kind = type(x)
    if kind is Symbol:
        return f"<{x.name}>"
    if issubclass(kind, tuple | list):
        return f"{'[' if kind is list else '('}{','.join([spell(item, rounded) for item in x])})"
    if kind is dict:
        return spell(list(x.items()), rounded) if x else "{}"
    if issubclass(kind, np.ndarray | np.generic | int | float | complex):
        if (values := np.asarray(x)).dtype == object:
            return spell(values.tolist(), rounded) if values.ndim else repr(x)
        content = _rounded(values) if rounded and values.dtype.kind in "fc" else values
        return f"{values.dtype.str}{values.shape}{hashlib.sha256(content.tobytes()).hexdigest()}"
    if is_marker(x):
        return kind.__name__
    return str(x.__name__) if callable(x) and hasattr(x, "__name__") else repr(x)

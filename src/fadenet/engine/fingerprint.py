"""A key for everything that tracing a value can depend on, so that a trace can be reused."""

import sys
import types
from typing import Any

import numpy as np

_FIXED = ("fadenet", "numpy", "math", "builtins", "pydantic")  # nobody edits these as they run
_OPAQUE = {"getattr", "globals", "vars", "eval", "exec", "open", "input"}


def is_library_code(x: Any) -> bool:
    return str(getattr(x, "__module__", "")).partition(".")[0] in _FIXED


def _names(code: types.CodeType) -> set[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*map(_names, nested))


def fingerprint(x: Any, names: frozenset[str] = frozenset(), path: tuple[int, ...] = ()) -> Any:
    """Follows a user's code to all that it names. What it cannot follow equals nothing else."""
    if x is None or type(x) in (str, int, float, complex, bool) or isinstance(x, np.generic):
        return repr(x)

    def inner(*items: Any) -> Any:
        return tuple(fingerprint(item, names, (*path, id(x))) for item in items)

    if id(x) in path:
        return path.index(id(x))
    if type(x) is np.ndarray and x.dtype != object:
        return x.shape, x.dtype, x.tobytes()
    if type(x) in (tuple, list, dict):
        return type(x), inner(*(x.items() if isinstance(x, dict) else x))
    if isinstance(x, staticmethod | classmethod | property):
        return inner(x.fget if isinstance(x, property) else x.__func__)
    if isinstance(x, types.ModuleType):
        used = sorted(names & vars(x).keys())
        return (
            x
            if x.__name__.split(".")[0] in _FIXED
            else inner({name: vars(x)[name] for name in used})
        )
    fixed = is_library_code(x)
    if isinstance(x, type) and not fixed and not getattr(x, "__private_attributes__", None):
        own = {k: v for k, v in vars(x).items() if not k.startswith(("__", "_abc", "model_"))}
        return x, inner(x.__bases__, own)
    if isinstance(x, types.FunctionType) and not fixed:
        names = frozenset(_names(x.__code__))
        visible = {name: x.__globals__.get(name, sys.modules.get(name)) for name in sorted(names)}
        captured = [cell.cell_contents for cell in x.__closure__ or ()]
        if not names & _OPAQUE:
            return x.__code__, inner(x.__defaults__, x.__kwdefaults__, vars(x), visible, captured)
    stateless = isinstance(x, type | np.ufunc | type(np.sum)) or (
        isinstance(x, types.FunctionType) and not x.__closure__
    )
    return x if fixed and stateless else object()

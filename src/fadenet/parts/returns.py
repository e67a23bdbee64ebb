"""Checks of what a user's methods return."""

from typing import Any

import numpy as np

from fadenet.engine.tree import named_leaves, tree_map
from fadenet.errors import InputError


def _shapes(tree: Any) -> dict[str, tuple[int, ...]]:
    return {path: np.shape(x) for path, x in named_leaves(tree, "").items()}


def _outline(tree: Any) -> object:
    return tree_map(lambda x: list(np.shape(x)), tree)


def require_like(method: str, found: Any, given: Any, what: str) -> None:
    """Both must have the same fields, of the same shapes. `what` is the word for such a tree."""
    if not isinstance(found, list) and _shapes(found) == _shapes(given):
        return
    is_plain = type(found) in (tuple, list) and type(found) is not type(given)
    gave = f"a plain {type(found).__name__}" if is_plain else _outline(found)
    remedy = ""
    if hasattr(given, "_fields") and not hasattr(found, "_fields"):
        remedy = f". Return {type(given).__name__}(…), or {what}._replace({given._fields[0]}=…)"
    raise InputError(
        f"{method} gave {gave}; expected a {what} like the first, {_outline(given)}{remedy}"
    )


def require_covariance(owner: str, found: Any, size: int) -> None:
    if getattr(found, "shape", None) == (size, size):
        return
    gave = f"of shape {found.shape}" if hasattr(found, "shape") else f"{found!r:.40}"
    remedy = (
        ". Variances go on its diagonal, as by np.diag" if getattr(found, "ndim", 0) == 1 else ""
    )
    raise InputError(f"{owner}: its covariance is {gave}; expected a {size}×{size} array{remedy}")

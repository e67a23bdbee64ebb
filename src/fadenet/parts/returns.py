"""The check that a user's method returns a state like the one that it was given."""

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

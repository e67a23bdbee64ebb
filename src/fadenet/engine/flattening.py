"""Trees of arrays as one vector, and back: as a link carries a message, or a log a sample."""

import itertools
from typing import Any

import numpy as np

from fadenet.engine.tree import leaves, tree_map


def count_numbers(tree: Any) -> int:
    """How many real numbers it takes to send a tree of arrays."""
    return sum(np.size(leaf) * (2 if np.iscomplexobj(leaf) else 1) for leaf in leaves(tree))


def as_vector(message: Any) -> Any:
    """A tree of arrays as the one vector that a link acts on."""
    if getattr(message, "ndim", None) == 1:
        return message
    return np.concatenate([np.ravel(leaf) for leaf in leaves(message)])


def as_tree(vector: Any, like: Any) -> Any:
    """The inverse of `as_vector`. What was real stays so beside what is complex."""
    if getattr(like, "ndim", None) == 1:
        return vector
    ends = itertools.accumulate(np.size(leaf) for leaf in leaves(like))

    def cut(leaf: Any) -> Any:
        part = vector[(end := next(ends)) - np.size(leaf) : end].reshape(np.shape(leaf))[()]
        return part if np.iscomplexobj(leaf) else part.real

    return tree_map(cut, like)

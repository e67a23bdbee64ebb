"""Trees: nested tuples, dicts and `TreeNode` objects, with anything else as a leaf."""

import copy
from collections.abc import Callable, Hashable
from typing import Any


class TreeNode:
    """An object whose attributes belong to the tree."""

    def _traits(self) -> Any:
        """For a user's class whose calls all leave premises: what else a trace can depend on."""


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply a function to the matching leaves of trees of one structure. None stays None."""
    if tree is None:
        return None
    if isinstance(tree, tuple):
        items = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", tuple)(items)
    if isinstance(tree, dict):
        return {key: tree_map(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, TreeNode):
        mapped = copy.copy(tree)
        vars(mapped).update(tree_map(function, vars(tree), *map(vars, others)))
        return mapped
    return function(tree, *others)


def leaves(tree: Any) -> list[Any]:
    """In the order in which `tree_map` visits them."""
    if isinstance(tree, TreeNode):
        tree = vars(tree)
    if isinstance(tree, tuple | dict):
        items = tree.values() if isinstance(tree, dict) else tree
        return [leaf for item in items if item is not None for leaf in leaves(item)]
    return [] if tree is None else [tree]


def named_leaves(tree: Any, name: str) -> dict[str, Any]:
    """The leaves by their dotted paths. A named tuple gives its fields' names, others 0, 1, …"""
    if isinstance(tree, tuple):
        tree = dict(zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True))
    if not isinstance(tree, dict | TreeNode):
        return {} if tree is None else {name: tree}
    items = vars(tree) if isinstance(tree, TreeNode) else tree
    return {
        path: leaf
        for key, item in items.items()
        for path, leaf in named_leaves(item, f"{name}.{key}").items()
    }


def structure(tree: Any, describe: Callable[[Any], Hashable]) -> Hashable:
    """A key that is equal for trees of the same types whose leaves are described alike."""
    if isinstance(tree, tuple):
        return describe(type(tree)), *(structure(item, describe) for item in tree)
    if isinstance(tree, dict):
        return tuple((key, structure(item, describe)) for key, item in tree.items())
    if isinstance(tree, TreeNode):
        return describe(type(tree)), structure(vars(tree), describe)
    return describe(tree)

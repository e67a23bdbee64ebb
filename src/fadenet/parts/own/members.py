"""Sending the methods and properties of a user's class through `call_own`."""

import copy
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from fadenet.engine import TraceError, TreeNode, leaves
from fadenet.engine.trace import CONTEXT, OWN_CODE
from fadenet.parts.own.calls import ANSWERS, call_own


def _is_own(kind: type) -> bool:
    return not kind.__module__.startswith(("fadenet.", "pydantic.")) and kind is not object


def own_code_in(tree: Any) -> Iterator[Any]:
    """The user's parts and functions in a tree."""
    if isinstance(tree, TreeNode):
        if _is_own(type(tree)):
            yield tree
        yield from own_code_in(vars(tree))
    elif isinstance(tree, tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from own_code_in(item)
    elif callable(tree):
        yield tree


def _written(kind: type) -> dict[str, Any]:
    """The attributes that a class gets from a user's classes, but for Python's and pydantic's."""
    found: dict[str, Any] = {}
    for base in filter(_is_own, reversed(kind.__mro__)):
        found |= {k: x for k, x in vars(base).items() if not k.startswith(("__", "_abc", "model_"))}
    return found


def traits(part: Any) -> Any:
    """What a trace can depend on beside a part's settings and the tapes of its code."""
    known = [base for base in type(part).__mro__ if not _is_own(base)]
    overrides = {
        name: None if callable(x) or hasattr(x, "__get__") else x
        for name, x in _written(type(part)).items()
        if any(name in vars(base) for base in known)
    }
    return overrides, part.__pydantic_private__


def _attributes(part: Any) -> dict[str, list[Any]]:
    private = {name: [x] for name, x in (part.__pydantic_private__ or {}).items()}
    return {name: leaves(x) for name, x in vars(part).items()} | private


def _use(name: str, member: Any, keywords: tuple[str, ...] | None, part: Any, *values: Any) -> Any:
    """Call a method, with the last values as these keywords. With None, read a property."""
    part = copy.copy(part)  # which takes what `cached_property` stores
    before, result = _attributes(part), getattr(part, name)
    if keywords is not None:
        count = len(values) - len(keywords)
        result = result(*values[:count], **dict(zip(keywords, values[count:], strict=True)))
    for key, held in _attributes(part).items():
        cached = isinstance(getattr(type(part), key, None), functools.cached_property)
        if not cached and [*map(id, held)] != [*map(id, before.get(key, []))]:
            code = getattr(inspect.unwrap(member), "__code__", None)
            raise TraceError(
                f"{name} changes self.{key}, but a part is shared by all nodes, steps and runs. "
                "Keep what changes in the rule's state, or a part's memory",
                file=f"{code.co_filename}, line {code.co_firstlineno}" if code else "",
            )
    return result


def guarded_attribute(part: Any, name: str) -> Any:
    """`__getattribute__` for a user's class. It acts only where the package reaches in."""
    if name.startswith("__") or OWN_CODE.get() or (not CONTEXT.get() and ANSWERS.get() is None):
        return object.__getattribute__(part, name)
    member = vars(part).get(name, _written(type(part)).get(name))
    label = f"{type(part).__name__}.{name}"

    def use(keywords: tuple[str, ...] | None, *values: Any) -> Any:
        result = call_own(label, functools.partial(_use, name, member, keywords), part, *values)
        if keywords is not None and len(values) > len(keywords):
            type(part)._check_return(name, result, values[0])
        if not CONTEXT.get() and (heard := ANSWERS.get()) is not None:
            heard.append((label, result))
        return result

    if callable(member) or isinstance(member, classmethod | functools.partialmethod):
        return lambda *args, **options: use(tuple(options), *args, *options.values())
    if name not in vars(part) and hasattr(member, "__get__"):
        return use(None)
    return object.__getattribute__(part, name)

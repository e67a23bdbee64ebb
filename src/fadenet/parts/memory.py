"""Sparing the work of laying the same immutable settings out again and again."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

from fadenet.parts.own import own_code_in
from fadenet.parts.part import Part

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Keeps the last result, for the very same first argument and equal others.

    One result in all is kept, and only while that first argument lives, so the points of a sweep
    share what they have in common without each holding tables. Callers must not change it.
    None is kept for settings with a user's code in them, which may do otherwise the next time.
    """
    last: tuple[weakref.ref[Any], tuple[Any, ...], Any] | None = None

    def forget(owner: object) -> None:
        nonlocal last
        last = None

    @functools.wraps(function)
    def recall(owner: Any, *arguments: Any) -> Any:
        nonlocal last
        if (known := last) and known[0]() is owner and known[1] == arguments:
            return known[2]
        known = last = None  # the old result may be large
        result = function(owner, *arguments)
        if not (isinstance(owner, Part) and any(True for _ in own_code_in(owner))):
            last = weakref.ref(owner, forget), arguments, result
        return result

    return cast(Function, recall)

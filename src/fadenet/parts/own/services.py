"""Stand-ins for the objects that a user's code is given, whose use becomes steps of its tape."""

from collections.abc import Callable, Iterator
from typing import Any

from fadenet.engine import Generator, detached
from fadenet.engine.protocol import dispatch
from fadenet.engine.trace import OWN_CODE, setting
from fadenet.errors import suggest


def draw(rng: Any, method: str, /, *args: Any, **options: Any) -> Any:
    return getattr(getattr(rng, "generator", rng), method)(*args, **options)


class Rng:
    """A generator whose draws are steps of the tape."""

    def __init__(self, generator: Generator | None) -> None:
        self.generator = generator

    def __getattr__(self, name: str) -> Any:
        offered = [method for method in vars(Generator) if not method.startswith("_")]
        if name not in offered:
            raise AttributeError(f"rng has no {name}; {suggest(name, offered)}")
        return lambda *args, **options: dispatch(draw, self, name, *args, **options)


def _called_back(function: Callable[..., Any]) -> Callable[..., Any]:
    from fadenet.parts.own.calls import call_own

    name = getattr(function, "__name__", "function")
    return lambda *given: call_own(name, lambda own, *x: own(*x), function, *given)


def ask(proxy: "Proxy", name: str, arguments: Any = None, options: Any = None) -> Any:
    """Read an attribute of a service or, with arguments, call a method of it.

    It may run other code of a user's in turn, which then gets a tape of its own.
    """
    if proxy._answers:
        return next(proxy._answers)
    with setting(OWN_CODE, False):
        found = getattr(proxy._service, name)
        if arguments is not None:
            found = found(*(_called_back(x) if callable(x) else x for x in arguments), **options)
        return detached(found)


class Proxy:
    """For a `Service` of this class. With `answers`, it gives those in its place."""

    def __init__(
        self, kind: type, service: Any = None, answers: Iterator[Any] | None = None
    ) -> None:
        self._kind, self._service, self._answers = kind, service, answers

    def _ask(self, *question: Any) -> Any:
        return ask(self, *question) if self._answers else dispatch(ask, self, *question)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if callable(getattr(self._kind, name, None)):
            return lambda *args, **options: self._ask(name, args, options)
        return self._ask(name)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._ask("__call__", args, options)

"""Noticing that a call keeps state in Python, or reads a clock or an outside generator."""

import datetime
import dis
import functools
import gc
import io
import itertools
import logging
import os
import pickle
import random
import sys
import time
import types
import weakref
import zlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fadenet.engine.protocol import LISTENER, Traced
from fadenet.engine.trace import is_library

_VALUES = (type(None), bool, int, float, complex, str, bytes, np.number, np.bool_)
_GENERATORS = (np.random.BitGenerator, np.random.RandomState, np.random.SeedSequence, random.Random)
_BESIDE_THE_POINT = (io.IOBase, logging.Logger, types.CodeType, Traced, random.SystemRandom)
_DRAW = "draw from the rng that it is given, never from np.random, random or a generator of its own"
_KEEP = "compiled code would freeze it. Keep what changes in the rule's state, or a part's memory"


def _shared_generators() -> tuple[Any, ...]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    return np.asarray(words).tobytes(), rest, random.getstate()


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[set[str], set[str]]:
    """The globals and the attributes that it may use. Any text in it could name either."""
    texts = {x for x in code.co_consts if type(x) is str}
    variables = {x.argval for x in dis.get_instructions(code) if x.opname.endswith("_GLOBAL")}
    return variables | texts, {*code.co_names, *texts}


def _members(x: Any) -> list[Any]:
    """What an object holds. Modules and classes hold too much, so theirs are watched by name.

    Weak references are the bookkeeping of libraries, as of pandas for each view of a column.
    """
    if isinstance(x, types.FunctionType):
        return [x.__closure__, x.__defaults__, x.__kwdefaults__, vars(x)]
    if isinstance(x, np.ndarray):
        return x.ravel().tolist() if x.dtype == object else []
    return [item for item in gc.get_referents(x) if not isinstance(item, weakref.ref)]


def _content(x: Any, members: list[Any]) -> Any:
    if isinstance(x, _GENERATORS):
        return pickle.dumps(x)
    if isinstance(x, Iterator):
        return object()  # it does not tell how far it has got, and is there to be advanced
    if isinstance(x, np.ndarray | bytearray) and not members:
        return zlib.crc32(np.ascontiguousarray(x).view(np.uint8).data)
    return [repr(item) if isinstance(item, _VALUES) else id(item) for item in members]


class Watch:
    """Over one call: all that its subject holds, and all that the code which really runs names.

    Afterwards `fault` says what the call changed or read that it should not.
    """

    def __init__(self, *roots: Any) -> None:
        self.fault, self._lines = "", list[str]()
        self._held: dict[int, tuple[Any, list[Any], Any, str]] = {}
        self._spaces: dict[int, Any] = {}  # the variables of a user's modules and classes
        self._bound: dict[tuple[int, str], Any] = {}
        self._names, self._seen = {"__call__"}, set[types.CodeType]()
        self._hold(roots, "something that it holds")

    @property
    def line(self) -> str:
        """Of the user's function, with those of the first few that it calls."""
        first, *others = self._lines or [""]
        return f"{first}, which calls {'; '.join(others[:4])}" if others else first

    def __enter__(self) -> Self:
        self._generators, self._profiler = _shared_generators(), sys.getprofile()
        sys.setprofile(self._notice)
        return self

    def __exit__(self, *error: Any) -> None:
        sys.setprofile(self._profiler if callable(self._profiler) else None)
        if hasattr(self._profiler, "enable"):  # cProfile's, which only it can put back
            self._profiler.enable()  # type: ignore[union-attr]
        changed = [
            (x, name)
            for x, _, content, name in self._held.values()
            if _content(x, _members(x)) != content
        ]
        for (_, name), (space, before) in self._bound.items():
            now = space.get(name)
            if now is not before and _content(None, [now]) != _content(None, [before]):
                changed.append((None, f"`{name}`"))
        drawn = any(isinstance(x, _GENERATORS) for x, _ in changed)
        if drawn or _shared_generators() != self._generators:
            self.fault = _DRAW
        elif changed:
            self.fault = f"this changes {changed[0][1]} at each call, and {_KEEP}"

    def _hold(self, root: Any, name: str) -> None:
        waiting = [root]
        while waiting:
            x = waiting.pop()
            if id(x) in self._held or isinstance(x, _VALUES + _BESIDE_THE_POINT):
                continue
            if isinstance(x, types.ModuleType):
                self._spaces |= {} if is_library(x.__name__) else {id(x): vars(x)}
            elif isinstance(x, type):
                own = (c for c in x.__mro__ if not is_library(c.__module__))
                self._spaces = {id(c): vars(c) for c in own} | self._spaces
            else:
                members = _members(x)
                self._held[id(x)] = x, members, _content(x, members), name
                waiting += members

    def _enter(self, frame: types.FrameType) -> None:
        """Before a user's function runs, hold what it could reach by the names in its code."""
        code = frame.f_code
        self._seen.add(code)
        generated = self._lines and code.co_filename == "<string>"  # as by a named tuple
        if not generated and not code.co_name.endswith(("<genexpr>", "comp>")):
            self._lines.append(f"{code.co_filename}, line {code.co_firstlineno}")
        variables, attributes = _names_in(code)
        self._names |= attributes
        self._hold([sys.modules.get(name) for name in attributes], "")  # as it may import them
        for name in variables:
            self._bind(frame.f_globals, name)
        done = 0
        while len(self._spaces) > done:  # what one holds may be another module or class
            done = len(self._spaces)
            for space, name in itertools.product([*self._spaces.values()], self._names):
                self._bind(space, name)

    def _bind(self, space: Any, name: str) -> None:
        if (id(space), name) not in self._bound:
            self._bound[id(space), name] = space, space.get(name)
            self._hold(space.get(name), f"`{name}`")

    def _notice(self, frame: types.FrameType, event: str, callee: Any) -> None:
        if not LISTENER.get():  # the engine is at work
            return
        if event == "call":
            code = frame.f_code
            if code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
                self.fault = _DRAW
            elif code not in self._seen and not is_library(frame.f_globals.get("__name__")):
                self._enter(frame)
        elif event == "c_call":
            if callee is os.urandom:
                self.fault = _DRAW
            elif frame.f_code in self._seen and _is_clock(callee):
                self.fault = (
                    "this reads the clock, which compiled code would freeze; count the steps"
                )
                self._lines = [f"{frame.f_code.co_filename}, line {frame.f_lineno}"]


def _is_clock(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    if owner is datetime.datetime or owner is datetime.date:
        return function.__name__ in ("now", "utcnow", "today")
    return owner is time and function is not time.sleep

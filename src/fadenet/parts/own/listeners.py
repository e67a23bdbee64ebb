"""Running a user's code with a listener on its calls of NumPy: to make a tape, or to follow one."""

import contextlib
import operator
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fadenet.engine import Generator, Service, TraceError
from fadenet.engine.array import Array
from fadenet.engine.protocol import LIKE, LISTENER, Traced, perform
from fadenet.engine.selection import Selection
from fadenet.engine.trace import current, setting, tracing, users_line
from fadenet.errors import InputError, NoTheory
from fadenet.parts.own.services import Proxy, Rng, ask, draw
from fadenet.parts.own.tape import Step, Symbol, Tape, is_marker, spell, substitute, with_settings

_CONSTANT = (int, float, complex, str, slice, range, type, np.generic, np.dtype, np.ufunc)
_FALLIBLE = (np.linalg.inv, np.linalg.solve, np.linalg.cholesky, np.linalg.eigh, np.linalg.pinv)
_INDEXING = (operator.getitem, operator.setitem, np.take, np.take_along_axis)
_OBJECTS = f". An array that is made of traced values holds mere objects; {LIKE}"


@contextlib.contextmanager
def explained(advice: Callable[[], str] = str) -> Iterator[None]:
    """Make a `TraceError`, with the user's line, of any error that arises in their code."""
    try:
        yield
    except TraceError as error:
        if advice() and LIKE not in error.problem:
            raise TraceError(error.problem + advice(), file=error.file) from None
        raise
    except (InputError, NoTheory, MemoryError):
        raise
    except Exception as error:
        if isinstance(error.__cause__, TraceError):  # NumPy hides ours behind one of its own
            raise error.__cause__ from None
        line = users_line(reversed([*traceback.walk_tb(error.__traceback__)]))
        raise TraceError(f"{type(error).__name__}: {error}{advice()}", file=line) from error


def returned(result: Any) -> Any:
    return result


def _stand_in(x: Any) -> Any:
    if isinstance(x, tuple) and hasattr(x, "_make"):
        return x._make(map(_stand_in, x))
    if isinstance(x, Service):
        return Proxy(type(x), x)
    return Rng(x) if isinstance(x, Generator) else x


class _Listener:
    """Keeps the symbol of each traced value, and the first error that the engine raised."""

    made_objects = False
    whole = True

    def __init__(self) -> None:
        self._symbols: dict[int, Symbol] = {}
        self._values: dict[str, Any] = {}
        self._failure: BaseException | None = None

    def run(self, tape: Tape, subject: Any, arguments: tuple[Any, ...]) -> Any:
        with (
            setting(LISTENER, self),
            explained(lambda: _OBJECTS if self.made_objects else ""),
        ):
            result = tape.function(subject, *arguments)
            if self._failure:  # the code caught it, and went another way than NumPy would
                raise self._failure
            return self.hear(returned, (result,), {})

    def hear(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        token = LISTENER.set(None)
        try:
            frozen = substitute(self._frozen, (args, options))
            step = Step(function, frozen, None, spell((function, frozen)))
            return self._answer(step, args, options)
        except BaseException as error:
            if not isinstance(error, Failure):
                self._failure = self._failure or error
            raise
        finally:
            LISTENER.reset(token)

    def _answer(self, step: Step, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _enrol(self, x: Any, symbol: Symbol) -> Any:
        self._symbols[id(x)], self._values[symbol.name] = symbol, x
        return x

    def _frozen(self, x: Any, path: str) -> Any:
        if id(x) in self._symbols:
            return self._symbols[id(x)]
        if x is None or x is ... or isinstance(x, _CONSTANT) or is_marker(x):
            return x
        if isinstance(x, Array) and tracing() and (x.scope or [0])[0] is not current().scope[0]:
            raise TraceError(
                "a traced value outlived its step; keep it in the rule's state instead"
            )
        if hasattr(type(x), "__array__") and not isinstance(x, Traced):
            return substitute(self._frozen, y) if (y := np.array(x)).dtype == object else y
        self.whole = False
        return Symbol("?", "object")


class Recording(_Listener):
    """Lets the engine do what the code asks, and writes it down."""

    def __init__(self, name: str, function: Any, subject: Any, arguments: tuple[Any, ...]) -> None:
        super().__init__()
        self._subject, self._filters = subject, warnings.filters
        self._arguments = tuple(map(_stand_in, arguments))
        settings = with_settings(lambda x, name: self._named(x, name) or x, subject)
        self.tape = Tape(name, function, settings, substitute(self._new, self._arguments))
        self._replaced: Any = type(None)  # gives the ordinary array that the last step wrote to

    def play(self) -> Any:
        result = self.run(self.tape, self._subject, self._arguments)
        self.tape.whole = self.whole
        return result

    def _named(self, x: Any, name: str) -> Symbol | None:
        if isinstance(x, Traced | Rng | Proxy) and id(x) not in self._symbols:
            while name in self._values:
                name += "'"
            if isinstance(x, Array):
                self._enrol(x, Symbol(name, x.kind, x.shape))
            elif isinstance(x, Proxy):
                self._enrol(x, Symbol(name, "service", offers=x._kind))
            else:
                self._enrol(x, Symbol(name, "rng" if isinstance(x, Rng) else "selection"))
        return self._symbols.get(id(x))

    def _new(self, x: Any, path: str) -> Any:
        return self._named(x, path) or self._frozen(x, path)

    def _answer(self, step: Step, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        function, steps = step.function, self.tape.steps
        # After `z += u`, z names a traced array. That is NumPy's answer if nothing holds the old.
        if self._replaced() is not None:
            raise TraceError(
                f"a traced value changed an ordinary array that is still in use; {LIKE}"
            )
        out = options.get("out")
        if type(out := out[0] if type(out) is tuple else out) is np.ndarray:
            self._replaced = weakref.ref(out if out.base is None else out.base)
        if self._may_raise(function, args):
            lines = tuple((frame.f_code, line) for frame, line in traceback.walk_stack(None))
            self.tape.fallible.setdefault(lines, len(steps))
        if function in (ask, draw, returned):
            result = function(*args, **options)
        else:
            result = perform(function, args, options)
        symbols = None if function is returned else substitute(self._new, result, str(len(steps)))
        steps.append(step._replace(result=symbols))
        return result

    def _may_raise(self, function: Any, args: tuple[Any, ...]) -> bool:
        """Whether, for some values, NumPy would raise an error here."""
        strict = "raise" in np.geterr().values() or warnings.filters is not self._filters
        keys = args[1:2] if function in _INDEXING else ()
        indices = [x for key in keys for x in (key if type(key) is tuple else [key])]
        return (
            (strict and function is not returned)
            or function in _FALLIBLE
            or any(isinstance(x, Array) and x.kind == "i" for x in indices)
            or (function in (np.max, np.min) and isinstance(args[0], Selection))
        )


class Departure(BaseException):
    """The code did something other than its tape says. No `except Exception` catches this."""


class Failure(np.linalg.LinAlgError, IndexError, FloatingPointError, RuntimeWarning):
    """Any of the errors that NumPy raises for some values only."""


class Rehearsal(_Listener):
    """Follows a tape on empty arrays, so nothing is compiled. Step `failing` raises `Failure`."""

    def __init__(self, tape: Tape, subject: Any = None, failing: int | None = None) -> None:
        super().__init__()
        self._tape, self._steps, self._failing = tape, enumerate(tape.steps), failing
        self.subject = with_settings(self._empty, tape.subject if subject is None else subject)
        self.refusal: Any = None  # for the case that the code catches that

    def play(self) -> None:
        self.run(self._tape, self.subject, substitute(self._thawed, self._tape.arguments))

    def _empty(self, x: Any, path: str) -> Any:
        if type(x) is not Symbol:
            return x
        if x.name in self._values:
            return self._values[x.name]
        if x.kind == "rng":
            return self._enrol(Rng(None), x)
        if x.kind == "service":
            return self._enrol(Proxy(x.offers), x)
        if x.kind == "selection":
            return self._enrol(Selection(None, None, None), x)
        return self._enrol(Array(x.shape, x.kind, None), x)

    def _thawed(self, x: Any, path: str) -> Any:
        return x.copy() if type(x) is np.ndarray else self._empty(x, path)

    def _answer(self, step: Step, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        number, expected = next(self._steps, (None, None))
        if self.refusal or not expected or step.text != expected.text:
            raise Departure
        if number == self._failing:
            self.refusal = TraceError(
                "compiled code cannot catch what NumPy raises here for some values; it gives NaN "
                "instead, so use np.where(np.isfinite(…), …)"
            )
            raise Failure
        return substitute(self._thawed, expected.result)

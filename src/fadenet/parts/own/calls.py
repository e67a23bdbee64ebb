"""One call of a user's code, traced or not."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from fadenet.engine import TraceError, detached, leaves
from fadenet.engine.array import Array
from fadenet.engine.trace import CONTEXT, OWN_CODE, Trace, current, setting, tracing
from fadenet.errors import InputError
from fadenet.parts.own.checks import Premise
from fadenet.parts.own.listeners import Recording, explained
from fadenet.parts.own.tape import Symbol, Tape, spell

ANSWERS: ContextVar[list[tuple[str, Any]] | None] = ContextVar("fadenet.answers", default=None)


@contextlib.contextmanager
def answers() -> Iterator[list[tuple[str, Any]]]:
    """Collects what a user's parts return outside any run, as their moments, with their names."""
    with setting(ANSWERS, found := list[tuple[str, Any]]()):
        yield found


def call_own(name: str, function: Callable[..., Any], subject: Any, *arguments: Any) -> Any:
    """function(subject, *arguments), which runs the code of a user's part or function.

    It gets copies of the arguments. In a trace, what it does is checked, and left as a premise.
    """
    if OWN_CODE.get():
        return function(subject, *arguments)
    arguments = detached(arguments)
    with setting(OWN_CODE, True):
        if tracing():
            recording = Recording(name, function, subject, arguments)
            try:
                result = recording.play()
            except BaseException:  # the package may catch it, and then rests on that it recurs
                current().premises[object()] = Premise(recording.tape, current().target)
                raise
            _leave_premise(recording.tape)
            return result
        if any(isinstance(x, Array) for x in leaves(arguments)):  # as for a Jacobian
            return Recording(name, function, subject, arguments).play()
        # On NumPy, a debugger should get the error itself.
        with contextlib.nullcontext() if CONTEXT.get() else explained():
            return function(subject, *arguments)


def _leave_premise(tape: Tape) -> None:
    trace, subject = current(), tape.subject
    held = leaves((subject, getattr(subject, "__pydantic_private__", None)))
    asked = spell(tape.arguments), repr([x for x in leaves(tape.arguments) if type(x) is Symbol])
    who = type(subject), *(x if type(x) is Symbol else id(x) for x in held)
    key = tape.name, who, asked, *(step.text for step in tape.steps)
    if not any(premise.line for premise in trace.premises.values()):
        trace.exits.enter_context(_blaming(trace))
    if key not in trace.premises:
        trace.premises[key] = Premise(tape, trace.target)
        trace.premises[key].establish()


@contextlib.contextmanager
def _blaming(trace: Trace) -> Iterator[None]:
    """An error in the package's code, after a user's has run, comes of what that returned."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | MemoryError):
            raise
        lines = (premise.line for premise in reversed(trace.premises.values()))
        problem = f"what this returns cannot be used ({type(error).__name__}: {error})"
        raise TraceError(problem, file=next(filter(None, lines), "")) from error

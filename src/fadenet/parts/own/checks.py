"""Making sure that a tape is all that a user's code does, at every step and for any values."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import RandomStream, Target, TraceError
from fadenet.engine.protocol import LIKE
from fadenet.engine.trace import OWN_CODE, Trace, Untraced, entered, setting
from fadenet.parts.own.listeners import Departure, Rehearsal
from fadenet.parts.own.services import Proxy, ask
from fadenet.parts.own.state import Watch
from fadenet.parts.own.tape import Symbol, Tape, substitute, with_settings

_NUMBERS = (int, float, complex, np.number, np.bool_, np.ndarray)
_TRIES = 3  # a call may fill a cache or import a module, and another thread may draw meanwhile
_SIZES = (1.0, 1.0, 1e-2, 1e2, 1e-5, 1e5, 0.0, np.nan)  # of the inputs, in the trials on NumPy


@dataclass
class Premise:
    """That a user's code makes this tape, and does nothing else. A kernel rests on it."""

    tape: Tape
    target: Target
    line: str = ""

    @property
    def subject(self) -> Any:
        return self.tape.subject

    def holds(self, subject: Any = None) -> bool:
        """Whether it is so now, for this function in place of the one that was recorded."""
        return self.tape.whole and not self._fault(subject)

    def establish(self) -> None:
        """Raises `TraceError` unless the compiled tape will give what NumPy would."""
        if fault := self._fault(None):
            raise TraceError(fault, file=self.line)
        if not self.tape.whole:
            return
        for step in self.tape.fallible.values():
            with self._stage():
                rehearsal = Rehearsal(self.tape, failing=step)
                try:
                    with contextlib.suppress(Exception):  # as it should, if nothing catches it
                        rehearsal.play()
                except Departure:
                    raise rehearsal.refusal from None
        if any(_differs_on_numpy(self.tape, trial) for trial in range(len(_SIZES))):
            raise TraceError(
                "this gives another answer on ordinary arrays than on traced ones. In place of "
                "`type` and `hasattr`, use isinstance or np.ndim. If it makes an array of traced "
                f"values, {LIKE}",
                file=self.line,
            )

    def _stage(self) -> Any:
        return entered(Trace(None, self.target, scope=(None,)))

    def _fault(self, subject: Any) -> str:
        """What is wrong with a further call, if anything."""
        for _ in range(_TRIES):
            with self._stage(), setting(OWN_CODE, True):
                rehearsal, followed = Rehearsal(self.tape, subject), False
                watch = Watch(rehearsal.subject, self.tape.function)
                with watch, contextlib.suppress(Exception, Departure):
                    rehearsal.play()
                    followed = True
            self.line = watch.line
            if self.tape.whole and not followed:
                return watch.fault or (
                    "this does something else on a second call, and compiled code would freeze the "
                    "first; let it depend only on its arguments and on values that stay the same"
                )
            if not watch.fault:
                break
        return watch.fault


def _example(symbol: Symbol, trial: int, nudge: float) -> Any:
    """An ordinary value in a symbol's place, the same each time."""
    if symbol.kind == "rng":
        (rng := RandomStream(symbol.name)).start()
        return rng
    source = np.random.default_rng([trial, *symbol.name.encode()])
    real, imaginary, shake = source.standard_normal((3, *symbol.shape))
    if symbol.kind in "bi":
        return real > 0 if symbol.kind == "b" else (abs(real) * trial).astype(int)
    x = (real + 1j * imaginary if symbol.kind == "c" else real) * _SIZES[trial]
    x = abs(x).astype(x.dtype) if trial % 2 else x
    if len(symbol.shape) == 2 and len(set(symbol.shape)) == 1:  # as for a covariance
        x = x @ np.conj(x.T)
    return x * (1 + nudge * shake)


def _outcome(run: Callable[..., Any], tape: Tape, trial: int, nudge: float = 0) -> Any:
    """The numbers that a run returns, in one vector, or None if it raises."""
    values: dict[str, Any] = {}

    def value(x: Any, path: str) -> Any:
        if type(x) is Symbol and x.name not in values:
            values[x.name] = _example(x, trial, nudge) if x.kind != "service" else replaying(x)
        return values[x.name] if type(x) is Symbol else x.copy() if type(x) is np.ndarray else x

    def replaying(service: Symbol) -> Proxy:
        asked = (s for s in tape.steps if s.function is ask and s.arguments[0][0] == service)
        return Proxy(service.offers, answers=(substitute(value, step.result) for step in asked))

    found: list[Any] = []
    with (
        entered(Untraced(np.uint64(trial), (np.uint64(0),) * 2, {})),
        contextlib.suppress(Exception),
    ):
        substitute(lambda x, path: found.append(x), run(tape, value, values))
        return np.concatenate(
            [[], *(np.ravel(np.asarray(x)) for x in found if isinstance(x, _NUMBERS))]
        )
    return None


def _by_the_code(tape: Tape, value: Any, values: dict[str, Any]) -> Any:
    subject = with_settings(
        lambda x, name: value(x, name) if type(x) is Symbol else x, tape.subject
    )
    return tape.function(subject, *substitute(value, tape.arguments))


def _by_the_tape(tape: Tape, value: Any, values: dict[str, Any]) -> Any:
    def bind(symbols: Any, found: Any) -> None:
        if type(symbols) is Symbol:
            values[symbols.name] = found
        elif isinstance(symbols, tuple | list):
            list(map(bind, symbols, found))

    for step in tape.steps:
        args, options = substitute(value, step.arguments)
        bind(step.result, result := step.function(*args, **options))
    return result


def _agree(a: Any, b: Any) -> bool:
    if a is None or b is None or a.shape != b.shape:
        return False
    size = abs(a[np.isfinite(a)]).max(initial=0)
    with np.errstate(all="ignore"):
        return bool(np.allclose(a, b, rtol=1e-7, atol=1e-10 * size, equal_nan=True))


def _differs_on_numpy(tape: Tape, trial: int) -> bool:
    """Whether the code and its tape disagree on ordinary arrays, by more than rounding explains."""
    expected = _outcome(_by_the_code, tape, trial)
    if expected is None or _agree(expected, _outcome(_by_the_tape, tape, trial)):
        return False
    return _agree(expected, _outcome(_by_the_code, tape, trial, nudge=1e-13))

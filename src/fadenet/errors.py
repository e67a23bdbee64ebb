"""The errors that fadenet raises on purpose."""

import contextlib
import difflib
import errno
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

# All but the line feed, with those that turn the direction of writing.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
BACKSLASHES = "write a path with forward slashes, as in C:/data/log.csv: in TOML, \\ is an escape"


def printable(text: str) -> str:
    """With control characters spelt out, as `\\x1b`, so that a file cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


class InputError(ValueError):
    """A scenario, log or argument that cannot be used. The message names the cause."""

    def __init__(self, problem: str, key: str = "", file: str = "") -> None:
        super().__init__(problem, key, file)
        self.problem, self.key, self.file = problem, key, file

    def __str__(self) -> str:
        return printable(": ".join(part for part in (self.file, self.key, self.problem) if part))


class NoTheory(Exception):
    """The scenario is outside the theory. The message names the assumption that fails."""


@contextlib.contextmanager
def within(key: str = "", file: str = "") -> Iterator[None]:
    """Say where an `InputError` arose: under which key, or in which file."""
    try:
        yield
    except InputError as error:
        if error.file:
            raise
        raise InputError(error.problem, join_keys(key, error.key), file) from None


def with_remedy(error: OSError) -> str:
    """Why a file cannot be written, and what to do about it."""
    remedies = {
        errno.EACCES: "close any program that has it open, or check its permissions",
        errno.EAGAIN: "wait for that to end, or choose another place",
        errno.ENOSPC: "free some space, or write to another disk",
    }
    reason, remedy = error.strerror or str(error), remedies.get(error.errno or 0)
    return f"{reason.rstrip('.')}; {remedy}" if remedy else reason


def join_keys(outer: str, inner: str) -> str:
    return ".".join(filter(None, (outer, inner))).replace(".[", "[")


def listing(names: Sequence[Any], most: int = 12, shown: Callable[[Any], str] = repr) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest


def require_choice(value: object, choices: Collection[Any], key: str) -> None:
    if value not in choices:
        raise InputError(f"found {value!r}; {suggest(value, choices)}", key)


def suggest(word: object, choices: Iterable[object]) -> str:
    """The end of a message about a word that is not among the choices."""
    names = [str(choice) for choice in choices]
    if len(names) > 2 and names == [str(k) for k in range(len(names))]:  # no matter of spelling
        return f"expected 0 to {names[-1]}"
    typed = str(word).lower()
    nearest = [name for name in names[:2000] if sorted(name) == sorted(typed)]  # swapped letters
    nearest += difflib.get_close_matches(typed, names[:2000], n=1)
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return f"did you mean {nearest[0]!r}?" if nearest else f"expected one of: {listed}"

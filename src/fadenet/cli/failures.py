"""How a command ends when it cannot go on: one message, and no traceback."""

import contextlib
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import typer

from fadenet.errors import InputError, printable, within

BAD_INPUT, INTERRUPTED = 2, 130
PLUGIN_PREFIX = "fadenet_plugin_"  # of the module names that users' files get


def plugin_fault(error: Exception) -> InputError | None:
    """The error as a message with the user's line, if it arose in a plugin's code."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(PLUGIN_PREFIX):
            problem = f"{type(error).__name__}: {error}"
            return InputError(problem, f"line {line}", frame.f_code.co_filename)
    return None


def _stop(message: object, status: int) -> NoReturn:
    print(f"fadenet: {message}", file=sys.stderr)
    raise typer.Exit(status)


def _note(message: object, *where: object, **more: object) -> None:
    print(printable(f"fadenet: note: {message}"), file=sys.stderr)


@contextlib.contextmanager
def reporting(file: Path | str = "") -> Iterator[None]:
    """Wraps a command's body. An error that names no file of its own is put down to this one."""
    try:
        with within(file=str(file)), warnings.catch_warnings():
            warnings.showwarning = _note
            try:
                yield
            except MemoryError:
                raise InputError(
                    "it needs more memory than there is; try fewer nodes, iterations or threads"
                ) from None
    except InputError as error:
        _stop(error, BAD_INPUT)
    except Exception as error:
        if fault := plugin_fault(error):
            _stop(fault, BAD_INPUT)
        raise
    except KeyboardInterrupt:
        _stop("interrupted", INTERRUPTED)

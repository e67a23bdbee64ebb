"""How a command ends when it cannot go on: one message, and no traceback."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import typer

from fadenet.errors import InputError, within

BAD_INPUT, INTERRUPTED = 2, 130


def _stop(message: object, status: int) -> NoReturn:
    print(f"fadenet: {message}", file=sys.stderr)
    raise typer.Exit(status)


def _note(message: object, *where: Any, **more: Any) -> None:
    print(f"fadenet: note: {message}", file=sys.stderr)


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
    except KeyboardInterrupt:
        _stop("interrupted", INTERRUPTED)

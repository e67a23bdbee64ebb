"""A saved stream: a NumPy archive of named arrays and a JSON header, with no pickle in it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fadenet.engine.session import Session
from fadenet.errors import InputError, with_remedy, within
from fadenet.scenario import Scenario
from fadenet.scenario.identity import choices, digest
from fadenet.storing import DAMAGE, read_archive, write_archive
from fadenet.verbs.replay import format_1
from fadenet.verbs.replay.guard import holds_nan

FORMAT_VERSION = 2
_HEADER = "fadenet_stream"


def fingerprint(scenario: Scenario, estimator: str, version: int = FORMAT_VERSION) -> str:
    """Of all that this estimator's steps depend on, as a file of this format holds it."""
    whole, data, settings = choices(scenario, version), scenario.data, scenario.simulation
    table = whole["estimators"][estimator]
    parts = [whole["network"], whole["model"], whole.get("links"), table]
    return digest([*parts, data and (data.period or data.bin), settings.period, settings.seed])


def restore(session: Session, version: int, arrays: dict[str, np.ndarray], steps: int) -> None:
    session.restore(format_1.migrated(arrays, session.state()) if version == 1 else arrays, steps)


def require_sound(state: dict[str, np.ndarray]) -> None:
    """A broken state must never replace a good file."""
    if holds_nan(state):
        raise InputError("not saved: the state holds a NaN; check the model and the rule")


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The header and the arrays. What they turn out to lack is reported as damage."""
    with within(file=str(path)):
        try:
            with Path(path).open("rb") as file:
                header, arrays = read_archive(file, _HEADER)
            if header["format"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"found format {header['format']}, but this fadenet reads 1 to {FORMAT_VERSION}"
                )
            yield header, arrays
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}") from None
        except DAMAGE:
            raise InputError("it is not a whole saved stream") from None


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Whole or not at all."""
    path = Path(path)
    if path.is_dir() or (path.exists() and path.stat().st_size):
        try:
            with reading(path):
                pass
        except InputError as error:
            raise InputError(f"not overwritten: {error.problem}", file=str(path)) from None
    try:
        write_archive(path, _HEADER, {"format": FORMAT_VERSION} | header, arrays)
    except OSError as error:
        raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None

"""A saved stream: a NumPy archive of named arrays and a JSON header, with no pickle in it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fadenet.errors import InputError, within
from fadenet.scenario import Scenario
from fadenet.scenario.identity import choices, digest
from fadenet.storing import DAMAGE, read_archive, write_archive

FORMAT_VERSION = 1
_HEADER = "fadenet_stream"


def fingerprint(scenario: Scenario, estimator: str) -> str:
    """Of all that this estimator's steps depend on."""
    whole, data = choices(scenario), scenario.data
    parts = [whole["network"], whole["model"], whole.get("links"), whole["estimators"][estimator]]
    parts += [
        data and (data.period or data.bin),
        scenario.simulation.period,
        scenario.simulation.seed,
    ]
    return digest(parts)


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """The header and the arrays. What they turn out to lack is reported as damage."""
    with within(file=str(path)):
        try:
            with Path(path).open("rb") as file:
                header, arrays = read_archive(file, _HEADER)
            if header["format"] != FORMAT_VERSION:
                raise InputError(
                    f"found format {header['format']}, but this fadenet reads {FORMAT_VERSION}"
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
        raise InputError(f"cannot write it: {error.strerror}", file=str(path)) from None

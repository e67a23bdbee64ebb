"""Files that are written whole or not at all, and archives of arrays with no pickle in them."""

import contextlib
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

# What zipfile and NumPy raise on bytes that are not as they were written.
DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, RuntimeError, TypeError, ValueError, OSError)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to. Only once that has worked does it take the place of `path`."""
    with tempfile.TemporaryDirectory(prefix=".fadenet-", dir=path.parent) as staging:
        staged = Path(staging, "staged").absolute()
        yield staged
        with staged.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name with no content
        staged.replace(path)


def write_archive(path: Path, label: str, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """The header goes in as JSON, under a label that says what kind of archive this is."""
    members: dict[str, Any] = {**arrays, label: json.dumps(header)}
    with replacing(path) as staged, staged.open("wb") as file:
        np.savez(file, **members)


def read_archive(file: IO[bytes], label: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. Raises one of `DAMAGE` unless they are whole."""
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if zipfile.ZipFile(file).testzip():  # NumPy may stop short of a checksum
            raise zipfile.BadZipFile
        arrays = dict(archive)
    return json.loads(arrays.pop(label).item()), arrays

"""Files that are written whole or not at all, and archives of arrays with no pickle in them."""

import contextlib
import json
import os
import platform
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

# What zipfile and NumPy raise on bytes that are not as they were written.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(KeyError, RuntimeError, TypeError, ValueError),
)
_PREFIX, _CLAIM = ".fadenet-", "claim"


def _lock(file: IO[bytes]) -> bool:
    """Try for a lock that lasts until the file is closed, or its process ends in any way."""
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


def _signature() -> bytes:
    """With the machine's name, since a shared drive may not show other machines' locks."""
    return f"fadenet is writing here, on {platform.node()}\n".encode()


def _remove_abandoned(parent: Path) -> None:
    for claim in parent.glob(f"{_PREFIX}*/{_CLAIM}"):
        with contextlib.suppress(OSError), claim.open("rb+") as file:
            if file.read(1024) == _signature() and _lock(file):
                shutil.rmtree(claim.parent)


@contextlib.contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """An empty, hidden folder for the block. Those that killed processes left here go first.

    A claim is signed only once it is locked, so one that is signed and free has no living owner.
    """
    _remove_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as own,
        Path(own, _CLAIM).open("wb", buffering=0) as claim,
    ):
        if _lock(claim):
            claim.write(_signature())
        (files := Path(own, "files").absolute()).mkdir()
        yield files


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to. Only once that has worked does it take the place of `path`."""
    with staging(path.parent) as folder:
        staged = folder / "staged"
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

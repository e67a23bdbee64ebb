"""Locks, files that are written whole or not at all, and archives of arrays with no pickle."""

import contextlib
import errno
import json
import os
import platform
import shutil
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

# What zipfile and NumPy raise on bytes that are not as they were written.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(KeyError, RuntimeError, TypeError, ValueError),
)
_PREFIX, _CLAIM, _FILES = ".fadenet-", "claim", "files"
_POLL_SECONDS, _BRIEF_SECONDS = 0.02, 1.0
_T = TypeVar("_T")


def _lock(file: IO[bytes]) -> bool:
    """Take a lock that lasts until the file is closed, or its process ends in any way.

    Returns False on a drive that has no locks. Raises `BlockingIOError` if another has the lock.
    """
    from filelock import lock_descriptor

    try:
        if lock_descriptor(file.fileno(), blocking=False):
            return True
    except OSError:
        return False
    raise BlockingIOError(errno.EAGAIN, "another fadenet is using it")


def _patiently(act: Callable[[], _T], refusal: type[OSError], seconds: float) -> _T:
    """Try again for so long. The last refusal is raised."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(refusal):
            return act()
        time.sleep(_POLL_SECONDS)
    return act()


def _open_locked(path: Path) -> IO[bytes]:
    """The last holder removes the file, which may happen during the opening, or just after."""
    while True:
        with contextlib.ExitStack() as stack:
            file = _patiently(lambda: path.open("ab"), PermissionError, _BRIEF_SECONDS)
            stack.enter_context(file)
            _lock(file)
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    stack.pop_all()
                    return file


@contextlib.contextmanager
def locked(folder: Path, name: str, seconds: float = 0) -> Iterator[None]:
    """Keep all other threads and processes out of a block with the same folder and name.

    Raises `BlockingIOError` if one is still inside after so many seconds.
    """
    path = folder.absolute() / f"{_PREFIX}{name}.lock"
    with _patiently(lambda: _open_locked(path), BlockingIOError, seconds) as file:
        try:
            yield
        finally:
            # No next holder may lose its file. So it goes while it is still locked, but on
            # Windows, which removes only a file that nobody has open.
            if sys.platform == "win32":
                file.close()
            with contextlib.suppress(OSError):
                path.unlink()


def move(source: Path, target: Path) -> None:
    """Windows refuses while either is open, so this outwaits a virus scanner or an indexer."""
    _patiently(lambda: source.replace(target), PermissionError, _BRIEF_SECONDS)


def _signature() -> bytes:
    """With the machine's name, since a shared drive may not show other machines' locks."""
    return f"fadenet is writing here, on {platform.node()}\n".encode()


def _remove(own: Path) -> None:
    """The claim goes last, so that what cannot be removed now is tried again."""
    shutil.rmtree(own / _FILES, ignore_errors=True)
    if not (own / _FILES).exists():
        shutil.rmtree(own, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    for claim in parent.glob(f"{_PREFIX}*/{_CLAIM}"):
        with contextlib.suppress(OSError):
            with claim.open("rb+") as file:
                abandoned = file.read(1024) == _signature() and _lock(file)
            if abandoned:
                _remove(claim.parent)


@contextlib.contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """An empty, hidden folder for the block. Those that killed processes left here go first.

    A claim is signed only once it is locked, so one that is signed and free has no living owner.
    """
    _remove_abandoned(parent)
    # Not by tempfile, whose folders are their owner's alone: on Windows their files stay so.
    (own := parent.absolute() / f"{_PREFIX}{os.urandom(6).hex()}").mkdir()
    try:
        with (own / _CLAIM).open("wb", buffering=0) as claim:
            if _lock(claim):
                claim.write(_signature())
            (own / _FILES).mkdir()
            yield own / _FILES
    finally:
        _remove(own)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to. Only once that has worked does it take the place of `path`."""
    with staging(path.parent) as folder:
        staged = folder / "staged"
        yield staged
        with staged.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name with no content
        move(staged, path)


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

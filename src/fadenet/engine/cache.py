"""Traces and machine code that are kept on disk, so that a new process need not make them again.

An entry's name is a digest of all that it was made from, so a changed input finds no entry, and
never a stale one. Its content begins with a digest too, so a damaged one counts as missing.
Whatever goes wrong with the folder costs only time.
"""

import contextlib
import functools
import hashlib
import os
import sys
import time
import types
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

import llvmlite
import numpy as np

from fadenet.engine.trace import is_library, setting

MOST_BYTES = 64 << 20
_PACKAGE = Path(__file__).parent.parent
_IMPORTED = time.time() - 2  # some file systems round a file's time by so many seconds
_DIGEST_BYTES = 32
_DIGEST: ContextVar[Callable[[], str | None]] = ContextVar("fadenet.digest")


def _folder() -> Path | None:
    """None if FADENET_CACHE is empty, or if another user could put code there."""
    if (given := os.environ.get("FADENET_CACHE")) == "":
        return None
    import platformdirs

    folder = Path(given or platformdirs.user_cache_dir("fadenet", appauthor=False)) / "kernels"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    private = os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return folder if private else None


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _make_room(folder: Path) -> None:
    """Delete the entries that have gone unused for longest."""
    entries = [(x.stat().st_mtime, x.stat().st_size, x.path) for x in os.scandir(folder)]
    excess = sum(size for _, size, _ in entries) - MOST_BYTES
    for _, size, path in sorted(entries):
        if excess <= 0:
            break
        Path(path).unlink(missing_ok=True)
        excess -= size


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key before, if that is still there."""
    name, folder = hashlib.sha256(key.encode()).hexdigest(), None
    with contextlib.suppress(OSError):
        if folder := _folder():
            sealed = (folder / name).read_bytes()
            if sealed[:_DIGEST_BYTES] == _seal(name, packed := sealed[_DIGEST_BYTES:]):
                with contextlib.suppress(OSError):
                    os.utime(folder / name)
                return zlib.decompress(packed)
    content = make()
    with contextlib.suppress(OSError):
        if folder:
            staged = folder / f"{name}.{os.urandom(8).hex()}"
            staged.write_bytes(_seal(name, packed := zlib.compress(content, 1)) + packed)
            staged.replace(folder / name)
            if name.startswith("0"):  # often enough, since a long list takes a while to read
                _make_room(folder)
    return content


@functools.cache
def _source_digest() -> str | None:
    """Of the package's files. None if one has changed since this process may have read it."""
    digest, paths = hashlib.sha256(), sorted(map(str, _PACKAGE.rglob("*.py")))
    for path in paths:
        with open(path, "rb") as file:  # noqa: PTH123
            digest.update(file.read())
            if max((status := os.fstat(file.fileno())).st_mtime, status.st_ctime) > _IMPORTED:
                return None
    return digest.hexdigest() if paths else None


def _members() -> Iterator[tuple[str, object]]:
    for name, module in sorted(sys.modules.copy().items()):
        if name.startswith("fadenet.") and name != __name__:
            for key, value in vars(module).copy().items():
                yield key, value
                if isinstance(value, type) and value.__module__ == name:
                    yield from vars(value).copy().items()


@contextlib.contextmanager
def one_digest() -> Iterator[None]:
    """In this block, `code_digest` is worked out at most once. It takes some milliseconds."""
    with setting(_DIGEST, functools.cache(_code_digest)):
        yield


def code_digest() -> str | None:
    return _DIGEST.get(_code_digest)()


def _code_digest() -> str | None:
    """Of the package's code as it now runs. None if some of it is not what its files say.

    A program may have replaced a function or a constant in it, which would change a trace.
    """
    if (source := _source_digest()) is None:
        return None
    found: list[object] = [source, sys.version, np.__version__, llvmlite.__version__]
    for name, value in _members():
        if type(value) in (property, classmethod, staticmethod):
            value = getattr(value, "fget", None) or getattr(value, "__func__", None)
        if type(value) is types.FunctionType:
            installed = "-packages" in value.__code__.co_filename
            if not (
                installed or is_library(value.__globals__.get("__name__")) or name == "__new__"
            ):
                return None
            found.append((name, value.__qualname__))
        elif type(value) in (int, float, bool, str, tuple) and not name.startswith("__"):
            found.append((name, _numbers_in(value) if isinstance(value, tuple) else value))
    return hashlib.sha256(repr(found).encode()).hexdigest()


def _numbers_in(items: tuple[object, ...]) -> list[object]:
    return [item for item in items if isinstance(item, int | float | str)]

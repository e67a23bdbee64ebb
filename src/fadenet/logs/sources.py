"""Finding a log's files, and unpacking them."""

import bz2
import contextlib
import glob
import gzip
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fadenet.errors import InputError
from fadenet.logs.data import NODE

MOST_BYTES = 8 << 30  # of a file or an archive, unpacked
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile, RuntimeError)


class Source(NamedTuple):
    label: str  # for messages
    name: PurePath  # without the suffix of its compression
    content: Any  # bytes, or a data frame


def find(given: Any) -> Iterator[Source]:
    """The tables in a path, a pattern, a folder, an archive, a data frame, or a list of those."""
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, str | os.PathLike):
            for path in _expand(Path(item)):
                with _reading(path):
                    yield from _unpack(path)
        elif hasattr(type(item), "columns"):
            yield Source("the data frame", PurePath(), item)
        else:
            raise InputError(f"found {item!r:.60}; expected a file or a data frame", "log")


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        path = path / "*"
    elif path.exists() or not (NODE in path.name or set(path.name) & set("*?")):
        return [path]
    pattern = path.name.replace("[", glob.escape("[")).replace(NODE, "*")
    paths = [p for p in sorted(path.parent.glob(pattern)) if p.is_file() and _visible(p.name)]
    if not paths:
        raise InputError("no file matches this", file=str(path))
    return paths


def without_compression(name: PurePath) -> PurePath:
    return name.with_suffix("") if name.suffix.lower() in _OPENERS else name


def _visible(name: str) -> bool:
    """Whether a file in a folder or an archive may hold data."""
    return not PurePath(name).name.lower().startswith((".", "~$", "readme", "license", "licence"))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read it: {reason}", file=str(path)) from None
    except MemoryError:
        raise InputError("it holds more than fits in memory", file=str(path)) from None


def _require_small(size: int, path: Path) -> None:
    if size > MOST_BYTES:
        raise InputError(f"it holds more than the limit of {MOST_BYTES >> 30} GiB", file=str(path))


def _unpack(path: Path) -> Iterator[Source]:
    def member(name: str, content: bytes) -> Source:
        return Source(f"{path}/{name}", PurePath(name), content)

    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    if suffixes[-1] == ".zip":
        with zipfile.ZipFile(path) as bundle:
            files = [f for f in bundle.infolist() if not f.is_dir() and _visible(f.filename)]
            _require_small(sum(file.file_size for file in files), path)
            yield from (member(file.filename, bundle.read(file)) for file in files)
    elif {".tar", ".tgz"} & {*suffixes[-2:]}:
        with tarfile.open(path) as tar:
            for entry in tar:
                _require_small(entry.offset_data + entry.size, path)
                if entry.isfile() and _visible(entry.name) and (stream := tar.extractfile(entry)):
                    yield member(entry.name, stream.read())
    elif suffixes[-1] in _OPENERS:
        content = bytearray()
        with _OPENERS[suffixes[-1]](path) as packed:
            while block := packed.read(1 << 24):
                content += block
                _require_small(len(content), path)
        yield Source(str(path), without_compression(path), bytes(content))
    else:
        _require_small(path.stat().st_size, path)
        yield Source(str(path), path, path.read_bytes())

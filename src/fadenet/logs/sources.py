"""Finding a log's files, and unpacking them."""

import bz2
import contextlib
import glob
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fadenet.errors import BACKSLASHES, InputError, within
from fadenet.logs.formats import NODE

MOST_BYTES = 8 << 30  # of a file or an archive, unpacked
_TRIAL = 64 << 20  # bytes that are unpacked before the whole is judged by them
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile, RuntimeError)
_BAGS = (".bag", ".mcap", ".db3")
# How files begin that people may well have, and that are not read.
_UNREAD = {
    rb"\x89HDF": "HDF5 or NetCDF-4",
    rb"CDF[\x01\x02\x05]": "NetCDF",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05][\x95c}\](]": "a Python pickle",
    rb"ARROW1\x00": "Arrow or Feather",
    rb"ULog\x01": "a PX4 log",
    rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n....\x4d\x3c": "a packet capture",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed by Zstandard, 7-Zip or RAR",
    rb"PK\x03\x04|\x1f\x8b\x08|PAR1\x15": "an archive, a workbook or Parquet under another ending",
    rb"#ROSBAG V|\x89MCAP": "a ROS bag that is packed or has another ending",
    rb"%PDF-": "a PDF",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|gpx|kml|!DOCTYPE|html)": "XML, such as GPX or KML",
}


def unread_format(content: bytes) -> str:
    """What kind of file this is, if it is a known one that is not read."""
    return next(
        (name for start, name in _UNREAD.items() if re.match(start, content[:64], re.DOTALL)), ""
    )


class Excerpt(NamedTuple):
    """Says of a file that it is only the latest lines of a stream."""

    context: int  # how many lines come first, such as the header, that have been read before
    first_line: int  # the number of the one after those
    stamps: dict[int | str, float]  # columns to add, each with one value


class LogFile(NamedTuple):
    label: str  # for messages
    name: PurePath  # without the suffix of its compression
    content: Any  # bytes, a data frame, or the path of a bag
    excerpt: Excerpt | None = None


def find(given: object) -> Iterator[LogFile]:
    """The tables in a path, a pattern, a folder, an archive, a data frame, or a list of those."""
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, LogFile):
            yield item
        elif isinstance(item, str | os.PathLike):
            for path in _expand(Path(item)):
                with _reading(path):
                    yield from _unpack(path)
        elif hasattr(type(item), "columns"):
            yield LogFile("the data frame", PurePath(), item)
        else:
            raise InputError(f"found {item!r:.60}; expected a file or a data frame", "log")


def _hint(path: Path) -> str:
    """For a path that leads nowhere, if it shows a backslash or what TOML makes of one."""
    return f"; {BACKSLASHES}" if set(path.as_posix()) & set("\\\b\t\n\f\r") else ""


def _expand(path: Path) -> list[Path]:
    if (path / "metadata.yaml").is_file():  # a bag of ROS 2
        return [path]
    if path.is_dir():
        path = path / "*"
    elif path.exists() or not (NODE in path.name or set(path.name) & set("*?")):
        return [path]
    pattern = path.name.replace("[", glob.escape("[")).replace(NODE, "*")
    paths = [p for p in sorted(path.parent.glob(pattern)) if p.is_file() and _visible(p.name)]
    if not paths:
        raise InputError(f"no file matches this{_hint(path)}", file=str(path))
    return paths


def without_compression(name: PurePath) -> PurePath:
    return name.with_suffix("") if name.suffix.lower() in _OPENERS else name


def _visible(name: str) -> bool:
    """Whether a file in a folder or an archive may hold data."""
    return not PurePath(name).name.lower().startswith((".", "~$", "readme", "license", "licence"))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with within(file=str(path)):
            yield
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read it: {reason}{_hint(path)}", file=str(path)) from None
    except MemoryError:
        raise InputError("it holds more than fits in memory", file=str(path)) from None


def _require_small(size: int, share: float = 1.0) -> None:
    """`size` bytes have come out of this share of a packed file, which does not tell its whole."""
    limit = f"the limit of {MOST_BYTES >> 30} GiB"
    if size > MOST_BYTES:
        raise InputError(f"it holds more than {limit}")
    if size > max(_TRIAL, share * MOST_BYTES):
        raise InputError(
            f"by its first {size >> 20:,} MiB, it unpacks to more than {limit}. "
            "If it does not, unpack it first"
        )


class _Packed(io.BytesIO):
    """Gives little at a time, so that what was taken is close to what was unpacked."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.size = len(content)

    def read(self, size: Any = -1) -> bytes:
        return super().read(min(size, 16 + self.size // 4096))


def _source(label: str, name: PurePath, content: bytes) -> LogFile:
    if name.suffix.lower() not in _OPENERS:
        return LogFile(label, name, content)
    packed, unpacked = _Packed(content), io.BytesIO()
    with _OPENERS[name.suffix.lower()](packed) as stream:
        while unpacked.write(stream.read(1 << 24)):
            _require_small(unpacked.tell(), packed.tell() / packed.size)
    return LogFile(label, without_compression(name), unpacked.getvalue())


def _unpack(path: Path) -> Iterator[LogFile]:
    def member(name: str, content: bytes) -> LogFile:
        return _source(f"{path}/{name}", PurePath(name), content)

    size = path.stat().st_size
    if path.is_dir() or path.suffix in _BAGS:  # which is read a message at a time
        yield LogFile(str(path), path, path)
        return
    _require_small(size)
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    if suffixes[-1] == ".zip":
        with zipfile.ZipFile(path) as bundle:
            files = [f for f in bundle.infolist() if not f.is_dir() and _visible(f.filename)]
            _require_small(sum(file.file_size for file in files))
            yield from (member(file.filename, bundle.read(file)) for file in files)
    elif {".tar", ".tgz"} & {*suffixes[-2:]}:
        with path.open("rb") as file, tarfile.open(fileobj=file) as tar:
            for entry in tar:
                _require_small(entry.offset_data + entry.size)
                _require_small(entry.offset_data, file.tell() / size)
                if entry.isfile() and _visible(entry.name) and (stream := tar.extractfile(entry)):
                    yield member(entry.name, stream.read())
    else:
        yield _source(str(path), path, path.read_bytes())

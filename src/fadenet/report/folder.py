"""An output folder that changes only when all is ready, and never loses a file of the user's."""

import contextlib
import hashlib
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from fadenet.errors import InputError, with_remedy
from fadenet.storing import locked, move, replacing, staging

MANIFEST, MANIFEST_VERSION = ".fadenet-manifest.json", 1
RESCUED = "new-results"  # the folder for finished files that cannot take their places
_COMMIT_SECONDS = 60.0  # to wait for another command that is moving its files in
_COARSEST_CLOCK = 3.0  # seconds, for a file's times. FAT keeps them to 2

_Entries = dict[str, dict[str, str]]  # of the manifest, by name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digests(paths: Iterable[Path]) -> list[str]:
    with ThreadPoolExecutor() as pool:  # hashlib lets go of the interpreter
        return list(pool.map(_digest, paths))


def _stamp(path: Path) -> tuple[object, ...] | None:
    """What any later edit of the file changes, or None if one at this moment might not."""
    status = path.stat()
    if time.time() - status.st_mtime < _COARSEST_CLOCK:
        return None
    return path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _move_all(moves: Iterable[tuple[Path, Path]]) -> None:
    """Each source to its free target or, if one fails, none."""
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            move(source, target)
            undo.callback(move, target, source)
        undo.pop_all()


class OutputFolder:
    """Files are written to `folder / name`, a hidden place, and moved in when the block succeeds.

    A manifest holds the digest of each file written. Only a file that still matches it is ever
    replaced, or removed because the same `owner` (a command) no longer writes it. Entering refuses
    a folder that cannot be written, that the same owner is writing, or in which one of `names` is
    the user's file or is held open.
    """

    def __init__(self, path: str | os.PathLike[str], owner: str, names: Iterable[str] = ()) -> None:
        self.path = Path(path)
        self.written: dict[str, str] = {}  # the name that each file got
        self.superseded: list[Path] = []  # to remove once they are in, such as a checkpoint
        self._owner, self._names = owner, list(names)
        self._known: dict[tuple[object, ...], str] = {}  # digests, by the files' stamps

    def __truediv__(self, name: str) -> Path:
        return self._staging / name

    def __enter__(self) -> Self:
        with self._writing(), contextlib.ExitStack() as stack:
            missing = [
                path for path in (self.path, *self.path.parents) if not os.path.lexists(path)
            ]
            if not (nearest := missing[-1].parent if missing else self.path).is_dir():
                raise InputError("found a file; expected a folder", file=str(nearest))
            stack.callback(_remove_empty, missing)
            self.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(self.path, self._owner))
            with self._manifest() as ours:
                self._require_free(ours)
            self._staging = stack.enter_context(staging(self.path))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            if error is None:
                self._finish()
            elif isinstance(error, InputError) and Path(error.file).parent == self._staging:
                raise InputError(error.problem, file=str(self.path / Path(error.file).name))
            elif isinstance(error, OSError) and not isinstance(error, ConnectionError):
                raise self._explained(error)

    def _explained(self, error: OSError) -> InputError:
        """With the name of the file, if that is one which the user can see."""
        path = Path(error.filename or "")
        if path.parent == self.path and path.is_file():
            return InputError(f"cannot replace it: {with_remedy(error)}", file=str(path))
        return InputError(f"cannot write here: {with_remedy(error)}", file=str(self.path))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._explained(error) from None

    def _taken(self, name: str, ours: _Entries) -> bool:
        return name not in ours and os.path.lexists(self.path / name)

    def _outgoing(self, ours: _Entries, names: Iterable[str]) -> list[str]:
        """The files that new ones of these names would replace or outdate."""
        owned = {name for name, entry in ours.items() if entry.get("owner") == self._owner}
        return sorted(owned | (ours.keys() & set(names)))

    def _require_free(self, ours: _Entries) -> None:
        for name in self._names:
            if self._taken(name, ours):
                raise InputError(
                    "fadenet did not write this file, or it has been edited since, so it is "
                    "not overwritten; move it, or choose another folder",
                    file=str(self.path / name),
                )
        for name in self._outgoing(ours, self._names):
            move(self.path / name, self.path / name)  # which fails if the file is held open

    @contextlib.contextmanager
    def _manifest(self) -> Iterator[_Entries]:
        """The entries of the untouched files, which no other command changes during the block."""
        with locked(self.path, "manifest", _COMMIT_SECONDS):
            yield self._untouched()

    def _current_digests(self, names: Iterable[str]) -> dict[str, str]:
        """A file that has not changed since it was read before the work is not read again."""
        stamps = {name: _stamp(path) for name in names if (path := self.path / name).is_file()}
        found = {name: self._known[x] for name, x in stamps.items() if x in self._known}
        unknown = [name for name in stamps if name not in found]
        found.update(zip(unknown, _digests(self.path / name for name in unknown), strict=True))
        self._known = {stamp: found[name] for name, stamp in stamps.items() if stamp}
        return found

    def _untouched(self) -> _Entries:
        manifest = self.path / MANIFEST
        if not manifest.exists():
            return {}
        present = {path.name for path in self.path.iterdir() if not path.is_symlink()}
        try:
            stored = json.loads(manifest.read_bytes())
            if stored["version"] == MANIFEST_VERSION:
                listed = [x for x in stored["files"] if x["name"] in present]
                now = self._current_digests({entry["name"] for entry in listed})
                return {x["name"]: x for x in listed if (x["name"], x["sha256"]) in now.items()}
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"expected fadenet's list of its files, version {MANIFEST_VERSION}; "
            "choose another folder",
            file=str(manifest),
        )

    def _record(self, entries: Iterable[dict[str, str]]) -> None:
        manifest = {"version": MANIFEST_VERSION, "files": list(entries)}
        with replacing(self.path / MANIFEST) as staged:
            staged.write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    def _free_name(self, wanted: Path, ours: _Entries) -> str:
        others = (f"{wanted.stem}-{k}{wanted.suffix}" for k in itertools.count(2))
        return next(x for x in itertools.chain([wanted.name], others) if not self._taken(x, ours))

    def _finish(self) -> None:
        try:
            with self._writing(), self._manifest() as ours:
                self._commit(ours)
        except InputError as error:
            rescued = self.path / self._free_name(Path(RESCUED), {})
            with self._writing():
                move(self._staging, rescued)
            kept = f"The earlier results are unchanged, and the new ones are in {rescued}"
            raise InputError(f"{error.problem}. {kept}", file=error.file) from None
        for path in self.superseded:
            with contextlib.suppress(OSError):  # the results are in, whatever holds this
                path.unlink()

    def _commit(self, ours: _Entries) -> None:
        # A file of the user's may have appeared during the work. Then both are kept.
        staged = {self._free_name(path, ours): path for path in sorted(self._staging.iterdir())}
        new = {
            name: {"name": name, "owner": self._owner, "sha256": digest}
            for name, digest in zip(staged, _digests(staged.values()), strict=True)
        }
        # Both are ours, should the moves be cut short.
        self._record([*ours.values(), *new.values()])
        outgoing = self._outgoing(ours, new)
        with staging(self.path) as aside:  # all the old go first, so not even a kill leaves a mix
            out = [(self.path / name, aside / name) for name in outgoing]
            _move_all(out + [(path, self.path / name) for name, path in staged.items()])
        self.written = {path.name: name for name, path in staged.items()}
        with contextlib.suppress(OSError):  # the longer list will do
            self._record([*(x for name, x in ours.items() if name not in outgoing), *new.values()])


def _remove_empty(folders: Iterable[Path]) -> None:
    with contextlib.suppress(OSError):
        for folder in folders:
            folder.rmdir()

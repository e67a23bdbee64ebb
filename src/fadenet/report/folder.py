"""An output folder that changes only when all is ready, and never loses a file of the user's."""

import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from fadenet.errors import InputError
from fadenet.storing import staging

MANIFEST, MANIFEST_VERSION = ".fadenet-manifest.json", 1


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """Files are written to `folder / name`, a hidden place, and moved in when the block succeeds.

    A manifest holds the digest of each file written. Only a file that still matches it is ever
    replaced, or removed because the same `owner` (a command) no longer writes it. Entering refuses
    a folder that cannot be written, or in which one of `names` is the user's file.
    """

    def __init__(self, path: str | os.PathLike[str], owner: str, names: Iterable[str] = ()) -> None:
        self.path = Path(path)
        self.written: dict[str, str] = {}  # the name that each file got
        self._owner, self._names = owner, names

    def __truediv__(self, name: str) -> Path:
        return self._staging / name

    def __enter__(self) -> Self:
        with self._writing():
            self._made = [path for path in (self.path, *self.path.parents) if not path.exists()]
            self.path.mkdir(parents=True, exist_ok=True)
            ours = self._untouched()
            for name in self._names:
                if self._taken(name, ours):
                    raise InputError(
                        "fadenet did not write this file, or it has been edited since, so it is "
                        "not overwritten; move it, or choose another folder",
                        file=str(self.path / name),
                    )
            self._cleanup = contextlib.ExitStack()
            self._staging = self._cleanup.enter_context(staging(self.path))
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        try:
            with self._writing():
                if error is None:
                    self._commit()
                elif isinstance(error, OSError) and not isinstance(error, ConnectionError):
                    raise error
        finally:
            self._cleanup.close()
            with contextlib.suppress(OSError):  # only an empty folder can be removed
                for path in self._made:
                    path.rmdir()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise InputError("found a file; expected a folder", file=str(self.path)) from None
        except OSError as error:
            reason = error.strerror or error
            raise InputError(f"cannot write here: {reason}", file=str(self.path)) from None

    def _taken(self, name: str, ours: dict[str, dict[str, str]]) -> bool:
        return name not in ours and os.path.lexists(self.path / name)

    def _untouched(self) -> dict[str, dict[str, str]]:
        """The manifest's entries for the files that are still as they were written."""
        manifest = self.path / MANIFEST
        if not manifest.exists():
            return {}
        present = {path.name for path in self.path.iterdir() if not path.is_symlink()}
        try:
            stored = json.loads(manifest.read_bytes())
            if stored["version"] == MANIFEST_VERSION:
                return {
                    entry["name"]: entry
                    for entry in stored["files"]
                    if entry["name"] in present
                    and (self.path / entry["name"]).is_file()
                    and entry["sha256"] == _digest(self.path / entry["name"])
                }
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"expected fadenet's list of its files, version {MANIFEST_VERSION}; "
            "choose another folder",
            file=str(manifest),
        )

    def _record(self, entries: Iterable[dict[str, str]]) -> None:
        manifest = {"version": MANIFEST_VERSION, "files": list(entries)}
        (self / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        (self / MANIFEST).replace(self.path / MANIFEST)

    def _commit(self) -> None:
        ours, moves = self._untouched(), {}
        for staged in sorted(self._staging.iterdir()):
            # A file of the user's may have appeared during the work. Then both are kept.
            others = (f"{staged.stem}-{k}{staged.suffix}" for k in itertools.count(2))
            names = itertools.chain([staged.name], others)
            moves[next(name for name in names if not self._taken(name, ours))] = staged
        new = {
            name: {"name": name, "owner": self._owner, "sha256": _digest(staged)}
            for name, staged in moves.items()
        }
        # Both are ours, should the moves be cut short.
        self._record([*ours.values(), *new.values()])
        for name, staged in moves.items():
            staged.replace(self.path / name)
        for name in ours.keys() - new.keys():
            if ours[name].get("owner") == self._owner:
                (self.path / ours.pop(name)["name"]).unlink()
        self._record((ours | new).values())
        self.written = {staged.name: name for name, staged in moves.items()}

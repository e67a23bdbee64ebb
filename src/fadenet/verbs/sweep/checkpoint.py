"""A study's ledger on disk: a NumPy archive of plain arrays and a JSON header, with no pickle."""

import contextlib
import os
import time
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from fadenet.errors import InputError, listing, with_remedy, within
from fadenet.scenario import Scenario
from fadenet.storing import DAMAGE, locked, read_archive, write_archive
from fadenet.verbs.sweep.upgrades import from_format_1
from fadenet.verbs.sweep.work_done import WorkDone

FORMAT_VERSION = 2
SECONDS = 5.0  # between two saves, at least
_WORK_PER_SAVE = 100  # and so many times as long as the last one took
_HEADER = "fadenet_checkpoint"
_WAY_OUT = "it is left as it is: delete it to start afresh, or choose another place"


class Checkpoint:
    """Entering locks the file, and fills the ledger from it. Leaving saves it, come what may."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        scenario: Scenario,
        identity: dict[str, Any],
        work_done: WorkDone,
    ) -> None:
        self._scenario = scenario
        self._path, self._identity, self._work_done = Path(path).absolute(), identity, work_done
        self._name, self._due, self._unsaved = os.fspath(path), time.monotonic() + SECONDS, False
        self._version = version("fadenet")

    def __enter__(self) -> Self:
        with within(file=self._name), contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(self._path.parent, f"checkpoint-{self._path.name}"))
                if os.path.lexists(self._path):
                    with self._path.open("rb") as file:
                        self._restore(file)
            except OSError as error:
                raise InputError(f"cannot keep a checkpoint here: {with_remedy(error)}") from None
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            if self._unsaved:
                self._save()

    def changed(self) -> None:
        self._unsaved = True
        if time.monotonic() >= self._due:
            self._save()

    def _restore(self, file: Any) -> None:
        try:
            header, arrays = read_archive(file, _HEADER)
            by_text = header["format"] == 1
            if by_text:
                header = from_format_1(header, self._scenario, self._identity["own code"])
            self._require_same(header)
            self._work_done.restore(header["ledger"], arrays)
            unchecked = by_text and header["own code"]
            if header["fadenet"] != self._version or unchecked:
                message = f"fadenet {header['fadenet']} saved it, and the work done there is kept"
                if unchecked:
                    message += "; it did not record the helpers and values that your own code uses"
                warnings.warn(f"{self._name}: {message}", stacklevel=1)
        except InputError:
            raise
        except DAMAGE:
            raise InputError(f"this is damaged, or is not a checkpoint; {_WAY_OUT}") from None

    def _require_same(self, header: dict[str, Any]) -> None:
        if header["format"] != FORMAT_VERSION:
            raise InputError(
                f"found a checkpoint of format {header['format']}, but this fadenet reads "
                f"formats up to {FORMAT_VERSION}; {_WAY_OUT}"
            )
        for name, ours in self._identity["values"].items():
            if (theirs := header["values"].get(name)) != ours:
                raise InputError(
                    f"found a checkpoint with {name} {theirs}, but this has {ours}; {_WAY_OUT}"
                )
        for name, ours in self._identity["digests"].items():
            if header["digests"][name] != ours:
                raise InputError(f"found a checkpoint of another {name}; {_WAY_OUT}")
        theirs, ours = header["own code"], self._identity["own code"]
        if theirs is None or ours is None:
            raise InputError(
                "your own code cannot be compiled, or could not when this was saved, so nothing "
                f"tells whether it is the same; {_WAY_OUT}"
            )
        if changed := [name for name in theirs | ours if theirs.get(name) != ours.get(name)]:
            raise InputError(
                f"found a checkpoint of another version of your own {listing(changed, shown=str)}, "
                f"or of a value that it uses; {_WAY_OUT}"
            )

    def _save(self) -> None:
        began = time.monotonic()
        work_done, arrays = self._work_done.stored()
        header = {"format": FORMAT_VERSION, "fadenet": self._version, "ledger": work_done}
        header |= self._identity
        try:
            write_archive(self._path, _HEADER, header, arrays)
            self._unsaved = False
        except OSError as error:  # the work in memory is worth more than its copy
            warnings.warn(f"{self._name}: cannot save it: {with_remedy(error)}", stacklevel=1)
        now = time.monotonic()
        self._due = now + max(SECONDS, _WORK_PER_SAVE * (now - began))

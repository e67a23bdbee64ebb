"""A scenario as TOML, with the keys that were set and no others."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fadenet.errors import InputError, with_remedy, within
from fadenet.parts import Part
from fadenet.parts.numbers import as_plain
from fadenet.scenario.scenario import Scenario
from fadenet.storing import replacing


def _relative(path: Path, folder: Path) -> str:
    target = path.parent.resolve() / path.name  # so that ".." leads where it seems to
    same_drive = target.anchor == folder.anchor
    return Path(os.path.relpath(target, folder) if same_drive else target).as_posix()


def _plain(value: object, folder: Path) -> Any:
    if isinstance(value, Part):
        given = {key: x for key, x in value if key in value.model_fields_set}
        value = {"kind": value.kind} | given if value.kind else given
    if isinstance(value, Mapping):
        table: dict[str, object] = {}
        for key, item in value.items():
            with within(key):
                table |= {} if item is None else {key: _plain(item, folder)}
        return table
    if isinstance(value, list | tuple):
        return [_plain(item, folder) for item in value]
    if isinstance(value, np.ndarray | np.generic | complex):
        return as_plain(np.asarray(value))
    if isinstance(value, Path):
        return _relative(value, folder)
    if isinstance(value, str | int | float):
        return value
    found = "a Python function" if callable(value) else f"{value!r:.60}"
    raise InputError(f"found {found}, which a scenario file cannot hold")


def to_toml(scenario: Scenario, folder: str | os.PathLike[str]) -> str:
    """The text of a file in `folder`. Values that came from other files are written out."""
    from fadenet.scenario.toml_text import toml_text

    return toml_text(_plain(scenario, Path(folder).resolve()))


def _signed(body: bytes) -> bytes:
    digest = hashlib.sha256(body).hexdigest()[:16]
    line = f"# Written by fadenet ({digest}), which does not overwrite it once it is edited.\n"
    return line.encode() + body


def _untouched(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    return content == _signed(content.partition(b"\n")[2])


def dump(scenario: Scenario, path: str | os.PathLike[str]) -> None:
    """Write a scenario file, whole or not at all. It replaces only what `dump` itself left."""
    path = Path(path)
    content = _signed(f"\n{to_toml(scenario, path.parent)}".encode())
    try:
        if os.path.lexists(path) and not _untouched(path):
            raise InputError(
                "fadenet.dump did not write this file, or it has been edited since, so it is not "
                "overwritten; move it, or choose another name",
                file=str(path),
            )
        with replacing(path) as staged:
            staged.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None

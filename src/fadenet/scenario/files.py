"""Scenario files, and their JSON Schema."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic.json_schema import JsonSchemaValue

from fadenet.errors import BACKSLASHES, InputError, within
from fadenet.scenario.overrides import overridden
from fadenet.scenario.references import allow_references
from fadenet.scenario.scenario import Scenario

LARGEST_FILE = 256 << 20


def read_toml(path: Path) -> dict[str, Any]:
    with within(file=str(path)):
        try:
            if path.stat().st_size > LARGEST_FILE:
                raise InputError(f"the file is over the limit of {LARGEST_FILE >> 20} MiB")
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError("found text that is not UTF-8; save the file as UTF-8") from None
        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:  # also for endless digits or brackets
            number = re.search(r"at line (\d+)", str(error))
            line = text.split("\n")[int(number[1]) - 1 if number else -1]
            hint = f"; {BACKSLASHES}" if "\\" in line else ""
            raise InputError(f"found invalid TOML: {error}{hint}") from None


def load(path: str | os.PathLike[str]) -> Scenario:
    """Read a TOML scenario. Paths in it are relative to the file."""
    return load_with(Path(path), {})


def load_with(path: Path, settings: Mapping[str, object]) -> Scenario:
    """The file need only be right with these settings, whose paths start at the current folder."""
    with within(file=str(path)):
        return overridden(read_toml(path), settings, path.absolute().parent)


def json_schema() -> JsonSchemaValue:
    """What editors need to complete and check a scenario file."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **allow_references(Scenario.model_json_schema()),
    }

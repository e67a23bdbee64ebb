"""Plain tables as TOML that is laid out for people to edit."""

import json
import math
import re
from typing import Any

import tomlkit
from tomlkit.items import Item, Table, Trivia

_WIDTH = 100
_NOT_TOML = re.compile(r"[{\x7f]|NaN|Infinity")  # without these, an array in JSON is one in TOML


class _Array(Item):
    """One that is written already. tomlkit's own takes ten microseconds a number."""

    def __init__(self, text: str) -> None:
        super().__init__(Trivia())
        self._text = text

    def as_string(self) -> str:
        return self._text


def _inline(value: Any, room: float = math.inf) -> Item:
    """On one line, but an array that needs more room has a line for each item."""
    write = json.JSONEncoder(ensure_ascii=False).encode
    if isinstance(value, list) and not _NOT_TOML.search(text := write(value)):
        if len(text) > room:
            text = "".join(["[\n", *(f"    {write(item)},\n" for item in value), "]"])
        return _Array(text)
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if not isinstance(value, list):
        return tomlkit.item(value)
    array = tomlkit.array()
    array.extend(map(_inline, value) if any(isinstance(x, dict) for x in value) else value)
    return array.multiline(len(array.as_string()) > room)


def _section(table: dict[str, object], of_sections: bool = False) -> Table:
    """A table within it gets a heading of its own if it does not fit on a line."""
    section, later = tomlkit.table(is_super_table=of_sections), {}
    for key, value in table.items():
        room = _WIDTH - len(f"{key} = ")
        if isinstance(value, dict) and (of_sections or len(str(value)) > room):
            later[key] = _section(value)
        else:
            section[key] = _inline(value, room)
    section.update(later)
    return section


def toml_text(tables: dict[str, Any]) -> str:
    return tomlkit.dumps({key: _section(x, key == "estimators") for key, x in tables.items()})

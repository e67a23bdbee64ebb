"""Nested records, from JSON or from a bag, as columns.

A column is named by its path, as in `payload.range` or `position[0]`. A path that goes through a
list without an index gives a row for each of the list's entries, and the record's other values are
repeated on those rows.
"""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic_core import from_json

from fadenet.errors import InputError
from fadenet.logs.formats import plain

Paths = Mapping[int | str, str]  # by column, what is left of its path
_INDEX = re.compile(r"\[(\d+)\]\.?")
_STAMPS = {"sec": "nanosec", "secs": "nsecs"}  # as ROS 2 and ROS 1 write a time
_PLAIN = {dict, list, str, int, float, bool, type(None)}
_BLOCK = 20_000  # records that are held whole at a time
_DEEPEST = 16


class _Found(NamedTuple):
    """Columns of equal length. `counts` has each item's number of rows, unless all have one."""

    columns: dict[int | str, list[Any]]
    counts: np.ndarray | None = None


def _opened(item: Any) -> Any:
    """A message or an array as plain data, and JSON within a text as what it stands for."""
    if type(item) is str and item.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return from_json(item)
    if type(item) in _PLAIN:
        return item
    return (
        item.tolist()
        if isinstance(item, np.ndarray | np.generic)
        else getattr(item, "__dict__", item)
    )


def _leaf(item: Any) -> Any:
    """A stamp of seconds and nanoseconds is a time in nanoseconds."""
    for seconds, fraction in _STAMPS.items():
        if type(item) is dict and type(item.get(seconds)) is type(item.get(fraction)) is int:
            return item[seconds] * 10**9 + item[fraction]
    return item


def _field(items: list[Any], keys: list[str]) -> list[Any]:
    """The value of each item under the first of these spellings that it has."""
    found = [x.get(keys[0]) if type(x) is dict else None for x in items]
    if not keys[1:]:
        return found
    return [b if a is None else a for a, b in zip(found, _field(items, keys[1:]), strict=True)]


def _by_field(items: list[Any], paths: Paths) -> Iterator[_Found]:
    """A key may hold dots itself, so the longest that begins a path is taken."""
    spellings: dict[str, list[str]] = {}
    for key in sorted(set().union(*(x for x in items if type(x) is dict))):
        spellings.setdefault(plain(key), []).append(key)
    groups: dict[tuple[str, ...], dict[int | str, str]] = {}
    for column, path in paths.items():
        ends = [len(path), *(x.start() for x in reversed(list(re.finditer(r"[.[]", path))))]
        if end := next((k for k in ends if plain(path[:k]) in spellings), 0):
            keys = spellings[plain(path[:end])]
            chosen = (
                (path[:end],)
                if path[:end] in keys and keys[1:] and _side_by_side(items, keys)
                else tuple(keys)
            )
            groups.setdefault(chosen, {})[column] = path[end:].removeprefix(".")
    return (_extract(_field(items, list(keys)), rest) for keys, rest in groups.items())


def _side_by_side(items: list[Any], keys: list[str]) -> bool:
    """Whether these are different fields, such as t and T, and not spellings of one."""
    return any(type(x) is dict and sum(key in x for key in keys) > 1 for x in items)


def _by_entry(items: list[Any], paths: Paths) -> _Found:
    lists = [(x or [None]) if type(x) is list else [x] for x in items]
    found, counts = _extract(list(itertools.chain(*lists)), paths), np.array(list(map(len, lists)))
    if found.counts is not None:
        counts = np.add.reduceat(found.counts, np.cumsum(counts) - counts)
    return _Found(found.columns, counts)


def _joined(parts: list[_Found]) -> _Found:
    """Lists of one record go side by side. If their lengths differ, a cell says so."""
    if not (lengths := [part.counts for part in parts if part.counts is not None]):
        return _Found({k: x for part in parts for k, x in part.columns.items()})
    counts, columns = np.max(lengths, axis=0), {}
    owners = np.repeat(np.arange(len(counts)), counts)
    for part in parts:
        rows, uneven = owners, list[int]()
        if part.counts is not None:
            place = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
            rows = (np.cumsum(part.counts) - part.counts)[owners] + place % part.counts[owners]
            uneven = np.flatnonzero((part.counts != counts)[owners]).tolist()
        for key, cells in part.columns.items():
            columns[key] = [cells[row] for row in rows.tolist()]
            for row in (k for k in uneven if columns[key][k] is not None):
                columns[key][row] = "a list that is shorter than the one beside it"
    return _Found(columns, counts)


def _extract(items: list[Any], paths: Paths) -> _Found:
    kinds = set(map(type, items))
    if kinds - _PLAIN or (str in kinds and any(paths.values())):
        kinds = set(map(type, items := list(map(_opened, items))))
    parts, indexed = [], {k: x for k, path in paths.items() if (x := _INDEX.match(path))}
    for column, found in indexed.items() if list in kinds else ():
        k = int(found[1])
        entries = [x[k] if type(x) is list and k < len(x) else None for x in items]
        parts.append(_extract(entries, {column: paths[column][found.end() :]}))
    rest = {column: path for column, path in paths.items() if column not in indexed}
    if rest and list in kinds:
        return _joined([*parts, _by_entry(items, rest)])
    if ends := [column for column, path in rest.items() if not path]:
        parts.append(
            _Found(dict.fromkeys(ends, list(map(_leaf, items)) if dict in kinds else items))
        )
    return _joined([*parts, *_by_field(items, {k: x for k, x in rest.items() if x})])


def field_names(item: Any, path: str = "", depth: int = 0) -> dict[str, bool]:
    """The path of each single value in a record, and whether it is one of a list of such."""
    item = _leaf(_opened(item))
    if depth < _DEEPEST and type(item) is dict:
        own = (
            (f"{path}.{key}" if path else key, x) for key, x in item.items() if key != "__msgtype__"
        )
        return {k: y for name, x in own for k, y in field_names(x, name, depth + 1).items()}
    if depth < _DEEPEST and type(item) is list and item:
        inner = field_names(item[0], path, depth + 1)
        return {name: listed or name == path for name, listed in inner.items()}
    return {path: False}


def _series(cells: list[Any]) -> pl.Series:
    """Whole numbers keep every digit. Mixed cells become text, and are then read as any text is."""
    kinds = set(map(type, cells)) - {type(None)}
    types = {frozenset([int]): pl.Int64, frozenset([bool]): pl.Boolean, frozenset([str]): pl.String}
    if kinds <= {int, float} or frozenset(kinds) in types:
        with contextlib.suppress(TypeError, OverflowError):  # a number of over 64 bits
            return pl.Series(cells, dtype=types.get(frozenset(kinds), pl.Float64))
    return pl.Series([x if x is None else str(x) for x in cells], dtype=pl.String)


class Flattened(NamedTuple):
    names: list[str]  # of the fields of the first records
    columns: dict[int | str, pl.Series]  # the wanted ones that occur
    owners: np.ndarray  # each row's record, from 0


def flatten(records: Iterable[Any], wanted: Iterable[int | str], sample: int) -> Flattened:
    """The names are those in the first `sample` records, where a column's number counts too."""
    records, names, paths, listed = iter(records), dict[str, bool](), dict[int | str, str](), set()
    cells, counts, rows = dict[int | str, list[Any]](), [np.empty(0, int)], 0
    while block := list(itertools.islice(records, _BLOCK)):
        if not rows:
            names = {k: y for x in block[:sample] if x for k, y in field_names(x).items()}
            numbered = dict[int | str, str](enumerate(names, 1))
            paths = {
                x: x if isinstance(x, str) else numbered[x]
                for x in wanted
                if isinstance(x, str) or x in numbered
            }
            bare = {plain(name) for name, is_list in names.items() if is_list}
            listed = {path for path in paths.values() if plain(path) in bare}
        found = _extract(block, paths)
        counts.append(np.ones(len(block), int) if found.counts is None else found.counts)
        before, rows = rows, rows + int(counts[-1].sum())
        for column in {*cells, *found.columns}:
            if column not in cells:
                cells[column] = [None] * before
            cells[column] += found.columns.get(column) or [None] * (rows - before)
    if len(listed) == 1:
        (path,) = listed
        raise InputError(
            f'found a list in {path!r}; name its entries, as in "{path}[0]", '
            "or the list of their ids"
        )
    owners = np.repeat(np.arange(sum(map(len, counts))), np.concatenate(counts))
    return Flattened(list(names), {k: _series(cells[k]) for k in paths if k in cells}, owners)

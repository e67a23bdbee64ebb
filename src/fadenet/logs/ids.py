"""Matching the ids in a file with the network's nodes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs.formats import plain
from fadenet.logs.numbers import stripped
from fadenet.logs.text import UNDECODED, WRONG_ENCODING
from fadenet.network import Nodes

UNKNOWN, BLANK = -1, -2


class Matched(NamedTuple):
    nodes: np.ndarray  # for each row: a node's number, UNKNOWN or BLANK
    unknown: list[str]
    respelt: dict[str, str]  # ids that were taken for a node's name, though they differ from it


def unguarded(name: str) -> str:
    """Without the apostrophe by which a CSV file keeps a spreadsheet from evaluating it."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", name)


def _loose(name: str) -> str:
    """Without what exports change: case, spacing, leading zeros, a point after a whole number."""
    whole = re.fullmatch(r"0*(\d+)([.,]0*)?", name)
    return whole[1] if whole else plain(name)


def _respellings(ids: Sequence[str], nodes: Nodes) -> dict[str, str]:
    """Only where no other id and no other node could be meant."""
    strangers = [name for name in ids if name not in nodes.numbers]
    if not strangers:
        return {}
    among_ids, among_nodes = Counter(map(_loose, ids)), Counter(map(_loose, nodes.numbers))
    names = {_loose(name): name for name in nodes.numbers}
    return {
        name: names[key]
        for name in strangers
        if among_ids[key := _loose(name)] == 1 and among_nodes[key] == 1
    }


def as_ids(column: pl.Series) -> pl.Series:
    text = column.fill_nan(None) if column.dtype.is_float() else column
    text = stripped(text).str.replace_all("\u00a0", " ").fill_null("")
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def require_decoded(names: Iterable[str], file: str) -> None:
    for name in names:
        if UNDECODED in name:
            raise InputError(f"found the id {name!r}; {WRONG_ENCODING}", file=file)


def coded(column: pl.Series) -> pl.Series:
    """As categories, which take little room and are quick to match."""
    if column.dtype == pl.Categorical:
        return column
    return (as_ids(column) if column.dtype.is_float() else column.cast(pl.String)).cast(
        pl.Categorical
    )


def translated(column: pl.Series, distinct: pl.Series, numbers: list[int], null: int) -> np.ndarray:
    """For each row, the number that stands beside its category."""
    table = pl.LazyFrame({"key": distinct, "number": pl.Series(numbers, dtype=pl.Int32)})
    rows = pl.LazyFrame({"key": column}).join(table, "key", "left", maintain_order="left")
    return rows.select(pl.col("number").fill_null(null)).collect().to_series().to_numpy()


def match(column: pl.Series, nodes: Nodes, renamed: Mapping[str, object] | None = None) -> Matched:
    """`renamed` has the nodes' names for ids that differ from them."""
    column = coded(column)
    distinct = column.unique().drop_nulls()
    ids = [x if x in nodes.numbers else unguarded(x) for x in as_ids(distinct)]
    if renamed:
        loose = {_loose(key): name for key, name in renamed.items()}
        ids = [
            str(renamed.get(x, x if x in nodes.numbers else loose.get(_loose(x), x))) for x in ids
        ]
    named = sorted(set(ids) - {""})
    respelt = _respellings(named, nodes)
    numbers = [nodes.numbers.get(respelt.get(x, x), UNKNOWN) if x else BLANK for x in ids]
    unknown = [name for name in named if name not in nodes.numbers and name not in respelt]
    return Matched(translated(column, distinct, numbers, BLANK), unknown, respelt)


def labelled(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's number among the column's distinct ids, or BLANK, and those ids in order."""
    column = coded(column)
    distinct = column.unique().drop_nulls()
    ids = as_ids(distinct).to_list()
    names = sorted(set(ids) - {""}, key=lambda name: (len(name) * name.isdecimal(), name))
    numbers = {name: k for k, name in enumerate(names)}
    return translated(column, distinct, [numbers.get(x, BLANK) for x in ids], BLANK), names

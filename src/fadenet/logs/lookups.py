"""Node names, edges, and values for each node or link, from the files that a scenario refers to."""

import re
import warnings
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fadenet.errors import InputError, listing, within
from fadenet.logs import ids, matlab
from fadenet.logs.cells import Cells
from fadenet.logs.formats import Reference
from fadenet.logs.geodesy import to_local
from fadenet.logs.numbers import SUMMARY
from fadenet.logs.read_report import InputWarning
from fadenet.logs.sources import find
from fadenet.logs.tables import read_table
from fadenet.logs.text import Wanted
from fadenet.network import Graph, Nodes


class _Listing(NamedTuple):
    """The rows of a table that are not empty."""

    cells: Cells
    rows: np.ndarray
    ids: list[pl.Series]
    values: np.ndarray  # by row and column


def _warn(reference: Reference, message: str) -> None:
    warnings.warn(f"{reference.file}: {message}", InputWarning, stacklevel=2)


def _adjusted(values: np.ndarray, reference: Reference) -> np.ndarray:
    values = values * reference.scale + reference.offset
    return 1 - values if reference.complement else values


def _list(
    reference: Reference, keys: list[Any], columns: Any, known: Container[str] = ()
) -> _Listing:
    """Without `columns`, it takes all but the keys. No `known` id is taken for a total."""
    parts, remedy = [], "" if columns else ". Give the columns to read in columns = [...]"

    def wanted(numbers: Any) -> Wanted:
        columns: Wanted = dict.fromkeys(numbers, "numbers")
        return columns | dict.fromkeys(keys, "ids")

    for source in find(reference.file):
        tables = read_table(source, reference, wanted(columns or ()), [])
        if columns is None:
            every = range(1, tables[0].width + 1)
            table, *_ = tables = read_table(source, reference, wanted(every), [])
            others = (k for k in every if table[k].count())
            columns = [k for k in others if all(table[key].name != table[k].name for key in keys)]
        for table in tables:
            found = {f"id{k}": table[key] for k, key in enumerate(keys)}
            parts.append((table, found | {f"value{k}": table[c] for k, c in enumerate(columns)}))
    cells = Cells(parts, reference)
    if (overlong := cells.overlong()).any():
        raise cells.error(int(overlong.argmax()), f"found {cells.flaw}")
    names = [ids.as_ids(cells[f"id{k}"]) for k in range(len(keys))]
    for column in names:
        ids.require_decoded(column.unique(), cells.label)
    values, filled = [], [(column != "").to_numpy() for column in names]
    for k, column in enumerate(columns):
        numbers, unreadable = cells.numbers(f"value{k}")
        if unreadable.any():
            cell = cells.quoted(f"value{k}", row := int(unreadable.argmax()))
            raise cells.error(row, f"found {cell} in column {column!r}; expected a number{remedy}")
        values.append(_adjusted(numbers, reference))
        filled.append(~np.isnan(numbers))
    rows = np.flatnonzero(np.logical_or.reduce(filled))
    last = names[0][int(rows[-1])] if names and len(rows) else ""
    if re.match(SUMMARY, last) and last not in known:
        _warn(reference, f"its last row, {last!r}, was taken for a total and left out")
        rows = rows[:-1]
    if reference.row:
        if abs(reference.row) > len(rows):
            raise InputError(f"found {reference.row}, but the table has {len(rows):,}", "row")
        rows = rows[[reference.row - (reference.row > 0)]]
    if reference.origin and reference.geodetic and values:
        values = to_local(values, reference.origin)
    matrix = np.transpose(values).reshape(len(cells), len(columns))[rows]
    return _Listing(cells, rows, [column.gather(rows) for column in names], matrix)


def _matlab(reference: Reference) -> np.ndarray | None:
    """The whole variable, unless it is to be read as a table."""
    if reference.file.suffix.lower() != ".mat" or reference.columns or reference.sender:
        return None
    if reference.row or reference.where:
        return None
    with within(file=str(reference.file)):
        array = matlab.choose(
            matlab.variables(next(find(reference.file)).content), reference.variable
        )
    if reference.axes and sorted(reference.axes) != list(range(1, array.ndim + 1)):
        raise InputError(f"expected the numbers 1 to {array.ndim}, in any order", "axes")
    array = array.transpose([axis - 1 for axis in reference.axes]) if reference.axes else array
    return _adjusted(array.squeeze() if array.size == max(array.shape) else array, reference)


def _require_complete(table: _Listing, rows: np.ndarray) -> None:
    if (lacking := np.isnan(table.values[rows]).any(axis=1)).any():
        raise table.cells.error(table.rows[rows][lacking.argmax()], "a value is missing")


def array(reference: Reference) -> np.ndarray:
    """A MATLAB variable, or a table's columns with the rows in their order."""
    if (whole := _matlab(reference)) is not None:
        return whole
    table = _list(reference, [], reference.columns or None)
    _require_complete(table, np.arange(len(table.rows)))
    if reference.row:  # a list, or one number
        return table.values[0].squeeze()
    return table.values[:, 0] if table.values.shape[1] == 1 else table.values


def names(reference: Reference) -> list[str]:
    """In the order in which they first appear."""
    keys = [reference.sender, reference.receiver] if reference.sender else [reference.node or 1]
    rows = zip(*_list(reference, keys, ()).ids, strict=True)
    return list(dict.fromkeys(ids.unguarded(name) for row in rows for name in row if name))


def _numbered(table: _Listing, nodes: Nodes, reference: Reference) -> np.ndarray:
    """The node of each id, by column and row. It is negative where there is none."""
    numbers, unknown, _ = ids.match(pl.concat(table.ids), nodes)
    if unknown:
        _warn(reference, f"rows were left out whose ids are no nodes: {listing(unknown)}")
    return numbers.reshape(len(table.ids), -1)


def per_node(reference: Reference, nodes: Nodes, flat: bool) -> np.ndarray:
    """A row for each node. If `flat`, a single column gives a number for each."""
    table = _list(reference, [reference.node], reference.columns or None, nodes.numbers)
    (numbers,) = _numbered(table, nodes, reference)
    rows = np.flatnonzero(numbers >= 0)
    _require_complete(table, rows)
    found, first = np.unique(numbers[rows], return_index=True)
    if len(found) < len(nodes):
        absent = [str(nodes.names[k]) for k in np.setdiff1d(np.arange(len(nodes)), found)]
        raise InputError(f"it has no row for {listing(absent)}", file=str(reference.file))
    values = table.values[rows[first]]
    if len(clashes := rows[(values[numbers[rows]] != table.values[rows]).any(axis=1)]):
        name = table.ids[0][int(clashes[0])]
        raise table.cells.error(table.rows[clashes[0]], f"found other values for {name!r} above")
    return values[:, 0] if flat and values.shape[1] == 1 else values


def _links(reference: Reference, nodes: Nodes, valued: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rows of sender and receiver, and their values if they are wanted."""
    if (matrix := _matlab(reference)) is not None:
        if matrix.shape != (len(nodes),) * 2:
            raise InputError(
                f"found shape {matrix.shape}; expected a row and a column for each of the "
                f"{len(nodes)} nodes, or the columns of a table in sender and receiver"
            )
        return np.argwhere(matrix), matrix[matrix != 0]
    if len(reference.columns) > 1:
        raise InputError("found several; expected the one with each link's value", "columns")
    keys = [reference.sender or 1, reference.receiver or 2]
    table = _list(reference, keys, (reference.columns or (3,)) if valued else (), nodes.numbers)
    pairs = _numbered(table, nodes, reference).T
    broken = (pairs == ids.BLANK).any(axis=1) | np.isnan(table.values).any(axis=1)
    if broken.any():
        line = table.cells.locate(table.rows[broken.argmax()])[1]
        _warn(reference, f"incomplete rows were left out: {broken.sum():,}, the first at {line}")
    usable = ~broken & (pairs >= 0).all(axis=1)
    return pairs[usable], table.values[usable].ravel()


def edges(reference: Reference, nodes: Nodes) -> list[tuple[Any, Any]]:
    pairs, values = _links(reference, nodes, reference.above is not None)
    pairs = pairs if reference.above is None else pairs[values > reference.above]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    if len(alone := np.setdiff1d(np.arange(len(nodes)), pairs)):
        cut_off = listing([str(nodes.names[k]) for k in alone])
        _warn(reference, f"these nodes are cut off, with no link to or from them: {cut_off}")
    return [(nodes.names[a], nodes.names[b]) for a, b in pairs.tolist()]


def per_link(reference: Reference, graph: Graph) -> dict[str, Any]:
    """For the links that the network has."""
    pairs, values = _links(reference, graph.nodes, valued=True)
    used = (graph.find(*pairs.T) >= 0) | (graph.ring().find(*pairs.T) >= 0)
    rows, names = zip(pairs[used].tolist(), values[used].tolist(), strict=True), graph.nodes.names
    return {
        "per_link": [(names[a], names[b], value) for (a, b), value in rows],
        "default": reference.default,
        "symmetric": reference.symmetric,
    }

"""The readings of a long or a wide log, as rows that each have their node."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np
import polars as pl

from fadenet.errors import listing, within
from fadenet.logs import ids
from fadenet.logs.cells import Cells, Columns
from fadenet.logs.clock import heed_far_times, require_one_clock
from fadenet.logs.data import Data
from fadenet.logs.dates import time_cells, wanted_columns
from fadenet.logs.formats import NODE, plain
from fadenet.logs.positions import require_same_positions
from fadenet.logs.raw_table import RawTable
from fadenet.logs.read_report import ReadReport
from fadenet.logs.rows import UNKNOWN_ID, Rows, parse
from fadenet.logs.sources import without_compression
from fadenet.logs.tables import read_tables
from fadenet.logs.text import Wanted
from fadenet.logs.wrapping import unwrap
from fadenet.network import Nodes

Parts = Iterator[tuple[RawTable, Columns]]


def _fill_in(pattern: str, text: str) -> str | None:
    """What stands for the node, if the text fits the pattern."""
    escaped = re.escape(pattern).replace(re.escape(NODE), "(.+)").replace(r"\*", ".*")
    found = re.fullmatch(escaped, text, re.IGNORECASE)
    return found and found[1]


def _node_of_file(table: RawTable, data: Data, nodes: Nodes) -> str | None:
    path = PurePath(table.label)
    unpacked = without_compression(path)
    for pattern in data.file:
        if NODE in pattern.name and (found := _fill_in(pattern.name, path.name)):
            return found
    if path.suffix and unpacked.stem in {*nodes.numbers, *data.ids}:
        return unpacked.stem
    return str(nodes.names[0]) if len(nodes) == 1 else None


def _all_of(node: str, count: int) -> pl.Series:
    return pl.Series([node], dtype=pl.Categorical).new_from_index(0, count)


def _part(
    table: RawTable, data: Data, time: pl.Series, node: pl.Series, columns: list[int | str]
) -> Columns:
    values = {f"value{k}": table[column] for k, column in enumerate(columns)}
    track = {"track": ids.coded(table.column(data.track, "data.track"))} if data.track else {}
    return {"time": time, "node": ids.coded(node)} | values | track


def with_ids(wanted: Wanted, *columns: int | str | None) -> Wanted:
    """The wanted columns, and those of these that are given, which hold ids."""
    return wanted | {x: "text" if x in wanted else "ids" for x in columns if x}


def _own_columns(data: Data, nodes: Nodes) -> dict[str, list[int | str]]:
    """Of each node in a wide log."""
    spelt = {str(name): key for key, name in data.ids.items()}
    return {
        name: [
            c.replace(NODE, spelt.get(name, name))
            if isinstance(c, str)
            else c + k * (data.stride or 0)
            for c in data.columns
        ]
        for name, k in nodes.numbers.items()
    }


def wanted_of(data: Data, nodes: Nodes) -> Wanted:
    """All the columns that the readings come from."""
    if data.wide:
        own = (column for columns in _own_columns(data, nodes).values() for column in columns)
        return with_ids(wanted_columns(data, own), data.track)
    wanted = wanted_columns(data, [*(term.column for term in data.positions), *data.columns])
    return with_ids(wanted, data.node or "node", data.track, *data.id_columns)


def node_cells(table: RawTable, data: Data, nodes: Nodes, count: int) -> pl.Series:
    """The ids of so many rows of a long log: a column, or else the node that the file is of."""
    column = data.node or "node"
    absent = column not in table.columns or (table.is_json and not table[column].count())
    named = _node_of_file(table, data, nodes) if absent and not data.node else None
    return _all_of(named, count) if named else table.column(column, "data.node")


def _long(given: object, data: Data, nodes: Nodes, read_report: ReadReport) -> Parts:
    coordinates = [term.column for term in data.positions]
    for table in read_tables(given, data, wanted_of(data, nodes), read_report.notes):
        time = time_cells(table, data, "data.time")
        for column in data.id_columns:  # which then hold their node's number
            numbers = ids.match(table[column], nodes, data.ids).nodes
            table.columns[column] = pl.Series(np.where(numbers < 0, np.nan, numbers))
        part = _part(table, data, time, node_cells(table, data, nodes, len(time)), data.columns)
        for k, name in enumerate(coordinates):  # a log need not have them
            blank = pl.repeat(None, len(time), dtype=pl.Float64, eager=True)
            part[f"position{k}"] = table.columns.get(name, blank)
        yield table, part


def _wide(given: object, data: Data, nodes: Nodes, read_report: ReadReport) -> Parts:
    own, wanted = _own_columns(data, nodes), wanted_of(data, nodes)
    used = set(map(plain, wanted))
    key = next((k for k, column in enumerate(data.columns) if NODE in str(column)), 0)
    for table in read_tables(given, data, wanted, read_report.notes):
        time = time_cells(table, data, "data.time")
        if not data.stride:
            others = (name for name in table.names if plain(name) not in used)
            read_report.unknown_ids += filter(
                None, (_fill_in(str(data.columns[key]), x) for x in others)
            )
        present = [name for name in own if data.stride or own[name][key] in table.columns]
        for name in present or own:  # with none, the first gives the message
            yield table, _part(table, data, time, _all_of(name, len(time)), own[name])


def read_rows(given: object, data: Data, nodes: Nodes) -> Rows:
    """Those that have a time and a node, in the order of the files."""
    for key, name in data.ids.items():
        with within(f"data.ids.{key}"):
            nodes.number(name)
    read_report = ReadReport()
    cells = Cells(list((_wide if data.wide else _long)(given, data, nodes, read_report)), data)
    rows, reasons = parse(cells, data, data.columns, read_report, data.unreadable == "drop")
    named = cells["node"].gather(rows.places) if rows.partial else cells["node"]
    rows.nodes, unknown, respelt = ids.match(named, nodes, data.ids)
    reasons["the node is missing"] = rows.nodes == ids.BLANK
    if unknown:
        counted = ~np.logical_or.reduce(list(reasons.values())) & (rows.nodes == ids.UNKNOWN)
        read_report.unknown_ids += ids.as_ids(named.filter(counted)).unique().sort().to_list()
    ids.require_decoded(read_report.unknown_ids if data.unreadable == "refuse" else (), cells.label)
    read_report.unknown_ids = list(dict.fromkeys(read_report.unknown_ids))
    if respelt:
        found, names = listing(list(respelt)), listing(list(respelt.values()))
        read_report.notes.append(f"ids {found} were taken for nodes {names}")
    reasons[UNKNOWN_ID] = rows.nodes == ids.UNKNOWN
    rows.drop(reasons)
    if data.positions:
        require_same_positions(rows, data, nodes)
    return rows


def check_clock(rows: Rows, data: Data) -> None:
    """For the rows of one track."""
    if data.wrap:
        unwrap(rows, data.wrap)
    if data.clock == "check":
        heed_far_times(rows)
        require_one_clock(rows, "data")


def mask_values(rows: Rows, data: Data, earlier: Sequence[np.ndarray] = ()) -> None:
    """Make NaN of what is no reading or is not valid, and drop the rows that leaves useless."""
    bounded = set(map(plain, [*data.valid, *data.id_columns]))
    rows.mask_codes(
        [k for k, column in enumerate(data.columns) if plain(column) in bounded], earlier
    )
    _mask_invalid(rows, data)


def _mask_invalid(rows: Rows, data: Data) -> None:
    if not data.valid and all(np.isfinite(values).all() for values in rows.values):
        return
    ranges = {plain(name): bounds for name, bounds in data.valid.items()}
    reasons: dict[str, np.ndarray] = {}
    # A log may hold no reading. Losing all to a range or to an empty regressor is a mistake.
    silence = bool(np.isnan(rows.values[0]).all())
    for k, column in enumerate(data.columns):
        values = rows.values[k]
        invalid, reason = np.isinf(values), "is infinite"
        if plain(column) in ranges:
            low, high = ranges[plain(column)]
            size = abs(values) if np.iscomplexobj(values) else values
            invalid = (size < low) | (size > high)
            reason = f"is outside {low:g} to {high:g}"
        for fault, flags in (("is missing", np.isnan(values)), (reason, invalid)):
            reasons[f"{rows.heading(k, flags)} {fault}"] = flags
        if invalid.any():
            rows.values[k], silence = np.where(invalid, np.nan, values), False
    lacking = [np.isnan(values) for values in rows.values]
    useless = np.logical_and.reduce(lacking[: len({x.column for x in data.values}) or None])
    for term in data.setting_terms:
        useless = useless | lacking[data.columns.index(term.column)]
    if data.response and not any(term.looks_back for term in data.terms):
        useless = np.logical_or.reduce(lacking)
    for reason, flags in reasons.items():
        rows.tell("kept", f"{reason}, but the row has other values", flags & ~useless)
    reasons = {reason: flags & useless for reason, flags in reasons.items()}
    rows.drop(reasons, keep_times=True, even_all=silence)

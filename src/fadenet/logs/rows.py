"""A log's rows in long form, with those that cannot be used counted and left out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from fadenet.errors import InputError, listing
from fadenet.logs import ids
from fadenet.logs.cells import Cells, Columns
from fadenet.logs.clock import heed_far_times, require_one_clock
from fadenet.logs.data import NODE, Data, Timed, Truth, plain
from fadenet.logs.dates import read_times, time_cells, wanted_columns
from fadenet.logs.log import Times
from fadenet.logs.numbers import SUMMARY, likely_codes, stripped
from fadenet.logs.positions import require_same_positions
from fadenet.logs.read_report import Action, Entry, ReadReport
from fadenet.logs.sources import without_compression
from fadenet.logs.tables import RawTable, read_tables
from fadenet.logs.wrapping import unwrap
from fadenet.network import Nodes

_EXAMPLES = 3
_ENOUGH = 10  # other values, to show that a code such as -999 is no reading
Parts = Iterator[tuple[RawTable, Columns]]


@dataclass
class Rows:
    """A log's readings, one a row, while they are checked and sorted.

    `places` leads each row back to its line of a file, so that whatever is dropped can be named.
    """

    cells: Cells
    read_report: ReadReport
    places: np.ndarray  # in the cells
    times: Times
    nodes: np.ndarray
    values: list[np.ndarray]  # by column
    idle: Times  # of rows that were dropped for their values: these are steps all the same
    limits: tuple[float, ...] = ()  # at one of which the times are known to wrap
    clock: str = "time"  # what messages call a time

    def __len__(self) -> int:
        return len(self.places)

    def keep(self, rows: np.ndarray) -> None:
        self.places, self.times, self.nodes = self.places[rows], self.times[rows], self.nodes[rows]
        self.values = [column[rows] for column in self.values]

    def heading(self, column: int, flags: np.ndarray) -> str:
        return self.cells.heading(f"value{column}", self.places[flags])

    def tell(self, action: Action, reason: str, flags: np.ndarray) -> None:
        if count := int(np.count_nonzero(flags)):
            located = map(self.cells.locate, self.places[flags][:_EXAMPLES])
            examples = [f"{PurePath(file).name}, {line}" for file, line in located]
            self.read_report.entries.append(Entry(action, reason, count, examples))

    def drop(
        self, reasons: dict[str, np.ndarray], keep_times: bool = False, even_all: bool = False
    ) -> None:
        """A row counts under the first reason that holds for it."""
        gone = np.zeros(len(self), bool)
        for reason, flags in reasons.items():
            if flags.any():
                self.tell("dropped", reason, flags & ~gone)
                gone |= flags
        if gone.all() and not even_all:
            counts = (
                f"{e.count:,} as {e.reason}"
                for e in self.read_report.entries
                if e.action == "dropped"
            )
            problem = f"no row can be used: dropped {'; '.join(counts)}"
            if self.read_report.unknown_ids:
                problem += f". These ids are no nodes: {listing(self.read_report.unknown_ids)}"
            raise InputError(problem, file=self.cells.label)
        if gone.any():
            if keep_times:
                self.idle = self.idle.union(self.times[gone])
            self.keep(~gone)

    def mask_codes(self, trusted: Collection[int] = ()) -> None:
        """A value such as -999 is missing if it is far from its column's others, given enough."""
        for k, values in enumerate(self.values):
            if k in trusted or not (codes := likely_codes(values)):
                continue
            flags = np.isin(values, codes)
            rest, named = (
                values[np.isfinite(values) & ~flags],
                listing(codes, shown="{:.10g}".format),
            )
            note = f"{self.heading(k, flags)} holds {named}, far from its other values. "
            if len(rest) >= _ENOUGH and np.ptp(rest):
                self.values[k] = np.where(flags, np.nan, values)
                note += f"That was taken for no reading, as with missing = [{named}]"
            else:
                note += f"If that means no reading, give missing = [{named}]"
            self.read_report.notes.append(note)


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
    if path.suffix and unpacked.stem in nodes.numbers:
        return unpacked.stem
    return str(nodes.names[0]) if len(nodes) == 1 else None


def _all_of(node: str, count: int) -> pl.Series:
    return pl.Series([node], dtype=pl.Categorical).new_from_index(0, count)


def _part(table: RawTable, time: pl.Series, node: pl.Series, columns: list[int | str]) -> Columns:
    values = {f"value{k}": table[column] for k, column in enumerate(columns)}
    return {"time": time, "node": ids.coded(node)} | values


def node_cells(table: RawTable, data: Data, nodes: Nodes, count: int) -> pl.Series:
    """The ids of so many rows of a long log: a column, or else the node that the file is of."""
    column = data.node or "node"
    named = None if data.node or column in table.columns else _node_of_file(table, data, nodes)
    return _all_of(named, count) if named else table.column(column, "data.node")


def _long(given: object, data: Data, nodes: Nodes, read_report: ReadReport) -> Parts:
    column, coordinates = data.node or "node", [term.column for term in data.positions]
    wanted = wanted_columns(data, [*coordinates, *data.columns])
    wanted[column] = "text" if column in wanted else "ids"
    for table in read_tables(given, data, wanted, read_report.notes):
        time = time_cells(table, data, "data.time")
        part = _part(table, time, node_cells(table, data, nodes, len(time)), data.columns)
        for k, name in enumerate(coordinates):  # a log need not have them
            blank = pl.repeat(None, len(time), dtype=pl.Float64, eager=True)
            part[f"position{k}"] = table.columns.get(name, blank)
        yield table, part


def _wide(given: object, data: Data, nodes: Nodes, read_report: ReadReport) -> Parts:
    own: dict[str, list[Any]] = {
        name: [
            c.replace(NODE, name) if isinstance(c, str) else c + k * (data.stride or 0)
            for c in data.columns
        ]
        for name, k in nodes.numbers.items()
    }
    wanted = wanted_columns(data, (column for columns in own.values() for column in columns))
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
            yield table, _part(table, time, _all_of(name, len(time)), own[name])


def parse(
    cells: Cells,
    settings: Timed,
    columns: list[int | str],
    read_report: ReadReport,
    lenient: bool = False,
) -> tuple[Rows, dict[str, np.ndarray]]:
    """All rows, and the reasons to drop some. An unreadable cell is an error, unless lenient."""
    times, timed, untimely, note, read_report.packed_dates, limits = read_times(cells, settings)
    read_report.rows, read_report.notes = len(cells), read_report.notes + ([note] if note else [])
    parsed = [cells.numbers(f"value{k}") for k in range(len(columns))]
    bare = ~timed  # such as an empty row, one of units, or a footer
    if bare.any():
        bare &= np.logical_and.reduce([np.isnan(column.values) for column in parsed])
    reasons = {"the row has no time and no value": bare}
    if untimely.any():
        summary = cells.text("time").str.contains(SUMMARY).fill_null(False).to_numpy()
        reasons["the row is a total"], bare = summary, bare | summary
    overlong = cells.overlong() & ~bare
    drop = 'or give unreadable = "drop"' + " in [data]" * isinstance(settings, Data | Truth)
    if overlong.any() and not lenient:
        raise cells.error(
            int(overlong.argmax()),
            f"found more cells than the table has columns; mend the row, {drop}",
        )
    reasons["the row has too many cells"] = overlong
    checks = [("time", untimely, "a time. Mend it, give time_format")]
    if format := settings.time_format:
        checks = [("time", untimely, f"a time as {format!r}. Mend it, change time_format")]
    checks += [
        (f"value{k}", column.unreadable, "a number. Mend it, give the word in missing")
        for k, column in enumerate(parsed)
    ]

    def heading(name: str, rows: np.ndarray) -> str:
        time = f"column {' and '.join(map(repr, settings.time))}"
        return time if name == "time" else cells.heading(name, rows)

    for name, flags, expected in checks:
        if (flags := flags & ~bare).any() and not lenient:
            row = int(flags.argmax())
            words = stripped(cells[name].filter(flags)).unique(maintain_order=True).str.head(20)
            others = f" (further on: {listing(words[1:].to_list(), 5)})" * (len(words) > 1)
            raise cells.error(
                row,
                f"found {cells.quoted(name, row)} in {heading(name, np.array([row]))}{others}; "
                f"expected {expected}, {drop}",
            )
        reasons[f"{heading(name, np.flatnonzero(flags))} is unreadable"] = flags
    reasons["the time is missing"] = ~timed
    places, values = np.arange(len(cells)), [column.values for column in parsed]
    return Rows(cells, read_report, places, times, places, values, times[:0], limits), reasons


def read_rows(given: object, data: Data, nodes: Nodes) -> Rows:
    """In the order of the files. A value that is missing or not valid is NaN."""
    read_report = ReadReport()
    cells = Cells(list((_wide if data.wide else _long)(given, data, nodes, read_report)), data)
    rows, reasons = parse(cells, data, data.columns, read_report, data.unreadable == "drop")
    rows.nodes, unknown, respelt = ids.match(cells["node"], nodes)
    reasons["the node is missing"] = rows.nodes == ids.BLANK
    if unknown:
        counted = ~np.logical_or.reduce(list(reasons.values())) & (rows.nodes == ids.UNKNOWN)
        read_report.unknown_ids += (
            ids.as_ids(cells["node"].filter(counted)).unique().sort().to_list()
        )
    ids.require_decoded(read_report.unknown_ids if data.unreadable == "refuse" else (), cells.label)
    read_report.unknown_ids = list(dict.fromkeys(read_report.unknown_ids))
    if respelt:
        found, names = listing(list(respelt)), listing(list(respelt.values()))
        read_report.notes.append(f"ids {found} were taken for nodes {names}")
    reasons["the id is no node of the network"] = rows.nodes == ids.UNKNOWN
    rows.drop(reasons)
    if data.positions:
        require_same_positions(rows, data, nodes)
    if data.wrap:
        unwrap(rows, data.wrap)
    if data.clock == "check":
        heed_far_times(rows)
        require_one_clock(rows, "data")
    bounded = set(map(plain, data.valid))
    rows.mask_codes([k for k, column in enumerate(data.columns) if plain(column) in bounded])
    _mask_invalid(rows, data)
    return rows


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
    useless = np.logical_and.reduce(lacking)
    if data.response and not any(term.looks_back for term in data.terms):
        useless = np.logical_or.reduce(lacking)
    for reason, flags in reasons.items():
        rows.tell("kept", f"{reason}, but the row has other values", flags & ~useless)
    reasons = {reason: flags & useless for reason, flags in reasons.items()}
    rows.drop(reasons, keep_times=True, even_all=silence)

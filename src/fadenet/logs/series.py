"""Columns with times of their own: the truth, the inputs, and settings of the sensor."""

from fractions import Fraction
from typing import TypeVar

import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs import ids
from fadenet.logs.cells import Cells
from fadenet.logs.clock import require_one_clock
from fadenet.logs.data import Data, InputTable, Interpolated, Series, SettingTable
from fadenet.logs.dates import time_cells, wanted_columns
from fadenet.logs.formats import Timed
from fadenet.logs.geodesy import to_local
from fadenet.logs.layouts import node_cells, with_ids
from fadenet.logs.log import held
from fadenet.logs.means import means
from fadenet.logs.read_report import ReadReport
from fadenet.logs.rows import Rows, parse
from fadenet.logs.tables import read_tables
from fadenet.logs.wrapping import unwrap
from fadenet.models.state_space.inputs import Inputs
from fadenet.network import Nodes

_GAP = 10  # usual spacings, across which a series is still interpolated
S = TypeVar("S", bound=Series)


def completed(table: S, data: Data) -> S:
    """Keys that it leaves at their defaults are the log's: all of them, if it is in the log."""
    keys = ["time"] if table.file else Timed.model_fields
    default = Timed()
    inherited = {k: getattr(data, k) for k in keys if getattr(table, k) == getattr(default, k)}
    return table.model_copy(
        update=inherited | {"track": data.track and (table.track or data.track)}
    )


def read_series(given: object, data: Data, stated: Series, nodes: Nodes, key: str) -> Rows:
    """Its rows that have a time, from its own file or else from the log that is `given`."""
    table, parts = completed(stated, data), []
    own_node = stated.node if isinstance(stated, SettingTable) else None
    # The turns of a counter in the readings' own rows are counted as the log's are.
    by_node = table.wrap and not (stated.file or stated.where or data.wide)
    wanted = wanted_columns(stated, ()) | wanted_columns(table, table.values)
    wanted = with_ids(wanted, own_node or ((data.node or "node") if by_node else None), table.track)
    for raw in read_tables(stated.file or given, table, wanted, []):
        columns = {f"value{k}": raw.column(x, f"{key}.values") for k, x in enumerate(table.values)}
        own = stated.file and all(column in raw.columns for column in stated.time)
        if table.time:
            columns["time"] = time_cells(raw, stated if own else table, f"{key}.time")
        else:
            columns["time"] = pl.zeros(raw.length, pl.Int64, eager=True)
        if own_node:
            columns["node"] = raw.column(own_node, f"{key}.node")
        elif by_node:
            columns["node"] = node_cells(raw, data, nodes, raw.length)
        # Where the sensors are may well be the same for all tags.
        if table.track and (table.track in raw.columns or not isinstance(table, SettingTable)):
            columns["track"] = raw.column(table.track, f"{key}.track")
        parts.append((raw, columns))
    cells = Cells(parts, table)
    rows, reasons = parse(cells, table, list(table.values), ReadReport(), data.unreadable == "drop")
    rows.nodes = np.zeros(len(rows), int)
    if "node" in cells:
        rows.nodes = ids.match(cells["node"], nodes, data.ids).nodes[rows.places]
    rows.drop(reasons)
    return rows


def check_series(rows: Rows, data: Data, stated: Series, near: Fraction, key: str) -> None:
    """Put the rows of one track in their units. A counter is taken to start `near` this second."""
    table = completed(stated, data)
    if table.wrap:
        start = (near - Fraction(table.time_shift)) / rows.times.unit
        own_start = stated.file or stated.where or rows.partial
        unwrap(rows, table.wrap, float(start) if own_start else None)
    if stated.file and "trust" not in (data.clock, table.clock):
        require_one_clock(rows, key)
    inputs = isinstance(table, InputTable)
    if not inputs:  # among which a rare command of 255 is no code
        rows.mask_codes()
    elif any(map(np.iscomplexobj, rows.values)):
        raise InputError("found complex numbers; expected real ones", key)
    rows.values = [
        x.scale * column + x.offset for x, column in zip(table.terms, rows.values, strict=True)
    ]
    lacking = ~np.isfinite(rows.values)  # one input may come without the others, which then hold
    rows.drop({"a value is missing": (np.logical_and if inputs else np.logical_or).reduce(lacking)})


def seconds_of(rows: Rows, table: Series, origin: Fraction) -> np.ndarray:
    return rows.times.since(origin - Fraction(table.time_shift))


def as_inputs(
    seconds: np.ndarray, values: np.ndarray, table: InputTable, before: np.ndarray | float = 0.0
) -> Inputs:
    """From rows in any order. A missing value leaves the last as it is, or the one `before`."""
    order = np.argsort(seconds, kind="stable")
    seconds, values = seconds[order], values[order]
    last = np.diff(seconds, append=np.inf) > 0  # at its time, as where each node's row repeats it
    if not table.increments:
        return Inputs(seconds[last], held(values, before)[last])
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf))
    copies = np.append(False, ~last[:-1] & (values[1:] == values[:-1]).all(axis=1))
    known = np.isfinite(values) & ~copies[:, None]
    changes = np.add.reduceat(np.where(known, values, 0.0), starts)
    # Each change is spread over the time since the last of its own column.
    times, rates = seconds[starts], np.full(changes.shape, np.nan)
    for k, rows in enumerate(map(np.flatnonzero, np.logical_or.reduceat(known, starts).T)):
        rates[rows[:-1], k] = changes[rows[1:], k] / np.diff(times[rows])
    return Inputs(times[:-1], held(rates[:-1], before))


class Course:
    """Values over time: linear between their rows, and NaN outside them and across gaps."""

    def __init__(
        self, rows: Rows, table: Interpolated, data: Data, origin: Fraction, angles: list[bool]
    ) -> None:
        seconds, values = seconds_of(rows, table, origin), rows.values
        if table.geodetic and data.origin:
            values = to_local(values, data.origin)
        order = np.argsort(seconds, kind="stable")
        if not len(order := order[np.isfinite(sum(values))[order]]):
            raise InputError("found no row with a fix")
        starts = np.flatnonzero(np.diff(seconds[order], prepend=-np.inf))
        self.times, self._always = seconds[order[starts]], not table.time
        self._rounding = max(rows.times.rounding, np.spacing(abs(self.times).max()))
        self._gaps = np.diff(self.times, prepend=-np.inf, append=np.inf)
        # One of the longer spacings, since rows often come in bursts.
        spacing = np.quantile(self._gaps[1:-1], 0.95, method="lower") if len(starts) > 1 else 0.0
        self._longest = table.longest_gap or _GAP * spacing
        if self._always and any(np.ptp(x[order]) for x in values):
            raise InputError("with no time, expected one row; choose it with where", "time")
        self._columns = []
        for column, is_angle in zip(values, angles, strict=True):
            mean = means(column[order], starts, 2 * np.pi if is_angle else 0.0)
            self._columns.append(np.unwrap(mean) if is_angle else mean)

    def at(self, now: np.ndarray, rounding: float) -> np.ndarray:
        """By time and column. The times may be off by their `rounding`."""
        known, slack = self.times, 4 * max(rounding, self._rounding)
        hit = np.searchsorted(known, now + slack, "right") > np.searchsorted(known, now - slack)
        covered = hit | (self._gaps[np.searchsorted(known, now)] <= self._longest) | self._always
        values = np.column_stack([np.interp(now, known, x) for x in self._columns])
        return np.where(covered[:, None], values, np.nan)

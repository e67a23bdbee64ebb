"""True values, at the times of a log's steps."""

from fractions import Fraction

import numpy as np

from fadenet.errors import InputError
from fadenet.logs import ids
from fadenet.logs.cells import Cells
from fadenet.logs.clock import require_one_clock
from fadenet.logs.data import Data, Timed, Truth
from fadenet.logs.dates import time_cells, wanted_columns
from fadenet.logs.log import Log
from fadenet.logs.means import means
from fadenet.logs.read_report import ReadReport
from fadenet.logs.rows import Rows, node_cells, parse
from fadenet.logs.tables import read_tables
from fadenet.logs.wrapping import unwrap
from fadenet.network import Nodes

_GAP = 10  # usual spacings, across which the truth is still interpolated


def _settings(truth: Truth, data: Data) -> Truth:
    """Keys that it leaves at their defaults are the log's: all of them, if it is in the log."""
    keys = ["time"] if truth.file else Timed.model_fields
    default = Timed()
    return truth.model_copy(
        update={k: getattr(data, k) for k in keys if getattr(truth, k) == getattr(default, k)}
    )


def _rows(log: Log, given: object, data: Data, truth: Truth, nodes: Nodes) -> Rows:
    assert data.truth
    by_node, parts = truth.wrap and not data.truth.file and not data.wide, []
    wanted = wanted_columns(data.truth, ()) | wanted_columns(truth, truth.values)
    if by_node:  # to count the turns as the log does
        wanted[data.node or "node"] = "text"
    for table in read_tables(data.truth.file or given, truth, wanted, []):
        own = all(column in table.columns for column in data.truth.time) and data.truth.file
        columns = {
            f"value{k}": table.column(x, "data.truth.values") for k, x in enumerate(truth.values)
        }
        columns["time"] = time_cells(table, data.truth if own else truth, "data.truth.time")
        if by_node:
            columns["node"] = node_cells(table, data, nodes, len(columns["time"]))
        parts.append((table, columns))
    cells = Cells(parts, truth)
    rows, reasons = parse(cells, truth, list(truth.values), ReadReport(), data.unreadable == "drop")
    rows.nodes = ids.match(cells["node"], nodes).nodes if by_node else np.zeros(len(rows), int)
    rows.drop(reasons)
    if truth.wrap:
        start = (log.times.first - Fraction(truth.time_shift)) / rows.times.unit
        unwrap(rows, truth.wrap, float(start) if data.truth.file else None)
    if data.truth.file and "trust" not in (data.clock, truth.clock):
        require_one_clock(rows, "data.truth")
    rows.mask_codes()
    rows.drop({"a value is missing": ~np.isfinite(sum(rows.values))})
    return rows


def add_truth(
    log: Log, given: object, data: Data, nodes: Nodes, angles: tuple[int, ...] = ()
) -> None:
    """Linear between the truth's rows, and NaN outside them and across their gaps."""
    assert data.truth
    truth = _settings(data.truth, data)
    rows = _rows(log, given, data, truth, nodes)
    seconds = rows.times.since(log.times.origin - Fraction(truth.time_shift))
    order = np.argsort(seconds, kind="stable")
    starts = np.flatnonzero(np.diff(seconds[order], prepend=-np.inf))
    known, now = seconds[order[starts]], log.seconds
    slack = 4 * max(rows.times.rounding, log.times.rounding, np.spacing(abs(known).max()))
    gaps = np.diff(known, prepend=-np.inf, append=np.inf)
    spacing = _usual_spacing(gaps[1:-1])
    after = np.searchsorted(known, now)
    hit = np.searchsorted(known, now + slack, "right") > np.searchsorted(known, now - slack)
    covered = hit | (gaps[after] <= (truth.longest_gap or _GAP * spacing))
    if not covered.any():
        raise InputError(
            f"its times, {known[0]:g} to {known[-1]:g} s, meet none of the log's, {now[0]:g} to "
            f"{now[-1]:g} s; check time_unit, time_shift and longest_gap in [data.truth]",
            file=rows.cells.label,
        )
    log.components = truth.components or tuple(range(len(truth.values)))
    columns_now = []
    for values, component in zip(rows.values, log.components, strict=True):
        mean = means(values[order], starts, 2 * np.pi if component in angles else 0.0)
        columns_now.append(np.interp(now, known, np.unwrap(mean) if component in angles else mean))
    log.truth = np.where(covered[:, None], np.column_stack(columns_now), np.nan)
    log.read_report.notes += [
        f"truth: {entry.count:,} rows dropped as {entry.reason} ({entry.examples[0]})"
        for entry in rows.read_report.entries
        if data.truth.file
    ]
    notes = (note for note in rows.read_report.notes if note not in log.read_report.notes)
    log.read_report.notes += [f"truth: {note}" for note in notes]
    if data.time_unit not in (None, "s") and not (truth.time_unit or rows.times.epoch):
        log.read_report.notes.append(
            f"truth: its times were read as seconds, and the log's as {data.time_unit}; "
            "give time_unit in [data.truth]"
        )
    if not covered.all():
        log.read_report.notes.append(f"{np.sum(~covered):,} of {len(now):,} steps have no truth")


def _usual_spacing(gaps: np.ndarray) -> float:
    """One of the longer ones, since rows often come in bursts."""
    return float(np.quantile(gaps, 0.95, method="lower")) if len(gaps) else 0.0

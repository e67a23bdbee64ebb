"""True values, at the times of a log's steps."""

from fractions import Fraction
from typing import Any

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.account import Account
from fadenet.logs.cells import Cells
from fadenet.logs.data import Data, Timed, Truth
from fadenet.logs.dates import time_cells, wanted_columns
from fadenet.logs.log import Log
from fadenet.logs.rows import parse
from fadenet.logs.tables import read_tables

_GAP = 10  # usual spacings, across which the truth is still interpolated


def _settings(truth: Truth, data: Data) -> Truth:
    """Keys that it leaves at their defaults are the log's: all of them, if it is in the log."""
    keys = ["time"] if truth.file else Timed.model_fields
    default = Timed()
    return truth.model_copy(
        update={k: getattr(data, k) for k in keys if getattr(truth, k) == getattr(default, k)}
    )


def add_truth(log: Log, given: Any, data: Data, angles: tuple[int, ...] = ()) -> None:
    """Linear between the truth's rows, and NaN outside them and across their gaps."""
    assert data.truth
    truth, parts = _settings(data.truth, data), []
    wanted = wanted_columns(data.truth, ()) | wanted_columns(truth, truth.values)
    for table in read_tables(data.truth.file or given, truth, wanted, []):
        own = all(column in table.columns for column in data.truth.time) and data.truth.file
        columns = {
            f"value{k}": table.column(x, "data.truth.values") for k, x in enumerate(truth.values)
        }
        time = time_cells(table, data.truth if own else truth, "data.truth.time")
        parts.append((table, {"time": time} | columns))
    cells, account = Cells(parts, truth), Account()
    rows, reasons = parse(cells, truth, list(truth.values), account, data.unreadable == "drop")
    rows.drop(reasons | {"a value is missing": ~np.isfinite(sum(rows.values))})
    seconds = rows.times.since(log.times.origin - Fraction(truth.time_shift))
    known, first = np.unique(seconds, return_index=True)

    now, slack = log.seconds, 1e-6 * rows.times.epoch  # seconds since 1970 are rounded
    gaps = np.diff(known, prepend=-np.inf, append=np.inf)
    spacing = _usual_spacing(gaps[1:-1])
    after = np.searchsorted(known, now)
    hit = np.searchsorted(known, now + slack, "right") > np.searchsorted(known, now - slack)
    covered = hit | (gaps[after] <= (truth.longest_gap or _GAP * spacing))
    if not covered.any():
        raise InputError(
            f"its times, {known[0]:g} to {known[-1]:g} s, meet none of the log's, {now[0]:g} to "
            f"{now[-1]:g} s; check time_unit, time_shift and longest_gap in [data.truth]",
            file=cells.label,
        )
    log.components = truth.components or tuple(range(len(truth.values)))
    columns_now = [
        np.interp(now, known, np.unwrap(x[first]) if component in angles else x[first])
        for x, component in zip(rows.values, log.components, strict=True)
    ]
    log.truth = np.where(covered[:, None], np.column_stack(columns_now), np.nan)
    log.account.notes += [
        f"truth: {entry.count:,} rows dropped as {entry.reason} ({entry.examples[0]})"
        for entry in account.entries
        if data.truth.file
    ]
    if data.time_unit not in (None, "s") and not (truth.time_unit or rows.times.epoch):
        log.account.notes.append(
            f"truth: its times were read as seconds, and the log's as {data.time_unit}; "
            "give time_unit in [data.truth]"
        )
    if not covered.all():
        log.account.notes.append(f"{np.sum(~covered):,} of {len(now):,} steps have no truth")


def _usual_spacing(gaps: np.ndarray) -> float:
    """One of the longer ones, since rows often come in bursts."""
    return float(np.quantile(gaps, 0.95, method="lower")) if len(gaps) else 0.0

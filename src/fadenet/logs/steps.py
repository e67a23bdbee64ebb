"""From rows to steps: sorting, bins, repeated readings, lags and differences."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs.data import Data, Term
from fadenet.logs.geodesy import to_local
from fadenet.logs.log import Log, Times, require_room
from fadenet.logs.means import means
from fadenet.logs.rows import Rows
from fadenet.logs.settings import settings_in_rows
from fadenet.models.state_space.clock import periods
from fadenet.network import Nodes


def _changes(*keys: np.ndarray) -> np.ndarray:
    """Which rows differ from the one before."""
    differ = functools.reduce(np.logical_or, (x[1:] != x[:-1] for x in keys))
    return np.append(True, differ)[: len(keys[0])]


def _runs(starts: np.ndarray) -> np.ndarray:
    """For each row, the number of the run of like rows that it is in."""
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    return np.repeat(np.arange(len(lengths)), lengths)


def _sort(rows: Rows, count: int) -> None:
    """By time and then by node. Rows that tie keep their order."""
    stamps = rows.times.numbers
    if (stamps[1:] < stamps[:-1]).any():
        rows.keep(np.argsort(stamps, kind="stable"))
    new = _changes(rows.times.numbers)
    if ((rows.nodes[1:] < rows.nodes[:-1]) & ~new[1:]).any():
        rows.keep(np.argsort(_runs(new) * count + rows.nodes, kind="stable"))


def _unify_roundings(rows: Rows) -> None:
    """Times such as 0.3 and 3 × 0.1, which differ by rounding alone, get the shorter spelling."""
    if rows.times.stamps.dtype.kind != "f":
        return
    ordered = np.concatenate([rows.times.stamps, rows.idle.stamps])
    ordered.sort(kind="stable")  # quick where they are in order already
    gaps = np.diff(ordered)
    # Since 1970, a float's last place is a quarter of a microsecond, so a few of them are real.
    places = 1 if rows.times.epoch else 4
    near = np.flatnonzero((gaps > 0) & (gaps <= places * np.spacing(abs(ordered[[0, -1]]).max())))
    near = near[gaps[near] <= places * np.spacing(abs(ordered[near]))]
    if not len(near):
        return
    twins = np.union1d(ordered[near], ordered[near + 1])
    groups = np.split(twins, np.flatnonzero(~np.isin(twins, ordered[near + 1]))[1:])
    shortest = [min(group.tolist(), key=lambda time: len(repr(time))) for group in groups]
    meant = np.repeat(shortest, list(map(len, groups)))

    def unified(times: Times) -> Times:
        k = np.searchsorted(twins[:-1], times.stamps)
        return replace(times, stamps=np.where(twins[k] == times.stamps, meant[k], times.stamps))

    rows.times, rows.idle = unified(rows.times), unified(rows.idle)


def _tell_late(rows: Rows) -> None:
    if (rows.times.numbers[1:] >= rows.times.numbers[:-1]).all():
        return
    files = np.split(rows.times.numbers, np.searchsorted(rows.places, rows.cells.starts[1:-1]))
    late = np.concatenate([stamps < np.maximum.accumulate(stamps) for stamps in files])
    rows.tell("reordered", "a row above it has a later time", late)


def _drop_copies(rows: Rows) -> None:
    first = _changes(rows.times.numbers, rows.nodes)
    if first.all():
        return
    shared = np.flatnonzero(~first | np.append(~first[1:], False))
    contents = np.column_stack([_runs(first)[shared], *(x[shared] for x in rows.values)])
    whole_rows = contents.view(f"V{contents[0].nbytes}")
    copies = np.zeros(len(rows), bool)
    copies[np.delete(shared, np.unique(whole_rows, return_index=True)[1])] = True
    rows.drop({"it is a copy of another row": copies})


def binned(times: Times, start: Times, width: float) -> Times:
    """Each at the nearest multiple of the width after the start."""
    size = Fraction(str(width)) / times.unit
    # Half way goes up, however the times were rounded.
    slack = 1e-9 + max(times.rounding, start.rounding) / width
    bins = np.floor(times.since(start.first) / width + 0.5 + min(slack, 0.01))
    if bins.max(initial=0) > 2**53:
        raise InputError(f"found {width:g}; expected one that the times can resolve", "data.bin")
    first, offsets = start.numbers[0], bins * float(size.numerator) / float(size.denominator)
    if times.stamps.dtype.kind == "f" or (size.denominator > 1 and times.stamps.dtype.kind == "i"):
        return replace(times, stamps=first + offsets)
    return replace(times, stamps=(first + np.rint(offsets).astype(int)).view(times.stamps.dtype))


def _turns(rows: Rows, data: Data, angles: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each column and row, a full turn in the column's unit, or 0 where it is no angle."""
    turns = np.zeros((len(data.columns), max(len(angles), 1)))
    terms = [term for term in data.values for _ in term.lags]
    for node, own in enumerate(angles):
        for term in (terms[k] for k in own if k < len(terms) and terms[k].scale):
            turns[data.columns.index(term.column), node] = 2 * np.pi / abs(term.scale)
    return [x[rows.nodes] if len(x) > 1 else x[0] for x in turns]


def _resolve_repeats(rows: Rows, data: Data, angles: Sequence[Sequence[int]]) -> None:
    first = _changes(rows.times.numbers, rows.nodes)
    if first.all():
        return
    where = "in its bin" if data.bin else "at that time"
    if data.repeats == "each":
        rows.tell("kept", f"its node has another reading {where}; they are used in turn", ~first)
    elif data.repeats == "last":
        rows.drop({f"its node has a later reading {where}": np.append(~first[1:], False)})
    else:
        rows.tell("merged", f"it was averaged with its node's other readings {where}", ~first)
        starts = np.flatnonzero(first)
        turns = _turns(rows, data, angles)
        values = [means(x, starts, turn) for x, turn in zip(rows.values, turns, strict=True)]
        rows.keep(starts)
        rows.values = values


class _History:
    """Looks up each row's node, so many periods earlier."""

    def __init__(self, rows: Rows, data: Data, count: int) -> None:
        instants = rows.idle.union(rows.times)
        seconds = instants.since(instants.first)
        ticks = periods(seconds, 0.0, data.period or data.bin, "lags count periods")[1]
        keys = rows.nodes + count * ticks[np.searchsorted(instants.stamps, rows.times.stamps)]
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._sorted, self._count = keys, keys[self._order], count

    def earlier(self, values: np.ndarray, lag: int) -> np.ndarray:
        if not lag:
            return values
        wanted = self._keys - lag * self._count
        found = np.searchsorted(self._sorted, wanted, "right") - 1
        return np.where(self._sorted[found] == wanted, values[self._order[found]], np.nan)


def _evaluate(rows: Rows, data: Data, count: int) -> bool:
    """Replace the columns by the terms. With history, the last is the response's last change."""
    history = _History(rows, data, count) if any(t.looks_back for t in data.terms) else None

    def evaluate(term: Term) -> list[np.ndarray]:
        values = rows.values[data.columns.index(term.column)]
        if (term.scale, term.offset) != (1, 0):
            values = term.scale * values + term.offset
        if history is None:
            return [values]
        if term.difference:
            values = values - history.earlier(values, term.difference)
        return [history.earlier(values, lag) for lag in term.lags]

    columns = [column for term in data.terms for column in evaluate(term)]
    if history is None:
        rows.values = columns
        return False
    useless = (np.logical_or if data.response else np.logical_and).reduce(np.isnan(columns))
    if data.response:
        columns += evaluate(data.response.model_copy(update={"difference": 1}))
    rows.values = columns
    rows.drop(
        {"a value that it needs, such as an earlier one, is missing": useless}, keep_times=True
    )
    return bool(data.response)


def _places(rows: Rows, count: int) -> tuple[np.ndarray | None, Times]:
    """Each sorted row's place, at step · count + node, and each step's time.

    A node's repeats at one time take a step each. Rows that fill every place get None.
    """
    new = _changes(rows.times.numbers)
    first, times = new | _changes(rows.nodes), rows.times[new]
    idle = np.setdiff1d(rows.idle.stamps, times.stamps) if len(rows.idle) else rows.idle.stamps
    if first.all() and len(rows) == len(times) * count and not len(idle):
        return None, times
    steps = _runs(new)
    if not first.all():
        order = np.arange(len(rows))
        turns = order - np.maximum.accumulate(order * first)
        counts = np.maximum.reduceat(turns, np.flatnonzero(new)) + 1
        steps = (np.cumsum(counts) - counts)[steps] + turns
        times = times[np.repeat(np.arange(len(times)), counts)]
    if len(idle):
        steps = steps + np.searchsorted(idle, rows.times.stamps)
        times = replace(times, stamps=np.sort(np.append(times.stamps, idle)))
    return steps * count + rows.nodes, times


def arrange(
    rows: Rows,
    data: Data,
    nodes: Nodes,
    angles: Sequence[Sequence[int]] = (),
    start: Times | None = None,
) -> Log:
    """`angles` lists the values of a reading that are angles: once for all, or for each node.

    Bins are counted from `start`, by default the first time.
    """
    count = len(nodes)
    _unify_roundings(rows)
    _tell_late(rows)
    _sort(rows, count)
    _drop_copies(rows)
    if data.bin:
        start = start or rows.idle.union(rows.times[:1])
        rows.times, rows.idle = (binned(x, start, data.bin) for x in (rows.times, rows.idle))
        rows.read_report.packed_dates = ""  # a bin's time may need more digits than the log's
        _sort(rows, count)
    _resolve_repeats(rows, data, angles)
    period = data.period or data.bin
    # Before the lags are laid out, which may be many. There are at least so many steps.
    require_room(len(rows) // count, count, data.width)
    with_change = _evaluate(rows, data, count)
    places, times = _places(rows, count)
    require_room(len(times), count, len(rows.values) + data.intercept)

    def by_step(columns: list[np.ndarray]) -> np.ndarray:
        dense = stacked = np.column_stack(columns) if len(columns) > 1 else columns[0][:, None]
        if places is not None:
            dense = np.full((len(times) * count, len(columns)), np.nan, stacked.dtype)
            dense[places] = stacked
        return dense.reshape(len(times), count, -1)

    silent = np.delete(np.arange(count), rows.nodes[:count] if places is None else rows.nodes)
    rows.read_report.silent_nodes = [str(nodes.names[k]) for k in silent.tolist()]
    change = by_step([rows.values.pop()])[..., 0] if with_change else None
    if not data.response:
        values = rows.values[: data.width]
        if data.geodetic and data.origin:
            with within("data.values"):
                values = to_local(values, data.origin, rows.partial)
        log = Log(times, by_step(values), period=period, read_report=rows.read_report)
        own = settings_in_rows(rows.values[data.width :], data, nodes, rows.partial)
        log.settings = {name: by_step(columns) for name, columns in own.items()}
        return log
    ones = [np.ones(len(rows))] if data.intercept else []
    regressors = by_step(ones + rows.values[1:])
    return Log(
        times,
        by_step(rows.values[:1]),
        regressors,
        period,
        persistence=change,
        read_report=rows.read_report,
    )

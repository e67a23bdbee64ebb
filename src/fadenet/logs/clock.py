"""Faults of a logger's clock, which sorting the rows would hide.

Where a node's time goes back, either the rows are out of order, or the clock is at fault. Sorting
puts the former right: every row finds a free place, and the seams close. So the clock is taken to
be at fault where sorting would

- lay readings over others with other values, or
- leave a hole, although the rows go on evenly if the clock went back by a round amount.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows

HOUR, DAY = 3600, 86_400
_WEEK, _DECADE = 7 * DAY, 3650 * DAY
_ROLLOVER = 1024 * _WEEK  # of the week's number in GPS
_PERIODS = {HOUR: "an hour", DAY: "a day", _WEEK: "a week", _ROLLOVER: "1,024 weeks"}
_LONG = 10  # rows in order, which a shuffled file has once in 10! places
_CLASHES = 5


def heed_far_times(rows: "Rows") -> None:
    """Dates a decade from the rest are an unset clock's. Other far times may be real."""
    stamps, unit = rows.times.numbers, float(rows.times.unit)
    sample = np.unique(stamps[:: 1 + len(stamps) // 1000]).astype(float)
    if len(sample) < _LONG:
        return
    low, high = sample[[1 + len(sample) // 20, -2 - len(sample) // 20]]

    def beyond(reach: float) -> np.ndarray:
        return np.asarray((stamps < low - reach) | (stamps > high + reach))

    unset = beyond(max(_DECADE / unit, 5 * (high - low))) if rows.times.epoch else np.False_
    if unset.any():  # but for those of a rollover, which `require_one_clock` explains
        unset &= abs(abs(stamps - (low + high) / 2) - _ROLLOVER / unit) > high - low
    rows.tell("kept", "its time is far from all the others", beyond(1000 * (high - low)) & ~unset)
    if unset.any():
        reason = "its date is over 10 years from the others, as from a clock that was not set"
        rows.drop({reason: np.asarray(unset)})


class _Steps(NamedTuple):
    """Each place where a node's time goes back, between an early and a late run of rows in order.

    Rows are counted in an order that has each node's together.
    """

    early: np.ndarray  # the first row of the early run
    late: np.ndarray  # that of the late one
    end: np.ndarray  # the row after the late run
    longest_gap: np.ndarray  # in whichever run has the shorter one, as the other's may be an outage
    mean_gap: np.ndarray


def _steps_back(stamps: np.ndarray, other_node: np.ndarray) -> _Steps:
    gaps = np.diff(stamps, append=stamps[-1]).astype(float)
    ends = np.append(other_node, True) | (gaps < 0)
    gaps[ends] = 0
    bounds = np.append(0, np.flatnonzero(ends) + 1)
    longest = np.maximum.reduceat(gaps, bounds[:-1])
    spans = stamps[bounds[1:] - 1] - stamps[bounds[:-1]]
    repeats = np.searchsorted(np.flatnonzero((gaps == 0) & ~ends), bounds)
    counts = np.diff(bounds - repeats) - 1
    k = np.flatnonzero(~other_node[bounds[1:-1] - 1])
    shorter, longer = (x(longest[k], longest[k + 1]) for x in (np.minimum, np.maximum))
    mean = (spans[k] + spans[k + 1]) / np.maximum(counts[k] + counts[k + 1], 1)
    gap = np.asarray(np.where(shorter > 0, shorter, longer))
    return _Steps(bounds[k], bounds[k + 1], bounds[k + 2], gap, mean)


def _at_least(amounts: np.ndarray, least: np.ndarray) -> np.ndarray:
    amounts = np.append(np.sort(amounts, axis=None), np.inf)
    return np.asarray(amounts[np.searchsorted(amounts, least)])


def _round_amounts(rows: "Rows", stamps: np.ndarray, steps: _Steps) -> tuple[np.ndarray, ...]:
    """What explains each step back, in the log's unit, or else 0; and whether it is a counter's.

    A counter falls from its top to 0, or to minus its top. Its limit may be any power of two, or
    a period in a unit that the log does not state. Far fewer amounts are tried between any two
    times, since one of many would fit by chance.
    """
    before, after = stamps[steps.late - 1], stamps[steps.late]
    falls, unit, periods = (before - after).astype(float), float(rows.times.unit), list(_PERIODS)
    # Some time passes at the step too, unless the clock is too coarse to show it.
    repeated = (stamps[steps.late - 2] == before) & (steps.late - steps.early > 1)
    least = np.where(repeated, falls, np.nextafter(falls, np.inf))
    registers = np.outer(2.0 ** np.array([16, 24, 31, 32]), [1, 1e-3, 1e-6]) / unit
    powers, finer = 2.0 ** np.arange(8, 65), np.outer(periods, [1e3, 1e6])
    limits = np.concatenate([np.divide(periods, unit), registers.ravel(), powers, finer.ravel()])
    if stamps.dtype.kind == "i":  # whole numbers do not wrap at 65.536
        limits = limits[np.isclose(limits, np.rint(limits), 1e-3, 0)]
    limit = _at_least(limits, least)

    def fits(amount: np.ndarray) -> np.ndarray:
        """Whether the gap that it leaves is an ordinary one, or else too short for chance."""
        ordinary = 1.5 * np.minimum(steps.longest_gap, 4 * steps.mean_gap)
        reach = np.maximum(ordinary, np.clip(6 * steps.longest_gap, amount / 1000, amount / 50))
        return np.asarray(amount - falls <= np.minimum(reach, falls))

    wraps = fits(limit) & (before <= limit) & (after >= -limit / 2) & (not rows.times.epoch)
    if len(rows.limits):  # it is known to wrap, so the shorter way round is enough
        known = _at_least(np.array(rows.limits), np.maximum(before, least))
        limit, wraps = np.where(wraps, limit, known), wraps | (known <= 2 * falls)
    period, register = _at_least(np.divide(periods, unit), least), _at_least(registers[2:], least)
    return np.select([wraps, fits(period), fits(register)], [limit, period, register]), wraps


def _clashes(rows: "Rows", early: np.ndarray, late: np.ndarray, is_round: bool) -> int:
    """How many late rows fall on early ones, or 0 if they are copies or fill the early ones' gaps.

    A step by a round amount needs less evidence: two readings at the very same times will do.
    """
    stamps = rows.times.numbers
    early, late = (x[np.unique(stamps[x], return_index=True)[1]] for x in (early, late))
    before, after = ((stamps[x] - stamps[early[0]]).astype(float) for x in (early, late))
    long = min(len(early), len(late)) >= _LONG
    if not long and (not is_round or len(early) < 2):
        return 0
    nearest = np.searchsorted((before[1:] + before[:-1]) / 2, after)
    distances = abs(after - before[nearest]) / np.median(np.diff(before))
    close = distances < (0.51 if is_round else 0.49)
    shared = [np.sum((x >= y[0]) & (x <= y[-1])) for x, y in ((before, after), (after, before))]
    count, exact = int(close.sum()), np.sum(distances < 0.02)
    many = long and count >= _CLASHES and count * (4 if is_round else 2) > max(shared)
    if not many and not (is_round and exact >= 2 and 2 * exact > max(shared)):
        return 0
    if not rows.values:  # the rows that are lacking are all that can differ
        return count * int(max(shared) > count)
    differ = np.any([abs(x[late] - x[early[nearest]]) > 0 for x in rows.values], axis=0)
    # An export's last row may be cut short, and then differs from its copy.
    return count * int(np.sum(close & differ) >= (1 if is_round else 2))


def _leaves_hole(own: np.ndarray, before: float, after: float, longest_gap: float) -> bool:
    """Whether a node's sorted times would have a hole that its step back accounts for.

    That is one between its last row and its first, or else one that is most of the step.
    """
    times = np.sort(own[(own >= after) & (own <= before)])
    k = np.argmax(np.diff(times))
    hole = times[k + 1] - times[k]
    seam = own[-1] <= times[k] and times[k + 1] <= own[0]
    return bool(hole > 2.5 * longest_gap and (seam or hole > (before - after) / 2))


def _setting(key: str, value: str, table: str) -> str:
    """As a table of the scenario has it, or else as the command line does."""
    return f"{key} = {value} in [{table}]" if table else key + "=" + value.strip('"')


def _explanation(rows: "Rows", fall: float, amount: float, wraps: bool, table: str) -> str:
    if wraps:
        midnight = amount * rows.times.unit == DAY
        example = amount if midnight or fall > 0.8 * amount else 256  # it may wrap anywhere
        return (
            f"as {'a time of day does at midnight' if midnight else 'when a counter wraps'}. If it "
            f"returns to 0, say where, as in {_setting('wrap', f'{example:.15g}', table)}"
        )
    cause = "as when summer time ends or a counter restarts"
    if amount:
        seconds = amount * float(rows.times.unit)
        named = _PERIODS.get(round(seconds), f"{seconds:.10g} s")
        cause += f": the rows go on evenly if the clock lost {named}"
    return f"{cause}. Mend the times from here on, or use the two parts one at a time"


def _error(rows: "Rows", places: np.ndarray, clashes: int, why: str, table: str) -> InputError:
    cells, (last, first) = rows.cells, places.tolist()
    times = [cells.quoted("time", row) for row in (last, first)]
    step = " to ".join(x if rows.clock == "time" else x.strip("'") for x in times)
    whose = f" of node {cells.quoted('node', first)}" if "node" in cells else ""
    overlap = f"and {clashes:,} readings{whose} fall among earlier ones, " if clashes else ""
    trust = _setting("clock", '"trust"', table)
    return cells.error(
        first,
        f"the {rows.clock} goes back from {step}, {overlap}{why}. "
        f"If the rows only need sorting, give {trust}",
    )


def require_one_clock(rows: "Rows", table: str = "") -> None:
    """The rows are as in the files. `table` is the one of the scenario that describes them."""
    if (rows.times.numbers[1:] >= rows.times.numbers[:-1]).all():
        return
    order = np.argsort(rows.nodes.astype(np.min_scalar_type(rows.nodes.max())), kind="stable")
    stamps, other_node = rows.times.numbers[order], np.diff(rows.nodes[order]) != 0
    back, forward = (
        np.sum(x(stamps[1:], stamps[:-1]) & ~other_node) for x in (np.less, np.greater)
    )
    if back >= _LONG and back > 3 * forward:  # the newest come first
        order, stamps, other_node = order[::-1], stamps[::-1], other_node[::-1]
    elif not back or (back >= _LONG and 2 * back > forward):  # shuffled rows show no clock
        return
    steps = _steps_back(stamps, other_node)
    amounts, wraps = _round_amounts(rows, stamps, steps)
    falls = stamps[steps.late - 1] - stamps[steps.late]
    if back > max(forward / 10, other_node.sum() + 1) and not rows.limits:
        amounts[falls < 0.98 * amounts] = 0  # among so many, a loose fit is chance
    files = rows.cells.parts(rows.places)[order]
    one_file = files[steps.late - 1] == files[steps.late]
    # Files often hold an hour or a day each, and may be given in any order.
    amounts[~one_file & ~wraps & (amounts * float(rows.times.unit) <= _WEEK)] = 0
    long = np.minimum(steps.late - steps.early, steps.end - steps.late) >= _LONG
    second = stamps[np.minimum(steps.late + 1, steps.end - 1)]
    overlap = one_file & (long | (amounts > 0)) & (second <= stamps[steps.late - 1])
    bounds, examined = np.flatnonzero(np.r_[True, other_node, True]), set()
    suspects = np.flatnonzero(overlap | (amounts > 0))
    for k in suspects[np.argsort(order[steps.late[suspects]])]:
        start, step, end, longest_gap, _ = (x[k] for x in steps)
        early, late = order[start:step], order[step:end]
        count = _clashes(rows, early, late, amounts[k] > 0) if overlap[k] else 0
        node, hole = np.searchsorted(bounds, step), False
        if amounts[k] and not count and (node, amounts[k]) not in examined:
            examined.add((node, amounts[k]))
            own = stamps[bounds[node - 1] : bounds[node]]
            hole = _leaves_hole(own, stamps[step - 1], stamps[step], longest_gap)
        if count or hole:
            why = _explanation(rows, falls[k], amounts[k], wraps[k], table)
            raise _error(rows, rows.places[[early[-1], late[0]]], count, why, table)

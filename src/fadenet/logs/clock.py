"""Faults of a logger's clock, which sorting the rows would hide."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows

_DECADE = 10 * 365 * 86_400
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

    unset = rows.times.epoch and beyond(max(_DECADE / unit, 5 * (high - low)))
    rows.tell("kept", "its time is far from all the others", beyond(1000 * (high - low)) > unset)
    if np.any(unset):
        reason = "its date is over 10 years from the others, as from a clock that was not set"
        rows.drop({reason: np.asarray(unset)})


def _overlap(rows: "Rows", early: np.ndarray, late: np.ndarray) -> int:
    """How many of the late rows have another value at about an early row's time, if most do.

    Copies do not, and nor do rows that fill the gaps which the early ones left.
    """
    stamps = rows.times.numbers
    early, late = (x[np.unique(stamps[x], return_index=True)[1]] for x in (early, late))
    before, after = ((stamps[x] - stamps[early[0]]).astype(float) for x in (early, late))
    if min(len(early), len(late)) < _LONG:
        return 0
    nearest = np.searchsorted((before[1:] + before[:-1]) / 2, after)
    close = abs(after - before[nearest]) < 0.49 * np.median(np.diff(before))
    differ = np.any([abs(x[late] - x[early[nearest]]) > 0 for x in rows.values], axis=0)
    shared = (np.sum((x >= y[0]) & (x <= y[-1])) for x, y in ((before, after), (after, before)))
    count = int(np.sum(close & differ))
    return count if count >= _CLASHES and 2 * count > max(shared) else 0


def require_one_clock(rows: "Rows") -> None:
    """No node may go through a stretch of time twice in one file. The rows are as in the files."""
    order = np.argsort(rows.nodes.astype(np.min_scalar_type(rows.nodes.max())), kind="stable")
    stamps, files = rows.times.numbers[order], rows.cells.parts(rows.places)[order]
    other = (np.diff(rows.nodes[order]) != 0) | (np.diff(files) != 0)
    bounds = np.flatnonzero(np.r_[True, other | (stamps[1:] < stamps[:-1]), True])
    long = np.diff(bounds) >= _LONG
    starts, ends = bounds[:-1][long], bounds[1:][long]
    back = np.diff(np.searchsorted(np.flatnonzero(other), starts)) == 0
    back &= stamps[starts[1:] + _CLASHES - 1] <= stamps[ends[:-1] - 1]
    back &= stamps[ends[1:] - 1] >= stamps[starts[:-1]]
    for k in sorted(np.flatnonzero(back), key=lambda k: order[starts[k + 1]]):
        early, late = order[starts[k] : ends[k]], order[starts[k + 1] : ends[k + 1]]
        if count := _overlap(rows, early, late):
            last, first = map(int, rows.places[[early[-1], late[0]]])
            raise rows.cells.error(
                first,
                f"the time goes back from {rows.cells.quoted('time', last)} to "
                f"{rows.cells.quoted('time', first)}, and {count:,} readings of node "
                f"{rows.cells.quoted('node', first)} fall among its earlier ones, as when summer "
                "time ends or a counter restarts. Mend the times from here on, or use the two "
                'parts one at a time. If the times are right, give clock = "trust" in [data]',
            )

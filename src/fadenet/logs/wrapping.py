"""Times from a counter that returns to 0, as times that go on."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows


def _passes(rows: "Rows", shared: bool) -> list[np.ndarray]:
    """The rows of each pass through time: of a file, or of a node whose rows stand together."""
    if not shared:
        order = np.argsort(rows.nodes, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(rows.nodes[order])) + 1)
    passes = []
    for part in np.split(np.arange(len(rows)), np.searchsorted(rows.places, rows.cells.starts)):
        changes = np.flatnonzero(np.diff(rows.nodes[part])) + 1
        grouped = len(changes) < len(np.unique(rows.nodes[part]))
        passes += np.split(part, changes) if grouped else [part]
    return [own for own in passes if len(own)]


def unwrap(rows: "Rows", wrap: float, start: float | None = None, shared: bool = True) -> None:
    """Add `wrap` to the times for each turn of the counter, which the nodes may have `shared`.

    Each time is taken in the turn that brings it nearest to the row before. A node's first pass
    starts nearest to `start`, by default the first time. Its next goes on from that pass's end.
    """
    stamps = rows.times.stamps
    if stamps.dtype.kind == "M":
        raise InputError("found dates; expected the times of a counter", "wrap", rows.cells.label)
    if np.ptp(stamps) > wrap:
        raise InputError(
            f"found {wrap:.16g}; expected at least the {rows.clock}s' span, {np.ptp(stamps):.16g}",
            "wrap",
            rows.cells.label,
        )
    size = int(wrap) if stamps.dtype.kind == "i" and wrap == int(wrap) < 2**62 else float(wrap)
    start, ends = stamps[0] if start is None else start, dict[int, float]()
    unwrapped = np.empty(len(rows), np.result_type(stamps, size))
    for own in _passes(rows, shared):
        nodes = np.unique(rows.nodes[own]).tolist()
        before = max((ends[node] for node in nodes if node in ends), default=start)
        turns = np.cumsum(np.rint(np.diff(stamps[own], prepend=before) / wrap)).astype(int)
        unwrapped[own] = times = stamps[own] - turns * size
        if len(doubtful := np.flatnonzero(np.diff(times) < -wrap / 4)):
            raise rows.cells.error(
                rows.places[own[doubtful[0] + 1]],
                f"the {rows.clock} either goes back, or on by over half of wrap; expected rows in "
                "the order of time, with shorter gaps. Use the two parts one at a time",
            )
        ends |= dict.fromkeys(nodes, times[-1])
    rows.times = replace(rows.times, stamps=unwrapped)
    rows.idle, rows.limits = rows.times[:0], ()

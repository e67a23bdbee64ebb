"""A log of messages, as each link's history."""

from typing import NamedTuple

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs import ReadReport
from fadenet.network import Graph
from fadenet.verbs.fit.link_rows import (
    DELIVERED,
    LOST,
    NAME_THE_COLUMN,
    UNKNOWN,
    LinkLog,
    LinkRows,
    read_link_rows,
)

MOST_MESSAGES = 200_000_000


class History(NamedTuple):
    """One link's messages in the order of sending."""

    sender: int
    receiver: int
    fates: np.ndarray  # LOST, DELIVERED or UNKNOWN
    gains: np.ndarray  # NaN where there is none
    ratios: np.ndarray | None = None  # of delivery, where each row stands for many messages


class Messages(NamedTuple):
    links: list[History]
    read_report: ReadReport
    flagged: bool  # lost messages have rows too
    absolute: bool  # the gains have a known scale


def _period(clocks: list[np.ndarray]) -> float | None:
    """The time between messages, if the gaps are multiples of one."""
    gaps = np.concatenate([np.diff(np.unique(clock)) for clock in clocks])
    if not len(gaps):
        return 1.0
    period = np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.02)])
    return period if np.mean(abs(gaps / period - np.rint(gaps / period)) > 0.25) < 0.05 else None


def _slots(clock: np.ndarray, period: float | None) -> np.ndarray:
    """Each message's number on its link. Without a period, they follow each other."""
    order = np.argsort(clock, kind="stable")
    gaps = np.diff(clock[order], prepend=clock.min())
    slots = np.empty(len(clock))
    slots[order] = np.cumsum(np.rint(gaps / period)) if period else np.arange(len(clock))
    return slots


def _link_slots(
    found: LinkRows, links: list[np.ndarray], period: float | None, losses: bool
) -> list[np.ndarray]:
    times, columns = found.rows.times, found.columns
    clock = times.numbers if "sequence" in columns else times.since(times.first)
    clocks = [clock[link] for link in links]
    if "sequence" in columns:
        period = 1
    elif not period and "delivered" not in columns:
        period = _period(clocks)
    if losses and not period and "delivered" not in columns:
        raise InputError(
            "the times are too uneven to show which messages are missing; give the period "
            "between messages, a sequence or delivered column, or fit only fading"
        )
    slots = [_slots(x, period) for x in clocks]
    if (total := sum(x.max() + 1 for x in slots)) > MOST_MESSAGES:
        raise InputError(f"the log spans {total:.3g} messages; the limit is {MOST_MESSAGES:,}")
    return [x.astype(int) for x in slots]


def _require_some_loss(found: LinkRows, histories: list[History]) -> None:
    """Rows with no gap may be reports on a link, and not its messages, as other columns tell."""
    numbered_levels = "sequence" in found.columns and found.rows.values
    if found.unused and not numbered_levels and all(LOST not in x.fates for x in histories):
        raise InputError(
            f"no row is lacking, so every link would be perfect, unless {listing(found.unused)} "
            f"can say otherwise; {NAME_THE_COLUMN}",
            file=found.rows.cells.label,
        )


def _of_ratios(found: LinkRows, links: list[np.ndarray], count: int) -> list[History]:
    assert found.ratios is not None
    rows, none, histories = found.rows, np.zeros(0), []
    for link in links:
        ratios = found.ratios[link[np.argsort(rows.times.numbers[link], kind="stable")]]
        ends = divmod(rows.nodes[link[0]], count)
        histories.append(History(ends[0], ends[1], none, none, ratios[~np.isnan(ratios)]))
    rows.drop({"its ratio is missing": np.isnan(found.ratios)})
    return histories


def read_messages(given: object, settings: LinkLog, graph: Graph, losses: bool) -> Messages:
    """Without a delivered column, a message is lost if it has no row, or no gain in its row."""
    found = read_link_rows(given, settings, graph, losses)
    rows, columns, _, fates, gains, ratios = found
    order, flagged = np.argsort(rows.nodes, kind="stable"), "delivered" in columns
    links = np.split(order, np.flatnonzero(np.diff(rows.nodes[order])) + 1)
    if ratios is not None:
        return Messages(_of_ratios(found, links, len(graph.nodes)), rows.read_report, True, False)
    histories, repeats = [], np.ones(len(rows), bool)
    for link, slots in zip(links, _link_slots(found, links, settings.period, losses), strict=True):
        best = np.lexsort((fates[link] != DELIVERED, slots))  # a retry that arrives counts
        slots, first = np.unique(slots[best], return_index=True)
        repeats[kept := link[best[first]]] = False
        sender, receiver = divmod(rows.nodes[link[0]], len(graph.nodes))
        history = History(
            sender,
            receiver,
            np.full(slots[-1] + 1, UNKNOWN if flagged else LOST, np.int8),
            np.full(slots[-1] + 1, np.nan),
        )
        history.fates[slots] = fates[kept]
        history.gains[slots] = np.where(
            (fates[kept] != LOST) & (gains[kept] > 0), gains[kept], np.nan
        )
        if not flagged and history.fates[0] == DELIVERED:
            history.fates[0] = UNKNOWN  # it is the first only because it arrived
        histories.append(history)
    _require_some_loss(found, histories)
    if not flagged:
        rows.read_report.notes.append("with no delivered column, the gaps count as losses")
    rows.drop({"its link has another row for that message": repeats})
    return Messages(
        histories, rows.read_report, flagged, "gain" in columns or settings.reference is not None
    )

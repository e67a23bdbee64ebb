"""A log of messages, as each link's history."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from fadenet.errors import InputError
from fadenet.logs import Account
from fadenet.logs.data import Column, Duration, Timed
from fadenet.network import Graph

LOST, DELIVERED, UNKNOWN = 0, 1, 2
MOST_MESSAGES = 200_000_000
_STRANGE = -1  # the fate of a row whose word for it is none of those below
_OPTIONAL = ("sequence", "delivered", "gain", "rssi")
_WORDS = {
    **dict.fromkeys(
        ("1", "1.0", "true", "t", "yes", "y", "ok", "delivered", "received"), DELIVERED
    ),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "lost"), LOST),
}


class LinkLog(Timed):
    """The columns of a log of messages. By default each has its key's name, if it is there.

    A `gain` is an amplitude. An `rssi` is in dB, and stands for a gain of 1 at `reference`.
    Sequence numbers return to 0 at `wrap`. Without them, messages are a `period` apart.
    """

    sender: Column = "sender"
    receiver: Column = "receiver"
    sequence: Column | None = None
    delivered: Column | None = None
    gain: Column | None = None
    rssi: Column | None = None
    reference: float | None = None
    wrap: Annotated[int, Field(ge=4)] | None = None
    period: Duration | None = None
    unreadable: Literal["refuse", "drop"] = "refuse"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gain and self.rssi:
            raise InputError("give gain or rssi, not both")
        return self


class History(NamedTuple):
    """One link's messages in the order of sending."""

    sender: int
    receiver: int
    fates: np.ndarray
    gains: np.ndarray  # NaN where there is none


class Messages(NamedTuple):
    links: list[History]
    account: Account
    flagged: bool  # lost messages have rows too
    absolute: bool  # the gains have a known scale


def _columns(settings: LinkLog, tables: list[Any]) -> dict[str, Any]:
    """The optional columns that were named, or that the first table has."""
    found = {
        key: getattr(settings, key) or key
        for key in _OPTIONAL
        if getattr(settings, key) or key in tables[0].columns
    }
    if "gain" in found and "rssi" in found:
        del found["gain" if settings.rssi else "rssi"]
    return found


def _fates(rows: Any, lenient: bool) -> np.ndarray:
    from fadenet.logs import ids
    from fadenet.logs.numbers import filled_text

    column = ids.coded(rows.cells["delivered"])
    distinct = column.unique().drop_nulls()
    words = filled_text(distinct, rows.cells.format).str.to_lowercase()
    meant = [_WORDS.get(word, _STRANGE) if word else UNKNOWN for word in words]
    fates = ids.translated(column, distinct, meant, UNKNOWN)[rows.places]
    if (strange := fates == _STRANGE).any() and not lenient:
        row = int(rows.places[strange.argmax()])
        found = rows.cells.quoted("delivered", row)
        raise rows.cells.error(row, f"found {found} for delivered; expected 1 or 0")
    rows.tell("kept", "it does not say whether the message was delivered", strange)
    return np.where(strange, UNKNOWN, fates)


def _gains(rows: Any, columns: dict[str, Any], settings: LinkLog) -> np.ndarray:
    if not rows.values:
        return np.full(len(rows), np.nan)
    values = np.where(np.isfinite(rows.values[0]), rows.values[0], np.nan)
    if "rssi" in columns:
        return np.asarray(10 ** ((values - (settings.reference or 0)).clip(-1000, 1000) / 20))
    if np.any(values.real < 0) and not np.iscomplexobj(values):
        row = int(np.argmax(values < 0))
        raise rows.cells.error(
            rows.places[row],
            f"found the gain {values[row]:g}; expected at least 0. A column in dB goes under rssi",
        )
    return np.asarray(abs(values))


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


def _require_no_leap(rows: Any, link: np.ndarray) -> None:
    """A counter that wraps once, or one garbled number, would pass for a long run of losses."""
    numbers = rows.times.numbers[link]
    half, steps = np.ptp(numbers) / 2, np.diff(numbers)
    if half > len(link) and steps.min() < -half and np.diff(np.sort(numbers)).max() > half:
        k = int(steps.argmin())
        raise rows.cells.error(
            rows.places[link[k + 1]],
            f"the sequence number falls from {numbers[k]} to {numbers[k + 1]}; sort or mend the "
            "rows or, if the counter returns to 0, say where, as in wrap=65536",
        )


def _link_slots(
    rows: Any, links: list[np.ndarray], columns: dict[str, Any], settings: LinkLog, losses: bool
) -> list[np.ndarray]:
    clock = rows.times.numbers if "sequence" in columns else rows.times.since(rows.times.first)
    clocks, period = [clock[link] for link in links], settings.period
    if "sequence" in columns:
        period = 1
        for link in links if losses and not (settings.wrap or "delivered" in columns) else ():
            _require_no_leap(rows, link)
        clocks = [np.unwrap(x, period=settings.wrap) if settings.wrap else x for x in clocks]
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


def _rows(given: Any, settings: LinkLog, graph: Graph) -> tuple[Any, dict[str, Any], np.ndarray]:
    """The usable rows, their optional columns, and each one's sender and receiver."""
    import polars as pl

    from fadenet.logs import ids
    from fadenet.logs.cells import Cells
    from fadenet.logs.dates import time_cells, wanted_columns
    from fadenet.logs.rows import parse
    from fadenet.logs.tables import read_tables

    account, ends = Account(), {"sender": settings.sender, "receiver": settings.receiver}
    wanted = wanted_columns(settings, (getattr(settings, key) or key for key in _OPTIONAL))
    wanted[settings.delivered or "delivered"] = "ids"
    wanted.update(dict.fromkeys(ends.values(), "ids"))
    tables = list(read_tables(given, settings, wanted, account.notes))
    columns = _columns(settings, tables)
    if "sequence" in columns:
        counter = {"time": (columns["sequence"],), "time_format": None, "time_unit": "s"}
        settings = settings.model_copy(update=counter)  # with a unit, it is never taken for a date
    measured = [columns[key] for key in ("gain", "rssi") if key in columns]
    taken = ends | dict(zip(["value0"], measured, strict=False))
    if "delivered" in columns:
        taken["delivered"] = columns["delivered"]
    parts = [
        (table, {key: table[x] for key, x in taken.items()} | {"time": time_cells(table, settings)})
        for table in tables
    ]
    cells = Cells(parts, settings)
    rows, reasons = parse(cells, settings, measured, account, settings.unreadable == "drop")
    found = ids.match(pl.concat([ids.coded(cells[end]) for end in ends]), graph.nodes)
    pairs, account.unknown_ids = found.nodes.reshape(2, -1), found.unknown
    ids.require_decoded(found.unknown if settings.unreadable == "refuse" else (), cells.label)
    reasons["the sender or the receiver is missing"] = (pairs == ids.BLANK).any(axis=0)
    reasons["an id is no node of the network"] = pairs.min(axis=0) < 0
    reasons["the network has no such link"] = (graph.find(*pairs) < 0) & (
        graph.ring().find(*pairs) < 0
    )
    rows.drop(reasons)
    return rows, columns, pairs[:, rows.places]


def _require_no_restart(sequences: list[np.ndarray], repeated: float) -> None:
    if repeated > 0.05 and any((np.diff(x) < -np.ptp(x) / 2).any() for x in sequences):
        raise InputError(
            f"the sequence numbers start again, and {repeated:.0%} of the rows repeat one; "
            "if the counter returns to 0, say where, as in wrap=256"
        )


def read_messages(given: Any, settings: LinkLog, graph: Graph, losses: bool) -> Messages:
    """Without a delivered column, a message is lost if it has no row, or no gain in its row."""
    rows, columns, pairs = _rows(given, settings, graph)
    gains, flagged = _gains(rows, columns, settings), "delivered" in columns
    if flagged:
        fates = _fates(rows, settings.unreadable == "drop")
    else:
        fates = np.where(np.isnan(gains) & bool(rows.values), LOST, DELIVERED)
    keys = pairs[0].astype(int) * len(graph.nodes) + pairs[1]
    order = np.argsort(keys, kind="stable")
    links = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    histories, repeats = [], np.ones(len(rows), bool)
    for link, slots in zip(links, _link_slots(rows, links, columns, settings, losses), strict=True):
        best = np.lexsort((fates[link] != DELIVERED, slots))  # a retry that arrives counts
        slots, first = np.unique(slots[best], return_index=True)
        repeats[kept := link[best[first]]] = False
        history = History(
            pairs[0, link[0]],
            pairs[1, link[0]],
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
    if "sequence" in columns and not settings.wrap:
        _require_no_restart([rows.times.numbers[link] for link in links], repeats.mean())
    rows.account.notes.append(f"columns in use: {', '.join(columns) or 'time'}")
    if not flagged:
        rows.account.notes.append("with no delivered column, the gaps count as losses")
    rows.drop({"its link has another row for that message": repeats})
    return Messages(
        histories, rows.account, flagged, "gain" in columns or settings.reference is not None
    )

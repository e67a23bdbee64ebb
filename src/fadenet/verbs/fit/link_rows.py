"""The rows of a log of messages: which columns it has, and what each row says of its message."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from fadenet.errors import InputError, listing
from fadenet.logs import ReadReport
from fadenet.logs.data import Column, Duration, Timed, plain
from fadenet.network import Graph

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows
    from fadenet.logs.tables import RawTable

LOST, DELIVERED, UNKNOWN = 0, 1, 2  # a message's fate
_STRANGE = -1  # the fate of a row whose word for it is none of those below
_WORDS = {
    **dict.fromkeys(
        ("1", "1.0", "true", "t", "yes", "y", "ok", "delivered", "received"), DELIVERED
    ),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "lost"), LOST),
}
_NAMES = {  # by which the optional columns are found
    "sequence": ("sequence",),
    "delivered": ("delivered",),
    "ratio": ("ratio", "delivery_ratio", "pdr", "prr"),
    "rssi": ("rssi",),
    "gain": ("gain",),
}
_RIVALS = ("delivered", "ratio"), ("rssi", "gain")  # the first wins, unless the second is named
_COUNTER_LIMITS = tuple(2.0 ** np.arange(2, 65))
NAME_THE_COLUMN = (
    "give the one that tells of delivery as delivered=NAME or, for a share of messages, as "
    "ratio=NAME. If each row is a message that arrived, give delivered=true"
)


class LinkLog(Timed):
    """The columns of a log of messages. By default each has its key's name, if it is there.

    `delivered = true` says that every row is a message that arrived. With a `ratio`, a row stands
    for many messages. A `gain` is an amplitude. An `rssi` is in dB, and stands for a gain of 1 at
    `reference`. Without sequence numbers, messages are a `period` apart.
    """

    sender: Column = "sender"
    receiver: Column = "receiver"
    sequence: Column | None = None
    delivered: Literal[True] | Column | None = None
    ratio: Column | None = None
    gain: Column | None = None
    rssi: Column | None = None
    reference: float | None = None
    period: Duration | None = None
    unreadable: Literal["refuse", "drop"] = "refuse"

    @model_validator(mode="after")
    def _check(self) -> Self:
        for one, other in _RIVALS:
            if getattr(self, one) and getattr(self, other):
                raise InputError(f"give {one} or {other}, not both")
        return self


class LinkRows(NamedTuple):
    rows: "Rows"  # whose `nodes` number the links, and whose times may be sequence numbers
    columns: dict[str, Column]  # the optional ones in use
    unused: list[str]  # the names of the others, if one of them may tell of delivery
    fates: np.ndarray
    gains: np.ndarray  # NaN where there is none
    ratios: np.ndarray | None


def _candidates(settings: LinkLog) -> dict[str, tuple[Column, ...]]:
    names = {key: (x,) if (x := getattr(settings, key)) else _NAMES[key] for key in _NAMES}
    for rivals in _RIVALS:
        if any(getattr(settings, key) for key in rivals):
            names |= {key: () for key in rivals if not getattr(settings, key)}
    return names | ({"delivered": ()} if settings.delivered is True else {})


def _columns(settings: LinkLog, table: "RawTable") -> dict[str, Column]:
    """The optional columns that were named, or that the table has."""
    found = {
        key: name
        for key, names in _candidates(settings).items()
        for name in reversed(names)
        if getattr(settings, key) or name in table.columns
    }
    for one, other in _RIVALS:
        if one in found:
            found.pop(other, None)
    if settings.reference is not None and "rssi" not in found:
        raise InputError("this needs an rssi column", "link_log.reference")
    if settings.period and {"sequence", "ratio"} & set(found):
        raise InputError("this has no effect beside a sequence or a ratio", "link_log.period")
    return found


def _unused(table: "RawTable") -> list[str]:
    """Without a column of fates, every row counts as delivered. No other may say otherwise."""

    def is_fate(cell: str) -> bool:
        try:
            return cell.lower() in _WORDS or 0 <= float(cell.replace(",", ".")) <= 1
        except ValueError:
            return cell.endswith("%")

    taken = {int(column.name) for column in table.columns.values()}
    others = {k: name for k, name in enumerate(table.names) if k not in taken and plain(name)}
    for k, name in others.items():
        cells = set(table.first_cells(k)) - {""}
        if len(cells) > 1 and all(map(is_fate, cells)):
            problem = f"column {name!r} looks like fates or ratios; {NAME_THE_COLUMN}"
            raise InputError(problem, file=table.label)
    return list(others.values())


def _fates(rows: "Rows", lenient: bool) -> np.ndarray:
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
        raise rows.cells.error(
            row, f"found {found} for delivered; expected 1 or 0. A share goes under ratio"
        )
    rows.tell("kept", "it does not say whether the message was delivered", strange)
    return np.where(strange, UNKNOWN, fates)


def _gains(rows: "Rows", columns: dict[str, Column], settings: LinkLog) -> np.ndarray:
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


def _ratios(rows: "Rows") -> np.ndarray:
    values = rows.values[0].real
    whole = 100 if 2 * np.sum(values > 1.5) > np.sum(values > 0) else 1
    # Copies of a message can take a share just over the whole.
    if (wrong := (values < 0) | (values > 1.1 * whole) | (rows.values[0].imag != 0)).any():
        row = int(rows.places[wrong.argmax()])
        found = rows.cells.quoted("value0", row)
        raise rows.cells.error(row, f"found the ratio {found}; expected 0 to {whole}")
    if whole == 100:
        rows.read_report.notes.append("the ratios were read as percentages")
    return np.minimum(values / whole, 1)


def _rows(
    given: object, settings: LinkLog, graph: Graph
) -> tuple["Rows", dict[str, Column], "RawTable"]:
    """The usable rows, their optional columns, and the first table."""
    import polars as pl

    from fadenet.logs import ids
    from fadenet.logs.cells import Cells
    from fadenet.logs.dates import time_cells, wanted_columns
    from fadenet.logs.rows import parse
    from fadenet.logs.tables import read_tables

    read_report, ends = ReadReport(), {"sender": settings.sender, "receiver": settings.receiver}
    candidates = _candidates(settings)
    wanted = wanted_columns(settings, (name for names in candidates.values() for name in names))
    wanted.update(dict.fromkeys([*candidates["delivered"], *ends.values()], "ids"))
    tables = list(read_tables(given, settings, wanted, read_report.notes))
    columns = _columns(settings, tables[0])
    if "sequence" in columns:
        counter = {"time": (columns["sequence"],), "time_format": None, "time_unit": "s"}
        settings = settings.model_copy(update=counter)  # with a unit, it is never taken for a date
    measured = [columns[key] for key in ("ratio", "gain", "rssi") if key in columns][:1]
    taken = ends | dict(zip(["value0"], measured, strict=False))
    if "delivered" in columns:
        taken["delivered"] = columns["delivered"]
    parts = [
        (table, {key: table[x] for key, x in taken.items()} | {"time": time_cells(table, settings)})
        for table in tables
    ]
    cells = Cells(parts, settings)
    rows, reasons = parse(cells, settings, measured, read_report, settings.unreadable == "drop")
    found = ids.match(pl.concat([ids.coded(cells[end]) for end in ends]), graph.nodes)
    pairs, read_report.unknown_ids = found.nodes.reshape(2, -1), found.unknown
    ids.require_decoded(found.unknown if settings.unreadable == "refuse" else (), cells.label)
    reasons["the sender or the receiver is missing"] = (pairs == ids.BLANK).any(axis=0)
    reasons["an id is no node of the network"] = pairs.min(axis=0) < 0
    reasons["the network has no such link"] = (graph.find(*pairs) < 0) & (
        graph.ring().find(*pairs) < 0
    )
    rows.nodes = pairs[0].astype(int) * len(graph.nodes) + pairs[1]
    rows.drop(reasons)
    return rows, columns, tables[0]


def read_link_rows(given: object, settings: LinkLog, graph: Graph, losses: bool) -> LinkRows:
    """Without a delivered column, a message is lost if its row has no gain."""
    from fadenet.logs.clock import heed_far_times, require_one_clock
    from fadenet.logs.wrapping import unwrap

    rows, columns, table = _rows(given, settings, graph)
    counted, told = "sequence" in columns, settings.delivered or {"delivered", "ratio"} & {*columns}
    if counted:
        rows.clock, rows.limits = "sequence number", _COUNTER_LIMITS
    elif settings.clock == "check":
        heed_far_times(rows)
    if settings.wrap:
        unwrap(rows, settings.wrap, shared=not counted)
    fates, gains = np.full(len(rows), DELIVERED), np.full(len(rows), np.nan)
    ratios = _ratios(rows) if "ratio" in columns else None
    if rows.values and ratios is None:
        written = rows.values[0].real
        rows.mask_codes()
        gains = _gains(rows, columns, settings)
        # A code above all levels, such as 127, marks a message that came without one.
        heard = ~np.isnan(gains) | (written > np.fmax.reduce(rows.values[0].real))
        fates = fates if settings.delivered else np.where(heard, DELIVERED, LOST)
    if "delivered" in columns:
        fates = _fates(rows, settings.unreadable == "drop")
    if settings.clock == "check":
        require_one_clock(replace(rows, values=rows.values + [fates] * ("delivered" in columns)))
    rows.read_report.notes.append(
        f"columns in use: {listing(list(columns) or ['time'], shown=str)}"
    )
    return LinkRows(
        rows, columns, _unused(table) if losses and not told else [], fates, gains, ratios
    )

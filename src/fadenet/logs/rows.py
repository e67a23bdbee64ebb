"""A log's rows in long form, with those that cannot be used counted and left out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs import ids
from fadenet.logs.cells import Cells
from fadenet.logs.data import Data, Series
from fadenet.logs.dates import read_times
from fadenet.logs.formats import Timed
from fadenet.logs.log import Times
from fadenet.logs.numbers import SUMMARY, likely_codes, stripped
from fadenet.logs.read_report import Action, Entry, ReadReport

_EXAMPLES = 3
UNSELECTED, UNKNOWN_ID = "where does not select it", "the id is no node of the network"
_ENOUGH = 10  # other values, to show that a code such as -999 is no reading


@dataclass
class Rows:
    """A log's readings, one a row, while they are checked and sorted.

    `places` leads each row back to its line of a file, so that whatever is dropped can be named.
    """

    cells: Cells
    read_report: ReadReport
    places: np.ndarray  # in the cells
    times: Times
    nodes: np.ndarray
    values: list[np.ndarray]  # by column
    idle: Times  # of rows that were dropped for their values: these are steps all the same
    limits: tuple[float, ...] = ()  # at one of which the times are known to wrap
    clock: str = "time"  # what messages call a time
    tracks: np.ndarray | None = None  # each row's number among the `tags`
    tags: Sequence[str] = ()
    partial: bool = False  # they are some of a log's, so it is no fault if none can be used

    def __len__(self) -> int:
        return len(self.places)

    def keep(self, rows: np.ndarray) -> None:
        self.places, self.times, self.nodes = self.places[rows], self.times[rows], self.nodes[rows]
        self.values = [column[rows] for column in self.values]
        self.tracks = None if self.tracks is None else self.tracks[rows]

    def by_track(self) -> dict[str, "Rows"]:
        """Each tag's own, or all under "" if there are no tags. They share their read report."""
        if self.tracks is None:
            return {"": self}
        order, found = np.argsort(self.tracks, kind="stable"), {}
        for own in np.split(order, np.flatnonzero(np.diff(self.tracks[order])) + 1):
            if len(own):
                found[self.tags[self.tracks[own[0]]]] = part = replace(self, partial=True)
                part.keep(own)
        return found

    def heading(self, column: int, flags: np.ndarray) -> str:
        return self.cells.heading(f"value{column}", self.places[flags])

    def tell(self, action: Action, reason: str, flags: np.ndarray) -> None:
        if count := int(np.count_nonzero(flags)):
            located = map(self.cells.locate, self.places[flags][:_EXAMPLES])
            examples = [f"{PurePath(file).name}, {line}" for file, line in located]
            self.read_report.add(Entry(action, reason, count, examples))

    def drop(
        self, reasons: dict[str, np.ndarray], keep_times: bool = False, even_all: bool = False
    ) -> None:
        """A row counts under the first reason that holds for it."""
        gone = np.zeros(len(self), bool)
        for reason, flags in reasons.items():
            if flags.any():
                self.tell("dropped", reason, flags & ~gone)
                gone |= flags
        if gone.all() and not (even_all or self.partial):
            counts = (
                f"{e.count:,} as {e.reason}"
                for e in self.read_report.entries
                if e.action == "dropped"
            )
            problem = f"no row can be used: dropped {'; '.join(counts)}"
            if self.read_report.unknown_ids:
                problem += f". These ids are no nodes: {listing(self.read_report.unknown_ids)}"
            raise InputError(problem, file=self.cells.label)
        if gone.any():
            if keep_times:
                self.idle = self.idle.union(self.times[gone])
            self.keep(~gone)

    def mask_codes(self, trusted: Collection[int] = (), earlier: Sequence[np.ndarray] = ()) -> None:
        """A value such as -999 is missing if it is far from its column's others, given enough.

        In a stream, the `earlier` values of each column count among those others.
        """
        for k, own in enumerate(self.values):
            values = np.append(own, earlier[k]) if earlier else own
            if k in trusted or not (codes := likely_codes(values)):
                continue
            if not (flags := np.isin(own, codes)).any():
                continue
            rest = values[np.isfinite(values) & ~np.isin(values, codes)]
            named = listing(codes, shown="{:.10g}".format)
            note = f"{self.heading(k, flags)} holds {named}, far from its other values. "
            if len(rest) >= _ENOUGH and np.ptp(rest):
                self.values[k] = np.where(flags, np.nan, own)
                note += f"That was taken for no reading, as with missing = [{named}]"
            else:
                note += f"If that means no reading, give missing = [{named}]"
            self.read_report.notes.append(note)


def parse(
    cells: Cells,
    settings: Timed,
    columns: list[int | str],
    read_report: ReadReport,
    lenient: bool = False,
) -> tuple[Rows, dict[str, np.ndarray]]:
    """All rows, and the reasons to drop some. An unreadable cell is an error, unless lenient."""
    times, timed, untimely, note, read_report.packed_dates, limits = read_times(cells, settings)
    read_report.rows, read_report.notes = len(cells), read_report.notes + ([note] if note else [])
    parsed = [cells.numbers(f"value{k}") for k in range(len(columns))]
    overlong, is_json = cells.overlong(), cells.tables[0].is_json
    bare = ~timed & ~(overlong & is_json)  # such as an empty row, one of units, or a footer
    if bare.any():
        bare &= np.logical_and.reduce([np.isnan(column.values) for column in parsed])
    reasons = {"the row has no time and no value": bare}
    if untimely.any():
        summary = cells.text("time").str.contains(SUMMARY).fill_null(False).to_numpy()
        reasons["the row is a total"], bare = summary, bare | summary
    overlong = overlong & ~bare
    drop = 'or give unreadable = "drop"' + " in [data]" * isinstance(settings, Data | Series)
    if overlong.any() and not lenient:
        raise cells.error(
            int(overlong.argmax()),
            f"found {cells.flaw}; mend the row, {drop}",
        )
    reasons["the line is not JSON" if is_json else "the row has too many cells"] = overlong
    checks = [("time", untimely, "a time. Mend it, give time_format")]
    if format := settings.time_format:
        checks = [("time", untimely, f"a time as {format!r}. Mend it, change time_format")]
    checks += [
        (f"value{k}", column.unreadable, "a number. Mend it, give the word in missing")
        for k, column in enumerate(parsed)
    ]

    def heading(name: str, rows: np.ndarray) -> str:
        time = f"column {' and '.join(map(repr, settings.time))}"
        return time if name == "time" else cells.heading(name, rows)

    for name, flags, expected in checks:
        if not flags.any():
            continue
        if (flags := flags & ~bare).any() and not lenient:
            row = int(flags.argmax())
            words = stripped(cells[name].filter(flags)).unique(maintain_order=True).str.head(20)
            others = f" (further on: {listing(words[1:].to_list(), 5)})" * (len(words) > 1)
            raise cells.error(
                row,
                f"found {cells.quoted(name, row)} in {heading(name, np.array([row]))}{others}; "
                f"expected {expected}, {drop}",
            )
        reasons[f"{heading(name, np.flatnonzero(flags))} is unreadable"] = flags
    reasons["the time is missing"] = ~timed
    places, values = np.arange(len(cells)), [column.values for column in parsed]
    rows = Rows(cells, read_report, places, times, places, values, times[:0], limits)
    if "track" in cells:
        rows.tracks, rows.tags = ids.labelled(cells["track"])
        reasons["the tag is missing"] = rows.tracks == ids.BLANK
    if context := cells.tables[0].context:
        rows.keep(fresh := cells.line_numbers() >= context)
        rows.partial, read_report.rows = True, len(rows)
        reasons = {reason: flags[fresh] for reason, flags in reasons.items()}
    read_report.notes += dict.fromkeys(note for table in cells.tables for note in table.notes)
    if cells.left_out:
        read_report.rows += cells.left_out
        read_report.add(Entry("dropped", UNSELECTED, cells.left_out, []))
    return rows, reasons

"""What a log has beside its readings, each from the rows of a series."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs.cells import NoRows
from fadenet.logs.data import Data, InputTable, Series, SettingTable, Truth
from fadenet.logs.log import Log, Times
from fadenet.logs.rows import UNSELECTED, Rows
from fadenet.logs.series import Course, as_inputs, check_series, completed, read_series, seconds_of
from fadenet.logs.settings import raised
from fadenet.models.state_space.inputs import Inputs
from fadenet.network import Nodes

Courses = dict[int | None, Course]  # by node, or under None for all


def series_of(data: Data) -> dict[str, Series]:
    """By key, the tables whose rows are not the readings' own."""
    settings = {f"data.sensor.{name}": x for name, x in data.sensor.items() if not x.in_row}
    tables = {"data.inputs": data.inputs, **settings, "data.truth": data.truth}
    return {key: table for key, table in tables.items() if table}


class Companion:
    """The series under a `key` of the scenario, from which each track takes its rows.

    A track's `times` tell its first, and where its clock counts from.
    """

    def __init__(self, given: object, data: Data, table: Series, nodes: Nodes, key: str) -> None:
        self.table, self.key, self._data, self._count = table, key, data, len(nodes)
        try:
            self._rows = read_series(given, data, table, nodes, key)
        except NoRows as error:
            raise InputError(error.problem, key, error.file) from None
        self._tracks = self._rows.by_track()

    def _of(self, track: str, first: Fraction) -> Rows | None:
        if (rows := self._tracks.get("" if self._rows.tracks is None else track)) is None:
            return None
        check_series(rows := replace(rows), self._data, self.table, first, self.key)
        return rows if len(rows) else None

    def inputs(self, track: str, times: Times) -> Inputs:
        assert isinstance(self.table, InputTable)
        if (rows := self._of(track, times.first)) is None:
            return Inputs.none(len(self.table.values))
        return as_inputs(
            seconds_of(rows, self.table, times.origin), np.transpose(rows.values), self.table
        )

    def courses(self, track: str, times: Times) -> Courses:
        table, rows, found = self.table, self._of(track, times.first), Courses()
        assert isinstance(table, SettingTable)
        if rows is None:
            return found
        for node in np.unique(rows.nodes[rows.nodes >= 0]).tolist() if table.node else [None]:
            own = replace(rows)
            if node is not None:
                own.keep(rows.nodes == node)
            with within(self.key):
                found[node] = Course(
                    own, table, self._data, times.origin, [False] * len(table.values)
                )
        return found

    def setting(self, courses: Courses, seconds: np.ndarray, rounding: float) -> np.ndarray:
        """By time, node and column."""
        assert isinstance(self.table, SettingTable)
        values = np.full((self._count, len(seconds), len(self.table.values)), np.nan)
        for node, course in courses.items():
            values[slice(None) if node is None else node] = course.at(seconds, rounding)
        return raised(values.swapaxes(0, 1), self.table.power)

    def add_to(self, log: Log, track: str, angles: tuple[int, ...]) -> None:
        """`angles` are the components of the state that are such."""
        table, now, name = self.table, log.seconds, self.key.removeprefix("data.")
        if isinstance(table, InputTable):
            log.inputs = self.inputs(track, log.times)
            if not len(times := log.inputs.times):
                raise InputError(f"found none for {track!r}" if track else "found none", self.key)
            # One row before the log may hold throughout, but many suggest another clock.
            if times[0] > now[-1] or (len(times) > 1 and times[-1] < now[0]):
                raise self._apart(times, log)
        elif isinstance(table, Truth):
            self._add_truth(log, track, table, angles)
        else:
            courses = self.courses(track, log.times)
            values = self.setting(courses, now, log.times.rounding)
            if courses and np.isnan(values).all():
                raise self._apart(next(iter(courses.values())).times, log)
            log.settings[name.removeprefix("sensor.")] = values
        notes = log.read_report.notes
        notes += [x for note in self._remarks(notes) if (x := f"{name}: {note}") not in notes]

    def _add_truth(self, log: Log, track: str, truth: Truth, angles: tuple[int, ...]) -> None:
        log.components = truth.components or tuple(range(len(truth.values)))
        log.truth = np.full((len(log.times), len(truth.values)), np.nan)
        if rows := self._of(track, log.times.first):
            with within(self.key):
                course = Course(
                    rows, truth, self._data, log.times.origin, [k in angles for k in log.components]
                )
            log.truth = course.at(log.seconds, log.times.rounding)
            if not track and np.isnan(log.truth).all():
                raise self._apart(course.times, log)
        if lacking := np.isnan(log.truth[:, 0]).sum():
            whose = f" of {track!r}" if track else ""
            log.read_report.notes.append(
                f"{lacking:,} of {len(log.times):,} steps{whose} have no truth"
            )

    def _apart(self, times: np.ndarray, log: Log) -> InputError:
        keys = (
            "time_unit and time_shift"
            if isinstance(self.table, InputTable)
            else "time_unit, time_shift and longest_gap"
        )
        return InputError(
            f"its times, {times[0]:g} to {times[-1]:g} s, meet none of the log's, "
            f"{log.seconds[0]:g} to {log.seconds[-1]:g} s; check {keys} in [{self.key}]",
            file=self._rows.cells.label,
        )

    def _remarks(self, said: list[str]) -> list[str]:
        """For the log's read report, which has `said` some of them already."""
        rows, table, unit = self._rows, self.table, self._data.time_unit
        found = [
            f"{entry.count:,} rows dropped as {entry.reason} ({entry.examples[0]})"
            for entry in rows.read_report.entries
            if table.file and entry.reason != UNSELECTED
        ]
        if isinstance(table, InputTable) and table.where and not table.file:
            found.append(f"{len(rows):,} of the log's rows hold them")
        found += [note for note in rows.read_report.notes if note not in said]
        stated = completed(table, self._data).time_unit
        if table.time and unit not in (None, "s") and not (stated or rows.times.epoch):
            found.append(
                f"its times were read as seconds, and the log's as {unit}; "
                f"give time_unit in [{self.key}]"
            )
        return found

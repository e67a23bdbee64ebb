"""Columns from one or more tables, end to end, and where each of their rows came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs.formats import Format
from fadenet.logs.numbers import Parsed, filled_text, given_codes, read_numbers, stripped
from fadenet.logs.raw_table import RawTable

Columns = dict[str, pl.Series]


class NoRows(InputError):
    """The tables are empty, which is no fault in a stream."""

    first_line = 1  # where the rows would begin
    left_out = 0  # by `where`


class Cells:
    """Each part is a table, and its columns under names that all parts share."""

    def __init__(self, parts: list[tuple[RawTable, Columns]], format: Format) -> None:
        self._parts, self.format, self.label = parts, format, parts[0][0].label
        self.starts = np.cumsum([0, *(len(next(iter(columns.values()))) for _, columns in parts)])
        self.tables = list({id(table): table for table, _ in parts}.values())
        if not len(self):
            held = self.tables[0].unselected
            why = f" that where selects: {held}" if held else ""
            error = NoRows(f"found no rows of data{why}", file=self.label)
            error.first_line, error.left_out = self.tables[0].first_line, self.left_out
            raise error

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, name: str) -> pl.Series:
        pieces = [columns[name] for _, columns in self._parts]
        alike = all(piece.dtype == pieces[0].dtype for piece in pieces)
        return pl.concat([piece if alike else piece.cast(pl.String) for piece in pieces])

    def __contains__(self, name: str) -> bool:
        return name in self._parts[0][1]

    def parts(self, rows: np.ndarray) -> np.ndarray:
        """The part that each of these rows is in. They are in order."""
        return np.repeat(np.arange(len(self._parts)), np.diff(np.searchsorted(rows, self.starts)))

    def heading(self, name: str, rows: np.ndarray) -> str:
        """What these rows' tables call the column. In a wide log, that depends on the node."""
        found: dict[str, None] = {}
        for k in np.flatnonzero(np.diff(np.searchsorted(rows, self.starts))):
            table, columns = self._parts[k]
            found[next(repr(key) for key, x in table.columns.items() if x is columns[name])] = None
            if len(found) > 3:
                return f"column {', '.join(list(found)[:3])} or another"
        return f"column {' or '.join(found)}"

    def locate(self, row: int) -> tuple[str, str]:
        """The file and the line."""
        part = np.searchsorted(self.starts, row, "right") - 1
        table = self._parts[part][0]
        return table.label, table.where(int(row - self.starts[part]))

    def error(self, row: int, problem: str) -> InputError:
        file, line = self.locate(row)
        return InputError(problem, line, file)

    def quoted(self, name: str, row: int) -> str:
        return f"{stripped(self[name].slice(row, 1))[0]!r:.60}"

    def text(self, name: str) -> pl.Series:
        return filled_text(self[name], self.format)

    def written(self, name: str) -> Parsed:
        """The numbers, which each table may write in its own way."""
        found = [read_numbers(columns[name], table, self.format) for table, columns in self._parts]
        return Parsed(*map(np.concatenate, zip(*found, strict=True))) if found[1:] else found[0]

    def numbers(self, name: str) -> Parsed:
        """Without the codes for a missing value."""
        values, unreadable = self.written(name)
        if codes := given_codes(self.format):
            values = np.where(np.isin(values, codes), np.nan, values)
        return Parsed(values, unreadable)

    def line_numbers(self) -> np.ndarray:
        return np.concatenate([table.line_numbers() for table, _ in self._parts])

    @property
    def left_out(self) -> int:
        """How many rows `where` did not select."""
        return sum(table.left_out for table, _ in self._parts)

    @property
    def flaw(self) -> str:
        """What is wrong with an `overlong` row."""
        json = any(table.is_json for table in self.tables)
        return "a line that is not JSON" if json else "more cells than the table has columns"

    def overlong(self) -> np.ndarray:
        """The rows with more cells than their table has columns."""
        flags = np.zeros(len(self), bool)
        for (table, _), start in zip(self._parts, self.starts, strict=False):
            if table.surplus is not None and table.surplus.count():
                filled = (stripped(table.surplus) != "").fill_null(False)
                flags[start : start + len(filled)] = filled.to_numpy()
        return flags


class Forgotten(Cells):
    """Stands for the cells of rows that have outlived their lines, or never had any."""

    def __init__(self, columns: Sequence[int | str]) -> None:
        self._columns, self.label, self.starts = columns, "the input", np.zeros(1, int)

    def heading(self, name: str, rows: np.ndarray) -> str:
        return f"column {self._columns[int(name.removeprefix('value'))]!r}"

    def locate(self, row: int) -> tuple[str, str]:
        return self.label, ""

"""The wanted columns of one table, as they are written, and where each of its rows came from."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fadenet.errors import InputError, suggest
from fadenet.logs.formats import Format
from fadenet.logs.text import SAMPLE_LINES, WRONG_ENCODING


@dataclass
class RawTable:
    label: str
    names: list[str]
    width: int
    columns: dict[int | str, pl.Series]  # the wanted ones that it has
    first_line: int = 1
    separator: str = ""  # of a text file
    numbers: Sequence[str] = ()  # from its first lines, which show how it writes them
    surplus: pl.Series | None = None  # what rows hold beyond the last column
    lines: np.ndarray | None = None  # on which each row starts, from 0, unless that is its number
    garbled: bool = False
    first_cells: Callable[[int], list[str]] = lambda place: []  # of any column, from 0
    is_json: bool = False  # `surplus` then marks the lines that are broken
    unread: str = ""  # the kind of file that it is, if that is one which is not read
    left_out: int = 0  # rows that `where` does not select
    unselected: str = ""  # what those hold, if they are all
    notes: list[str] = field(default_factory=list)  # for the read report
    context: int = 0  # the rows before this line only show how the others are written

    def __getitem__(self, column: int | str) -> pl.Series:
        return self.column(column)

    def column(self, column: int | str, key: str = "") -> pl.Series:
        """`key` is the setting that names it, for the message if it is not there."""
        if column in self.columns:
            return self.columns[column]
        if self.unread:
            problem = f"it is {self.unread}, which is not read; export it as CSV or JSON Lines"
        elif not self.width:
            problem = (
                "it is neither text nor a known kind of table" if self.garbled else "it is empty"
            )
        elif isinstance(column, int):
            problem = f"found {self.width} columns; expected at least {column}"
        elif self.garbled:
            problem = f"it has no column {column!r}, and {WRONG_ENCODING}"
        elif self.names:
            problem = f"it has no column {column!r}; {suggest(column, self.names)}"
        else:
            problem = (
                f"found no header with {column!r} in its first {SAMPLE_LINES} lines; "
                "give the columns by number, from 1"
            )
        raise InputError(problem, key if self.width else "", self.label)

    @functools.cached_property
    def has_commas(self) -> bool:
        return any("," in number for number in self.numbers)

    def points_may_group(self, format: Format) -> bool:
        """Whether 1.234 could be over a thousand."""
        return format.decimal == "," if format.decimal else self.has_commas

    @property
    def length(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def line_numbers(self) -> np.ndarray:
        return self.first_line + (
            np.arange(self.length) if self.lines is None else self.lines[: self.length]
        )

    def keep(self, flags: np.ndarray) -> None:
        lines = self.line_numbers()
        self.left_out = int(np.sum(~flags & (lines >= self.context)))
        self.lines = lines[flags] - self.first_line
        self.columns = {name: x.filter(flags) for name, x in self.columns.items()}
        self.surplus = None if self.surplus is None else self.surplus.filter(flags)

    def where(self, row: int) -> str:
        line = self.first_line + (row if self.lines is None else self.lines[row])
        return f"{'line' if self.separator else 'row'} {line}"

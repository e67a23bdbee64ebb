"""Columns from one or more tables, end to end, and the numbers that their text stands for."""

import contextlib
from typing import NamedTuple

import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs.data import Format
from fadenet.logs.tables import Table

_MISSING = (
    *("", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "nil"),
    *("none", "null", "\\n", "missing", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?$"  # as in 1,234,567.8
_DECIMAL = r"^[-+]?[\d\{other}]*\{mark}\d+([eE][-+]?\d+)?$"


class Parsed(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or unreadable
    unreadable: np.ndarray


def _marks(mark: str) -> dict[str, str]:
    return {"mark": mark, "other": "," if mark == "." else "."}


def _shows_decimal(text: pl.Series, mark: str) -> bool:
    """Whether some number has this mark where it cannot be separating thousands."""
    grouped = text.str.contains(_GROUPED.format(**_marks(mark)))
    return bool((text.str.contains(_DECIMAL.format(**_marks(mark))) & ~grouped).any())


class Cells:
    def __init__(self, parts: list[tuple[Table, dict[str, pl.Series]]], format: Format) -> None:
        frames = [pl.DataFrame(columns) for _, columns in parts]
        if any(frame.schema != frames[0].schema for frame in frames):
            frames = [frame.cast(pl.String) for frame in frames]
        self.frame, self.format = pl.concat(frames), format
        self.tables = [table for table, _ in parts]
        self.starts = np.cumsum([0, *map(len, frames)])
        if not len(self):
            raise InputError("found no rows of data", file=self.tables[0].label)

    def __len__(self) -> int:
        return len(self.frame)

    def locate(self, row: int) -> tuple[str, str]:
        """The file and the line."""
        part = np.searchsorted(self.starts, row, "right") - 1
        return self.tables[part].label, self.tables[part].where(int(row - self.starts[part]))

    def error(self, row: int, problem: str) -> InputError:
        file, line = self.locate(row)
        return InputError(problem, line, file)

    def stripped(self, name: str) -> pl.Series:
        return self.frame[name].cast(pl.String, strict=False).str.strip_chars(' \t"\u00a0')

    def text(self, name: str) -> pl.Series:
        """Null where a cell says that it is missing."""
        text = self.stripped(name)
        own = [word.lower() for word in self.format.missing if isinstance(word, str)]
        return text.set(text.str.to_lowercase().is_in([*_MISSING, *own]).fill_null(True), None)

    def overlong(self) -> np.ndarray:
        """The rows with more cells than their table has columns."""
        flags = np.zeros(len(self), bool)
        for table, start in zip(self.tables, self.starts, strict=False):
            if table.surplus is not None and table.surplus.count():
                filled = (table.surplus.str.strip_chars() != "").fill_null(False)
                flags[start : start + len(filled)] = filled.to_numpy()
        return flags

    def _decimal(self, text: pl.Series) -> str:
        """The column's own numbers settle it, or else its neighbours', or else the separator."""
        others = (self.text(name) for name in self.frame.columns if name.startswith("value"))
        for column in (text, *others):
            for mark in ".,":
                if _shows_decimal(column, mark):
                    return mark
        commas = text.str.contains(_GROUPED.format(**_marks(","))).arg_true()
        if not len(commas):
            return "."
        if self.tables[0].separator == ";":
            return ","
        raise self.error(
            commas[0],
            f"found {text[commas[0]]!r}, whose comma may mark decimals or thousands; "
            'give decimal = "," or "."',
        )

    def _plain(self, series: pl.Series) -> bool:
        """Whether its points, if it has any, are sure to be decimal points."""
        if self.format.decimal:
            return self.format.decimal == "."
        return self.tables[0].separator != ";" or _shows_decimal(series.head(1000), ".")

    def numbers(self, name: str) -> Parsed:
        series = self.frame[name]
        typed = series.dtype.is_numeric() or series.dtype == pl.Boolean
        quick = (
            series.cast(pl.Float64, strict=False) if typed or series.dtype == pl.String else None
        )
        if quick is not None and (
            typed or (quick.null_count() == series.null_count() and self._plain(series))
        ):
            parsed = Parsed(quick.to_numpy(), np.zeros(len(self), bool))
        else:
            parsed = self._tidy_numbers(self.text(name))
        codes = [code for code in self.format.missing if not isinstance(code, str)]
        if not codes:
            return parsed
        return parsed._replace(
            values=np.where(np.isin(parsed.values, codes), np.nan, parsed.values)
        )

    def _tidy_numbers(self, found: pl.Series) -> Parsed:
        text = found.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
        spaced = text.str.contains(r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d*)?$")
        if spaced.any():
            text = text.str.replace_all("[ '’]", "").zip_with(spaced, text)
        marks = _marks(self.format.decimal or self._decimal(text))
        grouped = text.str.contains(_GROUPED.format(mark=marks["other"], other=marks["mark"]))
        if grouped.any():
            text = text.str.replace_all(marks["other"], "", literal=True).zip_with(grouped, text)
        text = text.str.replace(",", ".", literal=True) if marks["mark"] == "," else text
        numbers = text.cast(pl.Float64, strict=False)
        values = numbers.to_numpy()
        unreadable = (numbers.is_null() & text.is_not_null()).to_numpy(writable=True)
        imaginary = (numbers.is_null() & text.str.contains(r"\d[ijJ]\)?$")).arg_true()
        if len(imaginary):
            values = values.astype(complex)
            for row, cell in zip(imaginary, text.gather(imaginary), strict=True):
                with contextlib.suppress(ValueError):  # it stays unreadable
                    values[row] = complex(cell.replace(" ", "").replace("i", "j"))
                    unreadable[row] = False
        return Parsed(values, unreadable)

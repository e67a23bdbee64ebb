"""The wanted columns of a text file, a workbook, a Parquet or MATLAB file, or a data frame."""

import csv
import functools
import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from fadenet.errors import InputError, listing, suggest, within
from fadenet.logs import matlab
from fadenet.logs.data import Format, plain
from fadenet.logs.sources import LogFile, find
from fadenet.logs.text import (
    SAMPLE_LINES,
    WRONG_ENCODING,
    Holds,
    Wanted,
    as_utf8,
    complex_text,
    find_shape,
    read_text,
)

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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
    lines: np.ndarray | None = None  # on which each row starts, from 0, if some row has several
    garbled: bool = False
    first_cells: Callable[[int], list[str]] = lambda place: []  # of any column, from 0

    def __getitem__(self, column: int | str) -> pl.Series:
        return self.column(column)

    def column(self, column: int | str, key: str = "") -> pl.Series:
        """`key` is the setting that names it, for the message if it is not there."""
        if column in self.columns:
            return self.columns[column]
        if not self.width:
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

    def where(self, row: int) -> str:
        line = self.first_line + (row if self.lines is None else self.lines[row])
        return f"{'line' if self.separator else 'row'} {line}"


def _places(names: list[str], width: int, wanted: Wanted) -> dict[int | str, int]:
    alike: dict[str, list[int]] = {}
    for k, name in enumerate(names):
        alike.setdefault(plain(name), []).append(k)
    places: dict[int | str, int] = {}
    for column in wanted:
        if isinstance(column, int):
            found = [column - 1] if column <= width else []
        else:
            found = alike.get(plain(column), [])
            found = [k for k in found if names[k] == column] or found
        if len(found) > 1:
            numbers = " and ".join(str(k + 1) for k in found)
            raise InputError(f"columns {numbers} are all named {column!r}; give one by number")
        if found:
            places[column] = found[0]
    return places


def _require_one_order(table: RawTable, places: dict[int | str, int]) -> None:
    """Files that were joined repeat their header, which must not move the columns."""
    columns = {k: table.columns[column] for column, k in places.items()}
    if len(columns) < 2 or not table.names or any(x.dtype.is_numeric() for x in columns.values()):
        return
    frame = pl.DataFrame(list(columns.values()))
    header = pl.all_horizontal(pl.all().is_in(table.names))
    moved = pl.any_horizontal(pl.col(str(k)) != table.names[k] for k in columns)
    if len(rows := frame.select(header & moved).to_series().arg_true()):
        raise InputError(
            "found the header again, with its columns in another order; split the file here",
            table.where(rows[0]),
        )


def _from_text(label: str, text: bytes, format: Format, wanted: Wanted) -> RawTable:
    shape = find_shape(text, format, wanted)
    places = _places(shape.names, shape.width, wanted)
    table = RawTable(
        label, shape.names, shape.width, {}, shape.skipped + 1, shape.separator, shape.numbers
    )
    table.garbled = shape.garbled
    table.first_cells = lambda k: [row[k] for row in shape.rows if k < len(row)]
    if not places:
        return table
    points_may_group = table.points_may_group(format)
    holds: dict[int, Holds] = {}
    for column, k in places.items():
        doubtful = k in holds or (points_may_group and wanted[column] == "numbers")
        holds[k] = "text" if doubtful else wanted[column]
    frame, table.lines = read_text(text, shape, holds)
    table.columns = {column: frame[str(k)] for column, k in places.items()}
    table.surplus = frame[str(shape.width)]
    _require_one_order(table, places)
    return table


def _sheets(content: bytes, chosen: Sequence[str]) -> Iterator[tuple[str, bool, list[Any]]]:
    """Each one's name, whether it is visible, and its rows."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = {x.name: x.visible == SheetVisibleEnum.Visible for x in book.sheets_metadata}
        for name in chosen or visible:
            if name not in visible:
                raise InputError(f"it has no sheet {name!r}; {suggest(name, visible)}")
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            yield name, visible[name], sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"cannot read it as a workbook: {error}") from None


def _from_workbook(
    source: LogFile, format: Format, wanted: Wanted, notes: list[str]
) -> list[RawTable]:
    """The sheets that are named, or else the one visible sheet that has the most of the columns.

    Several may hold further days, or the same readings once more, so the user must choose.
    Cells may be text, so all are read as text.
    """

    def as_text(cell: object) -> str:
        whole = isinstance(cell, float) and cell.is_integer()
        return f"{cell:.0f}" if whole else " ".join(str(cell).splitlines())

    def read(label: str, rows: list[Any]) -> RawTable:
        text, tabs = io.StringIO(), format.model_copy(update={"separator": "\t"})
        csv.writer(text, "excel-tab", lineterminator="\n").writerows(map(as_text, r) for r in rows)
        return replace(_from_text(label, text.getvalue().encode(), tabs, wanted), separator="")

    chosen = (format.sheet,) if isinstance(format.sheet, str) else format.sheet or ()
    tables, visible = {}, set()
    for name, shown, rows in _sheets(source.content, chosen):
        tables[name] = read(f"{source.label}/{name}" if chosen[1:] else source.label, rows)
        visible |= {name} if shown else set()
    if chosen:
        return list(tables.values())
    filled = {name: sum(x.count() > 0 for x in t.columns.values()) for name, t in tables.items()}
    fullest = [name for name in tables if filled[name] == max(filled.values())]
    best = [name for name in fullest if name in visible]
    if len(best) != 1 and any(filled.values()):
        names, kind = (best, "sheets") if best else (fullest, "hidden sheets")
        raise InputError(
            f"found the columns in the {kind} {listing(names)}; name one or several to read, "
            f"as in sheet = {json.dumps(names[:2], ensure_ascii=False)}"
        )
    used = max(best or tables, key=lambda name: len(tables[name].columns))
    if others := [name for name in tables if name != used and tables[name].width]:
        file = PurePath(source.label).name
        notes.append(f"{file}: sheet {used!r} was read, and not {listing(others)}")
    return [tables[used]]


def _series(values: Any) -> pl.Series:
    """From a pandas series or an array."""
    import pandas as pd

    series = pd.Series(values)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    kind = series.dtype.kind if isinstance(series.dtype, np.dtype) else "O"
    if kind in "mM" and series.dt.unit == "s":  # the one unit that Polars lacks
        series = series.dt.as_unit("ms")
    if kind in "biufmM":
        return pl.Series(series.to_numpy())
    if kind == "c":
        parts = pl.DataFrame({"real": np.real(series), "imaginary": np.imag(series)})
        return parts.select(complex_text(pl.col("real"), pl.col("imaginary"))).to_series()
    codes, distinct = series.factorize()
    return pl.Series([*map(str, distinct), None], dtype=pl.String).gather(codes)


def _usable(series: pl.Series, name: int | str) -> pl.Series:
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
        raise InputError(f"found {series.dtype} in column {name!r}; expected single values")
    if series.dtype == pl.Time:  # a cast to text would drop the fractions of a second
        return series.dt.to_string("%H:%M:%S%.f")
    return series.cast(pl.Duration("ns")) if series.dtype == pl.Duration else series


def _columns(source: LogFile, format: Format) -> tuple[list[str], int, Callable[[int], pl.Series]]:
    """The names and the number of the columns of a typed table, and how to get one."""
    frame = source.content
    if source.name.suffix.lower() == ".mat":
        arrays = matlab.variables(frame)
        if format.variable or len(arrays) == 1:
            matrix = matlab.choose(arrays, format.variable)
            if matrix.ndim != 2:
                raise InputError(f"found shape {matrix.shape}; expected a matrix")
            return [], matrix.shape[1], lambda k: _series(matrix[:, k])
        frame = {name: x.ravel() for name, x in arrays.items() if x.size == max(x.shape)}
    elif isinstance(frame, bytes):
        try:
            frame = pl.read_parquet(frame)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"cannot read it as Parquet: {error}") from None
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if isinstance(frame, pl.DataFrame):
        return frame.columns, frame.width, frame.to_series
    items = list(frame.items())
    if hasattr(frame, "index"):  # it comes last, so that the columns keep their numbers
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        items += [(name, frame.index.get_level_values(name)) for name in levels]
    return [str(name) for name, _ in items], len(items), lambda k: _series(items[k][1])


def read_table(source: LogFile, format: Format, wanted: Wanted, notes: list[str]) -> list[RawTable]:
    """One, unless several sheets of a workbook are named."""
    suffix, content = source.name.suffix.lower(), source.content
    with within(file=source.label):
        if suffix in _WORKBOOKS:
            return _from_workbook(source, format, wanted, notes)
        if isinstance(content, bytes) and suffix not in (".mat", ".parquet", ".pq"):
            return [_from_text(source.label, as_utf8(content, format.encoding), format, wanted)]
        names, width, get = _columns(source, format)
        places = _places(names, width, wanted)
        columns = {column: _usable(get(k), column).alias(str(k)) for column, k in places.items()}
        if len({len(series) for series in columns.values()}) > 1:
            lengths = ", ".join(f"{len(x)} in {name!r}" for name, x in columns.items())
            raise InputError(f"found columns of different lengths: {lengths}")

        def first_cells(k: int) -> list[str]:
            return [str(cell) for cell in get(k).head(SAMPLE_LINES).drop_nulls()]

        return [RawTable(source.label, names, width, columns, first_cells=first_cells)]


def read_tables(
    given: object, format: Format, wanted: Wanted, notes: list[str]
) -> Iterator[RawTable]:
    """Files with none of the columns, such as empty ones, are noted and passed over."""
    tables = [x for source in find(given) for x in read_table(source, format, wanted, notes)]
    if not tables:
        raise InputError("found no file to read")
    if not any(table.columns for table in tables):
        yield tables[0]  # whose first column to be asked for gives the message
    for table in tables:
        name = PurePath(table.label).name
        if table.lines is not None:
            first = table.where(int(np.argmax(np.diff(table.lines) > 1)))
            notes.append(f"{name}, {first}: a quoted cell runs over several lines")
        if table.columns:
            yield table
        else:
            notes.append(f"{name} was passed over: it has none of the columns")

"""The wanted columns of a file in any format that is read, or of a data frame."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl

from fadenet.errors import InputError, listing, suggest, within
from fadenet.logs import bags, json_lines, matlab, selection
from fadenet.logs.formats import Format, plain
from fadenet.logs.raw_table import RawTable
from fadenet.logs.records import flatten
from fadenet.logs.sources import LogFile, find, unread_format
from fadenet.logs.text import (
    SAMPLE_LINES,
    Holds,
    Wanted,
    as_utf8,
    complex_text,
    find_shape,
    read_text,
)

_JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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


def _from_records(source: LogFile, records: Iterator[Any], wanted: Wanted) -> RawTable:
    names, columns, owners = flatten(records, wanted, SAMPLE_LINES)
    if source.excerpt:  # a field that these lines lack may yet come
        blank = pl.repeat(None, len(owners), dtype=pl.Float64, eager=True)
        columns = {column: columns.get(column, blank) for column in wanted}
    columns = {column: x.alias(str(column)) for column, x in columns.items()}
    return RawTable(source.label, names, max(len(names), len(columns)), columns, lines=owners)


def _from_json(source: LogFile, text: bytes, wanted: Wanted) -> RawTable:
    garbled: list[int] = []
    table = _from_records(source, json_lines.records(text, garbled), wanted)
    table.is_json, table.separator = True, "" if json_lines.is_document(text) else ","
    if garbled and table.lines is not None:
        broken = pl.Series(np.isin(table.lines, garbled))
        table.surplus = broken.replace_strict({True: "?", False: None})
    return table


def _from_bag(source: LogFile, format: Format, wanted: Wanted) -> RawTable:
    """Only the topics that `where` selects are unpacked."""
    rule, nothing = format.where.get("topic"), RawTable(source.label, [], 0, {})

    def selects(topic: str) -> bool:
        assert rule is not None
        return bool(selection.meets(pl.Series([topic]), rule, nothing, format)[0])

    return _from_records(
        source, bags.messages(source.content, None if rule is None else selects), wanted
    )


def _from_typed(source: LogFile, format: Format, wanted: Wanted) -> RawTable:
    names, width, get = _columns(source, format)
    places = _places(names, width, wanted)
    columns = {column: _usable(get(k), column).alias(str(k)) for column, k in places.items()}
    if len({len(series) for series in columns.values()}) > 1:
        lengths = ", ".join(f"{len(x)} in {name!r}" for name, x in columns.items())
        raise InputError(f"found columns of different lengths: {lengths}")

    def first_cells(k: int) -> list[str]:
        return [str(cell) for cell in get(k).head(SAMPLE_LINES).drop_nulls()]

    return RawTable(source.label, names, width, columns, first_cells=first_cells)


def _from_file(source: LogFile, format: Format, wanted: Wanted, notes: list[str]) -> list[RawTable]:
    suffix, content = source.name.suffix.lower(), source.content
    if isinstance(content, Path):
        return [_from_bag(source, format, wanted)]
    if suffix in _WORKBOOKS:
        return _from_workbook(source, format, wanted, notes)
    if not isinstance(content, bytes) or suffix in (".mat", ".parquet", ".pq"):
        return [_from_typed(source, format, wanted)]
    if not source.excerpt and (kind := unread_format(content)):
        return [RawTable(source.label, [], 0, {}, unread=kind)]
    text = as_utf8(content, format.encoding)
    if not format.separator and (suffix in _JSON or json_lines.is_json(text)):
        return [_from_json(source, text, wanted)]
    return [_from_text(source.label, text, format, wanted)]


def read_table(source: LogFile, format: Format, wanted: Wanted, notes: list[str]) -> list[RawTable]:
    """One, unless several sheets of a workbook are named. It has the rows that `where` selects."""
    selecting: Wanted = {x: "text" if x in wanted else "ids" for x in selection.rules(format)}
    with within(file=source.label):
        tables = _from_file(source, format, wanted | selecting, notes)
        for table in tables:
            if table.separator and not table.is_json and table.lines is not None:
                first = table.where(int(np.argmax(np.diff(table.lines) > 1)))
                notes.append(
                    f"{PurePath(table.label).name}, {first}: a quoted cell runs over several lines"
                )
            if excerpt := source.excerpt:
                table.first_line += excerpt.first_line - excerpt.context - 1
                table.context = excerpt.first_line
                for column, value in excerpt.stamps.items():
                    table.columns[column] = pl.repeat(value, table.length, eager=True)
            selection.select(table, format)
    return tables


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
        if table.columns:
            yield table
        else:
            why = f"is {table.unread}" if table.unread else "has none of the columns"
            notes.append(f"{name} was passed over: it {why}")

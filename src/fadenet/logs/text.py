"""Delimited text: which separator it has, and where its table starts."""

import contextlib
import csv
import functools
import io
import itertools
import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import webencodings

from fadenet.errors import InputError
from fadenet.logs.data import Format, plain

Holds = Literal["numbers", "ids", "text"]
Wanted = dict[int | str, Holds]  # by the column's name or number

UNDECODED = "\ufffd"
WRONG_ENCODING = 'the text is not UTF-8; give its encoding, as in encoding = "windows-1252"'
_TYPES = {"ids": pl.Categorical, "text": pl.String}
_SEPARATORS = "\t;|, "  # a later one can occur within the cells of an earlier one
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_MARKED = re.compile(r"[-+]?[\d.,]*[.,]\d+")


class Shape(NamedTuple):
    separator: str
    names: list[str]  # empty without a header
    skipped: int  # lines above the first row of data
    width: int
    numbers: list[str]  # with a comma or a point, from the first lines


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """With plain line feeds. A byte-order mark overrules the encoding."""
    text = content
    if encoding or not content.isascii():
        text = webencodings.decode(content, encoding or "utf-8")[0].encode()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip().lstrip("#% ") if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # far too long to be a row of a table
        return []
    return [cell.strip() for cell in cells]


def _shape(lines: list[str], separator: str, names: set[str], header: bool | None) -> Shape:
    rows = [_cells(line, separator) for line in lines]
    numbers = [cell for row in rows for cell in row if _MARKED.fullmatch(cell)]
    matches = [len(names & set(map(plain, row))) for row in rows]
    if header is not False and max(matches) > 0:
        top = matches.index(max(matches))
        return Shape(separator, rows[top], top + 1, len(rows[top]), numbers)
    filled = [k for k, row in enumerate(rows) if any(row)] or [0]
    widths = sorted(len(rows[k]) for k in filled)
    width = widths[len(widths) // 2]
    full = [k for k in filled if len(rows[k]) >= width and not lines[k].startswith(("#", "%"))]
    numeric = [k for k in full if any(map(_NUMBER.fullmatch, rows[k]))]
    start = (full if header is not None else numeric or full) or filled
    top = start[0] + bool(header)
    above = [rows[k] for k in filled if k < top and len(rows[k]) >= width]
    if above and header is not False:
        return Shape(separator, above[-1], top, len(above[-1]), numbers)
    return Shape(separator, [], top, widths[-1] if separator != " " else width, numbers)


def find_shape(text: bytes, format: Format, wanted: Wanted) -> Shape:
    """The header is the line with most of the wanted names, or else the one above the numbers."""
    lines = [
        line.decode().rstrip("\n") for line in itertools.islice(io.BytesIO(text), _SAMPLE_LINES)
    ]
    names = {plain(column) for column in wanted if isinstance(column, str)}
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        return Shape(",", [], 0, 0, [])

    def merit(shape: Shape) -> tuple[int, bool, bool]:
        usual = 2 * sum(shape.separator in line for line in filled) > len(filled)
        found = len(names & set(map(plain, shape.names)))
        return found, usual, not usual and shape.separator == ","

    separators = format.separator or _SEPARATORS
    return max((_shape(lines, s, names, format.header) for s in separators), key=merit)


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def read_text(text: bytes, shape: Shape, holds: dict[int, Holds]) -> pl.DataFrame:
    """These columns, named by their place, with a row for every line.

    The place after the last column catches what a row has too much, if any has.
    """
    above = sum(map(len, itertools.islice(io.BytesIO(text), shape.skipped)))
    body: bytes | memoryview = memoryview(text)[above:]
    if shape.separator == " ":
        body = _single_spaced(bytes(body))
    quoted = b'"' in text and re.search(
        rb'(?m)(^|%b) *"' % re.escape(shape.separator.encode()), body
    )
    read = functools.partial(
        pl.read_csv,
        separator=shape.separator,
        quote_char='"' if quoted else None,  # else they are text, such as inches
    )
    types = {str(k): _TYPES[kind] for k, kind in holds.items() if kind != "numbers"}
    names = [str(k) for k in range(shape.width + 1)]
    first = bytes(body[:4096]).partition(b"\n")[0].count(shape.separator.encode())
    if len(holds) == shape.width == first + 1 > 1 and shape.separator != " ":
        # A plain table needs no header of ours, which would cost a copy of the whole text.
        with contextlib.suppress(pl.exceptions.PolarsError):
            return read(
                text,
                has_header=False,
                skip_lines=shape.skipped,
                new_columns=names[:-1],
                schema_overrides=types,
                infer_schema_length=_SAMPLE_LINES,
            )
    read = functools.partial(
        read,
        f"{shape.separator.join(names)}\n".encode() + body,
        columns=[names[k] for k in sorted({*holds, shape.width})],
        schema_overrides=types | {names[-1]: _TYPES["ids"]},
        truncate_ragged_lines=True,
    )
    try:
        with contextlib.suppress(pl.exceptions.ComputeError):  # clean numbers need no tidying
            return read(infer_schema_length=_SAMPLE_LINES)
        return read(infer_schema_length=0)
    except pl.exceptions.PolarsError:
        quotes = np.array([line.count(b'"') for line in io.BytesIO(body)])
        line = shape.skipped + 1 + np.argmax(quotes % 2 + (quotes > 0))
        raise InputError("found a quotation mark that encloses no cell", f"line {line}") from None

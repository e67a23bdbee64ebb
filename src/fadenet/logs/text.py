"""Delimited text: which separator it has, and where its table starts."""

import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import charset_normalizer
import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs.data import Format, plain

_SEPARATORS = "\t;|, "  # a later one can occur within the cells of an earlier one
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)


class Shape(NamedTuple):
    separator: str
    names: list[str]  # empty without a header
    skipped: int  # lines above the first row of data
    width: int


def decode(content: bytes, encoding: str | None) -> str:
    """With plain line feeds."""
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(
        content, cp_isolation=encodings, threshold=float("inf"), preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError("cannot read it as text; if it is, give its encoding")
    text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip().lstrip("#% ") if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # far too long to be a row of a table
        return []
    return [cell.strip() for cell in cells]


def _shape(lines: list[str], separator: str, names: set[str], header: bool | None) -> Shape:
    rows = [_cells(line, separator) for line in lines]
    matches = [len(names & set(map(plain, row))) for row in rows]
    if header is not False and max(matches) > 0:
        top = matches.index(max(matches))
        return Shape(separator, rows[top], top + 1, len(rows[top]))
    filled = [k for k, row in enumerate(rows) if any(row)] or [0]
    widths = sorted(len(rows[k]) for k in filled)
    width = widths[len(widths) // 2]
    full = [k for k in filled if len(rows[k]) >= width and not lines[k].startswith(("#", "%"))]
    numeric = [k for k in full if any(map(_NUMBER.fullmatch, rows[k]))]
    start = (full if header is not None else numeric or full) or filled
    top = start[0] + bool(header)
    above = [rows[k] for k in filled if k < top and len(rows[k]) >= width]
    if above and header is not False:
        return Shape(separator, above[-1], top, len(above[-1]))
    return Shape(separator, [], top, widths[-1] if separator != " " else width)


def find_shape(text: str, format: Format, wanted: Sequence[int | str]) -> Shape:
    """The header is the line with most of the wanted names, or else the one above the numbers."""
    lines = [m[0] for m in itertools.islice(re.finditer("(?m)^.*$", text), _SAMPLE_LINES)]
    names = {plain(column) for column in wanted if isinstance(column, str)}
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        return Shape(",", [], 0, 0)

    def merit(shape: Shape) -> tuple[int, bool, bool]:
        usual = 2 * sum(shape.separator in line for line in filled) > len(filled)
        found = len(names & set(map(plain, shape.names)))
        return found, usual, not usual and shape.separator == ","

    separators = format.separator or _SEPARATORS
    return max((_shape(lines, s, names, format.header) for s in separators), key=merit)


def read_text(text: str, shape: Shape, places: list[int]) -> pl.DataFrame:
    """These columns as text, named by their place, with a row for every line."""
    start = 0
    for _ in range(shape.skipped):
        start = text.find("\n", start) + 1 or len(text)
    body = text[start:]
    if shape.separator == " ":
        body = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", body))
    header = shape.separator.join(f'"{k}"' for k in range(shape.width + 1))
    try:
        return pl.read_csv(
            f"{header}\n{body}".encode(),
            separator=shape.separator,
            columns=places,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        quotes = np.array([line.count('"') for line in body.split("\n")])
        first = 1 + np.argmax(quotes % 2 + (quotes > 0))
        raise InputError(
            "found a quotation mark that does not enclose a cell", f"line {shape.skipped + first}"
        ) from None

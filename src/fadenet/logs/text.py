"""Delimited text: which separator it has, where its table starts, and its cells."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
import webencodings

from fadenet.errors import InputError
from fadenet.logs.formats import Format, plain

Holds = Literal["numbers", "ids", "text"]
Wanted = dict[int | str, Holds]  # by the column's name or number

UNDECODED = "\ufffd"
WRONG_ENCODING = 'the text is not UTF-8; give its encoding, as in encoding = "windows-1252"'
_TYPES = {"ids": pl.Categorical, "text": pl.String}
_SEPARATORS = "\t;|, "  # a later one can occur within the cells of an earlier one
SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 20
_BLOCK = 1 << 23  # bytes for each hundred columns, that are parsed at a time
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_SPACED_COMMAS = re.compile(r"([^,\s]+\s+|[-+]?\d+,\d+([eE][-+]?\d+)?\s+){2,}")  # as in 0 a 2,5
_CONTROLS = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f]")  # a tenth of a picture's bytes
_MARKED = re.compile(r"[-+]?[\d.,]*[.,]\d+")


class Shape(NamedTuple):
    separator: str
    names: list[str]  # empty without a header
    skipped: int  # lines above the first row of data
    width: int
    numbers: list[str]  # with a comma or a point, from the first lines
    rows: Sequence[list[str]] = ()  # the first ones below a header
    garbled: bool = False  # the header, or else the first lines, are no text in this encoding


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
    numbers = list(filter(_MARKED.fullmatch, itertools.chain(*rows)))
    matches = [len(names & set(map(plain, row))) for row in rows]
    if header is not False and max(matches) > 0:
        top = matches.index(max(matches))
        return Shape(separator, rows[top], top + 1, len(rows[top]), numbers, rows[top + 1 :])
    filled = [k for k, row in enumerate(rows) if any(row)] or [0]
    widths = sorted(len(rows[k]) for k in filled)
    width = widths[len(widths) // 2]
    full = [k for k in filled if len(rows[k]) >= width and not lines[k].startswith(("#", "%"))]
    numeric = [k for k in full if any(map(_NUMBER.fullmatch, rows[k]))]
    start = (full if header is not None else numeric or full) or filled
    top = start[0] + bool(header)
    above = [rows[k] for k in filled if k < top and len(rows[k]) >= width]
    if above and header is not False:
        return Shape(separator, above[-1], top, len(above[-1]), numbers, rows[top:])
    return Shape(separator, [], top, widths[-1] if separator != " " else width, numbers)


def find_shape(text: bytes, format: Format, wanted: Wanted) -> Shape:
    """The header is the line with most of the wanted names, or else the one above the numbers."""
    head = b"".join(io.BytesIO(text).readlines(_SAMPLE_BYTES)[:SAMPLE_LINES]).decode()
    lines = head.split("\n")
    names = {plain(column) for column in wanted if isinstance(column, str)}
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        return Shape(",", [], 0, 0, [])

    separated = {x: [line for line in filled if x in line] for x in format.separator or _SEPARATORS}
    if "," in separated:  # but for lines whose commas all mark decimals
        separated[","] = [x for x in separated[","] if not _SPACED_COMMAS.fullmatch(x + " ")]

    def merit(shape: Shape) -> tuple[int, bool, bool]:
        usual = 2 * len(separated[shape.separator]) > len(filled)
        found = len(names & set(map(plain, shape.names)))
        return found, usual, not usual and shape.separator == ","

    occurring = set(head + "," + " " * ("\t" in head))
    separators = format.separator or [s for s in _SEPARATORS if s in occurring]
    best = max((_shape(lines, s, names, format.header) for s in separators), key=merit)
    if not merit(best)[0] and 20 * len(_CONTROLS.findall(head)) > len(head):
        return Shape(",", [], 0, 0, [], garbled=True)
    return best._replace(garbled=bool({UNDECODED, "\0"} & set("".join(best.names) or head)))


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _blocks(text: bytes, start: int, shape: Shape, quoted: bool) -> Iterator[bytes]:
    """Whole rows under a header of ours, so that the text is never copied all at once."""
    header = shape.separator.join(map(str, range(shape.width + 1))).encode() + b"\n"
    while True:
        end = text.find(b"\n", start + _BLOCK * (1 + shape.width // 100)) + 1
        if not end or (quoted and text.count(b'"', start, end) % 2):
            end = len(text)
        rows = memoryview(text)[start:end]
        yield header + (_single_spaced(bytes(rows)) if shape.separator == " " else rows)
        if (start := end) == len(text):
            return


def _quotes(text: bytes, shape: Shape) -> np.ndarray:
    """How many quotation marks each line below the header has."""
    lines = itertools.islice(io.BytesIO(text), shape.skipped, None)
    return np.array([line.count(b'"') for line in lines])


def _require_no_lost_row(text: bytes, shape: Shape, runs_on: np.ndarray) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    lines = itertools.islice(io.BytesIO(text), shape.skipped, None)
    whole = np.array([line.count(shape.separator.encode()) + 1 >= shape.width for line in lines])
    if len(lost := np.flatnonzero(runs_on[:-1] & whole[:-1] & whole[1:])):
        raise InputError(
            "a quotation mark opens a cell that takes in the next row; remove the stray mark",
            f"line {shape.skipped + 1 + lost[0]}",
        )


def read_text(
    text: bytes, shape: Shape, holds: dict[int, Holds]
) -> tuple[pl.DataFrame, np.ndarray | None]:
    """These columns, named by their place, and each row's line if some row has several.

    The place after the last column catches what a row has too much, if any has.
    """
    start = sum(map(len, itertools.islice(io.BytesIO(text), shape.skipped)))
    opening = re.compile(rb'(?m)(^|%b) *"' % re.escape(shape.separator.encode()))
    quoted = text.find(b'"', start) >= 0 and bool(opening.search(text, start))

    def read(infer: bool) -> pl.DataFrame:
        frames: list[pl.DataFrame] = []
        types: Any = {str(k): _TYPES[kind] for k, kind in holds.items() if kind != "numbers"}
        types[str(shape.width)] = pl.Boolean if infer else pl.String  # the cheapest to leave empty
        for block in _blocks(text, start, shape, quoted):
            frame = pl.read_csv(
                block,
                separator=shape.separator,
                quote_char='"' if quoted else None,  # else they are text, such as inches
                columns=[str(k) for k in sorted({*holds, shape.width})],
                schema_overrides=frames[0].schema if frames else types,
                infer_schema=infer and not frames,
                infer_schema_length=SAMPLE_LINES,
                truncate_ragged_lines=True,
            )
            frames.append(frame)
        return pl.concat(frames)

    for infer in (True, False):  # clean numbers need no tidying
        with contextlib.suppress(pl.exceptions.PolarsError):
            frame = read(infer)
            break
    else:
        quotes = _quotes(text, shape)
        line = shape.skipped + 1 + np.argmax(quotes % 2 + (quotes > 0))
        raise InputError("found a quotation mark that encloses no cell", f"line {line}")
    if not quoted or frame.height > text.count(b"\n", start, -1):
        return frame, None
    runs_on = np.cumsum(_quotes(text, shape)) % 2 == 1
    _require_no_lost_row(text, shape, runs_on)
    return frame, np.flatnonzero(np.append(True, ~runs_on))


def complex_text(real: pl.Expr, imaginary: pl.Expr) -> pl.Expr:
    """As Python reads it, with every digit. Polars has no complex numbers."""
    return pl.format("{}+{}j", real, imaginary).str.replace("+-", "-", literal=True)

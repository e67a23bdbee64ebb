"""The numbers that a column's text stands for."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fadenet.errors import InputError
from fadenet.logs.formats import Format
from fadenet.logs.raw_table import RawTable

_MISSING = (
    *("", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "nil"),
    *("none", "null", "\\n", "missing", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
    *("#nv", "#wert!", "#bezug!", "#zahl!"),  # Excel's in German
)
_CODES = (  # of either sign: nines, and the ends of whole numbers of 8, 16 and 32 bits
    *(99, 99.9, 999, 999.9, 9999, 9999.9, 99999),
    *(127, 128, 255, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1),
)
SUMMARY = r"(?i)^(grand )?(totals?|sum|mean|average):?$"  # what heads a row below the data
_OTHER = {".": ",", ",": "."}
_SPACED = r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d*)?$"  # as in 1 234,5


class Parsed(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or unreadable
    unreadable: np.ndarray


def stripped(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars(' \t"\u00a0')


def filled_text(column: pl.Series, format: Format) -> pl.Series:
    """Null where a cell says that it is missing."""
    text, own = stripped(column), [x.lower() for x in format.missing if isinstance(x, str)]
    return text.set(text.str.to_lowercase().is_in([*_MISSING, *own]).fill_null(True), None)


def _grouped(text: pl.Series, mark: str) -> pl.Series:
    """Where this mark could be separating thousands."""
    return text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_OTHER[mark]}]\d*)?$")


def _shows_decimal(text: pl.Series, mark: str) -> bool:
    decimal = text.str.contains(rf"^[-+]?[\d{_OTHER[mark]}]*[{mark}]\d+([eE][-+]?\d+)?$")
    return bool((decimal & ~_grouped(text, mark)).any())


def _decimal_mark(text: pl.Series, table: RawTable) -> str:
    """The column's own numbers settle it, or else its neighbours', or else the separator."""
    if not table.has_commas and not text.str.contains(",", literal=True).any():
        return "."
    for numbers in (text, pl.Series(table.numbers, dtype=pl.String)):
        shown = [mark for mark in ".," if _shows_decimal(numbers, mark)]
        if len(shown) == 1 or (shown and numbers is text):
            return shown[0]
    if not len(commas := _grouped(text, ",").arg_true()):
        return "."
    if table.separator == ";":
        return ","
    raise InputError(
        f"found {text[commas[0]]!r}, whose comma may mark decimals or thousands; "
        'give decimal = "," or "."',
        table.where(commas[0]),
        table.label,
    )


def _tidied(text: pl.Series, table: RawTable, format: Format) -> pl.Series:
    """With ASCII signs and digits, a decimal point, and nothing between the thousands."""
    if text.str.contains(r"[^!-~]|'").any():
        text = text.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
        text = text.str.replace_all("[ '’]", "").zip_with(text.str.contains(_SPACED), text)
    mark = format.decimal or _decimal_mark(text, table)
    if text.str.contains(_OTHER[mark], literal=True).any():
        ungrouped = text.str.replace_all(_OTHER[mark], "", literal=True)
        text = ungrouped.zip_with(_grouped(text, _OTHER[mark]), text)
    return text.str.replace(",", ".", literal=True) if mark == "," else text


def _complex(cell: str) -> complex | None:
    try:
        return complex(cell)
    except ValueError:
        return None


def _from_text(text: pl.Series) -> Parsed:
    numbers = text.cast(pl.Float64, strict=False)
    values, failed = numbers.to_numpy(), numbers.is_null() & text.is_not_null()
    unreadable = failed.to_numpy(writable=True)
    rows = failed.arg_true()
    if len(rows := rows.filter(text.gather(rows).str.contains(r"(?i)(\d|nan|inf)[ij]\)?$"))):
        cells = text.gather(rows).str.replace_all(" ", "").str.replace(r"i\b", "j")
        found, values = list(map(_complex, cells.to_list())), values.astype(complex)
        values[rows] = [np.nan if x is None else x for x in found]
        unreadable[rows] = [x is None for x in found]
    return Parsed(values, unreadable)


def _untidied(text: pl.Series, table: RawTable, format: Format) -> pl.Series | None:
    """The numbers, if all that are not missing have one decimal mark and nothing else to tidy."""
    if table.points_may_group(format):
        commas = format.decimal or _shows_decimal(text.head(100), ",")
        if not commas or text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    rest = text.filter(numbers.is_null())
    return None if rest.count() and filled_text(rest, format).count() else numbers


def read_numbers(column: pl.Series, table: RawTable, format: Format) -> Parsed:
    if column.dtype == pl.Duration:
        column = column.dt.total_nanoseconds() / 1e9
    if column.dtype == pl.String and (numbers := _untidied(column, table, format)) is not None:
        column = numbers
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return Parsed(column.cast(pl.Float64).to_numpy(), np.zeros(len(column), bool))
    return _from_text(_tidied(filled_text(column, format), table, format))


def given_codes(format: Format) -> list[float]:
    """The numbers that `missing` names."""
    words = pl.Series(list(map(str, format.missing)), dtype=pl.String)
    return words.cast(pl.Float64, strict=False).drop_nulls().to_list()


def far_out(codes: list[float], values: np.ndarray) -> list[float]:
    """Those that are further from the other values than those are from each other."""
    if not codes or not len(rest := values[np.isfinite(values) & ~np.isin(values, codes)]):
        return []
    return [x for x in codes if abs(rest - x).min() > np.ptp(rest)]


def likely_codes(values: np.ndarray) -> list[float]:
    """Extremes such as -999 that lie far out, and so may stand for no reading."""
    codes: list[float] = []
    rest = values
    while len(rest) and not np.iscomplexobj(rest):  # -9999 may hide -999
        extremes = {float(np.fmin.reduce(rest)), float(np.fmax.reduce(rest))}
        if not (found := sorted(x for x in extremes if abs(x) in _CODES)):
            break
        codes, rest = codes + found, rest[~np.isin(rest, found)]
    while codes and len(far := far_out(codes, values)) < len(codes):
        codes = far  # the others are readings, from which these must be far too
    return codes

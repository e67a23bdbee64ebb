"""A column of times: plain numbers, counts since 1970, dates, or times of day."""

import functools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fadenet.errors import InputError, listing
from fadenet.logs import zones
from fadenet.logs.cells import Cells
from fadenet.logs.clock import DAY
from fadenet.logs.formats import Timed, plain
from fadenet.logs.log import NANOSECOND, UNITS, Times, counted
from fadenet.logs.numbers import far_out, given_codes, stripped
from fadenet.logs.raw_table import RawTable
from fadenet.logs.text import Wanted

# The years 2010 to 2050, as programs count days.
_DAY_NUMBERS = {"spreadsheet dates": (40_179, 54_789), "MATLAB's dates": (734_139, 748_749)}
_FRACTIONS = {"ns": "n(ano)?", "us": "(u|μ|micro)", "ms": "m(illi)?"}  # as names begin
_PACKED = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DAYS = (
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %B %Y", "%d-%B-%Y", "%B %d %Y", "%a %d %B %Y"),
)
_SHORT_DAYS = tuple(day.replace("%Y", "%y") for day in _DAYS)
_DAYS_IN_FULL = ("%Y/%m/%d", "%Y.%m.%d", "%Y%m%d")  # nobody writes these with a short year
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", "", " %I:%M:%S%.f %p", " %I:%M %p", " %H%M%S%.f")
_ISO = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")]
_LIKE_A_DATE = r"\d[:/]\d|\d[-.]\d+[-.]\d|[[:alpha:]]{3}.*\d{2}|\dT\d"
_END_OF_DAY = r"([ T])24:00((:00(\.0+)?)?(Z|[-+][\d:]+)?)$"
_TWO_NUMBERS = r"^(\d+)(?:\.0)? (\d+)(?:\.0)?$"


class TimeColumn(NamedTuple):
    times: Times
    known: np.ndarray
    unreadable: np.ndarray
    note: str = ""  # how they were understood, if that took a choice
    packed: str = ""  # the format of dates that were written as numbers
    limits: tuple[float, ...] = ()  # at which the times return to 0


def wanted_columns(settings: Timed, values: Iterable[int | str]) -> Wanted:
    """The columns of the time and of these values."""
    single = len(settings.time) == 1 and not settings.time_format
    time: Wanted = dict.fromkeys(settings.time, "numbers" if single else "text")
    return time | dict.fromkeys(values, "numbers")


def time_cells(table: RawTable, settings: Timed, key: str = "") -> pl.Series:
    """The time column, or the date's and the time of day's joined."""
    columns = [table.column(column, key) for column in settings.time]
    if len(columns) == 1:
        return columns[0]
    texts = [pl.lit(column.cast(pl.String).str.strip_chars()) for column in columns]
    return pl.select(pl.concat_str(texts, separator=" ")).to_series()


def _nanoseconds(dates: pl.Series, exact: pl.Series | None = None) -> pl.Series:
    """Since 1970. Null over 290 years away from it, where the count would wrap round."""
    within = dates.dt.timestamp("us").abs() < 2**63 // 1000
    kept = pl.when(within).then(dates if exact is None else exact)
    return pl.select(kept.dt.timestamp("ns")).to_series()


def _parse(text: pl.Series, formats: list[str]) -> pl.Series:
    """Nanoseconds since 1970, by the first of the formats that fits each cell."""
    found = pl.Series(dtype=pl.Int64).extend_constant(None, len(text))
    fine = _sample(text).str.contains(r"\d{7}").any()
    for format in formats:
        if found.count() == text.count():
            break
        rest = text.set(found.is_not_null(), None) if found.count() else text
        read = functools.partial(rest.str.to_datetime, format, strict=False)
        exact = read(time_unit="ns") if fine and "f" in format else None
        found = found.fill_null(_nanoseconds(read(time_unit="us"), exact))
    if found.count() < text.count() and (late := text.str.contains(_END_OF_DAY)).any():
        early = text.set(~late.fill_null(False), None).str.replace(_END_OF_DAY, "${1}00:00${2}")
        found = found.fill_null(_parse(early, formats) + DAY * 10**9)
    return found


def _from_nanoseconds(counts: pl.Series, text: pl.Series, note: str = "") -> TimeColumn:
    times = Times(counts.fill_null(0).to_numpy().view("M8[ns]"), NANOSECOND, epoch=True)
    known = counts.is_not_null()
    return TimeColumn(times, known.to_numpy(), (~known & text.is_not_null()).to_numpy(), note)


def _in_utc(cells: Cells, counts: pl.Series, zone: pl.Series) -> tuple[pl.Series, str]:
    """And a note. One zone throughout need not be known, since it moves all times alike."""
    counts, unknown = zones.to_utc(counts, zone)
    if unknown and zone.filter(counts.is_not_null()).n_unique() > 1:
        raise cells.error(
            zone.is_in(unknown).arg_true()[0],
            f"found the time zone {listing(unknown)} beside others, and its offset is not known; "
            "write the offsets, as in +05:30, or names such as Asia/Kolkata",
        )
    note = f"times stay as written, since the zone {listing(unknown)} has no sure offset"
    return counts, note if unknown else ""


def _iso_dates(text: pl.Series) -> TimeColumn | None:
    """Large logs are mostly written in one such format throughout, and need no tidying."""
    sample = _sample(text := text.cast(pl.String))
    for format in _ISO:
        if _parse(sample, [format]).count() == len(sample):
            counts = _parse(text, [format])
            return _from_nanoseconds(counts, text) if counts.count() == text.count() else None
    return None


def _spelt_dates(cells: Cells, found: pl.Series, chosen: str = "") -> TimeColumn:
    """`chosen` is the format of the day. Any usual time of day may follow it."""
    text = found
    for pattern, replacement in (
        (r"(:\d\d),(\d)", "${1}.${2}"),
        (r"(\d)T(\d)", "${1} ${2}"),
        (r",\s*|\s\s+", " "),
    ):
        text = text.str.replace_all(pattern, replacement)
    text, zone = zones.split(text)
    sample = _sample(text)
    if not chosen and sample.str.contains(r"^\d\d?:\d\d").any():
        return _times_of_day(cells, text, zone, _CLOCKS)
    long_years = sample.str.contains(r"^[^:]*\d{4}")
    if chosen:
        days = [chosen]
    elif long_years.any():
        sample = sample.filter(long_years)
        first = sample.str.contains(r"^\d{4}").any()
        days = [day for day in (*_DAYS, *_DAYS_IN_FULL) if day.startswith("%Y") == first]
    else:
        days = list(_SHORT_DAYS)
    fits = {day: {day + x: _parse(sample, [day + x]).count() for x in _CLOCKS} for day in days}
    hits = {day: sum(counts.values()) for day, counts in fits.items() if any(counts.values())}
    readings = {
        day: _parse(text, sorted(fits[day], key=fits[day].__getitem__, reverse=True))
        for day in hits
        if hits[day] == max(hits.values())
    } or {"": _parse(text, [])}
    most = max(counts.count() for counts in readings.values())
    (day, counts), *rivals = (item for item in readings.items() if item[1].count() == most)
    for other, rival in rivals:
        if len(rows := counts.ne_missing(rival).arg_true()):
            raise cells.error(
                rows[0],
                f"found {found[rows[0]]!r}, which may be more than one date; "
                f'give time_format = "{day}" or "{other}"',
            )
    counts, note = _in_utc(cells, counts, zone)
    notes = [f"dates were read as {day}" if len(hits) > 1 else "", note]
    return _from_nanoseconds(counts, text, "; ".join(filter(None, notes)))


def _times_of_day(
    cells: Cells, text: pl.Series, zone: pl.Series, clocks: Iterable[str]
) -> TimeColumn:
    counts = _parse("1970-01-01 " + text, ["%Y-%m-%d " + clock.strip() for clock in clocks])
    counts = _in_utc(cells, counts, zone)[0]
    column = _from_nanoseconds(counts, text, "times of day became seconds since midnight")
    return column._replace(times=Times(column.times.numbers / 1e9), limits=(DAY,))


def _sample(column: pl.Series) -> pl.Series:
    filled = column.drop_nulls()
    return filled.gather_every(1 + len(filled) // 100)


def _numbers(cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers, which are whole if they can be; which are known; and which unreadable."""
    series = cells["time"]
    fractional = series.dtype.is_float() or series.dtype.is_decimal()  # a cast would round these
    if not fractional and not cells.format.missing:
        whole = series.cast(pl.Int64, strict=False)
        if not whole.null_count():
            return whole.to_numpy(), np.ones(len(cells), bool), np.zeros(len(cells), bool)
    (stamps, unreadable), codes = cells.written("time"), given_codes(cells.format)
    # A code such as 0 or 255 is meant for the readings, and may well be a time too.
    codes = [x for x in codes if x < 0] + far_out(codes, stamps.real)
    unreadable = unreadable | (stamps.imag != 0)
    known = np.isfinite(stamps) & ~unreadable & ~np.isin(stamps, codes)
    stamps = np.where(known, stamps.real, 0.0)
    if (stamps == np.rint(stamps)).all() and abs(stamps).max() < 2**63:
        exact = stripped(series).cast(pl.Int64, strict=False)  # floats end at 2⁵³
        stamps = exact.fill_null(pl.Series(stamps.astype(np.int64))).to_numpy()
    return stamps, known, unreadable


def _packed_dates(stamps: np.ndarray, known: np.ndarray, usual: str) -> TimeColumn | None:
    """Dates such as 20140131230000, if that is what nearly all of these numbers are."""
    if len(usual) not in _PACKED or stamps.dtype.kind != "i" or not "1900" < usual < "2100":
        return None
    text = pl.Series(stamps).cast(pl.String).set(pl.Series(~known), None)
    counts = _parse(text, [format := _PACKED[len(usual)]])
    fits = counts.count() >= 0.9 * known.sum()
    dates = _from_nanoseconds(counts, text, f"times were read as {format}")
    return dates._replace(packed=format) if fits else None


def _counts(cells: Cells, unit: str | None) -> TimeColumn:
    stamps, known, unreadable = _numbers(cells)
    if not known.any():
        return TimeColumn(Times(stamps), known, unreadable)
    timed = stamps if known.all() else stamps[known]
    if not unit and (dates := _packed_dates(stamps, known, str(timed[len(timed) // 2]))):
        return dates._replace(unreadable=dates.unreadable | unreadable)
    times, note = replace(counted(timed, unit), stamps=stamps), ""
    if times.epoch and not unit:
        for extreme in (timed.min(keepdims=True), timed.max(keepdims=True)):
            if (other := counted(extreme)).epoch and other.unit != times.unit:
                row = int(np.argmax(stamps == extreme))
                raise cells.error(row, "this time is in another unit than most of the log's")
        name = next(name for name, size in UNITS.items() if size == times.unit)
        note = f"times were read as {name} since 1970"
    elif not unit:
        note = _heed_day_numbers(cells, timed)
    return TimeColumn(times, known, unreadable, note)


def _heed_day_numbers(cells: Cells, stamps: np.ndarray) -> str:
    """A note, if these may count days. Times that are round only in days leave little doubt."""

    def whole(numbers: np.ndarray) -> bool:
        return bool((abs(numbers - np.rint(numbers)) < 0.01).all())

    for name, (low, high) in _DAY_NUMBERS.items():
        if low < stamps[0] < high and low < stamps.min() and stamps.max() < high:
            exact = whole(stamps * float(DAY)) and not whole(stamps * 1e6)
            if exact or (whole(stamps * 1440.0) and not whole(stamps * 1e4)):  # rounded minutes
                problem = f'the times look like {name}; give time_unit = "d", or else "s"'
                raise InputError(problem, file=cells.label)
            return f'times were read as seconds; if they are {name}, give time_unit = "d"'
    return ""


def _with_fractions(cells: Cells, settings: Timed) -> TimeColumn:
    """Whole seconds in one column, and their fraction in another, as ROS and POSIX write them."""
    name = plain(settings.time[1])
    named = (
        x for x, start in _FRACTIONS.items() if re.search(rf"(^|\W|_){start}_?s|^{start}$", name)
    )
    unit: str = next(named, "")
    if (unit := settings.time_unit or unit) not in _FRACTIONS:
        raise InputError(
            "found two numbers for a time. If they are seconds and their fraction, give the "
            'fraction\'s time_unit: "ms", "us" or "ns". For a date and a time, give time_format',
            file=cells.label,
        )
    text, size = cells.text("time"), int(UNITS[unit] * 10**9)
    seconds, parts = (
        text.str.extract(_TWO_NUMBERS, k).cast(pl.Int64, strict=False) for k in (1, 2)
    )
    valid = (seconds < 2**63 // 10**9) & (parts < 10**9 // size)
    counts = (seconds * 10**9 + parts * size).set(~valid.fill_null(False), None)
    column = _from_nanoseconds(counts, text, f"times were read as seconds and {unit}")
    if counted(column.times.numbers[column.known | ~column.known.any()], "ns").epoch:
        return column
    return column._replace(times=Times(column.times.numbers / 1e9))


def _formatted(cells: Cells, format: str) -> TimeColumn:
    """By a format as Python means it. Polars reads %f as nanoseconds, and wants a whole clock."""
    text, format = cells.text("time"), format.replace(".%f", "%.f")
    zone = text.clear(len(text))
    if "%Z" in format:  # Polars would skip the name
        text, zone = zones.split(text)
        format = re.sub(r" ?\(?%Z\)?", "", format.replace("%z", "") if zone.count() else format)
    hour, minute = bool(re.search("%-?[HIkl]", format)), bool(re.search("%-?M", format))
    if hour != minute:
        text, format = text + " 00", f"{format} {'%M' if hour else '%H'}"
    formats = list(dict.fromkeys(format.replace("%f", f"%{digits}f") for digits in (3, 6, 9)))
    try:
        if not re.search("%[YyGFDxcs+]", format):
            return _times_of_day(cells, text, zone, formats)
        counts, note = _in_utc(cells, _parse(text, formats), zone)
        return _from_nanoseconds(counts, text, note)
    except pl.exceptions.PolarsError as error:
        raise InputError(str(error).splitlines()[0], "time_format") from None


def read_times(cells: Cells, settings: Timed) -> TimeColumn:
    series = cells["time"]
    if series.dtype in (pl.Datetime, pl.Date):
        return _from_nanoseconds(_nanoseconds(series), series)
    if series.dtype == pl.Duration:
        column = _from_nanoseconds(series.dt.total_nanoseconds(), series)
        return column._replace(times=Times(column.times.numbers / 1e9))
    if settings.time_format in (*_DAYS, *_SHORT_DAYS):
        return _spelt_dates(cells, cells.text("time"), settings.time_format)
    if settings.time_format:
        return _formatted(cells, settings.time_format)
    sample = _sample(series).cast(pl.String)
    if len(settings.time) == 2 and 2 * sample.str.contains(_TWO_NUMBERS).sum() > len(sample):
        return _with_fractions(cells, settings)
    if 2 * sample.str.contains(_LIKE_A_DATE).sum() > len(sample):
        return _iso_dates(series) or _spelt_dates(cells, cells.text("time"))
    return _counts(cells, settings.time_unit)

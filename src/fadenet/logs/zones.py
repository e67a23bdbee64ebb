"""Time zones, by name or by offset, where they follow a time of day."""

import re

import polars as pl

# Hours east of UTC. Names with several meanings, such as IST and AST, are left out.
_NAMES = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "EDT",
    0: "UTC UT GMT Z WET",
    1: "CET MEZ BST WEST WAT",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT",
    8: "AWST HKT SGT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_HOURS = {name: hours for hours, names in _NAMES.items() for name in names.split()}
_ELSEWHERE = "CST", "PST"  # alone, they may be China's and the Philippines'
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?")
_ZONE = r"(?:[A-Z]{3,5}|UT|Z|[A-Z][a-z]+/[\w/-]+)(?:[-+][\d:]+)?|[-+][\d:]+"
_CLOCK = r"(?:\d:\d\d| \d{6})[\d:.,]*(?: ?[AaPp][Mm])?(?: \d{4})?"  # and a year
_ZONED = rf" ?\(?({_ZONE})\b\)?(?: \(?[A-Z]{{3,5}}\)?)?"  # a name may follow an offset


def split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The dates without their zones, and each one's zone or null."""
    zones, sample = text.clear(len(text)), text.gather_every(1 + len(text) // 100)
    # Taking each cell apart is slow, and most logs end all their cells in one or two ways.
    for ending in sample.str.extract(f"{_CLOCK}({_ZONED})$").drop_nulls().unique().sort():
        zone = pl.Series([ending]).str.extract(_ZONED).item()
        zones = zones.set(text.str.ends_with(ending).fill_null(False) & zones.is_null(), zone)
        text = text.str.strip_suffix(ending)
    if text.str.contains(anywhere := f"({_CLOCK}){_ZONED}").any():
        zones = zones.fill_null(text.str.extract(anywhere, 2))
        text = text.str.replace(anywhere, "${1}")
    return text, zones


def _in_utc(counts: pl.Series, zone: str) -> pl.Series | None:
    hours = _HOURS.get(zone)
    if offset := _OFFSET.fullmatch(zone):
        hours = float(offset[1] + "1") * (int(offset[2]) + int(offset[3] or 0) / 60)
    if hours is not None:
        return counts - round(hours * 3600) * 10**9
    try:  # the hour that comes twice then shows as a step back
        dates = counts.cast(pl.Datetime("ns")).dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
    except pl.exceptions.PolarsError:
        return None
    return dates.dt.timestamp("ns")


def to_utc(counts: pl.Series, zones: pl.Series) -> tuple[pl.Series, list[str]]:
    """Nanoseconds since 1970 from those by local clocks, and the zones whose offset is unknown."""
    names, unknown = zones.filter(counts.is_not_null()).drop_nulls().unique().sort().to_list(), []
    if len(names) == 1 and names[0] in _ELSEWHERE:
        return counts, names
    for name in names:
        if (moved := _in_utc(counts, name)) is None:
            unknown.append(name)
        else:
            counts = moved.zip_with(zones.eq_missing(name), counts)
    return counts, unknown

"""How a table is written, which of its rows count, and references to tables of values."""

import unicodedata
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from fadenet.errors import InputError, within
from fadenet.parts import FilePath, Part

NODE = "{node}"  # in the name of a column or a file, it stands for each node's name


def as_column(value: Any) -> int | str:
    if (isinstance(value, str) and value.strip()) or (type(value) is int and value >= 1):
        return value
    raise InputError(f"found {value!r:.60}; expected a column's name, or its number from 1")


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


Column = Annotated[int | str, PlainValidator(as_column, json_schema_input_type=int | str)]
Columns = Annotated[
    tuple[Column, ...],
    BeforeValidator(listed, json_schema_input_type=int | str | list[int | str]),
]
Files = Annotated[
    tuple[FilePath, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])
]
Duration = Annotated[float, Field(gt=0, le=1e12)]


Cell = str | bool | int | float


def _origin(place: tuple[float, ...]) -> tuple[float, ...]:
    if len(place) not in (2, 3) or abs(place[0]) > 90 or abs(place[1]) > 360:
        raise InputError(
            f"found {list(place)}; expected latitude and longitude in degrees, and any height"
        )
    return place


Origin = Annotated[tuple[float, ...], AfterValidator(_origin)]


def by_path(table: object, stop: Container[str] = ()) -> object:
    """With the keys of inner tables joined by dots, since TOML makes a table of `payload.tag`.

    A table with one of the keys in `stop` stays whole.
    """
    if not isinstance(table, Mapping):
        return table
    joined: dict[str, object] = {}
    for key, x in table.items():
        inner = x if isinstance(x, Mapping) and any(k in stop for k in x) else by_path(x, stop)
        if inner is not x and isinstance(inner, dict):
            joined |= {f"{key}.{name}": value for name, value in inner.items()}
        else:
            joined[str(key)] = x
    return joined


class Condition(Part):
    """Selects the rows whose cell is none of `other_than`, and lies from `min` to `max`."""

    other_than: Annotated[
        tuple[Cell, ...], BeforeValidator(listed, json_schema_input_type=Cell | list[Cell])
    ] = ()
    min: float | None = None
    max: float | None = None


class Format(Part):
    """How a table is written. Each key is needed only where the file itself does not tell."""

    separator: Annotated[str, Field(pattern=r'^[^"a-zA-Z0-9\r\n\x80-\U0010ffff]$')] | None = None
    """The character between cells."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which settles whether 1,234 is over a thousand."""
    encoding: str | None = None
    """Of text that is not UTF-8 and has no byte-order mark, such as "windows-1252"."""
    header: bool | None = None
    """Whether a line of column names is there."""
    sheet: str | tuple[str, ...] | None = None
    """Of a workbook: one, or a list. By default the visible one that has the columns."""
    variable: str | None = None
    """The matrix to read from a MATLAB file."""
    missing: tuple[float | str, ...] = ()
    """More words or numbers that stand for a missing value."""
    where: dict[str, Cell | tuple[Cell, ...] | Condition] = Field(default_factory=dict)
    """Only the rows with these values, by column: one, any of a list, or a table."""

    @field_validator("where", mode="before")
    @classmethod
    def _join_keys(cls, given: object) -> object:
        joined = by_path(given, Condition.model_fields)
        if not isinstance(joined, dict):
            return joined
        for key, x in joined.items():
            with within(key):
                if isinstance(x, Mapping):
                    joined[key] = Condition.parse(x)
                elif not isinstance(x, Condition) and not all(
                    isinstance(y, Cell) for y in listed(x)
                ):
                    raise InputError(
                        f"found {x!r:.60}; expected text, a number, or a list of those"
                    )
        return joined

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name is not None and not webencodings.lookup(name):
            raise InputError(f'found {name!r}; expected a name such as "windows-1252"')
        return name


class Reference(Format):
    """Values from a file, in place of a list or a matrix: scale · value + offset.

    Its rows go by the ids in the column `node`, or in `sender` and `receiver`, or else by their
    order. `complement` takes 1 less each value. Edges are the rows whose value is `above` a level.
    """

    file: FilePath
    columns: Columns = ()
    node: Column | None = None
    sender: Column | None = None
    receiver: Column | None = None
    scale: float = 1.0
    offset: float = 0.0
    complement: bool = False
    above: float | None = None
    default: float | None = None
    symmetric: bool = False
    axes: tuple[int, ...] = ()
    row: int | None = None
    """Only this row of data, from 1, or from -1 at the end."""
    geodetic: bool = False
    """The columns begin with latitude, longitude and any height."""
    origin: Origin | None = None
    """From which those become metres east, north and up. By default `data.origin`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.sender) != bool(self.receiver):
            raise InputError("sender and receiver go together")
        if self.row == 0:
            raise InputError("found 0; expected 1 for the first, or -1 for the last", "row")
        if self.geodetic and not self.origin:
            raise InputError(
                "this needs an origin, or data.origin: [latitude, longitude]", "geodetic"
            )
        if self.geodetic and len(self.columns) < 2:
            raise InputError("expected the columns of latitude and longitude first", "columns")
        return self


class Timed(Format):
    """Files whose rows have a time. A date and a time of day may be in two columns."""

    file: Files = ()
    """Files, patterns, folders or archives."""
    time: Columns = ("time",)
    """One column, a date and a time of day, or seconds and their fraction. By default "time"."""
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = None
    """Of times that are numbers. By default seconds, or what fits a count since 1970."""
    time_format: str | None = None
    """How dates are written, as in "%m/%d/%Y %H:%M"."""
    wrap: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Where the times return to 0, in their own unit: 4294967296 for a counter of 32 bits."""
    clock: Literal["check", "trust"] = "check"
    """Whether to look for a clock that went back or was not set, or to take times as written."""


def plain(name: object) -> str:
    """A column's name without what typing and exporting change: case, spaces, a comment mark."""
    text = unicodedata.normalize("NFKC", str(name)).strip(' \t"').lstrip("#%")
    return "_".join(text.casefold().split())

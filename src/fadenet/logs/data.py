"""The `[data]` table, and references to other files: where they are, and what columns hold."""

import unicodedata
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from fadenet.errors import InputError
from fadenet.parts import FilePath, Part

NODE = "{node}"  # in the name of a column or a file, it stands for each node's name
LONGEST_LAG = 1_000_000


def _column(value: Any) -> int | str:
    if (isinstance(value, str) and value.strip()) or (type(value) is int and value >= 1):
        return value
    raise InputError(f"found {value!r:.60}; expected a column's name, or its number from 1")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


Column = Annotated[int | str, PlainValidator(_column, json_schema_input_type=int | str)]
Columns = Annotated[
    tuple[Column, ...],
    BeforeValidator(_listed, json_schema_input_type=int | str | list[int | str]),
]
Files = Annotated[
    tuple[FilePath, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
Lag = Annotated[int, Field(ge=0, le=LONGEST_LAG)]
Duration = Annotated[float, Field(gt=0, le=1e12)]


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.sender) != bool(self.receiver):
            raise InputError("sender and receiver go together")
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


class Truth(Timed):
    """True `values` of these `components` of the estimate, by default the first ones.

    Without a `file`, they are columns of the log.
    """

    values: Annotated[Columns, Field(min_length=1)]
    """The columns of the true values."""
    components: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """Which components of the estimate they are, from 0."""
    time_shift: float = 0.0
    """Seconds to add to its times."""
    longest_gap: Duration | None = None
    """Seconds across which it is still interpolated. By default 10 of its longer spacings."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.components and len(set(self.components)) != len(self.values):
            raise InputError(f"expected {len(self.values)} different ones", "components")
        return self


class Term(Part):
    """scale · column + offset, less its value `difference` periods before, at each of `lags`."""

    column: Column
    """Its name, or its number from 1."""
    scale: float = 1.0
    """A factor on the column."""
    offset: float = 0.0
    """Added after scaling."""
    difference: Lag = 0
    """Subtracts the node's value so many periods before, if above 0."""
    lags: Annotated[tuple[Lag, ...], Field(min_length=1)] = (0,)
    """Periods back, each of which gives one value. By default [0]."""

    @property
    def looks_back(self) -> bool:
        return bool(self.difference or any(self.lags))


def _term(value: Any) -> Any:
    return value if isinstance(value, dict | Term) else {"column": _column(value)}


_Term = Annotated[Term, BeforeValidator(_term, json_schema_input_type=Term | int | str)]
_Terms = Annotated[
    tuple[_Term, ...], BeforeValidator(_listed, json_schema_input_type=_Term | list[_Term])
]


class Data(Timed):
    """A log: long (a row for each reading), wide (columns for each node), or a file a node."""

    node: Column | None = None
    """The column of each row's id. By default "node", or the file's name."""
    response: _Term | None = None
    """The column of a regression's d."""
    regressors: _Terms = ()
    """The columns of its u."""
    intercept: bool = False
    """Puts a regressor of 1 first."""
    values: _Terms = ()
    """The columns of a state-space model's reading. In a wide log, `{node}` is each node's name."""
    positions: _Terms = ()
    """Columns that repeat each node's position, which must then be the network's."""
    stride: Annotated[int, Field(ge=1)] | None = None
    """In a wide log with columns by number, how far on the next node's are."""
    valid: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Lower and upper bounds by column. A value outside them is missing."""
    unreadable: Literal["refuse", "drop"] = "refuse"
    """What to do with a row that has a garbled cell, or too many cells."""
    period: Duration | None = None
    """Seconds in a discrete-time step, or a lag. By default `bin`, or the times' spacing."""
    bin: Duration | None = None
    """Moves each reading to the nearest multiple of so many seconds after the first time."""
    repeats: Literal["each", "mean", "last"] = "each"
    """Which to use of a node's several readings at one time or in one bin."""
    settle: Annotated[float, Field(ge=0)] = 0.0
    """Seconds at the start that are left out of the scores."""
    truth: Truth | None = None
    """True values, to score and fit against."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values and (self.response or self.regressors or self.intercept):
            raise InputError("give values, or a response with its regressors, not both")
        if bool(self.response) != bool(self.regressors or self.intercept):
            raise InputError("a response and its regressors (or intercept = true) go together")
        if self.response and len(self.response.lags) > 1:
            raise InputError("found several; expected one for a response", "response.lags")
        if self.stride and not all(isinstance(column, int) for column in self.columns):
            raise InputError("this needs columns that are given by number", "stride")
        if self.positions and self.wide:
            raise InputError("this needs a long log, with a row for each reading", "positions")
        known = [plain(column) for column in self.columns]
        for name, (low, high) in self.valid.items():
            if plain(name) not in known:
                raise InputError(f"expected a column in use: {', '.join(known)}", f"valid.{name}")
            if high < low:
                raise InputError("expected the lower bound first", f"valid.{name}")
        return self

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.response, *self.regressors) if self.response else self.values

    @property
    def columns(self) -> list[int | str]:
        return list(dict.fromkeys(term.column for term in self.terms))

    @property
    def wide(self) -> bool:
        return bool(self.stride) or any(NODE in str(column) for column in self.columns)

    @property
    def width(self) -> int:
        """How many coefficients a regression has, or how many values a reading."""
        return sum(len(term.lags) for term in self.values or self.regressors) + self.intercept


def plain(name: object) -> str:
    """A column's name without what typing and exporting change: case, spaces, a comment mark."""
    text = unicodedata.normalize("NFKC", str(name)).strip(' \t"').lstrip("#%")
    return "_".join(text.casefold().split())

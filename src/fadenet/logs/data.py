"""The `[data]` table: where a log is, and what its columns hold."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fadenet.errors import InputError
from fadenet.logs.formats import (
    NODE,
    Column,
    Columns,
    Duration,
    Origin,
    Timed,
    as_column,
    by_path,
    listed,
    plain,
)
from fadenet.parts import Part

LONGEST_LAG = 1_000_000
_IN_A_LIST = ("column", "scale", "offset")
_OF_A_ROW = {"values", "scale", "offset", "geodetic", "power", "position_of_node"}
Lag = Annotated[int, Field(ge=0, le=LONGEST_LAG)]
Factors = Annotated[
    tuple[float, ...], BeforeValidator(listed, json_schema_input_type=float | list[float])
]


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
    return value if isinstance(value, dict | Term) else {"column": as_column(value)}


_Term = Annotated[Term, BeforeValidator(_term, json_schema_input_type=Term | int | str)]
_Terms = Annotated[
    tuple[_Term, ...], BeforeValidator(listed, json_schema_input_type=_Term | list[_Term])
]


class Series(Timed):
    """Columns with times of their own: of another `file`, or else of the log itself."""

    values: Annotated[Columns, Field(min_length=1)]
    """The columns."""
    scale: Factors = (1.0,)
    """A factor on all of them, or one for each."""
    offset: Factors = (0.0,)
    """Added after scaling."""
    time_shift: float = 0.0
    """Seconds to add to its times."""
    track: Column | None = None
    """The column that says which track a row is of. By default `data.track`."""

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        for key in ("scale", "offset"):
            if len(getattr(self, key)) not in (1, len(self.values)):
                raise InputError(f"expected one number, or {len(self.values)}", key)
        if getattr(self, "geodetic", False) and len(self.values) < 2:
            raise InputError("expected the columns of latitude and longitude first", "values")
        return self

    @property
    def terms(self) -> list[Term]:
        count = len(self.values)
        units = zip(self.values, self.scale * count, self.offset * count, strict=False)
        return [Term(column=column, scale=scale, offset=offset) for column, scale, offset in units]


class Interpolated(Series):
    """A series that is taken as linear between its rows. With `time = []`, one row holds always."""

    geodetic: bool = False
    """The values begin with latitude, longitude and any height. See `data.origin`."""
    longest_gap: Duration | None = None
    """Seconds across which it is still interpolated. By default 10 of its longer spacings."""


class Truth(Interpolated):
    """True `values` of these `components` of the estimate, by default the first ones.

    Without a `file`, they are columns of the log.
    """

    components: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """Which components of the estimate they are, from 0."""
    align: bool = False
    """It is a position in another frame: turn and shift it to fit each estimator's track best."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.components and len(set(self.components)) != len(self.values):
            raise InputError(f"expected {len(self.values)} different ones", "components")
        if self.align and len(self.values) > 3:
            raise InputError("expected a position of up to 3 values", "align")
        return self


class InputTable(Series):
    """The inputs to the motion. Each row holds from its time until the next one's."""

    increments: bool = False
    """Each row is the change since the row before, as from a wheel's encoder. It becomes a rate."""


class SettingTable(Interpolated):
    """A sensor's setting for each reading: from its own row, or else from a `file` or `where`."""

    node: Column | None = None
    """The column of each row's id, if each node has rows of its own."""
    power: float = 1.0
    """Raises the values last of all: 2 makes a variance of a deviation."""
    position_of_node: bool = False
    """The column holds a node's id, which stands for that node's position."""

    @property
    def in_row(self) -> bool:
        return not self.file and not self.where

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.position_of_node and not (self.in_row and len(self.values) == 1):
            raise InputError("expected one column of the reading's own row", "position_of_node")
        unused = self.model_dump(exclude_defaults=True).keys() - _OF_A_ROW
        if self.in_row and unused:
            raise InputError("this needs a file or where, for rows of their own", min(unused))
        return self


def _as_table(given: Any) -> Any:
    """A column or a list of them will do for a `Series`, each by its name or with its units."""
    if isinstance(given, Mapping):
        return {"values" if key == "column" else key: x for key, x in given.items()}
    if isinstance(given, Series):
        return given
    terms = [x if isinstance(x, Mapping) else {"column": x} for x in listed(given)]
    if extra := [key for term in terms for key in term if key not in _IN_A_LIST]:
        raise InputError(f"in a list, expected only: {', '.join(_IN_A_LIST)}", extra[0])
    table = {"values": [term.get("column") for term in terms]}
    for key, usual in (("scale", 1.0), ("offset", 0.0)):
        if any(key in term for term in terms):
            table[key] = [term.get(key, usual) for term in terms]
    return table


def _shortened(table: type[Series]) -> BeforeValidator:
    return BeforeValidator(
        _as_table, json_schema_input_type=table | int | str | list[int | str | Term]
    )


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
    geodetic: bool = False
    """The values begin with latitude, longitude and any height, as a satellite receiver's do."""
    origin: Origin | None = None
    """Latitude, longitude and any height. What is `geodetic` becomes metres east, north and up."""
    unit: str | None = None
    """Of length, for the figures. By default "m" with an `origin`."""
    inputs: Annotated[InputTable, _shortened(InputTable)] | None = None
    """Columns that hold the inputs to the motion, or a table with its own file and times."""
    sensor: dict[str, Annotated[SettingTable, _shortened(SettingTable)]] = Field(
        default_factory=dict
    )
    """Columns that give each reading its own `noise_variance`, `position` or other setting."""
    track: Column | None = None
    """The column of each row's tag. Every tag is then tracked by itself."""
    ids: dict[str, str | int] = Field(default_factory=dict)
    """For an id in the log, the name of its node."""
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

    @field_validator("valid", mode="before")
    @classmethod
    def _join_paths(cls, given: object) -> object:
        return by_path(given)

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        tables = {"": self, "truth.": self.truth} | {
            f"sensor.{k}.": x for k, x in self.sensor.items()
        }
        for key, table in tables.items():
            if table and table.geodetic and not self.origin:
                raise InputError(
                    "this needs data.origin, as [latitude, longitude]", f"{key}geodetic"
                )
        if self.geodetic and (len(self.values) < 2 or any(x.looks_back for x in self.values)):
            raise InputError("expected the columns of latitude and longitude first", "values")
        for key, timed in {"time": self, "inputs.time": self.inputs}.items():
            if timed and not timed.time:
                raise InputError("found none; expected a column", key)
        if self.response and (self.sensor or self.inputs):
            raise InputError("a regression has none", "sensor" if self.sensor else "inputs")
        if self.id_columns and (self.wide or self.repeats == "mean"):
            raise InputError(
                "position_of_node needs a long log, and repeats that are not averaged", "sensor"
            )
        return self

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
        """Those of a reading, and then those of the settings in its row."""
        own = (self.response, *self.regressors) if self.response else self.values
        return *own, *self.setting_terms

    @property
    def setting_terms(self) -> list[Term]:
        return [term for table in self.sensor.values() if table.in_row for term in table.terms]

    @property
    def id_columns(self) -> list[int | str]:
        return [table.values[0] for table in self.sensor.values() if table.position_of_node]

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

"""The `[sweep]` table: the keys to vary, and the values of each."""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

from fadenet.errors import InputError, join_keys, within
from fadenet.parts import Part
from fadenet.parts.numbers import as_array
from fadenet.parts.part import schema_of

MOST_POINTS, MOST_KEYS = 100_000, 16
_EXPECTED = "expected a list of numbers, or a table with low, high and count"


class Span(Part):
    """`count` values from `low` to `high`, evenly spaced (in their logarithm, with `log`)."""

    low: float
    high: float
    count: Annotated[int, Field(ge=2, le=MOST_POINTS)]
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.high <= self.low:
            raise InputError(f"found {self.high:g}; expected more than low, {self.low:g}", "high")
        if self.log and self.low <= 0:
            raise InputError(f"found {self.low:g}; with log, expected a number above 0", "low")
        return self

    def values(self) -> list[float]:
        """Rounded, so that a label is 0.3 and not 0.30000000000000004, and a count is whole."""
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, self.count)
        if not self.log:
            spaced[abs(spaced) < 1e-14 * (self.high - self.low)] = 0
        values = [float(f"{value:.14g}") for value in spaced]
        whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
        return [int(value) for value in values] if whole else values


def _is_span(table: Mapping[Any, Any]) -> bool:
    """Any other table is what TOML makes of a dotted key that has no quotes."""
    return not table or any(
        key in Span.model_fields and np.isscalar(value) for key, value in table.items()
    )


def _flattened(table: Mapping[Any, Any], outer: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and not _is_span(value):
            yield from _flattened(value, join_keys(outer, str(key)))
        else:
            yield join_keys(outer, str(key)), value


def _values(given: Any) -> list[float]:
    if isinstance(given, Mapping | Span):
        given = Span.parse(given).values()
    if isinstance(given, str) or not hasattr(given, "__len__") or getattr(given, "ndim", 1) != 1:
        raise InputError(f"found {given!r:.60}; {_EXPECTED}")
    if not 0 < len(given) <= MOST_POINTS:
        raise InputError(f"found {len(given):,} values; expected from 1 to {MOST_POINTS:,}")
    items = np.asarray(given).tolist() if hasattr(given, "ndim") else list(given)
    values = as_array(items, (1,)).tolist()
    if all(isinstance(item, numbers.Integral) and abs(int(item)) < 2**63 for item in items):
        values = [int(item) for item in items]
    distinct, counts = np.unique(values, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"found {distinct[counts.argmax()]:g} twice; expected each value once")
    return list(values)


class _Axes:
    """Marks the field that takes a `[sweep]`, and holds it as a list of values for each key."""

    def _validate(self, table: Any) -> dict[str, list[float]] | None:
        if not isinstance(table, Mapping | None):
            raise InputError(f"found {table!r:.60}; expected a table of keys and their values")
        axes = {}
        for key, given in _flattened(table or {}):
            with within(key):
                axes[key] = _values(given)
        if len(axes) > MOST_KEYS:
            raise InputError(f"found {len(axes)} keys; the limit is {MOST_KEYS}")
        if (points := math.prod(map(len, axes.values()))) > MOST_POINTS:
            raise InputError(f"found {points:,} points; the limit is {MOST_POINTS:,}")
        return axes or None

    def __get_pydantic_core_schema__(
        self, source: type, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validate)

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        listed = {"type": "array", "minItems": 1, "items": {"type": "number"}}
        options = [listed, schema_of(handler, Span), {"type": "object"}]
        return {"type": "object", "additionalProperties": {"anyOf": options}}


Sweep = Annotated[Any, _Axes()]

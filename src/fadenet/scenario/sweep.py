"""The `[sweep]` table: the keys to vary, and the values of each."""

import math
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

from fadenet.errors import InputError, join_keys, within
from fadenet.parts import Part
from fadenet.parts.numbers import as_array, as_plain
from fadenet.parts.part import schema_of

MOST_POINTS, MOST_KEYS = 100_000, 16
_LONGEST_TEXT = 60
_EXPECTED = "expected a list of values, or a table with low, high and count"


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


def are_numbers(values: Sequence[object]) -> bool:
    return all(isinstance(x, numbers.Real) and not isinstance(x, bool) for x in values)


def _plain(value: Any) -> Any:
    """As JSON would hold it."""
    if isinstance(value, Part):
        given = {key: x for key, x in value if key in value.model_fields_set}
        value = {"kind": value.kind} | given if value.kind else given
    if isinstance(value, Mapping):
        return {str(key): _plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if isinstance(value, np.ndarray | np.generic | complex):
        return as_plain(np.asarray(value))
    if isinstance(value, str | int | float | None):
        return value
    return getattr(value, "__qualname__", None) or str(value)


def text_of(value: object) -> str:
    """A value in few words, as in `median`, `0.1` or `trimmed-mean(trim=1)`."""
    plain = _plain(value)
    if isinstance(plain, dict):
        settings = ", ".join(f"{key}={text_of(x)}" for key, x in plain.items() if key != "kind")
        return f"{plain.get('kind', '')}({settings})" if settings else str(plain.get("kind", "()"))
    if isinstance(plain, list):
        return f"[{', '.join(map(text_of, plain))}]"
    if isinstance(plain, bool | None):
        return str(plain).lower()
    return plain if isinstance(plain, str) else f"{plain:g}"


def coordinate_of(values: list[Any]) -> list[Any]:
    """What results know these values by: numbers by themselves, and any others by a short text.

    Texts that are cut short, or that are alike, end in their place in the list.
    """
    if are_numbers(values):
        return values
    texts = [*map(text_of, values)]
    counts = Counter(texts)
    return [
        x if len(x) <= _LONGEST_TEXT and counts[x] == 1 else f"{x[:_LONGEST_TEXT]} #{k}"
        for k, x in enumerate(texts)
    ]


def _values(given: Any) -> list[Any]:
    if isinstance(given, Mapping | Span):
        given = Span.parse(given).values()
    if isinstance(given, str) or not hasattr(given, "__len__") or not getattr(given, "ndim", 1):
        raise InputError(f"found {given!r:.60}; {_EXPECTED}")
    if not 0 < len(given) <= MOST_POINTS:
        raise InputError(f"found {len(given):,} values; expected from 1 to {MOST_POINTS:,}")
    items = np.asarray(given).tolist() if hasattr(given, "ndim") else list(given)
    if not are_numbers(items):
        counts = Counter(repr(_plain(item)) for item in items if not callable(item))
        if twice := [text for text, count in counts.items() if count > 1]:
            raise InputError(f"found {twice[0]:.60} twice; expected each value once")
        return items
    values = as_array(items, (1,)).tolist()
    if all(isinstance(item, numbers.Integral) and abs(int(item)) < 2**63 for item in items):
        values = [int(item) for item in items]
    distinct, times = np.unique(values, return_counts=True)
    if times.max() > 1:
        raise InputError(f"found {distinct[times.argmax()]:g} twice; expected each value once")
    return list(values)


class _Axes:
    """Marks the field that takes a `[sweep]`, and holds it as a list of values for each key."""

    def _validate(self, table: Any) -> dict[str, list[Any]] | None:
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
        dump = core_schema.plain_serializer_function_ser_schema(_plain)
        return core_schema.no_info_plain_validator_function(self._validate, serialization=dump)

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        listed = {"type": "array", "minItems": 1}
        options = [listed, schema_of(handler, Span), {"type": "object"}]
        return {"type": "object", "additionalProperties": {"anyOf": options}}


Sweep = Annotated[Any, _Axes()]

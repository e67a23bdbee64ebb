"""Settings with a value at each node or link: a number, a list, a range, or a table of links."""

import contextlib
import zlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import GetJsonSchemaHandler, PlainSerializer, model_validator
from pydantic_core import CoreSchema

from fadenet.errors import InputError, within
from fadenet.parts.numbers import Numbers, Seed, as_plain, require
from fadenet.parts.part import Part, PerPlace, schema_of

Plain = Annotated[Any, PlainSerializer(as_plain)]


class Range(Part):
    """Values drawn once, uniformly between two bounds (in their logarithm, with `log`)."""

    low: float
    high: float
    log: bool = False
    each: Literal["node", "link"] = "node"
    seed: Seed = 0
    like: str | None = None
    """A name of your choice. All ranges with the same one, and seed, draw the same shares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.high < self.low:
            raise InputError(f"found {self.high:g}; expected at least low, {self.low:g}", "high")
        if self.log and self.low <= 0:
            raise InputError(f"found {self.low:g}; with log, expected a number above 0", "low")
        return self

    def draw(self, count: int, label: str) -> np.ndarray:
        """Unless they are `like` each other, the label keeps different settings independent."""
        label = label if self.like is None else f"like {self.like}"
        u = np.random.default_rng([self.seed, zlib.crc32(label.encode())]).random(count)
        return (
            self.low * (self.high / self.low) ** u
            if self.log
            else self.low + (self.high - self.low) * u
        )


class PerLink(Part):
    """Rows of sender, receiver and value. With `symmetric`, a row holds in both directions."""

    per_link: tuple[tuple[int | str, int | str, Plain], ...]
    default: Plain = None
    symmetric: bool = False


class Profile(Numbers, PerPlace):
    """Marks a field with a number at each place, for which `holds` must be true."""

    def __init__(self, expected: str, holds: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(0, 1)
        self.expected, self.holds = expected, holds

    def check(self, array: np.ndarray) -> np.ndarray:
        require(array, self.holds(array), self.expected)
        return array

    def validate(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            kind = PerLink if {"per_link", "default"} & value.keys() else Range
            value = kind.model_validate(value)
        if isinstance(value, Range):
            for bound in ("low", "high"):
                with within(bound):
                    super().validate(getattr(value, bound))
            return value
        if isinstance(value, PerLink):
            checked = self._column([x for _, _, x in value.per_link])
            rows = tuple((a, b, x) for (a, b, _), x in zip(value.per_link, checked, strict=True))
            return value.model_copy(
                update={"per_link": rows, "default": self._single(value.default, "default")}
            )
        return super().validate(value)

    def _column(self, values: list[Any]) -> list[Any]:
        """Plain numbers are checked together, unless it takes finding the row of a fault."""
        if set(map(type, values)) <= {int, float}:
            with contextlib.suppress(InputError):
                return list(super().validate(values).tolist())
        return [self._single(x, f"per_link[{k}]") for k, x in enumerate(values)]

    def _single(self, value: Any, key: str) -> Any:
        with within(key):
            checked = super().validate(value)
            if np.ndim(checked) == max(self.ranks):
                raise InputError("found a list; expected the value for one link")
            return checked

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        arrays = super().__get_pydantic_json_schema__(schema, handler)["anyOf"]
        options = [*arrays, *schema_of(handler, Range, PerLink)["anyOf"]]
        return {"anyOf": options, "$comment": self.expected}


class _Vectors(Numbers, PerPlace):
    rank = 1


Vectors = Annotated[Any, _Vectors(1, 2, complex_allowed=True)]  # one for all, or a row a node
Real = Annotated[Any, Profile("a finite number", np.isfinite)]
Positive = Annotated[Any, Profile("a number above 0", lambda x: x > 0)]
NonNegative = Annotated[Any, Profile("a number of at least 0", lambda x: x >= 0)]
Probability = Annotated[Any, Profile("a number from 0 to 1", lambda x: (x >= 0) & (x <= 1))]
Fraction = Annotated[Any, Profile("a number above 0 and at most 1", lambda x: (x > 0) & (x <= 1))]

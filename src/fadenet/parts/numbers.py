"""Numbers and arrays as people write them in a scenario."""

import numbers
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from fadenet.errors import InputError

SHAPES = ("a number", "a list of numbers", "a matrix", "a list of matrices", "lists of matrices")
LARGEST = 1e100  # so that a square is still finite


def _number(item: object, complex_allowed: bool) -> complex:
    if isinstance(item, list | tuple | np.ndarray):
        raise InputError("found rows of different lengths; expected them all alike")
    if isinstance(item, numbers.Number) and not isinstance(item, bool):
        return item  # type: ignore[return-value]
    if isinstance(item, str) and complex_allowed:
        try:
            return complex(item.replace(" ", ""))
        except ValueError:
            raise InputError(f'found {item!r}; expected a number such as 0.5 or "1+2j"') from None
    raise InputError(f"found {item!r:.60}; expected a number")


def as_array(value: Any, ranks: tuple[int, ...], complex_allowed: bool = False) -> np.ndarray:
    """A read-only copy in double precision, complex only if it has to be."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind in "iufc"):
        items = np.array(value, object)
        if not set(map(type, items.flat)) <= {int, float}:
            items = np.reshape([_number(item, complex_allowed) for item in items.flat], items.shape)
        value = items if items.dtype != object else items.astype(float)
    if np.iscomplexobj(value) and value.imag.any() and not complex_allowed:
        raise InputError("found a complex number; expected a real one")
    array = np.array(value, complex) if value.imag.any() else np.array(value.real, float)
    if array.ndim not in ranks or not array.size:
        found = SHAPES[array.ndim] if array.size and array.ndim < 5 else f"shape {array.shape}"
        raise InputError(f"found {found}; expected {' or '.join(SHAPES[rank] for rank in ranks)}")
    require(array, np.isfinite(array), "a finite number")
    require(array, abs(array) < LARGEST, f"a size under {LARGEST:g}")
    array.flags.writeable = False
    return array


def require(array: np.ndarray, holds: np.ndarray, expected: str) -> None:
    if not holds.all():
        place = np.unravel_index(np.argmin(holds), array.shape)
        where = f" at {[int(k) for k in place]}" if place else ""
        raise InputError(f"found {array[place]:g}{where}; expected {expected}")


def as_plain(value: Any) -> Any:
    """Arrays as nested lists, with complex numbers as text."""
    if isinstance(value, np.ndarray):
        if np.iscomplexobj(value):
            return np.vectorize(lambda z: str(z).strip("()"), [object])(value).tolist()
        return value.tolist()
    return (
        value.model_dump(mode="json", exclude_none=True) if hasattr(value, "model_dump") else value
    )


def json_schema(rank: int, complex_allowed: bool) -> dict[str, Any]:
    if rank:
        return {"type": "array", "minItems": 1, "items": json_schema(rank - 1, complex_allowed)}
    return {"type": ["number", "string"] if complex_allowed else "number"}


class Numbers:
    """Marks a field that takes an array of one of these ranks. A single number stays a float."""

    def __init__(self, *ranks: int, complex_allowed: bool = False) -> None:
        self.ranks, self.complex_allowed = ranks, complex_allowed

    def check(self, array: np.ndarray) -> np.ndarray:
        return array

    def validate(self, value: Any) -> Any:
        if value is None:
            return None
        array = self.check(as_array(value, self.ranks, self.complex_allowed))
        return array if array.ndim else array.item()

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(as_plain)
        return core_schema.no_info_plain_validator_function(self.validate, serialization=dump)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"anyOf": [json_schema(rank, self.complex_allowed) for rank in self.ranks]}


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise InputError(f"found {str(value).lower()}; expected a whole number")
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
Length = Annotated[float, Field(gt=0, lt=LARGEST)]
Seed = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
Vector = Annotated[Any, Numbers(1)]
Matrix = Annotated[Any, Numbers(2)]

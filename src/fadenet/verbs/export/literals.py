"""Numbers, arrays and text as C writes them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_LONGEST_TEXT = 200  # characters: C99 promises strings of only 4,095 bytes
_LINE = 94
_REALS = {4: "float", 8: "double"}


def type_name(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return _REALS[dtype.itemsize]
    return "bool" if dtype.kind == "b" else f"{dtype.name}_t"


def number(x: np.generic) -> str:
    """With the fewest digits that give back the same value of its type."""
    if x.dtype.kind != "f":
        whole = int(x.item())
        return "INT64_MIN" if whole == -(2**63) else f"{whole}{'u' if whole >= 2**63 else ''}"
    if np.isfinite(x):
        return f"{x!s}{'f' if x.itemsize == 4 else ''}"
    name = str(x).replace("inf", "INFINITY").replace("nan", "NAN")
    return name if x.itemsize == 4 else f"(double){name}"


def quoted(text: object) -> str:
    """A string literal that is safe in a comment too: all but plain characters are in octal."""
    encoded = str(text)[:_LONGEST_TEXT].encode(errors="backslashreplace")
    return '"' + re.sub(rb"[^\w .,:+-]", lambda x: b"\\%03o" % x[0][0], encoded).decode() + '"'


def initialiser(items: Iterable[str]) -> str:
    """An array's elements. C has no empty arrays, so none becomes a single 0."""
    lines: list[str] = []
    for item in [*items] or ["0"]:
        if lines and len(lines[-1]) + len(item) < _LINE:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
    lines[-1] = lines[-1].removesuffix(",")
    return "{" + (lines[0] if len(lines) == 1 else "\n    ".join(["", *lines]) + "\n") + "}"


def compact(values: np.ndarray, real: np.dtype) -> np.ndarray:
    """Flat, with reals of this type, each complex number as two, and the narrowest integers."""
    flat = np.ascontiguousarray(values).ravel()
    if flat.dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return flat.view(flat.real.dtype).astype(real)
    low, high = int(flat.min(initial=0)), int(flat.max(initial=0))
    return flat.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1)))


def constant_array(name: str, values: np.ndarray) -> str:
    elements = initialiser(map(number, values))
    return f"static const {type_name(values.dtype)} {name}[] = {elements};"


class Field(NamedTuple):
    """A member of a struct. Without a `length`, it is no array."""

    name: str
    dtype: np.dtype
    length: int | None = None

    @property
    def declaration(self) -> str:
        brackets = "" if self.length is None else f"[{self.length or 1}]"
        return f"{type_name(self.dtype)} {self.name}{brackets};"

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * (self.length or 1)

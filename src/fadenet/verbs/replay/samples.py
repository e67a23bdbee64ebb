"""Recorded readings as the samples of a model."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fadenet.engine import Table, TreeNode, tree_map
from fadenet.errors import InputError, listing
from fadenet.logs import Log
from fadenet.models import BoundModel


@dataclass
class LogReadings(TreeNode):
    """Tables with a row for each reading. What is not finite is missing."""

    values: Table
    regressors: Table | None

    @classmethod
    def of(cls, log: Log) -> "LogReadings":
        values = Table(log.rows.reshape(len(log.times) * log.values.shape[1], -1))
        return cls(
            values, None if log.regressors is None else Table(log.regressors.reshape(-1, log.width))
        )

    @classmethod
    def blank(cls, model: BoundModel, rows: int) -> "LogReadings":
        """Rows that are written to between the steps."""

        def table(width: int) -> Table:
            return Table(np.full((rows, width), np.nan, complex if model.complex else float))

        return cls(table(model.width), table(count) if (count := model.regressor_count) else None)

    def sample(self, model: BoundModel, row: int, limit: float | None = None) -> Any:
        """With a `limit`, a number beyond it is missing too."""
        arrays = self.values[row], self.regressors[row] if self.regressors else None
        if limit is not None:
            arrays = tree_map(lambda x: np.where(abs(x) <= limit, x, np.nan), arrays)
        return model.from_row(*arrays)

    def exceeds(self, row: int, limit: float) -> np.bool:
        """Whether a number of this reading is beyond the limit."""
        beyond = (abs(self.values[row]) > limit).any()
        if self.regressors is None:
            return beyond
        return beyond | (abs(self.regressors[row]) > limit).any()


def as_reals(x: np.ndarray) -> list[np.ndarray]:
    """The real and any imaginary part of an array, as terms for an `Accumulator`."""
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def from_reals(parts: np.ndarray, complex: bool) -> np.ndarray:
    if not complex:
        return parts
    joined = np.empty((*parts.shape[:-1], parts.shape[-1] // 2), np.complex128)
    joined.real, joined.imag = np.split(parts, 2, axis=-1)
    return joined


def arrival_reference(values: np.ndarray) -> np.ndarray:
    """The median over the last axis of the times of arrival that are known, or else NaN.

    Only their differences tell of the target. Counted from one of them, the time of sending is
    near 0, where the filter expects it, however long the receivers' clock has run.
    """
    known = np.isfinite(values)
    middle = np.maximum(known.sum(axis=-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(np.where(known, values, np.nan)), middle, axis=-1)[..., 0]


def split_row(rows: np.ndarray, model: BoundModel) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Views of the values, and of each setting that comes with them, along the last axis."""
    sizes = dict(getattr(model, "columns", ()))
    ends = np.cumsum([model.width - sum(sizes.values()), *sizes.values()])
    values, *settings = np.split(rows, ends[:-1], axis=-1)
    return values, dict(zip(sizes, settings, strict=True))


def require_settings(given: Mapping[str, object] | None, expected: Collection[str]) -> None:
    if not isinstance(given, Mapping) or set(given) != set(expected):
        names = listing(list(expected)) or "none"
        raise InputError(
            f"found {given!r:.60}; expected those that data.sensor names: {names}", "sensor"
        )


def as_inputs(given: ArrayLike, count: int) -> np.ndarray:
    with contextlib.suppress(TypeError, ValueError):
        if count and not np.iscomplexobj(given):
            return np.array(given, float).reshape(count)
    raise InputError(
        f"found {given!r:.60}; the motion takes {count or 'no'} real numbers", "inputs"
    )

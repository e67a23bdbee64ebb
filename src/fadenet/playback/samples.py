"""Recorded readings as the samples of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Branch, Table
from fadenet.logs import Log
from fadenet.models import Row, Tracking, Values


@dataclass
class Readings(Branch):
    """Tables with a row for each reading. What is not finite is missing."""

    values: Table
    regressors: Table | None

    @classmethod
    def of(cls, log: Log) -> "Readings":
        values = Table(log.values.reshape(-1, log.values.shape[2]))
        return cls(
            values, None if log.regressors is None else Table(log.regressors.reshape(-1, log.width))
        )

    @classmethod
    def blank(cls, sensing: Any, rows: int) -> "Readings":
        """Rows that are written to between the steps."""

        def table(width: int) -> Table:
            return Table(np.full((rows, width), np.nan, complex if sensing.complex else float))

        if isinstance(sensing, Tracking):
            return cls(table(sensing.width), None)
        return cls(table(1), table(sensing.size))

    def sample(self, row: Any, limit: Any = None) -> Row | Values:
        """With a `limit`, a number beyond it is missing too."""
        y = self.values[row]
        if self.regressors is None:
            known = np.isfinite(y) if limit is None else abs(y) <= limit
            present = known.any()
            return Values(np.where(present, np.where(known, y, np.nan), 0.0), present)
        u = self.regressors[row]
        if limit is None:
            present = np.isfinite(y[0] + u.sum())
        else:
            present = (abs(y[0]) <= limit) & (abs(u) <= limit).all()
        return Row(np.where(present, u, 0.0), np.where(present, y[0], 0.0), present)

    def exceeds(self, row: Any, limit: Any) -> Any:
        """Whether a number of this reading is beyond the limit."""
        beyond = (abs(self.values[row]) > limit).any()
        if self.regressors is None:
            return beyond
        return beyond | (abs(self.regressors[row]) > limit).any()


def as_reals(x: Any) -> list[Any]:
    """The parts of an array, as terms for a `Totals`."""
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def from_reals(parts: np.ndarray, complex: bool) -> np.ndarray:
    if not complex:
        return parts
    joined = np.empty((*parts.shape[:-1], parts.shape[-1] // 2), np.complex128)
    joined.real, joined.imag = np.split(parts, 2, axis=-1)
    return joined

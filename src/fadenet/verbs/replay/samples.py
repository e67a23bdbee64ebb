"""Recorded readings as the samples of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Table, TreeNode, tree_map
from fadenet.logs import Log
from fadenet.models import BoundModel


@dataclass
class LogReadings(TreeNode):
    """Tables with a row for each reading. What is not finite is missing."""

    values: Table
    regressors: Table | None

    @classmethod
    def of(cls, log: Log) -> "LogReadings":
        values = Table(log.values.reshape(-1, log.values.shape[2]))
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

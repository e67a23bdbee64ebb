"""What a single run hands out, where there are no other runs to sum over."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fadenet.engine.array import asarray, unwrap
from fadenet.engine.region import Region
from fadenet.engine.storage import View, indices
from fadenet.engine.table import Accumulator
from fadenet.engine.trace import current, dtype_of


class Output(Accumulator):
    """Rows that one lane writes with plain stores, in the precision of its arithmetic.

    A row's new terms replace the old ones, unless it is `summing`. Only in double precision is its
    memory that of an `Accumulator`, which a `Session` can show.
    """

    def __init__(self, rows: int, width: int, summing: bool = False) -> None:
        super().__init__(rows, width)
        self._summing = summing

    def signature(self) -> Hashable:
        return super().signature(), self._summing

    def add(self, row: Any, *terms: np.ndarray | float) -> None:
        region = Region(current().addresses[id(self)], dtype_of("f"))
        position = unwrap(row) * self.shape[1]
        for term in map(asarray, terms):
            view = View.whole(region, term.shape, position)
            for index in np.ndindex(term.shape) if term.unrolled else indices(term.shape):
                x = term.at(index)
                view.put(index, view.at(index) + x if self._summing else x)
            position = position + term.size

"""Where a kernel finds a program's tables, and leaves its totals."""

import math

import numpy as np

from fadenet.engine.array import kind_of
from fadenet.engine.kernel import Program, buffers
from fadenet.engine.region import aligned, padded
from fadenet.engine.table import Accumulator, Table
from fadenet.engine.trace import dtype_of

_WORTH_BORROWING = 1 << 20  # bytes


class Layout:
    """The tables packed behind a list of offsets. With `borrow`, large ones stay where they are."""

    def __init__(self, program: Program, precision: str, borrow: bool = False) -> None:
        self._precision, self.offsets, self.totals_bytes = (
            precision,
            dict[Table | Accumulator, int](),
            0,
        )
        found = buffers(program)
        table_bytes, borrowed = 8 * len(found), []
        for buffer in dict.fromkeys(found):
            if isinstance(buffer, Accumulator):
                self.offsets[buffer] = padded(self.totals_bytes)
                self.totals_bytes = self.offsets[buffer] + 8 * math.prod(buffer.shape)
                continue
            rows, dtype = buffer.stored, self._dtype(buffer)
            usable = rows.flags.c_contiguous and rows.flags.aligned and rows.dtype == dtype
            if borrow and usable and rows.nbytes > _WORTH_BORROWING:
                borrowed.append(buffer)
            else:
                self.offsets[buffer] = padded(table_bytes)
                table_bytes = self.offsets[buffer] + rows.size * dtype.itemsize
        self.tables = aligned(table_bytes)
        for buffer in self.offsets:
            if isinstance(buffer, Table):
                self.rows(buffer)[...] = buffer.stored
        self.offsets.update({t: t.stored.ctypes.data - self.tables.ctypes.data for t in borrowed})
        self.tables[: 8 * len(found)].view(np.int64)[:] = [self.offsets[buffer] for buffer in found]

    def _dtype(self, table: Table) -> np.dtype:
        return dtype_of(kind_of(table.stored.dtype), self._precision)

    def rows(self, table: Table) -> np.ndarray:
        """The copy of a table that the kernel reads."""
        return np.ndarray(table.stored.shape, self._dtype(table), self.tables, self.offsets[table])

    def unpack(self, totals: np.ndarray) -> dict[Accumulator, np.ndarray]:
        return {
            buffer: np.ndarray(buffer.shape, float, totals, offset)
            for buffer, offset in self.offsets.items()
            if isinstance(buffer, Accumulator)
        }

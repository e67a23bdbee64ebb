"""What goes into a program and what comes out: tables that all runs share, and sums over runs."""

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from fadenet.engine import cuda
from fadenet.engine.array import Array, asarray, kind_of, sparse, unroll, unwrap
from fadenet.engine.flow import INDEX, count
from fadenet.engine.region import Region
from fadenet.engine.scalar import lower, select
from fadenet.engine.storage import View, is_small
from fadenet.engine.trace import CONTEXT, I32, current, dtype_of, tracing
from fadenet.engine.tree import tree_map

T = TypeVar("T")
_GROUP = 8  # sums that are reduced together


class Table:
    """Rows of numbers that compiled code reads at run time: changing them compiles nothing.

    With `skip_zeros`, the entries that are zero in every row are compiled in, and cost nothing.
    """

    def __init__(self, values: Any, skip_zeros: bool = False) -> None:
        self.values = np.asarray(values)
        self.uniform = len(self.values) == 1 or (
            len(self.values) > 1 and not self.values.strides[0]
        )
        self.stored = self.values[:1] if self.uniform else self.values
        small = self.stored[:1].size <= 64
        self.pattern: Any = self.stored.any(axis=0) if skip_zeros and small else None

    @classmethod
    def constant(cls, value: Any, skip_zeros: bool = False) -> "Table":
        """A table that gives the same value for any row."""
        return cls(np.asarray(value)[None], skip_zeros)

    def signature(self) -> Hashable:
        pattern = None if self.pattern is None else self.pattern.tobytes()
        return self.values.shape[1:], kind_of(self.values.dtype), self.uniform, pattern

    def __getitem__(self, row: Any) -> Any:
        if not tracing():
            return self.values[0 if self.uniform else row].copy()
        shape, kind = self.values.shape[1:], kind_of(self.values.dtype)
        region = Region(current().addresses[id(self)], dtype_of(kind), shared=True)
        view = View.whole(region, shape, 0 if self.uniform else unwrap(row) * int(np.prod(shape)))
        if not is_small(shape):
            return Array(shape, kind, view)
        dense = unroll(shape, kind, view.at)
        return dense if self.pattern is None else sparse(dense, self.pattern)


class Cycle(Table):
    """A table with a row for each step, which repeats after the last."""

    def signature(self) -> Hashable:
        return super().signature(), len(self.stored)

    def __getitem__(self, step: Any) -> Any:
        return super().__getitem__(0 if self.uniform else step % len(self.values))


def pick(tree: T, row: Any) -> T:
    """The tree with each table replaced by one of its rows."""
    picked: T = tree_map(lambda leaf: leaf[row] if isinstance(leaf, Table) else leaf, tree)
    return picked


def as_arrays(tree: T) -> T:
    """The tree with each table replaced by its rows, or by its one row if they are all alike."""
    arrays: T = tree_map(lambda leaf: leaf.stored if isinstance(leaf, Table) else leaf, tree)
    return arrays


class Accumulator:
    """Rows of real sums over all runs, in double precision."""

    def __init__(self, rows: int, width: int) -> None:
        self.shape = rows, width

    def signature(self) -> Hashable:
        return self.shape[1]

    def add(self, row: Any, *terms: Any) -> None:
        """Add this run's terms, which are real scalars and arrays, side by side to a row."""
        if not tracing():
            CONTEXT.get().totals[id(self)][row] += np.concatenate([np.ravel(x) for x in terms])
            return
        position = unwrap(row) * self.shape[1]
        waiting: list[Any] = []
        for term in map(asarray, terms):
            if term.unrolled:
                waiting += term.source.ravel().tolist()
                continue
            self._add(position, waiting)
            position = position + len(waiting)
            flat = term if term.ndim == 1 else term.reshape(-1)
            groups = flat.size // _GROUP
            for group in count(0, groups):
                start = group * _GROUP
                self._add(position + start, [flat.at((start + k,)) for k in range(_GROUP)])
            position = position + groups * _GROUP
            waiting = [flat.at((k,)) for k in range(groups * _GROUP, flat.size)]
        self._add(position, waiting)

    def _add(self, position: Any, scalars: list[Any]) -> None:
        trace = current()
        for start in range(0, len(scalars), _GROUP):
            # Adding −0 changes nothing, so LLVM can turn the choice into a masked addition.
            masked = [select(trace.active, x, -0.0) for x in scalars[start : start + _GROUP]]
            operands = [lower(x, dtype_of("f"), wide=True) for x in masked]
            pointer = trace.offset(
                trace.addresses[id(self)], lower(position + start, INDEX), ir.DoubleType()
            )
            (cuda.add_over_warp if trace.target.gpu else _add_over_lanes)(pointer, operands)


def _add_over_lanes(pointer: Any, operands: list[Any]) -> None:
    """Add each operand's sum over the lanes to consecutive doubles."""
    builder, count = current().builder, len(operands)

    def shuffle(a: Any, b: Any, chosen: range) -> Any:
        mask = ir.Constant(ir.VectorType(I32, len(chosen)), list(chosen))
        return builder.shuffle_vector(a, b, mask)

    def add_neighbours(a: Any, b: Any, length: int) -> Any:
        return builder.fadd(*(shuffle(a, b, range(first, length, 2)) for first in (0, 1)))

    def fold_halves(a: Any) -> Any:
        half = a.type.count // 2
        return builder.fadd(shuffle(a, a, range(half)), shuffle(a, a, range(half, 2 * half)))

    if current().target.lanes == 1:
        sums = ir.Constant(ir.VectorType(operands[0].type, count), None)
        for k, operand in enumerate(operands):
            sums = builder.insert_element(sums, operand, I32(k))
    else:  # a transposing tree of additions costs far less than one reduction an operand
        padded = 1 << (count - 1).bit_length()
        vectors = operands + [ir.Constant(operands[0].type, None)] * (padded - count)
        while vectors[0].type.count > max(padded, _GROUP):
            vectors = [fold_halves(vector) for vector in vectors]
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            joined = 2 * vectors[0].type.count
            if joined // 2 < padded and vectors[0].type.count * len(vectors) == padded:
                vectors = [shuffle(a, b, range(joined)) for a, b in pairs]
            else:
                vectors = [add_neighbours(a, b, joined) for a, b in pairs]
        (sums,) = vectors
        while sums.type.count > padded:
            sums = add_neighbours(sums, sums, sums.type.count)
        sums = shuffle(sums, sums, range(count))
    doubles = ir.VectorType(ir.DoubleType(), count)
    before = builder.load(pointer, align=8, typ=doubles)
    builder.store(builder.fadd(before, builder.fpext(sums, doubles)), pointer, align=8)

"""What goes into a program and what comes out: tables that all runs share, and sums over runs."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike

from fadenet.engine import cuda
from fadenet.engine.array import Array, asarray, convert, kind_of, sparse, unroll, unwrap
from fadenet.engine.assembly import native_lanes
from fadenet.engine.flow import INDEX, count
from fadenet.engine.region import Region
from fadenet.engine.scalar import Value, lower, select
from fadenet.engine.storage import View, is_small
from fadenet.engine.trace import CONTEXT, I32, current, dtype_of, tracing
from fadenet.engine.tree import tree_map

T = TypeVar("T")
_DOUBLE, _AHEAD = ir.DoubleType(), 256  # numbers by which a prefetch leads
_GROUP = 8  # sums that are reduced together


class Table:
    """Rows of numbers that compiled code reads at run time: changing them compiles nothing.

    With `skip_zeros`, the entries that are zero in every row are compiled in, and cost nothing.
    With `skip_ones`, so is a table whose every row is the number 1.
    """

    def __init__(self, values: Any, skip_zeros: bool = False, skip_ones: bool = False) -> None:
        self.values = np.asarray(values)
        self.uniform = len(self.values) == 1 or (
            len(self.values) > 1 and not self.values.strides[0]
        )
        self.stored = self.values[:1] if self.uniform else self.values
        self.is_one = skip_ones and self.stored.ndim == 1 and bool((self.stored == 1).all())
        small = self.stored[:1].size <= 64
        self.pattern: Any = self.stored.any(axis=0) if skip_zeros and small else None

    @classmethod
    def constant(cls, value: ArrayLike, skip_zeros: bool = False) -> "Table":
        """A table that gives the same value for any row."""
        return cls(np.asarray(value)[None], skip_zeros)

    def signature(self) -> Hashable:
        pattern = None if self.pattern is None else self.pattern.tobytes()
        return self.values.shape[1:], kind_of(self.values.dtype), self.uniform, pattern, self.is_one

    def __getitem__(self, row: Any) -> Any:
        if not tracing():
            return self.values[0 if self.uniform else row].copy()
        shape, kind = self.values.shape[1:], kind_of(self.values.dtype)
        if self.is_one:
            return asarray(self.stored[0])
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
    """Rows of real sums over all runs, in double precision. `by_run` allows `add_to_own_row`."""

    def __init__(self, rows: int, width: int, by_run: bool = False) -> None:
        self.shape, self._by_run = (rows, width), by_run

    def signature(self) -> Hashable:
        return self.shape if self._by_run else self.shape[1]

    def add(self, row: Any, *terms: Any) -> None:
        """Add this run's terms, which are real scalars and arrays, side by side to a row."""
        if not tracing():
            CONTEXT.get().totals[id(self)][row] += np.concatenate([np.ravel(x) for x in terms])
            return
        position = unwrap(row) * self.shape[1]
        self._prefetch(position)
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

    def add_to_own_row(self, *terms: Any) -> None:
        """Add real numbers to the row whose number is the run's, modulo the number of rows."""
        assert self._by_run
        if not tracing():
            self.add(int(CONTEXT.get().run) % self.shape[0], *terms)
            return
        trace, builder = current(), current().builder
        rows = builder.urem(trace.run.ir, lower(self.shape[0], INDEX, wide=True))
        columns = _in_active_lanes([convert(unwrap(term), "f") for term in terms])
        vectors = [rows, *(lower(x, np.dtype(float), wide=True) for x in columns)]
        for lane in count(0, trace.target.lanes):
            wide = trace.target.lanes > 1
            row, *values = (builder.extract_element(x, lane.ir) if wide else x for x in vectors)
            for k, value in enumerate(values):
                place = lower(Value(row, INDEX) * self.shape[1] + k, INDEX)
                cell = trace.offset(trace.addresses[id(self)], place, _DOUBLE)
                if trace.target.gpu:
                    builder.atomic_rmw("fadd", cell, value, "monotonic")
                else:
                    builder.store(builder.fadd(builder.load(cell, typ=_DOUBLE), value), cell)

    def _prefetch(self, position: Any) -> None:
        """Rows mostly come in order, and too many of them to stay in the cache."""
        trace = current()
        if trace.target.gpu or trace.target.lanes == 1 or not isinstance(position, Value):
            return
        for ahead in range(_AHEAD, _AHEAD + min(self.shape[1], 32), 8):
            place = lower(position + ahead, INDEX)
            address = trace.builder.gep(trace.addresses[id(self)], [place], source_etype=_DOUBLE)
            trace.call("llvm.prefetch.p0", ir.VoidType(), address, I32(1), I32(3), I32(1))

    def _add(self, position: Any, scalars: list[Any]) -> None:
        trace = current()
        group = _GROUP if trace.target.lanes == 1 else native_lanes()
        scalars = _in_active_lanes(scalars)
        for start in range(0, len(scalars), group):
            operands = [lower(x, dtype_of("f"), wide=True) for x in scalars[start : start + group]]
            pointer = trace.offset(
                trace.addresses[id(self)], lower(position + start, INDEX), ir.DoubleType()
            )
            (cuda.add_over_warp if trace.target.gpu else _add_over_lanes)(pointer, operands)


def _in_active_lanes(scalars: list[Any]) -> list[Any]:
    """With −0 in the lanes that only pad a block. Adding that changes nothing, as LLVM knows."""
    return [select(current().active, x, -0.0) for x in scalars]


def _add_over_lanes(pointer: ir.Value, operands: list[ir.Value]) -> None:
    """Add each operand's sum over the lanes to consecutive doubles.

    A transposing tree of additions costs far less than one reduction an operand. It works on the
    processor's own vectors, and begins with the cheap shuffles that stay within 128 bits.
    """
    builder, count, lanes = current().builder, len(operands), current().target.lanes

    def shuffle(a: ir.Value, b: ir.Value, chosen: Sequence[int]) -> ir.Value:
        mask = ir.Constant(ir.VectorType(I32, len(chosen)), list(chosen))
        return builder.shuffle_vector(a, b, mask)

    def fold_halves(a: ir.Value) -> ir.Value:
        half = a.type.count // 2
        return builder.fadd(shuffle(a, a, range(half)), shuffle(a, a, range(half, 2 * half)))

    def merge(a: ir.Value, b: ir.Value, stride: int) -> ir.Value:
        """Each lane adds the one `stride` away: in a, or in b if its number has that bit."""
        own = [k + width * bool(k & stride) for k in range(width)]
        return builder.fadd(shuffle(a, b, own), shuffle(a, b, [k ^ stride for k in own]))

    if lanes == 1:
        sums = ir.Constant(ir.VectorType(operands[0].type, count), None)
        for k, operand in enumerate(operands):
            sums = builder.insert_element(sums, operand, I32(k))
    else:
        width, stride, vectors = native_lanes(), 1, operands
        while vectors[0].type.count > width:
            vectors = [fold_halves(vector) for vector in vectors]
        while len(vectors) > 1:
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors, stride = [merge(a, b, stride) for a, b in pairs], 2 * stride
        (sums,) = vectors
        while sums.type.count > stride:
            sums = fold_halves(sums)
        sums = shuffle(sums, sums, range(count))
    doubles = ir.VectorType(ir.DoubleType(), count)
    before = builder.load(pointer, align=8, typ=doubles)
    builder.store(builder.fadd(before, builder.fpext(sums, doubles)), pointer, align=8)

"""What a program remembers in each run, and the loops that update it. Traced or not."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fadenet.engine import flow
from fadenet.engine.array import Array, asarray, convert, unroll, unwrap, wrap
from fadenet.engine.region import Cell, Region, Registers
from fadenet.engine.scalar import Scalar, Value
from fadenet.engine.storage import View, is_small
from fadenet.engine.trace import TraceError, current, dtype_of, tracing
from fadenet.engine.tree import leaves, tree_map


def loop(start: Any, stop: Any) -> Iterator[Any]:
    """Like `range`. Traced, its body is compiled once, so it must not `break`."""
    if not tracing():
        yield from range(start, stop)
        return
    for k in flow.count(unwrap(start), unwrap(stop)):
        yield wrap(k, "i")


def when(condition: Any, rarely: bool = False) -> Iterator[None]:
    """`for _ in when(c):` is `if c:`. Its body runs in all lanes if c holds in any.

    If that is `rarely`, the code around it gets the registers.
    """
    return flow.branch(unwrap(condition), rarely)


def repeat(pending: Callable[[], Any]) -> Iterator[None]:
    """A loop that runs once, and again, in all lanes, while `pending()` holds in any."""
    return flow.repeat(lambda: unwrap(pending()))


def choose(condition: Any, a: Any, b: Any) -> Any:
    """`np.where` on trees."""
    if not isinstance(condition, Array):
        return a if condition else b
    return tree_map(lambda x, y: x if x is y else np.where(condition, x, y), a, b)


class _Field:
    """The memory for one array in each row of a state."""

    def __init__(self, first: Array, rows: int | None, kept: bool, in_place: bool) -> None:
        self.shape, self.kind, self.size = first.shape, first.kind, first.size
        self._borrowed = getattr(first.source, "row", None) if in_place else None
        if self._borrowed is not None:
            self.region: Region = first.source.region
        elif rows is None and is_small(first.shape):
            self.region = Registers(first.size, first.dtype, kept)
        else:
            self.region = Region.allocate((rows or 1) * first.size, first.dtype)

    def view(self, row: Any) -> View:
        row = unwrap(row) if self._borrowed is None else self._borrowed
        view = View.whole(self.region, self.shape, row * self.size)
        view.row = row
        return view

    def load(self, row: Any) -> Array:
        if is_small(self.shape):
            return unroll(self.shape, self.kind, self.view(row).at)
        return Array(self.shape, self.kind, self.view(row))

    def accept(self, value: Array, written: list[Region]) -> Array:
        """The value, in a form that writing to these regions cannot disturb."""
        if value.shape != self.shape or "bifc".index(value.kind) > "bifc".index(self.kind):
            raise TraceError(
                f"a part of the state that began as {self.region.dtype} of shape {self.shape} "
                f"cannot become {value.dtype} of shape {value.shape}; have `start` give it so"
            )
        if value.unrolled:
            return value if is_small(value.shape) else value.in_memory()
        reads = value.source.reads.items()
        safe = all(r not in written or (r is self.region and aligned) for r, aligned in reads)
        return value if safe else value.copy()

    def store(self, row: Any, value: Array) -> None:
        source, view = value.source, self.view(row)
        if isinstance(source, View) and source.region is self.region and source.row is view.row:
            source.require_fresh()
            return  # it is there already
        view.fill(lambda index: convert(value.at(index), self.kind))
        self.region.overwritten()
        if not value.unrolled and self.region in source.reads and value.scope is current().scope:
            value.source = self.view(row)  # what it was computed from has just been replaced


class State:
    """What a run remembers about each node or link: rows that each hold a tree of arrays.

    `state[k] = tree` stores a row and `state[k]` reads it, where k may be a loop's counter. The
    first tree that is stored sets the shapes and types of all.
    """

    def __init__(self, rows: int | None, kept: bool = True, in_place: bool = False) -> None:
        self._layout = rows, kept, in_place
        self._fields: Any = None
        self._untraced: dict[int, Any] = {}

    def __getitem__(self, row: Any) -> Any:
        if not tracing():
            return tree_map(_copy, self._untraced[row])
        return tree_map(lambda field: field.load(row), self._fields)

    def __setitem__(self, row: Any, tree: Any) -> None:
        self.store(row, tree)

    def stacked(self) -> Any:
        """All rows, along a new first axis."""
        count = self._layout[0] or 1
        if not tracing():
            return tree_map(
                lambda *rows: np.stack(rows), *(self._untraced[k] for k in range(count))
            )

        def whole(field: _Field) -> Array:
            view = View.whole(field.region, shape := (count, *field.shape))
            return (
                unroll(shape, field.kind, view.at)
                if is_small(shape)
                else Array(shape, field.kind, view)
            )

        return tree_map(whole, self._fields)

    def store(self, row: Any, tree: Any, unchanged: Any = None) -> None:
        """Arrays that are the very ones in `unchanged`, as read from this row, are left there."""
        if not tracing():
            self._untraced[row] = tree_map(_copy, tree)
            return
        if self._fields is None:  # who starts from 0 or 1 seldom means an integer
            firsts = tree_map(lambda x: asarray(float(x) if type(x) is int else x), tree)
            self._fields = tree_map(lambda first: _Field(first, *self._layout), firsts)
        pairs: list[tuple[_Field, Any]] = []
        tree_map(lambda field, value: pairs.append((field, value)), self._fields, tree)
        if unchanged is not None:
            pairs = [x for x, old in zip(pairs, leaves(unchanged), strict=True) if x[1] is not old]
        written = [field.region for field, _ in pairs]
        for field, value in [(field, field.accept(asarray(x), written)) for field, x in pairs]:
            field.store(row, value)

    def regions(self) -> Any:
        """Where its arrays lie, as a tree like those that it holds."""
        return tree_map(lambda field: field.region, self._fields)


def refreshed(tree: Any, stored: Any) -> Any:
    """A tree that was just stored, with what that disturbed, or only computed, read back."""

    def at_hand(a: Any) -> bool:
        return isinstance(a, Array) and (
            a.unrolled or (isinstance(a.source, View) and a.source.fresh)
        )

    return tree_map(lambda a, back: a if at_hand(a) else back, tree, stored)


def _copy(x: Any) -> Any:
    return np.array(x)[()]


class Variable:
    """One tree that a loop updates. If `kept`, it also lasts from one step to the next.

    With `in_place`, large arrays that come from a `State` are not copied, but may change there.
    """

    def __init__(self, first: Any = None, kept: bool = False, in_place: bool = False) -> None:
        self._state = State(None, kept, in_place)
        if first is not None:
            self.value = first

    @property
    def value(self) -> Any:
        return self._state[0]

    @value.setter
    def value(self, tree: Any) -> None:
        self._state[0] = tree

    def regions(self) -> Any:
        return self._state.regions()


class Sum:
    """A real number that loops add to. What all runs add alike takes no vector register."""

    def __init__(self) -> None:
        self._alike, self._own = Cell(dtype_of("f"), 0.0, "shared"), Cell(dtype_of("f"), 0.0)

    def add(self, term: Any) -> None:
        x = convert(unwrap(term), "f")
        cell = self._own if isinstance(x, Value) and x.wide else self._alike
        cell.set(cell.get() + x)

    @property
    def value(self) -> Any:
        return wrap(self._alike.get() + self._own.get(), "f")


def columnwise(function: Callable[..., Any], count: int, *arrays: Any) -> Any:
    """Stack function(k, column k of each array) along a last axis, for k from 0 to count − 1."""
    if not tracing():
        results = [function(k, *(a[..., k] for a in arrays)) for k in range(count)]
        return tree_map(lambda *columns: np.stack(columns, axis=-1), *results)
    sources = [asarray(a).in_memory() for a in arrays]

    def column(a: Array, k: Any) -> Array:
        return unroll(a.shape[:-1], a.kind, lambda index: a.at((*index, k)))

    def store(k: Any, result: Any) -> Array:
        result = asarray(result)
        view = View.whole(
            Region.allocate(result.size * count, result.dtype), (*result.shape, count)
        )
        for index in np.ndindex(result.shape):
            view.put((*index, k), result.at(index))
        return Array(view.offsets.shape, result.kind, view)

    for k in flow.count(0, count):
        results = function(wrap(k, "i"), *(column(a, k) for a in sources))
        stacked = tree_map(functools.partial(store, k), results)
    return tree_map(lambda a: unroll(a.shape, a.kind, a.at) if is_small(a.shape) else a, stacked)


def may_be_nonzero(x: Any) -> np.ndarray:
    """False for each element that is known to be 0 before anything runs."""
    if not isinstance(x, Array):
        return np.asarray(x != 0)
    if not x.unrolled:
        return np.ones(x.shape, bool)
    return np.reshape([isinstance(cell, Scalar) or cell != 0 for cell in x.source.flat], x.shape)


def once(compute: Callable[[], Any], *inputs: Any) -> Any:
    """compute(), which depends only on these arrays. LLVM would not notice a repeated loop."""
    if not tracing():
        return compute()
    trace = current()
    identities = [
        item for a in map(asarray, inputs) for item in (a.source.flat if a.unrolled else [a])
    ]
    known = trace.computed.setdefault((compute.__code__, *map(id, identities)), [])
    for scope, result, _ in known:
        if trace.scope[: len(scope)] == scope:
            return result
    known.append((trace.scope, result := compute(), identities))  # kept, so that their ids last
    return result

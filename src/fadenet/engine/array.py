"""The traced array, which NumPy's functions dispatch to."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fadenet.engine.aliases import Alias
from fadenet.engine.complex import Complex
from fadenet.engine.protocol import LISTENER, Traced, dispatch
from fadenet.engine.region import Region
from fadenet.engine.scalar import ZERO, Scalar, cast
from fadenet.engine.storage import MOST_UNROLLED, Formula, Index, Shape, View, is_small
from fadenet.engine.trace import TraceError, current, dtype_of, tracing
from fadenet.engine.tree import tree_map

MOST_FUSED = 24


class Array(Traced):
    """What a NumPy array is during a trace: one array in each run, as a recipe for its elements.

    Its `source` is one of three. A small array is `unrolled`: an object array of scalars, which end
    up in registers. A large one is a `View` of memory, or a `Formula` of the index that is computed
    only where it is used. `at(index)` gives an element of any of them. `kind` is one of NumPy's
    letters b, i, f and c; the trace decides the precision.
    """

    def __init__(self, shape: Shape, kind: str, source: Any) -> None:
        self.shape, self.kind = shape, kind
        self.source = source
        self.scope = current().scope if tracing() else None  # the loops that it was made in
        self.alias: Alias | None = None
        self.views: list[Any] = []
        if not self.unrolled:
            current().has_large_arrays = True

    dtype = property(lambda self: dtype_of(self.kind))
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    unrolled = property(lambda self: isinstance(self.source, np.ndarray))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """What `isinstance` and `np.isscalar` go by. A user's code finds NumPy's own type."""
        if not LISTENER.get():
            return Array
        return np.ndarray if self.shape else dtype_of(self.kind, "float64").type

    def at(self, index: Index) -> Any:
        return self.source[index] if self.unrolled else self.source.at(index)

    def cells(self) -> np.ndarray:
        return self.source if self.unrolled else unroll(self.shape, self.kind, self.at).source

    def in_memory(self) -> "Array":
        if isinstance(self.source, View):
            return self
        if (values := self.constant()) is not None:
            return Array(self.shape, self.kind, View.whole(Region.constant(values), self.shape))
        if self.unrolled:
            return self._scattered()
        stored = evaluate(self.shape, self.kind, self.at)
        if self.scope is stored.scope:
            self.source = stored.source  # later uses need not compute it again
        return stored

    def _scattered(self) -> "Array":
        """Unrolled elements in memory. Many zeros, as a Jacobian has, are written by a loop."""
        cells = dict(np.ndenumerate(self.source))
        others = {i: x for i, x in cells.items() if isinstance(x, Scalar) or x != 0}
        if len(cells) - len(others) <= MOST_UNROLLED:
            return evaluate(self.shape, self.kind, self.at, looped=False)
        stored = evaluate(self.shape, self.kind, lambda _: ZERO)
        for index, x in others.items():
            stored.source.put(index, x)
        return stored

    def constant(self) -> np.ndarray | None:
        """The elements, if they are unrolled and known before it runs."""
        known = self.unrolled and not any(isinstance(x, Scalar) for x in self.source.flat)
        return self.source.astype(self.dtype, order="C") if known else None

    def __len__(self) -> int:
        return len(np.empty(self.shape, bool))

    def __iter__(self) -> Iterator["Array"]:
        return (self[k] for k in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self.shape}>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """An object array of traced scalars, which lets `np.array([x[0], x[1]])` work."""
        if self.kind == "b" or dtype not in (None, np.dtype(object)):  # as objects, 2·True is True
            dispatch(np.ndarray.__array__, self)
        if listener := LISTENER.get():
            listener.made_objects = True
        cells = unroll(self.shape, self.kind, lambda index: self[index] if index else self).source
        cells.flags.writeable = bool(copy)  # or NumPy would write through to this array
        return np.asarray(cells)


def kind_of(dtype: np.dtype) -> str:
    return "i" if dtype.kind == "u" else dtype.kind


def common_kind(*arrays: Array) -> str:
    return max((array.kind for array in arrays), key="bifc".index)


def convert(x: Any, kind: str) -> Any:
    """A scalar as an element of an array of this kind. A complex array may hold real scalars."""
    return x if isinstance(x, Complex) else cast(x, dtype_of("f" if kind == "c" else kind))


def wrap(x: Any, kind: str) -> Any:
    """A scalar as callers of the engine see it."""
    return unroll((), kind, lambda _: x) if isinstance(x, Scalar) else x


def unwrap(x: Any) -> Any:
    return x.at(()) if isinstance(x, Array) else x


def asarray(x: Any) -> Array:
    if isinstance(x, Array):
        return x
    if isinstance(x, list | tuple) and x:
        return rearrange(lambda *items: np.stack(items), *x)
    values = np.asarray(x)
    if values.dtype == object and (values.ndim or isinstance(values[()], Array)):
        return asarray(values.tolist())
    if values.dtype.kind not in "biufc":
        raise TraceError(f"expected numbers, found {x!r}")
    kind = kind_of(values.dtype)
    values = values.astype(dtype_of(kind))

    def element(index: Index) -> Any:
        return Complex(values[index].real, values[index].imag) if kind == "c" else values[index]

    if is_small(values.shape):
        return unroll(values.shape, kind, element)
    if (values == values.flat[0]).all():
        return Array(values.shape, kind, Formula(lambda _: element((0,) * values.ndim), 0, {}))
    return Array(values.shape, kind, View.whole(Region.constant(values), values.shape))


def detached(tree: Any) -> Any:
    """Arrays with the same elements, which a user's code may change in place."""

    def detach(x: Any) -> Any:
        if not isinstance(x, Array):
            return x.copy() if isinstance(x, np.ndarray) else x
        twin = Array(x.shape, x.kind, x.source)
        twin.scope = x.scope
        return twin

    return tree_map(detach, tree)


def vector(x: Any) -> Any:
    """A number, a list or an array as a vector of floats, traced or not."""
    array = asarray(x)
    if array.ndim > 1:
        raise TraceError(f"found shape {array.shape}; expected a number or a vector")
    array = array.astype(float).reshape(-1)
    return array if tracing() or (values := array.constant()) is None else values


def unroll(shape: Shape, kind: str, element: Callable[[Index], Any]) -> Array:
    cells = np.empty(shape, object)
    for index in np.ndindex(shape):
        cells[index] = element(index)
    return Array(shape, kind, cells)


def evaluate(
    shape: Shape, kind: str, element: Callable[[Index], Any], looped: bool = True
) -> Array:
    """Compute every element now, into new memory."""
    view = View.whole(Region.allocate(math.prod(shape), dtype_of(kind)), shape)
    with current().setting("unrolling", current().unrolling or not looped):
        view.fill(element)
    return Array(shape, kind, view)


def stretched(index: Index, shape: Shape) -> Index:
    """Where an index falls in an array that is broadcast from this shape."""
    last = index[len(index) - len(shape) :]
    return tuple(i if n > 1 else 0 for i, n in zip(last, shape, strict=True))


def elementwise(function: Callable[..., Any], kind: str, *operands: Any) -> Array:
    """A function of scalars, on operands that broadcast.

    A large result is only a formula, so that a chain of operations becomes one loop. An operand is
    stored first if its own formula has grown long, or would be computed again for each repeat.
    """
    arrays = [asarray(x) for x in operands]
    shape = np.broadcast_shapes(*(a.shape for a in arrays))

    def element(index: Index) -> Any:
        return function(*(a.at(stretched(index, a.shape)) for a in arrays))

    if is_small(shape):
        return unroll(shape, kind, element)
    reads: dict[Region, bool] = {}
    for k, a in enumerate(arrays):
        if a.size == 1:
            arrays[k] = unroll(a.shape, a.kind, a.at)
            continue
        if a.unrolled or (a.source.cost and a.shape != shape) or a.source.cost > MOST_FUSED:
            a = a.in_memory()
        arrays[k] = Array(a.shape, a.kind, a.source)  # unaffected if `a` later changes in place
        for region, aligned in a.source.reads.items():
            reads[region] = reads.get(region, True) and aligned and a.shape == shape
    cost = 1 + sum(a.source.cost for a in arrays if not a.unrolled)
    return Array(shape, kind, Formula(element, cost, reads))


def rearrange(function: Callable[..., Any], *operands: Any) -> Array:
    """Apply a NumPy function that only moves elements about, or fills in zeros."""
    arrays = [asarray(x) for x in operands]
    result = _moved(function, arrays)
    if len(arrays) == 1:
        alias = Alias.of(arrays[0])
        if np.may_share_memory(places := function(alias.places), alias.places):
            alias._replace(places=places).bind(result)
    return result


def _few_of_a_formula(a: Array, chosen: np.ndarray) -> bool:
    """As a triangle is. With one lane, looking them up would keep the loop from vectorising."""
    few = chosen.ndim == 1 and a.ndim == 2 and 3 * chosen.size < 2 * a.size
    return few and isinstance(a.source, Formula) and current().target.lanes > 1


def _gathered(a: Array, chosen: np.ndarray) -> Array:
    """The elements at these flat positions. The others are never computed."""
    source = a.source
    axes = [
        View.whole(Region.constant(x.astype(np.int64)), x.shape)
        for x in np.unravel_index(chosen, a.shape)
    ]
    formula = Formula(
        lambda index: source.at(tuple(axis.at(index) for axis in axes)),
        source.cost + 1,
        dict.fromkeys(source.reads, False),
    )
    return Array(chosen.shape, a.kind, formula)


def _moved(function: Callable[..., Any], arrays: list[Array]) -> Array:
    """NumPy does the moving itself, on arrays that number the elements, and we follow."""
    kind = common_kind(*arrays)
    arrays = [a if a.kind == kind else a.astype(dtype_of(kind)) for a in arrays]
    starts = np.cumsum([1] + [a.size for a in arrays])  # number the elements; 0 stands for a zero
    numbers = [
        start + np.arange(a.size).reshape(a.shape) for start, a in zip(starts, arrays, strict=False)
    ]
    moved = np.asarray(function(*(n.copy() for n in numbers)))
    padded = not moved.all()
    if not is_small(moved.shape):
        if len(arrays) == 1 and not padded and _few_of_a_formula(arrays[0], moved):
            return _gathered(arrays[0], moved - 1)
        if len(arrays) == 1 and not padded:
            stored = arrays[0].in_memory().source
            view = View(stored.region, stored.offsets.ravel()[moved - 1], stored.start)
            view.version, view.loops = stored.version, stored.loops
            return Array(moved.shape, kind, view)
        region = Region.allocate(int(starts[-1]), dtype_of(kind))
        region.store(0, 0)
        for a, offsets in zip(arrays, numbers, strict=True):
            with current().setting("unrolling", a.unrolled):
                View(region, offsets).fill(a.at)
        return Array(moved.shape, kind, View(region, moved))
    if len(arrays) == 1 and arrays[0].unrolled and not padded and moved.ndim:
        return Array(moved.shape, kind, function(arrays[0].source))

    def element(index: Index) -> Any:
        if not moved[index]:
            return convert(0, kind)
        k = int(np.searchsorted(starts, moved[index], side="right")) - 1
        return arrays[k].at(np.unravel_index(moved[index] - starts[k], arrays[k].shape))

    return unroll(moved.shape, kind, element)


def sparse(dense: Array, pattern: np.ndarray) -> Array:
    """The array with structural zeros wherever the pattern is false."""
    return unroll(dense.shape, dense.kind, lambda i: dense.at(i) if pattern[i] else ZERO)

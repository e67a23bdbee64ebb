"""The traced array, which NumPy's functions dispatch to."""

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fadenet.engine.aliases import Alias, rebind
from fadenet.engine.complex import Complex, parts
from fadenet.engine.region import Region
from fadenet.engine.scalar import ZERO, Scalar, cast, operate
from fadenet.engine.storage import Formula, Index, Shape, View, is_small
from fadenet.engine.trace import TraceError, current, dtype_of, tracing
from fadenet.engine.tree import tree_map

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # `functions` and `linalg` fill this in
MOST_FUSED = 24
_METHODS = (
    "sum prod mean max min any all dot trace conj conjugate clip cumsum ravel squeeze diagonal"
)


class Array(NDArrayOperatorsMixin):
    """An array in each run. It gives NumPy's answer or an error."""

    def __init__(self, shape: Shape, kind: str, source: Any) -> None:
        self.shape, self.kind = shape, kind
        self.source = source  # an object array of scalars, a View or a Formula
        self.scope = current().scope if tracing() else None
        self.alias: Alias | None = None
        self.views: list[Any] = []
        if not self.unrolled:
            current().has_large_arrays = True

    dtype = property(lambda self: dtype_of(self.kind))
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    unrolled = property(lambda self: isinstance(self.source, np.ndarray))
    T = property(np.transpose)
    real = property(np.real)
    imag = property(np.imag)

    def at(self, index: Index) -> Any:
        return self.source[index] if self.unrolled else self.source.at(index)

    def cells(self) -> np.ndarray:
        return self.source if self.unrolled else unroll(self.shape, self.kind, self.at).source

    def in_memory(self) -> "Array":
        if isinstance(self.source, View):
            return self
        stored = evaluate(self.shape, self.kind, self.at, looped=not self.unrolled)
        if not self.unrolled and self.scope is stored.scope:
            self.source = stored.source  # later uses need not compute it again
        return stored

    def copy(self) -> "Array":
        if self.unrolled:
            return Array(self.shape, self.kind, self.source)
        return evaluate(self.shape, self.kind, self.at)

    def astype(self, dtype: Any) -> "Array":
        kind = kind_of(np.dtype(dtype))
        if kind == "i" and np.dtype(dtype) != np.int64:
            raise TraceError(f"{np.dtype(dtype)} is not available here; use int, and % to wrap")
        if self.kind == "c" and kind != "c":
            raise TraceError("this would discard the imaginary part; take .real")
        return elementwise(lambda x: convert(x, kind), kind, self)

    def reshape(self, *shape: Any) -> "Array":
        return rearrange(lambda a: a.reshape(*shape), self)

    def __getitem__(self, key: Any) -> "Array":
        _require_fixed(key)
        return rearrange(lambda a: a[key], self)

    def __setitem__(self, key: Any, value: Any) -> None:
        _require_fixed(key)
        if asarray(value).kind == "c" and self.kind != "c":
            raise TraceError("a real array cannot hold complex values; start from a complex one")
        value = asarray(value).astype(self.dtype)
        whole = key is ... and value.shape == self.shape
        new = value if whole else _overwritten(self, key, value)
        if self.alias:
            self.alias.write(new, _overwritten)
        else:
            rebind(self, new)

    def __len__(self) -> int:
        return len(np.empty(self.shape, bool))

    def __iter__(self) -> Iterator["Array"]:
        return (self[k] for k in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        # NumPy calls methods named after ufuncs on the elements of an object array.
        if name in _METHODS.split() or isinstance(getattr(np, name, None), np.ufunc):
            return functools.partial(getattr(np, name), self)
        raise AttributeError(f"traced arrays have no .{name}; use the NumPy function")

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self.shape}>"

    def __bool__(self) -> bool:
        raise TraceError("`if`, `and`, `or`, `min` and `max` cannot see a traced value; "
                         "use np.where, &, |, np.minimum or np.maximum")  # fmt: skip

    def _no_number(self) -> Any:
        raise TraceError(
            "a traced value is no Python number and fits in no ordinary array; use NumPy's "
            "functions in place of math's, and np.zeros_like or np.stack in place of np.zeros"
        )

    __float__ = __int__ = __complex__ = __index__ = _no_number

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """Let `np.array([x[0], x[1]])` work, except near what is wrong on object arrays."""
        names = sys._getframe(1).f_code.co_names
        unsafe = self.kind in "bc" or {"nan_to_num", "real", "imag"}.intersection(names)
        if unsafe or dtype not in (None, object):
            raise TraceError("an ordinary array cannot hold these traced values; "
                             "use np.stack, np.zeros_like or .copy()")  # fmt: skip
        cells = unroll(self.shape, self.kind, lambda index: self[index]).cells()
        cells.flags.writeable = bool(copy)  # or NumPy would write through to this array
        return cells

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", [None])
        if method != "__call__" or options or ufunc.nout != 1:
            raise TraceError(f"only plain calls of np.{ufunc.__name__} can be compiled")
        result = FUNCTIONS[ufunc](*inputs) if ufunc in FUNCTIONS else _apply(ufunc, *inputs)
        if out is None or out.shape == ():  # NumPy's scalars do not change in place either
            return result
        if not isinstance(out, Array):
            raise TraceError("an ordinary array cannot change by a traced one; write a = a + b")
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        if function not in FUNCTIONS:
            raise TraceError(f"{name} cannot be compiled; build it from simpler functions")
        try:
            return FUNCTIONS[function](*args, **options)
        except TypeError as error:
            raise TraceError(f"{name} cannot be compiled with these arguments ({error})") from None


def _require_fixed(key: Any) -> None:
    if any(isinstance(part, Array) for part in (key if isinstance(key, tuple) else [key])):
        raise TraceError('an index must not be traced; use np.where or np.take(…, mode="clip")')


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
    if values.dtype == object and values.ndim:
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
    constant = array.unrolled and not any(isinstance(cell, Scalar) for cell in array.source)
    return array.source.astype(float) if constant and not tracing() else array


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


def _stretched(index: Index, shape: Shape) -> Index:
    """Where an index falls in an array that is broadcast from this shape."""
    return tuple(
        i if n > 1 else 0 for i, n in zip(index[len(index) - len(shape) :], shape, strict=True)
    )


def elementwise(function: Callable[..., Any], kind: str, *operands: Any) -> Array:
    arrays = [asarray(x) for x in operands]
    shape = np.broadcast_shapes(*(a.shape for a in arrays))

    def element(index: Index) -> Any:
        return function(*(a.at(_stretched(index, a.shape)) for a in arrays))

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


def _apply(ufunc: np.ufunc, *inputs: Any) -> Array:
    arrays = [asarray(x) for x in inputs]
    *accepted, result = map(kind_of, ufunc.resolve_dtypes((*(a.dtype for a in arrays), None)))
    keeps_real = ufunc in (np.add, np.subtract, np.multiply, np.divide, np.power)

    def function(*scalars: Any) -> Any:
        operands = [convert(x, kind) for x, kind in zip(scalars, accepted, strict=True)]
        if "c" in accepted and not keeps_real:
            operands = [Complex(*parts(x)) for x in operands]
        return operate(ufunc, *operands)

    return elementwise(function, result, *arrays)


def _overwritten(array: Array, key: Any, value: Array) -> Array:
    def assigned(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        whole[key] = part
        return whole

    return rearrange(assigned, array, value)


def rearrange(function: Callable[..., Any], *operands: Any) -> Array:
    """Apply a NumPy function that only moves elements about, or fills in zeros."""
    arrays = [asarray(x) for x in operands]
    result = _moved(function, arrays)
    if len(arrays) == 1:
        alias = Alias.of(arrays[0])
        if np.may_share_memory(places := function(alias.places), alias.places):
            alias._replace(places=places).bind(result)
    return result


def _moved(function: Callable[..., Any], arrays: list[Array]) -> Array:
    kind = common_kind(*arrays)
    arrays = [a if a.kind == kind else a.astype(dtype_of(kind)) for a in arrays]
    starts = np.cumsum([1] + [a.size for a in arrays])  # number the elements; 0 stands for a zero
    numbers = [
        start + np.arange(a.size).reshape(a.shape) for start, a in zip(starts, arrays, strict=False)
    ]
    moved = np.asarray(function(*(n.copy() for n in numbers)))
    padded = not moved.all()
    if not is_small(moved.shape):
        if len(arrays) == 1 and not padded:
            stored = arrays[0].in_memory().source
            result = Array(
                moved.shape,
                kind,
                View(stored.region, stored.offsets.ravel()[moved - 1], stored.start),
            )
            result.source.version, result.source.loops = stored.version, stored.loops
            return result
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
    return unroll(
        dense.shape, dense.kind, lambda index: dense.at(index) if pattern[index] else ZERO
    )

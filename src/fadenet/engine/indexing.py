"""Reading and writing elements at indices that may be traced."""

import math
import operator
from typing import Any

import numpy as np

from fadenet.engine.aliases import rebind
from fadenet.engine.array import Array, asarray, evaluate, rearrange, unroll
from fadenet.engine.flow import count
from fadenet.engine.functions import failed
from fadenet.engine.protocol import FUNCTIONS, Traced
from fadenet.engine.scalar import select
from fadenet.engine.selection import Selection
from fadenet.engine.storage import Index, differentiating, indices, is_small
from fadenet.engine.trace import TraceError, tracing


def _gather(a: Array, chosen: Array, axis: int = 0) -> Array:
    """`np.take`, for traced indices that are in range."""
    last, shape = axis + chosen.ndim, a.shape[:axis] + chosen.shape + a.shape[axis + 1 :]
    choosing = a.unrolled and differentiating() and not (tracing() and a.constant() is not None)
    a = a if choosing else a.in_memory()
    if chosen.unrolled and chosen.ndim and not is_small(shape):
        chosen = chosen.in_memory()

    def element(i: Index) -> Any:
        wanted = chosen.at(i[axis:last])
        found = a.at((*i[:axis], 0 if choosing else wanted, *i[last:]))
        for k in range(1, a.shape[axis]) if choosing else ():
            found = select(wanted == k, a.at((*i[:axis], k, *i[last:])), found)
        return found

    return (unroll if is_small(shape) else evaluate)(shape, a.kind, element)


def _scatter(a: Array, positions: Array, values: Any) -> Array:
    """A copy of a vector with values put at traced positions, which are in range, in order."""
    if differentiating():
        for position, value in zip(positions, values, strict=True):
            a = asarray(np.where(np.arange(len(a)) == position, value, a))
        return a
    a = evaluate(a.shape, a.kind, a.at, looped=not a.unrolled)
    positions, values = positions.in_memory(), values.in_memory()
    for k in indices(positions.shape):
        a.source.put((positions.at(k),), values.at(k))
    return unroll(a.shape, a.kind, a.at) if is_small(a.shape) else a


def _holds_traced(part: Any) -> bool:
    if type(part) is np.ndarray:
        return bool(part.dtype == object)
    nested = type(part) in (list, tuple)
    return any(map(_holds_traced, part)) if nested else isinstance(part, Traced)


def _locate(a: Array, key: tuple[Any, ...]) -> tuple[Any, Any]:
    """Where a[key] lies in the flat array, and where an index is out of range.

    NumPy lays the result out: each traced index is replaced by the numbers of its own elements.
    """
    widths = [
        1 if _holds_traced(x) else np.ndim(x) if np.asarray(x).dtype == bool else int(x is not None)
        for x in key
    ]
    shape, fixed, traced, axis = list(a.shape), list(key), {}, 0
    for k, part in enumerate(key):
        if _holds_traced(part):
            if isinstance(part, Selection) or (part := asarray(part)).kind != "i":
                raise TraceError("traced indices must be integers, or one mask on the first axes")
            traced[axis], shape[axis] = part.ravel(), part.size
            fixed[k] = np.arange(part.size).reshape(part.shape)
        axis += a.ndim - sum(widths) + 1 if part is ... else widths[k]
    position, outside = 0, False
    for axis, grid in enumerate(np.indices(shape, sparse=True)):
        along, length = np.broadcast_to(grid, shape)[tuple(fixed)], a.shape[axis]
        if axis in traced:
            outside = outside | ((traced[axis] < -length) | (traced[axis] >= length))[along]
            along = np.clip(traced[axis] + length * (traced[axis] < 0), 0, length - 1)[along]
        position = position + along * math.prod(a.shape[axis + 1 :])
    return position, outside


def _mask_in(key: tuple[Any, ...]) -> Array | None:
    rest_whole = all(x is ... or (type(x) is slice and x == slice(None)) for x in key[1:])
    return key[0] if isinstance(key[0], Array) and key[0].kind == "b" and rest_whole else None


def _get(a: Any, key: Any) -> Any:
    if not _holds_traced(key):
        return rearrange(lambda x: x[key], a)
    key = key if type(key) is tuple else (key,)
    if (mask := _mask_in(key)) is not None:
        return Selection.of(a, mask)
    position, outside = _locate(a, key)
    return failed(outside, _gather(a.ravel(), position))


def _overwritten(array: Array, key: Any, value: Array) -> Array:
    def assigned(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        whole[key] = part
        return whole

    return rearrange(assigned, array, value)


def _set(a: Array, key: Any, value: Any) -> None:
    value = value if isinstance(value, Selection) else asarray(value)
    if value.kind == "c" and a.kind != "c":
        raise TraceError("a real array cannot hold complex values; start from a complex one")
    value = value.astype(a.dtype)
    if not _holds_traced(key):
        new = value if key is ... and value.shape == a.shape else _overwritten(a, key, value)
    elif (mask := _mask_in(key := key if type(key) is tuple else (key,))) is not None:
        new = Selection.of(a, mask).replaced(value).reshape(a.shape).copy()
    else:
        position, outside = _locate(a, key)
        new = _scatter(a.ravel(), position.ravel(), np.broadcast_to(value, position.shape).ravel())
        new = failed(outside.any(), new.reshape(a.shape))
    if a.alias:
        a.alias.write(new, _overwritten)
    else:
        rebind(a, new)


def _take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    if not _holds_traced(indices):
        return rearrange(lambda x: np.take(x, indices, axis, mode=mode), a)  # type: ignore[call-overload]
    a = asarray(a) if axis is not None else asarray(a).ravel()
    axis, indices = range(a.ndim)[axis or 0], asarray(indices)
    if indices.kind != "i" or mode not in ("raise", "wrap", "clip"):
        raise TraceError('np.take needs integer indices, and the mode "raise", "wrap" or "clip"')
    if mode == "raise":
        return a[(*[slice(None)] * axis, indices)]
    length = a.shape[axis]
    return _gather(a, indices % length if mode == "wrap" else indices.clip(0, length - 1), axis)


def _take_along_axis(a: Any, indices: Any, axis: int = -1) -> Any:
    key = list(np.indices(np.shape(a), sparse=True))
    key[axis] = indices
    return asarray(a)[tuple(key)]


def tally(values: Any, length: int) -> Any:
    """How often each of 0 … length − 1 occurs among integers, which are clipped to that range."""
    clipped = np.clip(values, 0, length - 1)
    if not isinstance(values, Array):
        return np.bincount(clipped, minlength=length)
    counts, clipped = evaluate((length,), "i", lambda _: 0), clipped.in_memory()
    for k in count(0, len(values)):
        position = clipped.at((k,))
        counts.source.put((position,), counts.at((position,)) + 1)
    return counts


FUNCTIONS |= {
    operator.getitem: _get,
    operator.setitem: _set,
    np.take: _take,
    np.take_along_axis: _take_along_axis,
    np.fill_diagonal: lambda a, val: _set(a, np.diag_indices(min(a.shape), a.ndim), val),
}

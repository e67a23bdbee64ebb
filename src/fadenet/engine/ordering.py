"""Sorting, and what rests on the order of elements. NaN comes last, and ties keep their order."""

import functools
import math
from typing import Any

import numpy as np

from fadenet.engine.array import Array, asarray
from fadenet.engine.functions import failed
from fadenet.engine.linalg import Workspace
from fadenet.engine.protocol import FUNCTIONS
from fadenet.engine.reductions import axes_of, count, skipping_nan
from fadenet.engine.scalar import select
from fadenet.engine.storage import is_small
from fadenet.engine.trace import TraceError


def _before(x: Any, y: Any) -> Any:
    return (x < y) | ((x == x) & (y != y))


def _stages(n: int) -> np.ndarray:
    """Batcher's merge exchange (Knuth's algorithm 5.2.2M), as rows of (p, r, d, pairs).

    A stage orders the elements i and i + d for each of the `pairs` numbers i with i & p = r. The
    pairs are the same whatever the values, so all lanes sort at once, in n·log²n steps.
    """
    powers, stages = [1 << k for k in reversed(range(max(n - 1, 0).bit_length()))], []
    for p in powers:
        for r, d in [(0, p), *((p, q - p) for q in powers if q > p)]:
            stages.append((p, r, d, np.count_nonzero(np.arange(n - d) & p == r)))
    return np.array(stages, int).reshape(-1, 4)


def _sort(arg: bool, a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """The sorted elements or, with `arg`, their indices."""
    if a.kind == "c":
        raise TraceError("complex numbers have no order here; sort by abs or .real")
    a, axis = (a.ravel(), -1) if axis is None else (np.swapaxes(a, axis, -1), axis)
    rows, n, small = math.prod(a.shape[:-1]), a.shape[-1], is_small(a.shape)
    if n < 2:
        return np.swapaxes(np.zeros_like(a, int) if arg else a.copy(), axis, -1)
    keys, stages = Workspace.of(a.reshape(rows, n), a.kind, small), _stages(n)
    places = [Workspace((rows, n), "i", lambda i: i[1], small)] if arg else []
    table = stages.__getitem__ if small else asarray(stages).in_memory().at
    for row in keys.span(0, rows):
        for stage in keys.span(0, len(stages)):
            p, r, d, pairs = (table((stage, k)) for k in range(4))
            for pair in keys.span(0, pairs):
                i = pair + (pair & -p) + r
                low, high = (row, i), (row, i + d)
                swap = _before(keys[high], keys[low])
                for order in places:
                    swap |= ~_before(keys[low], keys[high]) & (order[high] < order[low])
                for work in (keys, *places):
                    x, y = work[low], work[high]
                    work[low], work[high] = select(swap, y, x), select(swap, x, y)
    return np.swapaxes((places[0] if arg else keys).array.reshape(a.shape), axis, -1)


def _extreme_at(extreme: Any, a: Array, axis: int | None = None, *, keepdims: bool = False) -> Any:
    shape = [n if k in axes_of(a, axis) else 1 for k, n in enumerate(a.shape)]
    places = np.arange(math.prod(shape)).reshape(shape)
    found = (a == extreme(a, axis, keepdims=True)) | (a != a)
    return np.where(found, places, a.size).min(axis, keepdims=keepdims)


def _quantile(a: Any, q: Any, axis: Any = None, *, keepdims: Any = False, where: Any = None) -> Any:
    """By linear interpolation, as is NumPy's default. With `where`, of those elements alone."""
    a, axes = asarray(a) * 1.0, axes_of(asarray(a), axis)
    if np.ndim(q):
        return np.stack([_quantile(a, one, axis, keepdims=keepdims, where=where) for one in q])
    rows = np.moveaxis(a if where is None else np.where(where, a, np.nan), axes, range(len(axes)))
    ordered = np.sort(rows.reshape(-1, *rows.shape[len(axes) :]), axis=0)
    place = q * np.maximum(count(a, axis, False, where) - 1, 0)
    others = np.indices(ordered.shape[1:], sparse=True) if np.ndim(place) else ()
    low, high = (ordered[(f(place).astype(int), *others)] for f in (np.floor, np.ceil))
    between = (1 - place % 1) * low + place % 1 * high  # which would round a tie, and make NaN of ∞
    broken = np.any(a != a, axis, where=where) | (q < 0) | (q > 1)
    result = failed(broken, np.where(low == high, low, between))
    return np.expand_dims(result, tuple(axes)) if keepdims else result


def _search(a: Any, v: Any, side: str = "left") -> Any:
    """By halving, for all values at once."""
    a, v = asarray(a), asarray(v)
    place = np.zeros_like(v, int)
    for step in reversed(range(len(a).bit_length())):
        further = place + (1 << step)
        x = np.take(a, further - 1, mode="clip")
        passed = {"left": _before(x, v), "right": ~_before(v, x)}[side]
        place = np.where(passed & (further <= len(a)), further, place)
    return place


def _interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = asarray(x), asarray(xp), asarray(fp) * 1.0
    k = np.clip(_search(xp, x, "right") - 1, 0, max(len(xp) - 2, 0))
    x0, x1, f0, f1 = (np.take(y, k + step, mode="clip") for y in (xp, fp) for step in (0, 1))
    inside = np.where(x == xp[-1], fp[-1], f0 + (f1 - f0) / (x1 - x0) * (x - x0))
    ends = [fp[0] if left is None else left, fp[-1] if right is None else right]
    return np.select([x < xp[0], x > xp[-1]], ends, inside)


FUNCTIONS |= {
    np.sort: functools.partial(_sort, False),
    np.argsort: functools.partial(_sort, True),
    np.partition: lambda a, kth, axis=-1: np.sort(a, axis),
    np.argpartition: lambda a, kth, axis=-1: np.argsort(a, axis),
    np.argmax: functools.partial(_extreme_at, np.max),
    np.argmin: functools.partial(_extreme_at, np.min),
    np.quantile: _quantile,
    np.percentile: lambda a, q, *args, **more: _quantile(a, np.divide(q, 100), *args, **more),
    np.median: lambda a, *args, **options: _quantile(a, 0.5, *args, **options),
    np.searchsorted: _search,
    np.interp: _interpolate,
}
for _name in ("quantile", "percentile", "median"):
    FUNCTIONS[getattr(np, f"nan{_name}")] = skipping_nan(FUNCTIONS[getattr(np, _name)])

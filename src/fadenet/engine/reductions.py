"""Sums, extremes and moments along axes, and the products that sum."""

import functools
import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fadenet.engine import flow
from fadenet.engine.array import Array, asarray, common_kind, convert, evaluate, stretched, unroll
from fadenet.engine.functions import failed
from fadenet.engine.protocol import FUNCTIONS
from fadenet.engine.region import Cell
from fadenet.engine.scalar import operate, select
from fadenet.engine.storage import Formula, Index, Shape, indices, is_small
from fadenet.engine.tiles import tiled
from fadenet.engine.trace import TraceError, current, dtype_of

_ON_FLAGS = {np.logical_or: np.bitwise_or, np.logical_and: np.bitwise_and}
_ALONG = {np.add: "sum", np.multiply: "prod", np.maximum: "max amax", np.minimum: "min amin"}
_ALONG |= {np.logical_or: "any", np.logical_and: "all"}
_MOST_FUSED_TERMS = 4  # of a large product that is computed where it is used
_CHAINS = 4
_IN_ANY_ORDER = (np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp)


def _unrolls(shape: Shape, inner: Shape) -> bool:
    return is_small(shape) and is_small(inner) and is_small(shape + inner, most=256)


def _combined(ufunc: Any, terms: list[Any], alone: bool) -> Any:
    """One long sum `alone` would wait on each addition, so it goes in several chains."""
    chains = min(len(terms) // 4, _CHAINS) if alone and ufunc is np.add and len(terms) >= 8 else 1
    combine = functools.partial(operate, ufunc)
    return functools.reduce(
        combine, [functools.reduce(combine, terms[k::chains]) for k in range(chains)]
    )


def _in_chains(kind: str, length: int, term: Callable[[Any], Any]) -> Any:
    """The same by a loop. With one lane, LLVM does that itself."""
    turns, totals = length // _CHAINS, [Cell(dtype_of(kind), 0) for _ in range(_CHAINS)]
    for turn in flow.count(0, turns):
        for k, total in enumerate(totals):
            total.set(operate(np.add, total.get(), term(turn * _CHAINS + k)))
    rest = map(term, range(turns * _CHAINS, length))
    return _combined(np.add, [*(total.get() for total in totals), *rest], alone=False)


def _fold(
    ufunc: Any, kind: str, shape: Shape, inner: Shape, term: Callable[..., Any], unrolled: bool
) -> Array:
    """An array whose every element combines term(its index, j) over all indices j of `inner`."""

    def together(wanted: list[Index]) -> list[Any]:
        if unrolled:
            terms = [
                [term(i, j) for j in np.ndindex(inner)] or [convert(ufunc.identity, kind)]
                for i in wanted
            ]
            return [_combined(ufunc, row, alone=len(terms) == 1) for row in terms]
        if len(wanted) == len(inner) == 1 and ufunc is np.add and current().target.lanes > 1:
            return [_in_chains(kind, inner[0], lambda j: term(wanted[0], (j,)))]
        firsts = [
            term(i, (0,) * len(inner)) if ufunc.identity is None else ufunc.identity for i in wanted
        ]
        totals = [Cell(dtype_of(kind), first) for first in firsts]
        # A sum in any order can vectorise. Functions made of many operations need theirs.
        flags = ("contract", "reassoc") if ufunc in (np.add, np.multiply) else current().flags
        for j in indices(inner):
            for total, addend in zip(totals, [term(i, j) for i in wanted], strict=True):
                with current().setting("flags", flags):
                    total.set(operate(ufunc, total.get(), addend))
        return [total.get() for total in totals]

    if not is_small(shape):
        if current().target.lanes > 1:  # with one lane, LLVM vectorises the inner loop instead
            return tiled(shape, kind, together)
        return evaluate(shape, kind, lambda index: together([index])[0])
    results = iter(together(list(np.ndindex(shape))))
    return unroll(shape, kind, lambda _: next(results))


def axes_of(a: Any, axis: Any) -> list[int]:
    return sorted(normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim))


def _prepared(ufunc: Any, a: Any) -> tuple[Any, Array, str]:
    """The operation on scalars that a reduction repeats, its operand, and the result's kind."""
    if ufunc in _ON_FLAGS:
        return _ON_FLAGS[ufunc], asarray(a).astype(bool), "b"
    if ufunc not in _IN_ANY_ORDER:
        raise TraceError(f"np.{ufunc.__name__} cannot be compiled along an axis; write a loop")
    return ufunc, (a := asarray(a)), ufunc.reduce(np.ones(1, a.dtype)).dtype.kind


def _reduce(ufunc: Any, a: Any, axis: Any, *, keepdims: bool = False, where: Any = None) -> Any:
    ufunc, a, kind = _prepared(ufunc, a)
    if where is not None and ufunc.identity is None:  # fill in what can never be the extreme
        sign = 1 if ufunc in (np.minimum, np.fmin) else -1
        never = sign * np.inf if kind == "f" else a.max() if sign > 0 else a.min()
        result = _reduce(ufunc, np.where(where, a, never), axis, keepdims=keepdims)
        return failed(count(a, axis, keepdims, where) == 0, result)
    if where is not None:
        a = asarray(np.where(where, a, convert(ufunc.identity, kind)))
    axes = axes_of(a, axis)
    others = [k for k in range(a.ndim) if k not in axes]
    order = np.argsort(others + axes)
    shape, inner = (tuple(a.shape[k] for k in chosen) for chosen in (others, axes))
    if a.unrolled and not _unrolls(shape, inner):
        a = a.in_memory()

    def term(i: Index, j: Index) -> Any:
        return convert(a.at(tuple((i + j)[k] for k in order)), kind)

    result = _fold(ufunc, kind, shape, inner, term, _unrolls(shape, inner))
    return np.expand_dims(result, tuple(axes)) if keepdims else result


def _accumulate(ufunc: Any, a: Any, axis: int | None = 0) -> Any:
    ufunc, a, kind = _prepared(ufunc, a)
    if axis is None:
        a, axis = a if a.ndim == 1 else a.ravel(), -1
    a = a.astype(dtype_of(kind))
    if a.unrolled:
        step = np.frompyfunc(functools.partial(operate, ufunc), 2, 1)
        return Array(a.shape, kind, step.accumulate(a.source, axis))
    if axes_of(a, axis) != [a.ndim - 1]:
        return _accumulate(ufunc, a.swapaxes(axis, -1), -1).swapaxes(axis, -1)
    total, anew = Cell(a.dtype, ufunc.identity or 0), a.ndim > 1 or ufunc.identity is None

    def running(index: Index) -> Any:
        x = a.at(index)
        total.set(select(anew and index[-1] == 0, x, operate(ufunc, total.get(), x)))
        return total.get()

    return evaluate(a.shape, kind, running)


def count(a: Array, axis: Any, keepdims: bool, where: Any) -> Any:
    """How many elements a reduction takes in."""
    if where is None:
        return math.prod(a.shape[k] for k in axes_of(a, axis))
    return np.sum(np.ones_like(a, bool) & where, axis, keepdims=keepdims)


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Any:
    total = _reduce(np.add, a, axis, keepdims=keepdims, where=where)
    return total / count(asarray(a), axis, keepdims, where)


def _variance(
    a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False, where: Any = None
) -> Any:
    deviations = a - _mean(a, axis, keepdims=True, where=where)
    squares = (deviations * np.conj(deviations)).real
    total = _reduce(np.add, squares, axis, keepdims=keepdims, where=where)
    return total / np.maximum(count(squares, axis, keepdims, where) - ddof, 0)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = asarray(a)
    weights = np.ones_like(a, float) if weights is None else asarray(weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise TraceError(f"weights of shape {weights.shape} do not fit shape {a.shape}")
        weights = np.expand_dims(weights, tuple(set(range(a.ndim)) - {axis % a.ndim}))
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _einsum(subscripts: str, *operands: Any, optimize: object = False) -> Array:
    """Every product goes through here. Digits stand for the axes that "..." covers."""
    arrays = [asarray(x) for x in operands]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(name for name in inputs if name.isalpha() and inputs.count(name) == 1)
        output = "..." + "".join(once)
    labels, sizes, batch = inputs.split(","), dict[str, int](), ""
    for k, (names, a) in enumerate(zip(labels, arrays, strict=True)):
        leading = string.digits[: max(a.ndim - len(names) + 3, 0)][::-1] if "..." in names else ""
        labels[k], batch = names.replace("...", leading), max(batch, leading, key=len)
        for name, size in zip(labels[k], a.shape, strict=True):
            if size != 1 and sizes.get(name, 1) not in (1, size):
                raise TraceError(f"shapes {[a.shape for a in arrays]} do not fit in a product")
            sizes[name] = sizes.get(name, 1) if size == 1 else size
    output = output.replace("...", batch)
    summed = "".join(name for name in sizes if name not in output)
    shape, inner = (tuple(sizes[name] for name in names) for names in (output, summed))
    kind = common_kind(*arrays)
    # Operands in memory have no zeros to skip, and a loop over them compiles far sooner.
    looping = not is_small(shape + inner) and not all(a.unrolled for a in arrays)
    unrolled = _unrolls(shape, inner) and not looping
    if not unrolled:  # what is read more than once is computed once
        arrays = [
            a.in_memory()
            if a.unrolled or (len(set(names)) < len(sizes) and not is_small(shape))
            else a
            for names, a in zip(labels, arrays, strict=True)
        ]

    def term(i: Index, j: Index) -> Any:
        place = dict(zip(output + summed, i + j, strict=True))
        factors = (
            a.at(stretched(tuple(place[n] for n in names), a.shape))
            for names, a in zip(labels, arrays, strict=True)
        )
        return functools.reduce(
            functools.partial(operate, np.multiply), (convert(x, kind) for x in factors)
        )

    if not is_small(shape) and 0 < math.prod(inner) <= _MOST_FUSED_TERMS:
        views = [a.source for a in arrays]
        arrays = [Array(a.shape, a.kind, a.source) for a in arrays]  # as they are now
        return Array(
            shape,
            kind,
            Formula(
                lambda i: _combined(np.add, [term(i, j) for j in np.ndindex(inner)], False),
                math.prod(inner) * (1 + sum(view.cost for view in views)),
                {region: False for view in views for region in view.reads},
            ),
        )
    return _fold(np.add, kind, shape, inner, term, unrolled)


def _matmul(a: Any, b: Any) -> Array:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise TraceError(f"shapes {[a.shape, b.shape]} do not fit in a product")
    row, column = "i" if a.ndim > 1 else "", "k" if b.ndim > 1 else ""
    return _einsum(f"...{row}j,...j{column}->...{row}{column}", a, b)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = asarray(a), asarray(b)
    np.tensordot(np.zeros(a.shape), np.zeros(b.shape), axes)  # NumPy checks the shapes
    left, right = list(string.ascii_lowercase[: a.ndim]), list(string.ascii_uppercase[: b.ndim])
    ours, theirs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    for i, j in zip(np.atleast_1d(ours), np.atleast_1d(theirs), strict=True):
        right[j] = left[i]
    free = [name for name in left + right if (left + right).count(name) == 1]
    return _einsum(f"{''.join(left)},{''.join(right)}->{''.join(free)}", a, b)


def _dot(a: Any, b: Any, axis: int = -2) -> Any:
    a, b = asarray(a), asarray(b)
    return _tensordot(a, b, (-1, max(axis, -b.ndim))) if a.ndim and b.ndim else a * b


def _trace(a: Array, *args: Any, **options: Any) -> Any:
    plain = a.ndim == 2 and a.shape[0] == a.shape[1] and a.kind != "b" and not (args or options)
    return _einsum("ii->", a) if plain else np.diagonal(a, *args, **options).sum(-1)


def _along(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, **options: _reduce(ufunc, a, axis, **options)


def skipping_nan(function: Any) -> Callable[..., Any]:
    return lambda a, *args, **options: function(a, *args, **options, where=~np.isnan(a))


for _ufunc, _names in _ALONG.items():
    FUNCTIONS.update({getattr(np, name): _along(_ufunc) for name in _names.split()})
FUNCTIONS |= {
    np.ufunc.reduce: lambda ufunc, a, axis=0, **options: _reduce(ufunc, a, axis, **options),
    np.ufunc.accumulate: _accumulate,
    np.cumsum: lambda a, axis=None: _accumulate(np.add, a, axis),
    np.cumprod: lambda a, axis=None: _accumulate(np.multiply, a, axis),
    np.count_nonzero: lambda a, axis=None, **options: np.sum(a != 0, axis, **options),
    np.ptp: lambda a, *args, **more: np.max(a, *args, **more) - np.min(a, *args, **more),
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
    np.average: _average,
    np.einsum: _einsum,
    np.matmul: _matmul,
    np.tensordot: _tensordot,
    np.dot: _dot,
    np.inner: lambda a, b: _dot(a, b, -1),
    np.vdot: lambda a, b: _matmul(np.conj(np.ravel(asarray(a))), np.ravel(asarray(b))),
    np.vecdot: lambda a, b: _einsum("...j,...j", np.conj(asarray(a)), b),
    np.outer: lambda a, b: np.ravel(asarray(a))[:, None] * np.ravel(asarray(b)),
    np.trace: _trace,
}
for _name in ("sum", "prod", "mean", "var", "std", "max", "min"):
    FUNCTIONS[getattr(np, f"nan{_name}")] = skipping_nan(FUNCTIONS[getattr(np, _name)])

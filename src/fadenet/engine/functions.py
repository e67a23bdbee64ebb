"""The NumPy functions that traced arrays support."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine.aliases import Alias, Facet
from fadenet.engine.array import (
    FUNCTIONS,
    Array,
    asarray,
    common_kind,
    convert,
    elementwise,
    evaluate,
    rearrange,
    unroll,
)  # fmt: skip
from fadenet.engine.complex import Complex, parts
from fadenet.engine.flow import count
from fadenet.engine.region import Cell
from fadenet.engine.scalar import cast, operate, select
from fadenet.engine.storage import Index, Shape, indices, is_small
from fadenet.engine.trace import TraceError, current, dtype_of


def _unrolls(shape: Shape, inner: Shape) -> bool:
    return is_small(shape) and is_small(inner) and is_small(shape + inner, most=256)


def _fold(ufunc: Any, kind: str, shape: Shape, inner: Shape, term: Callable[..., Any]) -> Array:
    """An array whose every element combines term(its index, j) over all indices j of `inner`."""

    def together(wanted: list[Index]) -> list[Any]:
        if _unrolls(shape, inner):
            terms = [
                [term(i, j) for j in np.ndindex(inner)] or [convert(ufunc.identity, kind)]
                for i in wanted
            ]
            return [functools.reduce(functools.partial(operate, ufunc), row) for row in terms]
        firsts = [
            term(i, (0,) * len(inner)) if ufunc.identity is None else ufunc.identity for i in wanted
        ]
        totals = [Cell(dtype_of(kind), first) for first in firsts]
        for j in indices(inner):
            for total, addend in zip(totals, [term(i, j) for i in wanted], strict=True):
                with current().setting(
                    "flags", ("contract", "reassoc")
                ):  # so that it can vectorise
                    total.set(operate(ufunc, total.get(), addend))
        return [total.get() for total in totals]

    if not is_small(shape):
        return evaluate(shape, kind, lambda index: together([index])[0])
    results = iter(together(list(np.ndindex(shape))))
    return unroll(shape, kind, lambda _: next(results))


def _reduction(ufunc: np.ufunc, least: str) -> Callable[..., Array]:
    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
        a = asarray(a)
        kind = (
            "b"
            if ufunc in (np.bitwise_or, np.bitwise_and)
            else max(a.kind, least, key="bifc".index)
        )
        every = np.arange(a.ndim)
        axes = every.tolist() if axis is None else sorted(every[np.atleast_1d(axis)].tolist())
        others = [k for k in range(a.ndim) if k not in axes]
        order = np.argsort(others + axes)
        shape, inner = (tuple(a.shape[k] for k in chosen) for chosen in (others, axes))
        if a.unrolled and not _unrolls(shape, inner):
            a = a.in_memory()

        def term(i: Index, j: Index) -> Any:
            return convert(a.at(tuple((i + j)[k] for k in order)), kind)

        result = _fold(ufunc, kind, shape, inner, term)
        return rearrange(lambda r: np.expand_dims(r, axes), result) if keepdims else result

    return reduce


def _einsum(subscripts: str, *operands: Any) -> Array:
    arrays = [asarray(x) for x in operands]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    labels, sizes = inputs.split(","), dict[str, int]()
    if not arrow or "." in subscripts:
        raise TraceError("write np.einsum's subscripts in full, with -> and without ...")
    for names, a in zip(labels, arrays, strict=True):
        for name, size in zip(names, a.shape, strict=True):
            if sizes.setdefault(name, size) != size:
                raise TraceError(f"shapes {[a.shape for a in arrays]} do not fit in a product")
    summed = "".join(name for name in sizes if name not in output)
    shape, inner = (tuple(sizes[name] for name in names) for names in (output, summed))
    kind = common_kind(*arrays)
    if not _unrolls(shape, inner):  # what is read more than once is computed once
        arrays = [
            a.in_memory()
            if a.unrolled or (len(set(names)) < len(sizes) and not is_small(shape))
            else a
            for names, a in zip(labels, arrays, strict=True)
        ]

    def term(i: Index, j: Index) -> Any:
        place = dict(zip(output + summed, i + j, strict=True))
        factors = (
            a.at(tuple(place[n] for n in names)) for names, a in zip(labels, arrays, strict=True)
        )
        return functools.reduce(
            functools.partial(operate, np.multiply), (convert(x, kind) for x in factors)
        )

    return _fold(np.add, kind, shape, inner, term)


def _matmul(a: Any, b: Any) -> Array:
    forms = {(1, 1): "j,j->", (2, 1): "ij,j->i", (1, 2): "j,jk->k", (2, 2): "ij,jk->ik"}
    a, b = asarray(a), asarray(b)
    if (a.ndim, b.ndim) not in forms:
        raise TraceError(
            f"@ takes vectors and matrices, not {a.shape} and {b.shape}; use np.einsum"
        )
    return _einsum(forms[a.ndim, b.ndim], a, b)


def _where(condition: Any, a: Any, b: Any) -> Array:
    kind = common_kind(asarray(a), asarray(b))

    def choose(c: Any, x: Any, y: Any) -> Any:
        return select(cast(c != 0, bool), convert(x, kind), convert(y, kind))

    return elementwise(choose, kind, condition, a, b)


def _part(which: int, a: Array) -> Any:
    if a.kind != "c":
        return np.zeros_like(a) if which else a

    def read(z: Any) -> Array:
        return elementwise(lambda x: convert(parts(x)[which], "f"), "f", z)

    def write(z: Any, new: Any) -> Any:
        return join(z.real, new) if which else join(new, z.imag)

    return Alias.of(a)._replace(facet=Facet(read, write)).bind(read(a)) if a.ndim else read(a)


def join(real: Any, imaginary: Any) -> Any:
    """real + 1j·imaginary, without the arithmetic."""
    if isinstance(real, Array) or isinstance(imaginary, Array):
        return elementwise(Complex, "c", real, imaginary)
    joined = np.array(real, complex)
    joined.imag = imaginary
    return joined[()]


def _full_like(a: Array, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    return asarray(fill_value).astype(dtype or a.dtype) * np.ones(
        a.shape if shape is None else shape, bool
    )


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _nan_to_num(x: Array, *, nan: Any = 0.0) -> Any:
    if x.kind == "c":
        return join(_nan_to_num(x.real, nan=nan), _nan_to_num(x.imag, nan=nan))
    largest = np.finfo(dtype_of("f")).max
    return np.where(np.isnan(x), nan, np.clip(x, -largest, largest)) if x.kind == "f" else x


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is None or (ord == 2 and x.ndim == 1):
        return np.sqrt(np.sum((x * np.conj(x)).real, axis, keepdims=keepdims))
    if ord not in (1, np.inf) or x.ndim != 1:
        raise TraceError("np.linalg.norm offers the default norm, and 1 and inf for vectors")
    return (np.sum if ord == 1 else np.max)(abs(x), axis, keepdims=keepdims)


def _mean(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = np.sum(a, axis, keepdims=keepdims)
    return total / (a.size // total.size)


def _variance(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    deviations = a - np.mean(a, axis, keepdims=True)
    return np.mean((deviations * np.conj(deviations)).real, axis, keepdims=keepdims)


def _take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Array:
    if not isinstance(indices, Array):
        return rearrange(lambda x: np.take(x, indices, axis, mode=mode), a)  # type: ignore[call-overload]
    if mode != "clip" or indices.kind != "i":
        raise TraceError('np.take needs integer indices and mode="clip" when they are traced')
    a = (asarray(a) if axis is not None else asarray(a).reshape(-1)).in_memory()
    first = (axis or 0) % a.ndim
    last, shape = first + indices.ndim, a.shape[:first] + indices.shape + a.shape[first + 1 :]
    chosen = _clip(indices, 0, a.shape[first] - 1)
    chosen = (
        chosen.in_memory() if chosen.unrolled and chosen.ndim and not is_small(shape) else chosen
    )

    def element(i: Index) -> Any:
        return a.at((*i[:first], chosen.at(i[first:last]), *i[last:]))

    return (unroll if is_small(shape) else evaluate)(shape, a.kind, element)


def _cumsum(a: Array) -> Array:
    a = (a if a.ndim == 1 else np.ravel(a)) + 0
    if a.unrolled:
        return unroll(a.shape, a.kind, np.cumsum(a.source).__getitem__)
    total = Cell(a.dtype, 0)

    def running(index: Index) -> Any:
        total.set(total.get() + a.at(index))
        return total.get()

    return evaluate(a.shape, a.kind, running)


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


def _moving(function: Any) -> Callable[..., Array]:
    return lambda a, *args, **options: rearrange(lambda x: function(x, *args, **options), a)


def _joining(function: Any) -> Callable[..., Array]:
    return lambda arrays, *args, **options: rearrange(
        lambda *x: function(x, *args, **options), *arrays
    )


_MOVING = """transpose reshape ravel squeeze expand_dims swapaxes moveaxis broadcast_to flip roll
    tile repeat diag diagonal tril triu atleast_1d atleast_2d"""
_JOINING = "stack concatenate hstack vstack column_stack"

FUNCTIONS.update({getattr(np, name): _moving(getattr(np, name)) for name in _MOVING.split()})
FUNCTIONS.update({getattr(np, name): _joining(getattr(np, name)) for name in _JOINING.split()})
FUNCTIONS.update(
    {
        np.sum: _reduction(np.add, "i"),
        np.prod: _reduction(np.multiply, "i"),
        np.max: _reduction(np.maximum, "b"),
        np.min: _reduction(np.minimum, "b"),
        np.any: _reduction(np.bitwise_or, "b"),
        np.all: _reduction(np.bitwise_and, "b"),
        np.mean: _mean,
        np.var: _variance,
        np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
        np.cumsum: _cumsum,
        np.einsum: _einsum,
        np.matmul: _matmul,
        np.dot: lambda a, b: _matmul(a, b) if asarray(a).ndim and asarray(b).ndim else a * b,
        np.vdot: lambda a, b: _matmul(np.conj(np.ravel(asarray(a))), np.ravel(asarray(b))),
        np.outer: lambda a, b: np.ravel(asarray(a))[:, None] * np.ravel(asarray(b)),
        np.trace: lambda a: np.diagonal(a).sum() if a.kind == "b" else _einsum("ii->", a),
        np.linalg.norm: _norm,
        np.where: _where,
        np.clip: _clip,
        np.take: _take,
        np.nan_to_num: _nan_to_num,
        np.round: lambda a: a if a.kind in "bi" else np.rint(a),
        np.real: functools.partial(_part, 0),
        np.imag: functools.partial(_part, 1),
        np.angle: lambda z: np.arctan2(z.imag, z.real),
        np.append: lambda a, b: rearrange(np.append, a, b),
        np.full_like: _full_like,
        np.zeros_like: lambda a, *args, **options: _full_like(a, 0, *args, **options),
        np.ones_like: lambda a, *args, **options: _full_like(a, 1, *args, **options),
        np.copy: Array.copy,
        np.iscomplexobj: lambda a: a.kind == "c",
        np.isrealobj: lambda a: a.kind != "c",
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a: a.size,
    }
)

"""NumPy's functions that make arrays, move their elements, or work on each element."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fadenet.engine.aliases import Alias, ElementView
from fadenet.engine.array import Array, asarray, convert, elementwise, evaluate, kind_of, rearrange
from fadenet.engine.complex import Complex, parts
from fadenet.engine.protocol import FUNCTIONS, Traced
from fadenet.engine.scalar import cast, operate, select
from fadenet.engine.trace import TraceError, dtype_of

_NO_NUMBER = {"b": False, "i": np.iinfo(np.int64).min, "f": np.nan, "c": np.nan}


def failed(condition: Any, result: Any) -> Any:
    """The result, but no number where the condition holds: compiled code cannot raise."""
    return np.where(condition, _NO_NUMBER[result.dtype.kind], result)


def _require_wide(dtype: np.dtype) -> None:
    if dtype not in (bool, int, float, complex, np.float32, dtype_of("c")):
        raise TraceError(f"{dtype} is not available here; use float or int, and % to wrap")


def _apply(ufunc: np.ufunc, *inputs: Any) -> Array:
    """A ufunc, element by element."""
    arrays = [asarray(x) for x in inputs]
    *accepted, result = map(kind_of, ufunc.resolve_dtypes((*(a.dtype for a in arrays), None)))
    if result == "i":  # NumPy would wrap a narrower constant's type, unless the other is wider
        _require_wide(np.result_type(*(getattr(x, "dtype", int) for x in inputs)))
    keeps_real = ufunc in (np.add, np.subtract, np.multiply, np.divide, np.power)

    def function(*scalars: Any) -> Any:
        operands = [convert(x, kind) for x, kind in zip(scalars, accepted, strict=True)]
        if "c" in accepted and not keeps_real:
            operands = [Complex(*parts(x)) for x in operands]
        return operate(ufunc, *operands)

    return elementwise(function, result, *arrays)


def _stored(result: Any, out: Any, where: Any = True) -> Any:
    if out is None:
        return result
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TraceError(f"an array of {out.dtype} cannot take {result.dtype}; write a = a + b")
    if not isinstance(out, Array):  # then only the name that the result is given sees the change
        out = asarray(out).astype(out.dtype)
    out[...] = result if where is True else np.where(where, result, out)
    return out


def _call(ufunc: np.ufunc, *inputs: Any, out: Any = (None,), where: Any = True) -> Any:
    result = FUNCTIONS[ufunc](*inputs) if ufunc in FUNCTIONS else _apply(ufunc, *inputs)
    return _stored(result, out[0], where)


def _astype(a: Any, dtype: Any, copy: bool = True) -> Array:
    a, dtype = asarray(a), np.dtype(dtype)
    _require_wide(dtype)
    kind = kind_of(dtype)
    if kind == "b" != a.kind:
        return asarray(a != 0)
    if a.kind == "c" and kind != "c":
        raise TraceError("this would discard the imaginary part; take .real")
    if dtype == np.float32:
        return elementwise(lambda x: convert(cast(x, dtype), kind), kind, a)
    return a if kind == a.kind and not copy else elementwise(lambda x: convert(x, kind), kind, a)


def _array(object: Any, dtype: Any = None, *, copy: bool = True) -> Array:
    return _astype(object, dtype or asarray(object).dtype, copy)


def _where(condition: Any, a: Any, b: Any) -> Array:
    kind = np.result_type(asarray(a).dtype, asarray(b).dtype).kind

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

    return Alias.of(a)._replace(facet=ElementView(read, write)).bind(read(a)) if a.ndim else read(a)


def join(real: Any, imaginary: Any) -> Any:
    """real + 1j·imaginary, without the arithmetic."""
    if isinstance(real, Array) or isinstance(imaginary, Array):
        return elementwise(Complex, "c", real, imaginary)
    joined = np.array(real, complex)
    joined.imag = imaginary
    return joined[()]


def _full_like(a: Array, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    ones = np.ones(a.shape if shape is None else shape, bool)
    return _astype(fill_value, dtype or a.dtype) * ones


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **named: Any) -> Any:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    a = _array(a, **named) if low is None else np.maximum(asarray(a), low)
    return _stored(a if high is None else np.minimum(a, high), out)


def _nan_to_num(x: Array, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def mended(y: Any) -> Any:
        return np.select([y != y, y == np.inf, y == -np.inf], [nan, *ends], y)

    top = np.finfo(dtype_of("f")).max
    ends = top if posinf is None else posinf, -top if neginf is None else neginf
    if x.kind == "c":
        return join(mended(x.real), mended(x.imag))
    return mended(x) if x.kind == "f" else x.copy()


def _round(a: Array, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return (np.rint(a / scale) * scale).astype(a.dtype)
    return a.copy() if a.kind in "bi" else np.rint(a * scale) / scale if decimals else np.rint(a)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(condition, choice, default)
    return default


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = asarray(a), asarray(b) * 1.0
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def _pad(array: Array, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Array:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise TraceError(f"np.pad cannot be compiled in the mode {mode!r}; use np.concatenate")

    def padded(x: Any, fill: Any) -> Any:
        options: Any = {"constant_values": fill} if mode == "constant" else {}
        return np.pad(x, pad_width, mode, **options)  # type: ignore[call-overload]

    return rearrange(padded, array, _astype(constant_values, array.dtype))


def _block(arrays: list[Any]) -> Any:
    if not isinstance(arrays[0], list):
        return np.concatenate([np.atleast_1d(asarray(x)) for x in arrays], -1)
    rows = [[np.atleast_2d(asarray(x)) for x in row] for row in arrays]
    return np.concatenate([np.concatenate(row, -1) for row in rows], -2)


def _moving(function: Any) -> Callable[..., Array]:
    def move(a: Any, *args: Any, **options: Any) -> Array:
        for x in (*args, *options.values()):  # the orders "A" and "K" go by a layout in memory
            if isinstance(x, Traced) or (isinstance(x, str) and x in "AK"):
                raise TraceError(f"np.{function.__name__} cannot take {x!r}; index it instead")
        return rearrange(lambda x: function(x, *args, **options), a)

    return move


def _joining(function: Any) -> Callable[..., Array]:
    return lambda xs, *args, **options: rearrange(lambda *x: function(x, *args, **options), *xs)


def _making(function: Any) -> Callable[..., Array]:
    """For a call with like=, which NumPy hands over without it."""
    return lambda *args, **options: _array(made := function(*args, **options), made.dtype)


_MOVING = """transpose reshape ravel squeeze expand_dims swapaxes moveaxis broadcast_to flip fliplr
    flipud rot90 roll tile repeat resize delete diag diagflat diagonal tril triu atleast_1d
    atleast_2d matrix_transpose"""
_JOINING = "stack concatenate hstack vstack dstack column_stack"
_MAKING = "zeros ones full eye arange"
for _adapt, _names in ((_moving, _MOVING), (_joining, _JOINING), (_making, _MAKING)):
    FUNCTIONS.update({getattr(np, name): _adapt(getattr(np, name)) for name in _names.split()})
FUNCTIONS |= {
    np.ufunc.__call__: _call,
    np.ufunc.outer: lambda f, a, b: f(asarray(a)[(..., *[None] * asarray(b).ndim)], b),
    np.divmod: lambda a, b: (a // b, a % b),
    np.array: _array,
    np.asarray: partial(_array, copy=False),
    np.astype: _astype,
    np.copy: lambda a: _array(a) if a.unrolled else evaluate(a.shape, a.kind, a.at),
    np.full_like: _full_like,
    np.zeros_like: lambda a, *args, **options: _full_like(a, 0, *args, **options),
    np.empty_like: np.zeros_like,
    np.ones_like: lambda a, *args, **options: _full_like(a, 1, *args, **options),
    np.where: _where,
    np.angle: lambda z: np.arctan2(z.imag, z.real),
    np.append: lambda a, b, axis=None: rearrange(partial(np.append, axis=axis), a, b),
    np.select: _select,
    np.clip: _clip,
    np.nan_to_num: _nan_to_num,
    np.round: _round,
    np.around: _round,
    np.isclose: _isclose,
    np.allclose: lambda *args, **options: _isclose(*args, **options).all(),
    np.real: partial(_part, 0),
    np.imag: partial(_part, 1),
    np.pad: _pad,
    np.block: _block,
    np.iscomplexobj: lambda a: a.kind == "c",
    np.isrealobj: lambda a: a.kind != "c",
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
}

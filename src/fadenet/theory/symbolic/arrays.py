"""Arrays of polynomials, which NumPy code takes for ordinary ones, and a generator of them."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.engine.array import Array, kind_of
from fadenet.theory.symbolic.functions import chosen, evaluate, function_of
from fadenet.theory.symbolic.polynomial import NotAffine, Number, Polynomial, settled
from fadenet.theory.symbolic.sources import Normal, Subset, Uniform, real_form

_KINDS = "bifc"
_NATIVE = (np.add, np.subtract, np.multiply, np.matmul)  # NumPy has loops on objects for these
_ON_FLAGS: dict[str, Callable[..., Number]] = {
    "and": operator.mul,
    "or": lambda a, b: a + b - a * b,
    "xor": lambda a, b: a + b - 2 * a * b,
    "not": lambda a: 1 - a,
}
# These look only at shapes and types.
_OF_OUTLINES = (np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.result_type)
_FILLED = (np.zeros_like, np.ones_like, np.empty_like)


class _Possible(Polynomial):
    """A flag as `when` sees it. Compiled code enters a branch if any run does, and so does this."""

    def __bool__(self) -> bool:
        try:
            return super().__bool__()
        except NotAffine:
            return True


def _cell(x: Any) -> Number:
    while isinstance(x, Array | np.ndarray) and not x.shape:
        x = x.source[()] if isinstance(x, Array) else x[()]
    return x.item() if isinstance(x, np.generic) else x


def _each(function: Callable[..., Number], *cells: np.ndarray) -> Any:
    return np.frompyfunc(function, len(cells), 1)(*cells)


def _objects(x: Any) -> np.ndarray:
    if isinstance(x, np.ndarray):
        return x
    box = np.empty((), object)
    box[()] = x
    return box


def symbolic(x: Any) -> "Symbolic":
    """Any number or array, as one of these."""
    if isinstance(x, Symbolic):
        return x
    if isinstance(x, Array):
        return Symbolic(_each(_cell, x.source), x.kind)
    values = np.asarray(x)
    if values.dtype != object:
        return Symbolic(values.astype(object), kind_of(values.dtype))
    if not values.ndim and isinstance(values[()], Array):
        return symbolic(values[()])
    kinds = [x.kind if isinstance(x, Array) else np.asarray(x).dtype.kind for x in values.flat]
    if "O" in kinds:
        raise NotAffine
    return Symbolic(_each(_cell, values), max(kinds, key=_KINDS.index))


def _nested(function: Callable[["Symbolic"], Any], x: Any) -> Any:
    """The arguments of a call of NumPy, with a function of each array of polynomials there."""
    if isinstance(x, list | tuple):
        return type(x)(_nested(function, item) for item in x)
    return function(symbolic(x)) if isinstance(x, Array) else x


class Symbolic(Array):
    """NumPy's own loops on objects do the work. It is an `Array` so that the engine takes it."""

    def __init__(self, cells: Any, kind: str) -> None:
        cells = _objects(cells)
        super().__init__(cells.shape, kind, cells)

    def at(self, index: Any) -> Number:
        x = self.source[index]
        return _Possible(x.terms) if self.kind == "b" and isinstance(x, Polynomial) else x

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """A box that holds a copy, so that `np.array(x)[()]` is x again, as for any array."""
        if dtype not in (None, np.dtype(object)):
            return np.asarray(_each(settled, self.source), dtype)
        return _objects(self.copy())

    def copy(self) -> "Symbolic":
        return Symbolic(self.source.copy(), self.kind)

    def _plain(self) -> np.ndarray:
        return np.asarray(self, self.dtype)

    def __getitem__(self, key: Any) -> "Symbolic":
        return Symbolic(self.source[_nested(Symbolic._plain, key)], self.kind)

    def __setitem__(self, key: Any, value: Any) -> None:
        cells = symbolic(value).source
        self.source[_nested(Symbolic._plain, key)] = cells if cells.ndim else cells[()]

    def __bool__(self) -> bool:
        return bool(self._plain())

    def __index__(self) -> int:
        return int(self._plain())

    def __float__(self) -> float:
        return float(self._plain())

    def astype(self, dtype: Any, copy: bool = True) -> "Symbolic":
        kind = kind_of(np.dtype(dtype))
        if _KINDS.index(kind) >= _KINDS.index(self.kind):
            return Symbolic(self.source.copy(), kind)
        return self != 0 if kind == "b" else Symbolic(np.trunc(self.real).source, kind)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,), arrays = options.pop("out", (None,)), [symbolic(x) for x in inputs]
        if method != "__call__" or options:
            result = self.__array_function__(getattr(ufunc, method), (), arrays, options)
        else:
            result = _ufunc(ufunc, arrays)
        if not isinstance(out, Symbolic) or not out.shape:  # then only the result's name changes
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            flags, *sides = map(symbolic, args)
            cells = _each(chosen, flags.astype(bool).source, *(x.source for x in sides))
            return Symbolic(cells, max(*(x.kind for x in sides), key=_KINDS.index))
        if function in (np.real, np.imag):
            part = _each(operator.attrgetter(function.__name__), self.source)
            return Symbolic(part, "f" if self.kind == "c" else self.kind)
        if function is np.astype:
            return self.astype(args[1])
        if function in (np.any, np.all):
            return (np.sum if function is np.any else np.prod)(
                args[0].astype(bool), *args[1:], **options
            ) != 0
        try:
            like = function(*_nested(lambda x: np.ones(x.shape, x.dtype), args), **options)
            if function in _OF_OUTLINES:
                return like
            if function in _FILLED:
                return symbolic(like)
            cells = function(*_nested(lambda x: x.source, args), **options)
        except (AttributeError, TypeError, ValueError, IndexError) as error:
            raise NotAffine from error  # NumPy cannot do this on objects
        if isinstance(like, tuple | list):
            return type(like)(Symbolic(x, y.dtype.kind) for x, y in zip(cells, like, strict=True))
        return Symbolic(_objects(cells).astype(object), kind_of(like.dtype))


def _ufunc(ufunc: np.ufunc, arrays: list[Symbolic]) -> Symbolic:
    kind, cells = max((x.kind for x in arrays), key=_KINDS.index), [x.source for x in arrays]
    if ufunc in _NATIVE and kind != "b":
        return Symbolic(ufunc(*cells), kind)
    name = {"invert": "logical_not", "add": "logical_or", "multiply": "logical_and"}.get(
        ufunc.__name__, ufunc.__name__
    )
    family, _, operation = name.partition("_")
    logical = family in ("logical", "bitwise") if kind == "b" else "logical" in ufunc.__name__
    if logical and operation in _ON_FLAGS:
        return Symbolic(_each(_ON_FLAGS[operation], *(x.astype(bool).source for x in arrays)), "b")
    if ufunc.nout > 1 or ufunc.signature:
        raise NotAffine
    *accepted, result = ufunc.resolve_dtypes((*(x.dtype for x in arrays), None))
    if accepted[0].kind == "i" and ufunc.__name__.startswith(
        ("bitwise", "left", "right", "invert")
    ):
        return Symbolic(_each(functools.partial(function_of, _on_integers(ufunc)), *cells), "i")
    return Symbolic(_each(functools.partial(evaluate, ufunc.__name__), *cells), kind_of(result))


def _on_integers(ufunc: np.ufunc) -> Callable[..., int]:
    return lambda *numbers: ufunc(*map(round, numbers))


def real_numbers(x: Symbolic) -> list[Number]:
    """Its entries or, if it is complex, their real parts and then their imaginary ones."""
    cells = x.source.ravel().tolist()
    return [z.real for z in cells] + [z.imag for z in cells] if x.kind == "c" else cells


def from_real_numbers(numbers: list[Number], shape: tuple[int, ...], kind: str) -> Symbolic:
    if kind == "c":
        half = len(numbers) // 2
        numbers = [a + 1j * b for a, b in zip(numbers[:half], numbers[half:], strict=True)]
    return Symbolic(np.fromiter(numbers, object, len(numbers)).reshape(shape), kind)


def drawn(source: Normal, shape: tuple[int, ...], complex: bool) -> Symbolic:
    return from_real_numbers([*map(Polynomial.of, source.atoms)], shape, "c" if complex else "f")


def normal(covariance: np.ndarray, complex: bool, name: str = "") -> Symbolic:
    """A vector x of mean 0 with E x·xᴴ = covariance. If it is complex, it is circular."""
    source = Normal(real_form(covariance) / 2 if complex else covariance.real, name=name)
    return drawn(source, (len(covariance),), complex)


class SymbolicGenerator(Generator):
    """Each draw is a new source. Laws that are no polynomial of these two raise `NotAffine`."""

    def start(self) -> None:
        """As a `RandomStream` is told to, when a run begins."""

    def words(self, count: int) -> list[Any]:
        raise NotAffine("a stage draws from a law that is neither uniform nor Gaussian")

    def white(self, size: Any = (), complex: bool = False) -> Any:
        like = np.empty(size)
        vector = normal(np.eye(like.size), complex)
        return Symbolic(vector.source.reshape(like.shape), vector.kind)

    def standard_normal(self, size: Any = ()) -> Any:
        return self.white(size)

    def random(self, size: Any = ()) -> Any:
        like = np.empty(size)
        draws = [Polynomial.of(Uniform().draw) for _ in range(like.size)]
        return from_real_numbers(draws, like.shape, "f")

    def subset(self, size: int, count: int) -> Any:
        return from_real_numbers([*map(Polynomial.of, Subset(size, count).atoms)], (size,), "b")

    def forks(self) -> Callable[[Any], Generator]:
        return lambda k: self

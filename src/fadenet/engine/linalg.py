"""Small factorisations. Where NumPy would raise `LinAlgError`, these give NaN or inf."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fadenet.engine.array import Array, asarray, common_kind, convert, evaluate, unroll
from fadenet.engine.complex import parts
from fadenet.engine.flow import count
from fadenet.engine.protocol import FUNCTIONS
from fadenet.engine.scalar import ZERO, operate, select
from fadenet.engine.storage import is_small
from fadenet.engine.trace import TraceError, dtype_of, tracing

_times, _plus, _minus = (functools.partial(operate, f) for f in (np.multiply, np.add, np.subtract))


class Workspace:
    """A matrix that an algorithm overwrites: in registers if it is small, else in memory."""

    def __init__(
        self, shape: tuple[int, int], kind: str, element: Callable[..., Any], small: bool
    ) -> None:
        self.array = (unroll if small else evaluate)(
            shape, kind, lambda i: convert(element(i), kind)
        )
        self.span: Callable[[Any, Any], Iterable[Any]] = range if small else count

    def __getitem__(self, index: tuple[Any, Any]) -> Any:
        return self.array.at(index)

    def __setitem__(self, index: tuple[Any, Any], x: Any) -> None:
        if self.array.unrolled:
            self.array.source[index] = x
        else:
            self.array.source.put(index, x)

    @classmethod
    def of(cls, matrix: Any, kind: str = "f", small: bool | None = None) -> "Workspace":
        a = asarray(matrix)
        if small is None and (a.ndim != 2 or a.shape[0] != a.shape[1]):
            raise TraceError(f"expected one square matrix, found shape {a.shape}")
        small = is_small(a.shape) if small is None else small
        a = a if small or not a.unrolled else a.in_memory()
        return cls((a.shape[0], a.shape[1]), "c" if a.kind == "c" else kind, a.at, small)

    def column(self) -> "Workspace":
        """Zeros, one for each row."""
        return Workspace((len(self.array), 1), "f", lambda _: ZERO, self.array.unrolled)

    def result(self) -> Any:
        return self.array if tracing() else self.array.source.astype(float)


def _factor(a: Workspace, pivot: Callable[[Any, Any], Any]) -> None:
    """Overwrite a Hermitian matrix with L·D·Lᴴ: L below the diagonal, and pivot(j, D) on it."""
    n = len(a.array)
    for j in a.span(0, n):
        a[j, j], inverse = pivot(j, parts(a[j, j])[0])
        for i in a.span(j + 1, n):
            a[j, i] = operate(np.conjugate, a[i, j])
            a[i, j] = _times(a[i, j], inverse)
            for k in a.span(j + 1, i + 1):
                a[i, k] = _minus(a[i, k], _times(a[i, j], a[j, k]))


def _triangle(a: Workspace) -> Any:
    """L·√D from the factors."""
    for j in a.span(0, len(a.array)):
        a[j, j] = np.sqrt(parts(a[j, j])[0])
        for i in a.span(j + 1, len(a.array)):
            a[i, j], a[j, i] = _times(a[i, j], a[j, j]), ZERO
    return a.result()


def _cholesky(matrix: Any) -> Any:
    a = Workspace.of(matrix)
    _factor(a, lambda j, d: (select(d > 0, d, np.nan), 1 / d))
    return _triangle(a)


class _Pivots:
    """D and 1 / D for a real covariance. A pivot too small to tell from 0 gets 0 in both."""

    def __init__(self, matrix: Any, tolerance: float = 0, floors: Any = None) -> None:
        self._original = a = Workspace.of(matrix)
        self._floors = floors is not None and Workspace.of(floors[:, None], small=a.array.unrolled)
        self._tolerance = float(tolerance or 8 * len(a.array) * np.finfo(dtype_of("f")).eps)
        self.values, self.inverses = a.column(), a.column()

    def __call__(self, j: Any, d: Any) -> tuple[Any, Any]:
        if self._floors:
            least = self._floors[j, 0] * self._original[j, j]
            d = select(d < least, least, d)
        null = d <= self._tolerance * self._original[j, j]
        with np.errstate(divide="ignore"):
            self.inverses[j, 0] = select(null, 0.0, np.divide(1.0, d))
        self.values[j, 0] = select(null, 0.0, d)
        return self.values[j, 0], self.inverses[j, 0]


def root(matrix: Any) -> Any:
    """A lower triangle L with L·Lᵀ equal to a real covariance, which may be singular."""
    a = Workspace.of(matrix)
    _factor(a, _Pivots(matrix))
    return _triangle(a)


def _below(i: Any, j: Any) -> tuple[Any, Any]:
    return np.maximum(i, j), np.minimum(i, j)


def invert(matrix: Any, tolerance: float = 0, floors: Any = None) -> tuple[Any, Any]:
    """The exactly symmetric inverse of a real covariance, and the pivots of its factorisation.

    If it is singular, the components that the earlier ones determine get zeros. That is where a
    pivot is under `tolerance` times its diagonal entry, by default the size of rounding. With
    `floors`, each pivot is first raised to at least that share of its diagonal entry.
    """
    a, pivots = Workspace.of(matrix), _Pivots(matrix, tolerance, floors)
    n, column = len(a.array), a.column()
    # Gauss–Jordan sweeps need no second pass, and half the registers of a factorisation.
    for j in a.span(0, n):
        _, inverse = pivots(j, a[j, j])
        for i in a.span(0, n):
            column[i, 0] = a[_below(i, j)]
        for rows, factor in ((a.span(j + 1, n), -inverse), (a.span(0, j), inverse)):
            for i in rows:
                ratio = _times(column[i, 0], factor)
                for k in a.span(0, i + 1):
                    a[i, k] = _plus(a[i, k], _times(ratio, column[k, 0]))
                a[_below(i, j)] = ratio
        a[j, j] = inverse
    for i in a.span(0, n):
        for k in a.span(0, i):
            a[k, i] = a[i, k]
    return a.result(), pivots.values.result()[:, 0]


def mahalanobis(residual: Any, matrix: Any) -> tuple[Any, Any]:
    """residual·matrix⁻¹·residual, at less cost than through `invert`, and the same pivots."""
    a, pivots = Workspace.of(matrix), _Pivots(matrix)
    _factor(a, pivots)
    z = Workspace.of(asarray(residual).reshape(-1, 1), small=a.array.unrolled)
    for i in a.span(1, len(a.array)):
        for j in a.span(0, i):
            z[i, 0] = _minus(z[i, 0], _times(a[i, j], z[j, 0]))
    return (z.result() ** 2 * pivots.inverses.result()).sum(), np.diagonal(a.result())


def _solve(matrix: Any, right: Any) -> Array:
    """Gaussian elimination with partial pivoting."""
    right = asarray(right)
    kind = common_kind(asarray(matrix), right, asarray(0.0))
    a = Workspace.of(matrix, kind)
    n = len(a.array)
    if right.ndim not in (1, 2) or len(right) != n:
        raise TraceError(f"cannot solve a system of shape {a.array.shape} for shape {right.shape}")
    b = Workspace.of(right.reshape(n, -1), kind, a.array.unrolled)
    width = b.array.shape[1]
    for j in a.span(0, n):
        for i in a.span(j + 1, n):
            larger = abs(a[i, j]) > abs(a[j, j])
            for rows, columns in ((a, a.span(j, n)), (b, a.span(0, width))):
                for k in columns:
                    x, y = rows[j, k], rows[i, k]
                    rows[j, k], rows[i, k] = select(larger, y, x), select(larger, x, y)
        inverse = np.divide(1.0, a[j, j])
        for rows, columns in ((a, a.span(j + 1, n)), (b, a.span(0, width))):
            for k in columns:
                rows[j, k] = _times(rows[j, k], inverse)
                for others in (a.span(0, j), a.span(j + 1, n)):
                    for i in others:
                        rows[i, k] = _minus(rows[i, k], _times(a[i, j], rows[j, k]))
    return b.array.reshape(right.shape)


FUNCTIONS.update(
    {
        np.linalg.cholesky: _cholesky,
        np.linalg.solve: _solve,
        np.linalg.inv: lambda a: _solve(a, np.eye(len(a))),
    }
)

"""Small factorisations. Where NumPy would raise `LinAlgError`, these give NaN or inf."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fadenet.engine.array import FUNCTIONS, Array, asarray, common_kind, convert, evaluate, unroll
from fadenet.engine.complex import parts
from fadenet.engine.flow import count
from fadenet.engine.scalar import ZERO, operate, select
from fadenet.engine.storage import is_small
from fadenet.engine.trace import TraceError, dtype_of, tracing

_times, _minus = functools.partial(operate, np.multiply), functools.partial(operate, np.subtract)


class _Work:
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
            self.array.source.region.store(self.array.source.position(index), x)

    @classmethod
    def of(cls, matrix: Any, kind: str = "f", small: bool | None = None) -> "_Work":
        a = asarray(matrix)
        if small is None and (a.ndim != 2 or a.shape[0] != a.shape[1]):
            raise TraceError(f"expected one square matrix, found shape {a.shape}")
        small = is_small(a.shape) if small is None else small
        a = a if small or not a.unrolled else a.in_memory()
        return cls((a.shape[0], a.shape[1]), "c" if a.kind == "c" else kind, a.at, small)

    def result(self) -> Any:
        return self.array if tracing() else self.array.source.astype(float)


def _factor(a: _Work, pivot: Callable[[Any, Any], Any]) -> None:
    """Overwrite a Hermitian matrix with L·D·Lᴴ: L below the diagonal, and pivot(j, D) on it."""
    n = len(a.array)
    for j in a.span(0, n):
        a[j, j], inverse = pivot(j, parts(a[j, j])[0])
        for i in a.span(j + 1, n):
            a[j, i] = operate(np.conjugate, a[i, j])
            a[i, j] = _times(a[i, j], inverse)
            for k in a.span(j + 1, i + 1):
                a[i, k] = _minus(a[i, k], _times(a[i, j], a[j, k]))


def _triangle(a: _Work) -> Any:
    """L·√D from the factors."""
    for j in a.span(0, len(a.array)):
        a[j, j] = np.sqrt(parts(a[j, j])[0])
        for i in a.span(j + 1, len(a.array)):
            a[i, j], a[j, i] = _times(a[i, j], a[j, j]), ZERO
    return a.result()


def _cholesky(matrix: Any) -> Any:
    a = _Work.of(matrix)
    _factor(a, lambda j, d: (select(d > 0, d, np.nan), 1 / d))
    return _triangle(a)


def _semidefinite(matrix: Any, tolerance: float = 0) -> tuple[_Work, _Work]:
    """The factors, and a column of 1 / D. A pivot too small to tell from 0 gets 0 in both."""
    a, original = _Work.of(matrix), _Work.of(matrix)
    tolerance = float(tolerance or 8 * len(a.array) * np.finfo(dtype_of("f")).eps)
    inverses = _Work((len(a.array), 1), "f", lambda _: ZERO, a.array.unrolled)

    def pivot(j: Any, d: Any) -> tuple[Any, Any]:
        null = d <= tolerance * original[j, j]
        inverses[j, 0] = select(null, 0.0, np.divide(1.0, d))
        return select(null, 0.0, d), inverses[j, 0]

    with np.errstate(divide="ignore"):
        _factor(a, pivot)
    return a, inverses


def root(matrix: Any) -> Any:
    """A lower triangle L with L·Lᵀ equal to a real covariance, which may be singular."""
    return _triangle(_semidefinite(matrix)[0])


def invert(matrix: Any, tolerance: float = 0) -> tuple[Any, Any]:
    """The exactly symmetric inverse of a real covariance, and the pivots of its factorisation.

    If it is singular, the components that the earlier ones determine get zeros. That is where a
    pivot is under `tolerance` times its diagonal entry, by default the size of rounding.
    """
    a, inverses = _semidefinite(matrix, tolerance)
    n = len(a.array)
    s = _Work((n, n), "f", lambda _: ZERO, a.array.unrolled)
    for backwards in a.span(0, n):  # Takahashi's recurrence, S = D⁻¹·L⁻¹ + (I − Lᵀ)·S
        j = n - 1 - backwards
        s[j, j] = inverses[j, 0]
        for i in a.span(j + 1, n):
            for k in a.span(j + 1, n):
                s[j, i] = _minus(s[j, i], _times(a[k, j], s[k, i]))
            s[i, j] = s[j, i]
            s[j, j] = _minus(s[j, j], _times(a[i, j], s[i, j]))
    return s.result(), np.diagonal(a.result())


def mahalanobis(residual: Any, matrix: Any) -> tuple[Any, Any]:
    """residual·matrix⁻¹·residual, at less cost than through `invert`, and the same pivots."""
    a, inverses = _semidefinite(matrix)
    z = _Work.of(asarray(residual).reshape(-1, 1), small=a.array.unrolled)
    for i in a.span(1, len(a.array)):
        for j in a.span(0, i):
            z[i, 0] = _minus(z[i, 0], _times(a[i, j], z[j, 0]))
    return (z.result() ** 2 * inverses.result()).sum(), np.diagonal(a.result())


def _solve(matrix: Any, right: Any) -> Array:
    """Gaussian elimination with partial pivoting."""
    right = asarray(right)
    kind = common_kind(asarray(matrix), right, asarray(0.0))
    a = _Work.of(matrix, kind)
    n = len(a.array)
    if right.ndim not in (1, 2) or len(right) != n:
        raise TraceError(f"cannot solve a system of shape {a.array.shape} for shape {right.shape}")
    b = _Work.of(right.reshape(n, -1), kind, a.array.unrolled)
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

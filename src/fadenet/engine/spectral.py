"""Determinants, norms, singular values and eigenvalues."""

import functools
from typing import Any

import numpy as np

from fadenet.engine.array import Array, asarray
from fadenet.engine.flow import repeat
from fadenet.engine.linalg import Workspace
from fadenet.engine.protocol import FUNCTIONS
from fadenet.engine.reductions import axes_of
from fadenet.engine.scalar import select
from fadenet.engine.state import Variable, loop
from fadenet.engine.storage import differentiating
from fadenet.engine.trace import TraceError, dtype_of

_MOST_SWEEPS = 40  # Jacobi's method converges quadratically, and needs about six


def _pivots(matrix: Array) -> Any:
    """Of Gaussian elimination, with signs such that their product is the determinant."""
    a = Workspace.of(matrix)
    n = len(a.array)
    for j in a.span(0, n):
        for i in a.span(j + 1, n):
            larger = abs(a[i, j]) > abs(a[j, j])
            for k in a.span(j, n):  # a swap that negates one row keeps the determinant
                x, y = a[j, k], a[i, k]
                a[j, k], a[i, k] = select(larger, y, x), select(larger, -x, y)
            null = a[j, j] == 0 if not differentiating() else False  # a slope would come out wrong
            ratio = np.divide(a[i, j], select(null, 1.0, a[j, j]))
            for k in a.span(j + 1, n):
                a[i, k] = a[i, k] - ratio * a[j, k]
    return np.diagonal(a.array)


def _det(a: Any) -> Any:
    if a.shape == (2, 2):
        return 1.0 * a[0, 0] * a[1, 1] - 1.0 * a[0, 1] * a[1, 0]
    return np.cross(a[0], 1.0 * a[1]) @ a[2] if a.shape == (3, 3) else np.prod(_pivots(a))


def _slogdet(a: Array) -> Any:
    pivots, pair = _pivots(a), type(np.linalg.slogdet(np.eye(1)))
    return pair(np.prod(np.sign(pivots)), np.sum(np.log(abs(pivots))))


def _square(x: Any) -> Any:
    return (x * np.conj(x)).real


def _orthogonal_rows(a: Any) -> tuple[Any, Any]:
    """W·a and W, for a unitary W that makes the rows orthogonal (one-sided Jacobi).

    A round rotates disjoint pairs of rows, and moves them on as in a round-robin tournament.
    """
    if differentiating():
        raise TraceError("eigenvalues and singular values have no derivative here")
    if a.ndim != 2:
        raise TraceError(f"expected one matrix, found shape {a.shape}")
    (n, width), eps = a.shape, np.finfo(dtype_of("f")).eps
    half, scale = (n + 1) // 2, np.where(abs(a).max() > 0, abs(a).max(), 1.0)
    rows = Variable(np.pad(np.hstack([a / scale, np.eye(n)]), ((0, n % 2), (0, 0))))
    sweeps, rotated = Variable(0.0), Variable(False)
    for _ in repeat(lambda: (rotated.value & (sweeps.value < _MOST_SWEEPS)).at(())):
        sweeps.value, rotated.value = sweeps.value + 1, False
        for _ in loop(0, 2 * half - 1):
            x, y = rows.value[:half], rows.value[half:][::-1]
            xx, yy = (_square(z[:, :width]).sum(1, keepdims=True) for z in (x, y))
            xy = (x[:, :width] * np.conj(y[:, :width])).sum(1, keepdims=True)
            due = (_square(xy) > eps**2 * width * xx * yy) & (np.minimum(xx, yy) > eps**4)
            gap = (yy - xx) / 2
            tangent = np.where(due, xy / (gap + np.copysign(np.hypot(gap, abs(xy)), gap)), 0)
            cosine = 1 / np.sqrt(1 + _square(tangent))
            x, y = cosine * (x - tangent * y), cosine * (y + np.conj(tangent) * x)
            rows.value = np.vstack([x, y[::-1]])[[0, *np.roll(np.arange(1, 2 * half), 1)]]
            rotated.value = rotated.value | due.any()
    return rows.value[:n, :width] * scale, rows.value[:n, width:].copy()


def _eigh(a: Array) -> Any:
    a = np.tril(a, -1) + np.conj(np.tril(a, -1).T) + np.diag(np.diagonal(a).real) * 1.0
    # Made positive definite, a matrix has its eigenvectors as its singular vectors.
    _, w = _orthogonal_rows(a + 2 * abs(a).sum(1).max() * np.eye(len(a)))
    values, pair = ((w @ a) * np.conj(w)).sum(1).real, type(np.linalg.eigh(np.eye(1)))
    order = np.argsort(values)
    return pair(values[order], np.conj(w[order].T))


def _singular_values(a: Any) -> Any:
    rows, _ = _orthogonal_rows(a if len(a) <= a.shape[1] else a.T)
    return np.sort(np.linalg.norm(rows, axis=1))[::-1]


def _pinv(a: Any, rcond: Any = 1e-15, hermitian: bool = False) -> Any:
    if len(a) > a.shape[1]:
        return _pinv(a.T, rcond).T
    rows, w = _orthogonal_rows(a)
    values = np.linalg.norm(rows, axis=1)
    # The default is for double precision, under which single precision's rounding would pass.
    kept = values > np.maximum(rcond, 4 * np.finfo(dtype_of("f")).eps) * values.max()
    return (np.conj(rows.T) * np.where(kept, 1 / values**2, 0.0)) @ w


def _rank(a: Array, tol: Any = None) -> Any:
    values = _singular_values(np.atleast_2d(a))
    rounding = values[0] * max(a.shape) * np.finfo(dtype_of("f")).eps
    return (values > (rounding if tol is None else tol)).sum()


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = axes_of(x, axis)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return np.sqrt(np.sum(_square(x), axis, keepdims=keepdims))
    size = abs(x * 1.0)
    if len(axes) == 1 and ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(size, axis, keepdims=keepdims)
    if len(axes) == 1:
        total = np.sum(size**ord if ord else (size != 0) * 1.0, axis, keepdims=keepdims)
        return total ** (1 / ord) if ord else total
    if x.ndim != 2 or axis is not None or keepdims or ord not in (1, 2, np.inf):
        raise TraceError('the norm of a matrix can be compiled for "fro", 1, 2 and inf')
    return (_singular_values(x) if ord == 2 else size.sum(0 if ord == 1 else 1)).max()


def _power(a: Array, n: int) -> Any:
    factors = [a if n > 0 else np.linalg.inv(a)] * abs(n)
    return functools.reduce(np.matmul, factors or [asarray(np.eye(len(a), dtype=a.dtype))])


FUNCTIONS |= {
    np.linalg.det: _det,
    np.linalg.slogdet: _slogdet,
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: lambda a: _eigh(a)[0],
    np.linalg.svdvals: _singular_values,
    np.linalg.pinv: _pinv,
    np.linalg.matrix_rank: _rank,
    np.linalg.matrix_power: _power,
    np.linalg.norm: _norm,
}

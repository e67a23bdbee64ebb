"""NumPy's functions of sequences and polynomials, written in terms of the others."""

import functools
from typing import Any

import numpy as np

from fadenet.engine.array import asarray
from fadenet.engine.protocol import FUNCTIONS
from fadenet.engine.trace import TraceError


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.swapaxes(asarray(a), axis, 0)

    def piece(x: Any) -> Any:
        return np.swapaxes(asarray(x), axis, 0) if np.ndim(x) else np.ones_like(a[:1]) * x

    a = a if prepend is None else np.concatenate([piece(prepend), a])
    a = a if append is None else np.concatenate([a, piece(append)])
    for _ in range(n):
        a = a[1:] != a[:-1] if a.kind == "b" else a[1:] - a[:-1]
    return np.swapaxes(a, axis, 0)


def _convolve(a: Any, v: Any, mode: str = "full", turned: bool = False) -> Any:
    """With `turned`, "same" drops the odd element at the other end, as some correlations do."""
    v, a = sorted((np.atleast_1d(asarray(x)) for x in (v, a)), key=len)
    n, m = len(a), len(v)
    start = {"full": 0, "same": (m - 1 + turned) // 2, "valid": m - 1}[mode]
    outputs = start + np.arange(n if mode == "same" else n + m - 1 - 2 * start)
    return np.pad(a, m - 1)[outputs[:, None] + np.arange(m)] @ v[::-1]


def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _convolve(a, np.conj(asarray(v))[::-1], mode, turned=len(a) < len(v))


def _kron(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    left = np.kron(np.arange(a.size).reshape(a.shape), np.ones(b.shape, int))
    right = np.kron(np.ones(a.shape, int), np.arange(b.size).reshape(b.shape))
    return a.ravel()[left] * b.ravel()[right]


def _cross(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise TraceError("np.cross needs vectors of 3 components")
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def _covariance(m: Any, *, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    rows = np.atleast_2d(m if rowvar or m.ndim < 2 else m.T)
    rows = rows - rows.mean(axis=1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return np.squeeze(rows @ np.conj(rows.T) / max(freedom, 0))


def _polyval(p: Any, x: Any) -> Any:
    return functools.reduce(lambda total, c: total * x + c, p, np.zeros_like(asarray(x)))


FUNCTIONS |= {
    np.diff: _diff,
    np.convolve: _convolve,
    np.correlate: _correlate,
    np.kron: _kron,
    np.cross: _cross,
    np.cov: _covariance,
    np.polyval: _polyval,
    np.sinc: lambda x: np.where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x)),
}

"""The Stein equation σ·X − B·X·Bᴴ = C, by the Schur form, which a defective B has too."""

import numpy as np

from fadenet.theory.lms.system import adjoint

_LEAF = 48  # LAPACK's solver is not blocked, so larger matrices are halved


def _halves(triangle: np.ndarray) -> tuple[slice, slice]:
    middle = len(triangle) // 2
    middle += bool(triangle[middle, middle - 1])  # a real form keeps conjugate pairs together
    return slice(None, middle), slice(middle, None)


def _sylvester(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    """Overwrite c by the X for which a·X + X·bᴴ = c."""
    if max(c.shape) <= _LEAF:
        from scipy.linalg import get_lapack_funcs

        solution, scale, _ = get_lapack_funcs("trsyl", (c,))(a, b, c, tranb="C")
        c[...] = solution / scale
    elif len(a) >= len(b):
        top, low = _halves(a)
        _sylvester(a[low, low], b, c[low])
        c[top] -= a[top, low] @ c[low]
        _sylvester(a[top, top], b, c[top])
    else:
        top, low = _halves(b)
        _sylvester(a, b[low, low], c[:, low])
        c[:, top] -= c[:, low] @ adjoint(b[top, low])
        _sylvester(a, b[top, top], c[:, top])


def _lyapunov(a: np.ndarray, c: np.ndarray) -> None:
    """The same for b = a and a Hermitian c, in half the time."""
    if len(a) <= _LEAF:
        _sylvester(a, a, c)
        return
    top, low = _halves(a)
    _lyapunov(a[low, low], c[low, low])
    c[top, low] -= a[top, low] @ c[low, low]
    _sylvester(a[top, top], a[low, low], c[top, low])
    c[low, top] = adjoint(c[top, low])
    known = a[top, low] @ c[low, top]
    c[top, top] -= known + adjoint(known)
    _lyapunov(a[top, top], c[top, top])


class Stein:
    """It takes B − I and σ − 1, which keep the digits of a tiny step."""

    def __init__(self, change: np.ndarray) -> None:
        from scipy.linalg import schur

        self._triangle, self._basis = schur(change)
        self.shift = np.nan

    def eigenvalues(self) -> np.ndarray:
        """Of B − I. Both of a conjugate pair have the positive imaginary part."""
        triangle = self._triangle
        pairs = np.sqrt(abs(np.diagonal(triangle, 1) * np.diagonal(triangle, -1)))
        return np.asarray(np.diagonal(triangle) + 1j * (np.append(pairs, 0) + np.append(0, pairs)))

    def solve(self, right: np.ndarray, shift: float = 0.0) -> np.ndarray:
        if shift != self.shift:  # a Cayley transform turns it into a Lyapunov equation
            root, eye = np.sqrt(1 + shift), np.eye(len(right))
            inverse = np.linalg.inv(self._triangle + (1 + root) * eye)
            self._generator = inverse @ (self._triangle - shift / (1 + root) * eye)
            self._entry, self.shift = inverse @ adjoint(self._basis), shift
        x = self._entry @ right @ adjoint(self._entry)
        _lyapunov(self._generator, x)
        x = self._basis @ x @ adjoint(self._basis)
        return np.asarray(-(x + adjoint(x)))

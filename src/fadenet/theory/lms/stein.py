"""The Stein equation σ·X − B·X·Bᴴ = C, as a preconditioner: it may be rough."""

import contextlib
import functools

import numpy as np

from fadenet.theory.lms.system import dagger

_LEAF = 48  # LAPACK's solver is not blocked, so larger matrices are halved
_ERROR = 0.05  # of a bound that is rarely approached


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
        c[:, top] -= c[:, low] @ dagger(b[top, low])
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
    c[low, top] = dagger(c[top, low])
    known = a[top, low] @ c[low, top]
    c[top, top] -= known + dagger(known)
    _lyapunov(a[top, top], c[top, top])


class Stein:
    """A solver for one B and any right side.

    It takes B − I and the `shift` σ − 1, which keep the digits of a tiny step.
    """

    eigenvalues: np.ndarray  # of B − I
    shift = np.nan  # that it is prepared for

    @staticmethod
    @np.errstate(all="ignore")
    def of(change: np.ndarray) -> "Stein":
        """By eigenvectors, which is the quicker, unless they are ill conditioned."""
        values, vectors = np.linalg.eig(change)
        basis = vectors.real + vectors.imag if np.isrealobj(change) else vectors
        with contextlib.suppress(np.linalg.LinAlgError):
            quick = _ByEigenvectors(values, basis, np.linalg.inv(basis))
            if quick.suffices(np.float64, 0.0):
                return quick
        from scipy.linalg import schur

        return _BySchur(values, *schur(change))

    def solve(self, right: np.ndarray, shift: float = 0.0) -> np.ndarray:
        if shift != self.shift:
            self._prepare(shift)
            self.shift = shift
        half = self._half(right)
        return np.asarray(half + dagger(half))

    def backward(self) -> "Stein":
        """For Bᴴ."""
        raise NotImplementedError

    def _prepare(self, shift: float) -> None:
        raise NotImplementedError

    def _half(self, right: np.ndarray) -> np.ndarray:
        """An H for which X = H + Hᴴ."""
        raise NotImplementedError


class _BySchur(Stein):
    """For any B, even a defective one."""

    def __init__(self, eigenvalues: np.ndarray, triangle: np.ndarray, basis: np.ndarray) -> None:
        self.eigenvalues, self._triangle, self._basis = eigenvalues, triangle, basis

    def backward(self) -> Stein:
        flipped = np.flip(dagger(self._triangle)), np.fliplr(self._basis).copy()
        return _BySchur(self.eigenvalues.conj(), *flipped)

    def _prepare(self, shift: float) -> None:
        """A Cayley transform turns it into a Lyapunov equation."""
        root, eye = np.sqrt(1 + shift), np.eye(len(self._basis))
        inverse = np.linalg.inv(self._triangle + (1 + root) * eye)
        self._generator = inverse @ (self._triangle - shift / (1 + root) * eye)
        self._entry = inverse @ dagger(self._basis)

    def _half(self, right: np.ndarray) -> np.ndarray:
        x = self._entry @ right @ dagger(self._entry)
        _lyapunov(self._generator, x)
        return np.asarray(-self._basis @ x @ dagger(self._basis))


class _ByEigenvectors(Stein):
    """A real B has a real basis, in which to swap the two of a conjugate pair multiplies by i."""

    def __init__(self, eigenvalues: np.ndarray, basis: np.ndarray, inverse: np.ndarray) -> None:
        self.eigenvalues, self._exact = eigenvalues, (basis, inverse)
        self._condition = (np.linalg.norm(inverse, axis=1) * np.linalg.norm(basis, axis=0)).max()
        paired = np.flatnonzero(eigenvalues.imag * np.isrealobj(basis)).reshape(-1, 2)
        self._partners, self._paired = np.arange(len(basis)), len(paired) > 0
        self._partners[paired] = paired[:, ::-1]

    def suffices(self, kind: type, shift: float) -> bool:
        z, precision = self.eigenvalues, np.finfo(kind)
        size, gap = abs(z).max(), abs(shift - (2 * z.real + abs(z) ** 2).max())
        error = precision.eps * self._condition**2 * max(size / gap, size**2, 1)
        return bool(error < _ERROR and precision.tiny**0.4 < gap < precision.max**0.4)

    @functools.cached_property
    def _rough(self) -> tuple[np.ndarray, ...]:
        """In single precision, without entries whose products would be subnormal, and so slow."""
        kind = np.float32 if np.isrealobj(self._exact[0]) else np.complex64
        return tuple((x * (abs(x) > 1e-10)).astype(kind) for x in self._exact)

    def backward(self) -> Stein:
        bases = map(dagger, reversed(self._exact))
        return _ByEigenvectors(self.eigenvalues.conj(), *bases)

    def _prepare(self, shift: float) -> None:
        self._basis, self._inverse = (
            self._rough if self.suffices(np.float32, shift) else self._exact
        )
        z = self.eigenvalues[:, None]
        kernels = [kernel := 0.5 / (shift - z - (1 + z) * dagger(z))]
        if self._paired:
            other = kernel[:, self._partners]
            kernels = [(kernel + other).real / 2, -(kernel + other).imag, (kernel - other).real / 2]
        elif np.isrealobj(self._basis):  # newer NumPy gives even real eigenvalues a complex type
            kernels = [kernel.real]
        self._kernels = [kernel.astype(self._basis.dtype) for kernel in kernels]

    def _half(self, right: np.ndarray) -> np.ndarray:
        size = np.linalg.norm(right) or np.float64(1)  # single precision has a short range
        x = self._inverse @ (right / size).astype(self._basis.dtype) @ dagger(self._inverse)
        y = self._kernels[0] * x
        if self._paired:
            x = x[self._partners]
            y += self._kernels[1] * x + self._kernels[2] * x.take(self._partners, axis=1)
        return np.asarray(self._basis @ y @ dagger(self._basis) * size)

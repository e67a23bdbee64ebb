"""The map L that one iteration applies to a second moment: its fixed point and its radius.

L(X) = B·X·Bᴴ + V(X), where V keeps matrices positive semi-definite. Both L and B are given less
the identity, since with a small step all that matters is how they differ from it.
"""

from collections.abc import Callable

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms.stein import Stein
from fadenet.theory.lms.system import Stability, zero_if_rounding

Map = Callable[[np.ndarray], np.ndarray]

_SOUGHT, _ACCEPTED = 1e-12, 1e-7  # relative errors of a fixed point
_RADIUS_ERROR = 1e-10  # relative to the radius's distance from 1
_MOST_CYCLES, _MOST_EXPANSIONS = 20, 400
_BASIS_BYTES, _BASIS_SIZES = 7.5e8, (12, 60)  # of each of the two bases that a solver holds


def log_radius(changes: np.ndarray) -> float:
    """log max |1 + z| over the eigenvalues z of a map less the identity."""
    top = changes[np.argmax(2 * changes.real + abs(changes) ** 2)]
    near = abs(top) < 0.5
    return float(np.log1p(2 * top.real + abs(top) ** 2) / 2 if near else np.log(abs(1 + top)))


def _flat(matrix: np.ndarray) -> np.ndarray:
    """Hermitian matrices are a vector space over the reals only."""
    return matrix.ravel().view(float)


def krylov(
    apply: Map, guess: Map, right: np.ndarray, tolerance: float, cycles: int = 1
) -> tuple[np.ndarray, bool]:
    """Towards the X with apply(X) = right by flexible GMRES, which lets the `guess` be rough.

    Also whether a cycle began within the tolerance.
    """
    from scipy.sparse.linalg import LinearOperator, gcrotmk

    def square(vector: np.ndarray) -> np.ndarray:
        return vector.view(right.dtype).reshape(right.shape)

    def operator(function: Map) -> LinearOperator:
        shape = (_flat(right).size,) * 2
        return LinearOperator(shape, lambda vector: _flat(function(square(vector))), dtype=float)

    if not np.isfinite(right).all():
        return right, False
    limits = {"rtol": tolerance, "maxiter": cycles, "m": _room(right), "k": 0}
    found, failed = gcrotmk(operator(apply), _flat(right), M=operator(guess), **limits)
    return square(found), not failed


def _room(like: np.ndarray) -> int:
    return int(np.clip(_BASIS_BYTES / like.nbytes, *_BASIS_SIZES))


class Operator:
    """A map L on covariances, too large to write out, which is known by what it does to one.

    `change` gives L(X) − X, and `mean_map` is B − I. With small steps L(X) is close to B·X·Bᴴ,
    whose fixed point is a Stein equation, so that preconditions all solves. `rounding` is the error
    of `change` on a matrix of unit size.
    """

    def __init__(self, change: Map, mean_map: np.ndarray, rounding: float) -> None:
        self._change, self._stein, self._rounding = change, Stein.of(mean_map), rounding
        self._eye = np.eye(len(mean_map), dtype=mean_map.dtype)
        self.mean_log_radius = log_radius(self._stein.eigenvalues)

    def _square(self, vector: np.ndarray) -> np.ndarray:
        return vector.view(self._eye.dtype).reshape(self._eye.shape)

    def _correction(self, residual: np.ndarray, tolerance: float) -> np.ndarray:
        """One cycle of GMRES towards the X for which X − L(X) = residual."""
        return krylov(self._change, self._stein.solve, -residual, tolerance)[0]

    def solve(self, residual: Map) -> np.ndarray:
        """The X at which `residual`, an accurate L(X) − X + C, vanishes."""
        x, error = 0 * self._eye, 1.0
        left = residual(x)
        for _ in range(_MOST_CYCLES):
            x = x + self._correction(left, max(0.1 * _SOUGHT / error, 1e-13))
            miss = np.linalg.norm(self._stein.solve(left := residual(x)))
            last, error = error, float(miss / np.linalg.norm(x)) if miss else 0.0
            if error <= _SOUGHT or last / 2 < error <= _ACCEPTED:  # or rounding is all that is left
                return x
            if not np.isfinite(error):
                break
        raise NoTheory("the steady state is too ill-conditioned to be found in double precision")

    def _certificate(self) -> np.ndarray | None:
        """An X for which X − L(X) is positive definite."""
        x, left, size = 0 * self._eye, self._eye, np.sqrt(len(self._eye))
        for _ in range(_MOST_CYCLES):
            x = x + self._correction(left, 0.4 / size)
            left = self._eye + self._change(x)
            last, size = size, np.linalg.norm(left)
            if size < 0.9:
                return x
            if not size < 0.9 * last:
                break
        return None

    def is_stable(self) -> bool | None:
        """Lyapunov's test, given that B is stable. None if it does not decide."""
        if (certificate := self._certificate()) is None:
            return None
        try:
            np.linalg.cholesky(certificate)
        except np.linalg.LinAlgError:
            return False
        return True

    def stability(self, radius: bool) -> Stability:
        """Without `radius`, that of the mean square is left out unless it has to decide."""
        rounding = 4 * self._rounding
        mean = zero_if_rounding(self.mean_log_radius, rounding)
        stable, square = mean < 0 and self.is_stable(), np.nan
        if radius or stable is None:
            square = zero_if_rounding(self.log_radius(), rounding)
        if stable is None and np.isnan(square):
            raise NoTheory("the test of mean-square stability did not converge")
        stable = square < 0 if stable is None else stable
        return Stability(stable, mean, square if stable == (square < 0) else np.nan)

    def log_radius(self) -> float:
        """By Davidson's method, or NaN if that does not converge.

        The radius is an eigenvalue, the rightmost one, since L keeps matrices positive.
        """
        floor, room = np.expm1(2 * self.mean_log_radius), _room(self._eye)
        basis, images = np.empty((2, room, _flat(self._eye).size))
        table, count, new = np.empty((room, room)), 0, _flat(self._eye).copy()
        for _ in range(_MOST_EXPANSIONS):
            for _ in range(2):
                new -= (basis[:count] @ new) @ basis[:count]
                new /= np.linalg.norm(new)
            basis[count], images[count] = new, _flat(self._change(self._square(new)))
            count += 1
            table[:count, count - 1] = basis[:count] @ images[count - 1]
            table[count - 1, :count] = images[:count] @ new
            if not np.isfinite(table[:count, :count]).all():
                break
            values, vectors = np.linalg.eig(table[:count, :count])
            ranking = np.argsort(abs(values.imag) - values.real)  # far from real is spurious
            value, ritz = values[ranking[0]].real, vectors[:, ranking[0]].real
            left = (ritz @ images[:count] - value * ritz @ basis[:count]) / np.linalg.norm(ritz)
            allowed = _RADIUS_ERROR * abs(value) + self._rounding * max(1, abs(value))
            if np.linalg.norm(left) <= allowed:
                return (
                    float(np.log1p(max(value, floor))) if value > floor - 1e3 * allowed else np.nan
                )
            if count == room:
                best = vectors[:, ranking[: room // 3]]
                kept = np.linalg.svd(np.hstack([best.real, best.imag]), full_matrices=False).U
                kept, count = kept[:, : room // 3].T, room // 3
                basis[:count], images[:count] = kept @ basis, kept @ images
                table[:count, :count] = kept @ table @ kept.T
            # A shift at B's own radius would drown every mode but that one.
            above, shift = abs(value - floor) + allowed, self._stein.shift
            shift = shift if abs(shift - floor - above) < 0.01 * above else floor + above
            new = _flat(self._stein.solve(self._square(left), shift))
        return np.nan

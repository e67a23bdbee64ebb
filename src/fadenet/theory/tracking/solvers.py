"""Fixed points of covariance recursions, however slowly those converge."""

import contextlib
from collections.abc import Callable

import numpy as np

from fadenet.theory.tracking.algebra import change, diagonal, sandwich, scales, symmetric

Map = Callable[[np.ndarray], np.ndarray]
Solver = Callable[[np.ndarray], np.ndarray | None]  # X = residual + derivative(X), if it can
Advance = Callable[[np.ndarray], tuple[np.ndarray, Solver]]  # a step, and its derivative's solver

_DOUBLINGS = 44  # an eigenvalue that rounding has moved off 1 still counts as 1
_MOST_NEWTON_STEPS = 200
# Factors on the start, each with its most steps. A mode that is barely seen gets a gain that holds
# it only once its variance is large, and it would take millions of steps to grow there.
_WARM_UPS = ((1.0, 8), (1e5, 16), (1e10, 16), (1.0, 2048))


def without_block(matrices: np.ndarray, subspaces: np.ndarray | None) -> np.ndarray:
    """The matrices without their variance within the subspaces, but with the cross terms."""
    return matrices if subspaces is None else matrices - sandwich(subspaces, matrices)


def accumulate(
    transitions: np.ndarray, noise: np.ndarray, ignored: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Σ Aᵏ·noise·Aᵏᵀ by doubling, and which rows of each sum still grow.

    The block of an `ignored` invariant subspace is left out, and the sum is then rough.
    """
    total = without_block(noise, ignored)
    negligible = 1e-17 if ignored is None else 1e-6  # rounding in the ignored modes never fades
    for _ in range(_DOUBLINGS):
        if ignored is not None:  # rounding must not let the ignored modes leak out
            transitions = transitions - (transitions - ignored @ transitions) @ ignored
        more = without_block(sandwich(transitions, total), ignored)
        total = total + more
        sizes = abs(total).max(axis=-1)
        growing = ~(abs(more).max(axis=-1) <= negligible * sizes)
        if not growing.any() or not sizes.max() < 1e100:
            break
        transitions = transitions @ transitions * growing.any(axis=-1)[..., None, None]
    return total, growing


def by_doubling(transitions: np.ndarray, ignored: np.ndarray | None) -> Solver:
    def solve(residual: np.ndarray) -> np.ndarray | None:
        total, growing = accumulate(transitions, residual, ignored)
        return None if growing.any() else total

    return solve


def by_krylov(derivative: Map, covariances: np.ndarray) -> Solver:
    """For a derivative that is too large to be written out as a matrix."""
    from scipy.sparse.linalg import LinearOperator, gmres

    units, size = scales(covariances), covariances.size

    def apply(flat: np.ndarray) -> np.ndarray:
        return flat - (derivative(flat.reshape(units.shape) * units) / units).ravel()

    def solve(residual: np.ndarray) -> np.ndarray | None:
        operator = LinearOperator((size, size), apply, dtype=float)
        right = (residual / units).ravel()
        flat, _ = gmres(operator, right, rtol=1e-8, restart=min(size, 300), maxiter=3)
        if not np.linalg.norm(apply(flat) - right) <= 1e-2 * np.linalg.norm(right):
            return None
        step = symmetric(flat.reshape(units.shape))
        # Gains that do not stabilise the filter give a solution that is no covariance.
        least = np.linalg.eigvalsh(covariances / units + step).min()
        return step * units if least > -1e-9 else None

    return solve


def _newton(advance: Advance, covariances: np.ndarray) -> np.ndarray | None:
    """On P = f(P). For a Riccati recursion, each step solves a Lyapunov equation."""
    last = np.inf
    for _ in range(_MOST_NEWTON_STEPS):
        following, solve = advance(covariances)
        if (step := solve(following - covariances)) is None:
            return None
        moved = change(covariances + step, covariances)
        covariances = covariances + step
        if moved < 1e-12 or last <= moved < 1e-5:  # or rounding allows no more
            return covariances
        last = moved
    return None


def _warmed_up(advance: Advance, covariances: np.ndarray, steps: int) -> np.ndarray | None:
    with contextlib.suppress(np.linalg.LinAlgError):  # they have outgrown the precision
        for step in range(1, steps + 1):
            covariances, _ = advance(covariances)
            if not abs(diagonal(covariances)).max() < 1e100:
                break
            attempt = step >= 4 and not step & (step - 1)
            if attempt and (found := _newton(advance, covariances)) is not None:
                return found
    return None


def fixed_point(advance: Advance, start: np.ndarray) -> np.ndarray | None:
    """The limit of a concave, increasing recursion, or None if it has none.

    Newton's method converges from any gains that are stable, which a warm-up finds.
    """
    tries = (_warmed_up(advance, factor * start, steps) for factor, steps in _WARM_UPS)
    return next((found for found in tries if found is not None), None)

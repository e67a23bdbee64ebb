"""The arrival rate, common to a filter's sensors, below which its expected error is unbounded."""

import numpy as np

from fadenet.theory.tracking.algebra import sandwich, trace
from fadenet.theory.tracking.arrivals import Arrivals
from fadenet.theory.tracking.subspaces import Modes, basis, dimension, range_of

MOST_GROWING_MODES = 12  # beyond which the upper bound is just 1
_PRECISION = 1e-6
_UNSEEN = 1e-7


def _fewest_sensors(vectors: np.ndarray, seen: np.ndarray, counts: np.ndarray) -> int:
    """How few sensors see one direction among these eigenvectors, by a greedy search."""
    sensors = 0
    for k in np.argsort(-counts, kind="stable"):
        _, lengths, directions = np.linalg.svd(seen[k] @ vectors, full_matrices=False)
        if (lengths < _UNSEEN).any():
            vectors = vectors @ directions[lengths < _UNSEEN].conj().T
        else:
            sensors += counts[k]
    return sensors


def _told_apart(eigenspaces: list[tuple[complex, np.ndarray]], seen: np.ndarray, size: int) -> bool:
    """Whether there is a basis of eigenvectors, and one reading separates those of one modulus."""
    if sum(vectors.shape[1] for _, vectors in eigenspaces) != size:
        return False
    for value, _ in eigenspaces:
        alike = [v for other, v in eigenspaces if abs(abs(other) - abs(value)) < 1e-4]
        if np.linalg.svdvals(seen @ np.hstack(alike)).min() < 1e-4:
            return False
    return True


def _holds(transition: np.ndarray, arrivals: Arrivals) -> bool:
    """Whether some gains are mean-square stable: those for an error that dwarfs the noise."""
    size, large = len(transition), 1e9 / trace(arrivals.information).max()
    covariance, last = np.eye(size), np.inf
    for _ in range(12):
        for _ in range(8):
            updated, jacobian = arrivals.expected_update(covariance * (large / trace(covariance)))
            covariance = sandwich(transition, updated)
            covariance += 1e-9 * trace(covariance) * np.eye(size)
        closed = transition @ jacobian
        operator = np.einsum("pij,pkl->ikjl", closed, closed, optimize=True)
        radius = abs(np.linalg.eigvals(operator.reshape(size**2, -1))).max()
        if radius < 1 or abs(radius - last) < 1e-3 * (radius - 1):
            break
        last = radius
    return bool(radius < 1)


def critical_rates(modes: Modes, arrivals: Arrivals) -> tuple[float, float]:
    """A lower and an upper bound, for sensors that together detect the state."""
    growing = modes.growing(modes.uncertain)
    if not (size := int(dimension(growing))):
        return 0.0, 0.0
    seen, eigenspaces = range_of(arrivals.information), modes.eigenspaces(growing)
    # A mode grows unchecked in each step in which all sensors that see it are silent.
    lower = max(
        1 - abs(value) ** (-2 / max(_fewest_sensors(vectors, seen, arrivals.counts), 1))
        for value, vectors in eigenspaces
    )
    if size == 1 or (arrivals.counts.sum() == 1 and _told_apart(eigenspaces, seen[0], size)):
        return lower, lower
    if size > MOST_GROWING_MODES:
        return lower, 1.0
    axes = basis(growing)
    transition = axes.T @ modes.transition @ axes
    information = sandwich(axes.T, arrivals.information)

    def holds(rate: float) -> bool:
        rates = np.full(len(information), rate)
        return _holds(transition, Arrivals(information, rates, arrivals.counts))

    failing, upper = min(lower + _PRECISION, 1.0), 1.0
    if holds(failing):
        return lower, lower
    while upper - failing > _PRECISION:
        middle = (failing + upper) / 2
        failing, upper = (failing, middle) if holds(middle) else (middle, upper)
    return lower, upper

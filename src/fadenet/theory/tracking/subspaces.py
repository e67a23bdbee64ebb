"""Which directions of a linear model are seen, stirred by noise, or left to grow.

A subspace is its orthogonal projector, and belongs to the start of a period.
"""

import functools
from collections.abc import Callable

import numpy as np

from fadenet.theory.tracking.algebra import factors, trace
from fadenet.theory.tracking.system import System

_NO_LENGTH = 1e-9


def span(columns: np.ndarray, shortest: float = _NO_LENGTH) -> np.ndarray:
    """Of columns whose length is about 1."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    projector = (vectors * (lengths > shortest)[..., None, :]) @ vectors.conj().mT
    return np.where(abs(projector) < 1e-14, 0, projector)  # so that an axis stays exactly an axis


def range_of(covariances: np.ndarray) -> np.ndarray:
    root, _ = factors(covariances)
    lengths = np.linalg.norm(root, axis=-2, keepdims=True)
    return span(root / np.where(lengths > 0, lengths, 1), 1e-14)


def complement(subspaces: np.ndarray) -> np.ndarray:
    return span(np.eye(subspaces.shape[-1]) - subspaces, 0.5)


def joined(*subspaces: np.ndarray) -> np.ndarray:
    return span(np.concatenate(np.broadcast_arrays(*subspaces), axis=-1))


def dimension(subspaces: np.ndarray) -> np.ndarray:
    return np.rint(trace(subspaces).real).astype(int)


def basis(subspace: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(subspace)
    return vectors[:, values > 0.5]


def closure(transition: np.ndarray, subspaces: np.ndarray) -> np.ndarray:
    """The smallest subspaces that hold these, and that the transition keeps."""
    transition = transition / (np.linalg.norm(transition, 2) or 1)
    while True:
        larger = joined(subspaces, transition @ subspaces)
        if (dimension(larger) <= dimension(subspaces)).all():
            return subspaces
        subspaces = larger


class Modes:
    """The modes of a system's transition over one period."""

    def __init__(self, system: System) -> None:
        self._system, self.transition = system, system.journeys[-1]
        self.eigenvalues, vectors = np.linalg.eig(self.transition)
        triangular = not (np.tril(self.transition, -1).any() and np.triu(self.transition, 1).any())
        # Rounding splits a repeated eigenvalue that lacks eigenvectors by a root of the precision.
        self.slack = 1e-12 if triangular or np.linalg.cond(vectors) < 1e3 else 1e-5
        self.stirred = closure(self.transition, range_of(system.period_noise))
        self.uncertain = closure(self.transition, joined(self.stirred, range_of(system.prior)))

    def _nearest(self, eigenvalue: complex) -> complex:
        """The eigenvalue of the whole transition, which is more accurate than that of a part."""
        return complex(self.eigenvalues[np.argmin(abs(self.eigenvalues - eigenvalue))])

    def _part(self, subspace: np.ndarray, wanted: Callable[[float], bool]) -> np.ndarray:
        """The modes in an invariant subspace whose eigenvalues have a wanted modulus."""
        chosen = [wanted(modulus) for modulus in abs(self.eigenvalues)]
        if all(chosen) or not any(chosen) or not dimension(subspace):
            return subspace * all(chosen)
        from scipy.linalg import schur

        axes = basis(subspace)
        _, vectors, count = schur(
            axes.T @ self.transition @ axes,
            sort=lambda real, imaginary: wanted(abs(self._nearest(complex(real, imaginary)))),
        )
        return span(axes @ vectors * (np.arange(len(vectors)) < count))

    def fading(self, subspace: np.ndarray) -> np.ndarray:
        return self._part(subspace, lambda modulus: modulus < 1 - self.slack)

    def lasting(self, subspace: np.ndarray) -> np.ndarray:
        return self._part(subspace, lambda modulus: modulus >= 1 - self.slack)

    def growing(self, subspace: np.ndarray) -> np.ndarray:
        return self._part(subspace, lambda modulus: modulus > 1 + self.slack)

    @functools.cached_property
    def restless(self) -> np.ndarray:
        """Where error stays however long the state is watched."""
        return joined(self.stirred, self.growing(self.uncertain))

    @functools.cached_property
    def unlearnable(self) -> np.ndarray:
        """All but the modes, such as constants, whose error falls as a power of time if seen."""
        return joined(self.restless, self.fading(self.uncertain))

    def unseen(self, information: np.ndarray) -> np.ndarray:
        """The unobservable subspace of each filter, from its information by step."""
        seen = range_of(self._system.period_information(information))
        return complement(closure(self.transition.T, seen))

    def hidden(self, information: np.ndarray) -> np.ndarray:
        """For each filter, the uncertain modes that it cannot see and that do not fade."""
        unseen = self.unseen(information)
        uncertain = complement(joined(complement(unseen), complement(self.uncertain)))
        for k in np.flatnonzero(dimension(uncertain)):
            uncertain[k] = self.lasting(uncertain[k])
        return uncertain

    def eigenspaces(self, subspace: np.ndarray) -> list[tuple[complex, np.ndarray]]:
        """The distinct eigenvalues in an invariant subspace, with eigenvectors in columns."""
        axes, found = basis(subspace), []
        part = axes.T @ self.transition @ axes
        for value in {self._nearest(value) for value in np.linalg.eigvals(part)}:
            _, lengths, vectors = np.linalg.svd(part - value * np.eye(len(part)))
            null = lengths <= max(lengths[-1], self.slack)
            found.append((value, axes @ vectors[null].conj().T))
        return found

    def escapes(self, hidden: np.ndarray) -> bool:
        """Whether error in these hidden modes grows: alone, or fed by noise or by other modes."""
        for value, vectors in self.eigenspaces(hidden):
            shifted = (self.transition - value * np.eye(len(hidden))) @ self.uncertain
            fed = span(np.hstack([shifted, self.stirred]), max(self.slack, _NO_LENGTH))
            apart = np.linalg.svdvals(vectors - fed @ vectors).min()
            if abs(value) > 1 + self.slack or apart < 1e-6:
                return True
        return False

"""Which directions of a linear model are seen, excited by noise, or left to grow.

A subspace is its orthogonal projector, and belongs to the start of a period. Lengths are in the
system's natural units.
"""

import functools
from collections.abc import Callable

import numpy as np

from fadenet.theory.tracking.algebra import factors, trace
from fadenet.theory.tracking.system import LinearSystem
from fadenet.theory.tracking.units import couplings, reach, reciprocal

_NO_LENGTH = 1e-9
_ROUNDING = 1e-14  # of an entry, beside the largest


def span(columns: np.ndarray, shortest: float = _NO_LENGTH) -> np.ndarray:
    """The projector on the span of columns whose length is about 1."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return _projector(vectors * (lengths > shortest)[..., None, :])


def _projector(axes: np.ndarray) -> np.ndarray:
    projector = axes @ axes.conj().mT
    return np.where(abs(projector) < _ROUNDING, 0, projector)  # so that an axis stays an axis


def _normalised(columns: np.ndarray) -> np.ndarray:
    return np.asarray(columns * reciprocal(abs(columns).max(axis=-2, keepdims=True)))


def _cleaned(values: np.ndarray, largest: float | np.ndarray = 1.0) -> np.ndarray:
    """Without entries, such as the sine of π, that only rounding keeps from being 0."""
    return np.where(abs(values) < _ROUNDING * largest, 0, values)


def range_of(covariances: np.ndarray) -> np.ndarray:
    return span(_normalised(factors(covariances)[0]), _ROUNDING)


def complement(subspaces: np.ndarray) -> np.ndarray:
    return span(np.eye(subspaces.shape[-1]) - subspaces, 0.5)


def joined(*subspaces: np.ndarray) -> np.ndarray:
    return span(np.concatenate(np.broadcast_arrays(*subspaces), axis=-1))


def dimension(subspaces: np.ndarray) -> np.ndarray:
    return np.rint(trace(subspaces).real).astype(int)


def basis(subspace: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(subspace)
    return vectors[:, values > 0.5]


def closure(transition: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The smallest subspaces that hold these columns, and that the transition keeps.

    Each component is measured by what reaches it, so that a weak coupling counts as a strong one.
    """
    columns = _cleaned(_normalised(columns))
    transition = _cleaned(transition, abs(transition).max())
    sizes = reach(couplings(transition[None]), abs(columns).max(axis=-1))[..., None]
    inverses = reciprocal(sizes)
    transition = inverses * transition * sizes.mT
    transition = transition * reciprocal(abs(transition).max(axis=(-2, -1), keepdims=True))
    subspaces = span(_normalised(inverses * columns), 10 * _ROUNDING)
    while True:
        larger = joined(subspaces, transition @ subspaces)
        if (dimension(larger) <= dimension(subspaces)).all():
            break
        subspaces = larger
    vectors, _, _ = np.linalg.svd(_normalised(sizes * subspaces))
    return _projector(
        vectors * (np.arange(sizes.shape[-2]) < dimension(subspaces)[..., None, None])
    )


def _sensitivity(transition: np.ndarray, vectors: np.ndarray) -> float:
    """The most that an eigenvalue moves, for a relative change of the entries."""
    try:
        moves = abs(np.linalg.inv(vectors)) @ abs(transition) @ abs(vectors)
    except np.linalg.LinAlgError:
        return np.inf
    return float(moves.diagonal().max())


class Modes:
    """The invariant subspaces of a system's transition over one period.

    Process noise reaches `excited`, and that or the prior reaches `uncertain`. A mode is fading,
    lasting or growing as the modulus of its eigenvalue is under 1, at least 1, or over 1.
    """

    def __init__(self, system: LinearSystem) -> None:
        self._system, self.transition = system, system.products[-1]
        self.eigenvalues, vectors = np.linalg.eig(self.transition)
        triangular = not (np.tril(self.transition, -1).any() and np.triu(self.transition, 1).any())
        # Rounding splits a repeated eigenvalue that lacks eigenvectors by a root of the precision.
        self.slack = 1e-12 if triangular or _sensitivity(self.transition, vectors) < 1e3 else 1e-5
        noise, _ = factors(system.period_noise)
        self.excited = closure(self.transition, noise)
        self.uncertain = closure(self.transition, np.hstack([noise, system.start]))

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
    def persistent(self) -> np.ndarray:
        """Where error stays however long the state is watched: noise feeds it, or it grows."""
        return joined(self.excited, self.growing(self.uncertain))

    @functools.cached_property
    def unlearnable(self) -> np.ndarray:
        """All but the modes, such as constants, whose error falls as a power of time if seen."""
        return joined(self.persistent, self.fading(self.uncertain))

    def unseen(self, information: np.ndarray) -> np.ndarray:
        """The unobservable subspace of each filter, from its information by step."""
        products = self._system.products[:-1, None]
        seen = products.mT @ _normalised(factors(information)[0])  # as at the period's start
        seen = _cleaned(seen, abs(products).max(axis=(2, 3), keepdims=True))
        return complement(closure(self.transition.T, np.concatenate(seen, axis=-1)))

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
            fed = span(np.hstack([shifted, self.excited]), max(self.slack, _NO_LENGTH))
            apart = np.linalg.svdvals(vectors - fed @ vectors).min()
            if abs(value) > 1 + self.slack or apart < 1e-6:
                return True
        return False

"""The errors of Kalman filters, given who heard what and where the target was.

With those fixed the gains are too, so the errors' covariance follows a linear recursion in which
every noise is integrated exactly. For a filter with the information matrix Y and the error e, a
step with the readings' information J and their noises z = Hᵀ·R⁻¹·v makes

    Y ← V·Y + U·J,    e ← Y⁻¹·(V·(Y·e) + U·z),

where V and U are matrices over the nodes. Arrays here have one more axis in front, for the runs.
"""

import numpy as np

from fadenet.theory.tracking.algebra import diagonal, sandwich, scales, symmetric
from fadenet.theory.tracking.patterns import Pattern

_FLOOR, _NONE = 1e-10, 1e-100  # of a variance, so that a singular covariance has an inverse


def widened(covariances: np.ndarray) -> np.ndarray:
    extra = _FLOOR * abs(diagonal(covariances)) + _NONE
    return np.asarray(covariances + extra[..., None] * np.eye(covariances.shape[-1]))


def _inverse(matrices: np.ndarray) -> np.ndarray:
    sizes = scales(matrices)
    return np.asarray(np.linalg.inv(matrices / sizes) / sizes)


def _summed(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Σₗ weights[k, l]·values[l]."""
    sums = weights @ values.reshape(*values.shape[:2], -1)
    return np.asarray(sums.reshape(*sums.shape[:2], *values.shape[2:]))


class Separate:
    """Filters that never mix, so that each one's error needs a covariance of its own alone."""

    def __init__(self, start: np.ndarray, runs: int, filters: int) -> None:
        self.own = np.tile(start, (runs, filters, 1, 1))  # what they believe
        self.errors = self.own.copy()

    def true_covariances(self) -> np.ndarray:
        return self.errors

    def take_in(self, pattern: Pattern, information: np.ndarray, noise: np.ndarray) -> None:
        """By node, `information` is J, and `noise` is the true covariance of z."""
        before = _inverse(widened(self.own))
        errors = sandwich(before, self.errors)
        if pattern.sources is not None:
            places = np.arange(len(before))[:, None], pattern.sources
            before, errors = before[places], errors[places]
        self.inverses = before + _summed(pattern.counts, information)
        self.own = _inverse(self.inverses)
        self.errors = sandwich(self.own, errors + _summed(pattern.counts**2, noise))

    def move(self, transition: np.ndarray, noise: np.ndarray) -> None:
        self.own, self.errors = (sandwich(transition, x) + noise for x in (self.own, self.errors))


def _by_filter(blocks: np.ndarray, joint: np.ndarray) -> np.ndarray:
    """Each filter's rows times its block."""
    return np.asarray((blocks @ joint.reshape(*joint.shape[:3], -1)).reshape(joint.shape))


def _flipped(joint: np.ndarray) -> np.ndarray:
    return joint.transpose(0, 3, 4, 1, 2)


class Coupled(Separate):
    """Filters that mix their means or, if it `pools`, their information.

    `errors` is then the joint covariance: by run, filter, component, filter and component.
    """

    def __init__(self, start: np.ndarray, runs: int, filters: int, pools: bool) -> None:
        super().__init__(start, runs, filters)
        self.errors, self._pools = np.tile(start[:, None], (runs, filters, 1, filters, 1)), pools

    def true_covariances(self) -> np.ndarray:
        return np.asarray(np.einsum("skikj->skij", self.errors))

    def take_in(self, pattern: Pattern, information: np.ndarray, noise: np.ndarray) -> None:
        _, counts, mixing, shares = pattern
        assert mixing is not None
        before = _inverse(widened(self.own))
        errors = _by_filter(before, _flipped(_by_filter(before, self.errors)))
        if self._pools:
            mixing = mixing if shares is None else shares[..., None] * mixing
            counts = mixing @ counts
            mixing = mixing + np.eye(len(counts[0])) * (1 - mixing.sum(axis=2, keepdims=True))
            before = _summed(mixing, before)
            errors = _summed(mixing, _flipped(_summed(mixing, errors)))
        errors += _summed(counts, noise[:, :, :, None] * counts.mT[:, :, None, :, None])
        self.inverses = before + _summed(counts, information)
        self.own = _inverse(self.inverses)
        for _ in range(2):
            errors = _by_filter(self.own, errors)
            errors = _flipped(errors if self._pools else _summed(mixing, errors))
        self.errors = errors

    def move(self, transition: np.ndarray, noise: np.ndarray) -> None:
        self.own = symmetric(sandwich(transition, self.own)) + noise
        errors = self.errors
        for _ in range(2):  # as one product over the last axis, which is far quicker than many
            errors = (errors.reshape(-1, len(noise)) @ transition.T).reshape(errors.shape)
            errors = _flipped(errors)
        self.errors = errors + noise[:, None]

"""The recursion of the filters' own covariances, and of the true covariance of their errors."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fadenet.theory.tracking.algebra import (
    diagonal,
    factors,
    sandwich,
    symmetric,
)
from fadenet.theory.tracking.flow import InformationFlow
from fadenet.theory.tracking.system import MOST_STEPS, LinearSystem

_MOST_WORK = 1e12  # multiplications, roughly, in a recursion that does not settle


class KalmanGains(NamedTuple):
    """What one step does to each filter's error e.

        update:   e ← kept·e − gain·v,    with kept = I − K·H, and white noise v
        pool:     e ← pooled·Σ aₖₗ·inverses[l]·eₗ

    `inverses` are those of the updated covariances, or None if only means are mixed. `pooled` is
    each filter's own covariance at the end of the step.
    """

    kept: np.ndarray
    gain: np.ndarray
    inverses: np.ndarray | None
    pooled: np.ndarray


class FilterMoments(NamedTuple):
    """The covariance that each filter believes in, `own`, and the true one of the `errors`.

    That is one joint matrix if the filters mix, and else one each. It is None where they are equal.
    """

    own: np.ndarray
    errors: np.ndarray | None
    nees: np.ndarray | None = None  # where it is known better than these two tell


@dataclass(frozen=True)
class Filters:
    """The distinct Kalman filters of a network. Nodes with equal readings share one.

    `information` is the Σ Hᵀ·R⁻¹·H that a filter takes in, by step of the period. `noise` is the
    true covariance of its Σ Hᵀ·R⁻¹·v, which differs if a reading counts twice or its R is wrong.
    With `mixing` weights they then average their means or, if it `pools`, their information.
    """

    system: LinearSystem
    information: np.ndarray  # by step and filter
    noise: np.ndarray | None = None  # None if each is the optimal filter of its readings
    mixing: np.ndarray | None = None
    pools: bool = False

    @classmethod
    def of(
        cls, system: LinearSystem, flow: InformationFlow, assumed: np.ndarray, true: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The filters and each node's, given the factors on R that are assumed and true."""
        system.require_resolved(flow.gathered)
        information = flow.gathered(system.information / assumed[:, None, None])
        spread = system.information * (true / assumed**2)[:, None, None]
        nodes = len(assumed)
        if flow.mixing is not None:
            counts = flow.counts.toarray()
            joint = np.einsum("km,smij,lm->skilj", counts, spread, counts, optimize=True)
            noise = joint.reshape(system.period, 1, nodes * system.size, -1)
            return cls(system, information, noise, flow.mixing, flow.pools), np.arange(nodes)
        noise = flow.gathered(spread, power=2)
        first, which = distinct(np.concatenate([information, noise]))
        optimal = np.allclose(information, noise, rtol=1e-13, atol=0)
        filters = cls(system, information[:, first], None if optimal else noise[:, first])
        return filters, np.broadcast_to(which, nodes)

    @property
    def count(self) -> int:
        return self.information.shape[1]

    @functools.cached_property
    def sensors(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Each filter's readings as one with R = I: its Hᵀ, and its noise's true covariance.

        The information form would lose all precision where a variance grows unseen.
        """
        jacobian, whitening = factors(self.information)
        if self.noise is None:
            return jacobian, None
        return jacobian, np.array(list(map(self._around, whitening.mT, self.noise)))

    def mix(self, values: np.ndarray) -> np.ndarray:
        if self.mixing is None:
            return values
        return (self.mixing @ values.reshape(self.count, -1)).reshape(values.shape)

    def gains(self, predicted: np.ndarray, step: int) -> KalmanGains:
        jacobian, eye = self.sensors[0][step % self.system.period], np.eye(self.system.size)
        cross = predicted @ jacobian
        gain = np.linalg.solve(eye + jacobian.mT @ cross, cross.mT).mT
        kept = eye - gain @ jacobian.mT
        adapted = sandwich(kept, predicted) + gain @ gain.mT
        if not self.pools:
            return KalmanGains(kept, gain, None, adapted)
        # In units of a filter's own covariance, what it knows exactly stays out of the pool.
        root, whitening = factors(adapted)
        inverses = whitening @ whitening.mT
        exact = ~root.any(axis=1, keepdims=True) * eye
        pooled = sandwich(root, np.linalg.inv(root.mT @ self.mix(inverses) @ root + exact))
        return KalmanGains(kept, gain, inverses, pooled)

    def by_filter(self, blocks: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Each filter's rows of a matrix on the errors, times its block."""
        return (blocks @ errors.reshape(self.count, self.system.size, -1)).reshape(errors.shape)

    def combined(self, gains: KalmanGains, errors: np.ndarray) -> np.ndarray:
        """The rows of a matrix on the errors, after the filters have mixed."""
        if gains.inverses is None:
            return self.mix(errors)
        return self.by_filter(gains.pooled, self.mix(self.by_filter(gains.inverses, errors)))

    def _around(self, blocks: np.ndarray, errors: np.ndarray) -> np.ndarray:
        return self.by_filter(blocks, self.by_filter(blocks, errors).mT)

    def _common(self, covariance: np.ndarray) -> np.ndarray:
        """The covariance of errors that are the same at all filters."""
        joint = self.mixing is not None
        return np.tile(covariance, (1, self.count, self.count) if joint else (self.count, 1, 1))

    def filtered(self, state: FilterMoments, gains: KalmanGains, step: int) -> FilterMoments:
        _, noise = self.sensors
        if state.errors is None or noise is None:
            return FilterMoments(gains.pooled, None)
        errors = self._around(gains.kept, state.errors)
        errors += self._around(gains.gain, noise[step % self.system.period])
        return FilterMoments(gains.pooled, self.combined(gains, self.combined(gains, errors).mT))

    def predicted(self, state: FilterMoments, step: int) -> FilterMoments:
        phase = step % self.system.period
        transition, noise = self.system.transitions[phase], self.system.noises[phase]
        own = sandwich(transition, state.own) + noise
        if state.errors is None:
            return FilterMoments(own, None)
        return FilterMoments(
            own, symmetric(self._around(transition, state.errors)) + self._common(noise)
        )

    def true_covariances(self, state: FilterMoments) -> np.ndarray:
        if state.errors is None or self.mixing is None:
            return state.own if state.errors is None else state.errors
        return np.einsum("kikj->kij", state.errors.reshape(2 * (self.count, self.system.size)))

    def nees(self, state: FilterMoments) -> np.ndarray:
        if state.nees is not None:
            return state.nees
        finite = np.isfinite(state.own).all(axis=(1, 2))
        _, whitening = factors(np.where(finite[:, None, None], state.own, 0))
        return np.einsum("kij,kij->k", whitening, self.true_covariances(state) @ whitening)

    @property
    def most_steps(self) -> int:
        rows = self.count * self.system.size
        work = rows * (self.system.size**2 if self.mixing is None else rows * (self.count + 200))
        return int(min(MOST_STEPS, _MOST_WORK / 4 / work))


def distinct(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each kind along the second axis, and each one's kind."""
    rows = np.ascontiguousarray(matrices.swapaxes(0, 1)).reshape(matrices.shape[1], -1)
    keys = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first, which


def variances(filters: Filters, state: FilterMoments) -> np.ndarray:
    """Of each filter's errors, in the user's units."""
    return diagonal(filters.true_covariances(state)) * filters.system.units**2

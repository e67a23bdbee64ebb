"""The recursion of the filters' own covariances, and of the true covariance of their errors."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.tracking.algebra import (
    change,
    diagonal,
    factors,
    sandwich,
    swamped,
    symmetric,
)
from fadenet.theory.tracking.flow import Flow
from fadenet.theory.tracking.system import MOST_STEPS, System

_MOST_WORK = 1e12  # multiplications, roughly, in a recursion that does not settle
_SAME = 1e-14  # a change in a period, relative to the deviations
_PATIENCE = 24  # the limit of steps, over those that show whether it is enough


class Gains(NamedTuple):
    """One step: e ← kept·e − gain·noise, and then e ← pooled·Σ weight·inverses·e."""

    kept: np.ndarray
    gain: np.ndarray
    inverses: np.ndarray | None
    pooled: np.ndarray


class State(NamedTuple):
    """`errors` is one joint matrix if filters mix, else one each, or None if `own` is the truth."""

    own: np.ndarray
    errors: np.ndarray | None


@dataclass(frozen=True)
class Filters:
    """The distinct filters of a network. `noise` is the covariance of their Σ Hᵀ·R⁻¹·v."""

    system: System
    information: np.ndarray  # by step and filter
    noise: np.ndarray | None = None  # None if each is the optimal filter of its readings
    mixing: np.ndarray | None = None
    pools: bool = False

    @classmethod
    def of(
        cls, system: System, flow: Flow, assumed: np.ndarray, true: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The filters and each node's, given the factors on R that are assumed and true."""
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
    def _sensors(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Each filter's readings as one with R = I: its Hᵀ, and its noise's true covariance.

        The information form would lose all precision where a variance grows unseen.
        """
        slopes, whitening = factors(self.information)
        if self.noise is None:
            return slopes, None
        return slopes, np.array(list(map(self._around, whitening.mT, self.noise)))

    def mix(self, values: np.ndarray) -> np.ndarray:
        if self.mixing is None:
            return values
        return (self.mixing @ values.reshape(self.count, -1)).reshape(values.shape)

    def gains(self, predicted: np.ndarray, step: int) -> Gains:
        slopes, eye = self._sensors[0][step % self.system.period], np.eye(self.system.size)
        cross = predicted @ slopes
        gain = np.linalg.solve(eye + slopes.mT @ cross, cross.mT).mT
        kept = eye - gain @ slopes.mT
        adapted = sandwich(kept, predicted) + gain @ gain.mT
        if not self.pools:
            return Gains(kept, gain, None, adapted)
        # In units of a filter's own covariance, what it knows exactly stays out of the pool.
        root, whitening = factors(adapted)
        inverses = whitening @ whitening.mT
        exact = ~root.any(axis=1, keepdims=True) * eye
        pooled = sandwich(root, np.linalg.inv(root.mT @ self.mix(inverses) @ root + exact))
        return Gains(kept, gain, inverses, pooled)

    def by_filter(self, blocks: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Each filter's rows of a matrix on the errors, times its block."""
        return (blocks @ errors.reshape(self.count, self.system.size, -1)).reshape(errors.shape)

    def combined(self, gains: Gains, errors: np.ndarray) -> np.ndarray:
        """The rows of a matrix on the errors, after the filters have mixed."""
        if gains.inverses is None:
            return self.mix(errors)
        return self.by_filter(gains.pooled, self.mix(self.by_filter(gains.inverses, errors)))

    def _around(self, blocks: np.ndarray, errors: np.ndarray) -> np.ndarray:
        return self.by_filter(blocks, self.by_filter(blocks, errors).mT)

    def start(self, roots: np.ndarray | None = None) -> State:
        """Errors that are these multiples of one white vector, by default those of the prior."""
        shape = self.count, *self.system.prior.shape
        if roots is None:
            own = np.broadcast_to(self.system.prior, shape).copy()
            return State(own, None if self.noise is None else self._common(self.system.prior))
        rows = roots if self.mixing is None else roots.reshape(1, -1, self.system.size)
        return State(roots @ roots.mT, None if self.noise is None else rows @ rows.mT)

    def _common(self, covariance: np.ndarray) -> np.ndarray:
        """The covariance of errors that are the same at all filters."""
        joint = self.mixing is not None
        return np.tile(covariance, (1, self.count, self.count) if joint else (self.count, 1, 1))

    def filtered(self, state: State, gains: Gains, step: int) -> State:
        _, noise = self._sensors
        if state.errors is None or noise is None:
            return State(gains.pooled, None)
        errors = self._around(gains.kept, state.errors)
        errors += self._around(gains.gain, noise[step % self.system.period])
        return State(gains.pooled, self.combined(gains, self.combined(gains, errors).mT))

    def predicted(self, state: State, step: int) -> State:
        phase = step % self.system.period
        transition, noise = self.system.transitions[phase], self.system.noises[phase]
        own = sandwich(transition, state.own) + noise
        if state.errors is None:
            return State(own, None)
        return State(own, symmetric(self._around(transition, state.errors)) + self._common(noise))

    def true_covariances(self, state: State) -> np.ndarray:
        if state.errors is None or self.mixing is None:
            return state.own if state.errors is None else state.errors
        return np.einsum("kikj->kij", state.errors.reshape(2 * (self.count, self.system.size)))

    def nees(self, state: State) -> np.ndarray:
        finite = np.isfinite(state.own).all(axis=(1, 2))
        _, whitening = factors(np.where(finite[:, None, None], state.own, 0))
        return np.einsum("kij,kij->k", whitening, self.true_covariances(state) @ whitening)

    def states(self, state: State) -> Iterator[State]:
        """The state after each step. A filter that rounding has ruined has NaN from then on."""
        step, ruined = 0, np.zeros(self.count, bool)
        while True:
            ruined |= swamped(state.own, self.information[step % self.system.period])
            if not ruined.any():
                state = self.filtered(state, self.gains(state.own, step), step)
                yield state
            else:
                ruined |= self.mixing is not None
                blank = ruined[:, None, None]
                gains = self.gains(np.where(blank, 0.0, state.own), step)
                own, errors = state = self.filtered(state, gains, step)
                blanks = np.where(blank, np.nan, 0.0)
                yield State(
                    own + blanks, None if errors is None else errors + blanks[: len(errors)]
                )
            state, step = self.predicted(state, step), step + 1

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


def _distance(state: State, before: State) -> float:
    pairs = zip(state, before, strict=True)
    return float(np.max([change(a, b) for a, b in pairs if a is not None and b is not None]))


def until_repeating(filters: Filters, steps: int) -> Iterator[State]:
    """The states of so many steps, or of fewer if the rest repeat the last period.

    Past the limit of steps, it gives up as soon as they approach that too slowly to get there.
    """
    period, most, before, distances = filters.system.period, filters.most_steps, None, []
    hopeless = NoTheory(f"the curves do not settle within the limit of {most:,} steps")
    for step, state in zip(range(steps), filters.states(filters.start()), strict=False):
        if step >= most:
            raise hopeless
        yield state
        turn, phase = divmod(step, period)
        if phase or turn % 8 > 1:  # a look now and then is enough
            continue
        if turn % 8 and before:
            distances.append(_distance(state, before))
            if distances[-1] < _SAME:
                return
            if steps > most and step > most / _PATIENCE and len(distances) % 16 == 0:
                half, eighth = len(distances) // 2, len(distances) // 8
                now, then = np.max(distances[-eighth:]), np.max(distances[half - eighth : half])
                if not now * (now / then) ** (2 * (most - step) / step) < _SAME:
                    raise hopeless
        before = state


def continued(rows: list[np.ndarray], period: int, steps: np.ndarray) -> np.ndarray:
    """The rows of these steps, where those beyond the last repeat the last period."""
    known = len(rows)
    return np.array(rows)[np.where(steps < known, steps, known - period + (steps - known) % period)]


def variances(filters: Filters, state: State) -> np.ndarray:
    return diagonal(filters.true_covariances(state)).copy()

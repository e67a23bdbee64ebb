"""The steady state of linear filters: whether there is one, and its error."""

import itertools
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.tracking.algebra import rank, sandwich, trace
from fadenet.theory.tracking.curves import states
from fadenet.theory.tracking.flow import within_hops
from fadenet.theory.tracking.moments import FilterMoments, Filters, KalmanGains, variances
from fadenet.theory.tracking.roots import narrowed
from fadenet.theory.tracking.solvers import (
    Solver,
    accumulate,
    by_doubling,
    by_krylov,
    fixed_point,
    without_block,
)
from fadenet.theory.tracking.subspaces import Modes, complement, dimension, joined
from fadenet.theory.tracking.units import reciprocal

_LONGEST_SETTLING = 50_000


class FilterSteadyState(NamedTuple):
    """By filter, as means over a period. There is no `nees` if a covariance tends to 0 or ∞."""

    unbounded: np.ndarray
    variances: np.ndarray | None = None
    nees: np.ndarray | None = None


def _period_of_gains(filters: Filters, own: np.ndarray) -> tuple[list[KalmanGains], np.ndarray]:
    gains = []
    for step in range(filters.system.period):
        gains.append(filters.gains(own, step))
        own = filters.predicted(FilterMoments(gains[-1].pooled, None), step).own
    return gains, own


def steady_covariances(
    filters: Filters, persistent: np.ndarray, hidden: np.ndarray | None = None
) -> np.ndarray:
    """The filters' own predicted covariances at the start of a period, in the limit.

    Their variance within the `hidden` subspaces, on which no gain depends, is left out.
    """
    system = filters.system

    def advance(own: np.ndarray) -> tuple[np.ndarray, Solver]:
        gains, following = _period_of_gains(filters, own)
        following = without_block(sandwich(persistent, following), hidden)
        steps = list(zip(gains, system.transitions, strict=True))
        if not filters.pools:
            product = persistent
            for gain, transition in steps:
                product = transition @ gain.kept @ product
            return following, by_doubling(persistent @ product, hidden)

        def derivative(shift: np.ndarray) -> np.ndarray:
            for gain, transition in steps:
                pooled = filters.mix(sandwich(gain.inverses @ gain.kept, shift))
                shift = sandwich(transition @ gain.pooled, pooled)
            return sandwich(persistent, shift)

        return following, by_krylov(derivative, own)

    # Start where a reading counts as much as the prediction, or the noise if that is more.
    sizes = trace(filters.information).max()
    start = persistent * (1 / sizes if sizes else 1.0) + system.period_noise
    found = fixed_point(advance, np.tile(start, (filters.count, 1, 1)))
    if found is None:
        raise NoTheory("the filters' gains do not settle, to within double precision")
    return found


def _means(filters: Filters, period: list[FilterMoments]) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.mean([variances(filters, state) for state in period], axis=0).clip(0),
        np.mean([filters.nees(state) for state in period], axis=0),
    )


def _solved(
    filters: Filters, persistent: np.ndarray, hidden: np.ndarray | None
) -> FilterSteadyState:
    """The gains from the Riccati equation, and the true errors from a Lyapunov equation."""
    own = steady_covariances(filters, persistent, hidden)
    gains, _ = _period_of_gains(filters, own)
    inverses = gains[0].inverses
    if inverses is not None and (rank(inverses) < rank(own)).any():
        raise NoTheory(
            "a reading is over a million times as precise as the prediction, "
            "which a pool cannot hold in double precision"
        )

    def through_period(errors: np.ndarray | None) -> tuple[list[FilterMoments], FilterMoments]:
        state, period = FilterMoments(own, errors), []
        for step, gain in enumerate(gains):
            period.append(filters.filtered(state, gain, step))
            state = filters.predicted(period[-1], step)
        return period, state

    errors, unbounded = None, np.zeros(filters.count, bool)
    if filters.noise is not None:
        errors = filters.noise[0]  # for its shape
        product = filters.by_filter(persistent, np.zeros_like(errors) + np.eye(errors.shape[-1]))
        for gain, transition in zip(gains, filters.system.transitions, strict=True):
            adapted = filters.by_filter(gain.kept, product)
            product = filters.by_filter(transition, filters.combined(gain, adapted))
        noise = through_period(np.zeros_like(errors))[1].errors
        assert noise is not None
        errors, growing = accumulate(filters.by_filter(persistent, product), noise)
        unbounded[:] = growing.reshape(filters.count, -1).any(axis=1)
    if unbounded.any():
        return FilterSteadyState(unbounded)
    return FilterSteadyState(unbounded, *_means(filters, through_period(errors)[0]))


def _with_hidden_constants(filters: Filters, modes: Modes, hidden: np.ndarray) -> np.ndarray:
    """The limit depends on the prior, so step there, with what is learnt slowly known at once."""
    root, unseen = narrowed(filters.system.start)[0], joined(modes.unlearnable, hidden)
    _, _, directions = np.linalg.svd(complement(unseen) @ root)
    learnt = dimension(modes.uncertain) - dimension(unseen)
    roots = root @ directions.mT * (np.arange(len(root)) >= learnt[:, None, None])
    roots[abs(roots) < 1e-13 * abs(root).max(axis=1, keepdims=True)] = 0
    course, period, before = states(filters, roots), filters.system.period, np.inf
    squares = filters.system.units**2
    for _ in range(min(_LONGEST_SETTLING, filters.most_steps) // period):
        now = np.mean([variances(filters, s) for s in itertools.islice(course, period)], axis=0)
        if np.isnan(now := now / squares).any():
            raise NoTheory("a mode is never seen, and its prior is too wide for double precision")
        rounding = 1e-14 * np.sqrt(abs(now) * now.sum(axis=1, keepdims=True)) + 1e-30
        if (abs(now - before) <= rounding).all():
            return np.asarray(now * squares)
        before = now
    raise NoTheory("the error is bounded but does not settle, since a mode is never seen")


def steady_state(filters: Filters, modes: Modes) -> FilterSteadyState:
    """Whether each filter's error is bounded and, if all are, its limit.

    It is unbounded where no reading that reaches the filter sees a mode that grows or is fed by
    noise. Otherwise the gains come from the Riccati equation, and the errors from the Lyapunov
    equation with those gains.
    """
    reaching = filters.information
    if filters.mixing is not None:
        heard = within_hops(filters.mixing != 0, np.inf).astype(float)
        alike = reaching * reciprocal(trace(reaching))[..., None, None]  # so that none drowns
        reaching = np.einsum("kl,slij->skij", heard, alike, optimize=True)
    hidden = modes.hidden(reaching)
    blind = dimension(hidden) > 0
    unbounded = np.zeros(filters.count, bool)
    unbounded[blind] = [modes.escapes(subspace) for subspace in hidden[blind]]
    if unbounded.any():
        return FilterSteadyState(unbounded)

    # With means only, the network may hold an error that a node's own covariance lets grow.
    means_only = filters.mixing is not None and not filters.pools
    own_hidden = modes.hidden(filters.information) if means_only else hidden
    helped = (dimension(own_hidden) > dimension(hidden)).any()
    static = not dimension(modes.persistent) and (modes.transition == np.eye(len(hidden[0]))).all()
    learning = dimension(modes.unlearnable) < dimension(modes.uncertain)
    if helped and learning and (blind.any() or not static):
        raise NoTheory(
            "the state has a part without process noise, and some nodes see the state "
            "only through their neighbours' means"
        )
    if blind.any():
        return FilterSteadyState(unbounded, _with_hidden_constants(filters, modes, hidden))
    if not dimension(modes.persistent):
        return FilterSteadyState(unbounded, np.zeros((filters.count, filters.system.size)))
    steady = _solved(filters, modes.persistent, own_hidden if helped else None)
    regular = not helped and dimension(modes.persistent) == dimension(modes.uncertain)
    return steady if regular else steady._replace(nees=None)

"""Bounds on the expected covariance of Kalman filters whose readings go missing."""

from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.results import Quantities, by_node
from fadenet.theory.tracking.algebra import sandwich, update
from fadenet.theory.tracking.arrivals import Arrivals
from fadenet.theory.tracking.critical import critical_rates
from fadenet.theory.tracking.flow import InformationFlow
from fadenet.theory.tracking.moments import Filters
from fadenet.theory.tracking.solvers import Solver, accumulate, by_krylov, fixed_point
from fadenet.theory.tracking.steady import steady_covariances
from fadenet.theory.tracking.subspaces import Modes, dimension
from fadenet.theory.tracking.system import LinearSystem

MOST_DISTINCT_FILTERS = 500


class Bounds(NamedTuple):
    prediction_lower: float
    prediction_upper: float
    msd_lower: float
    msd_upper: float
    critical_rate_lower: float
    critical_rate_upper: float


def _lower(
    system: LinearSystem, modes: Modes, arrivals: Arrivals
) -> tuple[float, float, np.ndarray]:
    """Lower bounds on the MSD before and after the update; and P before it, without loss."""
    # The covariance is convex in the information, so the mean information gives a bound too.
    information = np.array([arrivals.total(), arrivals.total(arrivals.rates)])
    predicted = steady_covariances(Filters(system, information[None]), modes.persistent)
    lossless, mean = system.msd(update(predicted, information)[0])
    # Sinopoli's bound has every arrival reveal the state.
    silence, transition = arrivals.silence, modes.persistent @ modes.transition @ modes.persistent
    total, growing = accumulate(np.sqrt(silence) * transition, system.period_noise)
    revealed = np.inf if growing.any() else float(system.msd(total))
    floor = float(system.msd(predicted[1 if arrivals.counts.sum() > 1 else 0]))
    estimate = max(silence * revealed + (1 - silence) * lossless, mean)
    return max(revealed, floor), estimate, predicted[0]


def _upper(
    system: LinearSystem, modes: Modes, arrivals: Arrivals, start: np.ndarray
) -> tuple[float, float]:
    """By Jensen's inequality, from the fixed point of the mean of the Riccati recursion."""
    transition = modes.persistent @ modes.transition

    def advance(covariance: np.ndarray) -> tuple[np.ndarray, Solver]:
        updated, jacobian = arrivals.expected_update(covariance)
        closed = transition @ jacobian
        solver = by_krylov(lambda shift: sandwich(closed, shift).sum(axis=0), covariance)
        return sandwich(transition, updated) + system.period_noise, solver

    predicted = fixed_point(advance, start)
    if predicted is None:
        return np.inf, np.inf
    return float(system.msd(predicted)), float(system.msd(arrivals.expected_update(predicted)[0]))


def _bounds(system: LinearSystem, modes: Modes, arrivals: Arrivals) -> Bounds:
    (hidden,) = modes.hidden(arrivals.total()[None, None])
    if dimension(hidden):  # no rate is enough
        size = np.inf if modes.escapes(hidden) else np.nan
        return Bounds(size, size, size, size, np.nan, np.nan)
    if not dimension(modes.persistent):
        return Bounds(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    rates = critical_rates(modes, arrivals)
    if rates[0] and arrivals.rates.max() <= rates[0]:
        return Bounds(np.inf, np.inf, np.inf, np.inf, *rates)
    prediction, estimate, lossless = _lower(system, modes, arrivals)
    upper = _upper(system, modes, arrivals, lossless) if prediction < np.inf else (np.inf, np.inf)
    return Bounds(prediction, upper[0], estimate, upper[1], *rates)


def loss_bounds(
    system: LinearSystem,
    modes: Modes,
    flow: InformationFlow,
    rates: np.ndarray,
    variances: np.ndarray,
) -> Quantities:
    """`variances` are each node's multiple of its stated noise covariance."""
    if flow.mixing is not None or (flow.counts.data != 1).any():
        raise NoTheory("their bounds are for filters that do not combine")
    if system.period > 1:
        raise NoTheory("their bounds are for models that do not change with time")
    system.require_resolved(flow.gathered)
    information = system.information[0] / variances[:, None, None]
    kinds: dict[bytes, list[int]] = {}
    members = np.split(flow.counts.indices, flow.counts.indptr[1:-1])
    for k, nodes in enumerate(members):
        kinds.setdefault(information[nodes].tobytes() + rates[nodes].tobytes(), []).append(k)
        if len(kinds) > MOST_DISTINCT_FILTERS:
            raise NoTheory(f"their bounds are for up to {MOST_DISTINCT_FILTERS} distinct filters")
    table = np.empty((len(members), len(Bounds._fields)))
    for filters in kinds.values():
        nodes = members[filters[0]]
        table[filters] = _bounds(system, modes, Arrivals.of(information[nodes], rates[nodes]))
    columns = zip(Bounds._fields, table.T, strict=True)
    return {name: by_node(np.resize(column, len(rates))) for name, column in columns}

"""The filters' moments, step by step from the prior."""

from collections.abc import Generator, Iterator

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.tracking.algebra import change, factors, ruined_by_rounding
from fadenet.theory.tracking.moments import FilterMoments, Filters
from fadenet.theory.tracking.roots import Axes, Roots, narrowed

_SAME = 1e-14  # a change in a period, relative to the deviations
_PATIENCE = 24  # the limit of steps, over those that show whether it is enough
# Deviations in natural units: what a covariance can start from, and what its root can.
_WIDE, _WIDEST = 1e3, 1e11


def _squared(filters: Filters, own: np.ndarray, errors: np.ndarray) -> FilterMoments:
    """From the roots of each filter's own covariance, and of its errors."""
    rows = errors if filters.mixing is None else errors.reshape(1, -1, errors.shape[-1])
    return FilterMoments(own @ own.mT, None if filters.noise is None else rows @ rows.mT)


def _in_roots(
    filters: Filters, own: np.ndarray
) -> Generator[FilterMoments, None, tuple[FilterMoments, int]]:
    """The first states, until covariances can take over. Returns where those go on from.

    A prior that is too wide even for roots is narrowed. That changes no state in which the
    readings have replaced it, and the others are NaN.
    """
    system, (jacobian, noise) = filters.system, filters.sensors
    too_wide, eye = (abs(own) > _WIDEST).any(), np.eye(system.size)
    own = own / np.maximum(abs(own).max(axis=1, keepdims=True) / _WIDEST, 1)
    noises = [eye] * system.period if noise is None else factors(noise)[0]
    moves, joint = factors(system.noises)[0], filters.mixing is not None
    roots, step, calm = Roots(own, np.broadcast_to(eye, own.shape)), 0, 0
    while True:
        phase, before = step % system.period, abs(roots.own).max(axis=2)
        each = noises[phase] if noise is None else noises[phase].reshape(*own.shape[:2], -1)
        roots = roots.adapted(jacobian[phase], each)
        if filters.mixing is not None:
            roots = (
                roots.pooled(filters.mixing) if filters.pools else roots.averaged(filters.mixing)
            )
        axes, errors = Axes.of(roots.own), roots.own @ roots.whitened
        after = abs(roots.own).max(axis=2)
        if too_wide and max(after.max(), abs(errors).max()) > _WIDEST**0.5:
            yield _squared(filters, np.nan * roots.own, np.nan * errors)
        else:
            yield _squared(filters, roots.own, errors)._replace(nees=roots.nees(axes))
            calm = 0 if (after * _WIDE**0.5 < before).any() else calm + 1
        # Rounding tilts a thin covariance, and its gain then spreads any error that it belies.
        ruined = joint and abs(roots.whitened).max() > _WIDEST * _WIDE**0.5 * axes.thinnest
        unseen = (abs(roots.own).mT @ abs(jacobian[phase])).max()
        roots, step = roots.predicted(system.transitions[phase], moves[phase], joint), step + 1
        if ruined or not after.max() < _WIDE * _WIDEST:
            blank = np.nan if ruined or too_wide else 1.0
            return _squared(filters, blank * roots.own, blank * roots.own @ roots.whitened), step
        # Within so many steps, the readings have told of all that they ever will.
        told = calm >= system.size * system.period or (calm and after.max() < _WIDE)
        if told and axes.thinnest > 1 / _WIDE and unseen < _WIDE:
            return _squared(filters, roots.own, roots.own @ roots.whitened), step


def states(filters: Filters, start: np.ndarray | None = None) -> Iterator[FilterMoments]:
    """The state after each step. A filter that rounding has ruined has NaN from then on.

    The first errors are `start` times one white vector, by default those of the prior.
    """
    start = narrowed(filters.system.start)[0] if start is None else start
    start = np.broadcast_to(start, (filters.count, *start.shape[-2:]))
    if abs(start).max() > 10 * _WIDE:
        state, step = yield from _in_roots(filters, start)
    else:
        state, step = _squared(filters, start, start), 0
    ruined = np.zeros(filters.count, bool)
    while True:
        ruined |= ruined_by_rounding(state.own, filters.information[step % filters.system.period])
        if not ruined.any():
            state = filters.filtered(state, filters.gains(state.own, step), step)
            yield state
        else:
            ruined |= filters.mixing is not None
            blank = ruined[:, None, None]
            gains = filters.gains(np.where(blank, 0.0, state.own), step)
            own, errors, _ = state = filters.filtered(state, gains, step)
            blanks = np.where(blank, np.nan, 0.0)
            yield FilterMoments(
                own + blanks, None if errors is None else errors + blanks[: len(errors)]
            )
        state, step = filters.predicted(state, step), step + 1


def _distance(state: FilterMoments, before: FilterMoments) -> float:
    pairs = (state.own, before.own), (state.errors, before.errors)
    return float(np.max([change(a, b) for a, b in pairs if a is not None and b is not None]))


def until_repeating(filters: Filters, steps: int) -> Iterator[FilterMoments]:
    """The states of so many steps, or of fewer if the rest repeat the last period.

    Past the limit of steps, it gives up as soon as they approach that too slowly to get there.
    """
    period, most, before, distances = filters.system.period, filters.most_steps, None, []
    hopeless = NoTheory(f"the curves do not settle within the limit of {most:,} steps")
    for step, state in zip(range(steps), states(filters), strict=False):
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

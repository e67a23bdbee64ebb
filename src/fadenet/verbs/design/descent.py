"""Steps and weights for the least MSD, by L-BFGS on exact gradients."""

from dataclasses import replace

import numpy as np

from fadenet.theory.lms import Recursion
from fadenet.theory.threads import threads_for
from fadenet.verbs.design.gradient import Unsettled
from fadenet.verbs.design.sensitivity import rows_solved_for, sensitivity_of
from fadenet.verbs.design.stability import SETTLED

_BARRIERS = (0.1, 0.01)  # each leaves about that fraction of the MSD to be gained
_TOLERANCE = 0.03  # of the MSD, over the evaluations allowed: the least gain of an iteration
_REACH = 9.0  # how far the logarithm of a step may go
_STRETCH = 2.0  # the first move has length 1, which would be too far for weights


class _Objective:
    """The logarithm of the MSD, plus that of a barrier on the settling time, for L-BFGS.

    A point holds the logarithm of a factor on each node's step, and then a positive score for each
    link and each node. A node's weights are in proportion to these, so they sum to 1.
    """

    def __init__(self, start: Recursion, steps: bool, weights: bool, settle: float | None) -> None:
        self._start, self._settle, count = start, settle, start.nodes
        own = 1 - np.bincount(start.receivers, start.weights, count)
        scores = _STRETCH * np.append(start.weights.clip(0), own.clip(1e-9))
        self._owners = np.append(start.receivers, np.arange(count))
        self.first = np.append(np.zeros(count), scores if weights else [])
        self.bounds = [(-_REACH * steps, _REACH * steps)] * count
        if weights:
            self.bounds += [(0.0, np.inf)] * len(start.senders) + [(1e-9, np.inf)] * count
        self.restart(0.0)

    def restart(self, barrier: float) -> None:
        self._barrier, self.lowest, self.best = barrier, np.inf, self.first
        self._gradient, self._level = 0 * self.first, np.nan

    def at(self, point: np.ndarray) -> Recursion:
        start, (factors, scores) = self._start, np.split(point, [self._start.nodes])
        weights = start.weights
        if len(scores):
            weights = (scores / np.bincount(self._owners, scores)[self._owners])[: len(weights)]
        return replace(start, steps=start.node_steps * np.exp(factors), weights=weights)

    def _measure(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        recursion = self.at(point)
        sensitivity = sensitivity_of(recursion)
        terms = (
            [(self._barrier, sensitivity.barrier(SETTLED / self._settle))] if self._settle else []
        )
        terms.append((1.0, sensitivity.msd()))
        if not all(0 < term.value < np.inf for _, term in terms):
            raise Unsettled
        value = sum(scale * np.log(term.value) for scale, term in terms)
        by_step = sum(scale / term.value * term.gradient.steps for scale, term in terms)
        if len(point) == recursion.nodes:
            return value, np.asarray(by_step)
        by_weight = sum(scale / term.value * term.gradient.weights for scale, term in terms)
        mean = np.bincount(recursion.receivers, recursion.weights * by_weight, recursion.nodes)
        totals = np.bincount(self._owners, point[recursion.nodes :])[self._owners]
        by_score = (np.append(by_weight, 0 * mean) - mean[self._owners]) / totals
        return value, np.append(by_step, by_score)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            value, gradient = self._measure(point)
        except (Unsettled, np.linalg.LinAlgError):
            # A parabola that sends the line search back to a quarter of its move.
            return self.lowest + abs(self._gradient @ (point - self.best)), -3 * self._gradient
        self._level = value if np.isnan(self._level) else self._level
        if (value := value - self._level) < self.lowest:  # near 0, SciPy's tolerance is absolute
            self.lowest, self.best, self._gradient = value, point.copy(), gradient
        return value, gradient


def descend(
    start: Recursion, steps: bool, weights: bool, settle: float | None, evaluations: int
) -> Recursion:
    """Towards a local minimum over the `steps`, the `weights` or both, if the start is valid."""
    from scipy.optimize import minimize

    objective = _Objective(start, steps, weights, settle)
    barriers = _BARRIERS if settle else (0.0,)
    tolerance, nudge = _TOLERANCE / evaluations, np.arange(len(objective.first)) < start.nodes
    with np.errstate(all="ignore"), threads_for(rows_solved_for(start)):
        for barrier in barriers:
            objective.restart(barrier)
            # A start that only just settles in time lies on the barrier.
            moved = steps and settle and barrier == barriers[0]
            for factor in (0.1, 0.01, 0.0, -0.1) if moved else (0.0,):
                if objective.lowest == np.inf:
                    objective(objective.first + factor * nudge)
            if objective.lowest == np.inf:
                return start
            left, before = evaluations // len(barriers), np.inf
            # One short move ends a run, so it starts afresh for as long as that gains.
            while left > 0 and objective.lowest < before - 10 * tolerance:
                before = objective.lowest
                options = {"ftol": tolerance, "maxfun": left, "maxcor": 20}
                search = {"method": "L-BFGS-B", "bounds": objective.bounds, "options": options}
                left -= minimize(objective, objective.best, jac=True, **search).nfev
            objective.first = objective.best
    return objective.at(objective.first)

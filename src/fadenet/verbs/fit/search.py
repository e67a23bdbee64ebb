"""The likeliest factors on first guesses, which may be out by any number of decades."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fadenet.verbs.fit.uncertainty import Peak, Terms, peak

VAGUE = 1.0  # a standard error of a logarithm, beyond which a value is hardly known
_DECADE = np.log(10.0)
_MOST_DECADES = 100  # from the guess, so that products of two values stay within floats
_FLAT = 0.5  # a difference of log-likelihoods that decides nothing
_NEGLIGIBLE = 1e-4  # and one that is not worth another step of the descent
_NUDGE = 0.25  # of a logarithm: wide, since a filter's likelihood is rough at a finer scale
_ROUNDS = 5
Cost = Callable[[np.ndarray], float]


class Head(NamedTuple):
    """The start of a long log."""

    terms: Terms
    steps: np.ndarray


def _best_decade(cost: Callable[[int], float]) -> int:
    """Strides double on the way out, and then the edges of the best decades are found by halving.

    All are tried, since a variance that is far too small has no effect, and one that is far too
    large may break the filter: the cost there says nothing of what lies beyond.
    """
    costs = {x: cost(x) for k in range(7) for x in (2**k - 1, 1 - 2**k)}
    while True:
        tried, level = sorted(costs), min(costs.values()) + _FLAT
        edges = [
            (a + b) // 2
            for a, b in itertools.pairwise(tried)
            if b - a > 1 and (costs[a] <= level) != (costs[b] <= level)
        ]
        if not edges:
            return min((x for x in tried if costs[x] <= level), key=abs)
        costs |= {x: cost(x) for x in edges}


def _by_decades(cost: Cost, best: np.ndarray, directions: Sequence[np.ndarray]) -> np.ndarray:
    """Along each direction in turn, until none moves."""

    def moved(start: np.ndarray, direction: np.ndarray, decades: int) -> np.ndarray:
        widest = _MOST_DECADES * _DECADE
        return np.clip(start + decades * _DECADE * direction, -widest, widest)

    def along(start: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return moved(start, direction, _best_decade(lambda x: cost(moved(start, direction, x))))

    idle = 0
    for direction in list(directions) * _ROUNDS:
        before, best = best, along(best, direction)
        if (idle := idle + 1 if np.array_equal(before, best) else 1) == len(directions):
            break
    return best


def _descend(cost: Cost, start: np.ndarray, count: int) -> np.ndarray:
    """The search's tolerances are relative, so it gets the cost of a term, less that at the start.

    A change of units adds a constant to each log density, and must not loosen them.
    """
    from scipy.optimize import minimize

    first, options = cost(start), {"eps": 1e-5, "gtol": 1e-6, "ftol": _NEGLIGIBLE / count}
    bounds = [(x - 12 * _DECADE, x + 12 * _DECADE) for x in start]
    return np.asarray(
        minimize(lambda x: (cost(x) - first) / count, start, bounds=bounds, options=options).x
    )


def _refined(
    terms: Terms, steps: np.ndarray, head: Head, start: np.ndarray, rough: Peak
) -> tuple[np.ndarray, Peak] | None:
    """The peak near `start`, which is the head's, if that determines every factor.

    The head's standard errors then scale the descent, which needs few trials on the whole.
    """
    from scipy.optimize import minimize

    if not (rough.reached and (rough.errors < VAGUE / 2).all()):
        return None
    units = rough.errors * np.sqrt(len(head.steps) / len(steps))
    total = functools.cache(lambda *moves: float(terms(start + units * moves).sum()))
    first = total(*np.zeros(len(start)))
    bounds, options = [(-VAGUE / x, VAGUE / x) for x in units], {"eps": 1e-3, "gtol": 0.02}
    found = minimize(
        lambda x: first - total(*x), np.zeros(len(start)), bounds=bounds, options=options
    )
    if abs(found.x * units).max() > 0.99 * VAGUE:
        return None
    best = start + units * found.x
    return (best, top) if (top := peak(terms, best, steps, _NUDGE)).reached else None


def maximise(
    terms: Terms, groups: np.ndarray, steps: np.ndarray, head: Head | None = None
) -> tuple[np.ndarray, Peak]:
    """The logarithms of the factors. At first, those with one label in `groups` move together.

    Most trials of a search are far from the peak, and a short log refutes those as well as a long
    one. So the search starts from the peak of the `head`, unless that suits the whole far worse.
    """

    @functools.cache
    def cost_at(*logs: float) -> float:
        return -float(terms(np.array(logs)).sum())

    def cost(logs: np.ndarray) -> float:
        return cost_at(*logs.round(12))

    masks = [groups == group for group in np.unique(groups)]
    start = None
    if head:
        start, rough = maximise(head.terms, groups, head.steps)
        if not -cost(start) / len(steps) > head.terms(start).mean() - _FLAT:
            start = None  # as when the filter loses the track later
        elif refined := _refined(terms, steps, head, start, rough):
            return refined
    if start is None:
        directions = [np.ones(len(groups)), *masks] if masks[1:] else masks
        start = _by_decades(cost, np.zeros(len(groups)), directions)
    for _ in range(_ROUNDS):
        best = _descend(cost, start, len(steps))
        found = peak(terms, best, steps, _NUDGE)
        # A factor with no slope may only be far too small, and is then searched by itself.
        # Away from a peak, the errors say nothing, so each group is searched again as well.
        vague = list(np.eye(len(best))[~(found.errors < VAGUE)])
        again = _by_decades(cost, best, vague if found.reached else [*masks, *vague])
        if np.array_equal(again, best) and (found.reached or cost(best) > cost(start) - _FLAT):
            return best, found
        start = again
    return best, found._replace(reached=False)

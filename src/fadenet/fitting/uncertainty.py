"""Standard errors that allow for readings which depend on their neighbours in time."""

from collections.abc import Callable

import numpy as np

Terms = Callable[[np.ndarray], np.ndarray]  # from parameters to each observation's log density
_NUDGE = 1e-4


def stretches(steps: np.ndarray) -> np.ndarray:
    """For observations at these steps, in order, a number for each of about √steps stretches."""
    ranks = np.cumsum(np.diff(steps, prepend=steps[0]) > 0)
    return np.asarray(ranks // int(np.sqrt(ranks[-1] + 1)))


def scatter(sums: np.ndarray) -> np.ndarray:
    """The standard error of a total, from its parts in the stretches along the first axis."""
    count = len(sums)
    return np.asarray(np.sqrt(np.var(sums, axis=0) * count**2 / max(count - 1, 1)))


def total_error(terms: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The standard error of the sum of terms along the first axis."""
    starts = np.flatnonzero(np.diff(stretches(steps), prepend=-1))
    return scatter(np.add.reduceat(terms - terms.mean(axis=0), starts))


def scores(terms: Terms, at: np.ndarray) -> np.ndarray:
    """The slope of each term along each parameter."""
    nudges = _NUDGE * np.eye(len(at))
    return np.column_stack([(terms(at + x) - terms(at - x)) / (2 * _NUDGE) for x in nudges])


def likelihood_errors(terms: Terms, best: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Of the parameters that maximise the terms' sum. Infinite for one that has no effect."""
    slopes = scores(terms, best)
    sizes = np.linalg.norm(slopes, axis=0)
    slopes, sizes = slopes[:, (active := sizes > 1e-6)] / sizes[active], sizes[active]
    errors = np.full(len(best), np.inf)
    inverse = np.linalg.inv(slopes.T @ slopes + 1e-12 * np.eye(len(sizes)))
    errors[active] = total_error(slopes @ inverse, steps) / sizes
    return errors

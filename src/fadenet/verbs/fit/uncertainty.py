"""Standard errors that allow for readings which depend on their neighbours in time.

This is the method of batch means. A log of n steps is cut into about √n stretches, which are long
enough to be nearly independent, and the scatter of their sums gives the error of the total.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Terms = Callable[[np.ndarray], np.ndarray]  # from parameters to each observation's log density
_FIRM = 3.0  # a size of a parameter's scores, from which its curvature stands out from rounding
_RELATED = 0.1  # a correlation of two parameters' scores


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


class Peak(NamedTuple):
    errors: np.ndarray  # standard ones, and infinite for a parameter that has no effect
    reached: bool  # whether the true peak is within a standard error


def peak(terms: Terms, best: np.ndarray, steps: np.ndarray, nudge: float) -> Peak:
    """How well the parameters that maximise the terms' sum are known. They are logarithms.

    A term's score is its gradient, found here by central differences of size `nudge`. The error
    of the parameters is H⁻¹·Σ scores, with H the sum's curvature, so the scatter of the scores
    between stretches gives its size whatever the true law (the sandwich estimate). Where the law
    is right, H is also the sum of the scores' products. That stands in for entries that are
    faint, or hardly matter.
    """
    nudges, top = nudge * np.eye(len(best)), terms(best)
    scores, diagonal = np.empty((len(top), len(best))), np.empty(len(best))
    for k, x in enumerate(nudges):
        above, below = terms(best + x), terms(best - x)
        scores[:, k], diagonal[k] = (above - below) / (2 * nudge), np.sum(2 * top - above - below)
    sizes = np.linalg.norm(scores, axis=0)
    active = sizes > 1e-6
    sizes, diagonal, nudges = sizes[active], diagonal[active], nudges[active]
    scores = scores[:, active] / sizes
    products = scores.T @ scores + 1e-12 * np.eye(len(sizes))
    firm = (sizes > _FIRM) & (diagonal > 0)
    scales = np.sqrt(np.where(firm, diagonal / (nudge * sizes) ** 2, 1))
    curvature = products * np.outer(scales, scales)
    for i, j in itertools.combinations(np.flatnonzero(firm), 2):
        if abs(products[i, j]) > _RELATED:
            x = nudges[i] + nudges[j]
            mixed = np.sum(2 * top - terms(best + x) - terms(best - x)) - diagonal[i] - diagonal[j]
            curvature[i, j] = curvature[j, i] = mixed / (2 * nudge**2 * sizes[i] * sizes[j])
    if not (np.linalg.eigvalsh(curvature) > 0).all():
        curvature = products
    errors = np.full(len(best), np.inf)
    errors[active] = total_error(scores @ np.linalg.inv(curvature), steps) / sizes
    firm &= errors[active] < 1  # the others' peak may lie at 0, which a logarithm never reaches
    ahead = np.linalg.solve(curvature[np.ix_(firm, firm)], scores.sum(axis=0)[firm]) / sizes[firm]
    # A central difference itself misplaces the peak, by about a sixth of the nudge's square.
    return Peak(errors, bool((abs(ahead) < errors[active][firm] + nudge**2 / 3).all()))

"""Many small maximisations at once, by Newton's method.

A call of SciPy's optimiser costs more than a short link's likelihood does. Here each call of NumPy
serves all the problems that are still open.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# From which problems are asked, and points by (problem, point, parameter), to their values.
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]
_NUDGE, _LONGEST_STEP = 0.01, 1.5  # for parameters of about unit scale, such as logits
_SETTLED = 1e-5  # a gain that is not worth another step
_MOST_STEPS = 100


class Quadratic(NamedTuple):
    """Each problem's objective near a point."""

    point: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray  # the negative of the Hessian

    @classmethod
    def at(cls, objective: Objective, problems: np.ndarray, point: np.ndarray) -> "Quadratic":
        """By central differences along each axis, and along each diagonal of two."""
        size = point.shape[1]
        axes, (i, j) = _NUDGE * np.eye(size), np.triu_indices(size, 1)
        nudges = np.vstack([axes, axes[i] + axes[j]])
        values = objective(problems, point[:, None] + np.vstack([np.zeros(size), nudges, -nudges]))
        value, (above, below) = values[:, 0], np.split(values[:, 1:], 2, axis=1)
        along = (2 * value[:, None] - above - below) / _NUDGE**2
        curvature = along[:, :size, None] * np.eye(size)
        curvature[:, i, j] = curvature[:, j, i] = (along[:, size:] - along[:, i] - along[:, j]) / 2
        return cls(point, value, (above - below)[:, :size] / (2 * _NUDGE), curvature)


def _step(here: Quadratic, reach: np.ndarray, edge: float) -> np.ndarray:
    """Newton's, but uphill along every direction of the curvature, and at most `reach` along each.

    A parameter that is pressed against the edge stays there.
    """
    free = ~((abs(here.point) >= edge) & (here.point * here.gradient > 0))
    sizes, directions = np.linalg.eigh(here.curvature * free[:, :, None] * free[:, None])
    slopes = np.einsum("pk,pkd->pd", here.gradient * free, directions)
    lengths = slopes / (np.maximum(abs(sizes), abs(slopes) / reach[:, None]) + 1e-9)
    return np.asarray(np.einsum("pkd,pd->pk", directions, lengths))


def maximise_each(objective: Objective, starts: np.ndarray, edge: float) -> Quadratic:
    """From a row of `starts` for each problem, with every parameter kept within ±`edge`.

    A step that loses is not taken, and that problem's next is shorter.
    """
    problems = np.arange(len(starts))
    best = Quadratic.at(objective, problems, starts.clip(-edge, edge))
    reach = np.full(len(starts), _LONGEST_STEP)
    for _ in range(_MOST_STEPS):
        here = Quadratic(*(x[problems] for x in best))
        step = _step(here, reach[problems], edge)
        worth = (step * here.gradient).sum(axis=1) > _SETTLED
        if not worth.any():
            break
        problems, step = problems[worth], step[worth]
        tried = Quadratic.at(objective, problems, (best.point[problems] + step).clip(-edge, edge))
        better = tried.value > best.value[problems]
        for kept, found in zip(best, tried, strict=True):
            kept[problems[better]] = found[better]
        longer, shorter = np.minimum(2 * reach[problems], _LONGEST_STEP), abs(step).max(axis=1) / 4
        reach[problems] = np.where(better, longer, shorter)
    return best

"""Searches along one number."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

Function = Callable[[float], float]


def edge(excess: Function, inside: float, outside: float, precision: float = 1e-7) -> float:
    """Where `excess` stops being negative, on the negative side. `precision` is relative."""
    from scipy.optimize import brentq

    found = [inside]

    def tracked(x: float) -> float:
        value = float(np.clip(excess(x), -1e3, 1e3))
        if value < 0:
            found.append(x)
        return value or 1e-300  # an exact 0 may be a plateau, and would end the search

    brentq(tracked, inside, outside, xtol=1e-300, rtol=precision, disp=False)
    return min(found, key=lambda x: abs(x - outside))


def least(cost: Function, grid: Sequence[float] | np.ndarray, precision: float = 1e-4) -> float:
    """The best point of a positive, rising grid, refined between its neighbours.

    The cost is at least 0, and infinite where there is none. `precision` is relative.
    """
    from scipy.optimize import minimize_scalar

    cost = functools.cache(cost)
    k = int(np.argmin([cost(float(x)) for x in grid]))
    best, ends = float(grid[k]), np.log([grid[max(k - 1, 0)], grid[min(k + 1, len(grid) - 1)]])
    if not 0 < cost(best) < np.inf or ends[0] == ends[1]:
        return best
    if k in (0, len(grid) - 1):  # Brent's method is slow to creep up to a bound
        inward = best * (1 + precision) ** (-1 if k else 1)
        if cost(inward) >= cost(best):
            return best
    found = minimize_scalar(  # the reciprocal stays finite at a stability limit
        lambda x: -cost(best) / max(cost(float(np.exp(x))), 1e-300),
        bounds=ends,
        options={"xatol": precision},
    )
    return min(best, float(np.exp(found.x)), key=cost)

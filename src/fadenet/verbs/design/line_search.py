"""Searches along one number."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

Function = Callable[[float], float]

_MOST_MOVES = 16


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


def downhill(cost: Function, start: float, ratio: float, enough: float = -np.inf) -> list[float]:
    """Points a `ratio` apart that lead from the start to a least cost, or to one that is `enough`.

    The best is the last but one, unless the cost falls all the way. An infinite cost is taken for
    that of too large a value. The cost is asked for some points twice.
    """
    path = [start]
    while cost(path[-1]) == np.inf and len(path) < _MOST_MOVES:
        path = [*path, path[-1] / ratio]
    if len(path) == 1 and cost(start) > enough:
        path = [start, start / ratio]
        if cost(path[1]) >= cost(start):
            path, ratio = path[::-1], 1 / ratio
    while cost(path[-1]) > enough and len(path) < _MOST_MOVES:
        path.append(path[-1] / ratio)
        if cost(path[-1]) >= cost(path[-2]):
            break
    return path


def root_on_side(excess: Function, rising: bool, precision: float = 2e-3) -> float:
    """Where a function that falls and then rises is 0, on one of its two sides, looking from 1.

    If it is nowhere 0 there, this is the nearest that it comes. `precision` is relative.
    """
    excess = functools.cache(excess)
    path = downhill(excess, 1.0, 2.0, enough=0.0)
    if 0 < excess(inside := min(path, key=excess)) < np.inf:
        inside = least(lambda x: 10 ** (min(excess(x), 3000) / 10), sorted(path), 10 * precision)
    if excess(inside) >= 0:
        return inside
    for _ in range(_MOST_MOVES):
        if excess(outside := inside * (2.0 if rising else 0.5)) >= 0:
            return edge(excess, inside, outside, precision)
        inside = outside
    return inside

"""A cheap cycle through all nodes, by local search. Costs may differ with the direction."""

import numpy as np

_STARTS = 8


def tour_cost(costs: np.ndarray, order: np.ndarray) -> float:
    return float(costs[order, np.roll(order, -1)].sum())


def _greedy(costs: np.ndarray, first: int) -> np.ndarray:
    order, left = [first], np.delete(np.arange(len(costs)), first)
    while len(left):
        nearest = np.argmin(costs[order[-1], left])
        order.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array(order)


def _neighbours(costs: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """The best tour with one stretch reversed, and the best with one node moved."""
    hop = costs[np.ix_(order, order)]  # from place i to place j
    onward = np.roll(hop, -1, axis=1)  # from place i to the one after j
    ahead, back = np.diagonal(onward), np.diagonal(np.roll(hop, -1, axis=0))
    turned = np.cumsum(back - ahead)
    reversing = hop + np.roll(onward, -1, axis=0) - ahead[:, None] - ahead
    reversing += np.roll(turned, 1) - turned[:, None]
    i, j = divmod(int(np.argmin(np.triu(reversing, 2))), len(order))
    reversed_ = np.concatenate([order[: i + 1], order[j:i:-1], order[max(i, j) + 1 :]])

    closing = np.diagonal(np.roll(onward, 1, axis=0)) - ahead - np.roll(ahead, 1)
    moving = closing[:, None] + hop.T + onward - ahead  # place i goes after place j
    same = np.eye(len(order), dtype=bool)
    moving[same | np.roll(same, -1, axis=1)] = 0
    i, j = divmod(int(np.argmin(moving)), len(order))
    return [order[::-1], reversed_, np.insert(np.delete(order, i), j + (j < i), order[i])]


def _improved(costs: np.ndarray, order: np.ndarray) -> np.ndarray:
    while True:
        better = min(_neighbours(costs, order), key=lambda tour: tour_cost(costs, tour))
        if not tour_cost(costs, better) < tour_cost(costs, order) * (1 - 1e-9):
            return order
        order = better


def cheap_tour(costs: np.ndarray) -> np.ndarray:
    """It starts at node 0. The present order must avoid the hops whose cost is infinite."""
    size, allowed = len(costs), np.isfinite(costs)
    costs = np.where(allowed, costs, 2 * size * costs[allowed].max())
    firsts = np.unique(np.arange(_STARTS) * size // _STARTS).tolist()
    tours = [_improved(costs, _greedy(costs, first)) for first in firsts]
    best = min(np.arange(size), *tours, key=lambda tour: tour_cost(costs, tour))
    best = _improved(costs, best)
    return np.roll(best, -int(np.argmin(best)))

"""A network as it is drawn: where its nodes go, and which links are arrows or lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from fadenet.scenario import Scenario

_MOST_LAID_OUT, _MOST_ARROWS, _MOST_LINES = 300, 400, 200_000
_MOST_ROUNDS, _SETTLED = 300, 1e-3  # the second is a move in hops


def _hops(count: int, pairs: np.ndarray) -> np.ndarray:
    """Between every two nodes, by Floyd and Warshall. Parts that are cut off stay in sight."""
    hops = np.where(np.eye(count), 0, np.inf)
    hops[pairs[:, 0], pairs[:, 1]] = hops[pairs[:, 1], pairs[:, 0]] = 1
    for k in range(count):
        np.minimum(hops, hops[:, k, None] + hops[k], out=hops)
    return np.where(np.isinf(hops), hops[np.isfinite(hops)].max() + 1, hops)


def least_stress(hops: np.ndarray, nudges: np.ndarray) -> np.ndarray:
    """Points in the plane that minimise Kamada and Kawai's stress, Σ (distance / hops − 1)².

    It starts from classical scaling, with `nudges` to part nodes that this puts in one place. Each
    round then solves for the least of a quadratic that lies above the stress (majorisation).
    NetworkX has this too, but importing it and SciPy's optimisers takes longer than a figure.
    """

    def laplacian(weights: np.ndarray) -> np.ndarray:
        return np.diag(weights.sum(axis=1)) - weights

    centring = np.eye(len(hops)) - 1 / len(hops)
    values, vectors = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    places = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0)) + nudges
    closeness = np.divide(1, hops, out=np.zeros_like(hops), where=hops > 0)
    inverse = np.linalg.inv(laplacian(closeness**2) + 1 / len(hops))  # the centre stays at 0
    for _ in range(_MOST_ROUNDS):
        distances = np.hypot(*(x[:, None] - x for x in places.T)).clip(1e-9)
        before, places = places, inverse @ (laplacian(closeness / distances) @ places)
        if abs(places - before).max() < _SETTLED:
            break
    return places


class NetworkMap(NamedTuple):
    """Plain arrays, which another process can draw."""

    names: Sequence[Any]
    positions: np.ndarray | None  # seen from above
    topology: str  # its kind, or empty
    arrows: np.ndarray  # rows of sender and receiver, for one-way links if there are few
    lines: np.ndarray  # the same for the others, or for as many as can be seen
    cut_off: np.ndarray  # for each node, whether it is outside the largest part

    @classmethod
    def of(cls, scenario: "Scenario") -> "NetworkMap":
        graph = scenario.network.graph()
        nodes, pairs = graph.nodes, np.column_stack([graph.senders, graph.receivers])
        one_way = graph.find(graph.receivers, graph.senders) < 0
        arrows = one_way & (one_way.sum() <= _MOST_ARROWS)
        lines = np.flatnonzero((one_way | (graph.senders < graph.receivers)) & ~arrows)
        lines = lines[:: max(1, -(-len(lines) // _MOST_LINES))]  # more would be a solid blot
        parts = graph.components() if len(nodes) > 1 else np.zeros(1, int)
        positions = nodes.positions
        if positions is not None:  # on a line, in the plane or in space
            positions = np.pad(positions.astype(float), [(0, 0), (0, 1)])[:, :2]
        kind = getattr(scenario.network.topology, "kind", "")
        cut_off = parts != parts[np.bincount(parts)[parts].argmax()]
        return cls(nodes.names, positions, kind, pairs[arrows], pairs[lines], cut_off)

    def places(self) -> np.ndarray:
        """The nodes' positions or, if they have none, ones that show the links well."""
        if self.positions is not None:
            return self.positions
        count = len(self.names)
        turns = np.pi / 2 - 2 * np.pi * np.arange(count) / count
        circle = np.column_stack([np.cos(turns), np.sin(turns)])
        if self.topology == "star":
            circle[0] = 0
        if self.topology in ("ring", "line", "complete", "star") or not 2 < count <= _MOST_LAID_OUT:
            return circle
        return least_stress(_hops(count, np.vstack([self.arrows, self.lines])), 0.1 * circle)

"""What crosses a network that loses messages, in NumPy, for all runs at once."""

import numpy as np
from scipy.sparse import csgraph

from benchmarks.baselines.diffusion import metropolis


class LossyNetwork:
    """Its matrices have the axes run, receiver and sender."""

    def __init__(self, adjacency, loss, runs):
        self.rng, self.loss, self.runs = np.random.default_rng(1), loss, runs
        self.nodes, self.links = len(adjacency), np.nonzero(adjacency)
        self.neighbours = [np.flatnonzero(row) for row in adjacency]
        self.weights = metropolis(adjacency)[self.links]
        self.diameter = int(csgraph.shortest_path(adjacency).max())

    def arrives(self, *shape):
        return self.rng.random((self.runs, *shape)) >= self.loss

    def _arrivals(self, values, dtype=float):
        matrix = np.zeros((self.runs, self.nodes, self.nodes), dtype)
        matrix[:, *self.links] = values * self.arrives(len(self.weights))
        return matrix

    def heard(self):
        """Whose readings each node has after one exchange."""
        return self._arrivals(1.0) + np.eye(self.nodes)

    def flooded(self):
        """The same after a flood."""
        new = known = np.eye(self.nodes, dtype=bool)
        for _ in range(self.diameter):
            new = (self._arrivals(1, np.float32) @ new.astype(np.float32) > 0) & ~known
            known = known | new
        return known.astype(float)

    def mixing(self):
        """A node keeps the weight of what is lost."""
        matrix, diagonal = self._arrivals(self.weights), range(self.nodes)
        matrix[:, diagonal, diagonal] = 1 - matrix.sum(2)
        return matrix

    def swaps(self):
        """An index: whose belief each node has once all have swapped with a neighbour."""
        runs, holds = np.arange(self.runs), np.tile(np.arange(self.nodes), (self.runs, 1))
        for k, neighbours in enumerate(self.neighbours):
            other, (takes, gives) = self.rng.choice(neighbours, self.runs), self.arrives(2).T
            mine, theirs = holds[:, k].copy(), holds[runs, other]
            holds[:, k] = np.where(takes, theirs, mine)
            holds[runs, other] = np.where(gives, mine, theirs)
        return runs[:, None], holds

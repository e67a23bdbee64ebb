"""What an algorithm may need to know of the network that it averages over."""

from typing import NamedTuple

import numpy as np

from fadenet.network.graph import Graph

_TYPED = 1e-6  # weights that people type sum to 1 no better than this


class Reach(NamedTuple):
    """The links that an estimator uses, with its combination weights on them."""

    graph: Graph
    weights: np.ndarray  # that each link's receiver gives it
    delivers: np.ndarray | bool  # false for a link that is set to lose every message
    lossy: bool  # some message may be lost

    def own_weights(self) -> np.ndarray:
        return 1.0 - np.bincount(self.graph.receivers, self.weights, len(self.graph.nodes))

    def non_negative(self) -> bool:
        return bool(min(self.own_weights().min(), self.weights.min(initial=0)) >= -_TYPED)

    def doubly_stochastic(self) -> bool:
        """Whether the weights that each node is given sum to 1, as those that it gives do."""
        given = np.bincount(self.graph.senders, self.weights, len(self.graph.nodes))
        return bool(abs(self.own_weights() + given - 1).max() <= _TYPED)

    def group_sizes(self) -> np.ndarray:
        """How many nodes each one can ever hear of, over links that have weight and can deliver."""
        graph, used = self.graph, (self.weights != 0) & self.delivers
        if not used.all():
            pairs = np.column_stack([graph.senders, graph.receivers])[used]
            graph = Graph.of(graph.nodes, pairs, directed=True)
        labels = graph.components()
        return np.bincount(labels)[labels].astype(float)

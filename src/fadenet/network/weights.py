"""Combination weights: how much a node makes of each neighbour."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.errors import InputError, within
from fadenet.network.graph import Graph
from fadenet.parts import Fraction, Matrix, OneOf, Part

Noise = Callable[[], np.ndarray]  # each node's gradient noise, μ²·σ²·tr R


class Weights(Part):
    """The weights aₖₗ that node k gives each node l that it hears, and itself. They sum to 1."""

    @staticmethod
    def named(value: object) -> "Weights":
        """From a name, a matrix or a table, as an estimator's `weights` takes them."""
        with within("weights"):
            found: Any = OneOf(Weights, list_as=("matrix", "rows")).build(value)
            if isinstance(found, Combiner):
                raise InputError("an algorithm learns its own, with inbox.fold")
        return found

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        """The weight that each link's receiver gives its sender. It keeps the rest for itself."""
        raise NotImplementedError


def _in_proportion(graph: Graph, merit: np.ndarray) -> np.ndarray:
    totals = merit + np.bincount(graph.receivers, merit[graph.senders], len(merit))
    return merit[graph.senders] / totals[graph.receivers]


class Uniform(Weights):
    """The same for a node and each of its neighbours."""

    kind = "uniform"

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return _in_proportion(graph, np.ones(len(graph.nodes)))


class OthersEvenly(Weights):
    """The same for each neighbour, and none for the node itself unless it has no neighbour."""

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return 1 / graph.degrees[graph.receivers]


class Metropolis(Weights):
    """1 / (1 + the larger of the two degrees)."""

    kind = "metropolis"

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return 1 / (1 + np.maximum(graph.degrees[graph.senders], graph.degrees[graph.receivers]))


class RelativeDegree(Weights):
    """In proportion to the size of the sender's neighbourhood, itself included."""

    kind = "relative-degree"

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return _in_proportion(graph, graph.degrees + 1.0)


class RelativeVariance(Weights):
    """In inverse proportion to the sender's gradient noise."""

    kind = "relative-variance"

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return _in_proportion(graph, 1 / noise())


class Hastings(Weights):
    """θₖ / max(nₖ·θₖ, nₗ·θₗ), for gradient noise θ and neighbourhood sizes n."""

    kind = "hastings"

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        theta = noise()
        load = (graph.degrees + 1) * theta
        return theta[graph.receivers] / np.maximum(load[graph.receivers], load[graph.senders])


class WeightMatrix(Weights):
    """Row k holds the weights that node k gives, and sums to 1.

    A node keeps the weight of a link that is absent for now, or that leaves its cluster.
    """

    kind = "matrix"
    rows: Matrix

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        names, size = graph.nodes.names, len(graph.nodes)
        if self.rows.shape != (size, size):
            raise InputError(f"found shape {self.rows.shape}; expected {size} rows of {size}")
        sums = self.rows.sum(axis=1)
        if abs(sums - 1).max() > 1e-6:
            k = int(np.argmax(abs(sums - 1)))
            hint = (
                "; its columns do, so transpose it" if np.allclose(self.rows.sum(axis=0), 1) else ""
            )
            raise InputError(f"the row of node {names[k]} sums to {sums[k]:.7g}; expected 1{hint}")
        receivers, senders = np.nonzero(self.rows)
        stray = ((graph.whole or graph).find(senders, receivers) < 0) & (senders != receivers)
        if stray.any():
            listener, speaker = names[receivers[stray][0]], names[senders[stray][0]]
            raise InputError(
                f"node {listener} gives weight to node {speaker}, which it does not hear"
            )
        return np.asarray(self.rows[graph.receivers, graph.senders])


class Combiner(Weights):
    """Weights that a node works out at each step, from what it hears.

    They are scaled to sum to 1. The node's own value is weighed like any other.
    """

    def on_links(self, graph: Graph, noise: Noise) -> np.ndarray:
        return Uniform().on_links(graph, noise)  # shared measurements are weighed evenly

    def start(self) -> Any:
        """What to remember about each neighbour at first."""
        return None

    def weigh(self, heard: np.ndarray, before: np.ndarray, memory: Any) -> tuple[Any, Any]:
        """A positive weight, and the new memory. `before` is the estimate last adapted from."""
        raise self.lacking("weigh")


class AdaptiveWeights(Combiner):
    """In inverse proportion to a running mean of ‖heard − before‖²: each link's learned noise."""

    kind = "adaptive"
    profile_name = "AdaptiveWeights"
    rate: Fraction = 0.05

    def start(self) -> float:
        return 0.0  # any other start would have a unit

    def weigh(
        self, heard: np.ndarray, before: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A value that has not moved, as with no reading, tells nothing of its noise."""
        distance = np.vdot(heard - before, heard - before).real
        running = np.where(memory > 0, memory + self.rate * (distance - memory), distance)
        memory = np.where(distance > 0, running, memory)
        return np.where(memory > 0, 1 / memory, 0.0), memory


class LossWeights(Combiner):
    """In inverse proportion to the running loss of a neighbour's estimates on the own readings.

    One that has done worse there than the node's own gets none. So an attacker can only be heard
    by helping, and a neighbour with another task is left out.
    """

    kind = "loss"
    profile_name = "LossWeights"
    rate: Fraction = 0.05

    def start(self) -> float:
        return 0.0  # which stands for no reading so far

    def running(self, loss: float, memory: float) -> np.ndarray:
        mean = np.where(memory == 0, loss, memory + self.rate * (loss - memory))
        return np.where(mean == mean, mean, np.inf)

    def relative(self, loss: float, own: float) -> np.ndarray:
        """The weight for a running loss, beside a weight of 1 for the node's own."""
        ratio = np.where(loss > 0, own / np.maximum(loss, 1e-6 * own), 1.0)
        return np.where((loss <= own) & (loss != 0) & (own < np.inf), ratio, 0.0)

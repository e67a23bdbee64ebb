"""Regressors that a node works out for itself, from its inputs or from its place in the graph."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fadenet.engine import Generator, Table
from fadenet.errors import InputError
from fadenet.models.regression.regressors import require_room
from fadenet.parts import Binding, Count, Length, Part, Seed

MOST_GRAPH_NODES = 3000  # since the whole Laplacian is decomposed


class Features(Part):
    """A known map from a node's inputs x to its regressor u. A log holds x, and not u."""

    @property
    def width(self) -> int:
        """How many inputs there are."""
        return 0

    def draw(self, rng: Generator) -> np.ndarray | None:
        """The inputs of one simulated reading."""
        return None

    def regressor(self, x: np.ndarray | None) -> np.ndarray:
        raise self.lacking("regressor")

    def covariances(self) -> np.ndarray:
        """E uᵀu over `draw`: one matrix for all nodes, or one each. Settings are arrays here."""
        raise self.lacking("covariances")


class RandomFeatures(Features):
    """u = √(2 / taps)·cos(Ω·x + b), which makes any rule a kernel filter of fixed size.

    Ω and b are drawn once, so that u(x)·u(y) nears the Gaussian kernel
    exp(−‖x − y‖² / (2·bandwidth²)) as the taps grow. Simulated inputs x are standard normal.
    """

    kind = "random-features"
    inputs: Annotated[Count, Field(le=4096)]
    bandwidth: Length = 1.0
    seed: Seed = 0

    def _tables(self, to: Binding) -> dict[str, object]:
        rng = np.random.default_rng(self.seed)
        frequencies = rng.standard_normal((to.size, self.inputs)) / self.bandwidth
        phases = rng.uniform(-np.pi, np.pi, (to.size, 1))
        return {"waves": Table.constant(np.hstack([frequencies, phases]))}

    @property
    def width(self) -> int:
        return self.inputs

    def draw(self, rng: Generator) -> np.ndarray:
        return rng.standard_normal(self.inputs)

    def regressor(self, x: np.ndarray | None) -> np.ndarray:
        waves = vars(self)["waves"]
        return ((2 / len(waves)) ** 0.5 * np.cos(waves[:, :-1] @ x + waves[:, -1])).copy()

    def covariances(self) -> np.ndarray:
        """2·cos α·cos β = cos(α − β) + cos(α + β), and E cos(ω·x + b) = exp(−‖ω‖² / 2)·cos b."""
        (waves,) = vars(self)["waves"]
        gram, b = waves[:, :-1] @ waves[:, :-1].T, waves[:, -1]
        squares = np.add.outer(np.diag(gram), np.diag(gram)) / 2
        terms = [np.exp(-squares - s * gram) * np.cos(b[:, None] + s * b) for s in (-1, 1)]
        return np.sum(terms, axis=0)[None] / len(b)


class GraphSignal(Features):
    """Each node sees its own entry of a signal that is smooth over the network's graph.

    The signal is U·w, where the columns of U are the Laplacian's eigenvectors of the lowest
    frequencies, one a tap, scaled to a mean square of 1. So u is the node's row of U.
    """

    kind = "graph-signal"

    def _tables(self, to: Binding) -> dict[str, object]:
        count, (senders, receivers) = len(to.places), to.places.links
        if not to.size <= count <= MOST_GRAPH_NODES:
            raise InputError(
                f"found {count:,} nodes; expected from the {to.size} taps to {MOST_GRAPH_NODES:,}"
            )
        require_room(count, to.size)
        adjacency = np.zeros((count, count))
        adjacency[senders, receivers] = adjacency[receivers, senders] = 1
        # Equal frequencies, as a grid has, and each vector's sign would be LAPACK's to choose.
        tilt = np.random.default_rng(0).random(count)
        laplacian = np.diag(adjacency.sum(axis=1) + 1e-6 * tilt) - adjacency
        modes = np.linalg.eigh(laplacian).eigenvectors[:, : to.size]
        return {"row": Table(count**0.5 * modes * np.sign(tilt @ modes))}

    def regressor(self, x: np.ndarray | None) -> np.ndarray:
        return vars(self)["row"]

    def covariances(self) -> np.ndarray:
        rows = vars(self)["row"]
        return rows[:, :, None] * rows[:, None]

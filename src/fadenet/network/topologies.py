"""Networks that follow from a name and the number of nodes."""

import math
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fadenet.errors import InputError
from fadenet.network.graph import require_few_links
from fadenet.parts import Count, Length, Part, Seed

_FEW_NODES = 200  # up to so many, trying every pair is as quick as a tree, and saves SciPy's import


def within_radius(positions: np.ndarray, radius: float) -> np.ndarray:
    if len(positions) <= _FEW_NODES:
        with np.errstate(over="ignore"):
            squares = sum((x[:, None] - x) ** 2 for x in positions.T)
        return np.argwhere(np.triu(squares <= radius * radius, 1))
    from scipy.spatial import KDTree

    tree = KDTree(positions)
    sample = positions[:: 1 + len(positions) // 1000]  # to refuse quickly, count on a sample
    require_few_links(
        len(positions) * (tree.query_ball_point(sample, radius, return_length=True).mean() - 1)
    )
    return np.asarray(tree.query_pairs(radius, output_type="ndarray"))


class Topology(Part):
    mutual: ClassVar[bool] = False  # whether its links are two-way, even if `directed`

    def pairs(self, count: int) -> np.ndarray:
        """Rows of two nodes. On one-way links, the first sends to the second."""
        raise NotImplementedError

    def positions(self, count: int) -> np.ndarray | None:
        return None


class Ring(Topology):
    """Each node is linked to the next, and the last to the first."""

    kind = "ring"

    def pairs(self, count: int) -> np.ndarray:
        return np.column_stack([np.arange(count), (np.arange(count) + 1) % count])


class Line(Topology):
    """Each node is linked to the next."""

    kind = "line"

    def pairs(self, count: int) -> np.ndarray:
        return Ring().pairs(count)[:-1]


class Star(Topology):
    """The first node is linked to all others."""

    kind = "star"

    def pairs(self, count: int) -> np.ndarray:
        return np.column_stack([np.zeros(count - 1, int), np.arange(1, count)])


class Complete(Topology):
    """Every node is linked to every other."""

    kind = "complete"
    mutual = True

    def pairs(self, count: int) -> np.ndarray:
        require_few_links(count * (count - 1))
        return np.column_stack(np.triu_indices(count, 1))


class Grid(Topology):
    """A lattice, filled row by row, and as square as it can be unless `columns` is given."""

    kind = "grid"
    columns: Count | None = None
    spacing: Length = 1.0

    def _columns(self, count: int) -> int:
        return self.columns or math.ceil(math.sqrt(count))

    def pairs(self, count: int) -> np.ndarray:
        columns, k = self._columns(count), np.arange(count)
        across = np.column_stack([k, k + 1])[(k + 1) % columns > 0]
        pairs = np.concatenate([across, np.column_stack([k, k + columns])])
        return pairs[pairs[:, 1] < count]

    def positions(self, count: int) -> np.ndarray:
        return self.spacing * np.column_stack(
            np.divmod(np.arange(count), self._columns(count))[::-1]
        )


class Geometric(Topology):
    """Nodes scattered over a square, linked when they are within a radius."""

    kind = "geometric"
    mutual = True
    radius: Length
    side: Length = 1.0
    """Of the square, in the units of `radius`. A radius over 2 needs it."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        if self.radius > 2 and "side" not in self.model_fields_set:
            raise InputError(
                f"this is required with a radius of {self.radius:g}, since the nodes would lie "
                "in a square of side 1; expected the field's side, in the radius's units",
                "side",
            )
        return self

    def pairs(self, count: int) -> np.ndarray:
        return within_radius(self.positions(count), self.radius)

    def positions(self, count: int) -> np.ndarray:
        return self.side * np.random.default_rng(self.seed).random((count, 2))


class ErdosRenyi(Topology):
    """Each pair of nodes is linked with a probability."""

    kind = "erdos-renyi"
    probability: Annotated[float, Field(ge=0, le=1)]
    seed: Seed = 0

    def pairs(self, count: int) -> np.ndarray:
        rng, possible = np.random.default_rng(self.seed), count * (count - 1) // 2
        require_few_links(2 * possible * self.probability)
        chosen = rng.choice(possible, rng.binomial(possible, self.probability), replace=False)
        later = ((1 + np.sqrt(1 + 8 * chosen)) // 2).astype(np.int64)
        return rng.permuted(np.column_stack([chosen - later * (later - 1) // 2, later]), axis=1)

"""Graphs that change with time: by a schedule, or because the nodes move.

Either becomes a cycle of epochs, which is fixed before the runs and is the same in all of them.
The network's graph is then every link that any epoch has.
"""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from fadenet.errors import InputError, within
from fadenet.network.graph import MOST_LINKS, Epochs, Graph, Nodes
from fadenet.parts import Count, Length, Numbers, Part, Seed

MOST_EPOCHS = 100_000


def require_few_entries(epochs: int, each: int) -> None:
    if epochs * each > MOST_LINKS:
        raise InputError(
            f"{epochs:,} epochs of {each:,} nodes or links pass the limit of {MOST_LINKS:,} in "
            "all; use fewer epochs, and hold each for longer"
        )


def changing_graph(
    nodes: Nodes, pairs: list[np.ndarray], directed: bool, hold: int, positions: np.ndarray | None
) -> Graph:
    """From the rows of sender and receiver that each epoch has."""
    graphs = [Graph.of(nodes, x, directed) for x in pairs]
    ends = np.concatenate([np.column_stack([x.senders, x.receivers]) for x in graphs])
    whole = Graph.of(nodes, ends, directed=True)
    require_few_entries(len(graphs), max(len(whole), len(nodes)))
    present = np.zeros((len(graphs), len(whole)), bool)
    present[np.repeat(range(len(graphs)), [*map(len, graphs)]), whole.find(*ends.T)] = True
    return replace(whole, epochs=Epochs(present, hold, positions))


class Schedule(Part):
    """Graphs that take turns, and then begin again."""

    edges: Annotated[
        tuple[tuple[tuple[int | str, int | str], ...], ...],
        Field(min_length=1, max_length=MOST_EPOCHS),
    ]
    """A list of pairs of nodes for each graph."""
    hold: Count = 1
    """Steps that each lasts."""

    def pairs(self, nodes: Nodes) -> list[np.ndarray]:
        with within("edges"):
            return [np.array([nodes.number(x) for pair in one for x in pair]) for one in self.edges]


class Mobility(Part):
    """Nodes that move. Links within a radius, path loss and energy then follow their distances."""

    speed: Length | None = None
    """The distance a step. Each node heads its own random way, and bounces off the sides of the
    box round the first positions. After `epochs` they retrace their paths."""
    epochs: Annotated[Count, Field(ge=2, le=MOST_EPOCHS // 2)] = 200
    seed: Seed = 0
    path: Annotated[Any, Numbers(3)] = None
    """In place of a speed: all the positions in each epoch. After the last, they begin again."""
    hold: Count = 1
    """Steps that an epoch lasts."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.speed is None) == (self.path is None):
            raise InputError("expected either speed or path")
        return self

    def positions(self, first: np.ndarray | None, count: int) -> np.ndarray:
        """By epoch, node and coordinate."""
        if self.speed is None:
            if self.path.shape[1] != count or self.path.shape[2] > 3:
                expected = f"{count} rows of up to 3 coordinates in each epoch"
                raise InputError(f"found shape {self.path.shape}; expected {expected}", "path")
            return self.path
        if first is None:
            raise InputError("nodes that move need network.positions, or a topology that has them")
        require_few_entries(2 * self.epochs, count)
        low, sides = first.min(axis=0), np.ptp(first, axis=0)
        headings = np.random.default_rng(self.seed).standard_normal(first.shape) * (sides > 0)
        headings /= np.maximum(np.linalg.norm(headings, axis=1, keepdims=True), 1e-300)
        steps = self.hold * np.r_[: self.epochs, self.epochs - 2 : 0 : -1]
        straight = first - low + self.speed * steps[:, None, None] * headings
        return low + abs((straight + sides) % np.where(sides > 0, 2 * sides, 1) - sides)

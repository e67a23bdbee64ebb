"""Who hears whom, as arrays."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fadenet.errors import InputError, suggest, within
from fadenet.parts import PerLink, Range, remembered

MOST_NODES, MOST_LINKS = 1_000_000, 20_000_000


def require_few_links(count: float) -> None:
    if count > MOST_LINKS:
        raise InputError(f"this makes {count:,.0f} one-way links; the limit is {MOST_LINKS:,}")


def _fixed(array: np.ndarray) -> np.ndarray:
    """A graph is shared by all who ask a network for it."""
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Nodes:
    names: Sequence[int | str]  # a range of numbers, or strings
    positions: np.ndarray | None = None
    clusters: np.ndarray | None = None  # each node's, by a number from 0
    links: tuple[np.ndarray, np.ndarray] | None = None  # the whole network's senders and receivers

    def __len__(self) -> int:
        return len(self.names)

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        """Each node's place in the order, by its name as text."""
        return {str(name): k for k, name in enumerate(self.names)}

    def number(self, name: object) -> int:
        if str(name) not in self.numbers:
            hint = (
                f"expected 0 to {len(self) - 1}"
                if isinstance(self.names, range)
                else suggest(name, self.names)
            )
            raise InputError(f"there is no node {name!r}; {hint}")
        return self.numbers[str(name)]

    def values_of(self, value: object, label: str, rank: int = 0) -> np.ndarray:
        """A setting's value at each node. One value has this many dimensions."""
        if isinstance(value, PerLink) or getattr(value, "each", "") == "link":
            raise InputError("found a value for each link; expected one for each node")
        if isinstance(value, Range):
            return value.draw(len(self), label)
        array = np.asarray(value)
        if array.ndim == rank:
            return np.broadcast_to(array, (len(self), *array.shape))
        if len(array) != len(self):
            raise InputError(
                f"found {len(array)} values; expected one, or one for each of the {len(self)} nodes"
            )
        return array


class Epochs(NamedTuple):
    """How a graph changes. Step i is in epoch (i // hold) % their number."""

    present: np.ndarray  # a flag by epoch and link
    hold: int
    positions: np.ndarray | None  # by epoch, node and coordinate, if the nodes move


@dataclass(frozen=True, eq=False)
class Graph:
    """One-way links, sorted by receiver and then by sender."""

    nodes: Nodes
    senders: np.ndarray
    receivers: np.ndarray
    whole: "Graph | None" = None  # for a ring, a star or a part, the network that it is made from
    epochs: Epochs | None = None

    @classmethod
    def of(cls, nodes: Nodes, pairs: np.ndarray, directed: bool) -> "Graph":
        """From rows of sender and receiver. Repeats and links to oneself are dropped."""
        pairs = np.reshape(pairs, (-1, 2)).astype(np.int64)
        require_few_links(len(pairs) * (1 if directed else 2))
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        pairs = pairs if directed else np.concatenate([pairs, pairs[:, ::-1]])
        keys = np.sort(pairs[:, 1] * len(nodes) + pairs[:, 0])
        receivers, senders = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(nodes))
        return cls(nodes, _fixed(senders), _fixed(receivers))

    def __len__(self) -> int:
        return len(self.senders)

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        """How many neighbours each node hears."""
        return _fixed(np.bincount(self.receivers, minlength=len(self.nodes)))

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """Node k hears the links from starts[k] up to starts[k + 1]."""
        return _fixed(np.concatenate([[0], np.cumsum(self.degrees)]))

    def find(self, senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
        """The number of each link, or −1 where there is none."""
        size = len(self.nodes)
        keys = np.append(self.receivers * size + self.senders, size * size)
        wanted = np.asarray(receivers, np.int64) * size + np.asarray(senders, np.int64)
        found = np.searchsorted(keys, wanted)
        return np.where(keys[found] == wanted, found, -1)

    @functools.cached_property
    def two_way(self) -> bool:
        size = len(self.nodes)
        backwards = np.sort(self.senders * size + self.receivers)
        return bool(np.array_equal(backwards, self.receivers * size + self.senders))

    @remembered
    def ring(self) -> "Graph":
        """The cycle through the nodes in their order: link k leads to node k."""
        receivers = _fixed(np.arange(len(self.nodes) if len(self.nodes) > 1 else 0))
        return self.rewired(_fixed(np.roll(receivers, 1)), receivers)

    @remembered
    def star(self, centre: int) -> "Graph":
        """Links both ways between one node and each of the others."""
        others = np.arange(len(self.nodes))
        star = Graph.of(self.nodes, np.column_stack([np.full_like(others, centre), others]), False)
        return self.rewired(star.senders, star.receivers)

    def rewired(self, senders: np.ndarray, receivers: np.ndarray) -> "Graph":
        """The nodes with other links, which are there in every epoch."""
        always = np.broadcast_to(True, (self.epoch_count, len(senders)))
        epochs = self.epochs and self.epochs._replace(present=always)
        # With a copy for its whole, a remembered graph does not keep this one alive.
        return Graph(self.nodes, senders, receivers, replace(self), epochs)

    def part(self, kept: np.ndarray) -> "Graph":
        """The fixed graph of the links whose flag is set."""
        return Graph(self.nodes, self.senders[kept], self.receivers[kept], self)

    @property
    def epoch_count(self) -> int:
        return len(self.epochs.present) if self.epochs else 1

    def distances(self) -> np.ndarray:
        """The length of each link: in one row or, if the nodes move, in one for each epoch."""
        positions = self.nodes.positions
        if positions is None:
            raise InputError("this needs network.positions")
        moving = self.epochs and self.epochs.positions
        positions = positions[None] if moving is None else moving
        return np.linalg.norm(positions[:, self.senders] - positions[:, self.receivers], axis=2)

    def describe(self, link: int) -> str:
        return f"{self.nodes.names[self.senders[link]]} → {self.nodes.names[self.receivers[link]]}"

    def adjacency(self) -> Any:
        """A sparse matrix with a 1 in row k and column l if k hears l."""
        from scipy.sparse import csr_array

        rows = np.ones(len(self)), self.senders, self.starts
        return csr_array(rows, shape=(len(self.nodes),) * 2, copy=True)

    def _soon_reaches_all(self, starts: np.ndarray, ends: np.ndarray) -> bool:
        """Whether node 0 is found to, along these links, in less time than SciPy's import."""
        reached = np.arange(len(self.nodes)) == 0
        for _ in range(min(len(self.nodes), 5_000_000 // (len(self) + 2000))):
            reached[ends[reached[starts]]] = True
            if reached.all():
                return True
        return False

    def components(self) -> np.ndarray:
        """A label for each node, the same for nodes that can reach each other."""
        ring, ends = self.ring(), (self.senders, self.receivers)
        if (self.find(ring.senders, ring.receivers) >= 0).all() or (
            self._soon_reaches_all(*ends) and self._soon_reaches_all(*ends[::-1])
        ):
            return np.zeros(len(self.nodes), int)  # the common cases need no SciPy import
        from scipy.sparse.csgraph import connected_components

        return np.asarray(connected_components(self.adjacency(), connection="strong")[1])

    @remembered
    def diameter(self) -> int:
        """The most hops that a message needs to get anywhere that it can."""
        from scipy.sparse.csgraph import shortest_path

        hops = shortest_path(self.adjacency(), unweighted=True)
        return int(hops[np.isfinite(hops)].max())

    def values_of(self, value: object, label: str, rank: int = 0) -> np.ndarray:
        """A setting's value on each link. A value for a node holds on the links that it hears."""
        if isinstance(value, PerLink):
            return self._tabulated(value)
        if isinstance(value, Range) and value.each == "link":
            return value.draw(len(self), label)
        values = self.nodes.values_of(value, label, rank)
        if not values.strides[0]:
            return np.broadcast_to(values[0], (len(self), *values.shape[1:]))
        return values[self.receivers]

    def _tabulated(self, table: PerLink) -> np.ndarray:
        given = [row[2] for row in table.per_link] + (
            [] if table.default is None else [table.default]
        )
        if len({getattr(value, "shape", ()) for value in given}) != 1:
            raise InputError(
                "expected values that are all numbers, or all matrices of one size", "per_link"
            )
        with within("per_link"):
            ends = [self.nodes.number(name) for row in table.per_link for name in row[:2]]
        pairs, rows = np.reshape(ends, (-1, 2)), np.arange(len(table.per_link))
        network = self.whole or self
        unknown = (network.find(*pairs.T) < 0) & (network.ring().find(*pairs.T) < 0)
        unknown &= self.find(*pairs.T) < 0
        if unknown.any():
            sender, receiver, _ = table.per_link[np.argmax(unknown)]
            raise InputError(f"the network has no link {sender} → {receiver}", "per_link")
        if table.symmetric:
            pairs, rows = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(rows, 2)
        links, values = self.find(*pairs.T), np.array(given)
        links, rows = links[links >= 0], rows[links >= 0]
        chosen = np.full(len(self), -1)  # the last value is the default
        chosen[links] = rows
        if clashes := np.nonzero(values[chosen[links]] != values[rows])[0].tolist():
            raise InputError(
                f"found two values for the link {self.describe(links[clashes[0]])}", "per_link"
            )
        if table.default is None and (chosen < 0).any():
            missing = self.describe(int(np.argmin(chosen)))
            raise InputError(
                f"no value for the link {missing}; add a row, a default, or symmetric = true",
                "per_link",
            )
        return values[chosen]

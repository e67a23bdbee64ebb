"""The `[network]` table."""

import json
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from fadenet.engine import Table
from fadenet.errors import InputError, within
from fadenet.network.attacks import Attack
from fadenet.network.changes import Mobility, Schedule, changing_graph, require_few_entries
from fadenet.network.energy import Energy
from fadenet.network.failures import Failures, Outage, Reliability
from fadenet.network.graph import MOST_NODES, Graph, Nodes
from fadenet.network.topologies import Geometric, Topology, within_radius
from fadenet.parts import Matrix, OneOf, Part, Seed, remembered

_WAYS_TO_LINK = ("topology", "edges", "schedule", "radius")


def _nodes(value: Any) -> int | tuple[str, ...]:
    listed = isinstance(value, list | tuple | range | np.ndarray)
    if isinstance(value, bool) or not (listed or isinstance(value, int | np.integer)):
        raise InputError(f"found {value!r:.60}; expected a count, or a list of names")
    count = len(value) if listed else int(value)
    if not 1 <= count <= MOST_NODES:
        raise InputError(f"found {count:,} nodes; expected 1 to {MOST_NODES:,}")
    if not listed:
        return count
    names = tuple(str(name) for name in value)
    ((commonest, times),) = Counter(names).most_common(1)
    if times > 1:
        raise InputError(f"found {commonest!r} {times} times; expected each name once")
    return names


def _require_inside_topology(network: dict[str, Any]) -> None:
    """Show where a topology's settings go, if they are beside it or missing."""
    table = network.get("topology")
    if isinstance(table, Topology):
        table = {"kind": table.kind, **table.model_dump(exclude_unset=True)}
    table = table if isinstance(table, dict) else {"kind": table}
    kind = table.get("kind")
    if isinstance(kind, str) and kind in Topology.kinds():
        fields = Topology.kinds()[kind].model_fields
        beside = {key: network[key] for key in fields if network.get(key) is not None}
        missing = [key for key in fields if fields[key].is_required() and key not in table | beside]
        if beside or missing:
            pairs = [f"{key} = {json.dumps(x, default=str)}" for key, x in (table | beside).items()]
            form = ", ".join(pairs + [f"{key} = ..." for key in missing])
            fault = "this belongs to the topology" if beside else "this is required"
            raise InputError(
                f"{fault}; write topology = {{ {form} }}",
                next(iter(beside)) if beside else f"topology.{missing[0]}",
            )


class Network(Part):
    """Who hears whom: a topology, a list of edges, positions and a radius, or a schedule.

    In Python, a networkx graph will do as well. Its nodes' `pos` attributes become positions.
    """

    nodes: Annotated[Any, PlainValidator(_nodes, json_schema_input_type=int | list[str | int])]
    """A count, which numbers them from 0, or a list of names. A ring runs in this order."""
    topology: Annotated[Topology | None, OneOf(Topology)] = None
    """A network that follows from a name."""
    edges: tuple[tuple[int | str, int | str], ...] | None = None
    """Pairs of nodes."""
    directed: bool = False
    """Whether an edge is a one-way link, from its first node to its second."""
    positions: Matrix = None
    """A row of 1 to 3 coordinates for each node."""
    radius: Annotated[float, Field(ge=0)] | None = None
    """Links the nodes that are at most this far apart."""
    schedule: Schedule | None = None
    """Lists of edges that take turns."""
    mobility: Mobility | None = None
    """How the nodes move."""
    clusters: tuple[Seed, ...] | None = None
    """Each node's cluster, by a number from 0. A cluster's nodes have one task."""
    failures: Failures | None = None
    """Nodes that fail and recover at random."""
    outages: tuple[Outage, ...] = ()
    """Nodes that are down at set steps."""
    attackers: Annotated[Any, OneOf(Attack, several=True)] = ()
    """Nodes that lie: one attack, or a list of them."""
    energy: Energy | None = None
    """What a bit costs. With this, simulation gives the `energy` that a step takes."""

    @model_validator(mode="wrap")
    @classmethod
    def _prepare(cls, data: Any, validate: Any) -> Any:
        if hasattr(data, "is_directed"):
            names, places = list(data.nodes), [place for _, place in data.nodes(data="pos")]
            data = {
                "nodes": len(names) if names == list(range(len(names))) else names,
                "edges": [(str(a), str(b)) for a, b in data.edges()],
                "directed": data.is_directed(),
                "positions": None if any(place is None for place in places) else places,
            }
        elif isinstance(data, dict):
            _require_inside_topology(data)
        return validate(data)

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [key for key in _WAYS_TO_LINK if getattr(self, key) is not None]
        if len(given) > 1 or (not given and self.count > 1):
            found = " and ".join(given) or "none"
            ways = "topology, edges, schedule, or positions with radius"
            raise InputError(f"expected one of {ways}; found {found}")
        if self.schedule and self.mobility:
            raise InputError("give schedule or mobility, not both")
        placed = self.positions is not None or (self.mobility and self.mobility.path is not None)
        if self.radius is not None and not placed:
            raise InputError("a radius needs the nodes' positions", "positions")
        if self.positions is not None and (
            len(self.positions) != self.count or self.positions.shape[1] > 3
        ):
            expected = f"{self.count} rows of up to 3 coordinates"
            raise InputError(
                f"found shape {self.positions.shape}; expected {expected}", "positions"
            )
        if self.positions is not None and self.topology and self.topology.kind == "geometric":
            raise InputError(
                "a geometric topology draws its own; give radius in its place", "positions"
            )
        return self

    @model_validator(mode="after")
    def _check_clusters(self) -> Self:
        if self.clusters is None:
            return self
        if len(self.clusters) != self.count:
            expected = f"one for each of the {self.count} nodes"
            raise InputError(f"found {len(self.clusters)} values; expected {expected}", "clusters")
        if max(self.clusters) >= (count := len({*self.clusters})):
            expected = f"the {count} clusters to be numbered from 0 to {count - 1}"
            raise InputError(f"found {max(self.clusters)}; expected {expected}", "clusters")
        return self

    @property
    def count(self) -> int:
        return self.nodes if isinstance(self.nodes, int) else len(self.nodes)

    @remembered
    def graph(self) -> Graph:
        positions = self.positions
        if positions is None and self.topology:
            positions = self.topology.positions(self.count)
        with within("mobility"):
            path = self.mobility.positions(positions, self.count) if self.mobility else None
        names = range(self.nodes) if isinstance(self.nodes, int) else self.nodes
        clusters = np.array(self.clusters) if self.clusters else None
        nodes = Nodes(names, positions if path is None else path[0], clusters)
        with within(next((key for key in _WAYS_TO_LINK if getattr(self, key) is not None), "")):
            graph = self._linked(nodes, path)
        return replace(graph, nodes=replace(nodes, links=(graph.senders, graph.receivers)))

    def _linked(self, nodes: Nodes, path: np.ndarray | None) -> Graph:
        if self.schedule:
            turns = self.schedule.pairs(nodes)
            return changing_graph(nodes, turns, self.directed, self.schedule.hold, None)
        radius = self.topology.radius if isinstance(self.topology, Geometric) else self.radius
        directed = self.directed and radius is None and not (self.topology and self.topology.mutual)

        def pairs(positions: np.ndarray | None) -> np.ndarray:
            if radius is not None and positions is not None:
                return within_radius(positions, radius)
            if self.topology:
                return self.topology.pairs(self.count)
            return np.array([nodes.number(name) for edge in self.edges or () for name in edge])

        first = pairs(nodes.positions)
        if path is None or not self.mobility:
            return Graph.of(nodes, first, directed)
        require_few_entries(len(path), first.size)
        return changing_graph(nodes, [*map(pairs, path)], directed, self.mobility.hold, path)

    def reliability(self, nodes: Nodes) -> Reliability | None:
        if not self.failures and not self.outages:
            return None
        with within("failures"):
            failures = self.failures.bind(nodes) if self.failures else None
        with within("outages"):
            rows = [
                (nodes.number(o.node), o.start, o.stop or np.iinfo(np.int64).max)
                for o in self.outages
            ]
        return Reliability(len(nodes), failures, Table(rows) if rows else None, len(rows))

    def to_networkx(self) -> Any:
        import networkx

        graph = self.graph()
        names, positions = graph.nodes.names, graph.nodes.positions
        result = networkx.Graph() if graph.two_way else networkx.DiGraph()
        result.add_nodes_from(names)
        result.add_edges_from(
            (names[a], names[b]) for a, b in zip(graph.senders, graph.receivers, strict=True)
        )
        if positions is not None:
            networkx.set_node_attributes(result, dict(zip(names, positions, strict=True)), "pos")
        return result

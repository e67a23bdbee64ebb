"""The same scenario with its nodes in another order. Each keeps its name and its settings."""

import itertools
from typing import Any

import numpy as np

from fadenet.links.gain import PathLoss
from fadenet.models import Regression
from fadenet.models.regression.regressors import Spectrum
from fadenet.network import Graph, Network
from fadenet.network.weights import WeightMatrix
from fadenet.parts import Part, PerLink, Range
from fadenet.parts.part import PerPlace
from fadenet.scenario import Scenario
from fadenet.verbs.design.request import Skipped


def is_rewired(scenario: Scenario) -> bool:
    """Whether the network is nothing but the ring, so that it follows the order."""
    network, graph = scenario.network, scenario.network.graph()
    used = (estimator.hops(graph) is graph for estimator in scenario.estimators.values())
    return network.topology is not None and network.topology.kind == "ring" and not any(used)


def _network(scenario: Scenario, graph: Graph, order: np.ndarray) -> Network:
    network, names = scenario.network, [str(name) for name in graph.nodes.names]
    table = {key: getattr(network, key) for key in network.model_fields_set}
    table["nodes"] = [names[k] for k in order]
    if graph.nodes.positions is not None:
        table["positions"] = graph.nodes.positions[order]
    if network.topology and not is_rewired(scenario):
        pairs = np.column_stack([graph.senders, graph.receivers])
        pairs = pairs[graph.senders < graph.receivers] if graph.two_way else pairs
        edges = [(names[a], names[b]) for a, b in pairs]
        table |= {"topology": None, "edges": edges, "directed": not graph.two_way}
    return Network.parse(table)


class _Reordering:
    def __init__(self, scenario: Scenario, order: np.ndarray) -> None:
        graph = scenario.network.graph()
        self._nodes, self._order = graph.nodes, order
        self._taps = scenario.world(graph, iterations=1).sensing.size
        self.network = _network(scenario, graph, order)
        self._graph = self.network.graph()

    def _rows(self, table: PerLink) -> PerLink:
        """Without the hops that only the old ring had."""
        rows, graph = table.per_link, self._graph
        rows = (*rows, *((b, a, value) for a, b, value in rows)) if table.symmetric else rows
        ends = np.reshape([[graph.nodes.number(name) for name in row[:2]] for row in rows], (-1, 2))
        known = (graph.find(*ends.T) >= 0) | (graph.ring().find(*ends.T) >= 0)
        if known.all():
            return table
        kept = tuple(itertools.compress(rows, known))
        return table.model_copy(update={"per_link": kept, "symmetric": False})

    def _profile(self, value: Any, label: str) -> Any:
        if isinstance(value, PerLink):
            return self._rows(value)
        if isinstance(value, Spectrum):
            value = value.covariances(self._nodes, self._taps)
        elif isinstance(value, Range):
            if value.each == "link" or label == "Links.delay":
                raise Skipped("some values are drawn for each link, and new hops would have none")
            value = self._nodes.values_of(value, label)
        return value[self._order] if np.ndim(value) in (1, 3) else value

    def __call__(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {key: self(item) for key, item in part.items()}
        if isinstance(part, tuple):
            return tuple(map(self, part))
        if isinstance(part, PathLoss) and part.shadowing_db:
            raise Skipped("the shadowing is drawn for each link, and new hops would have none")
        if isinstance(part, WeightMatrix) and part.rows.shape == (len(self._order),) * 2:
            return part.model_copy(update={"rows": part.rows[np.ix_(self._order, self._order)]})
        if not isinstance(part, Part):
            return part
        changes = {}
        for key in part.model_fields_set:
            markers, value = type(part).model_fields[key].metadata, getattr(part, key)
            spreads = any(isinstance(marker, PerPlace) for marker in markers)
            label = part.profile_label(key)
            changes[key] = self._profile(value, label) if spreads else self(value)
        return part.model_copy(update=changes)


def reordered(scenario: Scenario, order: np.ndarray) -> Scenario:
    """The node that was at `order[k]` comes k-th. Raises `Skipped` if it would not be the same."""
    if not isinstance(scenario.model, Regression):
        raise Skipped("only a regression runs round a ring")
    world = scenario.world(scenario.network.graph(), iterations=1)
    if not world.shares_truth or world.sensing.features or scenario.network.clusters:
        raise Skipped("the nodes' truths, features or clusters go by their order")
    if scenario.data and scenario.data.stride:
        raise Skipped("the log's columns go by the order of the nodes")
    move = _Reordering(scenario, order)
    table = {key: getattr(scenario, key) for key in scenario.model_fields_set}
    moved = {key: move(table[key]) for key in ("model", "links", "estimators") if key in table}
    return Scenario.parse(table | moved | {"network": move(move.network)})

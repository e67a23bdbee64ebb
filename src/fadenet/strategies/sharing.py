"""Phases in which readings travel, as packets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Sum, Variable, choose, loop
from fadenet.strategies import origins
from fadenet.strategies.local import Adapting, absorb, is_present
from fadenet.strategies.walk import Node, Phase, Walk


class AdaptNeighbours(Adapting):
    """On the neighbourhood's readings. A gradient rule gives a missing one's weight to its own."""

    hears = "sample"

    def gather(self, node: Node, anchor: Any) -> Any:
        walk, k, in_full = node.walk, node.index, node.rule.adds_readings
        wiring, samples = walk.plan.wiring, walk.each_node("sample")

        def with_own(belief: Any, weight: Any) -> Any:
            return absorb(node, belief, k, samples[k], weight, anchor)

        # What the own reading works out from the anchor, the others' can then use.
        belief = Variable(with_own(node.belief, 1.0) if in_full else node.belief)
        lost = Sum()
        for link, sender in node.links():
            sample, numbers = samples[sender], walk.plan.sensing.sample_numbers(sender)
            arrived = walk.send_packet(link, sender, k, numbers, is_present(sample))
            weight = 1.0 if in_full else wiring.weights[link]
            belief.value = absorb(
                node, belief.value, sender, sample._replace(present=arrived), weight, anchor
            )
            lost.add(choose(arrived, 0.0, weight))
        if in_full:
            return belief.value
        return with_own(belief.value, wiring.own_weights[k] + lost.value)


@dataclass
class AdaptAll(Adapting):
    """On every node's reading, with that node's settings: sent to a centre, or flooded."""

    flooded: bool = False

    @staticmethod
    def _uploads(walk: Walk) -> Iterator[tuple[Any, Any]]:
        for origin in loop(0, walk.plan.nodes):
            sample = walk.each_node("sample")[origin]
            walk.spend(is_present(sample), walk.plan.sensing.sample_numbers(origin))
            yield origin, sample

    @staticmethod
    def _flood(node: Node) -> Iterator[tuple[Any, Any]]:
        walk = node.walk
        for origin, known in origins.members(walk.each_node("known")[node.index], walk.plan.nodes):
            yield origin, walk.each_node("sample")[origin]._replace(present=known)

    def gather(self, node: Node, anchor: Any) -> Any:
        plan = node.walk.plan
        belief, weight = Variable(node.belief), 1.0 if node.rule.adds_readings else 1 / plan.nodes
        for origin, sample in self._flood(node) if self.flooded else self._uploads(node.walk):
            belief.value = absorb(
                node, belief.value, origin, sample, weight, anchor, node.walk.rule(origin)
            )
        return belief.value


class Originate(Phase):
    """Start a flood with the node's own reading."""

    def perform(self, node: Node) -> None:
        walk = node.walk
        own = np.where(is_present(node.sample), origins.only(node.index, walk.plan.nodes), 0)
        walk.each_node("known")[node.index] = walk.each_node("new")[node.index] = own


class Offer(Phase):
    """Bundle the readings that came in the last round."""

    posts = "bundle"

    def perform(self, node: Node) -> None:
        walk, sensing, numbers = node.walk, node.walk.plan.sensing, Sum()
        new = walk.each_node("new")[node.index]
        if sensing.branching:  # readings may differ in length
            for origin, offered in origins.members(new, walk.plan.nodes):
                numbers.add(offered * sensing.sample_numbers(origin))
        else:
            numbers.add(origins.size(new) * sensing.sample_numbers(0))
        walk.each_node("bundle")[node.index] = new, numbers.value


class Collect(Phase):
    """Take in the neighbours' bundles, each a packet."""

    hears = "bundle"

    def perform(self, node: Node) -> None:
        walk, k = node.walk, node.index
        before = walk.each_node("known")[k]
        known = Variable(before)
        for link, sender in node.links():
            offered, numbers = walk.each_node("bundle")[sender]
            arrived = walk.send_packet(link, sender, k, numbers, numbers > 0)
            known.value = known.value | np.where(arrived, offered, 0)
        walk.each_node("new")[k] = known.value & ~before
        walk.each_node("known")[k] = known.value

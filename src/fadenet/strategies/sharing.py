"""Phases in which readings travel, as packets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.engine import Sum, Variable, choose, loop
from fadenet.strategies import origins
from fadenet.strategies.local import Adapting
from fadenet.strategies.readings import Arrival, NodeReadings, is_present
from fadenet.strategies.walk import Node, Phase


class AdaptNeighbours(Adapting):
    """On the neighbourhood's readings. A gradient rule gives a missing one's weight to its own."""

    hears = "sample"

    def gather(self, node: Node) -> NodeReadings:
        walk, k, rule = node.walk, node.index, node.rule
        wiring, samples = walk.plan.wiring, walk.each_node("sample")
        delivered, lost, sure = walk.scratch("delivered"), Sum(), True
        for link, sender in node.links():
            numbers = walk.plan.sensing.sample_numbers(sender)
            arrived = walk.send_packet(link, sender, k, numbers, is_present(samples[sender]))
            if arrived is not True:
                delivered[sender], sure = arrived, False
                lost.add(choose(arrived, 0.0, wiring.weights[link]))
        own_weight = 1.0 if rule.adds_readings else wiring.own_weights[k] + lost.value

        def arrivals() -> Iterator[Arrival]:
            yield Arrival(k, samples[k], own_weight, rule)
            for link, sender in node.links():
                sample = samples[sender]._replace(present=True if sure else delivered[sender])
                weight = 1.0 if rule.adds_readings else wiring.weights[link]
                yield Arrival(sender, sample, weight, rule)

        return NodeReadings(node, arrivals)


@dataclass
class AdaptAll(Adapting):
    """On every node's reading, with that node's settings: sent to a centre, or flooded."""

    flooded: bool = False

    def gather(self, node: Node) -> NodeReadings:
        walk, count = node.walk, node.walk.plan.nodes
        samples, weight = walk.each_node("sample"), 1.0 if node.rule.adds_readings else 1 / count

        delivered = walk.scratch("delivered") if walk.plan.channel.stages else None

        def uploads() -> Iterator[Arrival]:
            for origin in loop(0, count):
                sample = samples[origin]
                sample = sample._replace(present=delivered[origin]) if delivered else sample
                yield Arrival(origin, sample, weight, walk.rule(origin))

        def flood() -> Iterator[Arrival]:
            for origin, known in origins.members(walk.each_node("known")[node.index], count):
                sample = samples[origin]._replace(present=known)
                yield Arrival(origin, sample, weight, walk.rule(origin))

        if self.flooded:
            return NodeReadings(node, flood)
        for k in loop(0, count):  # link k leads from node k to the centre
            numbers = walk.plan.sensing.sample_numbers(k)
            arrived = walk.send_packet(k, k, k, numbers, is_present(samples[k]))
            if delivered:
                delivered[k] = arrived
        return NodeReadings(node, uploads)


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

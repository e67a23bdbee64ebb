"""Phases in which readings travel, as packets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Variable, loop, pick
from fadenet.strategies.local import Adapting, absorb, is_present
from fadenet.strategies.walk import Node, Phase


class AdaptNeighbours(Adapting):
    """On the neighbourhood's readings. A gradient rule gives a missing one's weight to its own."""

    hears = "sample"

    def gather(self, node: Node, anchor: Any) -> Any:
        walk, k, in_full = node.walk, node.index, node.rule.adds_readings
        wiring, samples = walk.plan.wiring, walk.each_node("sample")
        belief, own_weight = Variable(node.belief), Variable(wiring.own_weights[k])
        for link, sender in node.links():
            sample, numbers = samples[sender], walk.plan.sensing.sample_numbers(sender)
            arrived = walk.send_packet(link, sender, k, numbers, is_present(sample))
            weight = 1.0 if in_full else wiring.weights[link]
            belief.value = absorb(
                node, belief.value, sender, sample._replace(present=arrived), weight, anchor
            )
            own_weight.value = own_weight.value + np.where(arrived, 0.0, weight)
        return absorb(
            node, belief.value, k, samples[k], 1.0 if in_full else own_weight.value, anchor
        )


@dataclass
class AdaptAll(Adapting):
    """On every node's reading, with that node's settings: sent to a centre, or flooded."""

    flooded: bool = False

    def gather(self, node: Node, anchor: Any) -> Any:
        walk, plan = node.walk, node.walk.plan
        belief, weight = Variable(node.belief), 1.0 if node.rule.adds_readings else 1 / plan.nodes
        known = walk.each_node("known")[node.index] if self.flooded else None
        for origin in loop(0, plan.nodes):
            sample = walk.each_node("sample")[origin]
            if known is None:
                walk.spend(is_present(sample), plan.sensing.sample_numbers(origin))
            else:
                sample = sample._replace(present=np.take(known, origin, mode="clip"))
            belief.value = absorb(
                node, belief.value, origin, sample, weight, anchor, pick(plan.rule, origin)
            )
        return belief.value


class Originate(Phase):
    """Start a flood with the node's own reading."""

    def perform(self, node: Node) -> None:
        walk = node.walk
        own = (np.arange(walk.plan.nodes) == node.index) & is_present(node.sample)
        walk.each_node("known")[node.index] = walk.each_node("new")[node.index] = own


class Offer(Phase):
    """Bundle the readings that came in the last round."""

    posts = "bundle"

    def perform(self, node: Node) -> None:
        walk, numbers = node.walk, Variable(0.0)
        new = walk.each_node("new")[node.index]
        for origin in loop(0, walk.plan.nodes):
            size = walk.plan.sensing.sample_numbers(origin)
            numbers.value = numbers.value + np.take(new, origin, mode="clip") * size
        walk.each_node("bundle")[node.index] = new, numbers.value


class Collect(Phase):
    """Take in the neighbours' bundles, each a packet."""

    hears = "bundle"

    def perform(self, node: Node) -> None:
        walk, k = node.walk, node.index
        before = walk.each_node("known")[k]
        known = Variable(before)
        for link, sender in node.links():
            origins, numbers = walk.each_node("bundle")[sender]
            known.value = known.value | (
                origins & walk.send_packet(link, sender, k, numbers, numbers > 0)
            )
        walk.each_node("new")[k] = known.value & ~before
        walk.each_node("known")[k] = known.value

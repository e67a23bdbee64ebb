"""Phases of Bayesian consensus: count the own reading for all nodes, and then average."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Table, choose, tree_map, when
from fadenet.rules.gaussian import pack, to_information, unpack
from fadenet.strategies.exchange import Combine
from fadenet.strategies.local import Adapt, Finish
from fadenet.strategies.walk import Node


@dataclass
class AdaptForAll(Adapt):
    """Count the reading once for each node that the averaging can reach."""

    counts: Table

    def weight(self, node: Node) -> Any:
        return self.counts[node.index]

    def perform(self, node: Node) -> None:
        if node.walk.may_lose:
            mean, covariance = node.rule.moments(node.belief)
            node.walk.each_node("prediction")[node.index] = mean, pack(covariance)
            node.walk.each_node("unevenness")[node.index] = np.ones(2)
        super().perform(node)


class Average(Combine):
    """One round. It multiplies up the sums of the squared weights, as they were and as planned."""

    def perform(self, node: Node) -> None:
        squares = self.combine(node)
        if node.walk.may_lose:
            unevenness = node.walk.each_node("unevenness")
            unevenness[node.index] = unevenness[node.index] * np.stack(squares)


@dataclass
class Conclude(Finish):
    """Take back what lost messages made the node count too often.

    A mean with weights aₗ is worth 1 / Σ aₗ² readings. As losses cut that from its planned worth
    to 1, the count should fall from N to 1. If it should be c·N, the node pools c of its posterior
    with 1 − c of its prediction. One that heard nothing then counts its own reading once.
    """

    counts: Table

    def perform(self, node: Node) -> None:
        walk, rule, k = node.walk, node.rule, node.index
        if walk.may_lose:
            count, (mean, triangle) = self.counts[k], walk.each_node("prediction")[k]
            found, planned = 1 / np.maximum(walk.each_node("unevenness")[k], 1 / count) - 1
            share, uneven = (1 + (count - 1) * found / planned) / count, found < 0.999 * planned
            with node.revising() as belief:
                for _ in when(uneven):
                    own = rule.message(belief.value)
                    before = to_information(mean, unpack(triangle), rule.angles, rule.determined)
                    mixed = tree_map(
                        lambda a, b: share * a + (1 - share) * b, own, rule.align(before, own)
                    )
                    pooled = rule.pool(belief.value, mixed, walk.rng)
                    belief.value = choose(uneven, pooled, belief.value)
        super().perform(node)

"""Phases in which beliefs travel."""

from typing import Any

import numpy as np

from fadenet.engine import Sum, Variable, choose, pick, tree_map, when
from fadenet.errors import InputError
from fadenet.strategies.walk import Node, Phase, Walk, count_numbers


def _plus(total: Any, weight: Any, message: Any) -> Any:
    return tree_map(lambda t, m: t + weight * m, total, message)


class Send(Phase):
    posts = "message"

    def perform(self, node: Node) -> None:
        node.save()
        node.walk.each_node("message")[node.index] = node.rule.message(node.belief)


class Combine(Phase):
    """Pool the neighbourhood's messages with fixed weights. A lost one's goes to the own."""

    hears = "message"

    def perform(self, node: Node) -> None:
        self.combine(node)

    def combine(self, node: Node) -> tuple[Any, Any]:
        """Returns the sum of the squared weights: as they turned out, and with nothing lost."""
        walk, wiring, messages = node.walk, node.walk.plan.wiring, node.walk.each_node("message")
        own = messages[node.index]
        total = Variable(tree_map(lambda m: wiring.own_weights[node.index] * m, own))
        lost, squares, lost_squares, sure = Sum(), Sum(), Sum(), True
        for link, sender in node.links():
            heard, arrived = walk.receive(node, link, sender, messages[sender], own)
            before, weight = total.value, wiring.weights[link]
            total.value = choose(arrived, _plus(before, weight, heard), before)
            lost.add(choose(arrived, 0.0, weight))
            squares.add(weight * weight)
            lost_squares.add(choose(arrived, 0.0, weight * weight))
            sure &= arrived is True
        mean = total.value
        if not sure:  # a message may hold an infinity, which a weight of 0 would turn into NaN
            mean = choose(lost.value != 0, _plus(mean, lost.value, messages[node.index]), mean)
        node.belief = node.rule.pool(node.belief, mean, walk.rng)
        kept = wiring.own_weights[node.index]
        found = (kept + lost.value) ** 2 + squares.value - lost_squares.value
        return found, kept**2 + squares.value


class CombineOnline(Phase):
    """Pool them with the weights that the plan's combiner works out."""

    hears = "message"
    remembers = ("before", "trust", "link trust")

    def begin(self, walk: Walk) -> None:
        for k in walk.nodes():
            node, memory = Node(walk, k), pick(walk.plan.combiner, k).start()
            walk.each_node("before")[k] = node.rule.estimate(node.belief)
            walk.each_node("trust")[k] = memory
            for link, _ in node.links():
                walk.each_link("link trust")[link] = memory

    def perform(self, node: Node) -> None:
        walk, k = node.walk, node.index
        combiner, before = pick(walk.plan.combiner, k).guarded(), walk.each_node("before")[k]
        messages, trust, link_trust = (
            walk.each_node("message"),
            walk.each_node("trust"),
            walk.each_link("link trust"),
        )
        own = messages[k]
        if getattr(own, "shape", None) != before.shape:
            raise InputError(
                f"they compare estimates, but {node.rule.kind} sends something else", "weights"
            )
        weight, trust[k] = combiner.weigh(own, before, trust[k])
        total, weights = Variable(weight * own), Variable(weight * 1.0)
        for link, sender in node.links():
            heard = walk.hear(node, link, sender, messages[sender], own).copy()
            weight, link_trust[link] = combiner.weigh(heard, before, link_trust[link])
            total.value, weights.value = total.value + weight * heard, weights.value + weight
        mean = np.where(weights.value == 0, own, total.value * (1 / weights.value))
        node.belief = node.rule.pool(node.belief, mean, walk.rng)


class Receive(Phase):
    """On a ring, take over what the node before sent."""

    hears = "token"
    remembers = ("token",)

    def begin(self, walk: Walk) -> None:
        last = Node(walk, walk.plan.nodes - 1)
        walk.single("token").value = last.rule.message(last.belief)

    def perform(self, node: Node) -> None:
        walk, k = node.walk, node.index
        own = node.rule.message(node.belief)
        heard = walk.hear(node, k, walk.plan.wiring.senders[k], walk.single("token").value, own)
        node.belief = node.rule.pool(node.belief, heard, walk.rng)


class PassOn(Phase):
    posts = "token"

    def perform(self, node: Node) -> None:
        node.walk.single("token").value = node.rule.message(node.belief)


class Swap(Phase):
    """Trade whole beliefs with a neighbour chosen at random. Who hears nothing keeps its own."""

    hears = "belief"

    @staticmethod
    def choice(walk: Walk, k: Any) -> Any:
        """The link to node k's partner. Each node draws once a step, in order."""
        starts = walk.plan.wiring.starts
        return starts[k] + (walk.choices.random() * (starts[k + 1] - starts[k])).astype(int)

    def perform(self, node: Node) -> None:
        walk, wiring, k = node.walk, node.walk.plan.wiring, node.index
        assert wiring.reverse
        beliefs, chosen = walk.beliefs, self.choice(walk, k)
        numbers = count_numbers(node.rule.handed_over(beliefs[k]))
        for link, other in node.links():
            swapping = (link == chosen) & walk.is_up(k)
            takes = walk.send_packet(link, other, k, numbers, swapping)
            gives = walk.send_packet(wiring.reverse[link], k, other, numbers, swapping)
            for _ in when(swapping):
                mine = tree_map(np.copy, beliefs[k])
                beliefs[k] = choose(takes, beliefs[other], mine)
                beliefs[other] = choose(gives, mine, beliefs[other])

"""The operations of a flood. A node keeps the set of origins whose readings it has."""

import numpy as np

from fadenet.engine import Sum, Variable
from fadenet.runtime import origins
from fadenet.runtime.gathered import is_present
from fadenet.runtime.operations import NodeStep, Operation


class StartFlood(Operation):
    """Start a flood with the node's own reading."""

    def perform(self, node: NodeStep) -> None:
        executor = node.executor
        own = np.where(is_present(node.sample), origins.only(node.index, executor.plan.nodes), 0)
        executor.each_node("known")[node.index] = executor.each_node("new")[node.index] = own


class SendBundle(Operation):
    """Bundle the readings that came in the last round."""

    @property
    def posts(self) -> str:
        return "bundle"

    def perform(self, node: NodeStep) -> None:
        executor, model, numbers = node.executor, node.executor.plan.model, Sum()
        new = executor.each_node("new")[node.index]
        if model.branching:  # readings may differ in length
            for origin, offered in origins.members(new, executor.plan.nodes):
                numbers.add(offered * model.sample_numbers(origin))
        else:
            numbers.add(origins.size(new) * model.sample_numbers(0))
        executor.each_node("bundle")[node.index] = new, numbers.value


class ReceiveBundles(Operation):
    """Take in the neighbours' bundles, each a packet."""

    @property
    def hears(self) -> str:
        return "bundle"

    def perform(self, node: NodeStep) -> None:
        executor, k = node.executor, node.index
        before = executor.each_node("known")[k]
        known = Variable(before)
        for link, sender in executor.links(k):
            offered, numbers = executor.each_node("bundle")[sender]
            arrived = executor.send_packet(link, sender, k, numbers, numbers > 0)
            known.value = known.value | np.where(arrived, offered, 0)
        executor.each_node("new")[k] = known.value & ~before
        executor.each_node("known")[k] = known.value

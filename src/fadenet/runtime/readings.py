"""The operation in which a node takes in the readings of others. They travel as packets."""

from collections.abc import Iterator
from dataclasses import dataclass

from fadenet.engine import Sum, choose, loop
from fadenet.runtime import origins
from fadenet.runtime.gathered import Arrival, Gathered, is_present
from fadenet.runtime.operations import NodeStep, Operation
from fadenet.runtime.plan import Route


@dataclass
class TakeReadings(Operation):
    """Each reading comes with a weight, and the weights of a step sum to at most 1."""

    changes_state = True
    route: Route

    @property
    def hears(self) -> str | None:
        return "sample" if self.route.stage.pattern == "neighbours" else None

    @property
    def reads(self) -> bool:
        return True

    def perform(self, node: NodeStep) -> None:
        gather = {"neighbours": self._shared, "flood": self._flooded, "centre": self._uploaded}
        node.take_in(self.route.stage.receive, gather[self.route.stage.pattern](node))

    def _shared(self, node: NodeStep) -> Gathered:
        """The neighbourhood's. A missing one's weight goes to the node's own."""
        executor, k, weights = node.executor, node.index, self.route.weights
        samples, delivered = executor.each_node("sample"), executor.scratch("delivered")
        lost, sure = Sum(), True
        for link, sender in executor.links(k):
            numbers = executor.plan.model.sample_numbers(sender)
            arrived = executor.send_packet(link, sender, k, numbers, is_present(samples[sender]))
            if arrived is not True:
                delivered[sender], sure = arrived, False
                lost.add(choose(arrived, 0.0, weights[link]))
        own_weight = self.route.own_weights[k] + lost.value

        def arrivals() -> Iterator[Arrival]:
            yield Arrival(k, samples[k], own_weight, node.algorithm)
            for link, sender in executor.links(k):
                sample = samples[sender]._replace(present=True if sure else delivered[sender])
                yield Arrival(sender, sample, weights[link], node.algorithm)

        return Gathered(executor, arrivals)

    def _flooded(self, node: NodeStep) -> Gathered:
        """Those that the flood has brought, each with the settings of its origin."""
        executor, count = node.executor, node.executor.plan.nodes

        def arrivals() -> Iterator[Arrival]:
            for origin, known in origins.members(executor.each_node("known")[node.index], count):
                sample = executor.each_node("sample")[origin]._replace(present=known)
                yield Arrival(origin, sample, 1 / count, executor.algorithm(origin))

        return Gathered(executor, arrivals)

    def _uploaded(self, node: NodeStep) -> Gathered:
        """Every node's, likewise. Link k leads from node k to the centre."""
        executor, count = node.executor, node.executor.plan.nodes
        samples = executor.each_node("sample")
        delivered = executor.scratch("delivered") if executor.plan.channel.stages else None
        for k in loop(0, count):
            numbers = executor.plan.model.sample_numbers(k)
            arrived = executor.send_packet(k, k, k, numbers, is_present(samples[k]))
            if delivered:
                delivered[k] = arrived

        def arrivals() -> Iterator[Arrival]:
            for origin in loop(0, count):
                sample = samples[origin]
                sample = sample._replace(present=delivered[origin]) if delivered else sample
                yield Arrival(origin, sample, 1 / count, executor.algorithm(origin))

        return Gathered(executor, arrivals)

"""The operation in which a node takes in the readings of others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fadenet.engine import Sum, choose, loop, when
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
        executor, k, route, model = node.executor, node.index, self.route, node.executor.plan.model
        samples, delivered = executor.each_node("sample"), executor.scratch("delivered")
        rows, lost, sure = executor.scratch("rows heard"), Sum(), True
        for link, sender in executor.links(k):
            for _ in when(executor.uses(route, link)):
                sample = samples[sender]
                if route.stage.analogue:
                    row, sent = model.as_row(sample), is_present(sample)
                    rows[sender], arrived = executor.send(route, link, sender, k, row, sent)
                else:
                    numbers = model.sample_numbers(sender)
                    arrived = executor.send_packet(link, sender, k, numbers, is_present(sample))
                if arrived is not True:
                    delivered[sender], sure = arrived, False
                    lost.add(choose(arrived, 0.0, route.weights[executor.link_row(link)]))
        own_weight = route.own_weights[executor.node_row(k)] + lost.value

        def heard(sender: int) -> Any:
            sample = samples[sender]._replace(present=True if sure else delivered[sender])
            return model.with_row(sample, *rows[sender]) if route.stage.analogue else sample

        def arrivals() -> Iterator[Arrival]:
            yield Arrival(k, samples[k], own_weight, node.algorithm)
            for link, sender in executor.links(k):
                for _ in when(executor.uses(route, link)):
                    weight = route.weights[executor.link_row(link)]
                    yield Arrival(sender, heard(sender), weight, node.algorithm)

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

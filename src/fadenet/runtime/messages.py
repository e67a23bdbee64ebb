"""The operations in which an algorithm's messages travel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.engine import choose, tree_map, when
from fadenet.engine.flattening import as_tree, as_vector
from fadenet.engine.random import fixed_generator
from fadenet.runtime.operations import NodeStep, Operation
from fadenet.runtime.plan import Route
from fadenet.strategies.inbox import Delivery, Heard, Inbox

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor


class Coded(NamedTuple):
    """What a node posts in an exchange that has a codec."""

    code: np.ndarray
    sent: bool


def message_of(node: NodeStep, route: Route) -> Any:
    return node.call(route.stage.send, node.state)


def first_posted(node: NodeStep, route: Route) -> Any:
    """A value of the shape that this exchange puts on its links, from the starting state."""
    message = message_of(node, route)
    if route.codec is None:
        return message
    codec, vector = route.codec.at(node.index), as_vector(message)
    code, _ = codec.encode(vector, codec.start(vector), fixed_generator())
    return Coded(tree_map(np.zeros_like, code), True)


@dataclass
class _OnRoute(Operation):
    route: Route


@dataclass
class _Receiving(_OnRoute):
    changes_state = True

    @property
    def hears(self) -> str:
        return self.route.name

    @property
    def reads(self) -> bool:
        return bool(self.route.stage.receive.reads)

    def received(self, node: NodeStep, inbox: Inbox) -> Any:
        """The node's state after the algorithm's `receive`."""
        readings = node.own_readings() if self.reads else None
        state = node.advance(self.route.stage.receive, node.state, inbox=inbox, readings=readings)
        if not inbox.was_read:  # the messages were sent all the same
            inbox.total()
        return state


def _from_one(own: Any, heard: Heard) -> Inbox:
    delivery = Delivery(heard, 0, 0, 0.5)
    return Inbox(lambda: own, 1 - heard.weight, 0.5, lambda: iter([delivery]))


@dataclass
class Send(_OnRoute):
    """Leave a message for the neighbours."""

    @property
    def posts(self) -> str:
        return self.route.name

    def begin(self, executor: "Executor") -> None:
        if self.route.codec is None:
            return
        for k in executor.nodes():
            vector = as_vector(message_of(NodeStep(executor, k), self.route))
            executor.each_node(self._encoder)[k] = self.route.codec.at(k).start(vector)

    @property
    def _encoder(self) -> str:
        return f"{self.route.name}.encoder"

    def lasting(self) -> tuple[str, ...]:
        return (self._encoder,) if self.route.codec else ()

    def perform(self, node: NodeStep) -> None:
        node.save()
        executor, k, name = node.executor, node.index, self.route.name
        message = message_of(node, self.route)
        if self.route.codec is None:
            executor.each_node(name)[k] = message
            return
        codec, memories = self.route.codec.at(k), executor.each_node(self._encoder)
        executor.each_node(f"{name}.uncoded")[k] = message
        vector = as_vector(executor.each_node(f"{name}.uncoded")[k])
        code, memory = codec.encode(vector, memories[k], executor.rng)
        executor.each_node(f"{name}.size")[k] = 1.0 * codec.numbers(code), 1.0 * codec.bits(code)
        executor.each_node(name)[k] = Coded(code, np.logical_not(codec.silent(code)))
        memories[k] = choose(executor.is_up(k), memory, memories[k])


@dataclass
class Receive(_Receiving):
    """Take in what the neighbours have posted."""

    def _name(self, what: str) -> str:
        return f"{self.route.name}.{what}"

    def begin(self, executor: "Executor") -> None:
        stage, codec = self.route.stage, self.route.codec
        if not self.lasting():
            return
        for k in executor.nodes():
            node = NodeStep(executor, k)
            for link, sender in executor.links(k):
                if stage.memory:
                    executor.each_link(self._name("memory"))[link] = node.call(
                        stage.memory, node.state
                    )
                if codec:
                    vector = as_vector(message_of(node, self.route))
                    executor.each_link(self._name("decoder"))[link] = codec.at(sender).start(vector)

    def lasting(self) -> tuple[str, ...]:
        kept = {"memory": self.route.stage.memory, "decoder": self.route.codec}
        return tuple(self._name(what) for what in kept if kept[what])

    def _own(self, node: NodeStep) -> Any:
        name = self._name("uncoded") if self.route.codec else self.route.name
        return node.executor.each_node(name)[node.index]

    def _decoded(self, node: NodeStep, link: int, sender: int) -> tuple[Any, Any]:
        assert self.route.codec
        executor, codec = node.executor, self.route.codec.at(sender)
        code, sent = executor.each_node(self.route.name)[sender]
        size, memories = (
            executor.each_node(self._name("size"))[sender],
            executor.each_link(self._name("decoder")),
        )
        code, arrived = executor.send(self.route, link, sender, node.index, code, sent, size)
        vector, memory = codec.decode(code, memories[link])
        if (stand_in := codec.missed(memories[link])) is not None:
            vector = choose(arrived, vector, stand_in)
        vector = vector.copy()  # it may read the memory that is replaced next
        memories[link] = choose(arrived, memory, memories[link])
        return as_tree(vector, self._own(node)), arrived if stand_in is None else True

    def perform(self, node: NodeStep) -> None:
        executor, route, k = node.executor, self.route, node.index
        wiring = executor.plan.wiring

        def deliveries() -> Iterator[Delivery]:
            for link, sender in executor.links(k):
                if route.codec:
                    message, arrived = self._decoded(node, link, sender)
                else:
                    posted = executor.each_node(route.name)[sender]
                    message, arrived = executor.send(route, link, sender, k, posted)
                heard = Heard(message, arrived, route.weights[link], sender)
                yield Delivery(heard, link, link - wiring.starts[k], wiring.shares[sender])

        memory = executor.each_link(self._name("memory")) if route.stage.memory else None
        own = lambda: self._own(node), route.own_weights[k], wiring.shares[k]
        node.state = self.received(node, Inbox(*own, deliveries, wiring.most_links, memory))


@dataclass
class ReceiveToken(_Receiving):
    """Take in what the node before sent: the token, of which the whole ring has one."""

    def begin(self, executor: "Executor") -> None:
        last = NodeStep(executor, executor.plan.nodes - 1)
        executor.single(self.route.name).value = message_of(last, self.route)

    def lasting(self) -> tuple[str, ...]:
        return (self.route.name,)

    def _take(self, node: NodeStep, message: Any, arrived: bool) -> Any:
        heard = Heard(message, arrived, 1.0, node.executor.plan.wiring.senders[node.index])
        return self.received(node, _from_one(message_of(node, self.route), heard))

    def over_ideal_link(self, node: NodeStep) -> Any:
        return self._take(node, node.executor.single(self.route.name).value, True)

    def perform(self, node: NodeStep) -> None:
        executor, k = node.executor, node.index
        token, sender = executor.single(self.route.name).value, executor.plan.wiring.senders[k]
        node.state = self._take(node, *executor.send(self.route, k, sender, k, token))


@dataclass
class SendToken(_OnRoute):
    """Leave the token for the next node."""

    @property
    def posts(self) -> str:
        return self.route.name

    def perform(self, node: NodeStep) -> None:
        node.executor.single(self.route.name).value = message_of(node, self.route)


@dataclass
class Swap(_Receiving):
    """Trade messages with a neighbour chosen at random. Both then take in the other's."""

    @staticmethod
    def choice(executor: "Executor", k: int) -> int:
        """The link to node k's partner. Each node draws once a step, in order."""
        starts = executor.plan.wiring.starts
        return starts[k] + (executor.choices.random() * (starts[k + 1] - starts[k])).astype(int)

    def take(self, node: NodeStep, own: Any, message: Any, arrived: bool, sender: int) -> Any:
        return self.received(node, _from_one(own, Heard(message, arrived, 0.5, sender)))

    def perform(self, node: NodeStep) -> None:
        executor, route, k = node.executor, self.route, node.index
        reverse, chosen = executor.plan.wiring.reverse, self.choice(executor, k)
        assert reverse
        for link, other in executor.links(k):
            # In each run another link is chosen, but every link's own draws must go on alike.
            swapping, ends = (link == chosen) & executor.is_up(k), (k, other)
            sent = [message_of(NodeStep(executor, end), route) for end in ends]
            came = [
                executor.send(route, link, other, k, sent[1], swapping),
                executor.send(route, reverse[link], k, other, sent[0], swapping),
            ]
            for _ in when(swapping):
                # The first state to be stored would change a message that is a view of it.
                came[1] = tree_map(np.copy, came[1][0]), came[1][1]
                for end, own, heard, sender in zip(ends, sent, came, ends[::-1], strict=True):
                    partner = NodeStep(executor, end)
                    own = own if end is k else message_of(partner, route)
                    after = self.take(partner, own, *heard, sender)
                    partner.state = choose(swapping, after, partner.state)
                    partner.save()

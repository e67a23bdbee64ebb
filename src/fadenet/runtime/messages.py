"""The operations in which an algorithm's messages travel."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.engine import choose, tree_map, when
from fadenet.engine.flattening import as_tree, as_vector
from fadenet.runtime.operations import NodeStep, Operation
from fadenet.runtime.plan import Route
from fadenet.runtime.posting import Mail, first_posted, message_of, told
from fadenet.strategies.inbox import Delivery, Heard, Inbox

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor


@dataclass
class _OnRoute(Operation):
    route: Route

    def _of_codec(self) -> tuple[str, ...]:
        """The names of its memories."""
        ends = ("encoder", "decoder") if self.route.codec else ()
        return tuple(f"{self.route.name}.{end}" for end in ends)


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
            inbox.sum()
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
        Mail(executor, self.route).begin()

    def lasting(self) -> tuple[str, ...]:
        return self._of_codec()

    def perform(self, node: NodeStep) -> None:
        node.save()
        posts = node.executor.each_node(self.route.name)
        Mail(node.executor, self.route).post(node, functools.partial(posts.__setitem__, node.index))


@dataclass
class Receive(_Receiving):
    """Take in what the neighbours have posted."""

    def begin(self, executor: "Executor") -> None:
        for name in self.lasting():
            for k in executor.nodes():
                node = NodeStep(executor, k)
                for link, _ in executor.links(k):
                    executor.each_link(name)[link] = node.call(self.route.stage.memory, node.state)

    def lasting(self) -> tuple[str, ...]:
        return (f"{self.route.name}.memory",) if self.route.stage.memory else ()

    def _through_the_air(self, executor: "Executor", total: Any) -> Any:
        noise = self.route.shared_noise
        if noise is None or "noise" not in executor.plan.channel.stages:
            return total
        return as_tree(noise.at(0).distort(as_vector(total), executor.rng), total)

    def _inbox(self, node: NodeStep) -> Inbox:
        executor, route, k = node.executor, self.route, node.index
        wiring, mail = executor.plan.wiring, Mail(executor, route)
        own = functools.partial(mail.own, k)

        def deliveries() -> Iterator[Delivery]:
            for link, sender in executor.links(k):
                for _ in when(executor.uses(route, link)):
                    posted = executor.each_node(route.name)[sender]
                    message, arrived = mail.deliver(link, sender, k, posted, own)
                    heard = Heard(message, arrived, route.weights[executor.link_row(link)], sender)
                    share = route.shares[executor.node_row(sender)]
                    yield Delivery(heard, link, link - wiring.starts[k], share)

        return Inbox(
            own,
            route.own_weights[executor.node_row(k)],
            route.shares[executor.node_row(k)],
            deliveries,
            wiring.most_links,
            executor.each_link(f"{route.name}.memory") if route.stage.memory else None,
            functools.partial(self._through_the_air, executor) if route.summed else None,
        )

    def perform(self, node: NodeStep) -> None:
        if self.route.server is None:
            node.state = self.received(node, self._inbox(node))
            return
        node.save()
        for _ in when(node.index == self.route.server[0]):
            server = NodeStep(node.executor, node.index)
            server.state = self.received(server, self._inbox(server))
            server.save()
        node.reload()


@dataclass
class ReceiveToken(_Receiving):
    """Take in what the node before sent: the token, of which the whole ring has one."""

    def begin(self, executor: "Executor") -> None:
        last, route = NodeStep(executor, executor.plan.nodes - 1), self.route
        mail, first = Mail(executor, route), message_of(last, route)
        mail.begin()
        posted = first_posted(last, route) if route.codec else told(last, route, first)
        executor.single(route.name).value = posted
        if route.codec:
            executor.single(mail.name("plain")).value = first

    def lasting(self) -> tuple[str, ...]:
        plain = (f"{self.route.name}.plain",) if self.route.codec else ()
        return self.route.name, *self._of_codec(), *plain

    def _take(self, node: NodeStep, message: Any, arrived: bool) -> Any:
        heard = Heard(message, arrived, 1.0, node.executor.plan.wiring.senders[node.index])
        return self.received(node, _from_one(message_of(node, self.route), heard))

    def over_ideal_link(self, node: NodeStep) -> Any:
        name = f"{self.route.name}.plain" if self.route.codec else self.route.name
        return self._take(node, node.executor.single(name).value, True)

    def perform(self, node: NodeStep) -> None:
        executor, route, k = node.executor, self.route, node.index
        token, sender = executor.single(route.name).value, executor.plan.wiring.senders[k]
        own = functools.partial(message_of, node, route)
        node.state = self._take(node, *Mail(executor, route).deliver(k, sender, k, token, own))


@dataclass
class SendToken(_OnRoute):
    """Leave the token for the next node."""

    @property
    def posts(self) -> str:
        return self.route.name

    def perform(self, node: NodeStep) -> None:
        executor, mail = node.executor, Mail(node.executor, self.route)
        mail.post(node, functools.partial(setattr, executor.single(self.route.name), "value"))
        if self.route.codec:
            executor.single(mail.name("plain")).value = message_of(node, self.route)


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
            pair = [NodeStep(executor, end) for end in ends]
            owns = [message_of(end, route) for end in pair]
            sent = [told(end, route, own) for end, own in zip(pair, owns, strict=True)]
            came = [
                executor.send(route, link, other, k, sent[1], swapping),
                executor.send(route, reverse[link], k, other, sent[0], swapping),
            ]
            for _ in when(swapping):
                # The first state to be stored would change a message that is a view of it.
                came[1] = tree_map(np.copy, came[1][0]), came[1][1]
                for end, own, heard, sender in zip(ends, owns, came, ends[::-1], strict=True):
                    partner = NodeStep(executor, end)
                    own = own if end is k else message_of(partner, route)
                    after = self.take(partner, own, *heard, sender)
                    partner.state = choose(swapping, after, partner.state)
                    partner.save()

"""A message's way from its sender's state to its receiver's inbox: lies, silence and codecs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.engine import choose, tree_map
from fadenet.engine.flattening import as_tree, as_vector
from fadenet.engine.random import fixed_generator
from fadenet.links import Sparse
from fadenet.runtime.lying import falsified
from fadenet.runtime.operations import NodeStep
from fadenet.runtime.plan import Route

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor


class Coded(NamedTuple):
    """What a node posts in an exchange that has a codec, or in which it may stay silent."""

    code: Any
    sent: bool


def message_of(node: NodeStep, route: Route) -> Any:
    return node.call(route.stage.send, node.state)


def told(node: NodeStep, route: Route, message: Any) -> Any:
    """The node's message, or what it sends in its place if it is an attacker."""

    def tell(lie: Callable[[np.ndarray], np.ndarray]) -> Any:
        return node.algorithm.false_message(
            lambda state: node.call(route.stage.send, state), node.state, lie
        )

    return falsified(node.executor, node.index, "estimates", message, tell)


def first_posted(node: NodeStep, route: Route) -> Any:
    """A value of the shape that this exchange puts on its links, from the starting state."""
    message = message_of(node, route)
    if route.codec is None:
        return Coded(message, False) if route.stage.speaks else message
    codec, vector = route.codec.at(node.index), as_vector(message)
    code, _ = codec.encode(vector, codec.start(vector), fixed_generator())
    return Coded(tree_map(np.zeros_like, code), False)


class Mail:
    """The messages of one route, with what their senders and receivers remember of them."""

    def __init__(self, executor: "Executor", route: Route) -> None:
        self._executor, self._route = executor, route
        attackers = executor.plan.attackers
        lying = bool(attackers and attackers.on("estimates"))
        self.as_sent = not (lying or route.codec or route.stage.speaks)  # what is posted is plain

    def name(self, what: str) -> str:
        return f"{self._route.name}.{what}"

    def begin(self) -> None:
        """Set up the codec's memories. Each end starts from its own first message."""
        executor, codec = self._executor, self._route.codec
        if codec is None:
            return
        for k in executor.nodes():
            vector = as_vector(message_of(NodeStep(executor, k), self._route))
            executor.each_node(self.name("encoder"))[k] = codec.at(k).start(vector)
            for link, sender in executor.links(k):
                executor.each_link(self.name("decoder"))[link] = codec.at(sender).start(vector)

    def own(self, node: int) -> Any:
        """The message that a node has posted, as it counts it itself."""
        return self._executor.each_node(self._route.name if self.as_sent else self.name("own"))[
            node
        ]

    def post(self, node: NodeStep, put: Callable[[Any], None]) -> None:
        """Hand `put` what the node sends now."""
        executor, route, k = self._executor, self._route, node.index
        if self.as_sent:
            put(message_of(node, route))
            return
        owns = executor.each_node(self.name("own"))
        owns[k] = message_of(node, route)
        message = told(node, route, owns[k])
        speaks = node.call(route.stage.speaks, node.state) if route.stage.speaks else True
        if route.codec is None:
            put(Coded(message, speaks) if route.stage.speaks else message)
            return
        codec, memories = route.codec.at(k), executor.each_node(self.name("encoder"))
        code, memory = codec.encode(as_vector(message), memories[k], executor.rng)
        put(Coded(code, speaks & np.logical_not(codec.silent(code))))
        memories[k] = choose(speaks & executor.is_up(k), memory, memories[k])
        if route.codec.part.overrides("own"):
            owns[k] = as_tree(codec.own(as_vector(owns[k]), memories[k]), owns[k])

    def deliver(
        self, link: int, sender: int, receiver: int, posted: Any, own: Callable[[], Any]
    ) -> tuple[Any, bool]:
        """The message that the receiver makes of what was posted, and whether there is one."""
        executor, route, ends = self._executor, self._route, (link, sender, receiver)
        code, sent = posted if isinstance(posted, Coded) else (posted, True)
        if route.codec is None:
            return executor.send(route, *ends, code, sent)
        codec, memories = route.codec.at(sender), executor.each_link(self.name("decoder"))
        size = 1.0 * codec.numbers(code), 1.0 * codec.bits(code)
        code, arrived = executor.send(route, *ends, code, sent, size)
        vector, memory = codec.decode(code, memories[link])
        if isinstance(vector, Sparse):
            vector = np.where(vector.chosen, vector.values, as_vector(own()))
        if (stand_in := codec.missed(memories[link])) is not None:
            vector = choose(arrived, vector, stand_in)
        vector = vector.copy()  # it may read the memory that is replaced next
        memories[link] = choose(arrived, memory, memories[link])
        return as_tree(vector, own()), arrived if stand_in is None else True

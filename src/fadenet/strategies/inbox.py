"""What a node is given in an exchange, and the ways to make one value of it."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fadenet.engine import Service, State, Sum, Variable, choose, loop, tree_map
from fadenet.errors import InputError

Message = TypeVar("Message")
Total = TypeVar("Total")


class Heard(NamedTuple):
    """What came over one link."""

    message: Any
    arrived: bool
    weight: float  # that this node gives the sender
    sender: int  # its number


class Delivery(NamedTuple):
    """What came over a link, as the executor hands it in. A lost message may hold anything."""

    heard: Heard
    link: int
    slot: int  # the link's place among the node's own
    share: float  # 1 over the number of nodes that hear the sender, with itself


def _plus(total: Message, weight: float, message: Message) -> Message:
    return tree_map(lambda t, m: t + weight * m, total, message)


class Inbox(Service, Generic[Message]):
    """The messages of one exchange at one node. They cross their links as it is read, so once.

    `deliveries` starts a loop over the links. `memory` has a row for each, if the exchange keeps
    any. A node has at most `most` of them. None stands for exactly one, and no loop. With `air`,
    the messages add up on their way, and that gives their sum as it is heard.
    """

    def __init__(
        self,
        own: Callable[[], Message],
        own_weight: float,
        own_share: float,
        deliveries: Callable[[], Iterator[Delivery]],
        most: int | None = None,
        memory: State | None = None,
        air: Callable[[Message], Message] | None = None,
    ) -> None:
        self._own, self._own_weight, self._own_share = own, own_weight, own_share
        self._deliveries, self._most, self._memory = deliveries, most, memory
        self._squares: tuple[float, float] | None = None
        self._air, self.was_read = air, False

    @property
    def own(self) -> Message:
        """The message that this node sent, as it was before any codec or link."""
        return self._own()

    def _read(self, summing: bool = False) -> Iterator[Delivery]:
        if self._air and not summing:
            raise InputError("over the air, only the sum is heard; use inbox.sum()")
        if self.was_read:
            raise InputError("an inbox can be read once; take its stack() to use it twice")
        self.was_read = True
        return self._deliveries()

    def mean(self, align: Callable[[Message, Message], Message] | None = None) -> Message:
        """The weighted mean with the node's own message, which also gets a lost one's weight.

        `align(message, own)` first makes each fit to average, as angles may need.
        """
        own = self.own
        total = Variable(tree_map(lambda m: self._own_weight * m, own))
        lost, squares, lost_squares, sure = Sum(), Sum(), Sum(), True
        for (message, arrived, weight, _), *_ in self._read():
            before, message = total.value, align(message, own) if align else message
            total.value = choose(arrived, _plus(before, weight, message), before)
            lost.add(choose(arrived, 0.0, weight))
            squares.add(weight * weight)
            lost_squares.add(choose(arrived, 0.0, weight * weight))
            sure &= arrived is True
        found = (self._own_weight + lost.value) ** 2 + squares.value - lost_squares.value
        self._squares = found, self._own_weight**2 + squares.value
        if sure:
            return total.value
        # A message may hold an infinity, which a weight of 0 would turn into NaN.
        return choose(lost.value != 0, _plus(total.value, lost.value, self.own), total.value)

    def squared_weights(self) -> tuple[float, float]:
        """After `mean`: the sum of its squared weights, and what that is with nothing lost."""
        if self._squares is None:
            raise InputError("squared_weights are those of a mean, so take that first")
        return self._squares

    def total(self) -> Message:
        """The sum of the shares that arrived, when each node splits its message evenly.

        It has one share for each node that hears it, and one for itself, as in push-sum.
        """
        total = Variable(tree_map(lambda m: self._own_share * m, self.own))
        for heard, *_, share in self._read():
            before = total.value
            total.value = choose(heard.arrived, _plus(before, share, heard.message), before)
        return total.value

    def sum(self) -> tuple[Message, float]:
        """The plain sum of the messages that arrived, without the own, and how many those are."""
        total, count = Variable(tree_map(np.zeros_like, self.own)), Sum()
        for heard, *_ in self._read(summing=True):
            before = total.value
            total.value = choose(heard.arrived, _plus(before, 1.0, heard.message), before)
            count.add(choose(heard.arrived, 1.0, 0.0))
        return self._air(total.value) if self._air else total.value, count.value

    def stack(
        self, align: Callable[[Message, Message], Message] | None = None
    ) -> tuple[Message, np.ndarray]:
        """All messages along a new first axis, with the node's own first, and which arrived.

        The axis is as long as the largest neighbourhood. Where nothing came, it holds the own.
        """
        length = 2 if self._most is None else 1 + self._most
        rows, own = State(length), self.own
        for slot in loop(0, length):
            rows[slot] = own, slot == 0
        for (message, arrived, *_), _, slot, _ in self._read():
            message = align(message, own) if align else message
            rows[1 + slot] = choose(arrived, message, own), arrived
        return rows.stacked()

    def fold(self, step: Callable[..., Any], first: Total) -> Total:
        """`step(total, heard)` for each link in turn, with the own message for a lost one.

        In an exchange with `memory`, it is `step(total, heard, memory)`, and returns both.
        """
        total, own = Variable(first), self.own
        for heard, link, *_ in self._read():
            heard = heard._replace(message=choose(heard.arrived, heard.message, own))
            if self._memory is None:
                total.value = step(total.value, heard)
            else:
                total.value, self._memory[link] = step(total.value, heard, self._memory[link])
        return total.value

    def heard(self) -> Heard:
        """The one message from the node before or from a partner, or the own if it was lost."""
        if self._most is not None:
            raise InputError("a node has several neighbours; use mean, total, stack or fold")
        ((heard, *_),) = self._read()
        return heard._replace(message=choose(heard.arrived, heard.message, self.own))

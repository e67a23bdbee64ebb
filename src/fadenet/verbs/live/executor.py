"""The executor of a single node, to which all other nodes are rows in its inboxes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.engine import Accumulator, State, loop, when
from fadenet.engine.array import unwrap
from fadenet.engine.scalar import cast
from fadenet.engine.trace import current
from fadenet.links import OpenChannel
from fadenet.links.codec import Code
from fadenet.runtime import Executor, Plan
from fadenet.runtime.executor import Driver
from fadenet.runtime.messages import Swap
from fadenet.runtime.operations import NodeStep
from fadenet.runtime.posting import message_of, told
from fadenet.verbs.live.slots import DIRECT, LOST, BundleSlot, MessageSlot, Port, SampleSlot


def _slot(plan: Plan, name: str, port: Port) -> MessageSlot:
    if name == "sample":
        return SampleSlot(port, plan.model)
    return BundleSlot(port) if name == "bundle" else MessageSlot(port)


class _OneRow(State):
    """A `State` by node that keeps this node's row alone, whichever is asked for."""

    def __init__(self) -> None:
        super().__init__(1)

    def __getitem__(self, row: int) -> Any:
        return super().__getitem__(0)

    def store(self, row: int, tree: Any, unchanged: Any = None) -> None:
        super().store(0, tree, unchanged)


class _LinkRows(State):
    """A `State` by link that keeps rows only for the links which this node hears."""

    def __init__(self, executor: "NodeExecutor") -> None:
        super().__init__(executor.plan.channel.count)
        self._executor = executor

    def __getitem__(self, link: int) -> Any:
        return super().__getitem__(link - self._executor.first_link)

    def __setitem__(self, link: int, tree: Any) -> None:
        super().__setitem__(link - self._executor.first_link, tree)


class _Shared:
    """A slot, as operations use a `State` by node or, for the ring's token, a `Variable`."""

    def __init__(self, executor: "NodeExecutor", slot: MessageSlot, by_origin: bool) -> None:
        self._executor, self.slot, self._by_origin = executor, slot, by_origin

    def __getitem__(self, node: int) -> Any:
        if node is self._executor.index:
            return self.slot.own.value
        return self.slot.received(node) if self._by_origin else self.over(self._executor.link)

    def __setitem__(self, node: int, tree: Any) -> None:
        self.slot.put(tree)

    def over(self, link: int) -> Any:
        """What came over a link. The channel's next transmission is of this."""
        row = link - self._executor.first_link
        self._executor.reception.heard = self.slot.port.heard[row]
        return self.slot.received(row)

    def regions(self) -> Any:
        return self.slot.own.regions()

    @property
    def value(self) -> Any:
        return self.over(self._executor.first_link)

    @value.setter
    def value(self, tree: Any) -> None:
        self.slot.put(tree)


class _Reception(OpenChannel):
    """The node's own links. A message must really have come, and then pass their stages."""

    def __init__(self, executor: "NodeExecutor") -> None:
        super().__init__(executor.plan.channel)
        self._executor, self.counts = executor, State(executor.plan.channel.count)
        self.heard: Any = None

    def begin(self, exchanges: dict[str, tuple[Code, int]]) -> None:
        super().begin(exchanges)
        for row in loop(0, self._executor.plan.channel.count):
            self.counts[row] = np.zeros(2)

    def lasting(self) -> dict[str, Any]:
        return super().lasting() | {"deliveries": self.counts}

    def transmit(
        self, link: int, value: Code | None = None, open: bool = True, use: Any = None
    ) -> Any:
        row = link - self._executor.first_link
        signal = super().transmit(row, value, (self.heard != LOST) & open, use)
        due = ((self.heard == LOST) | signal.sent) & open
        delivered = due & signal.arrived & (self.heard == DIRECT)
        self.counts[row] = self.counts[row] + np.where(np.stack([due, delivered]), 1.0, 0.0)
        return signal


class NodeExecutor(Executor):
    """Its plan's channel has only the node's own links, and so does all its state."""

    def __init__(self, plan: Plan, driver: Driver, ports: dict[str, Port]) -> None:
        super().__init__(plan, driver)
        self.states = _OneRow()
        self.channel = self.reception = _Reception(self)
        self.index: Any = None
        self.first_link: Any = None
        self.link: Any = None  # that an operation is at
        for name, port in ports.items():
            by_origin = name == "sample" and "bundle" in ports
            self._named[name] = _Shared(self, _slot(plan, name, port), by_origin)

    def enter(self, index: int, step: int) -> None:
        self.index, self.now, self.first_link = index, step, self.plan.wiring.starts[index]

    def nodes(self, centre: bool = False) -> Iterator[int]:
        yield self.index

    def links(self, node: int) -> Iterator[tuple[int, int]]:
        for link, sender in super().links(node):
            self.link = link
            yield link, sender

    def each_node(self, name: str) -> State:
        return self._named.setdefault(name, _OneRow())

    def each_link(self, name: str) -> State:
        return self._named.setdefault(name, _LinkRows(self))

    def spend(self, link: int, sent: bool, numbers: float, bits: float | None = None) -> None: ...

    def begin(self) -> None:
        # For its links and particles, node k draws as run k would, and so unlike any other node.
        with current().setting("run", cast(unwrap(self.index), np.uint64)):
            super().begin()
        self.choices.start()  # these are the same at all nodes
        if self.health:
            self.health.begin()

    def catch_up(self, missed: int) -> None:
        """Bring the draws that all nodes share to the start of this step."""
        for step in loop(self.now - missed, self.now + 1) if self.health else ():
            assert self.health
            self.health.advance(step)
        for _ in loop(0, missed * self.plan.nodes) if "belief" in self._named else ():
            self.choices.random()

    def _offer(self, swap: Swap) -> None:
        node = NodeStep(self, self.index)
        self._named[swap.hears].slot.put(told(node, swap.route, message_of(node, swap.route)))

    def plan_swaps(self, swap: Swap, swaps: Accumulator) -> None:
        """Tell for each link whether this node chose it, and whether its other end did."""
        wiring = self.plan.wiring
        assert wiring.reverse
        for k in loop(0, self.plan.nodes):
            link = swap.choice(self, k)
            for _ in when((link < wiring.starts[k + 1]) & self.is_up(k)):
                for _ in when(k == self.index):
                    swaps.add(link - self.first_link, 1.0, 0.0)
                for _ in when(wiring.senders[link] == self.index):
                    swaps.add(wiring.reverse[link] - self.first_link, 0.0, 1.0)
        self._offer(swap)

    def take_swap(self, swap: Swap, row: int) -> None:
        """This node's half of a swap."""
        node, link = NodeStep(self, self.index), self.first_link + row
        sender, posted = self.plan.wiring.senders[link], self._named[swap.hears].over(link)
        heard = self.send(swap.route, link, sender, self.index, posted)
        node.state = swap.take(node, message_of(node, swap.route), *heard, sender)
        node.save()
        self._offer(swap)

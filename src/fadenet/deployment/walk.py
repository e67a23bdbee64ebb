"""The walk of a single node, to which all other nodes are rows in its inboxes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.deployment.posts import DIRECT, LOST, BundlePost, Port, Post, ValuesPost
from fadenet.engine import State, Totals, loop, pick, when
from fadenet.engine.array import unwrap
from fadenet.engine.scalar import cast
from fadenet.engine.trace import current
from fadenet.links import OpenChannel
from fadenet.rules.particle import Particle
from fadenet.strategies import Plan, Walk
from fadenet.strategies.exchange import Swap
from fadenet.strategies.walk import Driver


def post_type(plan: Plan, name: str) -> type[Post]:
    if name == "sample" and plan.rule.bayesian:
        return ValuesPost
    return BundlePost if name == "bundle" else Post


def swapped(rule: Any, belief: Any) -> Any:
    """What a node hands over in a swap. A cloud of particles would not fit in a datagram."""
    return rule.message(belief) if isinstance(rule, Particle) else belief


class _OneRow(State):
    def __init__(self) -> None:
        super().__init__(1)

    def __getitem__(self, row: Any) -> Any:
        return super().__getitem__(0)

    def __setitem__(self, row: Any, tree: Any) -> None:
        super().__setitem__(0, tree)


class _LinkRows(State):
    def __init__(self, walk: "NodeWalk") -> None:
        super().__init__(walk.plan.channel.count)
        self._walk = walk

    def __getitem__(self, link: Any) -> Any:
        return super().__getitem__(link - self._walk.first_link)

    def __setitem__(self, link: Any, tree: Any) -> None:
        super().__setitem__(link - self._walk.first_link, tree)


class _Shared:
    """A post, as phases use a `State` by node or, for the ring's token, a `Variable`."""

    def __init__(self, walk: "NodeWalk", post: Post, by_origin: bool) -> None:
        self._walk, self.post, self._by_origin = walk, post, by_origin

    def __getitem__(self, node: Any) -> Any:
        if node is self._walk.index:
            return self.post.own.value
        return self.post.received(node) if self._by_origin else self.over(self._walk.link)

    def __setitem__(self, node: Any, tree: Any) -> None:
        self.post.put(tree)

    def over(self, link: Any) -> Any:
        """What came over a link. The channel's next transmission is of this."""
        row = link - self._walk.first_link
        self._walk.reception.heard = self.post.port.heard[row]
        return self.post.received(row)

    def regions(self) -> Any:
        return self.post.own.regions()

    @property
    def value(self) -> Any:
        return self.over(self._walk.first_link)

    @value.setter
    def value(self, tree: Any) -> None:
        self.post.put(tree)


class _Reception(OpenChannel):
    """The node's own links. A message must really have come, and then pass their stages."""

    def __init__(self, walk: "NodeWalk") -> None:
        super().__init__(walk.plan.channel)
        self._walk, self.counts = walk, State(walk.plan.channel.count)
        self.heard: Any = None

    def begin(self, first_value: Any) -> None:
        super().begin(first_value)
        for row in loop(0, self._walk.plan.channel.count):
            self.counts[row] = np.zeros(2)

    def lasting(self) -> dict[str, Any]:
        return super().lasting() | {"deliveries": self.counts}

    def transmit(self, link: Any, value: Any = None, open: Any = True) -> Any:
        row = link - self._walk.first_link
        signal = super().transmit(row, value, (self.heard != LOST) & open)
        due = ((self.heard == LOST) | signal.sent) & open
        delivered = due & signal.arrived & (self.heard == DIRECT)
        self.counts[row] = self.counts[row] + np.where(np.stack([due, delivered]), 1.0, 0.0)
        return signal


class NodeWalk(Walk):
    """Its plan's channel has only the node's own links, and so does all its state."""

    def __init__(self, plan: Plan, driver: Driver, ports: dict[str, Port]) -> None:
        super().__init__(plan, driver)
        self.beliefs = _OneRow()
        self.channel = self.reception = _Reception(self)
        self.index: Any = None
        self.first_link: Any = None
        self.link: Any = None  # that a phase is at
        for name, port in ports.items():
            by_origin = name == "sample" and "bundle" in ports
            self._named[name] = _Shared(self, post_type(plan, name)(port), by_origin)

    def enter(self, index: Any, step: Any) -> None:
        self.index, self.now, self.first_link = index, step, self.plan.wiring.starts[index]

    def nodes(self, centre: bool = False) -> Iterator[Any]:
        yield self.index

    def links(self, node: Any) -> Iterator[tuple[Any, Any]]:
        for link, sender in super().links(node):
            self.link = link
            yield link, sender

    def each_node(self, name: str) -> State:
        return self._named.setdefault(name, _OneRow())

    def each_link(self, name: str) -> State:
        return self._named.setdefault(name, _LinkRows(self))

    @property
    def may_lose(self) -> bool:
        return True

    def spend(self, sent: Any, numbers: Any, bits: Any = None) -> None: ...

    def begin(self) -> None:
        # For its links and particles, node k draws as run k would, and so unlike any other node.
        with current().setting("run", cast(unwrap(self.index), np.uint64)):
            super().begin()
        self.choices.start()  # these are the same at all nodes
        if self.health:
            self.health.begin()

    def catch_up(self, missed: Any) -> None:
        """Bring the draws that all nodes share to the start of this step."""
        for step in loop(self.now - missed, self.now + 1) if self.health else ():
            assert self.health
            self.health.advance(step)
        for _ in loop(0, missed * self.plan.nodes) if "belief" in self._named else ():
            self.choices.random()

    def _offer(self) -> None:
        rule = pick(self.plan.rule, self.index)
        self._named["belief"].post.put(swapped(rule, self.beliefs[self.index]))

    def plan_swaps(self, swaps: Totals) -> None:
        """Tell for each link whether this node chose it, and whether its other end did."""
        wiring = self.plan.wiring
        assert wiring.reverse
        for k in loop(0, self.plan.nodes):
            link = Swap.choice(self, k)
            for _ in when((link < wiring.starts[k + 1]) & self.is_up(k)):
                for _ in when(k == self.index):
                    swaps.add(link - self.first_link, 1.0, 0.0)
                for _ in when(wiring.senders[link] == self.index):
                    swaps.add(wiring.reverse[link] - self.first_link, 0.0, 1.0)
        self._offer()

    def take_swap(self, row: Any) -> None:
        """This node's half of a swap."""
        k, link, rule = self.index, self.first_link + row, pick(self.plan.rule, self.index)
        heard = self._named["belief"].over(link)
        for _ in when(self.send_packet(link, self.plan.wiring.senders[link], k, 0)):
            fitted = isinstance(rule, Particle)
            self.beliefs[k] = rule.pool(self.beliefs[k], heard, self.rng) if fitted else heard
        self._offer()

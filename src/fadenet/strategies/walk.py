"""One run of a plan: the nodes' state, and the walk through the schedule at each step."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fadenet.engine import (
    Branch,
    State,
    Stream,
    Sum,
    Table,
    Variable,
    choose,
    leaves,
    loop,
    pick,
    refreshed,
    tree_map,
)
from fadenet.links import OpenChannel
from fadenet.models import Turn
from fadenet.network import Health
from fadenet.strategies.plan import Plan

BITS_A_NUMBER = 64


class Driver(Protocol):
    """Where a walk gets its samples, and whom it shows its beliefs."""

    def sample(self, node: Any, step: Any) -> Any: ...

    def before(self, turn: Turn, sample: Any) -> None: ...

    def after(self, turn: Turn) -> None: ...


class Traffic(NamedTuple):
    """What the whole network sends in a step. Each use of a link is a message."""

    messages: Any
    numbers: Any
    bits: Any


def count_numbers(tree: Any) -> int:
    """How many real numbers it takes to send a tree of arrays."""
    return sum(leaf.size * (2 if leaf.dtype.kind == "c" else 1) for leaf in leaves(tree))


def as_vector(message: Any) -> Any:
    """A tree of arrays as the one vector that a link acts on."""
    if getattr(message, "ndim", None) == 1:
        return message
    return np.concatenate([np.ravel(leaf) for leaf in leaves(message)])


def as_tree(vector: Any, like: Any) -> Any:
    """The inverse of `as_vector`. What was real stays so beside what is complex."""
    if getattr(like, "ndim", None) == 1:
        return vector
    ends = itertools.accumulate(np.size(leaf) for leaf in leaves(like))

    def cut(leaf: Any) -> Any:
        part = vector[(end := next(ends)) - np.size(leaf) : end].reshape(np.shape(leaf))[()]
        return part if np.iscomplexobj(leaf) else part.real

    return tree_map(cut, like)


class Node:
    """One node during one sweep."""

    def __init__(self, walk: "Walk", index: Any) -> None:
        self.walk, self.index, self.rule = walk, index, walk.rule(index)
        self.row = 0 if walk.plan.central else index
        self.sample: Any = None
        self.kept: Any = None
        self._belief: Any = None
        self._changed = False

    @property
    def belief(self) -> Any:
        if self._belief is None:
            self._belief = self.walk.beliefs[self.row]
        return self._belief

    @belief.setter
    def belief(self, belief: Any) -> None:
        self._changed = self._changed or belief is not self._belief
        self._belief = belief

    def save(self) -> None:
        """Store the belief. The sooner that is done, the sooner its registers are free."""
        if self._changed:
            self.walk.beliefs[self.row] = self._belief
            self._belief = refreshed(self._belief, self.walk.beliefs[self.row])
            self._changed = False

    @contextlib.contextmanager
    def revising(self) -> Iterator[Variable]:
        """The belief as a variable, which a loop or a branch can change."""
        self.save()
        belief = Variable(self.walk.beliefs[self.row], in_place=True)
        yield belief
        self.belief = belief.value

    def turn(self, belief: Any) -> Turn:
        return Turn(self.index, self.walk.now, self.rule, belief)

    def links(self) -> Iterator[tuple[Any, Any]]:
        """A loop over the links that this node hears, with their senders."""
        return self.walk.links(self.index)


class Phase(Branch):
    """Something that a node does."""

    # The names of what it leaves for other nodes, and of what it reads from them.
    posts: str | None = None
    hears: str | None = None
    remembers: tuple[str, ...] = ()  # the named values that it needs again in a later step

    def begin(self, walk: "Walk") -> None:
        """Set up what the phase keeps between steps."""

    def perform(self, node: Node) -> None:
        raise NotImplementedError


@dataclass
class Sweep(Branch):
    """Each node in turn goes through the phases. With `centre`, only one does."""

    phases: tuple[Phase, ...]
    centre: bool = False


@dataclass
class Repeat(Branch):
    rounds: Table
    sweeps: tuple[Sweep, ...]


def sweeps_of(schedule: tuple[Any, ...]) -> list[Sweep]:
    """Each sweep once, in order."""
    return [x for item in schedule for x in (item.sweeps if isinstance(item, Repeat) else [item])]


class Walk:
    def __init__(self, plan: Plan, driver: Driver) -> None:
        self.plan, self.driver, self.channel = plan, driver, OpenChannel(plan.channel)
        self.beliefs = State(1 if plan.central else plan.nodes)
        self.rng, self.choices = Stream("rule"), Stream("schedule")
        self.health = Health(plan.reliability) if plan.reliability else None
        self.now: Any = None
        self._named: dict[str, Any] = {}

    def nodes(self, centre: bool = False) -> Iterator[Any]:
        """A loop over the nodes that take part."""
        return loop(0, 1 if centre else self.plan.nodes)

    def rule(self, node: Any) -> Any:
        return pick(self.plan.rule, node).guarded()

    def links(self, node: Any) -> Iterator[tuple[Any, Any]]:
        wiring = self.plan.wiring
        for link in loop(wiring.starts[node], wiring.starts[node + 1]):
            yield link, wiring.senders[link]

    def each_node(self, name: str) -> State:
        """A named value that the phases keep for each node."""
        return self._named.setdefault(name, State(self.plan.nodes))

    def each_link(self, name: str) -> State:
        return self._named.setdefault(name, State(self.plan.channel.count))

    def scratch(self, name: str) -> State:
        """A value about each node, which whoever has its turn may use and overwrite."""
        return self._named.setdefault(name, State(self.plan.nodes))

    @property
    def may_lose(self) -> bool:
        """Whether a packet can fail to arrive."""
        return bool(self.plan.channel.stages or self.health)

    def single(self, name: str) -> Variable:
        return self._named.setdefault(name, Variable(kept=True))

    def begin(self) -> None:
        plan = self.plan
        self.rng.start()
        self.choices.start()
        for k in self.nodes(plan.central):
            self.beliefs[k] = self.rule(k).start(plan.sensing.prior(), self.rng)
        rule, belief = self.rule(0), self.beliefs[0]
        first = rule.message(belief) if plan.channel.analogue else rule.estimate(belief)
        self.channel.begin(as_vector(first))
        if self.health:
            self.health.begin()
        for sweep in sweeps_of(plan.schedule):
            for phase in sweep.phases:
                phase.begin(self)

    def lasting(self) -> dict[str, Any]:
        """All that a later step needs. Saved streams and nodes hold it under these names."""
        phases = [phase for sweep in sweeps_of(self.plan.schedule) for phase in sweep.phases]
        return {
            "belief": self.beliefs,
            "rule.random": self.rng,
            "schedule.random": self.choices,
            **self.channel.lasting(),
            **(self.health.lasting() if self.health else {}),
            **{name: self._named[name] for phase in phases for name in phase.remembers},
        }

    def step(self, step: Any) -> Traffic:
        self.now = step
        self._messages, self._numbers, self._saved_bits = Sum(), Sum(), Sum()
        if self.health:
            self.health.advance(step)
        self._perform(self.plan.schedule)
        numbers = self._numbers.value
        return Traffic(
            self._messages.value, numbers, numbers * BITS_A_NUMBER - self._saved_bits.value
        )

    def _perform(self, schedule: tuple[Any, ...]) -> None:
        for item in schedule:
            if isinstance(item, Repeat):
                for _ in loop(0, item.rounds[0]):
                    self._perform(item.sweeps)
            else:
                self.sweep(item)

    def sweep(self, sweep: Sweep) -> None:
        for k in self.nodes(sweep.centre):
            node = Node(self, k)
            for phase in sweep.phases:
                phase.perform(node)
            node.save()

    def shift(self, offset: Any) -> None:
        """Move every Bayesian belief, as for another origin of the state."""
        for k in self.nodes(self.plan.central):
            rule, belief = self.rule(k), self.beliefs[k]
            self.beliefs[k] = rule.moved(belief, rule.moments(belief)[0] + offset)

    def is_up(self, node: Any) -> Any:
        return self.health.up[node] if self.health else True

    def spend(self, sent: Any, numbers: Any, bits: Any = None) -> None:
        """Count a message of so many numbers, each of so many bits, if it was sent."""
        self._messages.add(sent)
        self._numbers.add(sent * numbers)
        if bits is not None:
            self._saved_bits.add(sent * numbers * (BITS_A_NUMBER - bits))

    def send_packet(
        self, link: Any, sender: Any, receiver: Any, numbers: Any, sent: Any = True
    ) -> Any:
        """Whether it arrived."""
        sent = sent & self.is_up(sender)
        self.spend(sent, numbers)
        return self.channel.transmit(link).arrived & sent & self.is_up(receiver)

    def receive(
        self, node: Node, link: Any, sender: Any, message: Any, own: Any
    ) -> tuple[Any, Any]:
        """What the node makes of a rule's message, and whether it arrived."""
        numbers = count_numbers(message)
        if not node.rule.analogue:
            arrived = self.send_packet(link, sender, node.index, numbers)
        else:
            both_up = self.is_up(sender) & self.is_up(node.index)
            signal = self.channel.transmit(link, as_vector(message), both_up)
            bits = self.plan.channel.bits
            self.spend(signal.sent & self.is_up(sender), numbers, bits[link] if bits else None)
            message = as_tree(signal.value, message)
            arrived = signal.arrived & self.is_up(node.index)
        return node.rule.align(message, own), arrived

    def hear(self, node: Node, link: Any, sender: Any, message: Any, own: Any) -> Any:
        """The same, with the node's own message in place of a lost one."""
        heard, arrived = self.receive(node, link, sender, message, own)
        return choose(arrived, heard, own)

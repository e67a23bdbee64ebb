"""One run of a plan: the nodes' states, and the passes over the nodes that make a step."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fadenet.engine import RandomStream, State, Sum, Variable, loop, when
from fadenet.engine.flattening import as_tree, as_vector, count_numbers
from fadenet.links import BITS_A_NUMBER, OpenChannel, Sparse, Use
from fadenet.models import NodeSnapshot
from fadenet.network import Health
from fadenet.parts.returns import require_covariance
from fadenet.runtime.operations import NodeStep, Operation, Pass
from fadenet.runtime.plan import Plan, Rounds, Route, each_once
from fadenet.runtime.posting import Coded, first_posted
from fadenet.strategies import Algorithm, Recipe

Tree = TypeVar("Tree")


class Driver(Protocol):
    """Where the executor gets its samples, and whom it shows the states."""

    def sample(self, node: int, step: int) -> Any:
        """The node's sample for this step. It is asked for once, and for the nodes in order."""

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        """Look at a state that has been moved to this step, and has not yet seen its sample."""

    def after(self, snapshot: NodeSnapshot) -> None:
        """Look at the state that a node ends the step with."""


class Traffic(NamedTuple):
    """What the whole network sends in a step. Each use of a link is a message."""

    messages: float
    numbers: float
    bits: float


class Executor:
    """Holds all that one run of an estimator remembers, and performs its steps.

    Call `begin` once, and then `step`. It is traced like any other code, so its loops over nodes
    and links become the kernel's. Operations keep what they need in it, by name.
    """

    def __init__(self, plan: Plan, driver: Driver) -> None:
        self.plan, self.driver, self.channel = plan, driver, OpenChannel(plan.channel)
        self.states = State(1 if plan.central else plan.nodes)
        self.rng, self.choices = RandomStream("rule"), RandomStream("schedule")
        self.health = Health(plan.reliability) if plan.reliability else None
        self.attack_rng = RandomStream("attack") if plan.attackers else self.rng
        self._now = self._epoch = 0
        self.round: int = 0  # within a `Repeat`
        self._named: dict[str, Any] = {}

    @property
    def now(self) -> int:
        """The number of the step."""
        return self._now

    @now.setter
    def now(self, step: int) -> None:
        self._now = step
        if self.plan.wiring.cycle:
            hold, epochs, _ = self.plan.wiring.cycle[0]
            self._epoch = step // hold % epochs

    def link_row(self, link: int) -> int:
        """Where a table that is by epoch has the link's value for this step."""
        cycle = self.plan.wiring.cycle
        return link + self._epoch * cycle[0][2] if cycle else link

    def node_row(self, node: int) -> int:
        return node + self._epoch * self.plan.nodes if self.plan.wiring.cycle else node

    def uses(self, route: Route, link: int) -> bool:
        """Whether the exchange goes over this link, in this step."""
        return route.used[self.link_row(link)] if route.used else True

    def nodes(self, centre: bool = False) -> Iterator[int]:
        """A loop over the nodes that take part."""
        return loop(0, 1 if centre else self.plan.nodes)

    def links(self, node: int) -> Iterator[tuple[int, int]]:
        """A loop over the links that a node hears, with their senders."""
        wiring = self.plan.wiring
        for link in loop(wiring.starts[node], wiring.starts[node + 1]):
            yield link, wiring.senders[link]

    def algorithm(self, node: int) -> Algorithm:
        """The algorithm, with this node's own value of each setting."""
        return self.plan.algorithm.at(node)

    def each_node(self, name: str) -> State:
        """A named value that the operations keep for each node."""
        return self._named.setdefault(name, State(self.plan.nodes))

    def each_link(self, name: str) -> State:
        """A named value that the operations keep for each link, at its receiver."""
        return self._named.setdefault(name, State(self.plan.channel.count))

    def scratch(self, name: str) -> State:
        """A value about each node, which whoever has its turn may use and overwrite."""
        return self._named.setdefault(name, State(self.plan.nodes))

    def single(self, name: str) -> Variable:
        """A named value of which the whole network has one, as a ring has its token."""
        return self._named.setdefault(name, Variable(kept=True))

    def _operations(self) -> list[Operation]:
        return [operation for x in each_once(self.plan.schedule) for operation in x.operations]

    def begin(self) -> None:
        plan = self.plan
        self.rng.start()
        self.choices.start()
        if plan.attackers:
            self.attack_rng.start()
        for k in self.nodes(plan.central):
            self.states[k] = NodeStep(self, k).call(plan.start, plan.model.prior(k))
        first, values = NodeStep(self, 0), {}
        if plan.has_covariance and not (method := plan.method.part).is_built_in():
            require_covariance(
                method.kind, first.algorithm.covariance(first.state), plan.model.size
            )
        for route in plan.routes:
            if route.stage.analogue:
                values[route.name] = self._first_value(first, route), route.depth
        self.channel.begin(values or {"": (first.algorithm.estimate(first.state), 1)})
        if self.health:
            self.health.begin()
        for operation in self._operations():
            operation.begin(self)

    def _first_value(self, node: NodeStep, route: Route) -> np.ndarray | Sparse:
        """What the links of an analogue exchange start their memories from."""
        if route.stage.of_readings:
            model = self.plan.model
            return np.zeros(
                model.width + model.regressor_count, complex if model.complex else float
            )
        posted = first_posted(node, route)
        code = posted.code if isinstance(posted, Coded) else posted
        return code if isinstance(code, Sparse) else as_vector(code)

    def lasting(self) -> dict[str, State | Variable | RandomStream]:
        """All that a later step needs. Saved streams and nodes hold it under these names."""
        names = [name for operation in self._operations() for name in operation.lasting()]
        return {
            "state": self.states,
            "rule.random": self.rng,
            "schedule.random": self.choices,
            **({"attack.random": self.attack_rng} if self.plan.attackers else {}),
            **self.channel.lasting(),
            **(self.health.lasting() if self.health else {}),
            **{name: self._named[name] for name in names if name in self._named},
        }

    def step(self, step: int) -> Traffic:
        self.now = step
        self._messages, self._numbers, self._saved_bits = Sum(), Sum(), Sum()
        self.energy = Sum()  # that the step takes, if the network says what a bit costs
        if self.health:
            self.health.advance(step)
        for item in self.plan.schedule:
            if isinstance(item, Rounds):
                self._repeat(item)
            else:
                self.perform(item)
        numbers = self._numbers.value
        return Traffic(
            self._messages.value, numbers, numbers * BITS_A_NUMBER - self._saved_bits.value
        )

    def _repeat(self, rounds: Rounds) -> None:
        for _ in when(rounds.every == 1 or (self.now + 1) % rounds.every == 0):
            for self.round in loop(0, rounds.times[0]):
                for item in rounds.items:
                    self.perform(item)
        self.round = 0

    def perform(self, item: Pass) -> None:
        for k in self.nodes(item.centre):
            node = NodeStep(self, k)
            for operation in item.operations:
                operation.perform(node)
            node.save()

    def shift(self, offset: np.ndarray) -> None:
        """Move every belief, as for another origin of the model's state."""
        for k in self.nodes(self.plan.central):
            recipe = self.algorithm(k)
            assert isinstance(recipe, Recipe)
            self.states[k] = recipe.shifted(self.states[k], offset)

    def is_up(self, node: int) -> bool:
        return self.health.up[node] if self.health else True

    def _can_send(self, link: int, sender: int) -> bool:
        present = self.plan.wiring.present
        return self.is_up(sender) & (present[self.link_row(link)] if present else True)

    def spend(self, link: int, sent: bool, numbers: float, bits: float | None = None) -> None:
        """Count a message of so many numbers and, if they are not plain, bits, if it was sent."""
        self._messages.add(sent)
        self._numbers.add(sent * numbers)
        if bits is not None:
            self._saved_bits.add(sent * (numbers * BITS_A_NUMBER - bits))
        if costs := self.plan.wiring.energy:
            bits = numbers * BITS_A_NUMBER if bits is None else bits
            self.energy.add(sent * bits * costs[self.link_row(link)])

    def send_packet(
        self,
        link: int,
        sender: int,
        receiver: int,
        numbers: float,
        sent: bool = True,
        bits: float | None = None,
        skipped: tuple[str, ...] = (),
    ) -> bool:
        """Put a message that travels whole on a link, if it is `sent`. Tells whether it arrived."""
        sent = sent & self._can_send(link, sender)
        self.spend(link, sent, numbers, bits)
        signal = self.channel.transmit(link, use=Use(epoch=self._epoch, skipped=skipped))
        return signal.arrived & sent & self.is_up(receiver)

    def send(
        self,
        route: Route,
        link: int,
        sender: int,
        receiver: int,
        message: Tree,
        sent: bool = True,
        size: tuple[float, float] | None = None,
    ) -> tuple[Tree, bool]:
        """The message as it comes out of a link, and whether it arrived.

        `size` is its numbers and bits, if a codec states them.
        """
        numbers, bits = size or (count_numbers(message), None)
        if not route.stage.analogue:
            ends = link, sender, receiver
            return message, self.send_packet(*ends, numbers, sent, bits, route.skipped)
        sent, quantised = sent & self._can_send(link, sender), self.plan.channel.bits
        if quantised and "quantiser" not in route.skipped:
            bits = numbers * quantised[link]
        use = Use(route.name, self.round if route.depth > 1 else 0, self._epoch, route.skipped)
        value = message if isinstance(message, Sparse) else as_vector(message)
        signal = self.channel.transmit(link, value, sent & self.is_up(receiver), use)
        self.spend(link, signal.sent & sent, numbers, bits)
        heard: Any = signal.value if isinstance(message, Sparse) else as_tree(signal.value, message)
        return heard, signal.arrived & self.is_up(receiver)

"""What one node does in a pass, and those operations in which it works alone."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fadenet.engine import TreeNode, Variable, refreshed
from fadenet.models import NodeSnapshot
from fadenet.parts.returns import require_like
from fadenet.rules.readings import WeightedReading
from fadenet.runtime.gathered import Arrival, Gathered, is_present
from fadenet.runtime.lying import false_sample
from fadenet.strategies import Algorithm, Call

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor
    from fadenet.runtime.messages import ReceiveToken


class NodeStep:
    """One node during one pass. Its state is loaded when first needed, and stored if it changed."""

    def __init__(self, executor: "Executor", index: int) -> None:
        self.executor, self.index, self.algorithm = executor, index, executor.algorithm(index)
        self._row = 0 if executor.plan.central else index
        self._sample: Any = None
        self._stored: Any = None
        self._state: Any = None

    @property
    def state(self) -> Any:
        if self._state is None:
            self._state = self._stored = self.executor.states[self._row]
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        self._state = state

    @property
    def sample(self) -> Any:
        if self._sample is None:
            self._sample = self.executor.each_node("sample")[self.index]
        return self._sample

    @sample.setter
    def sample(self, sample: Any) -> None:
        self._sample = sample

    def save(self) -> None:
        """Store the state. The sooner that is done, the sooner its registers are free."""
        if self._state is not self._stored:
            states = self.executor.states
            states.store(self._row, self._state, unchanged=self._stored)
            self._state = self._stored = refreshed(self._state, states[self._row])

    def reload(self) -> None:
        """Forget the state, which has been stored and may since have changed there."""
        self._state = self._stored = None

    @contextlib.contextmanager
    def revising(self) -> Iterator[Variable]:
        """The state as a variable, which a loop or a branch can change."""
        self.save()
        state = Variable(self.executor.states[self._row], in_place=True)
        yield state
        self._state, self._stored = state.value, None

    def snapshot(self, state: Any) -> NodeSnapshot:
        return NodeSnapshot(self.index, self.executor.now, self.algorithm, state)

    def call(
        self, call: Call, state: Any, algorithm: Algorithm | None = None, **offered: object
    ) -> Any:
        """One of the algorithm's methods, with the arguments that it names."""
        offered |= {"rng": self.executor.rng, "step": self.executor.now, "node": self.index}
        method = getattr(algorithm or self.algorithm, call.method)
        return method(state, **{name: offered[name] for name in call.wants})

    def advance(
        self, call: Call, state: Any, algorithm: Algorithm | None = None, **offered: object
    ) -> Any:
        """Call a method that returns a new state, and check that it is shaped like the old."""
        new = self.call(call, state, algorithm, **offered)
        require_like(f"{self.executor.plan.method.part.kind}: {call.method}", new, state, "state")
        return new

    def own_readings(self) -> Gathered:
        own = Arrival(self.index, self.sample, 1.0, self.algorithm)
        return Gathered(self.executor, lambda: iter([own]), single=True)

    def take_in(self, call: Call, readings: Gathered) -> None:
        """Call a method on all these readings together, or on each in turn, as it asks."""
        if "reading" not in call.wants:
            self.state = self.advance(call, self.state, readings=readings)
            return

        def step(state: Any, taken: WeightedReading) -> Any:
            return self.advance(
                call, state, taken.settings, reading=taken.reading, weight=taken.weight
            )

        self.state = readings.fold(step, self.state)


class Operation(TreeNode):
    """One thing that a node does in a pass. Each stage of an algorithm becomes a few of these.

    The schedule orders them by what they say of themselves here, and live nodes trade a datagram
    between one that `posts` and one that `hears` the same name.
    """

    changes_state: ClassVar[bool] = False

    @property
    def posts(self) -> str | None:
        """The name of what it leaves for other nodes."""
        return None

    @property
    def hears(self) -> str | None:
        """The name of what it reads from them."""
        return None

    @property
    def reads(self) -> bool:
        """Whether it needs the node's own sample."""
        return False

    def begin(self, executor: "Executor") -> None:
        """Set up what it keeps between steps."""

    def lasting(self) -> tuple[str, ...]:
        """The names under which the executor holds that."""
        return ()

    def perform(self, node: NodeStep) -> None:
        raise NotImplementedError


@dataclass
class Pass(TreeNode):
    """Each node in turn goes through the operations. With `centre`, only one does."""

    operations: tuple[Operation, ...]
    centre: bool = False


@dataclass
class Sense(Operation):
    """Take a sample."""

    keep: bool = False  # for later passes
    post: bool = False  # for other nodes

    @property
    def posts(self) -> str | None:
        return "sample" if self.post else None

    def perform(self, node: NodeStep) -> None:
        executor = node.executor
        sample = false_sample(
            executor, node.index, executor.driver.sample(node.index, executor.now)
        )
        if executor.health:
            sample = sample._replace(present=is_present(sample) & executor.is_up(node.index))
        node.sample = sample
        if self.keep:
            executor.each_node("sample")[node.index] = sample


@dataclass
class Forecast(Operation):
    """Have the driver judge how well the state foresaw the sample."""

    # On a ring, the state to judge is the one that this operation is about to take over.
    ring: "ReceiveToken | None" = None

    def perform(self, node: NodeStep) -> None:
        state = self.ring.over_ideal_link(node) if self.ring else node.state
        node.executor.driver.before(node.snapshot(state), node.sample)


@dataclass
class RunLocal(Operation):
    """A local stage."""

    changes_state = True
    call: Call

    @property
    def reads(self) -> bool:
        return self.call.reads

    def perform(self, node: NodeStep) -> None:
        if "motion" in self.call.wants:
            with node.revising() as state:
                for motion in node.executor.plan.model.motions(node.executor.now):
                    state.value = node.advance(self.call, state.value, motion=motion)
        elif self.call.reads:
            node.take_in(self.call, node.own_readings())
        else:
            node.state = node.advance(self.call, node.state)


class ScoreState(Operation):
    """Show the driver the state that the step ends with."""

    def perform(self, node: NodeStep) -> None:
        node.save()
        node.executor.driver.after(node.snapshot(node.state))

"""What an exported node computes: a live node's share of each pass, or a centre's whole step."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from fadenet.engine import Process, Program, RandomStream, Table, tree_map, when
from fadenet.engine.output import Output
from fadenet.links import Channel
from fadenet.models import NodeSnapshot
from fadenet.runtime import Executor, Plan
from fadenet.verbs.live.kernel import NodeRun, message_widths
from fadenet.verbs.live.slots import Port
from fadenet.verbs.replay.samples import LogReadings

# Stages beside those of a live node. A start leaves the draws that all nodes share as they are.
START, SHARE_DRAWS = -101, -100


def _links_by_node(plan: Plan, room: int) -> Channel:
    """Its tables have `room` rows for each node in turn, of which the kernel reads the first."""
    channel = plan.channel

    def by_node(leaf: object) -> object:
        if not isinstance(leaf, Table) or leaf.uniform:
            return leaf
        rows = (plan.wiring.starts.values[:-1, None] + np.arange(room)) % channel.count
        return Table(leaf.values[rows.ravel()], skip_zeros=leaf.pattern is not None)

    return Channel(room, tree_map(by_node, channel.stages), analogue=channel.analogue)


@dataclass
class NodeProgram(Program):
    """Every node runs this, with its own number in `order`.

    What the engine takes for a step is one stage, such as a pass, and has that stage's number.
    """

    plan: Plan
    order: Table  # the node, the step, and the stage's argument
    readings: LogReadings  # the node's own or, at a centre, one for each node
    ports: dict[str, Port]
    estimate: Output  # with a complex number's two parts side by side
    covariance: Output
    by_link: Output  # whether this node chose the link for a swap, and whether its other end did

    @classmethod
    def of(cls, plan: Plan) -> "NodeProgram":
        room = max(int(np.diff(plan.wiring.starts.values).max()), 1)
        widths, model = {} if plan.central else message_widths(plan), plan.model
        ports = {}
        for name, width in widths.items():
            rows = plan.nodes if name == "sample" and "bundle" in widths else room
            ports[name] = replace(Port.of(rows, width), outbox=Output(1, width))
        if not plan.central:
            plan = replace(plan.for_live_nodes(), channel=_links_by_node(plan, room))
        return cls(
            plan,
            Table([[0, 0, 0]]),
            LogReadings.blank(model, plan.nodes if plan.central else 1),
            ports,
            Output(1, model.size * (1 + model.complex)),
            Output(1, model.size**2 * plan.has_covariance),
            Output(room, 2, summing=True),
        )

    @property
    def room(self) -> int:
        """The most links that a node hears, and at least 1."""
        return self.by_link.shape[0]

    def process(self) -> Process:
        return _Centre(self) if self.plan.central else _Node(self)

    def show(self, algorithm: Any, state: Any) -> None:
        estimate = algorithm.estimate(state)
        if self.plan.model.complex:
            estimate = np.stack([estimate.real, estimate.imag], axis=-1)
        self.estimate.add(0, estimate)
        if algorithm.has_covariance:
            self.covariance.add(0, algorithm.covariance(state))


class _Node(NodeRun):
    def __init__(self, program: NodeProgram) -> None:
        super().__init__(cast(Any, program))
        self._own = program

    def begin(self) -> None: ...

    def step(self, stage: int) -> None:
        executor, (index, step, argument) = self._executor, self._own.order[0]
        executor.enter(index, step)
        shared, executor.choices = executor.choices, RandomStream("unused")
        for _ in when(stage == START):
            executor.begin()
            self._own.show(executor.algorithm(index), executor.states[index])
        executor.choices = shared
        for _ in when(stage == SHARE_DRAWS):
            shared.start()
        self._program = replace(self._program, order=cast(Table, [(index, step, stage, argument)]))
        super().step(stage)

    def after(self, snapshot: NodeSnapshot) -> None:
        self._own.show(snapshot.algorithm, snapshot.state)


class _Centre(Process):
    def __init__(self, program: NodeProgram) -> None:
        self._program, self._executor = program, Executor(program.plan, self)

    def step(self, stage: int) -> None:
        executor, (_, step, _) = self._executor, self._program.order[0]
        for _ in when(stage == START):
            executor.begin()
        for _ in when(stage == 0):
            executor.step(step)
        self._program.show(executor.algorithm(0), executor.states[0])

    def lasting(self) -> dict[str, Any]:
        return self._executor.lasting()

    def sample(self, node: int, step: int) -> Any:
        return self._program.readings.sample(self._program.plan.model, node)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None: ...

    def after(self, snapshot: NodeSnapshot) -> None: ...

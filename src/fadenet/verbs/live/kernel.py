"""One node's share of a plan, compiled once, and called a pass at a time."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from fadenet.engine import (
    Accumulator,
    Process,
    Program,
    Table,
    Target,
    loop,
    tree_map,
    when,
)
from fadenet.engine.flattening import count_numbers
from fadenet.engine.kernel import trace_module
from fadenet.engine.session import Session
from fadenet.errors import InputError
from fadenet.links import Channel
from fadenet.models import NodeSnapshot
from fadenet.rules.gaussian import pack, triangle_places
from fadenet.runtime import Executor, Plan
from fadenet.runtime.messages import Swap
from fadenet.runtime.operations import NodeStep
from fadenet.runtime.plan import each_once
from fadenet.runtime.posting import first_posted
from fadenet.verbs.live.executor import NodeExecutor
from fadenet.verbs.live.slots import Port
from fadenet.verbs.live.wire import LARGEST_PAYLOAD
from fadenet.verbs.replay.samples import LogReadings, as_reals, from_reals

# What a call can do, beside the passes, which count from 0.
_NOTHING, CATCH_UP, TAKE_SWAP, _COUNT = -1, -2, -3, -4


@dataclass
class _Probe(Program, Process):
    """Tracing it finds how many numbers each kind of message has."""

    plan: Plan
    readings: LogReadings
    widths: list[tuple[str, int]]

    def process(self) -> Process:
        return self

    def begin(self) -> None:
        plan, executor = self.plan, Executor(self.plan, cast(Any, None))
        executor.begin()
        values = {
            x.name: first_posted(NodeStep(executor, 0), x) for x in plan.routes if x.stage.send
        }
        values["sample"] = plan.model.packed(self.readings.sample(plan.model, 0))
        self.widths += [(name, count_numbers(x)) for name, x in values.items()]


def message_widths(plan: Plan) -> dict[str, int]:
    """How many real numbers each kind of message that travels has. Refuses one that is too long."""
    heard = [operation.hears for x in each_once(plan.schedule) for operation in x.operations]
    probe = _Probe(
        plan.for_live_nodes(), LogReadings.blank(plan.model, 1), [("bundle", plan.nodes)]
    )
    trace_module(probe, Target())
    known, flooded = dict(probe.widths), ["sample"] if "bundle" in heard else []
    widths = {name: known[name] for name in heard + flooded if name}
    largest_payload(widths)
    return widths


def largest_payload(widths: dict[str, int]) -> int:
    """In bytes. Raises `InputError` if a datagram cannot hold it."""
    numbers = dict(widths)
    if "bundle" in widths:
        numbers["bundle"] *= 1 + widths["sample"]
    for name, count in numbers.items():
        if 8 * count > LARGEST_PAYLOAD:
            remedies = {"bundle": "fewer nodes, or another strategy", "ping": "fewer nodes"}
            raise InputError(
                f"a {name} has up to {count:,} numbers, but a datagram holds "
                f"{LARGEST_PAYLOAD // 8:,}; use {remedies.get(name, 'a smaller state')}"
            )
    return 8 * max(numbers.values(), default=0)


def read_reports(plan: Plan, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The estimates and, of a Bayesian rule, their covariances.

    The last axis has a node's report: its estimate, and then its covariance's upper triangle.
    """
    model, count = plan.model, plan.model.size * (1 + plan.model.complex)
    estimates, triangles = reports[..., :count], reports[..., count:]
    covariances = triangles.take(triangle_places(model.size), -1) if plan.has_covariance else None
    return from_reals(estimates, model.complex), covariances


def _own_links(channel: Channel, links: range, room: int) -> Channel:
    rows = np.resize(np.array(links, int), room)

    def cut(leaf: object) -> object:
        if not isinstance(leaf, Table) or leaf.uniform:
            return leaf
        return Table(leaf.values[rows], skip_zeros=leaf.pattern is not None)

    return Channel(room, tree_map(cut, channel.stages), analogue=channel.analogue)


@dataclass
class _Share(Program):
    """One node's part of a plan. Each call does what `order` says, on what is in the `ports`."""

    plan: Plan
    order: Table  # the node, the step, what to do, and its argument
    readings: LogReadings
    ports: dict[str, Port]
    report: Accumulator
    by_link: Accumulator  # swaps or counts

    def process(self) -> Process:
        return NodeRun(self)


class NodeRun(Process):
    def __init__(self, program: _Share) -> None:
        self._program, self._executor = program, NodeExecutor(program.plan, self, program.ports)

    def begin(self) -> None:
        self._executor.enter(self._program.order[0][0], 0)
        self._executor.begin()

    def step(self, i: int) -> None:
        program, executor = self._program, self._executor
        index, step, stage, argument = program.order[0]
        executor.enter(index, step)
        for _ in when(stage == CATCH_UP):
            executor.catch_up(argument)
        for number, item in enumerate(each_once(program.plan.schedule)):
            if not isinstance(swap := item.operations[0], Swap):
                for _ in when(stage == number):
                    executor.round = argument
                    executor.perform(item)
                continue
            for _ in when(stage == number):
                executor.plan_swaps(swap, program.by_link)
            for _ in when(stage == TAKE_SWAP):
                executor.take_swap(swap, argument)
        for _ in when(stage == _COUNT):
            for row in loop(0, program.plan.channel.count):
                program.by_link.add(row, executor.reception.counts[row])

    def lasting(self) -> dict[str, Any]:
        return self._executor.lasting()

    def sample(self, node: int, step: int) -> Any:
        return self._program.readings.sample(self._program.plan.model, 0)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None: ...

    def after(self, snapshot: NodeSnapshot) -> None:
        algorithm, state = snapshot.algorithm, snapshot.state
        triangle = [pack(algorithm.covariance(state))] if algorithm.has_covariance else []
        self._program.report.add(0, *as_reals(algorithm.estimate(state)), *triangle)


class NodeKernel:
    """Its arrays are views: inputs to write before a call, and outputs to read before the next.

    Nodes with the same `room`, a number of links that is at least their own, share their code.
    """

    def __init__(
        self, plan: Plan, index: int, seed: int, widths: dict[str, int], room: int = 0
    ) -> None:
        links = range(*plan.wiring.starts.values[index : index + 2])
        self.plan, self.index, self.widths = plan, index, widths
        self.senders: list[int] = plan.wiring.senders.values[links.start : links.stop].tolist()
        room = max(room, len(links), 2)  # a table of one row would be compiled differently
        ports = {
            name: Port.of(plan.nodes if name == "sample" and "bundle" in widths else room, width)
            for name, width in widths.items()
        }
        size = plan.model.size
        program = _Share(
            replace(plan.for_live_nodes(), channel=_own_links(plan.channel, links, room)),
            Table([[index, 0, _NOTHING, 0]]),
            LogReadings.blank(plan.model, 1),
            ports,
            Accumulator(
                1, size * (1 + plan.model.complex) + plan.has_covariance * size * (size + 1) // 2
            ),
            Accumulator(room, 2),
        )
        self.session = session = Session(program, seed)
        self._order: Any = session.table(program.order)[0].data
        regressors = program.readings.regressors
        self.values = session.table(program.readings.values)[0]
        self.regressors = session.table(regressors)[0] if regressors else None
        self.inboxes = {name: session.table(port.inbox) for name, port in ports.items()}
        self.heard = {name: session.table(port.heard) for name, port in ports.items()}
        self.outboxes = {name: session.totals(port.outbox)[0] for name, port in ports.items()}
        self.report = session.totals(program.report)[0]  # see `read_reports`
        self.by_link = session.totals(program.by_link)[: len(links)]
        session.step()
        self.first_token = self.outboxes["token"].tobytes() if "token" in ports else b""

    def perform(self, step: int, stage: int, argument: int = 0) -> None:
        order = self._order
        order[1], order[2], order[3] = step, stage, argument
        self.session.step()

    def counts(self) -> np.ndarray:
        """For each link that the node hears, how many messages were due, and how many it used."""
        self.perform(0, _COUNT)
        return self.by_link.astype(int)

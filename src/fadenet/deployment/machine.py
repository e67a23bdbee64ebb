"""One node's share of a plan, compiled once, and called a sweep at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fadenet.deployment.posts import Port
from fadenet.deployment.walk import NodeWalk, post_type, swapped
from fadenet.deployment.wire import LARGEST_PAYLOAD
from fadenet.engine import (
    Process,
    Program,
    Stream,
    Table,
    Target,
    Totals,
    Variable,
    loop,
    pick,
    tree_map,
    when,
)
from fadenet.engine.kernel import trace_module
from fadenet.engine.session import Session
from fadenet.errors import InputError
from fadenet.links import Channel
from fadenet.models import Turn
from fadenet.playback.samples import Readings, as_reals, from_reals
from fadenet.strategies import Plan
from fadenet.strategies.walk import count_numbers, sweeps_of

# What a call can do, beside the sweeps, which count from 0.
_NOTHING, CATCH_UP, TAKE_SWAP, _COUNT = -1, -2, -3, -4


@dataclass
class _Probe(Program, Process):
    """Tracing it finds how many numbers each kind of message has."""

    plan: Plan
    readings: Readings
    widths: list[tuple[str, int]]

    def process(self) -> Process:
        return self

    def begin(self) -> None:
        plan, rule, rng = self.plan, pick(self.plan.rule, 0), Stream("rule")
        rng.start()
        belief = Variable(rule.start(plan.sensing.prior(), rng)).value
        values = {
            "sample": post_type(plan, "sample").pack(self.readings.sample(0)),
            "message": rule.message(belief),
            "belief": swapped(rule, belief),
        }
        self.widths += [(name, count_numbers(Variable(x).value)) for name, x in values.items()]


def message_widths(plan: Plan) -> dict[str, int]:
    """How many real numbers each kind of message that travels has. Refuses one that is too long."""
    heard = [phase.hears for sweep in sweeps_of(plan.schedule) for phase in sweep.phases]
    probe = _Probe(plan, Readings.blank(plan.sensing, 1), [("bundle", plan.nodes)])
    trace_module(probe, Target())
    known = dict(probe.widths)
    known["token"] = known["message"]
    flooded = ["sample"] if "bundle" in heard else []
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
            remedy = "fewer nodes, or another strategy" if name == "bundle" else "a smaller state"
            raise InputError(
                f"a {name} has up to {count:,} numbers, but a datagram holds "
                f"{LARGEST_PAYLOAD // 8:,}; use {remedy}"
            )
    return 8 * max(numbers.values(), default=0)


def read_reports(plan: Plan, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The estimates and, of a Bayesian rule, their deviations. The last axis is a `report`."""
    sensing = plan.sensing
    estimates, variances = np.split(reports, [sensing.size * (1 + sensing.complex)], axis=-1)
    deviations = np.sqrt(np.maximum(variances, 0)) if plan.rule.bayesian else None
    return from_reals(estimates, sensing.complex), deviations


def _own_links(channel: Channel, links: range, room: int) -> Channel:
    rows = np.resize(np.array(links, int), room)

    def cut(leaf: Any) -> Any:
        if not isinstance(leaf, Table) or leaf.uniform:
            return leaf
        return Table(leaf.values[rows], skip_zeros=leaf.pattern is not None)

    return Channel(room, tree_map(cut, channel.stages), analogue=channel.analogue)


@dataclass
class _Share(Program):
    plan: Plan
    order: Table  # the node, the step, what to do, and its argument
    readings: Readings
    ports: dict[str, Port]
    report: Totals
    by_link: Totals  # swaps or counts

    def process(self) -> Process:
        return _Run(self)


class _Run(Process):
    def __init__(self, program: _Share) -> None:
        self._program, self._walk = program, NodeWalk(program.plan, self, program.ports)

    def begin(self) -> None:
        self._walk.enter(self._program.order[0][0], 0)
        self._walk.begin()

    def step(self, i: Any) -> None:
        program, walk = self._program, self._walk
        index, step, stage, argument = program.order[0]
        walk.enter(index, step)
        for _ in when(stage == CATCH_UP):
            walk.catch_up(argument)
        for number, sweep in enumerate(sweeps_of(program.plan.schedule)):
            swapping = sweep.phases[0].hears == "belief"
            for _ in when(stage == number):
                walk.plan_swaps(program.by_link) if swapping else walk.sweep(sweep)
            for _ in when(stage == TAKE_SWAP) if swapping else ():
                walk.take_swap(argument)
        for _ in when(stage == _COUNT):
            for row in loop(0, program.plan.channel.count):
                program.by_link.add(row, walk.reception.counts[row])

    def lasting(self) -> dict[str, Any]:
        return self._walk.lasting()

    def sample(self, node: Any, step: Any) -> Any:
        return self._program.readings.sample(0)

    def before(self, turn: Turn, sample: Any) -> None: ...

    def after(self, turn: Turn) -> None:
        rule, belief = turn.rule, turn.belief
        variances = [np.diagonal(rule.covariance(belief))] if rule.bayesian else []
        self._program.report.add(0, *as_reals(rule.estimate(belief)), *variances)


class Machine:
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
        program = _Share(
            replace(plan, channel=_own_links(plan.channel, links, room)),
            Table([[index, 0, _NOTHING, 0]]),
            Readings.blank(plan.sensing, 1),
            ports,
            Totals(1, plan.sensing.size * (1 + plan.sensing.complex + plan.rule.bayesian)),
            Totals(room, 2),
        )
        self.session = session = Session(program, seed)
        self._order: Any = session.table(program.order)[0].data
        regressors = program.readings.regressors
        self.values = session.table(program.readings.values)[0]
        self.regressors = session.table(regressors)[0] if regressors else None
        self.inboxes = {name: session.table(port.inbox) for name, port in ports.items()}
        self.heard = {name: session.table(port.heard) for name, port in ports.items()}
        self.outboxes = {name: session.totals(port.outbox)[0] for name, port in ports.items()}
        self.report = session.totals(program.report)[0]  # the estimate, and then its variances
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

"""A node at work: the passes of a step, and the datagrams between them."""

import collections
import functools
import itertools
import math
import socket
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from fadenet.runtime import Plan
from fadenet.runtime.plan import Rounds, each_once
from fadenet.verbs.live.kernel import CATCH_UP, TAKE_SWAP, NodeKernel, largest_payload
from fadenet.verbs.live.mailbox import Mailbox, Unplugged
from fadenet.verbs.live.pings import Pings
from fadenet.verbs.live.ring import TokenRing
from fadenet.verbs.live.slots import DIRECT, LOST
from fadenet.verbs.live.wire import KINDS, Label, Wire, finite
from fadenet.verbs.replay.clock import StreamClock
from fadenet.verbs.replay.guard import Guard, holds_nan

_BUNDLE, _BELIEF, _CALL = (KINDS[x] for x in ("bundle", "belief", "call"))
_AUDIT_STEPS = 32  # fewer than lie between the guard's older snapshots
_SHARED_DRAWS = "schedule.", "failures."  # the parts of the state that are alike at all nodes
_BUFFER = 4 << 20  # bytes each way, of which the system grants what it allows


class _PassPlan(NamedTuple):
    """A pass, with the names and slots of the messages that come before and go after it."""

    stage: int
    hears: list[tuple[str, int]]
    posts: list[tuple[str, int]]
    round: int
    every: int  # it is made on each n-th step


def kind_of(name: str) -> int:
    """Further exchanges of one kind have a number after its name. Their slots tell them apart."""
    return KINDS[name.partition(" ")[0]]


def pass_plans(plan: Plan) -> Iterator[_PassPlan]:
    passes, used, slots = each_once(plan.schedule), collections.Counter[int](), dict[str, int]()
    heard = {operation.hears for x in passes for operation in x.operations}
    stages = {id(x): number for number, x in enumerate(passes)}
    for item in plan.schedule:
        repeated = isinstance(item, Rounds)
        times, every = (int(item.times.values[0]), item.every) if repeated else (1, 1)
        for round, one in itertools.product(range(times), each_once((item,))):
            hears = [(x.hears, slots.get(x.hears, -1)) for x in one.operations if x.hears]
            names = [x.posts for x in one.operations if x.posts and x.posts in heard]
            for name in names:
                slots[name] = used[kind_of(name)]
                used[kind_of(name)] += 1
            yield _PassPlan(stages[id(one)], hears, [(x, slots[x]) for x in names], round, every)


def listeners_of(plan: Plan, index: int) -> list[int]:
    links = np.flatnonzero(plan.wiring.senders.values == index)
    return [int(k) - 1 for k in np.searchsorted(plan.wiring.starts.values, links, "right")]


def peers_of(kernel: NodeKernel) -> Collection[int]:
    """The nodes that one may exchange datagrams with. A ring can close over any number."""
    if "token" in kernel.widths:
        return range(kernel.plan.nodes)
    return {*kernel.senders, *listeners_of(kernel.plan, kernel.index)}


class NodeRuntime:
    """Takes steps on the reading that is in its kernel. `addresses` has each peer's.

    `limit` and `clock` are for its `Guard`, which leaves what it has had to do in `troubles`.
    `arrivals` are the nodes whose readings are times of arrival that have not been centred.
    """

    def __init__(
        self,
        kernel: NodeKernel,
        connection: socket.socket,
        addresses: Any,
        key: bytes,
        identity: bytes,
        lockstep: bool,
        limit: float,
        clock: StreamClock | None = None,
        arrivals: Collection[int] = (),
    ) -> None:
        plan, index, peers = kernel.plan, kernel.index, peers_of(kernel)
        self.kernel, self._pass_plans = kernel, list(pass_plans(plan))
        self._waits = sum(bool(item.hears) for item in self._pass_plans)
        posts = [post for item in self._pass_plans for post in item.posts]
        if "belief" in kernel.widths:
            posts += [("belief", chooser) for chooser in range(plan.nodes)]
        self._sizes = {(kind_of(name), slot): 8 * kernel.widths[name] for name, slot in posts}
        self._pings = Pings(kernel, set(peers), index in arrivals) if len(arrivals) else None
        widths = dict(kernel.widths)
        if pings := self._pings:
            widths["ping"] = pings.width
            self._sizes |= {(KINDS["ping"], k): 8 * pings.width for k in range(pings.rounds)}
        self._listeners, self._senders = listeners_of(plan, index), kernel.senders
        # In lockstep, empty messages against the one-way links keep a sender from running ahead.
        self._held_back = sorted({*self._senders} - {*self._listeners}) if lockstep else []
        self._awaited = self._senders + (
            sorted({*self._listeners} - {*self._senders}) if lockstep else []
        )
        self._rows = {
            name: [row.data.cast("B") for row in inbox[: len(self._senders)]]
            for name, inbox in kernel.inboxes.items()
        }
        self._heard = {name: heard.data for name, heard in kernel.heard.items()}
        wire, largest = Wire(key, identity, index, peers, limit), largest_payload(widths)
        for way in (socket.SO_RCVBUF, socket.SO_SNDBUF):  # macOS sends nothing over its buffer
            connection.setsockopt(socket.SOL_SOCKET, way, _BUFFER)
        self.mailbox = Mailbox(connection, wire, addresses, self._fits, largest, lockstep)
        self._ring = (
            TokenRing(self.mailbox, index, plan.nodes) if "token" in kernel.widths else None
        )
        self._floods = "bundle" in kernel.widths
        self.next_step = 0
        estimate, triangle = np.split(kernel.report, [plan.model.size << plan.model.complex])
        self.guard = Guard(kernel.session, clock, limit, (estimate, triangle), every=1)
        self.troubles: list[str] = []
        # A NaN can hide in the state and never reach the estimate. A rule may also begin with one.
        self._audits = not lockstep and not holds_nan(kernel.session.state())
        inputs = (x for x in (kernel.values, kernel.regressors) if x is not None)
        self._inputs, self._report = [x.view(float).data for x in inputs], kernel.report.data

    def _fits(self, label: Label, payload: bytes) -> bool:
        _, kind, slot, _ = label
        if kind == _CALL:
            return bool(self._ring) and not payload
        if (kind, slot) not in self._sizes:
            return False
        if kind != _BUNDLE or not payload:
            return len(payload) in (0, self._sizes[kind, slot])
        readings = self.kernel.inboxes["sample"]
        if len(payload) % (8 + readings[0].nbytes):
            return False
        origins = self._bundle(payload)[:, 0]
        within = (origins >= 0) & (origins < len(readings)) & (origins == np.floor(origins))
        return bool(within.all() and (origins[1:] > origins[:-1]).all())

    def _bundle(self, payload: bytes) -> np.ndarray:
        """Rows of an origin and its reading."""
        return np.frombuffer(payload, "<f8").reshape(-1, 1 + self.kernel.widths["sample"])

    def _payload(self, name: str) -> bytes:
        outbox = self.kernel.outboxes[name]
        if name == "bundle":
            origins = np.flatnonzero(outbox)
            outbox = np.column_stack([origins, self.kernel.inboxes["sample"][origins]])
        payload = outbox.tobytes()
        return payload if finite(payload) else b""  # a node that has diverged has nothing to say

    def _deliver(self, name: str, row: int, payload: bytes | None, how: int = DIRECT) -> None:
        if name == "bundle" and payload is not None:
            bundle, carried = self._bundle(payload), self.kernel.inboxes[name][row]
            bundle = bundle[bundle[:, 0] != self.kernel.index]
            origins = bundle[:, 0].astype(int)
            carried.fill(0)
            carried[origins], self.kernel.inboxes["sample"][origins] = 1, bundle[:, 1:]
        elif payload:
            self._rows[name][row][:] = payload
        else:
            how = LOST
        self._heard[name][row] = how

    def _gather(self, step: int, name: str, slot: int, deadline: float) -> None:
        kind, waiting = kind_of(name), self.mailbox.waiting
        labels = [(step, kind, slot, sender) for sender in self._awaited]
        self.mailbox.wait(labels, deadline)
        for row, label in enumerate(labels):
            payload = waiting.pop(label, None)
            if row < len(self._senders):
                self._deliver(name, row, payload)

    def _spread(self, step: int, name: str, slot: int) -> None:
        kind, payload, send = kind_of(name), self._payload(name), self.mailbox.send
        for listener in self._listeners:
            send(listener, step, kind, slot, payload)
        for sender in self._held_back:
            send(sender, step, kind, slot)

    def _swap(self, step: int, opens: float, share: float) -> None:
        """The swaps that this node is in, in the order of the nodes that chose them."""
        kernel, mailbox = self.kernel, self.mailbox
        rows, by_other = (x.tolist() for x in np.nonzero(kernel.by_link))
        choosers = [
            self._senders[row] if other else kernel.index
            for row, other in zip(rows, by_other, strict=True)
        ]
        for chooser, row in sorted(zip(choosers, rows, strict=True)):
            label = step, _BELIEF, chooser, self._senders[row]
            mailbox.send(self._senders[row], step, _BELIEF, chooser, self._payload("belief"))
            mailbox.wait([label], opens + share * (chooser + 1) / kernel.plan.nodes)
            self._deliver("belief", row, mailbox.waiting.pop(label, None))
            kernel.perform(step, TAKE_SWAP, row)

    def _round_ring(self, ring: TokenRing | None, step: int, opens: float, budget: float) -> None:
        kernel = self.kernel
        if ring is None:
            how, token = LOST, b""
        elif step == kernel.index == 0:
            how, token = DIRECT, kernel.first_token
        else:
            how, token = ring.receive(step, opens + budget * (kernel.index + 1) / kernel.plan.nodes)
        self._deliver("token", 0, token, how)
        kernel.perform(step, 0)

    def turn_to(self, step: int) -> None:
        """From now on, messages count as early or late by this step."""
        self.mailbox.turn_to(step, step - 1 if self._ring else step)

    def resume(self, steps: int) -> None:
        """Go on from a state that has been restored, with so many steps behind it."""
        self.next_step = steps
        self.guard.begin(steps)

    def set_back(self, step: int) -> None:
        """Make ready for an earlier step. The shared draws begin again, and catch up with it."""
        self.guard.reset(*_SHARED_DRAWS)
        self.mailbox.set_back(step)
        self.resume(0)

    def step(self, step: int, opens: float = 0.0, budget: float = 0.0) -> None:
        """The exchanges of a step share the `budget` of seconds from when it `opens`, in order."""
        kernel, guard = self.kernel, self.guard
        missed, self.next_step = step - self.next_step, step + 1
        self.turn_to(step)
        for numbers in self._inputs:  # a norm is the quickest way to see that all is well
            if not math.hypot(*numbers) <= guard.limit:
                self.troubles += guard.screen(kernel.values, kernel.regressors)
        if self._pings:
            budget /= 2
            self._pings.centre(self.mailbox, step, opens, budget)
            opens += budget
        self._perform(step, missed, opens, budget, self._ring)
        sound = math.hypot(*self._report) <= guard.limit or not guard.broken()
        if sound and self._audits and (step + 1) % _AUDIT_STEPS <= missed:
            sound = not holds_nan(kernel.session.state())
        if sound:
            guard.keep(step + 1)
        else:
            self._mend(step)
        if self._ring:
            self._ring.pass_on(step, self._payload("token"))

    def _mend(self, step: int) -> None:
        """Take the step again alone: with its reading, or else without. What came still counts."""
        kernel, mailbox = self.kernel, self.mailbox
        deliveries = kernel.session.state()["deliveries"]
        counted, reading = deliveries.copy(), kernel.values.copy()

        def retake(values: np.ndarray | float, since: int) -> None:
            kernel.values[:] = values
            self._perform(step, step - since, 0.0, 0.0, None)
            deliveries[:] = counted

        self.mailbox = cast(Mailbox, Unplugged())
        try:
            retakes = [functools.partial(retake, values) for values in (reading, np.nan)]
            self.troubles.append(self.guard.recover(step, retakes))
        finally:
            self.mailbox = mailbox

    def _perform(
        self, step: int, missed: int, opens: float, budget: float, ring: TokenRing | None
    ) -> None:
        kernel = self.kernel
        if missed or kernel.plan.reliability:
            kernel.perform(step, CATCH_UP, missed)
        if self._ring:
            self._round_ring(ring, step, opens, budget)
            return
        share = budget / (self._waits or 1)
        for stage, hears, posts, round, every in self._pass_plans:
            if (step + 1) % every:
                continue
            if hears and hears[0][0] == "belief":
                kernel.perform(step, stage)
                self._swap(step, opens, share)
            else:
                for name, slot in hears:
                    self._gather(step, name, slot, opens + share)
                kernel.perform(step, stage, round)
            opens += share if hears else 0
            if self._floods and not stage:
                kernel.inboxes["sample"][kernel.index] = kernel.outboxes["sample"]
            for name, slot in posts:
                self._spread(step, name, slot)

"""One estimator on a log, with a process on this computer for each node."""

import contextlib
import functools
import math
import os
import secrets
import socket
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import wait
from typing import Any, NamedTuple

import numpy as np

from fadenet.errors import InputError
from fadenet.logs import InputWarning, Log
from fadenet.network import Graph
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.rules.gaussian import deviations
from fadenet.runtime import Plan
from fadenet.scenario import Scenario
from fadenet.scenario.live import DEADLINE_SHARE
from fadenet.verbs.live.kernel import NodeKernel, read_reports
from fadenet.verbs.live.processes import NodeFailure, children, shared
from fadenet.verbs.live.runtime import NodeRuntime
from fadenet.verbs.live.wire import REASONS
from fadenet.verbs.replay.guard import TROUBLES, limit_of
from fadenet.verbs.replay.preparing import last_steps

_GLANCE, _REFRESH = 0.02, 0.25  # seconds between the parent's looks, and between snapshots
_STUCK_SECONDS = 30.0  # in lockstep, without a step at any node
_TRACK = ("time", "node", "component")


class Snapshot(NamedTuple):
    """How a run stands. The first axis of `counts` is that of `links`."""

    estimator: str
    links: Graph
    total: int  # steps
    steps: np.ndarray  # that each node has taken
    estimates: np.ndarray  # each node's latest
    counts: np.ndarray  # of messages that were due, and that were delivered
    processes: list[int]  # the nodes' process ids


@np.errstate(all="ignore")
def disagreement(estimates: np.ndarray) -> np.ndarray:
    """Each node's distance to the mean of those that have an estimate, over the last two axes."""
    known = np.isfinite(estimates).all(axis=-1, keepdims=True)
    mean = np.where(known, estimates, 0).sum(-2, keepdims=True) / known.sum(-2, keepdims=True)
    return np.asarray(np.linalg.norm(estimates - mean, axis=-1))


def _timetable(
    log: Log, pace: float, deadline: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """When each step's readings are due, when its exchanges open, and how long they may take."""
    due = (log.seconds - log.seconds[0]) / pace
    budget = deadline or DEADLINE_SHARE * due[-1] / max(len(due) - 1, 1) or 1.0
    queued = budget * np.arange(len(due))  # in a burst, each step waits for the one before
    return due, np.maximum.accumulate(due - queued) + queued, budget


class LocalNetwork:
    """One estimator's processes, and the memory in which they leave their results."""

    def __init__(
        self, scenario: Scenario, plan: Plan, widths: dict[str, int], log: Log, pace: float | None
    ) -> None:
        self._plan, self._log, self._seed = plan, log, scenario.simulation.seed
        self._widths, self._limit = widths, limit_of(scenario)
        self._room = int(np.diff(plan.wiring.starts.values).max())
        deadline = scenario.live.deadline if scenario.live else None
        self._timetable = _timetable(log, pace, deadline) if pace else None
        self._key, self._identity = secrets.token_bytes(32), secrets.token_bytes(32)
        self._sockets: list[socket.socket] = []
        nodes, steps, width = plan.nodes, len(log.times), len(self._kernel(0).report)
        self._reports = shared((nodes, steps, width), np.nan)
        self._latencies = shared((nodes, steps))
        self._steps = shared((nodes,), -1)  # until the node is ready
        self._start, self._ends = shared((1,)), shared((nodes,))
        self._counts = shared((len(plan.wiring.senders.values), 2))
        self._refused = shared((nodes, len(REASONS)))
        self._troubles = shared((len(TROUBLES), nodes), np.inf)  # the step of each one's first

    def _kernel(self, index: int) -> NodeKernel:
        return NodeKernel(self._plan, index, self._seed, self._widths, self._room)

    def _work(self, gate: int, index: int) -> None:
        addresses = [connection.getsockname() for connection in self._sockets]
        for connection in self._sockets[:index] + self._sockets[index + 1 :]:
            connection.close()
        kernel, timetable, log = self._kernel(index), self._timetable, self._log
        wire = self._sockets[index], addresses, self._key, self._identity
        runtime = NodeRuntime(kernel, *wire, lockstep=not timetable, limit=self._limit)
        # A memoryview takes a single number several times as fast as an array does.
        latencies, steps = self._latencies[index].data, self._steps.data
        reports, values = self._reports[index], log.rows[:, index]
        regressors = None if log.regressors is None else log.regressors[:, index]
        links = slice(*self._plan.wiring.starts.values[index : index + 2])

        def tell() -> None:
            self._counts[links] = kernel.counts()
            self._refused[index] = list(runtime.mailbox.refused.values())

        self._steps[index] = 0
        os.read(gate, 1)
        start, told, opens, budget = float(self._start[0]), 0.0, 0.0, 0.0
        for step in range(len(values)):
            if timetable:
                runtime.turn_to(step)
                runtime.mailbox.idle(start + timetable[0][step])
                opens, budget = start + timetable[1][step], timetable[2]
            began = time.perf_counter()
            kernel.values[...] = values[step]
            if regressors is not None and kernel.regressors is not None:
                kernel.regressors[...] = regressors[step]
            runtime.step(step, opens, budget)
            reports[step], latencies[step] = kernel.report, time.perf_counter() - began
            while runtime.troubles:
                firsts = self._troubles[list(TROUBLES).index(runtime.troubles.pop())]
                firsts[index] = min(firsts[index], step)
            steps[index] = step + 1
            if began > told + _REFRESH:
                told = began
                tell()
        tell()
        self._ends[index] = time.monotonic()
        runtime.mailbox.idle(math.inf)  # a neighbour may yet ask for its last message again

    def _snapshot(self, name: str, links: Graph, processes: list[Any]) -> Snapshot:
        steps = np.maximum(self._steps, 0).astype(int)
        reports = self._reports[np.arange(len(steps)), np.maximum(steps - 1, 0)]
        latest, _ = read_reports(self._plan, reports)
        ids = [process.pid for process in processes]
        return Snapshot(name, links, len(self._log.times), steps, latest, self._counts.copy(), ids)

    def _news(self, names: Sequence[object], idle: float) -> Iterator[tuple[str, str]]:
        """Each trouble so far, with its message. No node has taken a step for `idle` seconds."""
        for (trouble, message), firsts in zip(TROUBLES.items(), self._troubles, strict=True):
            if (step := firsts.min()) < np.inf:
                where = f"node {names[int(firsts.argmin())]}, step {step:.0f}"
                yield trouble, f"{where}: {message.format(limit=self._limit)}"
        if idle > _STUCK_SECONDS and not self._timetable:
            where = f"node {names[int(self._steps.argmin())]} is at step {self._steps.min():.0f}"
            advice = "Ctrl-C ends the run; look for a stopped process, or an endless loop in a rule"
            yield "stuck", f"{where}, and no node has moved for {idle:.0f} s. {advice}"

    def run(self, name: str, links: Graph) -> Iterator[Snapshot | InputWarning]:
        with contextlib.ExitStack() as stack:
            try:
                for _ in range(self._plan.nodes):
                    connection = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                    self._sockets.append(stack.enter_context(connection))
                    connection.bind(("127.0.0.1", 0))
                gate, opener = os.pipe()  # a byte for each node lets them start
                stack.callback(os.close, gate)
                stack.callback(os.close, opener)
                work = functools.partial(self._work, gate)
                processes = stack.enter_context(children(work, self._plan.nodes))
            except OSError as error:
                raise InputError(f"cannot start {self._plan.nodes} nodes: {error}") from None
            alive, shown = {x.sentinel: k for k, x in enumerate(processes)}, 0.0
            said, taken, moved, running = set(), 0, time.monotonic(), True
            while running:
                for sentinel in wait(list(alive), _GLANCE):
                    index = alive.pop(sentinel)
                    ended = f"{name}: the process of node {links.nodes.names[index]} has ended"
                    if not self._timetable or not alive:
                        raise NodeFailure(ended)
                    yield InputWarning(f"{ended}, and the others go on")
                if not self._start[0] and (self._steps[list(alive.values())] >= 0).all():
                    self._start[0] = time.monotonic() + (_GLANCE if self._timetable else 0)
                    os.write(opener, bytes(len(processes)))
                if self._start[0] and time.monotonic() > shown + _REFRESH:
                    shown = time.monotonic()
                    yield self._snapshot(name, links, processes)
                running = not self._ends[list(alive.values())].all()
                if taken != (taken := self._steps.sum()):
                    moved = time.monotonic()
                for trouble, message in self._news(links.nodes.names, time.monotonic() - moved):
                    if trouble not in said:
                        said.add(trouble)
                        yield InputWarning(f"{name}: {message}")

    @np.errstate(all="ignore")  # an unused link has no delivery
    def quantities(self, places: np.ndarray, link_count: int) -> Quantities:
        """`places` has each of its links' number among those of all estimators."""
        reports = self._reports.swapaxes(0, 1)[last_steps(self._log)].copy()
        estimates, covariances = read_reports(self._plan, reports)
        counts = np.zeros((link_count, 2), int)
        counts[places] = self._counts
        steps = np.maximum(self._steps, 0).astype(int)
        taken = self._latencies[np.arange(len(self._log.times)) < steps[:, None]]
        found = {
            "estimate": Quantity(_TRACK, estimates),
            "disagreement": Quantity(_TRACK[:2], disagreement(estimates)),
            "steps": by_node(steps),
            "messages": Quantity(("link",), counts[:, 0]),
            "delivered": Quantity(("link",), counts[:, 1]),
            "delivery": Quantity(("link",), counts[:, 1] / counts[:, 0]),
            "refused": Quantity(("node", "reason"), self._refused.astype(int)),
            "steps_a_second": single(steps.max() / (self._ends.max() - self._start[0])),
            "latency": single(np.median(taken)),
            "latency_99": single(np.quantile(taken, 0.99)),
        }
        if covariances is not None:
            found["deviation"] = Quantity(_TRACK, deviations(covariances))
            found["covariance"] = Quantity((*_TRACK, "other_component"), covariances)
        return found

"""A stand-alone node, which keeps in step with the others by its own clock."""

import contextlib
import math
import os
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fadenet.deployment import addresses
from fadenet.deployment.machine import Machine, message_widths, read_reports
from fadenet.deployment.processes import require_unix
from fadenet.deployment.station import Station, peers_of
from fadenet.errors import InputError, suggest, within
from fadenet.logs import InputWarning
from fadenet.models.clock import MOST_MOVES
from fadenet.playback import checkpoint, format_1
from fadenet.playback.pace import Pace
from fadenet.playback.stream import open_ended_plan
from fadenet.scenario import Scenario
from fadenet.scenario.identity import digest
from fadenet.scenario.live import DEADLINE_SHARE, Live, host_and_port
from fadenet.strategies import Plan

_SAVE_SECONDS = 1.0
_CODING = ("trigger", "quantiser", "hold")  # the stages of a link that are no faults


def _chosen(scenario: Scenario, estimator: str | None) -> str:
    names = [name for name, x in scenario.estimators.items() if x.strategy != "centralized"]
    if not names or (estimator in scenario.estimators and estimator not in names):
        raise InputError("found a centralized one; live nodes have no centre", "estimator")
    if estimator is None and len(names) > 1:
        raise InputError(f"choose one of: {', '.join(names)}", "estimator")
    if estimator is not None and estimator not in names:
        raise InputError(f"found {estimator!r}; {suggest(estimator, names)}", "estimator")
    return estimator or names[0]


def _without_faults(plan: Plan) -> Plan:
    stages = {name: x for name, x in plan.channel.stages.items() if name in _CODING}
    return replace(plan, channel=replace(plan.channel, stages=stages), reliability=None)


def _count(given: Any) -> int:
    return 0 if given is None else np.array(given, object).size


def _put(inbox: np.ndarray, given: Any, key: str) -> None:
    try:
        array = np.asarray(() if given is None else given).reshape(inbox.shape)
        np.copyto(inbox, array.astype(inbox.dtype) if array.dtype == object else array)
    except (TypeError, ValueError, OverflowError):
        kind = "complex" if inbox.dtype.kind == "c" else "real"
        count = f"{inbox.size} {kind} number{'s' * (inbox.size > 1)}"
        raise InputError(f"found {given!r:.60}; expected {count}", key) from None


class Node:
    """One node of a scenario, for your own sensor loop: `wait`, take a reading, and `step`.

    `start` and `period` replace those of `[live]`, and `bind` the address that it listens on.
    Without `faults`, only the real links lose messages. With a `state` file, the node saves itself
    there every second and on closing, and resumes from it.
    """

    def __init__(
        self,
        scenario: Scenario,
        name: Any,
        estimator: str | None = None,
        *,
        start: Any = None,
        period: float | None = None,
        bind: str | None = None,
        key_file: str | os.PathLike[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        faults: bool = True,
        taps: int | None = None,
    ) -> None:
        require_unix()
        self.estimator, graph = _chosen(scenario, estimator), scenario.network.graph()
        self._names, index = graph.nodes.names, graph.nodes.number(name)
        self.name, self._intercept = self._names[index], scenario.data and scenario.data.intercept
        live, timed = self._set_clock(scenario, start, period)
        plan = open_ended_plan(timed, graph, self.estimator, taps)
        plan = plan if faults else _without_faults(plan)
        with within(f"estimators.{self.estimator}"):
            widths = message_widths(plan)
        self._machine = machine = Machine(plan, index, scenario.simulation.seed, widths)
        self._width = int(plan.sensing.sample_numbers(index)) if plan.rule.bayesian else 1
        clock = getattr(plan.sensing, "clock", None)
        self._pace = Pace(timed, machine.session, clock) if clock else None
        self._identity = bytes.fromhex(self._deployment(scenario, checkpoint.FORMAT_VERSION))

        peers = addresses.stated_addresses(live, graph.nodes, {index, *peers_of(machine)})
        with within("bind"):
            own = host_and_port(bind) if bind else peers[index]
        del peers[index]
        key = addresses.require_key([own, *peers.values()], addresses.read_key(key_file))
        self.notes: dict[str, Any] = {}  # your own JSON data, which is saved with the state
        self._state = Path(state) if state else None
        self._saved, self._saving_fails, self._between_steps = -math.inf, False, True
        self._due: int | None = None
        resumed = self._resume(scenario)
        self.deviation: np.ndarray | None = None  # that a Bayesian rule gives its last estimate
        self._socket, found = addresses.connect(own, peers)
        with contextlib.ExitStack() as undo:
            undo.enter_context(self._socket)
            self._station = Station(
                machine, self._socket, found, key, self._identity, lockstep=False
            )
            self._station.next_step = resumed
            if self._state:
                self._save(self._state)  # the first save is slow, and shows whether it can be done
            undo.pop_all()

    def _set_clock(self, scenario: Scenario, start: Any, period: Any) -> tuple[Live, Scenario]:
        """The settings, and the scenario whose model's time runs from its prior's at the start."""
        data, model = scenario.data, scenario.model
        move = (data and (data.period or data.bin)) or scenario.simulation.period
        given = {key: x for key, x in (scenario.live or Live()) if x is not None}
        given |= {key: x for key, x in {"start": start, "period": period}.items() if x is not None}
        with within("live"):
            live = Live.parse({"period": move} | given)
        if live.start is None or live.period is None:
            key = "live.start" if live.start is None else "live.period"
            raise InputError("this is required, since all nodes must share it", key)
        self.start, self.period = float(live.start), live.period
        self._deadline = live.deadline or DEADLINE_SHARE * live.period
        if (time.time() - self.start) / self.period > MOST_MOVES:
            raise InputError(f"this is over {MOST_MOVES:,} periods ago", "live.start")
        if prior := getattr(model, "prior", None):
            prior = prior.model_copy(update={"time": prior.time or 0.0})
            self._first_time, model = max(prior.time, 0), model.model_copy(update={"prior": prior})
            data = None  # its unit of time is the log's
        simulation = scenario.simulation.model_copy(update={"period": move or live.period})
        return live, scenario.model_copy(
            update={"model": model, "data": data, "simulation": simulation}
        )

    def _deployment(self, scenario: Scenario, version: int) -> str:
        """The digest of all that the nodes must agree on, as a file of this format holds it."""
        widths, plan = self._machine.widths, self._machine.plan
        widths = format_1.widths(widths, plan) if version == 1 else widths
        fingerprint = checkpoint.fingerprint(scenario, self.estimator, version)
        return digest([fingerprint, self.start, self.period, widths])

    def _resume(self, scenario: Scenario) -> int:
        if not self._state or not self._state.exists():
            return 0
        with checkpoint.reading(self._state) as (header, arrays):
            owner = self._deployment(scenario, header["format"]), self._machine.index
            if (header.get("deployment"), header.get("node")) != owner:
                raise InputError(
                    "it was saved by another node, or with another scenario, start or period; "
                    "remove it to begin anew"
                )
            checkpoint.restore(self._machine.session, header["format"], arrays, 1)
            if self._pace:
                self._pace.restore(header["pace"])
            self.notes = dict(header["notes"])
            return int(header["steps"])

    @property
    def steps(self) -> int:
        """How many lie behind it, with those that it missed."""
        return self._station.next_step

    @property
    def refused(self) -> dict[str, int]:
        """How many datagrams it has ignored since it started, by the reason."""
        return dict(self._station.mailbox.refused)

    def delivery(self) -> list[tuple[Any, Any, int, int]]:
        """For each link that it hears: sender, receiver, messages due, and those delivered."""
        counts = zip(self._machine.senders, self._machine.counts().tolist(), strict=True)
        return [(self._names[k], self.name, due, delivered) for k, (due, delivered) in counts]

    def _earliest(self) -> int:
        """A step can still be joined during the first half of its time."""
        return math.ceil((time.time() - self.start - self._deadline / 2) / self.period)

    def wait(self) -> int:
        """Until the next step begins. Returns its number. Steps that have gone by are missed."""
        step = max(self.steps, self._earliest()) if self._due is None else self._due
        self._station.turn_to(step)
        self._station.mailbox.idle(self.start + step * self.period)
        self._due = step
        return step

    def check(self, values: Any = None, regressors: Any = None) -> None:
        """Raises `InputError` unless `step` would take this reading."""
        machine = self._machine
        if values is None:
            machine.values.fill(np.nan)
            return
        _put(machine.values[: self._width], values, "values")
        if machine.regressors is not None:
            short = self._intercept and _count(regressors) == machine.regressors.size - 1
            machine.regressors[0] = 1
            _put(machine.regressors[1 if short else 0 :], regressors, "regressors")
        elif regressors is not None:
            raise InputError("a state-space model has none", "regressors")

    def step(self, values: Any = None, regressors: Any = None) -> np.ndarray:
        """The estimate after the step that `wait` announced, or else after the next one.

        `values` is the reading, or a regression's response. None or NaN is missing.
        With `data.intercept`, the regressors' leading 1 may be left out.
        """
        self.check(values, regressors)
        step = self.wait()
        self._due, self._between_steps = None, False
        if self._pace:
            self._pace.advance(self._first_time + step * self.period)
        self._station.step(step, self.start + step * self.period, self._deadline)
        self._between_steps = True
        estimate, self.deviation = read_reports(self._machine.plan, self._machine.report.copy())
        if self._state and time.monotonic() > self._saved + _SAVE_SECONDS:
            self._save_or_warn(self._state)
        return estimate

    def _save(self, path: Path) -> None:
        header = {"deployment": self._identity.hex(), "node": self._machine.index}
        header |= {"steps": self.steps, "pace": self._pace and self._pace.state()}
        checkpoint.write(path, header | {"notes": self.notes}, self._machine.session.state())
        self._saved = time.monotonic()

    def _save_or_warn(self, path: Path) -> None:
        """A full disk must not take the node out of the network."""
        try:
            self._save(path)
            self._saving_fails = False
        except InputError as error:
            if not self._saving_fails:
                warnings.warn(f"{error}; the node goes on", InputWarning, stacklevel=3)
            self._saved, self._saving_fails = time.monotonic(), True

    def close(self) -> None:
        """A step that was cut short is not saved."""
        self._socket.close()
        if self._state and self._between_steps:
            self._save(self._state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

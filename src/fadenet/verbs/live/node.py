"""A stand-alone node, which keeps in step with the others by its own clock."""

import contextlib
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fadenet.errors import InputError, within
from fadenet.models.state_space.clock import MOST_MOVES
from fadenet.rules.gaussian import deviations
from fadenet.scenario import Scenario
from fadenet.scenario.live import host_and_port
from fadenet.verbs.live import addresses
from fadenet.verbs.live.attendance import LONG_GAP, Attendance
from fadenet.verbs.live.deployment import Deployment
from fadenet.verbs.live.kernel import NodeKernel, read_reports
from fadenet.verbs.live.processes import require_unix
from fadenet.verbs.live.runtime import NodeRuntime, peers_of
from fadenet.verbs.replay import checkpoint
from fadenet.verbs.replay.clock import StreamClock
from fadenet.verbs.replay.guard import TROUBLES, holds_nan, limit_of
from fadenet.verbs.replay.notices import Notices
from fadenet.verbs.replay.preparing import arrival_nodes
from fadenet.verbs.replay.samples import as_inputs, require_settings, split_row
from fadenet.verbs.replay.saving import Saver

_SAVE_SECONDS = 1.0
_GLANCE = 1.0  # seconds between looks at the clock while waiting
_FAULTS = "link.", "failures.", "attack."  # begin the names of what simulated faults add to a state


def _count(given: ArrayLike | None) -> int:
    return 0 if given is None else np.array(given, object).size


def _put(inbox: np.ndarray, given: ArrayLike | None, key: str) -> None:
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
    `faults` adds the scenario's simulated ones to the real ones: by default, only if all nodes are
    on this computer. With a `state` file, the node saves itself there every second and on closing,
    and resumes from it. Whatever hinders it is said once, as an `InputWarning`.
    """

    def __init__(
        self,
        scenario: Scenario,
        name: int | str,
        estimator: str | None = None,
        *,
        start: object = None,
        period: float | None = None,
        bind: str | None = None,
        key_file: str | os.PathLike[str] | None = None,
        state: str | os.PathLike[str] | None = None,
        faults: bool | None = None,
        taps: int | None = None,
    ) -> None:
        require_unix()
        graph = scenario.network.graph()
        self._names, index = graph.nodes.names, graph.nodes.number(name)
        self.name, self._intercept = self._names[index], scenario.data and scenario.data.intercept
        self._deployment = shared = Deployment(scenario, estimator, start, period, faults, taps)
        self.estimator, self.start, self.period = shared.estimator, shared.start, shared.period
        self._longest_wait = 2 * self.period + _GLANCE  # a longer one is a clock that was set back
        if (time.time() - self.start) / self.period > MOST_MOVES:
            raise InputError(
                f"this is over {MOST_MOVES:,} periods ago; check the clock, or give all nodes a "
                "later start",
                "live.start",
            )
        plan = shared.plan
        self._kernel = kernel = NodeKernel(plan, index, scenario.simulation.seed, shared.widths)
        values, self._settings = split_row(kernel.values, plan.model)
        self._values = values[: plan.model.width_at(index)]
        self.input_count: int = getattr(plan.model, "input_count", 0)
        clock = getattr(plan.model, "clock", None)
        self._clock = StreamClock(shared.timed, kernel.session, clock) if clock else None
        self._identity = bytes.fromhex(shared.identity())

        peers = addresses.stated_addresses(shared.live, graph.nodes, {index, *peers_of(kernel)})
        with within("bind"):
            own = host_and_port(bind) if bind else peers[index]
        del peers[index]
        key = addresses.require_key([own, *peers.values()], addresses.read_key(key_file))
        self.notes: dict[str, Any] = {}  # your own JSON data, which is saved with the state
        self.covariance: np.ndarray | None = None  # that a Bayesian rule gives its last estimate
        self._notices, self._between_steps = Notices(), True
        self._due: int | None = None  # the step that `wait` announced
        self._attendance = Attendance(self.period)
        self._socket, found = addresses.connect(own, peers)
        with contextlib.ExitStack() as undo:
            undo.enter_context(self._socket)
            wire = self._socket, found, key, self._identity
            limit, arrivals = limit_of(scenario), arrival_nodes(scenario).tolist()
            self._runtime = NodeRuntime(
                kernel, *wire, lockstep=False, limit=limit, clock=self._clock, arrivals=arrivals
            )
            self._runtime.mailbox.longest_wait = self._longest_wait
            self._saver = Saver(Path(state)) if state else None
            if self._saver:
                undo.callback(self._saver.close)
                self._resume(self._saver.path)
                if not holds_nan(kernel.session.state()):  # which the first step mends
                    self._save(self._saver)
                    self._saver.wait()  # it is slow, and shows whether saving can be done
            self._closing = undo.pop_all()

    def _resume(self, path: Path) -> None:
        if not path.exists():
            return
        with checkpoint.reading(path) as (header, arrays):
            owner = self._deployment.identity(header["format"]), self._kernel.index
            if (header.get("deployment"), header.get("node")) != owner:
                raise InputError(
                    "it was saved by another node, or with another scenario, start or period; "
                    "remove it to begin anew"
                )
            session = self._kernel.session
            unused = {x for x in arrays if x.startswith(_FAULTS)} - session.state().keys()
            arrays = {name: array for name, array in arrays.items() if name not in unused}
            checkpoint.restore(session, header["format"], arrays, 1)
            if self._clock:
                self._clock.restore(header["pace"])
            self.notes = dict(header["notes"])
            self._runtime.resume(int(header["steps"]))

    @property
    def deviation(self) -> np.ndarray | None:
        return None if self.covariance is None else deviations(self.covariance)

    @property
    def has_regressors(self) -> bool:
        return self._kernel.regressors is not None

    @property
    def steps(self) -> int:
        """How many lie behind it, with those that it missed."""
        return self._runtime.next_step

    @property
    def refused(self) -> dict[str, int]:
        """How many datagrams it has ignored since it started, by the reason."""
        return dict(self._runtime.mailbox.refused)

    def delivery(self) -> list[tuple[int | str, int | str, int, int]]:
        """For each link that it hears: sender, receiver, messages due, and those delivered."""
        counts = zip(self._kernel.senders, self._kernel.counts().tolist(), strict=True)
        return [(self._names[k], self.name, due, delivered) for k, (due, delivered) in counts]

    def _earliest(self) -> int:
        """A step can still be joined during the first half of its time."""
        return math.ceil((time.time() - self.start - self._deployment.deadline / 2) / self.period)

    def _heed_clock(self) -> None:
        """Follow a clock that has been set back, rather than be mute until it has caught up."""
        ahead = max(self.steps, self._due or 0)
        seconds = self.start + ahead * self.period - time.time()
        if ahead and seconds > self._longest_wait:
            step, self._due = max(self._earliest(), 0), None
            self._attendance = Attendance(self.period)
            self._runtime.set_back(step)
            self._notices.say(
                "set back",
                step,
                f"the clock has gone back by {seconds:,.0f} s from step {ahead}, and the node "
                "follows it; keep the clocks right, as with NTP",
            )

    def wait(self) -> int:
        """Until the next step begins. Returns its number. Steps that have gone by are missed."""
        while True:
            self._heed_clock()
            step = max(self.steps, self._earliest()) if self._due is None else self._due
            begins, now = self.start + step * self.period, time.time()
            if not step and begins > now + LONG_GAP:
                message = f"waiting {begins - now:,.0f} s for live.start, by this computer's clock"
                self._notices.say("start", step, message)
            self._runtime.turn_to(step)
            self._runtime.mailbox.idle(min(begins, now + _GLANCE))
            if begins > now + _GLANCE:
                self._note_silences(step)
            elif time.time() > begins - self.period:  # unless the clock was set back meanwhile
                self._due = step
                return step

    def check(
        self,
        values: ArrayLike | None = None,
        regressors: ArrayLike | None = None,
        *,
        sensor: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Raises `InputError` unless `step` would take this reading."""
        kernel = self._kernel
        if values is None:
            kernel.values.fill(np.nan)
            return
        _put(self._values, values, "values")
        if self._settings or sensor:
            require_settings(sensor, self._settings)
            for name, inbox in self._settings.items():
                _put(inbox, sensor[name] if sensor else None, f"sensor[{name!r}]")
        if kernel.regressors is not None:
            short = self._intercept and _count(regressors) == kernel.regressors.size - 1
            kernel.regressors[0] = 1
            _put(kernel.regressors[1 if short else 0 :], regressors, "regressors")
        elif regressors is not None:
            raise InputError("this model has none", "regressors")

    def step(
        self,
        values: ArrayLike | None = None,
        regressors: ArrayLike | None = None,
        *,
        inputs: ArrayLike | None = None,
        sensor: Mapping[str, ArrayLike] | None = None,
    ) -> np.ndarray:
        """The estimate after the step that `wait` announced, or else after the next one.

        `values` is the reading, or a regression's response. None or NaN is missing.
        With `data.intercept`, the regressors' leading 1 may be left out. `inputs` hold from
        this step on. `sensor` has each setting that `data.sensor` names.
        """
        self.check(values, regressors, sensor=sensor)
        held = None if inputs is None else as_inputs(inputs, self.input_count)
        step = self.wait()
        self._due, self._between_steps = None, False
        if self._clock:
            seconds = self._deployment.seconds(step)
            if not self.steps:  # as after the clock was set back
                self._clock.set_back(seconds)
            self._clock.advance(seconds)
            if held is not None:
                self._clock.drive(held, None)
        self._runtime.step(step, self.start + step * self.period, self._deployment.deadline)
        self._between_steps = True
        estimate, self.covariance = read_reports(self._kernel.plan, self._kernel.report.copy())
        if self._saver:
            self._save_if_due(self._saver, step)
        while self._runtime.troubles:
            trouble, limit = self._runtime.troubles.pop(0), self._runtime.guard.limit
            self._notices.say(trouble, step, TROUBLES[trouble].format(limit=limit))
        self._note_silences(step)
        self._attendance.note(step, self._notices)
        return estimate

    def moved_by(self, increments: ArrayLike) -> None:
        """What the inputs have added up to since the last step, as encoders count it.

        Call it before `step`. It holds for the move that leads to that step.
        """
        total, clock, step = as_inputs(increments, self.input_count), self._clock, self.wait()
        if not clock or clock.now is None:
            return
        if (elapsed := self._deployment.seconds(step) - clock.now) > 0:
            clock.drive(total / elapsed, None)

    def _note_silences(self, step: int) -> None:
        for sender, silence in self._runtime.mailbox.silences.items():
            if cause := silence.cause():
                who = "a node that sends here" if sender is None else f"node {self._names[sender]}"
                self._notices.say((sender, cause), step, f"{who} {cause}")

    def _save(self, saver: Saver) -> None:
        header = {"deployment": self._identity.hex(), "node": self._kernel.index}
        header |= {"steps": self.steps, "pace": self._clock and self._clock.state()}
        saver.start(header | {"notes": self.notes}, self._kernel.session.state())

    def _save_if_due(self, saver: Saver, step: int) -> None:
        """A full disk must not take the node out of the network."""
        try:
            if saver.is_due(_SAVE_SECONDS):
                self._save(saver)
        except InputError as error:
            self._notices.say("saving", step, f"{error}; the node goes on, and tries again")

    def close(self) -> None:
        """A step that was cut short is not saved."""
        saver, self._saver = self._saver, None
        with self._closing:
            if saver and self._between_steps:
                self._save(saver)
                saver.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

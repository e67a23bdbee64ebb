"""An estimator that is fed one time step at a call."""

import functools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fadenet.engine import Accumulator, Process, Program, Table, when
from fadenet.engine.session import Session
from fadenet.errors import InputError, within
from fadenet.logs.settings import setting_sizes
from fadenet.models import DataOutline, NodeSnapshot, Regression
from fadenet.models.state_space.inputs import Inputs
from fadenet.network import Graph
from fadenet.rules.gaussian import deviations, pack, triangle_places
from fadenet.runtime import Executor, Plan
from fadenet.scenario import Scenario
from fadenet.verbs.replay import checkpoint
from fadenet.verbs.replay.clock import StreamClock, Time
from fadenet.verbs.replay.guard import TROUBLES, Guard, limit_of
from fadenet.verbs.replay.notices import Notices
from fadenet.verbs.replay.preparing import arrival_nodes, chosen_estimator, require_filter
from fadenet.verbs.replay.samples import (
    LogReadings,
    arrival_reference,
    as_inputs,
    as_reals,
    from_reals,
    require_settings,
    split_row,
)

_SNAPSHOT_STEPS = 16  # a snapshot at each step would make a small one half as fast


@dataclass
class _OneStep(Program):
    """A program whose tables are rewritten before each step, and whose totals are read after."""

    plan: Plan
    readings: LogReadings  # a row for each node
    estimates: Accumulator
    covariances: Accumulator | None  # their upper triangles
    limit: Table  # of readings and estimates
    alarm: Accumulator  # above 0 if one was beyond it

    def process(self) -> Process:
        return _Run(self)


class _Run(Process):
    def __init__(self, program: _OneStep) -> None:
        self._program, self._executor = program, Executor(program.plan, self)

    def begin(self) -> None:
        self._executor.begin()

    def step(self, i: int) -> None:
        self._executor.step(i)

    def lasting(self) -> dict[str, Any]:
        return self._executor.lasting()

    def _alarm(self, condition: np.bool) -> None:
        for _ in when(condition, rarely=True):
            self._program.alarm.add(0, 1.0)

    def sample(self, node: int, step: int) -> Any:
        readings, limit = self._program.readings, self._program.limit[0]
        sample = readings.sample(self._program.plan.model, node, limit)
        # A regression's row that is present is within the limit as a whole.
        for _ in when(readings.regressors is None or ~sample.present):
            self._alarm(readings.exceeds(node, limit))
        return sample

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None: ...

    def after(self, snapshot: NodeSnapshot) -> None:
        program, parts = self._program, as_reals(snapshot.algorithm.estimate(snapshot.state))
        program.estimates.add(snapshot.node, *parts)
        size = sum(abs(part).sum() for part in parts)
        if program.covariances:
            covariance = snapshot.algorithm.covariance(snapshot.state)
            program.covariances.add(snapshot.node, pack(covariance))
            size = np.where(np.isfinite(np.trace(covariance)), size, np.inf)
        self._alarm(~(size <= program.limit[0]))


def open_ended_plan(scenario: Scenario, graph: Graph, estimator: str, taps: int | None) -> Plan:
    """An estimator's plan for readings yet to come, at times that a `StreamClock` sets."""
    model, width, data = scenario.model, None, scenario.data
    require_filter(estimator, scenario.estimators[estimator])
    if isinstance(model, Regression):
        width = taps or (scenario.data and scenario.data.width) or None
        if not width and model.parameter is None:
            raise InputError("give this, since the scenario does not tell", "taps")
    start = getattr(getattr(model, "prior", None), "time", None) or 0.0
    inputs = Inputs.none(len(data.inputs.values)) if data and data.inputs else None
    settings = setting_sizes(data, graph.nodes) if data else ()
    outline = DataOutline(np.array([start]), 1.0, width, inputs=inputs, settings=settings)
    bound = scenario.bound_model(graph, outline)
    return scenario.plans(graph, bound.open_ended())[estimator]


class Stream:
    """One of a scenario's estimators, run on readings as they come, as `replay` would run it.

    A regression needs to know its number of `taps`, if neither `[data]` nor the parameter tells.
    """

    def __init__(
        self, scenario: Scenario, estimator: str | None = None, *, taps: int | None = None
    ) -> None:
        self.estimator = chosen_estimator(estimator, list(scenario.estimators))
        self.scenario, graph = scenario, scenario.network.graph()
        self._nodes, count = graph.nodes, len(graph.nodes)
        plan = open_ended_plan(scenario, graph, self.estimator, taps)
        model: Any = plan.model
        readings, limit = LogReadings.blank(model, count), limit_of(scenario)
        program = _OneStep(
            plan,
            readings,
            Accumulator(count, model.size * (1 + model.complex)),
            Accumulator(count, model.size * (model.size + 1) // 2) if plan.has_covariance else None,
            Table.constant(limit),
            Accumulator(1, 1),
        )
        self._session = session = Session(program, scenario.simulation.seed)
        self._rows = session.table(readings.values)
        self._values, self._settings = split_row(self._rows, model)
        self._regressors = session.table(readings.regressors) if readings.regressors else None
        self._estimates, self._complex = session.totals(program.estimates), model.complex
        self._triangles = session.totals(program.covariances) if program.covariances else None
        self.clock = StreamClock(scenario, session, model.clock) if scenario.model.timed else None
        self._size, self._notices, self._places = model.size, Notices(), triangle_places(model.size)
        self._input_count, self._reference = getattr(model, "input_count", 0), math.nan
        self._arrivals = nodes if len(nodes := arrival_nodes(scenario)) else None
        self._alarm = session.totals(program.alarm)[0].data
        reports = self._estimates, np.empty(0) if self._triangles is None else self._triangles
        self._guard = Guard(session, self.clock, limit, reports, _SNAPSHOT_STEPS)

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return self._session.steps

    @property
    def width(self) -> int:
        """How many values a node's reading has, at most."""
        return int(self._values.shape[1])

    @property
    def deviations(self) -> np.ndarray | None:
        """The standard deviations that a Bayesian rule gives its last estimates."""
        return None if (whole := self.covariances) is None else deviations(whole)

    @property
    def covariances(self) -> np.ndarray | None:
        """The whole covariances of those estimates, by node."""
        if self._triangles is None or not self.steps:
            return None
        return self._triangles.take(self._places, 1)

    def _put(self, inbox: np.ndarray, given: Any, key: str) -> None:
        if type(given) is np.ndarray and given.shape == inbox.shape and given.dtype == inbox.dtype:
            inbox[...] = given
            return
        if isinstance(given, Mapping):
            inbox.fill(np.nan)
            for name, reading in given.items():
                with within(key):
                    row = self._nodes.number(name)
                self._put(inbox[row : row + 1], reading, f"{key}[{name!r}]")
            return
        try:
            array = np.asarray(given.filled(np.nan) if np.ma.isMA(given) else given)
            array = array.astype(inbox.dtype) if array.dtype == object else array  # None is NaN
            fits = [n for n in array.shape if n > 1] == [n for n in inbox.shape if n > 1]
            if fits:
                np.copyto(inbox, array.reshape(inbox.shape), "same_kind")
        except (TypeError, ValueError):
            fits = False
        if not fits:
            kind = "complex" if self._complex else "real"
            raise InputError(
                f"found {given!r:.60}; expected {kind} numbers of shape {inbox.shape}", key
            )

    def step(
        self,
        values: Any,
        regressors: Any = None,
        *,
        time: Time | None = None,
        inputs: ArrayLike | None = None,
        sensor: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """Each node's estimate after one more step, by node and component.

        `values` (or responses) and `regressors` have a row for each node, with NaN for what is
        missing, or are dicts by the nodes' names. `time` is by default a period after the last.
        `inputs` hold from this step on. `sensor` has each setting that `data.sensor` names.
        """
        self._put(self._values, values, "values")
        if self._regressors is not None:
            if regressors is None and np.isfinite(self._values).any():
                raise InputError("a regression needs them beside its responses", "regressors")
            self._put(self._regressors, {} if regressors is None else regressors, "regressors")
        elif regressors is not None:
            raise InputError("this model has none; give time by its name", "regressors")
        if self._settings or sensor:
            require_settings(sensor, self._settings)
            for name, inbox in self._settings.items():
                self._put(inbox, sensor and sensor[name], f"sensor[{name!r}]")
        held = None if inputs is None else as_inputs(inputs, self._input_count)
        if self.clock:
            before = self._arrivals is not None and self.clock.now
            self.clock.advance(time)
            if held is not None:
                self.clock.drive(held, None)
            if self._arrivals is not None:
                self._centre(self._arrivals, again=before == self.clock.now)
        session = self._session
        session.step()
        if self._alarm[0]:
            self._mend()
        elif session.steps >= self._guard.due:
            self._guard.keep(session.steps)
        return from_reals(self._estimates, True) if self._complex else self._estimates.copy()

    def drive(self, inputs: ArrayLike, *, time: Time) -> None:
        """Inputs that hold from a time after the last step. NaN leaves one as it is."""
        held = as_inputs(inputs, self._input_count)
        assert self.clock  # or there would be no inputs
        self.clock.drive(held, time)

    def _centre(self, nodes: np.ndarray, again: bool) -> None:
        """Count times of arrival from the median of the first step at their time."""
        own = float(arrival_reference(self._values[nodes, 0]))
        self._reference = self._reference if again else own
        self._values[nodes, 0] -= own if math.isnan(self._reference) else self._reference

    def _mend(self) -> None:
        """After an alarm: screen the readings, and take the step again if it broke an estimate."""
        guard, step = self._guard, self.steps - 1
        troubles = guard.screen(self._rows, self._regressors)
        values, broken = self._values.copy(), guard.broken()

        def retake(left_out: np.ndarray, since: int) -> None:
            self._values[:] = values
            self._values[left_out] = np.nan
            self._session.step()

        if broken.any():
            choices = np.zeros_like(broken), broken, np.ones_like(broken)
            retakes = [functools.partial(retake, rows) for rows in choices]
            troubles.append(guard.recover(step, retakes))
        else:
            guard.keep(self.steps)
        for trouble in troubles:
            self._notices.say(trouble, step, TROUBLES[trouble].format(limit=guard.limit))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """For `restore`: JSON data, and views of arrays that the next step changes."""
        header = {
            "format": checkpoint.FORMAT_VERSION,
            "estimator": self.estimator,
            "taps": self._size,
            "steps": self.steps,
            "pace": self.clock and self.clock.state(),
        }
        header |= {} if self._arrivals is None else {"reference": self._reference}
        last = {} if self._triangles is None else {"covariances": self._triangles}
        return header, self._session.state() | last

    def restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if self.clock:
            self.clock.restore(header["pace"])
        self._reference = header.get("reference", math.nan)
        if self._triangles is not None and "variances" in arrays:  # as older files have
            self._triangles[:] = np.nan
            self._triangles[:, self._places.diagonal()] = arrays["variances"]
        elif self._triangles is not None:
            self._triangles[:] = arrays["covariances"]
        arrays = {name: x for name, x in arrays.items() if name not in ("variances", "covariances")}
        checkpoint.restore(self._session, header["format"], arrays, int(header["steps"]))
        self._guard.begin(self.steps)

    def __getstate__(self) -> tuple[Scenario, dict[str, Any], dict[str, np.ndarray]]:
        """For `copy` and `pickle`, which cannot take compiled code and the memory that it uses."""
        return self.scenario, *self.state()

    def __setstate__(self, state: tuple[Scenario, dict[str, Any], dict[str, np.ndarray]]) -> None:
        scenario, header, arrays = state
        Stream.__init__(self, scenario, header["estimator"], taps=header["taps"])
        self.restore(header, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that `resume` needs. It replaces no file but a saved stream."""
        checkpoint.require_sound(self._session.state())
        header, arrays = self.state()
        header["scenario"] = checkpoint.fingerprint(self.scenario, self.estimator)
        checkpoint.write(path, header, arrays)

    @classmethod
    def resume(cls, scenario: Scenario, path: str | os.PathLike[str]) -> Self:
        """The stream as it was saved, random draws included. The scenario must be the same."""
        with checkpoint.reading(path) as (header, arrays):
            name, version = header["estimator"], header["format"]
            own = name in scenario.estimators and checkpoint.fingerprint(scenario, name, version)
            if header["scenario"] != own:
                raise InputError("it was saved from another scenario")
            stream = cls(scenario, name, taps=header["taps"])
            stream.restore(header, arrays)
        return stream

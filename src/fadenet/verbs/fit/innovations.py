"""A compiled central filter that records how well it foresaw each reading, and the truth."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import (
    Accumulator,
    Launch,
    Process,
    Program,
    State,
    Table,
    Variable,
    execute,
    loop,
    when,
)
from fadenet.logs import Log
from fadenet.models import BoundStateSpace, StateSpace
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.parts import Bound
from fadenet.rules.gaussian import normal_score
from fadenet.rules.kalman import ExtendedKalman, GaussianBelief
from fadenet.rules.readings import Total, WeightedReading
from fadenet.scenario import Scenario
from fadenet.verbs.replay import model_for
from fadenet.verbs.replay.samples import LogReadings


class ForecastErrors(NamedTuple):
    """Each error e, of a reading or of the state, against the filter's covariance S of it."""

    squares: np.ndarray  # eᵀ·S⁻¹·e
    log_densities: np.ndarray  # of N(0, S) at e
    sizes: np.ndarray  # how many values e has


@dataclass
class _Filter(Program):
    """To score readings, it takes a step's in turn, so that their densities multiply to the joint.

    To score the truth, it takes them together, as a replay does.
    """

    rule: Bound[Any]
    model: BoundStateSpace
    nodes: int
    readings: LogReadings
    truth: Table | None
    components: Components
    errors: Accumulator  # of the truth at each step or, without one, of each reading

    def process(self) -> Process:
        return _Run(self)


class _StepReadings:
    """All nodes' readings at one step."""

    single = False

    def __init__(self, program: _Filter, step: int) -> None:
        self._program, self._step, self._notes = program, step, dict[str, State]()

    def notes(self, name: str) -> State:
        return self._notes.setdefault(name, State(self._program.nodes))

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = True
    ) -> Total:
        program, total = self._program, Variable(first)
        for node in loop(0, program.nodes):
            sample = program.readings.sample(program.model, self._step * program.nodes + node)
            for _ in when(sample.present):
                for reading in program.model.readings(node, sample, self._step):
                    total.value = step(
                        total.value, WeightedReading(node, reading, 1.0, program.rule.at(0))
                    )
        return total.value


class _Run(Process):
    def __init__(self, program: _Filter) -> None:
        self._program, self._belief = program, Variable(kept=True)

    def begin(self) -> None:
        self._belief.value = self._program.rule.at(0).start(self._program.model.prior(0), None)

    def step(self, i: int) -> None:
        program, belief, rule = self._program, self._belief, self._program.rule.at(0)
        for motion in program.model.motions(i):
            belief.value = rule.predict(belief.value, motion, None)
        readings = _StepReadings(program, i)

        def score_and_take(now: GaussianBelief, taken: WeightedReading) -> GaussianBelief:
            row, reading = i * program.nodes + taken.origin, taken.reading
            program.errors.add(row, *rule.innovation(now, reading), 1.0 * reading.size)
            return rule.adapt(now, reading, 1.0, now)

        if program.truth:
            belief.value = rule.adapt_all(belief.value, readings, None, None)
        else:
            belief.value = readings.fold(score_and_take, belief.value)
        belief.value = rule.finish(belief.value, None)
        if program.truth:
            (mean, covariance), chosen = rule.moments(belief.value), list(program.components)
            angles = tuple(k for k, own in enumerate(chosen) if own in program.model.angles)
            error = wrap(mean[chosen] - program.truth[i], angles)
            score = normal_score(error, covariance[chosen][:, chosen], len(chosen))
            program.errors.add(i, *score, float(len(chosen)))

    def end(self) -> None:
        pass


class InnovationFilter:
    """Runs the filter on one log, for one model after another. Other numbers compile nothing."""

    def __init__(self, scenario: Scenario, log: Log, by_truth: bool) -> None:
        self._scenario, self._rule = scenario, ExtendedKalman(outliers=True)
        self._graph = scenario.network.graph()
        self._log, self._truth = log, log.truth if by_truth else None
        known = np.isfinite(log.values).any(axis=2)
        if self._truth is not None:
            known = np.isfinite(self._truth).all(axis=1, keepdims=True)
        settle = scenario.data.settle if scenario.data else 0.0
        scored = known & (log.seconds >= log.seconds[0] + settle)[:, None]
        self._scored, self._rows = np.flatnonzero(scored), scored.size
        self.steps, self._length = self._scored // scored.shape[1], len(log.times)

    def head(self, count: int) -> "InnovationFilter":
        """The same on the start of the log, up to the step that gives so many errors."""
        short = copy.copy(self)
        short._length = int(self.steps[count - 1]) + 1
        short._rows = self._rows // self._length * short._length
        within = self.steps < short._length
        short.steps, short._scored = self.steps[within], self._scored[within]
        return short

    def __call__(self, model: StateSpace) -> ForecastErrors:
        log, nodes = self._log, self._graph.nodes
        bound = model_for(self._scenario.model_copy(update={"model": model}), self._graph, log)
        assert isinstance(bound, BoundStateSpace)
        truth = None if self._truth is None else Table(self._truth)
        errors = Accumulator(self._rows, 3)
        program = _Filter(
            self._rule.bind(nodes, bound.size, bound),
            bound,
            len(nodes),
            LogReadings.of(log),
            truth,
            log.components,
            errors,
        )
        found = execute(program, Launch(1, self._length))[errors]
        return ForecastErrors(*(column[self._scored] for column in found.T))

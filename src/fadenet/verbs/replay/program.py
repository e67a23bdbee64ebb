"""The replay of one estimator, as a program that writes its estimates and sums its scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import (
    Accumulator,
    Process,
    Program,
    State,
    Table,
    Variable,
    loop,
    when,
)
from fadenet.logs import Log
from fadenet.models import NodeSnapshot, Scores
from fadenet.runtime import Executor, Plan
from fadenet.verbs.replay.own_scores import OwnScores
from fadenet.verbs.replay.samples import LogReadings
from fadenet.verbs.replay.track import Recorder, Track, Wanted, squared

_STRETCHES = 100


def stretches(log: Log) -> np.ndarray:
    """The first steps of the stretches over which the one-step error is pooled."""
    evenly = np.arange(_STRETCHES) * len(log.times) // _STRETCHES
    return np.unique(np.searchsorted(log.seconds, log.seconds[evenly]))


@dataclass
class ReplayProgram(Program):
    """Tables that hold the log, and accumulators for all that a replay reports.

    Each holds a sum over the runs, of which `summarise` takes the mean.
    """

    plan: Plan
    readings: LogReadings
    first: Table  # the first step that is scored
    stretch: Table  # that each step is in
    track: Track
    own_scores: OwnScores | None
    curve: Accumulator  # each stretch's one-step errors, and their count
    sums: Accumulator  # of each node's scores
    outcomes: Accumulator  # a run's root of their mean, and that mean: by node, then the network's
    traffic: Accumulator

    @classmethod
    def of(cls, plan: Plan, log: Log, first: int, wanted: Wanted) -> "ReplayProgram":
        lengths = np.diff(stretches(log), append=len(log.times))
        return cls(
            plan,
            LogReadings.of(log),
            Table([first]),
            Table(np.repeat(np.arange(len(lengths)), lengths)),
            Track.of(plan, log, plan.nodes, wanted),
            OwnScores.of(plan, log),
            Accumulator(_STRETCHES, 2),
            Accumulator(plan.nodes, len(sum_names(plan))),
            Accumulator(plan.nodes + 1, 2),
            Accumulator(1, len(plan.traffic_names) + 1),
        )

    def process(self) -> Process:
        return _Run(self)


def sum_names(plan: Plan) -> tuple[str, ...]:
    scores = "one_step", *plan.model.replay_score_names[1:]
    return "readings", "scored", *scores, *(["discounted"] if plan.has_covariance else [])


class _Run(Process):
    def __init__(self, program: ReplayProgram) -> None:
        self._program, self._plan = program, program.plan
        self._executor, self._recorder = Executor(program.plan, self), Recorder(program.track)
        self._sums, self._discounted = State(self._plan.nodes), State(self._plan.nodes)
        self._traffic = Variable(kept=True)

    def begin(self) -> None:
        self._executor.begin()
        self._recorder.begin()
        self._traffic.value = np.zeros(len(self._plan.traffic_names))
        for node in loop(0, self._plan.nodes):
            self._sums[node] = {x: 0.0 for x in sum_names(self._plan) if x != "discounted"}
            self._discounted[node] = 0.0

    def step(self, i: int) -> None:
        sent = (*self._executor.step(i), self._executor.energy.value)
        self._traffic.value = self._traffic.value + np.stack(sent[: len(self._traffic.value)])

    def sample(self, node: int, step: int) -> Any:
        return self._program.readings.sample(self._plan.model, step * self._plan.nodes + node)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        names = self._plan.model.replay_score_names
        scores: Scores = self._plan.model.replay_scores(snapshot, sample)
        scores |= {"one_step": scores.pop(names[0]) if names else np.nan, "scored": 1.0}
        counts = sample.present & (snapshot.step >= self._program.first[0])
        if self._program.own_scores:
            self._program.own_scores.add(self._plan, snapshot, sample, counts)
        scores = {name: np.where(counts, score, 0.0) for name, score in scores.items()}
        stretch = self._program.stretch[snapshot.step]
        for _ in when(self._plan.is_honest(snapshot.node)):
            self._program.curve.add(stretch, scores["one_step"], scores["scored"])
        scores["readings"] = np.where(sample.present, 1.0, 0.0)
        self._sums[snapshot.node] = {
            name: x + scores[name] for name, x in self._sums[snapshot.node].items()
        }

    def after(self, snapshot: NodeSnapshot) -> None:
        (node, step, algorithm, state), covariance = snapshot, None
        if self._plan.has_covariance:
            covariance = algorithm.covariance(state)
            self._discounted[node] = self._discounted[node] + algorithm.discounted(state)
        self._recorder.add(step, node, algorithm.estimate(state), covariance)

    def end(self) -> None:
        program, count = self._program, self._plan.nodes
        network, diverged = Variable(np.zeros(2)), Variable(False)
        self._recorder.end()
        for node in loop(0, count):
            sums = self._sums[node] | {"discounted": self._discounted[node]}
            program.sums.add(node, *(sums[name] for name in sum_names(self._plan)))
            square = sums["one_step"] / sums["scored"]
            program.outcomes.add(node, np.sqrt(square), square)
            for _ in when(self._plan.is_honest(node)):
                network.value = network.value + np.stack([sums["one_step"], sums["scored"]])
            last = self._executor.algorithm(node).estimate(
                self._executor.states[0 if self._plan.central else node]
            )
            diverged.value = diverged.value | ~np.isfinite(squared(last).sum())
        square = network.value[0] / network.value[1]
        program.outcomes.add(count, np.sqrt(square), square)
        program.traffic.add(0, *self._traffic.value, diverged.value)

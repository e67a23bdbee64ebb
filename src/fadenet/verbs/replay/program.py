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
    mahalanobis,
    vector,
    when,
)
from fadenet.logs import Log
from fadenet.models import BoundStateSpace, NodeSnapshot, Scores
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.runtime import Executor, Plan
from fadenet.verbs.replay.samples import LogReadings, as_reals

_LATE_SUMS = ("discounted", "nees")  # known only at the end of a step
SPREAD = ("rmse", "prediction_rmse")  # the scores of a whole run
_STRETCHES = 100


def stretches(log: Log) -> np.ndarray:
    """The first steps of the stretches over which the one-step error is pooled."""
    evenly = np.arange(_STRETCHES) * len(log.times) // _STRETCHES
    return np.unique(np.searchsorted(log.seconds, log.seconds[evenly]))


def _squared(x: np.ndarray) -> np.ndarray:
    return (x * np.conj(x)).real


@dataclass
class ReplayProgram(Program):
    """Tables that hold the log, and accumulators for all that a replay reports.

    Those over time have a row for each step and node, at step · nodes + node. Each holds a sum over
    the runs, of which `summarise` takes the mean.
    """

    plan: Plan
    readings: LogReadings
    first: Table  # the first step that is scored
    stretch: Table  # that each step is in
    truth: Table | None
    judged: Table | None  # whether a step counts against the truth, and how many do
    components: Components  # of the estimate, that the truth is of
    estimates: Accumulator
    squares: Accumulator | None  # of the estimates' distances from the centre, with several runs
    centre: Table  # or their spread would drown in the squares of map coordinates
    variances: Accumulator | None
    errors: Accumulator | None  # squared, against the truth
    curve: Accumulator  # each stretch's squared innovations, and their count
    sums: Accumulator  # of each node's scores
    outcomes: (
        Accumulator  # each node's scores of a whole run and their squares, and then the network's
    )
    traffic: Accumulator

    @classmethod
    def of(
        cls, plan: Plan, log: Log, first: int, judged: np.ndarray | None, runs: int
    ) -> "ReplayProgram":
        rows, size = len(log.times) * plan.nodes, plan.model.size
        known = judged is not None and log.truth is not None
        lengths = np.diff(stretches(log), append=len(log.times))
        return cls(
            plan,
            LogReadings.of(log),
            Table([first, 0 if judged is None else judged.sum()]),
            Table(np.repeat(np.arange(len(lengths)), lengths)),
            Table(log.truth) if known else None,
            Table(judged) if known else None,
            log.components,
            Accumulator(rows, size * (1 + plan.model.complex)),
            Accumulator(rows, size) if runs > 1 else None,
            plan.model.mean if isinstance(plan.model, BoundStateSpace) else Table([np.zeros(size)]),
            Accumulator(rows, size) if plan.has_covariance else None,
            Accumulator(rows, 1) if known else None,
            Accumulator(_STRETCHES, 2),
            Accumulator(plan.nodes, len(sum_names(plan))),
            Accumulator(plan.nodes + 1, 2 * len(SPREAD)),
            Accumulator(1, len(plan.traffic_names) + 1),
        )

    def process(self) -> Process:
        return _Run(self)


def sum_names(plan: Plan) -> tuple[str, ...]:
    scores = dict.fromkeys(("square_innovation", *plan.model.replay_score_names))
    return "readings", "scored", *scores, *(_LATE_SUMS if plan.has_covariance else ())


class _Run(Process):
    def __init__(self, program: ReplayProgram) -> None:
        self._program, self._plan, self._executor = (
            program,
            program.plan,
            Executor(program.plan, self),
        )
        self._sums, self._late = State(self._plan.nodes), State(self._plan.nodes)
        self._traffic = Variable(kept=True)

    def begin(self) -> None:
        self._executor.begin()
        self._traffic.value = np.zeros(len(self._plan.traffic_names))
        for node in loop(0, self._plan.nodes):
            self._sums[node] = {x: 0.0 for x in sum_names(self._plan) if x not in _LATE_SUMS}
            self._late[node] = 0.0, 0.0, 0.0

    def step(self, i: int) -> None:
        sent = (*self._executor.step(i), self._executor.energy.value)
        self._traffic.value = self._traffic.value + np.stack(sent[: len(self._traffic.value)])

    def sample(self, node: int, step: int) -> Any:
        return self._program.readings.sample(self._plan.model, step * self._plan.nodes + node)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        # A user's model forecasts no reading, and so has no innovation.
        scores: Scores = {"square_innovation": np.nan, "scored": 1.0}
        scores |= self._plan.model.replay_scores(snapshot, sample)
        counts = sample.present & (snapshot.step >= self._program.first[0])
        scores = {name: np.where(counts, score, 0.0) for name, score in scores.items()}
        stretch = self._program.stretch[snapshot.step]
        for _ in when(self._plan.is_honest(snapshot.node)):
            self._program.curve.add(stretch, scores["square_innovation"], scores["scored"])
        scores["readings"] = np.where(sample.present, 1.0, 0.0)
        self._sums[snapshot.node] = {
            name: x + scores[name] for name, x in self._sums[snapshot.node].items()
        }

    def after(self, snapshot: NodeSnapshot) -> None:
        program, algorithm, row = (
            self._program,
            snapshot.algorithm,
            snapshot.step * self._plan.nodes + snapshot.node,
        )
        estimate = algorithm.estimate(snapshot.state)
        program.estimates.add(row, *as_reals(estimate))
        if program.squares:
            program.squares.add(row, _squared(estimate - program.centre[0]))
        if not program.variances and not program.errors:
            return
        error, discounted, nees = self._late[snapshot.node]
        if program.variances:
            program.variances.add(row, np.diagonal(algorithm.covariance(snapshot.state)))
            discounted = discounted + algorithm.discounted(snapshot.state)
        if program.errors and program.truth and program.judged:
            angles = getattr(self._plan.model, "angles", ())
            chosen = vector(np.stack([estimate[k] for k in program.components]))
            turning = tuple(k for k, own in enumerate(program.components) if own in angles)
            miss = wrap(chosen - program.truth[snapshot.step], turning)
            square = _squared(miss).sum()
            program.errors.add(row, square)
            error = error + np.where(program.judged[snapshot.step], square, 0.0)
            if program.variances:
                known = list(program.components)
                block = algorithm.covariance(snapshot.state)[known][:, known]
                nees = nees + np.where(
                    program.judged[snapshot.step], mahalanobis(miss, block)[0], 0.0
                )
        self._late[snapshot.node] = error, discounted, nees

    def end(self) -> None:
        program, count = self._program, self._plan.nodes
        network, diverged = Variable(np.zeros(3)), Variable(False)
        for node in loop(0, count):
            error, *late = self._late[node]
            sums = self._sums[node] | dict(zip(_LATE_SUMS, late, strict=True))
            program.sums.add(node, *(sums[name] for name in sum_names(self._plan)))
            rmse = np.sqrt(error / program.first[1])
            outcome = np.stack([rmse, np.sqrt(sums["square_innovation"] / sums["scored"])])
            program.outcomes.add(node, outcome, outcome**2)
            for _ in when(self._plan.is_honest(node)):
                network.value = network.value + np.stack(
                    [rmse, sums["square_innovation"], sums["scored"]]
                )
            last = self._executor.algorithm(node).estimate(
                self._executor.states[0 if self._plan.central else node]
            )
            diverged.value = diverged.value | ~np.isfinite(_squared(last).sum())
        rmse, square, scored = network.value
        outcome = np.stack([rmse / self._plan.honest_count, np.sqrt(square / scored)])
        program.outcomes.add(count, outcome, outcome**2)
        program.traffic.add(0, *self._traffic.value, diverged.value)

"""A run's estimates over time, and their errors against a truth. Filters and smoothers share it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import (
    Accumulator,
    State,
    Table,
    TreeNode,
    Variable,
    loop,
    mahalanobis,
    vector,
    when,
)
from fadenet.logs import Log
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.rules.gaussian import pack
from fadenet.runtime import Plan
from fadenet.verbs.replay.samples import as_reals

Totals = dict[Accumulator, np.ndarray]


def squared(x: np.ndarray) -> np.ndarray:
    return (x * np.conj(x)).real


class Wanted(NamedTuple):
    """What to record beside the estimates."""

    judged: np.ndarray | None  # which steps count against the log's truth. With None, it is ignored
    runs: int
    covariances: bool  # whole, and not only the variances


@dataclass
class Track(TreeNode):
    """Accumulators, which each hold a sum over the runs.

    Those over time have a row for each step and node, at step · nodes + node.
    """

    nodes: int
    estimates: Accumulator
    squares: Accumulator | None  # of the estimates' distances from the centre, with several runs
    centre: Table  # or their spread would drown in the squares of map coordinates
    variances: Accumulator | None  # or, if `whole`, the covariances' upper triangles
    whole: bool
    truth: Table | None
    truths: int  # its rows for a step: one, or one for each node
    judged: Table | None
    judged_count: Table
    shares: Table  # of each node in the network's mean, which leaves attackers out
    components: Components  # of the estimate, that the truth is of
    angles: Components  # among those
    errors: Accumulator | None  # squared
    scores: Accumulator  # a run's RMSE, its square and summed NEES: by node, and then their mean

    @classmethod
    def of(cls, plan: Plan, log: Log, nodes: int, wanted: Wanted) -> "Track":
        model, (judged, runs, whole) = plan.model, wanted
        rows, size, known = len(log.times) * nodes, model.size, judged is not None
        angles, truth = getattr(model, "angles", ()), log.truth if known else None
        return cls(
            nodes,
            Accumulator(rows, size * (1 + model.complex)),
            Accumulator(rows, size) if runs > 1 else None,
            model.mean if isinstance(model, BoundStateSpace) else Table([np.zeros(size)]),
            Accumulator(rows, size * (size + 1) // 2 if whole else size)
            if plan.has_covariance
            else None,
            whole and plan.has_covariance,
            Table(truth.reshape(-1, truth.shape[-1])) if truth is not None else None,
            truth.shape[1] if truth is not None and truth.ndim == 3 else 1,
            Table(judged) if known else None,
            Table([0 if judged is None else judged.sum()]),
            Table(plan.honest / plan.honest_count if nodes > 1 else [1.0]),
            log.components,
            tuple(k for k, own in enumerate(log.components) if own in angles),
            Accumulator(rows, 1) if known else None,
            Accumulator(nodes + 1, 3),
        )


class Recorder:
    """Writes one run to a `Track`."""

    def __init__(self, track: Track) -> None:
        self._track, self._sums = track, State(track.nodes)

    def begin(self) -> None:
        if self._track.errors:
            for node in loop(0, self._track.nodes):
                self._sums[node] = 0.0, 0.0

    def add(
        self, step: int, node: int, estimate: np.ndarray, covariance: np.ndarray | None
    ) -> None:
        track = self._track
        row = step * track.nodes + node
        track.estimates.add(row, *as_reals(estimate))
        if track.squares:
            track.squares.add(row, squared(estimate - track.centre[0]))
        if track.variances and covariance is not None:
            track.variances.add(row, pack(covariance) if track.whole else np.diagonal(covariance))
        if not (track.errors and track.truth and track.judged):
            return
        known, counts = list(track.components), track.judged[step]
        truth = track.truth[step if track.truths == 1 else row]
        miss = wrap(vector(np.stack([estimate[k] for k in known])) - truth, track.angles)
        track.errors.add(row, square := squared(miss).sum())
        error, nees = self._sums[node]
        if covariance is not None:
            nees = nees + np.where(counts, mahalanobis(miss, covariance[known][:, known])[0], 0.0)
        self._sums[node] = error + np.where(counts, square, 0.0), nees

    def end(self) -> None:
        track, total = self._track, Variable(np.zeros(2))
        if not track.errors:
            return
        for node in loop(0, track.nodes):
            error, nees = self._sums[node]
            rmse = np.sqrt(error / track.judged_count[0])
            track.scores.add(node, rmse, rmse**2, nees)
            for _ in when(track.shares[node] > 0):
                total.value = total.value + track.shares[node] * np.stack([rmse, nees])
        rmse, nees = total.value
        track.scores.add(track.nodes, rmse, rmse**2, nees)

"""Each node's error where the gains are random: the mean of its exact error given a few runs' luck.

That luck is which messages and readings arrive, who swaps with whom and, for sensors that are not
linear, the target's track. Holding the gains at their mean would need no runs, but is dB off where
nodes see different parts of the state, as the mean track alone is once the tracks spread.
"""

from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import BoundStateSpace
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.results.assumptions import ARRIVALS, TANGENTS, Untrusted
from fadenet.runtime import Plan
from fadenet.scenario import Simulation
from fadenet.theory.tracking.algebra import diagonal, trace
from fadenet.theory.tracking.conditional import Coupled, Separate, widened
from fadenet.theory.tracking.errors import noise_factors
from fadenet.theory.tracking.patterns import Patterns
from fadenet.theory.tracking.system import (
    MOST_NUMBERS,
    LinearMoves,
    LinearSystem,
    arrival_rates,
)
from fadenet.theory.tracking.tracks import Tracks

_FEWEST_RUNS, _MOST_RUNS = 16, 1024
# In nominal seconds, which come from the sizes, so that all machines choose alike.
_A_STEP, _EARLY_SECONDS, _MOST_SECONDS = 2e-3, 0.2, 10.0
_PRECISION, _AT_A_NODE = 0.025, 0.06  # relative standard errors: 0.1 and 0.25 dB
_FIRST_LOOK, _PATIENCE = 64, 512  # steps, in looking for a steady state
_EARLY_STEPS = 8
_WIDEST = 1e8  # a variance before a reading, over the reading's
# What the tangents may miss, over what they explain. Trials lost tracks from 2.7 on.
_MOST_USUAL_BEND, _MOST_EXTREME_BEND = 0.05, 1.0


class _Course(NamedTuple):
    """`rows` has, by step, run and filter, the variance of each component's error and the NEES."""

    rows: np.ndarray
    settled: bool
    bends: np.ndarray | None  # as `Tracks` has them


def _has_settled(rows: np.ndarray) -> bool:
    """Whether the later half differs from the quarter before it by no more than chance."""
    earlier, later = (x.mean(axis=0) for x in np.split(rows, [len(rows) // 4, len(rows) // 2])[1:])
    change = later - earlier
    chance = 4 * change.std(axis=0, ddof=1) / len(change) ** 0.5
    return bool((abs(change.mean(axis=0)) <= chance + 1e-9 * later.mean(axis=0)).all())


class _Averaging:
    def __init__(
        self, plan: Plan, model: BoundStateSpace, moves: LinearMoves, system: LinearSystem | None
    ) -> None:
        self._plan, self._model, self._moves, self._system = plan, model, moves, system
        self._patterns, self._filters = Patterns(plan, arrival_rates(model)), plan.nodes
        if plan.central:
            self._filters = 1

    def seconds(self) -> float:
        """For one step of one run."""
        nodes, size, mixes = self._plan.nodes, self._model.size, self._patterns.mixes
        joint = mixes * (nodes * size) ** 2 * (nodes + 100) * 3e-10
        routes = self._patterns.rounds * self._filters * nodes * (nodes + 100) * 1e-10
        return joint + routes + nodes * (size**2 + 8) * 4e-7

    def course(self, runs: int, iterations: int, until_settled: bool = True) -> _Course:
        """That of a model which does not change with time goes on until it has settled."""
        model, moves, system, plan = self._model, self._moves, self._system, self._plan
        invariant = until_settled and system is not None and system.period == 1
        most = min(
            int(_MOST_SECONDS / (runs * self.seconds() + _A_STEP / 4)),
            MOST_NUMBERS // (runs * self._filters * (model.size + 1)),
        )
        too_long = NoTheory(f"with random gains, the limit for this size is {most:,} steps")
        if most < (min(iterations, _FIRST_LOOK) if invariant else iterations):
            raise too_long
        rng, start, rows = np.random.default_rng(0), moves.start @ moves.start.T, []
        filters = Separate(start, runs, self._filters)
        if self._patterns.mixes:
            filters = Coupled(start, runs, self._filters, pools=not plan.method.part.analogue)
        tracks = None if system else Tracks(model, moves, runs, rng)
        assumed, true = (x[:, None, None] for x in noise_factors(model))
        for step in range(min(max(iterations, _PATIENCE * invariant), most)):
            if system:
                information = system.information[None, step % system.period]
                information = information / np.outer(system.units, system.units)
            else:
                assert tracks
                information = tracks.information(widened(filters.true_covariances()))
            if not step and trace(information @ start).max() > _WIDEST:
                raise NoTheory("the prior is over 10,000 times as wide as a reading's noise")
            pattern = self._patterns.draw(rng, runs)
            filters.take_in(pattern, information / assumed, information * true / assumed**2)
            errors = filters.true_covariances()
            nees = (filters.inverses * errors).sum(axis=(2, 3))
            rows.append(np.concatenate([diagonal(errors), nees[..., None]], axis=2))
            looks = invariant and len(rows) >= _FIRST_LOOK and len(rows).bit_count() == 1
            if looks and _has_settled(np.array(rows)[..., :-1]):
                return _Course(np.array(rows), True, None)
            phase = step % len(moves.noises)
            filters.move(moves.transitions[phase], moves.noises[phase])
        if len(rows) < iterations:
            raise too_long
        return _Course(
            np.array(rows[:iterations]), False, np.array(tracks.bends) if tracks else None
        )


def _first_trusted(bends: np.ndarray, tail: int) -> int:
    """The step from which the tangents have long been good. Raises unless the tail is after it."""
    extreme, usual = bends[:-tail, :2].T / bends[:-tail, 2].clip(1e-300)
    in_tail = bends[-tail:, :2].sum(axis=0) / bends[-tail:, 2].sum().clip(1e-300)
    if not (in_tail <= (_MOST_EXTREME_BEND, _MOST_USUAL_BEND)).all():
        raise Untrusted(TANGENTS, "the error is too large for that")
    first = 2 * (np.flatnonzero(usual > _MOST_USUAL_BEND).max(initial=-1) + 1)
    if not extreme.max(initial=0) <= _MOST_EXTREME_BEND or first > len(usual):
        raise Untrusted(TANGENTS, "earlier errors are too large for that, and tracks may be lost")
    return int(first)


def _scatter(ends: np.ndarray) -> float:
    """The widest standard error of the MSDs, which are by run and filter, over its limit."""
    msd = np.column_stack([ends, ends.mean(axis=1)])
    errors = msd.std(axis=0, ddof=1) / len(msd) ** 0.5 / msd.mean(axis=0).clip(1e-300)
    return float(max(errors[:-1].max() / _AT_A_NODE, errors[-1] / _PRECISION))


def _mean_curves(averaging: _Averaging, course: _Course) -> np.ndarray:
    """By step and filter. A step has no others to average with, so more is done against chance."""
    msd, runs = course.rows[..., :-1].sum(axis=3).mean(axis=1), course.rows.shape[1]
    if course.settled:
        steps, sums = np.arange(len(msd)), np.cumsum(np.vstack([0 * msd[0], msd]), axis=0)
        low, high = steps - steps // 8, np.minimum(steps + steps // 8 + 1, len(msd))
        low[len(msd) // 2 :], high[len(msd) // 2 :] = len(msd) // 2, len(msd)
        msd = (sums[high] - sums[low]) / (high - low)[:, None]
    # While the prior is wide, a rare run in which nothing arrives carries much of the mean.
    more = int(min(_EARLY_SECONDS / _EARLY_STEPS / averaging.seconds(), 4 * _MOST_RUNS))
    if more > 2 * runs:
        early = averaging.course(more, min(_EARLY_STEPS, len(msd)), until_settled=False).rows
        msd[: len(early)] = early[..., :-1].sum(axis=3).mean(axis=1)
    return np.asarray(msd)


def _curves(msd: np.ndarray, nodes: int, iterations: int, first: int) -> Quantities:
    """The last row holds for all later steps."""
    msd[:first], steps = np.nan, np.minimum(np.arange(iterations), len(msd) - 1)
    curves = {"network_msd_curve": Quantity(("iteration",), msd.mean(axis=1)[steps])}
    if iterations * nodes <= MOST_NUMBERS:
        rows = np.broadcast_to(msd, (len(msd), nodes))[steps]
        curves["msd_curve"] = Quantity(("iteration", "node"), rows)
    return curves


def averaged_errors(
    plan: Plan,
    model: BoundStateSpace,
    moves: LinearMoves,
    system: LinearSystem | None,
    settings: Simulation,
    curves: bool,
) -> Quantities:
    """Of the steady state if it finds one, and else over the tail. `system` is a linear model's."""
    averaging, assumed = _Averaging(plan, model, moves, system), ARRIVALS if system else TANGENTS
    if moves.grows:
        raise Untrusted(assumed, "the state grows exponentially, so that rare runs decide the mean")
    runs = int(np.clip(_A_STEP / averaging.seconds(), _FEWEST_RUNS, 256))
    tail = settings.tail_length
    while True:
        try:
            course = averaging.course(runs, settings.iterations)
        except np.linalg.LinAlgError:
            raise NoTheory(
                "rounding ruins a covariance, as where a variance grows unseen"
            ) from None
        first = 0 if course.bends is None else _first_trusted(course.bends, tail)
        ends = course.rows[len(course.rows) // 2 if course.settled else -tail :].mean(axis=0)
        if (scatter := _scatter(ends[..., :-1].sum(axis=2))) <= 1:
            break
        runs = int(runs * np.fmin(max(1.5 * scatter**2, 2), _MOST_RUNS))
        if runs > _MOST_RUNS or runs * len(course.rows) * averaging.seconds() > _MOST_SECONDS:
            raise Untrusted(assumed, "the error differs too much from one run to another")
    means = np.broadcast_to(ends.mean(axis=0), (plan.nodes, model.size + 1)).clip(0)
    msd, notes = means[:, :-1].sum(axis=1), []
    if system and not course.settled:
        notes.append("it found no steady state, so the error is the mean over the tail")
    if first and curves:
        notes.append(f"the learning curves begin at iteration {first:,}, once the errors are small")
    found = {
        "applies": single(True),
        "reason": single("; ".join(notes)),
        "assumes": single(assumed),
        "msd": by_node(msd),
        "bias": by_node(0 * msd),
        "rmse": Quantity(("node", "component"), np.sqrt(means[:, :-1])),
        "nees": by_node(means[:, -1]),
        "network_msd": single(float(msd.mean())),
        **({"stable": single(True)} if course.settled else {}),
    }
    if curves:
        found |= _curves(_mean_curves(averaging, course), plan.nodes, settings.iterations, first)
    return found

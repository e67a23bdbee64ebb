"""The steady state and the learning curves of an algorithm that is affine in its state.

A cycle of steps moves the state's mean by  m ← B·m + c,  and its covariance by  P ← L(P) + C(m).
B may have the eigenvalue 1: for a sum that the algorithm conserves, as gradient tracking does, or
for a truth that drifts. Those modes are projected out, the rest is solved for as in the theory of
LMS, and the error has a steady state if whatever grows in those modes never reaches it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.leaps import Chart, Recurrence, expected_effort
from fadenet.theory.limits import MOST_WORK, TooCostly
from fadenet.theory.lms.operators import Operator
from fadenet.theory.lms.steady import obstacle
from fadenet.theory.lms.system import ROUNDING, Stability, symmetrised
from fadenet.theory.seen import Seen
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.moments import Moments, Passage, Scorer, mean_map, through
from fadenet.theory.symbolic.timeline import Stretch, Timeline

_UNIT = 1e-13  # a singular value of B − I, relative to B, that counts as 0
_NOTHING = 1e-9  # of a variance, relative to what it would be if nothing cancelled
_SETTLED = 1e-13
_UNREPEATED = "the step changes with time and never repeats, so there are only learning curves"
_WANDERS = (
    "a part of the error is a random walk, and grows without bound: the links disturb a sum that "
    "the algorithm must conserve, or the estimate follows a drifting parameter only in part"
)


class Settled(NamedTuple):
    """The end of an estimator's course. With a `reason`, it has no steady state."""

    stability: Stability
    reason: str = ""
    passages: tuple[Passage, ...] = ()  # of a cycle in the steady state
    share: float = 1.0  # of their errors that lasts: 0 where those fall for ever


def _unit_modes(change: np.ndarray) -> np.ndarray | None:
    """The projector on the modes of B with the eigenvalue 1, along the others, given B − I."""
    if not len(change) or np.linalg.svdvals(change)[-1] > (
        least := _UNIT * (1 + abs(change).max())
    ):
        return None
    left, sizes, right = np.linalg.svd(change)
    left, right = left[:, sizes <= least].T, right[sizes <= least].T
    if np.linalg.svdvals(left @ right).min(initial=1) < 1e-10:
        raise NoTheory(
            "the step has a repeated eigenvalue 1, so its state drifts as a power of time"
        )
    return np.asarray(right @ np.linalg.solve(left @ right, left))


class _Cycle:
    """The steps that repeat for ever."""

    def __init__(self, timeline: Timeline, start: Moments) -> None:
        self._steps, self._start = timeline.stretches[-1].cycle, start
        self.change = mean_map(self._steps, self.passages(start)) - np.eye(len(start.mean))
        self._unit = _unit_modes(self.change) if np.isfinite(self.change).all() else None
        self._rest = None if self._unit is None else np.eye(len(start.mean)) - self._unit
        if self._unit is not None:
            self.change = self.change - self._unit  # B's eigenvalues 1 become 0
        self.rounding = float(ROUNDING * max(1, abs(self.change).sum(axis=1).max(initial=0)))

    def passages(self, moments: Moments, forced: bool = True) -> list[Passage]:
        return list(through(self._steps, moments, forced=forced))

    def _moved(self, covariance: np.ndarray) -> np.ndarray:
        return self.passages(Moments(self._start.mean, covariance), False)[-1].moments.covariance

    def _decaying(self, covariance: np.ndarray) -> np.ndarray:
        return covariance if self._rest is None else self._rest @ covariance @ self._rest.T

    def operator(self) -> Operator:
        def change(x: np.ndarray) -> np.ndarray:
            return symmetrised(self._decaying(self._moved(self._decaying(x))) - x)

        return Operator(change, self.change, self.rounding)

    def steady(self, operator: Operator) -> Moments:
        """In the modes that do not decay, it has what the start had."""
        mean, kept = self._start.mean, 0 * self._start.covariance
        for _ in range(2):  # the second time refines it
            left = self.passages(Moments(mean, kept))[-1].moments.mean - mean
            mean = mean - np.linalg.solve(
                self.change, left if self._rest is None else self._rest @ left
            )
        if self._unit is not None:
            kept = self._unit @ self._start.covariance @ self._unit.T

        def residual(x: np.ndarray) -> np.ndarray:
            after = self.passages(Moments(mean, kept + self._decaying(x)))[-1].moments
            return symmetrised(self._decaying(after.covariance) - x)

        return Moments(mean, kept + operator.solve(residual))

    def wanders(self, steady: Moments) -> bool:
        """Whether noise feeds a mode that does not decay, and an estimate depends on that mode."""
        if self._unit is None or self._rest is None:
            return False
        # Any transient feeds them too, if it can, so a covariance in all other modes is added.
        size = abs(steady.covariance).max() or np.square(steady.mean).max() or 1.0
        before = steady.covariance + size * self._rest @ self._rest.T
        after = self.passages(Moments(steady.mean, before))[-1].moments
        drift = self._unit @ (after.mean - steady.mean)
        fed = self._unit @ (after.covariance - before) @ self._unit.T
        noise = self.rounding * 100 * abs(self._unit).sum(axis=1).max() ** 2
        if abs(drift).max() > noise * abs(steady.mean).max():
            fed = fed + np.outer(drift, drift)
        elif abs(fed).max() <= noise * abs(before).max():
            return False
        passages = self.passages(Moments(steady.mean, fed), forced=False)
        seen = [abs(x.covariance).max() for passage in passages for x in passage.watched.values()]
        spilt = abs(passages[-1].moments.covariance - fed).max()
        return bool(max(spilt, *seen) > _NOTHING * abs(fed).max())


def _into_last_cycle(timeline: Timeline) -> Moments:
    """Moments that have what the algorithm conserves, for which each cycle need run only once."""
    moments = timeline.first_moments()
    for stretch in timeline.stretches[:-1]:
        *_, last = through(stretch.cycle, moments)
        moments = last.moments
    return moments


def _has_settled(old: Moments, new: Moments) -> bool:
    """Whether they are the same to rounding, or have overflowed."""
    deviations = np.sqrt(abs(new.covariance.diagonal()))
    return not (
        (abs(new.mean - old.mean) > _SETTLED * deviations + ROUNDING * abs(new.mean).max()).any()
        or (abs(new.covariance - old.covariance) > _SETTLED * deviations.max() ** 2).any()
    )


@dataclass
class _Turn(Recurrence[Moments]):
    """A cycle of a stretch, which is affine in the first two moments about any fixed origin."""

    stretch: Stretch
    score: Scorer
    origin: np.ndarray | None = None  # where the mean leads, so that its size costs no digits

    def advance(self, state: Moments) -> tuple[Moments, Seen]:
        passages = list(through(self.stretch.cycle, state))
        seen = (self.score.seen(x, self.stretch.jumps) for x in passages)
        return passages[-1].moments, Seen(*map(np.array, zip(*seen, strict=True)))

    def _origin(self, state: Moments) -> np.ndarray:
        passages = list(through(self.stretch.cycle, state))
        change = mean_map(self.stretch.cycle, passages) - np.eye(len(state.mean))
        move = passages[-1].moments.mean - state.mean
        finite = np.isfinite(change).all() and np.isfinite(move).all()
        return state.mean - (np.linalg.lstsq(change, move)[0] if finite else 0)

    def chart(self, state: Moments) -> Chart[Moments]:
        origin = self.origin = self._origin(state) if self.origin is None else self.origin
        sizes = np.sqrt(abs(state.covariance.diagonal()) + (state.mean - origin) ** 2)
        sizes = np.where(sizes > 0, sizes, sizes.max())
        units = np.outer(sizes, sizes)

        def to_point(moments: Moments) -> np.ndarray:
            mean = (moments.mean - origin) / sizes
            return np.append(mean, moments.covariance / units + np.outer(mean, mean))

        def to_state(point: np.ndarray) -> Moments:
            mean, second = np.split(point, [len(sizes)])
            covariance = second.reshape(units.shape) - np.outer(mean, mean)
            return Moments(origin + mean * sizes, covariance * units)

        return Chart(to_point(state), to_state, to_point)


class Exact:
    """Ask for the steady state first: its radius tells how long the curves will take."""

    def __init__(self, timeline: Timeline, data: SymbolicData) -> None:
        self._timeline, self._score, self._log_radius = timeline, Scorer(data), np.nan

    def steady_state(self) -> Settled:
        timeline = self._timeline
        if not timeline.repeats:
            return Settled(Stability(False, np.nan, np.nan), _UNREPEATED)
        cycle = _Cycle(timeline, _into_last_cycle(timeline))
        period = len(timeline.stretches[-1].cycle)
        if not np.isfinite(np.linalg.norm(cycle.change)):
            return Settled(overflow := Stability(False, np.inf, np.inf), obstacle(overflow))
        operator = cycle.operator()
        stability = operator.stability(radius=True)
        stability = Stability(stability.stable, *(x / period for x in stability[1:]))
        self._log_radius = stability.mean_square
        if reason := obstacle(stability):
            return Settled(stability, reason)
        if cycle.wanders(steady := cycle.steady(operator)):
            return Settled(Stability(False, stability.mean, 0.0), _WANDERS)
        return Settled(stability, "", tuple(cycle.passages(steady)))

    def curves(self, iterations: int, notes: list[str]) -> np.ndarray:
        """The errors by iteration. A cycle is not repeated once they are the same to rounding."""
        timeline, radius = self._timeline, self._log_radius
        rows, moments, work, left = list[np.ndarray](), timeline.first_moments(), 0.0, iterations
        settling = np.log(_SETTLED) / radius if radius < 0 else np.inf
        last = timeline.stretches[-1].cycle
        needed = expected_effort(min(iterations, settling) / len(last), moments.covariance.size)
        if radius < 0 and needed * sum(step.work for step in last) > MOST_WORK:
            raise TooCostly
        for stretch in timeline.stretches:
            moments = timeline.after_jump(moments) if stretch.follows_jump else moments
            period, each = len(stretch.cycle), sum(step.work for step in stretch.cycle)
            cycles = min(stretch.cycles, -(-left // period))
            left -= cycles * period
            for part in _Turn(stretch, self._score).course(moments, cycles, settling / period):
                if (work := work + each * part.effort) > MOST_WORK:
                    raise TooCostly
                rows.append(np.concatenate(part.errors))
                before, moments, cycles = moments, part.state, cycles - len(part.errors)
                if _has_settled(before, moments):
                    rows.append(np.tile(part.errors[-1], (cycles, 1, 1)))
                    break
        return np.concatenate(rows)[:iterations].clip(0)

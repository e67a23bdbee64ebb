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


class _UnitModes:
    """The modes of B with the eigenvalue 1, given B − I.

    `sums` has orthonormal rows, for what the mean conserves. The other modes make up the space
    where those are 0, and `onto_rest` is the orthogonal projector on it. `projector` gives the part
    in these modes instead, along the others. It grows as 1 / step, and so magnifies rounding.
    """

    def __init__(self, change: np.ndarray, least: float) -> None:
        left, sizes, right = np.linalg.svd(change)
        self.sums, right = left[:, sizes <= least].T, right[sizes <= least].T
        if np.linalg.svdvals(self.sums @ right).min(initial=1) < 1e-10:
            raise NoTheory(
                "the step has a repeated eigenvalue 1, so its state drifts as a power of time"
            )
        self.projector = right @ np.linalg.solve(self.sums @ right, self.sums)
        self.onto_rest = np.eye(len(change)) - self.sums.T @ self.sums

    @classmethod
    def of(cls, change: np.ndarray) -> "_UnitModes | None":
        if not len(change) or not np.isfinite(change).all():
            return None
        least = _UNIT * (1 + abs(change).max())
        return None if np.linalg.svdvals(change)[-1] > least else cls(change, least)


class _Cycle:
    """The steps that repeat for ever."""

    def __init__(self, timeline: Timeline, start: Moments) -> None:
        self._steps, self._start = timeline.stretches[-1].cycle, start
        matrix, self._eye = mean_map(self._steps, self.passages(start)), np.eye(len(start.mean))
        self._unit = unit = _UnitModes.of(matrix - self._eye)
        self.change = (matrix @ unit.onto_rest if unit else matrix) - self._eye  # 1s become 0s
        self.rounding = float(ROUNDING * max(1, abs(self.change).sum(axis=1).max(initial=0)))

    def passages(self, moments: Moments, forced: bool = True) -> list[Passage]:
        return list(through(self._steps, moments, forced=forced))

    def _moved(self, covariance: np.ndarray) -> np.ndarray:
        return self.passages(Moments(self._start.mean, covariance), False)[-1].moments.covariance

    def _is_rounding(self, part: np.ndarray, whole: np.ndarray) -> bool:
        return bool(abs(part).max(initial=0) <= 100 * self.rounding * abs(whole).max())

    def _within(self, covariance: np.ndarray) -> np.ndarray:
        """The nearest one in the modes that decay."""
        unit = self._unit
        return unit.onto_rest @ covariance @ unit.onto_rest if unit else covariance

    def _decaying(self, covariance: np.ndarray) -> np.ndarray:
        """Its part in those modes."""
        if not self._unit or self._is_rounding(self._unit.sums @ covariance, covariance):
            return self._within(covariance)
        rest = self._eye - self._unit.projector
        return np.asarray(rest @ covariance @ rest.T)

    def operator(self) -> Operator:
        def change(x: np.ndarray) -> np.ndarray:
            return symmetrised(self._decaying(self._moved(self._within(x))) - x)

        return Operator(change, self.change, self.rounding)

    def lasting(self) -> Moments:
        """The steady mean, with the start's covariance in the modes that do not decay."""
        mean, kept, unit = self._start.mean, 0 * self._start.covariance, self._unit
        for _ in range(2):  # the second time refines it
            left = self.passages(Moments(mean, kept))[-1].moments.mean - mean
            if unit and not self._is_rounding(unit.sums @ left, np.append(mean, left)):
                left = left - unit.projector @ left
            mean = mean - np.linalg.solve(self.change, unit.onto_rest @ left if unit else left)
        if unit:
            kept = unit.projector @ self._start.covariance @ unit.projector.T
        return Moments(mean, kept)

    def steady(self, operator: Operator, lasting: Moments) -> Moments:
        mean, kept = lasting

        def residual(x: np.ndarray) -> np.ndarray:
            after = self.passages(Moments(mean, kept + self._within(x)))[-1].moments
            return symmetrised(self._decaying(after.covariance) - x)

        return Moments(mean, kept + operator.solve(residual))

    def wanders(self, lasting: Moments) -> bool:
        """Whether something feeds a mode that does not decay, and an estimate depends on it."""
        if not (unit := self._unit):
            return False
        after = self.passages(lasting)[-1].moments
        drift = unit.sums @ (after.mean - lasting.mean)
        drift = 0 * drift if self._is_rounding(drift, lasting.mean) else drift
        # Roots of what the mean adds, the noises, and whatever is in the other modes.
        feeds = [drift[:, None]]
        for old, new in (
            (lasting.covariance, after.covariance),
            (unit.onto_rest, self._moved(unit.onto_rest)),
        ):
            sizes, axes = np.linalg.eigh(unit.sums @ (new - old) @ unit.sums.T)
            real = [not self._is_rounding(size, np.append(old, new)) for size in sizes]
            feeds.append(axes * np.sqrt(abs(sizes) * real))
        roots = (unit.projector @ unit.sums.T @ fed for fed in feeds if fed.any())
        return any(self._shows(root @ root.T) for root in roots)

    def _shows(self, covariance: np.ndarray) -> bool:
        """Whether this covariance of modes that do not decay reaches an error, or another mode."""
        passages = self.passages(Moments(self._start.mean, covariance), forced=False)
        seen = [abs(x.covariance).max() for passage in passages for x in passage.watched.values()]
        spilt = abs(passages[-1].moments.covariance - covariance).max()
        return bool(max(spilt, *seen) > _NOTHING * abs(covariance).max())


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


class _Anchor(NamedTuple):
    """What stays put along a stretch."""

    origin: np.ndarray  # where the mean leads, so that its size costs no digits
    constants: np.ndarray  # a row for each sum of the state that is the same in every run and cycle

    @classmethod
    def of(cls, stretch: Stretch, state: Moments) -> "_Anchor":
        passages = list(through(stretch.cycle, state))
        change = mean_map(stretch.cycle, passages) - np.eye(len(state.mean))
        mean, covariance = passages[-1].moments
        move = mean - state.mean
        if not all(np.isfinite(x).all() for x in (change, move, covariance)):
            return cls(state.mean, change[:0])
        left, sizes, _ = np.linalg.svd(change)
        sums = left[:, sizes <= _UNIT * (1 + abs(change).max())].T
        variances, axes = np.linalg.eigh(sums @ covariance @ sums.T)
        sums = axes.T @ sums
        # Each is compared with what it would be if its terms did not cancel.
        deviation = abs(sums) @ np.sqrt(abs(covariance.diagonal()))
        drifts = abs(sums @ move) > _UNIT * (abs(sums) @ abs(mean) + deviation)
        constants = sums[(abs(variances) <= _UNIT * deviation**2) & ~drifts]
        way = np.linalg.lstsq(np.vstack([change, constants]), np.pad(move, (0, len(constants))))[0]
        return cls(state.mean - way, constants)


@dataclass
class _Turn(Recurrence[Moments]):
    """A cycle of a stretch, which is affine in the first two moments about any fixed origin."""

    stretch: Stretch
    score: Scorer
    anchor: _Anchor | None = None

    def advance(self, state: Moments) -> tuple[Moments, Seen]:
        passages = list(through(self.stretch.cycle, state))
        seen = (self.score.seen(x, self.stretch.jumps) for x in passages)
        return passages[-1].moments, Seen(*map(np.array, zip(*seen, strict=True)))

    def chart(self, state: Moments) -> Chart[Moments]:
        origin, constants = self.anchor = self.anchor or _Anchor.of(self.stretch, state)
        sizes = np.sqrt(abs(state.covariance.diagonal()) + (state.mean - origin) ** 2)
        sizes = np.where(sizes > 0, sizes, sizes.max())
        units, fixed = np.outer(sizes, sizes), np.linalg.qr((constants * sizes).T).Q

        def conserving(x: np.ndarray) -> np.ndarray:
            """Rounding in a constant sum would never fade, and reaches the error as 1 / step²."""
            return x - fixed @ (fixed.T @ x) if len(constants) else x

        def to_point(moments: Moments) -> np.ndarray:
            mean = (moments.mean - origin) / sizes
            return np.append(mean, moments.covariance / units + np.outer(mean, mean))

        def to_state(point: np.ndarray) -> Moments:
            mean, second = np.split(point, [len(sizes)])
            mean, second = conserving(mean), conserving(conserving(second.reshape(units.shape)).T).T
            return Moments(origin + mean * sizes, (second - np.outer(mean, mean)) * units)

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
        if cycle.wanders(lasting := cycle.lasting()):
            return Settled(Stability(False, stability.mean, 0.0), _WANDERS)
        return Settled(stability, "", tuple(cycle.passages(cycle.steady(operator, lasting))))

    def curves(self, iterations: int, notes: list[str]) -> np.ndarray:
        """The errors by iteration. A cycle is not repeated once they are the same to rounding."""
        timeline, radius = self._timeline, self._log_radius
        rows, moments, work, left = list[np.ndarray](), timeline.first_moments(), 0.0, iterations
        settling = np.log(_SETTLED) / radius if radius < 0 else np.inf
        leaping = 0 if radius > 0 else settling  # a leap would lose the mean beside an explosion
        last = timeline.stretches[-1].cycle
        needed = expected_effort(min(iterations, settling) / len(last), moments.covariance.size)
        if radius < 0 and needed * sum(step.work for step in last) > MOST_WORK:
            raise TooCostly
        for stretch in timeline.stretches:
            moments = timeline.after_jump(moments) if stretch.follows_jump else moments
            period, each = len(stretch.cycle), sum(step.work for step in stretch.cycle)
            cycles = min(stretch.cycles, -(-left // period))
            left -= cycles * period
            for part in _Turn(stretch, self._score).course(moments, cycles, leaping / period):
                if (work := work + each * part.effort) > MOST_WORK:
                    raise TooCostly
                rows.append(np.concatenate(part.errors))
                before, moments, cycles = moments, part.state, cycles - len(part.errors)
                if _has_settled(before, moments):
                    rows.append(np.tile(part.errors[-1], (cycles, 1, 1)))
                    break
        return np.concatenate(rows)[:iterations].clip(0)

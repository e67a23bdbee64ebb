"""The course of an algorithm that is not affine, its regressions redone as the moments move.

It goes in strides of 2ⁿ cycles, each as long as the regressions at its two ends agree.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fadenet.results.assumptions import Untrusted
from fadenet.theory.adaptive.points import NoiseQuantiles
from fadenet.theory.adaptive.regression import LEAST_WIDTH, Fit, Inputs, Regression
from fadenet.theory.adaptive.strides import Strides
from fadenet.theory.limits import TooCostly
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.layers import CallLayer
from fadenet.theory.symbolic.linear import AffineMap
from fadenet.theory.symbolic.moments import Moments, Passage, Scorer, through
from fadenet.theory.symbolic.timeline import Stretch, Timeline

DIVERGED = 1e6  # times the model's scale of squared errors
LONGEST = 34  # doublings of a stride. Past that, rounding moves what the algorithm conserves
_FOR_EVER = 2.0 ** (LONGEST + 1)
_NEAR = 3  # times the steady MSD
_MOST_STRIDES, _MOST_STRIDES_TO_THE_END, _MOST_SOLVES = 400, 160, 12
_MOST_FEEDBACK = 0.25
_SETTLED, _JITTER = 2e-3, 0.1  # relative changes of the errors, in a stride past all transients
_LATER = 12  # doublings more, in which a random walk of the error would show


class Fitted(NamedTuple):
    regression: Regression
    inputs: Inputs
    fit: Fit
    affine_map: AffineMap

    @classmethod
    def of(cls, regression: Regression, inputs: Inputs, fit: Fit) -> "Fitted":
        return cls(regression, inputs, fit, regression.affine_map(inputs, fit))


class Visit(NamedTuple):
    """A cycle from some moments, with the errors in each of its steps and the regressions used."""

    moments: Moments
    passages: list[Passage]
    errors: np.ndarray
    fits: list[Fitted]
    spectra: np.ndarray  # the eigenvalues of all held matrices
    strides: Strides


class End(NamedTuple):
    """The last visit, and the stride to it. The errors tend to `factor` times its own: 0, 1 or ∞.

    It is NaN if they do not settle.
    """

    visit: Visit
    doublings: int
    factor: float


class Pace(NamedTuple):
    """How closely to follow the course. Both are logarithms of ratios of errors."""

    tolerance: float  # between a stride with the regressions of its start, and with both ends'
    most_change: float  # in a stride
    most_doublings: int  # from one stride to the next


_FOR_THE_END = Pace(1.0, np.inf, 4)
_MOST_HELD_CHANGE = 1.0  # in a stride, likewise. More could make a covariance indefinite


def log_ratio(a: np.ndarray, b: np.ndarray) -> float:
    """The largest of |log(a / b)|. It is infinite if a sign differs, or a value is NaN."""
    return float(np.nan_to_num(abs(np.log(a / b)).max(initial=0), nan=np.inf, posinf=np.inf))


class Closure:
    """`budget` is the number of points for all calls of a step together."""

    def __init__(
        self,
        timeline: Timeline,
        data: SymbolicData,
        quantiles: NoiseQuantiles,
        budget: int,
        seed: int = 0,
    ) -> None:
        self.timeline, self.data, self.score = timeline, data, Scorer(data)
        self._quantiles, self._budget, self._seed = quantiles, budget, seed
        self._regressions: dict[int, Regression] = {}
        self.least = 100 * LEAST_WIDTH**2 * data.world.scale  # an error that counts as none

    def regression(self, layer: CallLayer) -> Regression:
        if id(layer) not in self._regressions:
            # A ring has a layer for each node. With the same points, their errors would add up.
            share = max(len(layer.calls) / self.data.world.nodes, 0.25)
            seed = self._seed + 2 * len(self._regressions)
            self._regressions[id(layer)] = Regression(
                layer, self.data, self._quantiles, int(self._budget * share), seed
            )
        return self._regressions[id(layer)]

    def truths(self, stretch: Stretch, regression: Regression) -> np.ndarray:
        """By call, the truth in the place of each estimate among its inputs."""
        nodes = [call.node for call in regression.layer.calls]
        truths = self.data.in_real_form(self.data.truths[stretch.jumps, nodes])
        return np.tile(truths, regression.estimates.sum() // truths.shape[1])

    def _near_the_truth(self, stretch: Stretch, regression: Regression, inputs: Inputs) -> Fitted:
        """As if the estimates had arrived already, and with all other memory standing still."""
        world, estimates = self.data.world, regression.estimates
        mean, powers = inputs.mean.copy(), np.trace(self.data.covariances, axis1=1, axis2=2).real
        mean[:, estimates] = self.truths(stretch, regression)
        variance = 0.01 * np.mean(world.deviation.values**2) / (powers.mean() or 1)
        covariance = np.broadcast_to(np.diag(variance * estimates), inputs.covariance.shape)
        fit = regression.fit(inputs := Inputs(mean, covariance, inputs.held))
        moving, still = estimates[regression.bases], 0 * fit.held_change
        rows = np.tile(moving, len(mean))
        parts = fit.change * moving, fit.slope * moving[:, None], fit.noise * np.outer(rows, rows)
        return Fitted.of(regression, inputs, Fit(*parts, still, still, still))

    def _passed(
        self, stretch: Stretch, start: Moments, fitted: Callable[[Regression, Inputs], Fitted]
    ) -> Visit:
        """One cycle, in which `fitted` gives the stand-in for each layer of calls."""
        fits, spectra = list[Fitted](), [np.zeros(0)]

        def linearise(layer: CallLayer, moments: Moments) -> AffineMap:
            regression = self.regression(layer)
            inputs = regression.inputs(moments)
            fits.append(fitted(regression, inputs))
            spectra.extend(regression.spectra(inputs))
            return fits[-1].affine_map

        passages = list(through(stretch.cycle, start, linearise))
        errors = np.array([self.score(x, stretch.jumps) for x in passages])
        strides = Strides(stretch.cycle, start, passages)
        return Visit(start, passages, errors, fits, np.concatenate(spectra), strides)

    def visit(self, stretch: Stretch, start: Moments) -> Visit:
        return self._passed(stretch, start, lambda x, inputs: Fitted.of(x, inputs, x.fit(inputs)))

    def moved(self, stretch: Stretch, visit: Visit, start: Moments) -> Visit:
        """The same regressions, for a cycle from other moments."""
        fits = iter(visit.fits)
        return self._passed(stretch, start, lambda *_: next(fits))._replace(strides=visit.strides)

    def gap(self, a: Visit, b: Visit) -> float:
        """The logarithm of the largest ratio of their MSDs, or of a held matrix's eigenvalues."""
        errors = (x.errors[:, 0] + self.least for x in (a, b))
        return max(log_ratio(*errors), log_ratio(a.spectra, b.spectra))

    def has_diverged(self, visit: Visit) -> bool:
        return not visit.errors[:, 0].mean() < DIVERGED * self.data.world.scale

    def _stride(
        self, stretch: Stretch, visit: Visit, doublings: int, stepwise: bool
    ) -> tuple[Visit, float]:
        """Go half the way with the start's regressions, and half with those of the predicted end.

        Also returns the gap between the predicted end and the one so reached.
        """
        if not doublings:
            return self.visit(stretch, visit.passages[-1].moments), 0.0

        def half(of: Visit, moments: Moments) -> Moments:
            if stepwise:
                return of.strides.stepped(moments, 2 ** (doublings - 1))
            return of.strides.of(doublings - 1)(moments)

        middle = half(visit, visit.moments)
        try:
            predicted = self.visit(stretch, half(visit, middle))
        except Untrusted:  # it overshot
            return visit, np.inf
        corrected = self.moved(stretch, predicted, half(predicted, middle))
        return corrected, self.gap(predicted, corrected)

    def course(
        self,
        stretch: Stretch,
        visit: Visit,
        pace: Pace,
        cycles: float,
        doublings: int = 0,
        stepwise: bool = False,
    ) -> Iterator[tuple[int, Visit]]:
        """Visits, each with the doublings of the stride to it.

        They end after so many cycles, or once the error diverges.
        """
        for _ in range(_MOST_STRIDES_TO_THE_END if pace is _FOR_THE_END else _MOST_STRIDES):
            if cycles < 1 or self.has_diverged(visit):
                return
            doublings = int(min(doublings, np.log2(cycles), LONGEST))
            new, error = self._stride(stretch, visit, doublings, stepwise)
            # Each about halves, or better, with the stride.
            held = log_ratio(visit.spectra, new.spectra) / _MOST_HELD_CHANGE
            strain = max((error / pace.tolerance) ** 0.5, self.gap(visit, new) / pace.most_change)
            leap = 1 if held > 0.05 else pace.most_doublings
            if doublings and not max(strain, held) <= 1:
                doublings = max(doublings - leap // 2 - 1, 0)
                continue
            yield doublings, (visit := new)
            cycles -= 2**doublings
            doublings += leap * (max(strain, held) < 0.55)
            if pace is _FOR_THE_END:
                doublings = min(doublings, visit.strides.relaxed or doublings)
        raise TooCostly

    def arrival(self) -> tuple[Visit, int | None]:
        """A start near the steady state, which has all that the algorithm conserves.

        With it come the doublings to go on with. If they are None, it is the true start instead.
        """
        *earlier, last = self.timeline.stretches
        moments = self.timeline.first_moments()
        for stretch in earlier:
            arrived = functools.partial(self._near_the_truth, stretch)
            moments = self._passed(stretch, moments, arrived).passages[-1].moments
        near = self._passed(last, moments, functools.partial(self._near_the_truth, last))
        doublings = near.strides.relaxation(LONGEST)
        there = near.strides.of(doublings)(moments)
        if not doublings or self.has_diverged(self.moved(last, near, there)):
            return self.visit(last, moments), None
        remembers = any(x.regression.has_memory for x in near.fits)
        return self.visit(last, there), 0 if remembers else doublings

    def leads_to(self, steady: Visit) -> bool:
        """Whether the true start does. A rule that ignores large errors may never leave it."""
        *earlier, last = self.timeline.stretches
        moments = self.timeline.first_moments()
        for stretch in earlier:
            moments = self.visit(stretch, moments).passages[-1].moments
        level = _NEAR * steady.errors[:, 0].mean() + self.least
        with contextlib.suppress(TooCostly, Untrusted):
            for _, visit in self.course(last, self.visit(last, moments), _FOR_THE_END, _FOR_EVER):
                if visit.errors[:, 0].mean() < level:
                    return True
        return False

    def _wanders(self, visit: Visit) -> bool:
        """Whether a mode that does not decay feeds the errors, with the regressions as they are."""
        assert visit.strides.relaxed
        stretch, relaxed = self.timeline.stretches[-1], visit.strides.relaxed
        soon, late = (visit.strides.of(k)(visit.moments) for k in (relaxed, relaxed + _LATER))
        return self.gap(self.moved(stretch, visit, soon), self.moved(stretch, visit, late)) > 0.1

    def _balanced(self, visit: Visit) -> Visit:
        """Strides creep where links feed the covariance back, so its fixed point is solved for."""
        stretch = self.timeline.stretches[-1]
        if self.feeds_back(visit):  # its strides are still those from other moments
            visit = self.visit(stretch, visit.moments)
        for _ in range(_MOST_SOLVES):
            if not self.feeds_back(visit):
                return visit
            before, visit = visit, self.visit(stretch, visit.strides.balanced(visit.moments))
            if self.gap(before, visit) < 5 * _SETTLED:
                return visit
        raise TooCostly

    def feeds_back(self, visit: Visit) -> bool:
        """Whether random links make so much of the covariance from itself that strides would lag.

        A random swap does: in the mean it averages two nodes, and its variance undoes that.
        """
        if not visit.strides.relaxation(LONGEST):
            return False
        covariance = visit.moments.covariance
        fed = visit.strides.fed_back(covariance).diagonal()
        return bool((fed > _MOST_FEEDBACK * covariance.diagonal() + self.least).any())

    def settled(self, visit: Visit, doublings: int) -> End:
        """Go on until a stride that outlasts every transient no longer changes the errors."""
        stretch, gap, before = self.timeline.stretches[-1], np.inf, visit
        course = self.course(stretch, visit, _FOR_THE_END, _FOR_EVER, doublings)
        try:
            for count, (doublings, new) in enumerate(course):
                before, visit = visit, new
                if visit.errors[:, 0].max() < self.least:
                    return End(visit, doublings, 0.0)
                if doublings < (visit.strides.relaxed or np.inf) - 1:
                    continue
                last, gap = gap, self.gap(before, visit)
                # A rule that jumps, as a sign does, jitters from one set of points to the next.
                steady = gap < _SETTLED or last <= gap < _JITTER
                if (steady or count % 8 == 7) and self._wanders(visit):
                    return End(visit, doublings, np.inf)
                if steady:
                    return End(self._balanced(visit), doublings, 1.0)
        except TooCostly:
            return End(visit, doublings, np.nan)
        falls = visit.errors[:, 0].mean() < before.errors[:, 0].mean()
        return End(visit, doublings, 0.0 if falls else np.inf)

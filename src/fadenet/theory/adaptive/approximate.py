"""The steady state and the learning curves by Gaussian closure, as far as they can be trusted."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.results.assumptions import GAUSSIAN, HELD, Untrusted
from fadenet.theory.adaptive import trust
from fadenet.theory.adaptive.closure import Closure, End, Visit, log_ratio
from fadenet.theory.adaptive.curves import Curves
from fadenet.theory.adaptive.exact import Settled
from fadenet.theory.adaptive.points import NoiseQuantiles
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.system import Stability
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.timeline import Timeline

_POINTS = 1 << 14, 1 << 18  # at first, and at most
_MOST_NUMBERS = 1 << 24  # in the points of one layer, which bounds their memory
_PRECISION, _AT_A_NODE = 0.02, 0.08  # relative gaps between two sets of points
_WIDEST = 3  # times those: before it has settled, and as the points near their limit
_MOST_UNREPEATED = 3000  # steps that each take a regression of their own


def _too_rare() -> Untrusted:
    return Untrusted(GAUSSIAN, "its integrals hinge on events too rare to be sampled")


class Approximation:
    """Ask for the steady state first: it settles how many points the curves need."""

    def __init__(self, timeline: Timeline, data: SymbolicData, delay_line: bool) -> None:
        if not timeline.repeats or len(timeline.stretches) > _MOST_UNREPEATED:
            raise NoTheory("the rule is not linear, and the step keeps changing with time")
        self._timeline, self._data, self._quantiles = timeline, data, NoiseQuantiles(data)
        holds = timeline.layout.size < len(timeline.layout.variables)
        self._budget = _POINTS[0] // (4 if holds else 1)  # each point then costs far more
        self._delay_line = delay_line
        self._closure = Closure(timeline, data, self._quantiles, self._budget)
        self._coarse = self._closure  # which is enough to tell where the start leads
        self._steady: Visit | None = None
        timeline.assumes.append(GAUSSIAN)
        if holds:
            timeline.assumes.append(HELD)

    def _scatter(self, visit: Visit, doublings: int) -> float:
        """How far other points lead from the same errors in such a stride, over what is allowed."""
        other = Closure(self._timeline, self._data, self._quantiles, self._budget, seed=1)
        stretch, found = self._timeline.stretches[-1], []
        for closure, own in (self._closure, visit), (other, other.visit(stretch, visit.moments)):
            end = closure.moved(stretch, own, own.strides.of(doublings)(visit.moments))
            found.append(None if closure.has_diverged(end) else end.errors[:, 0].mean(axis=0))
        ours, theirs = found
        if ours is None or theirs is None:
            return np.nan if ours is theirs else np.inf
        ours, theirs = ours + other.least, theirs + other.least
        whole = log_ratio(ours.mean(), theirs.mean())
        return max(whole / _PRECISION, log_ratio(ours, theirs) / _AT_A_NODE)

    def _refine(self, visit: Visit) -> bool:
        """Go on with more points, unless they are at their limit."""
        sizes = max(4 * x.fit.change.size * x.regression.points.count for x in visit.fits)
        if 4 * self._budget > _POINTS[1] or 4 * sizes > _MOST_NUMBERS:
            return False
        self._budget *= 4
        self._closure = Closure(self._timeline, self._data, self._quantiles, self._budget)
        return True

    def _arrival(self) -> tuple[Visit, int]:
        """With about enough points. Too few would make a slope of noise, and never settle."""
        first = self._closure, self._budget
        while True:
            visit, doublings = self._closure.arrival()
            if self._delay_line:
                trust.require_some_slowness(visit, self._data.taps)
            scatter = np.nan if doublings is None else doublings and self._scatter(visit, doublings)
            if scatter <= _WIDEST or not self._refine(visit):
                break
        if scatter > _WIDEST:
            raise _too_rare()
        if doublings is None:  # it is unstable, and few points will show that
            self._closure, self._budget = first
            visit, _ = self._closure.arrival()
        return visit, doublings or 0

    def _end(self) -> End:
        """With ever more points, until they no longer matter."""
        visit, doublings = self._arrival()
        self._coarse = self._closure
        while True:
            end = self._closure.settled(visit, doublings)
            trust.require_calm_memory(end)
            allowed = _WIDEST ** np.interp(np.log(self._budget), np.log(_POINTS), (0, 1))
            if end.factor != 1 or self._scatter(end.visit, end.doublings) <= allowed:
                return end
            if not self._refine(end.visit):
                raise _too_rare()
            visit = self._closure.visit(self._timeline.stretches[-1], end.visit.moments)
            doublings = end.doublings

    def steady_state(self) -> Settled:
        end, period = self._end(), len(self._timeline.stretches[-1].cycle)
        if np.isnan(end.factor):
            raise Untrusted(GAUSSIAN, "its moments then do not settle")
        change = end.visit.strides.of(0).matrix - np.eye(self._timeline.layout.size)
        mean = np.inf
        if np.isfinite(change).all():  # counters and conserved sums are no modes of the error
            values = np.linalg.eigvals(change)
            mean = (
                log_radius(values[abs(values) > 1e-9]) / period if abs(values).max() > 1e-9 else 0.0
            )
        trust.require_shift_invariance(self._closure, end.visit)
        if end.factor == np.inf:
            reason = "the error's mean square grows without bound"
            return Settled(Stability(False, mean, np.nan), reason)
        trust.require_gaussian_error(self._closure, end.visit, self._quantiles.finite)
        if not self._coarse.leads_to(end.visit):
            raise Untrusted(GAUSSIAN, "from its start it then does not settle")
        self._steady = end.visit
        return Settled(Stability(True, mean, np.nan), "", tuple(end.visit.passages), end.factor)

    def curves(self, iterations: int, notes: list[str]) -> np.ndarray:
        """The errors by iteration. They are NaN for as long as they cannot be trusted."""
        curves = Curves(self._closure, self._steady)
        errors = curves.errors(iterations)
        if curves.first:
            errors[: curves.first] = np.nan
            notes.append(
                f"the learning curves begin at iteration {curves.first:,}: until the rule's matrix "
                "has settled, it differs too much between runs to be held at its mean"
            )
        return errors

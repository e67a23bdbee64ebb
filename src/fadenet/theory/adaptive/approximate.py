"""The steady state and the learning curves by Gaussian closure, as far as they can be trusted."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.results.assumptions import GAUSSIAN, HELD, Untrusted
from fadenet.theory.adaptive import trust
from fadenet.theory.adaptive.closure import Closure, End, Visit
from fadenet.theory.adaptive.curves import Curves
from fadenet.theory.adaptive.exact import Settled
from fadenet.theory.adaptive.points import NoiseQuantiles
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.system import Stability
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.timeline import Timeline

_FEWEST_POINTS, _MOST_POINTS = 1 << 12, 1 << 18
_MOST_NUMBERS = 1 << 23  # in the points of one layer, which bounds their memory
_PRECISION, _AT_A_NODE = 0.014, 0.06  # relative gaps between two sets of points
_MOST_UNREPEATED = 3000  # steps that each take a regression of their own


class Approximation:
    """Ask for the steady state first: it settles how many points the curves need."""

    def __init__(self, timeline: Timeline, data: SymbolicData) -> None:
        if not timeline.repeats or len(timeline.stretches) > _MOST_UNREPEATED:
            raise NoTheory("the rule is not linear, and the step keeps changing with time")
        self._timeline, self._data, self._quantiles = timeline, data, NoiseQuantiles(data)
        self._closure = Closure(timeline, data, self._quantiles, _FEWEST_POINTS)
        self._steady: Visit | None = None
        timeline.assumes.append(GAUSSIAN)
        if timeline.layout.size < len(timeline.layout.variables):
            timeline.assumes.append(HELD)

    def _is_precise(self, end: End, budget: int) -> bool:
        """Whether other points lead to the same errors."""
        other = Closure(self._timeline, self._data, self._quantiles, budget, seed=1)
        stretch, stride = self._timeline.stretches[-1], end.doublings
        found = []
        for closure, visit in (
            (self._closure, end.visit),
            (other, other.visit(stretch, end.visit.moments)),
        ):
            moments = visit.strides.of(stride)(end.visit.moments)
            found.append(closure.moved(stretch, visit, moments).errors[:, 0].mean(axis=0))
        ours, theirs = found
        whole = abs(np.log(ours.mean() / theirs.mean()))
        return bool(whole < _PRECISION and abs(np.log(ours / theirs)).max() < _AT_A_NODE)

    def _end(self) -> End:
        """With ever more points, until they no longer matter."""
        budget, (visit, doublings) = _FEWEST_POINTS, self._closure.arrival()
        while True:
            end = self._closure.settled(visit, doublings)
            trust.require_calm_memory(end)
            if end.factor != 1 or self._is_precise(end, budget):
                return end
            sizes = max(x.fit.residuals.size for x in end.visit.fits)
            if (budget := 4 * budget) > _MOST_POINTS or 4 * sizes > _MOST_NUMBERS:
                raise Untrusted(GAUSSIAN, "its integrals hinge on events too rare to be sampled")
            self._closure = Closure(self._timeline, self._data, self._quantiles, budget)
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
        if not self._closure.leads_to(end.visit):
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

"""The learning curves of a closure: its course from the start, interpolated between the strides."""

import numpy as np

from fadenet.theory.adaptive.closure import LONGEST, Closure, Pace, Visit, log_ratio
from fadenet.theory.limits import MOST_WORK, TooCostly
from fadenet.theory.symbolic.timeline import Stretch

_PACE = Pace(tolerance=0.1, most_change=0.7, most_doublings=1)
_ROUGH_PACE = _PACE._replace(most_change=1.2)
_ARRIVED = 0.01  # a relative gap to the steady state
_HELD_ARRIVED = 0.05  # the same for a held matrix


class Curves:
    """`steady` is the visit to the steady state, if there is one.

    `rough` ones take longer strides, even where random links make those lag.
    """

    def __init__(self, closure: Closure, steady: Visit | None, rough: bool = False) -> None:
        self._closure, self._steady, self._work = closure, steady, 0.0
        self._stepwise = not rough and (steady is None or closure.feeds_back(steady))
        self._pace = _ROUGH_PACE if rough else _PACE
        self._done = 0
        self.first = 0  # from this iteration on, each held matrix is near its steady state

    def _course(
        self, stretch: Stretch, visit: Visit, cycles: int
    ) -> tuple[list[int], list[np.ndarray], Visit]:
        """The numbers of the cycles that it visits, the errors in those, and the last visit."""
        closure, times, errors, near = self._closure, [0], [visit.errors], 0
        steady = self._steady if stretch is closure.timeline.stretches[-1] else None
        work = self._stepwise * sum(step.work for step in stretch.cycle)
        if steady and work * min(cycles, 2 ** (steady.strides.relaxation(LONGEST) - 2)) > MOST_WORK:
            raise TooCostly
        course = closure.course(stretch, visit, self._pace, cycles - 1, stepwise=self._stepwise)
        for doublings, visit in course:
            times.append(times[-1] + 2**doublings)
            errors.append(visit.errors)
            self._work += work * 2**doublings
            if self._work > MOST_WORK:
                raise TooCostly
            if self._steady and log_ratio(visit.spectra, self._steady.spectra) > _HELD_ARRIVED:
                self.first = self._done + len(stretch.cycle) * (times[-1] + 1)
            near = near + 1 if steady and closure.gap(visit, steady) < _ARRIVED else 0
            if steady and near > 1 and times[-1] < cycles - 1:
                return [*times, cycles - 1], [*errors, steady.errors], steady
        return times, errors, visit

    def errors(self, iterations: int) -> np.ndarray:
        """By iteration, kind of error and node."""
        from scipy.interpolate import PchipInterpolator

        closure, timeline = self._closure, self._closure.timeline
        rows, moments = list[np.ndarray](), timeline.first_moments()
        for stretch in timeline.stretches:
            cycles = min(stretch.cycles, -((self._done - iterations) // len(stretch.cycle)))
            if cycles < 1:
                break
            moments = timeline.after_jump(moments) if stretch.follows_jump else moments
            times, errors, last = self._course(stretch, closure.visit(stretch, moments), cycles)
            logs = np.log(np.nan_to_num(errors, nan=1e300).clip(1e-300, 1e300))
            if len(times) > 1:
                logs = PchipInterpolator(times, logs)(np.arange(times[-1] + 1))
            rows.append(np.exp(logs).reshape(-1, *logs.shape[2:]))
            moments, self._done = last.passages[-1].moments, self._done + len(rows[-1])
            if closure.has_diverged(last):
                rows.append(np.full((max(iterations - self._done, 0), *logs.shape[2:]), np.inf))
                break
        return np.concatenate(rows)[:iterations]

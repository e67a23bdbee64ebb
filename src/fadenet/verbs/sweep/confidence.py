"""When a simulation has had enough runs."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass

from fadenet.errors import InputError
from fadenet.results import Quantities, single
from fadenet.scenario.scenario import MOST_RUNS

FEWEST_RUNS = 64  # with fewer, the standard error is itself too uncertain to stop on
DEFAULT_CAP = 100_000
_DECIBELS = 1.96 * 10 / math.log(10)  # of half a 95% interval, for a relative standard error of 1
_MARGIN, _MOST_GROWTH = 1.1, 16


def half_width(found: Quantities) -> float:
    """Of the 95% interval of the network's MSD, in dB. It has none if runs diverged.

    Heavy tails have widened the standard error, by a factor that is itself uncertain. Stopping
    favours the looks at which that came out low, so it counts one and a half times.
    """
    mean, stderr = (float(found[name].values) for name in ("network_msd", "network_msd_stderr"))
    if found["diverged"].values or math.isnan(stderr):
        return math.nan
    return _DECIBELS * stderr / mean * math.sqrt(found["widening"].values) if stderr else 0.0


@dataclass(frozen=True)
class Confidence:
    """Run until every estimator's `half_width` is at most `decibels`, but not beyond `cap` runs."""

    decibels: float
    cap: int

    @classmethod
    def of(cls, decibels: float | None, cap: int | None) -> "Confidence | None":
        if decibels is None:
            if cap is not None:
                raise InputError("this is the cap for a confidence, so give one too", "max_runs")
            return None
        if not (isinstance(decibels, numbers.Real) and 0 < float(decibels) < math.inf):
            raise InputError(
                f"found {decibels!r}; expected a half-width in dB, such as 0.1", "confidence"
            )
        cap = DEFAULT_CAP if cap is None else cap
        if not (isinstance(cap, numbers.Real) and FEWEST_RUNS <= cap <= MOST_RUNS) or cap % 1:
            raise InputError(
                f"found {cap!r}; expected a whole number from {FEWEST_RUNS} to {MOST_RUNS:,}",
                "max_runs",
            )
        return cls(float(decibels), int(cap))

    def first(self, runs: int) -> int:
        return min(max(runs, FEWEST_RUNS), self.cap)

    def wanted(self, runs: int, estimators: Iterable[Quantities]) -> int:
        """How many runs to have before looking again; no more than now, if they are enough.

        It aims a little past the goal, since many looks would favour stopping on a lucky one.
        """
        widths = [width for width in map(half_width, estimators) if width > self.decibels]
        if not widths:
            return runs
        excess = min(max(widths) / self.decibels, _MOST_GROWTH)
        return min(math.ceil(runs * min(_MARGIN * excess**2, _MOST_GROWTH)), self.cap)

    def outcome(self, runs: int, found: Quantities) -> Quantities:
        width = half_width(found)
        return {
            "runs_used": single(runs),
            "half_width_db": single(width),
            "confidence_reached": single(width <= self.decibels),
        }

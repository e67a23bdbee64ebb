"""One step for all nodes: the stable range, and the best."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms import Recursion, steady_state
from fadenet.theory.lms.recursion import distinct
from fadenet.verbs.design.line_search import edge, least
from fadenet.verbs.design.stability import SETTLED, log_radius, network_msd, settling_time

CURVE_POINTS = 48
_SMALL = np.array([1e-6, 1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.2])  # of the strongest node's own limit
_RATIO, _MOST_POINTS, _CORRECTIONS = 1.5, 60, 4


class FoundStep(NamedTuple):
    """A step, or NaN and the reason."""

    step: float
    reason: str = ""


def rough_best(recursion: Recursion, settle: float) -> tuple[float, float]:
    """A common step that settles in time with nearly the least MSD, and that MSD, in a few solves.

    It starts from the recursion's own step. The MSD is infinite if it finds none.
    """

    def solved(step: float) -> tuple[float, float]:
        try:
            steady = steady_state(replace(recursion, steps=step), mean_radius=False)
        except NoTheory:
            return np.inf, np.inf
        return settling_time(steady), float(steady.msd.mean())

    step, best = float(recursion.node_steps.mean()), (np.nan, np.inf)
    for _ in range(_CORRECTIONS):  # for small steps, the time goes as 1 / step
        time, msd = solved(step)
        if 0.95 * settle < time <= settle or not 0 < time < np.inf:
            break
        step *= 1.02 * time / settle
    else:
        time, msd = solved(step)
    while time <= settle and msd < best[1]:
        best, step = (step, msd), _RATIO * step
        time, msd = solved(step)
    return best


class CommonStep:
    """Stable steps need not form one interval, so a grid comes before any refinement."""

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._hops = recursion, recursion.hops()
        self.msd = functools.cache(lambda step: network_msd(replace(recursion, steps=step)))
        self._radius = functools.cache(lambda step: log_radius(replace(recursion, steps=step)))

    @functools.cached_property
    def _grid(self) -> list[float]:
        """Its last step is unstable."""
        powers = np.linalg.eigvalsh(distinct(self._recursion.covariances))
        loads = powers.sum(axis=1) + self._recursion.gamma * powers[:, -1]
        loads = loads[loads > 0] if loads.any() else np.ones(1)
        first, last = 0.6 / loads.max(), 4 / loads.min()
        count = min(int(np.log(last / first) / np.log(_RATIO)) + 1, _MOST_POINTS)
        grid = [*(2 / loads.max() * _SMALL).tolist(), *np.geomspace(first, last, count).tolist()]
        for _ in range(_MOST_POINTS):
            if self.msd(grid[-1]) == np.inf and self._radius(grid[-1]) >= self._radius(grid[-2]):
                break
            grid.append(_RATIO * grid[-1])
        return grid

    @functools.cached_property
    def fastest(self) -> float:
        return least(lambda step: float(np.exp(np.clip(self._radius(step), -700, 700))), self._grid)

    def _intervals(self, limit: float) -> list[tuple[float, float]]:
        """Of the steps whose log radius is under the limit. The grid's first stands for 0."""

        def excess(step: float) -> float:
            return self._radius(step) - limit

        def holds(step: float) -> bool:  # the MSD is needed anyway, and tells stability
            return (not limit and self.msd(step) < np.inf) or excess(step) < 0

        grid = self._grid
        if not any(map(holds, grid)):  # they may all lie between two points
            grid = sorted({*grid, self.fastest})
        inside = [False, *map(holds, grid[:-1]), False]
        changes = np.flatnonzero(np.diff(inside)).reshape(-1, 2)
        return [
            (self._lower_end(grid, start, limit), edge(excess, grid[stop - 1], grid[stop]))
            for start, stop in changes
        ]

    def _lower_end(self, grid: list[float], start: int, limit: float) -> float:
        below = grid[start - 1] if start else grid[0] * 1e-3 if limit else grid[0]
        if below == grid[start] or self._radius(below) < limit:
            return below
        return edge(lambda step: self._radius(step) - limit, grid[start], below)

    @functools.cached_property
    def stable(self) -> list[tuple[float, float]]:
        wanders = self._recursion.drift is not None and self._hops.scaling
        return [] if wanders else self._intervals(0.0)

    def limits(self) -> tuple[float, FoundStep]:
        """The least stable step, which is 0 if any small one is, and the largest."""
        if not self.stable:
            why = steady_state(replace(self._recursion, steps=self.fastest)).reason
            return np.nan, FoundStep(np.nan, f"no step is stable: at best, {why}")
        low, high = self.stable[0][0], self.stable[-1][1]
        spans = " and ".join(f"{a * (a > self._grid[0]):.4g} to {b:.4g}" for a, b in self.stable)
        gaps = f"the stable steps have a gap: they are {spans}" if len(self.stable) > 1 else ""
        return low * (low > self._grid[0]), FoundStep(high, gaps)

    def _best_in(self, low: float, high: float, closed: bool) -> float:
        points = [low, *(step for step in self._grid if low < step < high), high]
        return least(self.msd, points if closed else sorted({*points, (low * high) ** 0.5}))

    def best(self, settle: float | None = None) -> FoundStep:
        if not self.stable:
            return self.limits()[1]
        recursion, hops = self._recursion, self._hops
        if settle:
            if not (quick := self._intervals(SETTLED / settle)):
                time = SETTLED / self._radius(self.fastest)
                return FoundStep(
                    np.nan,
                    f"no step settles within {settle:,.0f} iterations; "
                    f"the fastest, {self.fastest:.4g}, takes {np.ceil(time):,.0f}",
                )
            return FoundStep(min((self._best_in(*ends, True) for ends in quick), key=self.msd))
        falling = FoundStep(
            np.nan, "the MSD falls all the way as the step goes to 0; give a settling time"
        )
        if recursion.drift is None and not hops.noise.any() and not hops.scaling:
            silent = FoundStep(np.nan, "nothing is noisy, so the MSD is 0 at every stable step")
            return falling if recursion.noise_variances.any() else silent
        step = min((self._best_in(*ends, False) for ends in self.stable), key=self.msd)
        if step == self._grid[0]:
            step = least(self.msd, tiny := step * np.logspace(-4, 1, 6))
            return falling if self.msd(tiny[0]) <= self.msd(step) * (1 + 1e-6) else FoundStep(step)
        return FoundStep(step)

    def curve(self, *marks: float) -> tuple[np.ndarray, np.ndarray]:
        """The MSD over the stable range, closer together near its ends."""
        low, high = self.stable[0][0], self.stable[-1][1]
        start = max(low, min(high / 100, *(mark / 5 for mark in marks if mark > 0)))
        spacing = (1 - np.cos(np.linspace(0.04, np.pi - 0.04, CURVE_POINTS))) / 2
        steps = start * (high / start) ** spacing
        return steps, np.array([self.msd(step) for step in steps.tolist()])

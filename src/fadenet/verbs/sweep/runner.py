"""Working through the points that a study still lacks."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fadenet.results import Quantities
from fadenet.scenario import Scenario
from fadenet.simulation.experiment import Experiment
from fadenet.verbs.sweep.batches import Batch, Sums, cut, summaries
from fadenet.verbs.sweep.confidence import Confidence
from fadenet.verbs.sweep.work_done import PartialPoint, WorkDone
from fadenet.verbs.sweep.workers import SHARING, Done

_OPEN_ITERATIONS = 1 << 21  # over all the unfinished points, whose sums grow with them


@dataclass(frozen=True)
class KeptCurves:
    """Which learning curves are kept."""

    network: bool
    nodes: bool

    def of(self, found: Quantities) -> Quantities:
        dropped = () if self.nodes else ("iteration", "node") if self.network else ("iteration",)
        return {
            name: quantity
            for name, quantity in found.items()
            if not dropped or quantity.dimensions[: len(dropped)] != dropped
        }


@dataclass(frozen=True)
class _Prediction:
    point: int
    scenario: Scenario
    kept_curves: KeptCurves

    def __call__(self) -> dict[str, Quantities]:
        from fadenet import theory

        found = theory.predict(self.scenario, curves=self.kept_curves.network).estimators
        return {name: self.kept_curves.of(quantities) for name, quantities in found.items()}


@dataclass
class SweepRunner:
    """`changed` is called whenever `work_done` has, and `progress` with each further fraction."""

    points: list[Scenario]
    work_done: WorkDone
    kept_curves: KeptCurves
    confidence: Confidence | None
    changed: Callable[[], None]

    def predict(self, run: Callable[..., Done], progress: Callable[[float], None]) -> None:
        stack = self.work_done.theory
        progress(float(stack.done.mean()))
        lacking = np.flatnonzero(~stack.done).tolist()
        jobs = (_Prediction(point, self.points[point], self.kept_curves) for point in lacking)
        with contextlib.closing(run(jobs)) as done:
            for job, found in done:
                stack.put(job.point, found)
                self.changed()
                progress(1 / len(self.points))

    def simulate(
        self, run: Callable[..., Done], device: str, progress: Callable[[float], None]
    ) -> None:
        """In rounds, each of which brings some points up to the runs that they now want."""
        finished = self.work_done.simulation.done
        told = finished.astype(float)
        progress(float(told.mean()))
        for points in self._groups():
            while lacking := [point for point in points if not finished[point]]:
                with contextlib.closing(run(self._batches(lacking, device))) as done:
                    for batch, sums in done:
                        self._add(batch, sums)
                        self.changed()
                        further = max(self._share(batch.point) - told[batch.point], 0)
                        told[batch.point] += further
                        progress(float(further) / len(self.points))

    def _groups(self) -> Iterator[range]:
        every = range(len(self.points))
        longest = max(point.simulation.iterations for point in self.points)
        size = max(_OPEN_ITERATIONS // (longest * len(self.points[0].estimators)), 1)
        size = size if self.confidence else len(every)  # without one, a round finishes its points
        return (every[start : start + size] for start in every[::size])

    def _tally(self, point: int) -> PartialPoint:
        runs = self.points[point].simulation.runs
        fresh = PartialPoint(0, self.confidence.first(runs) if self.confidence else runs, [])
        return self.work_done.tallies.get(point, fresh)

    def _share(self, point: int) -> float:
        if self.work_done.simulation.done[point]:
            return 1.0
        runs, wanted, _ = self._tally(point)
        if self.confidence and wanted == self.confidence.first(self.points[point].simulation.runs):
            wanted = self.confidence.cap  # nothing is known yet of how many it will take
        return runs / wanted

    def _batches(self, points: list[int], device: str) -> Iterator[Batch]:
        """A few neighbouring points advance together, so that they can share their draws."""
        widest = max(point.simulation.runs for point in self.points)
        widest = self.confidence.cap if self.confidence else widest
        total = widest * len(self.points)
        window = max(SHARING // len(self.points[0].estimators), 1)

        def of(point: int) -> Iterator[Batch]:
            experiment = Experiment(self.points[point], self.kept_curves.nodes)
            done, wanted, _ = self._tally(point)
            for runs in cut(experiment, range(done, wanted), len(self.points), device):
                yield Batch(point, experiment, runs.start, len(runs), widest, total, device)

        for start in range(0, len(points), window):
            for same_runs in itertools.zip_longest(*map(of, points[start : start + window])):
                yield from filter(None, same_runs)

    def _add(self, batch: Batch, sums: Sums) -> None:
        tally, confidence = self._tally(batch.point).plus(batch.runs, sums), self.confidence
        if tally.runs == tally.wanted:
            found = summaries(batch.experiment, tally.sums, tally.runs)
            if confidence:
                tally = tally._replace(wanted=confidence.wanted(tally.runs, found.values()))
                found = {k: q | confidence.outcome(tally.runs, q) for k, q in found.items()}
            if tally.runs == tally.wanted:
                kept = {name: self.kept_curves.of(quantities) for name, quantities in found.items()}
                self.work_done.simulation.put(batch.point, kept)
                self.work_done.tallies.pop(batch.point, None)
                return
        self.work_done.tallies[batch.point] = tally

"""What a study has done so far."""

from typing import Any, NamedTuple

import numpy as np

from fadenet.results import single
from fadenet.verbs.sweep.batches import Sums
from fadenet.verbs.sweep.point_arrays import PointArrays


class PartialPoint(NamedTuple):
    """An unfinished point: the sums of its first `runs` runs, out of those `wanted` for now."""

    runs: int
    wanted: int
    sums: Sums

    def plus(self, runs: int, sums: Sums) -> "PartialPoint":
        if self.sums:
            with np.errstate(all="ignore"):  # diverged runs may overflow
                sums = [
                    [*map(np.add, old, new), *new[len(old) :]]  # format 1 had no groups of runs
                    for old, new in zip(self.sums, sums, strict=True)
                ]
        return PartialPoint(self.runs + runs, self.wanted, sums)


class WorkDone:
    """Each change takes effect by one assignment, so it can be stored after Ctrl-C at any line."""

    def __init__(self, points: int, estimators: list[str]) -> None:
        self.theory, self.simulation = (
            PointArrays(points, estimators),
            PointArrays(points, estimators),
        )
        self._estimators = estimators
        self.tallies: dict[int, PartialPoint] = {}

    def _stacks(self) -> dict[str, PointArrays]:
        return {"theory": self.theory, "simulation": self.simulation}

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As JSON and plain arrays, which `restore` takes."""
        header: dict[str, Any] = {"tallies": []}
        arrays: dict[str, np.ndarray] = {}
        for side, stack in self._stacks().items():
            header[side], held = stack.stored()
            arrays |= {f"{side}/{name}": array for name, array in held.items()}
        for point, (runs, wanted, sums) in self.tallies.items():
            header["tallies"].append([point, runs, wanted, list(map(len, sums))])
            for row, parts in enumerate(sums):
                arrays |= {f"sums/{point}/{row}/{k}": part for k, part in enumerate(parts)}
        return header, arrays

    def restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for side, stack in self._stacks().items():
            names = [*header[side], "done"]
            stack.restore(header[side], {name: arrays[f"{side}/{name}"] for name in names})
        if "widening" not in header["simulation"]:  # release 0.1 gave the usual standard errors
            usual = {name: {"widening": single(1.0)} for name in self._estimators}
            for point in np.flatnonzero(self.simulation.done).tolist():
                self.simulation.put(point, usual)
        if "applies" in header["theory"] and "exact" not in header["theory"]:  # it had no other
            applies = arrays["theory/applies"]
            for point in np.flatnonzero(self.theory.done).tolist():
                flags = zip(self._estimators, applies[point] == 1, strict=True)
                self.theory.put(
                    point, {name: {"exact": single(x), "assumes": single("")} for name, x in flags}
                )
        for point, runs, wanted, counts in header["tallies"]:
            sums = [
                [arrays[f"sums/{point}/{row}/{k}"] for k in range(count)]
                for row, count in enumerate(counts)
            ]
            self.tallies[point] = PartialPoint(runs, wanted, sums)

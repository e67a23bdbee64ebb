"""The points of a sweep, each a checked scenario of its own."""

import itertools
import math
from collections.abc import Mapping

from fadenet.errors import InputError, within
from fadenet.scenario import Scenario
from fadenet.scenario.keys import Place, swept_places, with_value
from fadenet.scenario.sweep import are_numbers, coordinate_of, text_of

MOST_NUMBERS = 1 << 28  # in a sweep's results
_PER_NODE, _PER_ITERATION = 16, 10  # about how many an estimator has


def with_sweep(scenario: Scenario, over: Mapping[str, object] | None) -> Scenario:
    """The scenario with these keys added to its `[sweep]`, which must not be left empty."""
    if not isinstance(over, Mapping | None):
        raise InputError(f"found {over!r:.60}; expected a dict of keys and their values", "over")
    scenario = scenario.replace({"sweep": {**(scenario.sweep or {}), **(over or {})}})
    if not scenario.sweep:
        raise InputError(
            "found nothing to sweep; expected a [sweep] table, or keys to sweep over, "
            "such as links.loss=0,0.1,0.2"
        )
    return scenario


def _require_apart(targets: dict[str, list[Place]]) -> None:
    for (key, these), (other, those) in itertools.combinations(targets.items(), 2):
        if any(a[: len(b)] == b[: len(a)] for a in these for b in those):
            raise InputError(f"{key} sets this too; expected each value to be swept once", other)


def _dimension(key: str) -> str:
    """Results know a swept key by its dot, and NetCDF takes no slash."""
    return key.replace("/", "_") if "." in key else f"{key}.*"


class SweepGrid:
    """Every combination of the swept values, the last key changing fastest; or the one scenario."""

    def __init__(self, scenario: Scenario, curves: bool) -> None:
        axes = scenario.sweep or {}
        self.axes = {_dimension(key): coordinate_of(values) for key, values in axes.items()}
        self.shape = tuple(map(len, axes.values()))
        self._targets: dict[str, list[Place]] = {}
        with within("sweep"):
            for key in axes:
                with within(key):
                    self._targets[key] = swept_places(scenario, key, are_numbers(axes[key]))
            _require_apart(self._targets)
            self.points = [scenario]
            if axes:
                fixed = with_value(scenario, ("sweep",), None)
                # The point of the largest values often takes most room, and may be minutes away.
                largest = tuple(max(x) if are_numbers(x) else x[-1] for x in axes.values())
                self._fitting(self._point(fixed, largest), curves)
                self.points = [
                    self._fitting(self._point(fixed, values), curves)
                    for values in itertools.product(*axes.values())
                ]

    def _point(self, tables: object, values: tuple[object, ...]) -> Scenario:
        for targets, value in zip(self._targets.values(), values, strict=True):
            for place in targets:
                tables = with_value(tables, place, value)
        try:
            return Scenario.parse(tables)
        except InputError as error:
            pairs = zip(self._targets, values, strict=True)
            where = ", ".join(f"{key} = {text_of(value):.60}" for key, value in pairs)
            raise InputError(f"at {where}: {error}") from None

    def _fitting(self, point: Scenario, curves: bool) -> Scenario:
        each = (
            _PER_NODE * point.network.count + _PER_ITERATION * point.simulation.iterations * curves
        )
        if (numbers := each * len(point.estimators) * math.prod(self.shape)) > MOST_NUMBERS:
            raise InputError(
                f"the results would take {numbers / 2**27:.1f} GiB, and the limit is "
                f"{MOST_NUMBERS >> 27} GiB; use fewer points{', or curves=False' * curves}"
            )
        return point

    def coordinates(self) -> dict[str, object]:
        """Nodes and iterations are those of the points with the most."""
        largest = max(self.points, key=lambda point: point.network.count)
        iterations = max(point.simulation.iterations for point in self.points)
        nodes = largest.network.graph().nodes.names
        return {
            **self.axes,
            "node": nodes,
            "iteration": range(iterations),
            "baseline": list(largest.estimators),
        }

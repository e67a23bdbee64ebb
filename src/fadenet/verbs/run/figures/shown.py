"""What the figures of one simulated or predicted point are drawn from."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.results import Results, Sides, formulas_in, formulas_of, sides_at_a_point, sides_of

if TYPE_CHECKING:
    from xarray import Dataset


class Shown(NamedTuple):
    """Results as plain arrays, which another process can draw without xarray or a user's code."""

    sides: dict[str, Sides]
    formulas: dict[str, dict[str, Any]]  # by estimator, and empty where there is none
    nodes: Sequence[Any]
    iterations: np.ndarray
    tail: int  # how many of the last iterations are the steady state
    runs: int | None

    @classmethod
    def of(cls, results: "Dataset | Results | Shown") -> "Shown":
        if isinstance(results, Shown):
            return results
        if isinstance(results, Results):
            nodes, iterations = results.coordinates["node"], results.coordinates["iteration"]
            tail, runs = results.scenario.simulation.tail_length, results.attributes.get("runs")
            return cls(
                sides_of(results), formulas_of(results), nodes, np.array(iterations), tail, runs
            )
        sides = sides_at_a_point(results)
        nodes, iterations = (np.ravel(results.coords.get(x, [])) for x in ("node", "iteration"))
        settings = json.loads(results.attrs.get("scenario", "{}")).get("simulation", {})
        tail, runs = settings.get("tail", len(iterations) // 10), results.attrs.get("runs")
        return cls(sides, formulas_in(results), nodes.tolist(), iterations, tail, runs)

    def only(self, *names: str) -> "Shown":
        """With no other arrays than these quantities and their standard errors."""
        wanted = {*names, *(f"{name}_stderr" for name in names)}

        def few(values: dict[str, Any]) -> dict[str, Any]:
            return {name: x for name, x in values.items() if name in wanted or not np.ndim(x)}

        return self._replace(
            sides={name: Sides(*map(few, sides)) for name, sides in self.sides.items()},
            formulas={name: few(values) for name, values in self.formulas.items()},
        )

    def has(self, name: str) -> bool:
        """Whether any estimator has a number for this, from any source."""
        sources = [side for sides in self.sides.values() for side in sides]
        return any(known(x.get(name)) for x in (*sources, *self.formulas.values()))


def known(values: np.ndarray | float | None) -> bool:
    return values is not None and bool(np.isfinite(values).any())

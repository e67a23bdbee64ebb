"""What a verdict is, and what it is judged from."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fadenet.models import GenerativeModel
from fadenet.network import Graph
from fadenet.report.text import listed
from fadenet.results import is_unstable
from fadenet.scenario import Scenario
from fadenet.verbs.run.given import honest_nodes

_ROUNDINGS = 1000  # that pile up in an estimate, as when a small step adds less than one of them


class Verdict(NamedTuple):
    kind: str  # a fixed word, for scripts
    text: str


@dataclass
class Case:
    """One estimator's results. A side that was not asked for is empty."""

    scenario: Scenario
    graph: Graph
    name: str
    theory: dict[str, Any]
    simulation: dict[str, Any]

    @property
    def runs(self) -> int:
        return self.scenario.simulation.runs

    @functools.cached_property
    def world(self) -> GenerativeModel:
        return self.scenario.world(self.graph)

    @functools.cached_property
    def honest(self) -> np.ndarray | slice:
        return honest_nodes(self.scenario)

    @property
    def rounding(self) -> float:
        """An MSD that rounding alone could give, for a truth of this size."""
        eps = float(np.finfo(self.scenario.simulation.precision).eps)
        return (_ROUNDINGS * eps) ** 2 * self.world.truth_power

    @property
    def widening(self) -> float:
        """Of the simulation's standard errors, for heavy tails."""
        return float(self.simulation["widening"])

    @property
    def predicted(self) -> bool:
        """Whether theory gives a steady state."""
        return bool(
            self.theory.get("applies") and np.isfinite(self.theory.get("network_msd", np.nan))
        )

    @property
    def unstable(self) -> bool:
        return is_unstable(self.theory)

    @property
    def measured(self) -> bool:
        """Whether the simulation's means can be used."""
        return bool(self.simulation) and not self.simulation["diverged"]


def nodes_where(graph: Graph, chosen: np.ndarray) -> str:
    names = [graph.nodes.names[k] for k in np.flatnonzero(chosen).tolist()]
    return f"node{'s' * (len(names) != 1)} {listed(names)}"

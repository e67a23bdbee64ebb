"""An estimator laid out over its network, as tables."""

from dataclasses import dataclass
from typing import Any

from fadenet.engine import Branch, Table, best_lanes
from fadenet.links import Channel
from fadenet.models import Sensing
from fadenet.network import Combiner, Reliability
from fadenet.rules import Rule


@dataclass
class Wiring(Branch):
    """Node k hears the links from starts[k] up to starts[k + 1]. On a ring, link k alone."""

    starts: Table
    senders: Table
    weights: Table  # that each link's receiver gives it
    own_weights: Table
    reverse: Table | None  # the link back, where nodes swap


@dataclass
class Plan(Branch):
    nodes: int
    schedule: tuple[Any, ...]  # of sweeps
    central: bool  # all nodes share one belief
    rule: Rule  # its settings are tables over the nodes
    sensing: Sensing
    wiring: Wiring
    channel: Channel
    combiner: Combiner | None
    reliability: Reliability | None

    def lanes(self, runs: int) -> int:
        """How many of so many runs to compute side by side."""
        numbers = self.sensing.size * (1 + self.sensing.complex)
        light = not self.rule.adds_readings and numbers <= 8 and self.nodes <= 1000
        return self.rule.lanes or best_lanes(runs, light)

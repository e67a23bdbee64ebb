"""An estimator laid out over its network, as tables."""

from dataclasses import dataclass
from typing import Any

from fadenet.engine import MOST_STATE_BYTES, Branch, Table, best_lanes
from fadenet.links import Channel
from fadenet.models import Sensing
from fadenet.network import Combiner, Reliability
from fadenet.rules import Rule

_BELIEFS_IN_A_STATE = 4  # about, with the messages and the scores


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

    @property
    def belief_bytes(self) -> int:
        """At least, in one run."""
        numbers = self.rule.belief_numbers(self.sensing.size) * (1 + self.sensing.complex)
        return 8 * numbers * (1 if self.central else self.nodes)

    def lanes(self, runs: int) -> int:
        """How many of so many runs to compute side by side."""
        numbers = self.sensing.size * (1 + self.sensing.complex)
        light = not self.rule.adds_readings and numbers <= 8 and self.nodes <= 1000
        room = MOST_STATE_BYTES // (_BELIEFS_IN_A_STATE * self.belief_bytes)
        return min(self.rule.lanes or best_lanes(runs, light), 1 << max(room.bit_length() - 1, 0))

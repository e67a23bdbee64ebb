"""An estimator bound to its network: all that the executor needs, as tables."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fadenet.engine import MOST_STATE_BYTES, Table, TreeNode, best_lanes
from fadenet.engine.storage import LONGEST_UNROLLED
from fadenet.links import Channel, Codec, Effect
from fadenet.models import BoundModel
from fadenet.network import Attackers, Reliability
from fadenet.parts import Bound
from fadenet.runtime.recording import Score
from fadenet.strategies import Algorithm, Call, Exchange, Local
from fadenet.strategies.recipe import Recipe

_COPIES_OF_A_STATE = 4  # about, with the messages and the scores


@dataclass
class Wiring(TreeNode):
    """Node k hears the links from starts[k] up to starts[k + 1]. On a ring, link k alone.

    On a graph that changes, these are all the links that it ever has. A table that is *by epoch*
    then has the rows of each epoch in turn, which `Executor.link_row` and `node_row` find.
    """

    starts: Table
    senders: Table
    weights: Table  # that each link's receiver gives it, by the estimator's own `weights`
    own_weights: Table
    most_links: int  # that a node hears, where the algorithm may need to know
    reverse: Table | None  # the link back, where nodes swap
    cycle: Table | None = None  # one row: the steps of an epoch, the epochs, and the links
    present: Table | None = None  # by epoch, a flag for each link, if some come and go
    energy: Table | None = None  # by epoch, what a bit costs on each link


@dataclass
class Route(TreeNode):
    """An exchange on this network."""

    name: str  # under which its messages are kept, saved and sent by live nodes
    stage: Exchange
    weights: Table  # by epoch, as are the next two
    own_weights: Table
    shares: Table  # 1 over how many nodes hear each one, with itself
    codec: Bound[Codec] | None  # over the nodes
    rounds: Table | None  # of a flood
    depth: int = 1  # how many rounds of a step its links must remember apart
    used: Table | None = None  # by epoch, a flag for each link, unless it uses them all
    skipped: tuple[str, ...] = ()  # the channel's stages that its messages do not meet
    server: Table | None = None  # the only node that receives
    summed: bool = False  # that node hears only the sum of the messages
    shared_noise: Bound[Effect] | None = None  # which is added to that sum


class Rounds(NamedTuple):
    """A `Repeat` on this network. In a schedule, it holds passes in place of stages."""

    times: Table
    every: int
    items: tuple[Any, ...]


BoundStage = Local | Route | Rounds


def each_once(items: tuple[Any, ...]) -> list[Any]:
    """Stages or passes in order, with those inside any `Rounds`."""
    return [x for item in items for x in (item.items if isinstance(item, Rounds) else [item])]


@dataclass
class Plan(TreeNode):
    """What every verb runs. Its numbers are in tables, so other values share its kernel."""

    nodes: int
    algorithm: Bound[Algorithm]
    start: Call
    stages: tuple[BoundStage, ...]
    schedule: tuple[Any, ...]  # the stages, as passes over the nodes
    model: BoundModel
    wiring: Wiring
    channel: Channel
    reliability: Reliability | None
    scores: tuple[Bound[Score], ...] = ()  # that a simulation is to record
    traffic_curves: bool = False
    attackers: Attackers | None = None

    @property
    def honest(self) -> np.ndarray:
        """A flag at each node that counts in the network's results."""
        return self.attackers.honest.values if self.attackers else np.ones(self.nodes, bool)

    @property
    def honest_count(self) -> int:
        return self.nodes - (self.attackers.count if self.attackers else 0)

    @property
    def traffic_names(self) -> tuple[str, ...]:
        """What is counted of all that the network sends."""
        return ("messages", "numbers", "bits", *(["energy"] if self.wiring.energy else []))

    def is_honest(self, node: int) -> bool:
        return self.attackers.honest[node] if self.attackers else True

    @property
    def routes(self) -> list[Route]:
        return [stage for stage in each_once(self.stages) if isinstance(stage, Route)]

    @property
    def central(self) -> bool:
        """Whether all nodes share one state."""
        return any(route.stage.pattern == "centre" for route in self.routes)

    @property
    def has_covariance(self) -> bool:
        return self.algorithm.part.has_covariance

    @property
    def state_numbers(self) -> int:
        """At least how many numbers a node's state holds."""
        return self.algorithm.part.state_numbers(self.model.size)

    @property
    def method(self) -> Bound[Any]:
        """The part that holds the settings which a user tunes: a rule, or their own algorithm."""
        algorithm = self.algorithm.part
        return Bound(algorithm.rule) if isinstance(algorithm, Recipe) else self.algorithm

    @property
    def state_bytes(self) -> int:
        """At least, in one run."""
        numbers = self.state_numbers * (1 + self.model.complex)
        return 8 * numbers * (1 if self.central else self.nodes)

    def lanes(self, runs: int, sharing: bool = False) -> int:
        """How many of so many runs to compute side by side, as in `best_lanes`."""
        numbers = self.state_numbers * (1 + self.model.complex)
        in_registers = self.model.size <= LONGEST_UNROLLED
        best = best_lanes(runs, numbers if in_registers else 0, sharing)
        room = MOST_STATE_BYTES // (_COPIES_OF_A_STATE * self.state_bytes)
        return min(self.algorithm.part.lanes or best, 1 << max(room.bit_length() - 1, 0))

    def for_live_nodes(self) -> Self:
        algorithm = Bound(self.algorithm.part.for_live_nodes())
        return replace(self, algorithm=algorithm, wiring=replace(self.wiring, energy=None))

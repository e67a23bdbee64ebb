"""An estimator as it is to be exported: its program, and what the scenario says of its use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fadenet.errors import InputError
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.clock import Clock
from fadenet.scenario import Scenario
from fadenet.scenario.live import Live
from fadenet.verbs.export.legs import Leg, legs_of
from fadenet.verbs.export.program import SHARE_DRAWS, START, NodeProgram
from fadenet.verbs.live.deployment import without_faults
from fadenet.verbs.live.kernel import CATCH_UP, TAKE_SWAP
from fadenet.verbs.replay.guard import limit_of
from fadenet.verbs.replay.preparing import chosen_estimator
from fadenet.verbs.replay.stream import open_ended_plan

MOST_NODES = 10_000  # each node's flash holds the settings of all
_LARGEST_FLOAT_READING = 1e18  # so that single precision can square it
SPANS = 16  # rows of inputs that a node keeps between two steps
_LARGEST_DOUBLE = 1e150  # in a message, as for a live node


@dataclass
class ExportedNode:
    scenario: Scenario  # with this estimator alone
    names: Sequence[object]  # of the nodes
    program: NodeProgram
    legs: list[Leg]
    left_out: list[str]  # the faults that the scenario simulates

    @classmethod
    def of(cls, scenario: Scenario, estimator: str | None = None, taps: int | None = None) -> Self:
        """On real links, whose faults take the place of the scenario's."""
        name = chosen_estimator(estimator, list(scenario.estimators))
        if scenario.network.count > MOST_NODES:
            raise InputError(
                f"found {scenario.network.count:,}; the limit for an export is {MOST_NODES:,}",
                "network.nodes",
            )
        alone = scenario.model_copy(update={"estimators": {name: scenario.estimators[name]}})
        graph = scenario.network.graph()
        simulated = open_ended_plan(alone, graph, name, taps)
        plan = without_faults(simulated)
        faults = {
            "link faults": simulated.channel.stages.keys() - plan.channel.stages.keys(),
            "node failures": simulated.reliability,
            "attackers": simulated.attackers,
        }
        if isinstance(model := plan.model, BoundStateSpace):
            plan = replace(plan, model=replace(model, clock=model.clock.of_one_step(SPANS)))
        program, left_out = NodeProgram.of(plan), [kind for kind in faults if faults[kind]]
        return cls(alone, graph.nodes.names, program, list(legs_of(program)), left_out)

    @property
    def estimator(self) -> str:
        return next(iter(self.scenario.estimators))

    @property
    def real(self) -> np.dtype:
        return np.dtype(self.scenario.simulation.precision)

    @property
    def count(self) -> int:
        """How many nodes run it. A centre is one."""
        return 1 if self.program.plan.central else self.program.plan.nodes

    def neighbours(self, index: int) -> list[int]:
        """The nodes that this one hears, in the order of its links."""
        plan = self.program.plan
        first, end = (0, 0) if plan.central else plan.wiring.starts.values[index : index + 2]
        return list(plan.wiring.senders.values[first:end].tolist())

    @property
    def clock(self) -> Clock | None:
        """Of a model that moves. Its tables are set before each step."""
        return getattr(self.program.plan.model, "clock", None)

    @property
    def input_count(self) -> int:
        return getattr(self.program.plan.model, "input_count", 0)

    @property
    def discrete(self) -> bool:
        """Whether the model moves once a period, and not by the time that has passed."""
        motion = getattr(self.scenario.model, "motion", None)
        return motion is not None and not motion.continuous

    @property
    def period(self) -> float | None:
        """In seconds, if the scenario states one."""
        data, live = self.scenario.data, self.scenario.live or Live()
        stated = (data.period or data.bin) if data else None
        return stated or self.scenario.simulation.period or live.period

    @property
    def limit(self) -> float:
        """The largest reading or estimate that is believed."""
        return limit_of(self.scenario) if self.real == np.float64 else _LARGEST_FLOAT_READING

    @property
    def message_limit(self) -> float:
        """The same for the other numbers of a message."""
        return max(self.limit**2, _LARGEST_DOUBLE if self.real == np.float64 else 0.0)

    @property
    def stages(self) -> list[int]:
        """All that a call of the program may be asked to do."""
        swapping = [SHARE_DRAWS, CATCH_UP, TAKE_SWAP] if "belief" in self.program.ports else []
        return sorted({START, *swapping, *(leg.stage for leg in self.legs)})

    @property
    def sending(self) -> list[Leg]:
        return [leg for leg in self.legs if leg.action in ("EXCHANGE", "PASS_TOKEN", "SWAP")]

    def most_messages(self, leg: Leg) -> int:
        """That a node sends in this leg. It swaps with its choice, and all that chose it."""
        return 1 + self.program.room * (leg.action == "SWAP")

    @property
    def largest_payload(self) -> int:
        return max((self._payload_bytes(leg.port) for leg in self.sending), default=0)

    def traffic(self) -> tuple[int, int]:
        """The most bytes of payload that a node sends in a step, and that it hears.

        One message serves all who hear it, and all of a flood's rounds carry each reading once.
        """
        sent = heard = 0
        for leg in self.sending:
            if leg.port != "bundle" or not leg.slot:
                sent += (size := self._payload_bytes(leg.port) * self.most_messages(leg))
                heard += size * (self.program.room if leg.action == "EXCHANGE" else 1)
        return sent, heard

    def _payload_bytes(self, port: str) -> int:
        """At most, in a message of this name. A bundle may hold every node's reading."""
        widths = {name: x.outbox.shape[1] for name, x in self.program.ports.items()}
        return 8 * widths[port] * (1 + widths["sample"] if port == "bundle" else 1)

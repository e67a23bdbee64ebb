"""What a schedule does to the moments, and in which order."""

from dataclasses import dataclass
from typing import Any, Literal

from fadenet.errors import NoTheory
from fadenet.strategies.exchange import Combine, CombineOnline, PassOn, Receive, Send, Swap
from fadenet.strategies.local import Adapt, Finish, Forecast, Keep, Predict, Report, Sense
from fadenet.strategies.sharing import AdaptAll, AdaptNeighbours, Originate
from fadenet.strategies.walk import Sweep

Move = Literal["adapt", "combine"]

_ASSUMPTIONS: dict[type, str] = {
    AdaptNeighbours: "nodes use their neighbours' measurements; the theory needs their own",
    CombineOnline: "the weights are learned online; the theory needs fixed ones",
    Swap: "nodes swap estimates at random; the theory needs a fixed schedule",
    Originate: "measurements are flooded; the theory needs each node to use its own",
}


@dataclass(frozen=True)
class Order:
    """An iteration, as stages. The moves of one stage start from the same estimates."""

    stages: tuple[tuple[Move, ...], ...]
    in_turn: bool = False  # a node goes through all stages before the next one starts
    central: bool = False  # all nodes hold one estimate

    @property
    def relays(self) -> bool:
        """Whether an estimate is handed on, and never mixed with another."""
        return self.in_turn or self.central

    @classmethod
    def of(cls, schedule: tuple[Any, ...]) -> "Order":
        stages: list[list[Move]] = []
        in_turn = central = False
        for sweep in schedule:
            if not isinstance(sweep, Sweep):
                raise NoTheory("the strategy repeats its exchanges within an iteration")
            kept: list[Move] | None = None
            for phase in sweep.phases:
                move: Move
                match phase:
                    case Sense() | Predict() | Forecast() | Send() | PassOn() | Finish() | Report():
                        continue
                    case Keep():
                        stages.append(kept := [])
                        continue
                    case Adapt():
                        move = "adapt"
                    case AdaptAll(flooded=False):
                        move, central = "adapt", True
                    case Combine():
                        move = "combine"
                    case Receive():  # which is to combine with all weight on the one link
                        move, in_turn = "combine", True
                    case _:
                        unknown = f"the theory does not know the phase {type(phase).__name__}"
                        raise NoTheory(_ASSUMPTIONS.get(type(phase), unknown))
                if kept is None:
                    stages.append([move])
                else:
                    kept.append(move)
        return cls(tuple(map(tuple, stages)), in_turn, central)

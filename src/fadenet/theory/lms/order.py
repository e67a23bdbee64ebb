"""What a schedule does to the moments, and in which order."""

from dataclasses import dataclass
from typing import Literal

from fadenet.errors import NoTheory
from fadenet.runtime import Plan, Route
from fadenet.runtime.plan import Rounds
from fadenet.strategies import Exchange

Move = Literal["adapt", "combine"]

_MOVES: dict[str, tuple[Move, ...]] = {
    "nothing": (),
    "adapt": ("adapt",),
    "combine": ("combine",),
    "combine and adapt": ("combine", "adapt"),
}
_OBSTACLES = {  # by an exchange's pattern, and what it does
    ("neighbours", "adapt"): "nodes use their neighbours' measurements; the theory needs their own",
    ("neighbours", "learn weights"): "the weights are learned online; the theory needs fixed ones",
    ("partner", "unknown"): "nodes swap estimates at random; the theory needs a fixed schedule",
    ("flood", "adapt"): "measurements are flooded; the theory needs each node to use its own",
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
    def of(cls, plan: Plan) -> "Order":
        """From what each stage declares that it `does`. Raises `NoTheory` for any other."""
        moves: list[tuple[Move, ...]] = []
        patterns = {route.stage.pattern for route in plan.routes}
        for stage in plan.stages:
            if isinstance(stage, Rounds):
                raise NoTheory("the strategy repeats its exchanges within an iteration")
            declared = stage.stage if isinstance(stage, Route) else stage
            if isinstance(declared, Exchange):
                if obstacle := _OBSTACLES.get((declared.pattern, declared.does)):
                    raise NoTheory(obstacle)
                if declared.pattern == "next" and plan.nodes == 1:
                    continue
            if declared.does not in _MOVES:
                raise NoTheory("a stage does not declare what it does to the estimates")
            moves += [_MOVES[declared.does]] if _MOVES[declared.does] else []
        return cls(tuple(moves), "next" in patterns and plan.nodes > 1, "centre" in patterns)

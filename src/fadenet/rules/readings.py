"""The readings that a node has in one step, as its rule is given them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from fadenet.engine import State

Total = TypeVar("Total")


class WeightedReading(NamedTuple):
    """One reading."""

    origin: int  # the node that took it
    reading: Any
    weight: float  # how many times it counts
    settings: Any  # the rule or algorithm to use for it: at a centre, with those of its origin
    present: bool = True  # `fold` sees to this, but for what a step does beside returning a total


class Readings(Protocol):
    """The node's own reading, or those of many nodes. They can be gone through more than once."""

    single: bool  # there is at most one

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        """Apply `step` to a running total and each reading that is present, as `reduce` would.

        A `costly` step is worth a branch round it where a reading is missing.
        """

    def notes(self, name: str) -> State:
        """Room for a value about each reading, by its origin. It does not last to another step."""


class OneReading:
    """One reading, with 0 for its origin."""

    single = True

    def __init__(self, taken: WeightedReading) -> None:
        self._taken, self._notes = taken, dict[str, State]()

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        return step(first, self._taken)

    def notes(self, name: str) -> State:
        return self._notes.setdefault(name, State(1))

"""A step's readings, from the samples that a node took or was sent."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fadenet.engine import State, Variable, choose, when
from fadenet.rules.readings import Taken, Total
from fadenet.strategies.walk import Node


def is_present(sample: Any) -> Any:
    return True if sample.present is None else sample.present


class Arrival(NamedTuple):
    """A sample, which is not `present` if it was never taken or was lost on its way."""

    origin: Any
    sample: Any
    weight: Any
    rule: Any


class NodeReadings:
    """`arrivals` starts a loop over the samples. It may run again, so it must send nothing."""

    def __init__(
        self, node: Node, arrivals: Callable[[], Iterator[Arrival]], single: bool = False
    ) -> None:
        self._walk, self._arrivals, self.single = node.walk, arrivals, single
        self._skipping = node.rule.bayesian  # its updates cost more than a branch does

    def notes(self, name: str) -> State:
        return self._walk.scratch(name)

    def fold(self, step: Callable[[Total, Taken], Total], first: Total) -> Total:
        sensing, now = self._walk.plan.sensing, self._walk.now
        if self.single and not sensing.branching:  # a variable would copy large arrays
            ((origin, sample, weight, rule),) = self._arrivals()
            (reading,) = sensing.readings(origin, sample, now)
            after = step(first, Taken(origin, reading, weight, rule, is_present(sample)))
            return choose(is_present(sample), after, first)
        total = Variable(first)
        for origin, sample, weight, rule in self._arrivals():
            for _ in when(is_present(sample) if self._skipping else True):
                for reading in sensing.readings(origin, sample, now):
                    before = total.value
                    after = step(before, Taken(origin, reading, weight, rule, is_present(sample)))
                    total.value = choose(is_present(sample), after, before)
        return total.value

"""A step's readings, from the samples that a node took or was sent."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from fadenet.engine import Service, State, Variable, choose, when
from fadenet.rules.readings import Total, WeightedReading
from fadenet.strategies import Algorithm

if TYPE_CHECKING:
    from fadenet.runtime.executor import Executor


def is_present(sample: Any) -> bool:
    return True if sample.present is None else sample.present


class Arrival(NamedTuple):
    """A sample, which is not `present` if it was never taken or was lost on its way."""

    origin: int
    sample: Any
    weight: float
    settings: Algorithm  # the algorithm that is to take it in


class Gathered(Service):
    """The `Readings` that a stage is given: each sample that is present, with the model's methods.

    `arrivals` starts a loop over the samples. It runs again for each `fold`, so it must send
    nothing itself.
    """

    def __init__(
        self, executor: "Executor", arrivals: Callable[[], Iterator[Arrival]], single: bool = False
    ) -> None:
        self._executor, self._arrivals, self.single = executor, arrivals, single

    def notes(self, name: str) -> State:
        return self._executor.scratch(name)

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        model, now = self._executor.plan.model, self._executor.now
        if self.single and not model.branching:  # a variable would copy large arrays
            ((origin, sample, weight, settings),) = self._arrivals()
            (reading,), present = model.readings(origin, sample, now), is_present(sample)
            return choose(
                present,
                step(first, WeightedReading(origin, reading, weight, settings, present)),
                first,
            )
        total = Variable(first)
        for origin, sample, weight, settings in self._arrivals():
            present = is_present(sample)
            for _ in when(present if costly else True):
                for reading in model.readings(origin, sample, now):
                    before = total.value
                    after = step(
                        before, WeightedReading(origin, reading, weight, settings, present)
                    )
                    total.value = choose(present, after, before)
        return total.value

"""What the built-in strategies share: each is an algorithm made from a `Rule`."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fadenet.engine import Generator, State
from fadenet.errors import InputError, within
from fadenet.network import Combiner, Reach
from fadenet.parts import Binding
from fadenet.rules import Rule
from fadenet.rules.readings import Readings, Total, WeightedReading
from fadenet.strategies.algorithm import Algorithm
from fadenet.strategies.stages import Exchange, Local, Stage, flattened


class Choices(NamedTuple):
    """The keys of an estimator that shape its strategy. None leaves one to the strategy."""

    rule: Rule
    sharing: bool | None = None  # nodes adapt on their neighbours' readings too
    rounds: int | None = None
    combiner: Combiner | None = None


class RecipeState(NamedTuple):
    """A node's state: its rule's belief, and whatever else its strategy must keep, by name."""

    belief: Any
    notes: dict[str, Any]

    def believing(self, belief: Any, **notes: Any) -> "RecipeState":
        return RecipeState(belief, self.notes | notes)


class _ForRule:
    """Readings, each with the rule that takes it in, and counted `times` if that is given."""

    def __init__(self, readings: Readings, times: float | None) -> None:
        self._readings, self._times, self.single = readings, times, readings.single

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        def with_rule(total: Total, taken: WeightedReading) -> Total:
            weight = taken.weight if self._times is None else self._times
            return step(total, taken._replace(settings=taken.settings.rule, weight=weight))

        return self._readings.fold(with_rule, first, costly)

    def notes(self, name: str) -> State:
        return self._readings.notes(name)


class Recipe(Algorithm):
    """A strategy applied to a rule. A step is: predict, the strategy's `own_stages`, finish.

    The strategy says who hears what, and in which order. The rule does all the arithmetic on the
    belief, so any rule serves any strategy. With `sharing`, a node adapts on its neighbours'
    readings too.
    """

    has_rounds: ClassVar[bool] = False
    rule: Rule
    sharing: bool = False

    @classmethod
    def of(cls, choices: Choices) -> "Recipe":
        """Raises `InputError` for choices that have no meaning under this strategy."""
        return cls.model_construct(rule=choices.rule, sharing=bool(choices.sharing))

    @staticmethod
    def require_adaptive(rule: Rule, strategy: str) -> None:
        if rule.has_covariance:
            raise InputError(
                f'"{strategy}" is for adaptive rules; a Bayesian one diffuses by "atc"', "strategy"
            )

    @property
    def analogue_remedy(self) -> str:
        """The setting, if there is one, with which it would send values in place of packets."""
        return ""

    def on_network(self, reach: Reach) -> Self:
        if self.rule.has_covariance and not (self.rule.analogue or reach.non_negative()):
            raise InputError(
                "found a negative weight; posteriors are pooled with weights of at least 0",
                "weights",
            )
        return self

    def own_stages(self) -> list[Stage]:
        """The stages that tell this strategy from the others."""
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        first = [Local(self.predict, does="nothing")] if self.rule.overrides("predict") else []
        return [*first, *self.own_stages(), Local(self.finish, does="nothing")]

    def adapting(self) -> Stage:
        """The stage that takes in the node's own reading, or its neighbourhood's."""
        if self.sharing:
            return Exchange(None, self.adapt, does="adapt")
        return Local(self.adapt, does="adapt")

    def start(self, prior: Any, rng: Generator) -> RecipeState:  # type: ignore[override]
        belief = self.rule.start(prior, rng)
        return RecipeState(belief, self.first_notes(belief))

    def first_notes(self, belief: Any) -> dict[str, Any]:
        """What the strategy keeps beside this first belief. Saved states hold it by these names."""
        return {}

    def predict(self, state: RecipeState, motion: Any, rng: Generator) -> RecipeState:
        return state.believing(self.rule.predict(state.belief, motion, rng))

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        return self.adapted(state, readings, state.belief, rng)

    def adapted(
        self, state: RecipeState, readings: Readings, anchor: Any, rng: Generator
    ) -> RecipeState:
        """The state after these readings, with any gradient taken at the belief `anchor`."""
        weighed = _ForRule(readings, self.reading_count())
        return state.believing(self.rule.adapt_all(state.belief, weighed, anchor, rng))

    def reading_count(self) -> Any:
        """How many times each reading counts, or None for a weighted mean of them."""
        return 1.0 if self.rule.adds_readings else None

    def send(self, state: RecipeState) -> Any:
        return self.rule.message(state.belief)

    def finish(self, state: RecipeState, rng: Generator) -> RecipeState:
        return state.believing(self.rule.finish(state.belief, rng))

    # What the drivers ask is the rule's to answer.

    @property
    def lanes(self) -> int | None:  # type: ignore[override]
        return self.rule.lanes

    @property
    def has_covariance(self) -> bool:
        return self.rule.has_covariance

    def estimate(self, state: RecipeState) -> np.ndarray:
        return self.rule.estimate(state.belief)

    def covariance(self, state: RecipeState) -> np.ndarray:
        return self._bayesian.covariance(state.belief)

    def prediction(self, state: RecipeState) -> np.ndarray:
        return self._bayesian.moments(state.belief)[0]

    def innovation(self, state: RecipeState, reading: Any) -> tuple[float, float]:
        return self._bayesian.innovation(state.belief, reading)

    def discounted(self, state: RecipeState) -> float:
        return self._bayesian.discounted(state.belief)

    def shifted(self, state: RecipeState, offset: np.ndarray) -> RecipeState:
        """The same belief about another origin of the model's state."""
        return state.believing(self._bayesian.moved(state.belief, self.prediction(state) + offset))

    def recorded_state(self, state: RecipeState) -> Any:
        return state.belief

    def state_numbers(self, size: int) -> int:
        return self.rule.belief_numbers(size)

    @property
    def _bayesian(self) -> Any:
        return self.rule

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("rule"):
            rule = self.rule.bind(*to)
        if any(isinstance(x, Exchange) and x.send for x in flattened(self.own_stages())):
            rule = rule.replace(**self.rule.pooling_tables(to.model))
        return {"rule": rule}

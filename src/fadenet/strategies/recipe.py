"""What the built-in strategies share: each is an algorithm made from a `Rule`."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fadenet.engine import Generator, State, choose
from fadenet.errors import InputError, within
from fadenet.network import Combiner, Reach, Weights
from fadenet.parts import Binding, Probability
from fadenet.rules import Rule
from fadenet.rules.readings import Readings, Total, WeightedReading
from fadenet.strategies.algorithm import Algorithm
from fadenet.strategies.stages import Among, Exchange, Local, Stage, flattened

OF_NEIGHBOURS_READINGS = ("measurement_weights", "analogue_measurements")
_MEANS = "strategies that take a mean of their neighbours' estimates"
_WHOSE = {
    "rounds": f"only flooding, push-sum and {_MEANS} have rounds",
    "every": f"only federated rounds, push-sum and {_MEANS} can leave steps out; exact "
    "diffusion and Bayesian consensus cannot, since they correct for an exchange in every step",
    "participation": f"this is for federated rounds and {_MEANS}, but not Bayesian consensus",
    "aggregate": f"this is for federated rounds and {_MEANS}, but not Bayesian consensus",
    "activity": "a centre has no nodes that could rest; use model.missing, or lose their readings",
    "measurement_weights": "this is for nodes that adapt on their neighbours' readings",
    "analogue_measurements": "this is for nodes that adapt on their neighbours' readings",
    "coupling": 'this is for the strategy "multitask"',
}


class Choices(NamedTuple):
    """The keys of an estimator that shape its strategy. None leaves one to the strategy."""

    rule: Rule
    sharing: bool | None = None  # nodes adapt on their neighbours' readings too
    combiner: Combiner | None = None
    # Each of these goes by its key, and is refused by a strategy that has no such setting.
    options: dict[str, object] = {}  # noqa: RUF012  # which nothing changes


class RecipeState(NamedTuple):
    """A node's state: its rule's belief, and whatever else its strategy must keep, by name."""

    belief: Any
    notes: dict[str, Any]

    def believing(self, belief: Any, **notes: Any) -> "RecipeState":
        return RecipeState(belief, self.notes | notes)


class _ForRule:
    """Readings, each with the rule that takes it in, and counted `times` if that is given.

    Unless the node is `active`, it is as if none were present.
    """

    def __init__(self, readings: Readings, times: float | None, active: bool) -> None:
        self._readings, self._times, self._active = readings, times, active
        self.single = readings.single

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        def with_rule(total: Total, taken: WeightedReading) -> Total:
            weight = taken.weight if self._times is None else self._times
            present = taken.present if self._active is True else taken.present & self._active
            taken = taken._replace(settings=taken.settings.rule, weight=weight, present=present)
            return choose(self._active, step(total, taken), total)

        return self._readings.fold(with_rule, first, costly)

    def notes(self, name: str) -> State:
        return self._readings.notes(name)


class Recipe(Algorithm):
    """A strategy applied to a rule. A step is: predict, the strategy's `own_stages`, finish.

    The strategy says who hears what, and in which order. The rule does all the arithmetic on the
    belief, so any rule serves any strategy. With `sharing`, a node adapts on its neighbours'
    readings too.

    A method `…_stage` builds a stage, and the method named without that ending does its work.
    """

    rule: Rule
    sharing: bool = False
    measurement_weights: Weights | None = None
    analogue_measurements: bool = False
    activity: Probability = None  # the chance that a node adapts in a step
    has_measurement_weights: bool = False  # for a bound one, whose plan has taken those over

    @classmethod
    def of(cls, choices: Choices) -> "Recipe":
        """Raises `InputError` for choices that have no meaning under this strategy."""
        return cls.made(choices, sharing=bool(choices.sharing))

    @classmethod
    def made(cls, choices: Choices, *refused: str, **settings: object) -> Self:
        """With these settings, the chosen rule, and those options that it has a field for."""
        for key in choices.options:
            if key in refused or key not in cls.model_fields:
                raise InputError(_WHOSE[key], key)
        given: dict[str, Any] = {"rule": choices.rule, **choices.options, **settings}
        return cls.model_construct(**given)

    @staticmethod
    def require_adaptive(rule: Rule, strategy: str) -> None:
        if rule.has_covariance:
            raise InputError(
                f'"{strategy}" is for adaptive rules; a Bayesian one diffuses by "atc"', "strategy"
            )

    @staticmethod
    def require_gradient(rule: Rule, strategy: str, remedy: str = "atc") -> None:
        if rule.adds_readings or rule.has_covariance:
            raise InputError(
                f'{strategy} adds a gradient, and {rule.kind} has none; use "{remedy}"', "strategy"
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

    def adapt_stage(self, among: Among | None = None) -> Stage:
        """The stage that takes in the node's own reading, or its neighbourhood's."""
        if self.sharing:
            weights, packet = self.measurement_weights, not self.analogue_measurements
            return Exchange(
                None, self.adapt, weights=weights, packet=packet, among=among, does="adapt"
            )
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
        return self.adapt_at(state, readings, state.belief, rng)

    def adapt_at(
        self, state: RecipeState, readings: Readings, anchor: Any, rng: Generator
    ) -> RecipeState:
        """The state after these readings, with any gradient taken at the belief `anchor`."""
        active = self.activity is None or rng.random() < self.activity
        weighed = _ForRule(readings, self.reading_count(), active)
        return state.believing(self.rule.adapt_all(state.belief, weighed, anchor, rng))

    def reading_count(self) -> Any:
        """How many times each reading counts, or None for a weighted mean of them."""
        return 1.0 if self.rule.adds_readings and not self.has_measurement_weights else None

    def at(self, state: RecipeState, estimate: np.ndarray, **notes: Any) -> RecipeState:
        """The state with its estimate elsewhere."""
        return state.believing(self.rule.moved(state.belief, estimate), **notes)

    def send(self, state: RecipeState) -> Any:
        return self.rule.message(state.belief)

    def finish(self, state: RecipeState, rng: Generator) -> RecipeState:
        return state.believing(self.rule.finish(state.belief, rng))

    # What the drivers ask is the rule's to answer.

    @property
    def lanes(self) -> int | None:  # type: ignore[override]
        return self.rule.lanes

    @property
    def counts_neighbours(self) -> bool:
        return False

    def false_message(
        self,
        send: Callable[[RecipeState], Any],
        state: RecipeState,
        lie: Callable[[np.ndarray], np.ndarray],
    ) -> Any:
        now = self.prediction(state) if self.has_covariance else self.estimate(state)
        return send(self.at(state, lie(now)))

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
        return self.at(state, self.prediction(state) + offset)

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
            rule = rule.replace(**self.rule.tables_for_pool(to.model))
        weighing = self.measurement_weights is not None
        return {"rule": rule, "measurement_weights": None, "has_measurement_weights": weighing}

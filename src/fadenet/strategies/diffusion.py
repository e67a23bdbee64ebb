"""Strategies in which a node takes a weighted mean of its neighbours' messages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError, within
from fadenet.network import Combiner
from fadenet.parts import Binding
from fadenet.rules.readings import Readings
from fadenet.strategies.inbox import Heard, Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Meaning, Stage


class Diffusion(Recipe):
    """What these strategies share: the exchange in which node k takes Σ aₖₗ·(l's message).

    The sum is over k and the nodes l that it hears. The weights aₖₗ sum to 1. They are the
    estimator's or, with a `combiner`, those that it works out at each step.
    """

    combiner: Combiner | None = None

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        if choices.combiner and not choices.rule.analogue:
            raise InputError(
                "weights that are learned online compare estimates, not posteriors", "weights"
            )
        sharing = choices.rule.has_covariance if choices.sharing is None else choices.sharing
        return cls.model_construct(rule=choices.rule, sharing=sharing, combiner=choices.combiner)

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("weights"):
            combiner = self.combiner.bind(*to) if self.combiner else None
        return super()._tables(to) | {"combiner": combiner}

    def combining(self, receive: Callable[..., RecipeState], does: Meaning = "combine") -> Exchange:
        if self.combiner:
            return Exchange(self.send, receive, memory=self.first_trust, does="learn weights")
        return Exchange(self.send, receive, packet=not self.rule.analogue, does=does)

    def first_trust(self, state: Any) -> Any:
        return self.combiner and self.combiner.start()

    def first_notes(self, belief: Any) -> dict[str, Any]:
        if not self.combiner:
            return {}
        return {"before": self.rule.estimate(belief), "trust": self.combiner.start()}

    def adapted(
        self, state: RecipeState, readings: Readings, anchor: Any, rng: Generator
    ) -> RecipeState:
        if self.combiner:  # it judges what it hears against the estimate last adapted from
            state = state.believing(state.belief, before=self.rule.estimate(anchor))
        return super().adapted(state, readings, anchor, rng)

    def combine(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        if self.combiner:
            mean, trust = self._learned_mean(self.combiner, state, inbox)
            return state.believing(self.rule.pool(state.belief, mean, rng), trust=trust)
        return state.believing(self.rule.pool(state.belief, inbox.mean(self.rule.align), rng))

    def _learned_mean(
        self, combiner: Combiner, state: RecipeState, inbox: Inbox
    ) -> tuple[Any, Any]:
        """The mean by the combiner's weights, and what it now remembers of the node's own value."""
        own, before = inbox.own, state.notes["before"]
        if getattr(own, "shape", None) != before.shape:
            raise InputError(
                f"they compare estimates, but {self.rule.kind} sends something else", "weights"
            )

        def add(sums: tuple[np.ndarray, float], heard: Heard, memory: Any) -> tuple[Any, Any]:
            value = self.rule.align(heard.message, own).copy()
            weight, memory = combiner.weigh(value, before, memory)
            return (sums[0] + weight * value, sums[1] + weight), memory

        weight, trust = combiner.weigh(own, before, state.notes["trust"])
        total, weights = inbox.fold(add, (weight * own, weight * 1.0))
        return np.where(weights == 0, own, total * (1 / weights)), trust


class AdaptThenCombine(Diffusion):
    """ψₖ = wₖ + the rule's increment;  wₖ = Σ aₖₗ·ψₗ."""

    @property
    def analogue_remedy(self) -> str:
        return 'rule.sends = "mean"' if self.rule.has_covariance else ""

    def own_stages(self) -> list[Stage]:
        return [self.adapting(), self.combining(self.combine)]


class CombineThenAdapt(Diffusion):
    """ψₖ = Σ aₖₗ·wₗ;  wₖ = ψₖ + the rule's increment at ψₖ."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_adaptive(choices.rule, "cta")
        return super().of(choices)

    def own_stages(self) -> list[Stage]:
        return [self.combining(self.combine), self.adapting()]


class GradientConsensus(Diffusion):
    """wₖ = Σ aₖₗ·wₗ + the rule's increment at the node's own old wₖ."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        if choices.rule.adds_readings:
            raise InputError(
                f'consensus adds a gradient, and {choices.rule.kind} has none; use "cta"',
                "strategy",
            )
        return super().of(choices)

    def own_stages(self) -> list[Stage]:
        if self.sharing:
            return [self.combining(self.combine_for_later), self.adapting()]
        return [self.combining(self.combine_and_adapt, "combine and adapt")]

    def combine_and_adapt(
        self, state: RecipeState, inbox: Inbox, readings: Readings, rng: Generator
    ) -> RecipeState:
        return self.adapted(self.combine(state, inbox, rng), readings, state.belief, rng)

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return super().first_notes(belief) | ({"anchor": belief} if self.sharing else {})

    def combine_for_later(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        return self.combine(state.believing(state.belief, anchor=state.belief), inbox, rng)

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        return self.adapted(state, readings, state.notes["anchor"], rng)

"""Strategies that remove the bias which diffusion has when the nodes' own minimisers differ.

Below, s is the rule's increment at the node's estimate w, and "mean" is over its neighbourhood.
Both keep a sum over the network fixed, so they need weights whose columns sum to 1 as well. What a
link loses or adds changes that sum for good.
"""

from typing import Any, ClassVar, Self

import numpy as np

from fadenet.engine import Generator, tree_map
from fadenet.errors import InputError
from fadenet.rules.readings import Readings
from fadenet.strategies.diffusion import Diffusion
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Stage


class _Correcting(Diffusion):
    title: ClassVar[str]

    @classmethod
    def made(cls, choices: Choices, *refused: str, **settings: object) -> Self:
        cls.require_gradient(choices.rule, cls.title)
        if choices.combiner:
            raise InputError(
                f"learned weights judge estimates, but {cls.title} sends other vectors", "weights"
            )
        return super().made(choices, *refused, sharing=bool(choices.sharing))

    def towards_the_mean(self, state: RecipeState, inbox: Inbox, share: float) -> Any:
        """The node's message, moved by this share of the way to the mean.

        Under a codec, the way is from the own message as coded, so that the sum stays fixed.
        """
        ends = self.send(state), inbox.own, self.mean(inbox)
        return tree_map(lambda x, own, mean: x + share * (mean - own), *ends)


class ExactDiffusion(_Correcting):
    """ψ = w + s;  φ = ψ + w − the last ψ;  w = (φ + mean φ) / 2."""

    title = "exact diffusion"

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        return cls.made(choices, "every")

    def own_stages(self) -> list[Stage]:
        return [self.adapt_stage(), self.combine_stage(self.go_halfway, "unknown")]

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return {"adapted": self.rule.estimate(belief)}

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        after = super().adapt(state, readings, rng)
        psi = self.estimate(after)
        return self.at(after, psi + (self.estimate(state) - state.notes["adapted"]), adapted=psi)

    def go_halfway(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        halfway = self.towards_the_mean(state, inbox, 0.5)
        return state.believing(self.rule.pool(state.belief, halfway, rng))


class GradientTracking(_Correcting):
    """y += s − the last s;  send w + y and y;  w and y become their means.

    So y follows the network's mean increment, and a node moves by that in place of its own.
    """

    title = "gradient tracking"

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        return cls.made(choices)

    def own_stages(self) -> list[Stage]:
        return [self.adapt_stage(), self.combine_stage(self.mix, "unknown")]

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return dict.fromkeys(("tracker", "increment"), np.zeros_like(self.rule.estimate(belief)))

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        w, after = self.estimate(state), super().adapt(state, readings, rng)
        s = self.estimate(after) - w
        y = state.notes["tracker"] + (s - state.notes["increment"])
        return self.at(after, w + y, tracker=y, increment=s)

    def send(self, state: RecipeState) -> tuple[Any, np.ndarray]:
        return super().send(state), state.notes["tracker"]

    def mix(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        mean, y = self.towards_the_mean(state, inbox, 1.0)
        return state.believing(self.rule.pool(state.belief, mean, rng), tracker=y)

"""Diffusion over clusters of nodes, each with a task of its own that is like its neighbours'."""

from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError
from fadenet.network.weights import OthersEvenly
from fadenet.parts import NonNegative
from fadenet.rules.readings import Readings
from fadenet.strategies.diffusion import Diffusion
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Stage


class Multitask(Diffusion):
    """ψ = w + s + μ·η·Σ ρₗ·(wₗ − w) over neighbours in other clusters;  w = mean ψ in the own.

    s is the rule's increment, μ its step and η the `coupling`. The ρₗ are equal, and sum to 1.
    Shared readings stay within a cluster. Without clusters, each node is one.
    """

    coupling: NonNegative = None

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_adaptive(choices.rule, "multitask")
        if "coupling" in choices.options and "step" not in type(choices.rule).model_fields:
            raise InputError(f"it scales a step, and {choices.rule.kind} has none", "coupling")
        return super().of(choices)

    def own_stages(self) -> list[Stage]:
        own = [self.adapt_stage("cluster"), self.combine_stage(among="cluster")]
        if self.coupling is None:
            return own
        across = Exchange(
            self.send_estimate,
            self.note_pull,
            weights=OthersEvenly(),
            among="other clusters",
            speaks=None if self.participation is None else self.takes_part,
        )
        return [across, *own]

    def first_notes(self, belief: Any) -> dict[str, Any]:
        pull = {} if self.coupling is None else {"pull": np.zeros_like(self.rule.estimate(belief))}
        return super().first_notes(belief) | pull

    def send_estimate(self, state: RecipeState) -> np.ndarray:
        return self.estimate(state)

    def note_pull(self, state: RecipeState, inbox: Inbox[np.ndarray]) -> RecipeState:
        strength = vars(self.rule)["step"] * self.coupling
        return state.believing(state.belief, pull=strength * (self.mean(inbox) - inbox.own))

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        after = super().adapt(state, readings, rng)
        if self.coupling is None:
            return after
        return self.at(after, self.estimate(after) + state.notes["pull"])

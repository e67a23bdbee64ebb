"""Push-sum, which counts all nodes alike on one-way links, where no weights of a mean can."""

from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.rules.readings import Readings
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Stage, repeated


class PushSum(Recipe):
    """A node splits (z + s, m) evenly among itself and all who hear it, and adds what arrives.

    s is the rule's increment at the estimate w = z / m. The mass m starts at 1, and comes to tell
    how much the graph favours the node. The state holds w and m.
    """

    rounds: int = 1
    every: int = 1

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_gradient(choices.rule, "push-sum")
        return super().of(choices)

    @property
    def counts_neighbours(self) -> bool:
        return True

    def own_stages(self) -> list[Stage]:
        pushing = Exchange(self.send, self.add_shares, does="sum shares")
        return [self.adapt_stage(), repeated(pushing, self.rounds, self.every)]

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return {"mass": 1.0}

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        w, after = self.estimate(state), super().adapt(state, readings, rng)
        return self.at(after, w + (self.estimate(after) - w) * (1 / state.notes["mass"]))

    def send(self, state: RecipeState) -> tuple[np.ndarray, float]:
        return state.notes["mass"] * self.estimate(state), state.notes["mass"]

    def add_shares(self, state: RecipeState, inbox: Inbox) -> RecipeState:
        z, mass = inbox.total()
        return self.at(state, z * (1 / mass), mass=mass)

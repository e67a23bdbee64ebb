"""Strategies in which only readings travel, if anything does."""

from fadenet.strategies.recipe import Choices, Recipe
from fadenet.strategies.stages import Exchange, Stage


class Isolated(Recipe):
    """Each node keeps its own estimate."""

    def own_stages(self) -> list[Stage]:
        return [self.adapting()]


class Centralized(Recipe):
    """One estimator takes in every node's reading."""

    def own_stages(self) -> list[Stage]:
        return [Exchange(None, self.adapt, "centre", does="adapt")]


class Flooding(Recipe):
    """Nodes forward new readings for some rounds, and then each uses all that it has, once."""

    has_rounds = True
    rounds: int | None = None

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        return cls.model_construct(rule=choices.rule, rounds=choices.rounds)

    def own_stages(self) -> list[Stage]:
        return [Exchange(None, self.adapt, "flood", rounds=self.rounds, does="adapt")]

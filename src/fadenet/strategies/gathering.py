"""Strategies in which only readings travel, if anything does."""

from fadenet.strategies.recipe import OF_NEIGHBOURS_READINGS, Choices, Recipe
from fadenet.strategies.stages import Exchange, Stage


class Isolated(Recipe):
    """Each node keeps its own estimate."""

    def own_stages(self) -> list[Stage]:
        return [self.adapt_stage()]


class Centralized(Recipe):
    """One estimator takes in every node's reading."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        return cls.made(choices, "activity", *OF_NEIGHBOURS_READINGS)

    def own_stages(self) -> list[Stage]:
        return [Exchange(None, self.adapt, "centre", does="adapt")]


class Flooding(Recipe):
    """Nodes forward new readings for some rounds, and then each uses all that it has, once."""

    rounds: int | None = None

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        return cls.made(choices, *OF_NEIGHBOURS_READINGS)

    def own_stages(self) -> list[Stage]:
        return [Exchange(None, self.adapt, "flood", rounds=self.rounds, does="adapt")]

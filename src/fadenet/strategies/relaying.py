"""Strategies in which a belief travels on, and is never averaged with another."""

from typing import Any, Self

from fadenet.engine import Generator, choose
from fadenet.errors import InputError
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Stage


class Incremental(Recipe):
    """One estimate goes round a ring, and each node adapts it to its own reading."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_adaptive(choices.rule, "incremental")
        if choices.sharing:
            raise InputError(
                'expected "own" under "incremental": a ring has no neighbourhoods', "measurements"
            )
        return cls.made(choices, rule=choices.rule.on_ring())

    @property
    def analogue_remedy(self) -> str:
        return 'rule.ring_sends = "estimate"'

    def own_stages(self) -> list[Stage]:
        packet = not self.rule.analogue
        return [
            Exchange(self.send, self.take, "next", packet=packet, does="combine"),
            self.adapt_stage(),
        ]

    def take(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        return state.believing(self.rule.pool(state.belief, inbox.heard().message, rng))


class RandomExchange(Recipe):
    """Each node in turn swaps its belief with a neighbour, so that nothing is counted twice."""

    summarising: bool = False  # it hands over the rule's message, since its belief is too long

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        sharing = choices.rule.has_covariance if choices.sharing is None else choices.sharing
        return cls.made(choices, sharing=sharing)

    def for_live_nodes(self) -> Self:
        return self.model_copy(update={"summarising": self.rule.is_bulky})

    def own_stages(self) -> list[Stage]:
        return [
            Exchange(self.hand_over, self.take_over, "partner", packet=True),
            self.adapt_stage(),
        ]

    def hand_over(self, state: RecipeState) -> Any:
        return self.send(state) if self.summarising else self.rule.handed_over(state.belief)

    def take_over(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        """A node that hears nothing keeps its own."""
        rule, heard = self.rule, inbox.heard()
        if self.summarising:
            taken = rule.pool(state.belief, heard.message, rng)
        else:
            taken = rule.taken_over(state.belief, heard.message)
        return state.believing(choose(heard.arrived, taken, state.belief))

"""Federated rounds: nodes adapt alone, and now and then all take a server's mean."""

from typing import Any

import numpy as np

from fadenet.engine import Generator, choose, tree_map
from fadenet.errors import InputError
from fadenet.parts import Part, Probability
from fadenet.strategies.aggregates import Aggregate, aggregated
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Repeat, Stage


class Server(Part):
    """One of the nodes, which has a link from each other one, whatever the edges are."""

    node: int | str | None = None
    """By default the first."""
    over_the_air: bool = False
    """All send at once, and it hears Σ h·x plus the links' noise, once."""


class Federated(Recipe):
    """On `every` n-th step, the server takes the plain mean of the estimates that reach it.

    Its own takes part like any other, but crosses no link. All nodes then go on from that mean.
    If there was none, they keep their own.
    """

    aggregate: Aggregate | None = None
    every: int = 1
    participation: Probability = None  # the chance that a node takes part in a round

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_adaptive(choices.rule, "federated")
        if choices.sharing:
            raise InputError(
                'expected "own" under "federated": readings stay at their nodes', "measurements"
            )
        return cls.made(choices)

    @property
    def counts_neighbours(self) -> bool:
        return self.aggregate is not None

    def own_stages(self) -> list[Stage]:
        speaks = None if self.participation is None else self.takes_part
        up = Exchange(
            self.send, self.collect, among="to server", speaks=speaks, does="pool unweighted"
        )
        down = Exchange(
            self.send,
            self.take,
            among="from server",
            speaks=speaks and self.has_news,
            does="pool unweighted",
        )
        return [self.adapt_stage(), Repeat(1, [up, down], self.every)]

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return {} if self.participation is None else {"news": False}

    def takes_part(self, state: RecipeState, rng: Generator) -> bool:
        return self.participation is None or rng.random() < self.participation

    def has_news(self, state: RecipeState) -> bool:
        return state.notes["news"]

    def collect(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        counted = self.takes_part(state, rng)
        if self.aggregate:
            stack, arrived = inbox.stack()
            arrived = arrived & ((np.arange(len(arrived)) > 0) | counted)
            news = arrived.any()
            mean = aggregated(self.aggregate, stack, arrived | ~news)
        else:
            total, count = inbox.sum()
            total = choose(counted, tree_map(np.add, total, inbox.own), total)
            count = count + choose(counted, 1.0, 0.0)
            news, mean = count > 0, tree_map(lambda x: x * (1 / np.maximum(count, 1)), total)
        belief = choose(news, self.rule.pool(state.belief, mean, rng), state.belief)
        return state.believing(belief, **dict.fromkeys(state.notes, news))

    def take(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        heard = inbox.fold(lambda _, heard: heard.message, inbox.own)
        return state.believing(self.rule.pool(state.belief, heard, rng))

"""Bayesian consensus: count the own reading for all nodes, and then average the information."""

from typing import Any, Self

import numpy as np

from fadenet.engine import Generator, Variable, choose, tree_map, when
from fadenet.errors import InputError
from fadenet.network import Reach
from fadenet.parts import Positive
from fadenet.rules.gaussian import pack, to_information, unpack
from fadenet.rules.readings import Readings
from fadenet.strategies.inbox import Inbox
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Exchange, Local, Repeat, Stage


class InformationConsensus(Recipe):
    """Each node adds N times its reading's information to its own, and all average for some rounds.

    With weights whose rows and columns sum to 1, that tends to the centre's posterior.
    """

    rounds: int | None = None
    counts: Positive = 1.0  # N: how many nodes the averaging can reach from this one
    lossy: bool = False

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        if choices.sharing:
            raise InputError(
                'expected "own" under "consensus": they would count twice', "measurements"
            )
        return cls.made(choices)

    def on_network(self, reach: Reach) -> Self:
        super().on_network(reach)
        if reach.graph.epochs and not reach.graph.epochs.present.all():
            raise InputError(
                "consensus counts a reading once for each node that it can reach, which a graph "
                'that changes does not tell; use "atc"',
                "strategy",
            )
        if not reach.doubly_stochastic():
            raise InputError(
                "consensus needs weights whose columns sum to 1 as well, "
                "such as metropolis on two-way links",
                "weights",
            )
        counts = 1.0 if self.rounds == 0 else reach.group_sizes()
        return self.model_copy(update={"counts": counts, "lossy": reach.lossy})

    def for_live_nodes(self) -> Self:
        return self.model_copy(update={"lossy": True})

    def own_stages(self) -> list[Stage]:
        averaging = Exchange(self.send, self.average, packet=True, does="combine")
        return [
            self.adapt_stage(),
            Repeat(self.rounds, [averaging]),
            Local(self.conclude, does="nothing"),
        ]

    def reading_count(self) -> float:
        return self.counts

    def first_notes(self, belief: Any) -> dict[str, Any]:
        if not self.lossy:
            return {}
        mean, covariance = self._bayesian.moments(belief)
        return {"prediction": (mean, pack(covariance)), "unevenness": np.ones(2)}

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        return super().adapt(
            RecipeState(state.belief, self.first_notes(state.belief)), readings, rng
        )

    def average(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        state = state.believing(self.rule.pool(state.belief, inbox.mean(self.rule.align), rng))
        if not self.lossy:
            return state
        unevenness = state.notes["unevenness"] * np.stack(inbox.squared_weights())
        return state.believing(state.belief, unevenness=unevenness)

    def conclude(self, state: RecipeState, rng: Generator) -> RecipeState:
        """Take back what lost messages made the node count too often.

        A mean with weights aₗ is worth 1 / Σ aₗ² readings. As losses cut that from its planned
        worth to 1, the count should fall from N to 1. If it should be c·N, the node pools c of its
        posterior with 1 − c of its prediction. One that heard nothing then counts its reading once.
        """
        if not self.lossy:
            return state
        rule, (mean, triangle) = self._bayesian, state.notes["prediction"]
        found, planned = 1 / np.maximum(state.notes["unevenness"], 1 / self.counts) - 1
        share = (1 + (self.counts - 1) * found / planned) / self.counts
        belief, uneven = Variable(state.belief, in_place=True), found < 0.999 * planned
        for _ in when(uneven):
            own = rule.message(belief.value)
            before = to_information(mean, unpack(triangle), rule.angles, rule.determined)
            mixed = tree_map(lambda a, b: share * a + (1 - share) * b, own, rule.align(before, own))
            belief.value = choose(uneven, rule.pool(belief.value, mixed, rng), belief.value)
        return state.believing(belief.value)

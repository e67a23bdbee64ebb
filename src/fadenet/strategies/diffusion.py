"""Strategies in which a node takes a weighted mean of its neighbours' messages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError, within
from fadenet.network import Combiner, LossWeights
from fadenet.parts import Binding, Probability
from fadenet.rules.readings import Readings
from fadenet.strategies.aggregates import Aggregate, aggregated
from fadenet.strategies.inbox import Inbox, Message
from fadenet.strategies.learned import learned_mean, loss_weighted_mean
from fadenet.strategies.recipe import Choices, Recipe, RecipeState
from fadenet.strategies.stages import Among, Exchange, Local, Meaning, Stage, repeated


class Diffusion(Recipe):
    """What these strategies share: the exchange in which node k takes Σ aₖₗ·(l's message).

    The sum is over k and the nodes l that it hears. The weights aₖₗ sum to 1. They are the
    estimator's or, with a `combiner`, those that it works out at each step. An `aggregate` takes
    the place of that sum. The exchange is made `rounds` times, on `every` n-th step.
    """

    combiner: Combiner | None = None
    aggregate: Aggregate | None = None
    rounds: int = 1
    every: int = 1
    participation: Probability = None  # the chance that a node sends in an exchange

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        rule, combiner, robust = choices.rule, choices.combiner, "aggregate" in choices.options
        if combiner and not rule.analogue:
            raise InputError(
                "weights that are learned online compare estimates, not posteriors", "weights"
            )
        if isinstance(combiner, LossWeights) and rule.has_covariance:
            raise InputError("a state-space model has no loss to judge estimates by", "weights")
        if robust and not rule.analogue:
            raise InputError(
                'the entries of posteriors cannot be mixed; set rule.sends = "mean"', "aggregate"
            )
        if robust and combiner:
            raise InputError("an aggregate takes no weights, so none can be learned", "weights")
        sharing = rule.has_covariance if choices.sharing is None else choices.sharing
        return cls.made(choices, sharing=sharing, combiner=combiner)

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("weights"):
            combiner = self.combiner.bind(*to) if self.combiner else None
        return super()._tables(to) | {"combiner": combiner}

    @property
    def counts_neighbours(self) -> bool:
        return self.aggregate is not None

    def combine_stage(
        self,
        receive: Callable[..., RecipeState] | None = None,
        does: Meaning = "combine",
        among: Among | None = None,
    ) -> Stage:
        """The stage in which nodes `send`, and take in what they hear: by default, `combine`."""
        if self.combiner or self.aggregate:
            does = "learn weights" if self.combiner else "pool unweighted"
        judging = isinstance(self.combiner, LossWeights)
        exchange = Exchange(
            self.send,
            receive or (self.combine_by_loss if judging else self.combine),
            packet=not self.rule.analogue,
            memory=self.first_trust if self.combiner else None,
            among=among,
            speaks=None if self.participation is None else self.takes_part,
            does=does,
        )
        return repeated(exchange, self.rounds, self.every)

    def takes_part(self, state: RecipeState, rng: Generator) -> bool:
        return rng.random() < self.participation

    def first_trust(self, state: RecipeState) -> Any:
        return self.combiner and self.combiner.start()

    def first_notes(self, belief: Any) -> dict[str, Any]:
        if not self.combiner:
            return {}
        return {"before": self.rule.estimate(belief), "trust": self.combiner.start()}

    def adapt_at(
        self, state: RecipeState, readings: Readings, anchor: Any, rng: Generator
    ) -> RecipeState:
        if self.combiner:  # it judges what it hears against the estimate last adapted from
            state = state.believing(state.belief, before=self.rule.estimate(anchor))
        return super().adapt_at(state, readings, anchor, rng)

    def mean(self, inbox: Inbox[Message]) -> Message:
        """By the fixed weights, or the aggregate in its place."""
        if self.aggregate:
            return aggregated(self.aggregate, *inbox.stack(self.rule.align))
        return inbox.mean(self.rule.align)

    def combine(self, state: RecipeState, inbox: Inbox, rng: Generator) -> RecipeState:
        if not self.combiner:
            return state.believing(self.rule.pool(state.belief, self.mean(inbox), rng))
        mean, trust = learned_mean(self.combiner, self.rule, *self._to_judge(state, inbox))
        return state.believing(self.rule.pool(state.belief, mean, rng), trust=trust)

    def combine_by_loss(
        self, state: RecipeState, inbox: Inbox, readings: Readings, rng: Generator
    ) -> RecipeState:
        assert isinstance(self.combiner, LossWeights)
        mean, trust = loss_weighted_mean(self.combiner, readings, *self._to_judge(state, inbox))
        return state.believing(self.rule.pool(state.belief, mean, rng), trust=trust)

    def _to_judge(self, state: RecipeState, inbox: Inbox) -> tuple[Inbox, np.ndarray, Any]:
        if getattr(inbox.own, "shape", None) != state.notes["before"].shape:
            raise InputError(
                f"they compare estimates, but {self.rule.kind} sends something else", "weights"
            )
        return inbox, state.notes["before"], state.notes["trust"]


class AdaptThenCombine(Diffusion):
    """ψₖ = wₖ + the rule's increment;  wₖ = Σ aₖₗ·ψₗ."""

    @property
    def analogue_remedy(self) -> str:
        return 'rule.sends = "mean"' if self.rule.has_covariance else ""

    def own_stages(self) -> list[Stage]:
        return [self.adapt_stage(), self.combine_stage()]


class CombineThenAdapt(Diffusion):
    """ψₖ = Σ aₖₗ·wₗ;  wₖ = ψₖ + the rule's increment at ψₖ."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_adaptive(choices.rule, "cta")
        return super().of(choices)

    def own_stages(self) -> list[Stage]:
        return [self.combine_stage(), self.adapt_stage()]


class GradientConsensus(Diffusion):
    """wₖ = Σ aₖₗ·wₗ + the rule's increment at the node's own old wₖ."""

    @classmethod
    def of(cls, choices: Choices) -> Recipe:
        cls.require_gradient(choices.rule, "consensus", "cta")
        return super().of(choices)

    @property
    def _at_once(self) -> bool:
        """Whether one stage can do both, so that the old belief need not be kept."""
        single = self.rounds == self.every == 1
        return single and not (self.sharing or isinstance(self.combiner, LossWeights))

    def own_stages(self) -> list[Stage]:
        if self._at_once:
            return [self.combine_stage(self.combine_and_adapt, "combine and adapt")]
        return [Local(self.keep_anchor), self.combine_stage(), self.adapt_stage()]

    def combine_and_adapt(
        self, state: RecipeState, inbox: Inbox, readings: Readings, rng: Generator
    ) -> RecipeState:
        return self.adapt_at(self.combine(state, inbox, rng), readings, state.belief, rng)

    def first_notes(self, belief: Any) -> dict[str, Any]:
        return super().first_notes(belief) | ({} if self._at_once else {"anchor": belief})

    def keep_anchor(self, state: RecipeState) -> RecipeState:
        return state.believing(state.belief, anchor=state.belief)

    def adapt(self, state: RecipeState, readings: Readings, rng: Generator) -> RecipeState:
        return self.adapt_at(state, readings, state.notes["anchor"], rng)

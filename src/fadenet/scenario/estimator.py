"""An `[estimators.NAME]` table, and the plan that it stands for."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from fadenet.engine import MOST_STATE_BYTES, Table
from fadenet.errors import InputError, within
from fadenet.links import Channel, Links, PathLoss
from fadenet.models import Model, Sensing
from fadenet.network import Combiner, Graph, Metropolis, Reliability, Uniform, Weights
from fadenet.parts import OneOf, Part, PerLink
from fadenet.rules import Rule
from fadenet.strategies import Plan, Strategy, Variant, Wiring, schedule

MOST_FLOODED_NODES = 5000  # each keeps a bit for every other
_COMBINING = ("atc", "cta", "consensus")


class Estimator(Part):
    """A rule under a strategy."""

    strategy: Strategy
    """The order in which nodes adapt, exchange and combine."""
    rule: Annotated[Rule, OneOf(Rule)]
    """What one node does with data."""
    weights: Annotated[Weights | None, OneOf(Weights, list_as=("matrix", "rows"))] = None
    """A name, or a matrix. By default `metropolis`, or `uniform` with one-way links."""
    measurements: Literal["own", "neighbours"] | None = None
    """By default `neighbours` for Bayesian `atc` and `random-exchange`, else `own`."""
    rounds: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """Of flooding or Bayesian consensus in a step. By default the network's diameter."""
    links: Links | None = None
    """In place of the scenario's. An empty table means ideal links, as a centre has by default."""

    @field_validator("strategy", mode="before")
    @classmethod
    def _explain_diffusion(cls, name: Any) -> Any:
        if isinstance(name, str) and name.lower() == "diffusion":
            raise InputError('say which diffusion: "atc" (adapt, then combine) or "cta"')
        return name

    @model_validator(mode="after")
    def _refuse_meaningless(self) -> Self:
        rule, strategy = self.rule, self.strategy
        if rule.bayesian and strategy in ("incremental", "cta"):
            raise InputError(
                f'"{strategy}" is for adaptive rules; a Bayesian one diffuses by "atc"', "strategy"
            )
        if strategy == "consensus" and rule.adds_readings and not rule.bayesian:
            raise InputError(
                f'consensus adds a gradient, and {rule.kind} has none; use "cta"', "strategy"
            )
        if rule.bayesian and rule.analogue and strategy != "atc":
            raise InputError(f'only "atc" can do with means; "{strategy}" cannot', "rule.sends")
        if self.measurements == "neighbours" and (
            strategy == "incremental" or self._averages_information
        ):
            reason = (
                "a ring has no neighbourhoods"
                if strategy == "incremental"
                else "they would count twice"
            )
            raise InputError(f'expected "own" under "{strategy}": {reason}', "measurements")
        if self.rounds is not None and not self._has_rounds:
            raise InputError("only flooding and Bayesian consensus have rounds", "rounds")
        if isinstance(self.weights, Combiner) and not rule.analogue:
            raise InputError(
                "weights that are learned online compare estimates, not posteriors", "weights"
            )
        return self

    @property
    def _averages_information(self) -> bool:
        return self.strategy == "consensus" and self.rule.bayesian

    @property
    def _has_rounds(self) -> bool:
        return self.strategy == "flooding" or self._averages_information

    @property
    def _working_rule(self) -> Rule:
        return self.rule.on_ring() if self.strategy == "incremental" else self.rule

    @property
    def pooling(self) -> bool:
        """Whether nodes take in the estimates or posteriors that they hear."""
        return self.strategy in (*_COMBINING, "incremental")

    @property
    def sharing(self) -> bool:
        """Whether nodes adapt on their neighbours' readings."""
        if self.strategy in ("centralized", "flooding"):
            return False
        default = self.rule.bayesian and self.strategy in ("atc", "random-exchange")
        return default if self.measurements is None else self.measurements == "neighbours"

    @property
    def sends(self) -> bool:
        """Whether it uses any link."""
        return self.strategy != "centralized" and (self.strategy != "isolated" or self.sharing)

    @property
    def uploads(self) -> bool:
        """Whether it is a centre with links of its own: one from each node."""
        return self.strategy == "centralized" and self.links not in (None, Links())

    @property
    def analogue(self) -> bool:
        """Whether some of its messages are values that links can distort."""
        return self.pooling and self._working_rule.analogue

    @property
    def weighs(self) -> bool:
        """Whether it takes a weighted mean, of messages or of readings."""
        return self.strategy in _COMBINING or (self.sharing and not self.rule.adds_readings)

    @property
    def learns_weights(self) -> bool:
        return isinstance(self.weights, Combiner)

    def hops(self, network: Graph) -> Graph:
        """The links that it uses. Those to a centre are each written as a node's to itself."""
        if self.uploads:
            every = np.arange(len(network.nodes))
            return Graph(network.nodes, every, every)
        if not self.sends:
            return Graph.of(network.nodes, np.empty((0, 2)), directed=True)
        return network.ring() if self.strategy == "incremental" else network

    def require_few_nodes(self, count: int) -> None:
        flooding = self.strategy == "flooding"
        if count > MOST_FLOODED_NODES and (flooding or (self._has_rounds and self.rounds is None)):
            what = "flooding" if flooding else "consensus without rounds"
            raise InputError(
                f"found {count:,} nodes; the limit for {what} is {MOST_FLOODED_NODES:,}"
            )

    def require_model(self, model: Model) -> None:
        if self.rule.bayesian != model.bayesian:
            kinds = [kind for kind, rule in Rule.kinds().items() if rule.bayesian == model.bayesian]
            expected = f"expected one of: {', '.join(kinds)}"
            raise InputError(
                f"{self.rule.kind} does not fit a {model.kind} model; {expected}", "rule"
            )

    def require_fit(self, links: Links) -> None:
        """Refuse links that cannot act on this estimator's messages."""
        forwards = self.sharing or self.strategy == "flooding" or self.uploads
        packets = "measurements" if forwards else ""
        by_pair = [key for key, x in links if isinstance(x, PerLink | PathLoss)]
        if self.uploads and by_pair:
            raise InputError(
                "a centre has no place in the network; give a value a node", by_pair[0]
            )
        pooling, analogue = self.pooling, self._working_rule.analogue
        if self.strategy == "random-exchange" or (pooling and not analogue):
            packets = "posteriors" if self.rule.bayesian else "whole beliefs"
        remedy = 'rule.sends = "mean"' if self.rule.bayesian else 'rule.ring_sends = "estimate"'
        links.require_fit(
            pooling and analogue, packets, remedy if self.strategy in ("atc", "incremental") else ""
        )

    def _wiring(self, hops: Graph, rule: Rule, model: Model) -> Wiring:
        def gradient_noise() -> np.ndarray:
            step = getattr(rule, "step", None)
            noise = model.gradient_noise(hops.nodes) * (
                step.values**2 if isinstance(step, Table) else 1
            )
            if not noise.all():
                raise InputError("these weights divide by each node's noise, but one has none")
            return np.asarray(noise)

        weights = np.ones(len(hops)) * (self.strategy == "incremental")
        if self.weighs:
            chosen = self.weights or (Metropolis() if hops.two_way else Uniform())
            with within("weights"):
                weights = chosen.on_links(hops, gradient_noise)
        own = 1.0 - np.bincount(hops.receivers, weights, len(hops.nodes))
        if (
            self.rule.bayesian
            and not self.rule.analogue
            and min(own.min(), weights.min(initial=0)) < -1e-6
        ):
            raise InputError(
                "found a negative weight; posteriors are pooled with weights of at least 0",
                "weights",
            )
        if (
            self._averages_information
            and abs(own + np.bincount(hops.senders, weights, len(own)) - 1).max() > 1e-6
        ):
            raise InputError(
                "consensus needs weights whose columns sum to 1 as well, "
                "such as metropolis on two-way links",
                "weights",
            )
        swapping = self.strategy == "random-exchange"
        if swapping and not hops.two_way:
            raise InputError(
                "a swap needs two-way links, but the network has one-way ones", "strategy"
            )
        reverse = Table(hops.find(hops.receivers, hops.senders)) if swapping else None
        return Wiring(Table(hops.starts), Table(hops.senders), Table(weights), Table(own), reverse)

    def _rounds(self, hops: Graph) -> int:
        if not self._has_rounds:
            return 1
        return hops.diameter() if self.rounds is None else self.rounds

    def _counts(self, hops: Graph, wiring: Wiring, channel: Channel) -> Table | None:
        """How many nodes each one can ever hear of, over links that have weight and can deliver."""
        if not self._averages_information:
            return None
        used = (wiring.weights.values != 0) & channel.can_deliver() & (self._rounds(hops) > 0)
        pairs = np.column_stack([hops.senders, hops.receivers])[used]
        labels = (hops if used.all() else Graph.of(hops.nodes, pairs, directed=True)).components()
        return Table(np.bincount(labels)[labels].astype(float))

    def plan(
        self,
        network: Graph,
        model: Model,
        sensing: Sensing,
        channel: Channel,
        reliability: Reliability | None,
    ) -> Plan:
        hops, nodes = self.hops(network), network.nodes
        with within("rule"):
            rule = self._working_rule.bind_to(nodes).for_model(sensing)
            rule = rule.for_pooling(sensing) if self.pooling else rule
        with within("weights"):
            online = self.learns_weights and self.strategy in _COMBINING
            combiner: Any = self.weights.bind_to(nodes) if self.weights and online else None
        wiring = self._wiring(hops, rule, model)
        counts = self._counts(hops, wiring, channel)
        variant = Variant(len(nodes), counts, self.sharing, online, self._rounds(hops))
        plan = Plan(
            len(nodes),
            schedule(self.strategy, variant),
            self.strategy == "centralized",
            rule,
            sensing,
            wiring,
            channel,
            combiner,
            reliability,
        )
        if plan.belief_bytes > MOST_STATE_BYTES:
            raise InputError(
                f"the beliefs of one run need {plan.belief_bytes / 2**30:,.1f} GiB; "
                f"the limit is {MOST_STATE_BYTES >> 30} GiB",
                "rule",
            )
        return plan

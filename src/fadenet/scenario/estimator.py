"""An `[estimators.NAME]` table: what it says, and what follows from its stages."""

from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from fadenet.errors import InputError, within
from fadenet.links import Links
from fadenet.models import Model
from fadenet.models.bound import require_free_name
from fadenet.network import Combiner, Graph, Nodes, Weights
from fadenet.parts import Count, NonNegative, OneOf, Part, Probability
from fadenet.rules import Rule
from fadenet.runtime.recording import FunctionScore, Score, TrafficCurves
from fadenet.strategies import (
    STRATEGIES,
    Aggregate,
    Algorithm,
    Choices,
    Exchange,
    Repeat,
    Server,
    Stage,
    Strategy,
    flattened,
)
from fadenet.strategies.aggregates import Mean
from fadenet.strategies.recipe import OF_NEIGHBOURS_READINGS
from fadenet.strategies.stages import MOST_ROUNDS

MOST_FLOODED_NODES = 5000  # each keeps a bit for every other
_METHOD_KEYS = ("rule", "algorithm")
_OF_EXCHANGES = ("rounds", "every", "participation", "aggregate", "coupling")
_OPTIONS = ("activity", *OF_NEIGHBOURS_READINGS, *_OF_EXCHANGES)  # that a strategy may refuse


def require_in_method(
    place: tuple[str | int, ...], method_key: str, settings: Container[object]
) -> None:
    """Refuse an estimator's key that is meant for the `settings` of its rule or algorithm."""
    first, *rest = place or ("",)
    if rest and first in _METHOD_KEYS and first != method_key:
        problem, meant = f"this estimator has no {first}", rest[0]
    elif first not in Estimator.model_fields and first in settings:
        problem, meant = f"this is a setting of its {method_key}", first
    else:
        return
    raise InputError(f"{problem}; did you mean {method_key}.{meant}?")


class Estimator(Part):
    """A rule under a strategy, or an algorithm of your own."""

    strategy: Strategy | None = None
    """The order in which nodes adapt, exchange and combine."""
    rule: Annotated[Rule | None, OneOf(Rule)] = None
    """What one node does with data."""
    algorithm: Annotated[Algorithm | None, OneOf(Algorithm)] = None
    """A whole step of your own, in place of a strategy and a rule."""
    weights: Annotated[Weights | None, OneOf(Weights, list_as=("matrix", "rows"))] = None
    """A name, or a matrix. By default `metropolis`, or `uniform` with one-way links."""
    measurements: Literal["own", "neighbours"] | None = None
    """By default `neighbours` for Bayesian `atc` and `random-exchange`, else `own`."""
    measurement_weights: Annotated[Weights | None, OneOf(Weights, list_as=("matrix", "rows"))] = (
        None
    )
    """Of the neighbours' readings, which this makes nodes use. By default `weights`."""
    analogue_measurements: bool = False
    """Nodes use their neighbours' readings, and those meet the links' gain and noise too."""
    aggregate: Annotated[Aggregate | None, OneOf(Aggregate)] = None
    """What a node makes of the estimates that it hears. By default their weighted mean."""
    rounds: Annotated[int, Field(ge=0, le=MOST_ROUNDS)] | None = None
    """Of exchange in a step. By default 1, or the diameter for flooding and Bayesian consensus."""
    every: Annotated[Count, Field(le=MOST_ROUNDS)] | None = None
    """Nodes exchange estimates only on each n-th step."""
    activity: Probability = None
    """The chance that a node adapts in a step."""
    participation: Probability = None
    """The chance that a node sends its estimate in an exchange."""
    coupling: NonNegative = None
    """How strongly `multitask` draws neighbouring clusters together. By default not at all."""
    server: Server | None = None
    """Of federated rounds."""
    links: Links | None = None
    """In place of the scenario's. An empty table means ideal links, as a centre has by default."""
    smooth: bool = False
    """In `replay`, each estimate and its deviation use the later readings too."""

    record: Annotated[Any, OneOf(Score, several=True)] = ()
    """Further curves: `traffic`, and your own functions of a node's state and the truth."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_settings(cls, data: Any) -> Any:
        """Such as an override of `rule.step` makes, where there is an algorithm."""
        tables = data if isinstance(data, Mapping) else {}
        for method_key in _METHOD_KEYS:
            method = tables.get(method_key)
            if isinstance(method, Part) or (isinstance(method, Mapping) and "kind" in method):
                for key, value in tables.items():
                    inner = value if isinstance(value, Mapping) and "kind" not in value else ()
                    with within(str(key)):
                        require_in_method((key, *inner), method_key, dict(method))
        return data

    @field_validator("record", mode="before")
    @classmethod
    def _as_scores(cls, given: object) -> list[object]:
        items = given if isinstance(given, list | tuple) else [given]
        return [
            FunctionScore(function=x) if callable(x) and not isinstance(x, type) else x
            for x in items
        ]

    @field_validator("record")
    @classmethod
    def _require_distinct_names(cls, scores: tuple[Score, ...]) -> tuple[Score, ...]:
        names = [score.name for score in scores]
        for name in names:
            require_free_name(name, "this")
            if names.count(name) > 1:
                raise InputError(f"found {name!r} twice; expected each name once")
        return scores

    @field_validator("strategy", mode="before")
    @classmethod
    def _explain_diffusion(cls, name: object) -> object:
        if isinstance(name, str) and name.lower() == "diffusion":
            raise InputError('say which diffusion: "atc" (adapt, then combine) or "cta"')
        return name

    @model_validator(mode="after")
    def _refuse_meaningless(self) -> Self:
        if self.algorithm:
            for key in ("strategy", "rule", "measurements", *self._options):
                if getattr(self, key) is not None:
                    raise InputError("an algorithm has its own stages, so it takes none", key)
            if self.learns_weights:
                raise InputError("an algorithm learns its own, with inbox.fold", "weights")
            with within("algorithm"):
                self.algorithm.checked_stages()
            return self
        for key in ("strategy", "rule"):
            if getattr(self, key) is None:
                raise InputError("this is required", key)
        recipe: Any = self.whole

        if recipe.has_covariance and recipe.rule.analogue and not self.analogue:
            raise InputError(
                f'only "atc" can do with means; "{self.strategy}" cannot', "rule.sends"
            )
        return self

    @model_validator(mode="after")
    def _check_shared_readings(self) -> Self:
        for key in self._options.keys() & OF_NEIGHBOURS_READINGS:
            if self.measurements == "own":
                raise InputError('this is for measurements = "neighbours"', key)
            if self.method.has_covariance:
                raise InputError("a Bayesian rule takes each reading whole, and in full", key)
        if isinstance(self.measurement_weights, Combiner):
            raise InputError("only those of estimates can be learned", "measurement_weights")
        return self

    @model_validator(mode="after")
    def _check_server(self) -> Self:
        if self.server and not self.has_server:
            raise InputError('this is for the strategy "federated"', "server")
        if self.over_the_air and "aggregate" in self._options:
            raise InputError("over the air only the sum is heard, and no one estimate", "aggregate")
        return self

    @property
    def _options(self) -> dict[str, object]:
        """Those that ask for something other than what a strategy does without them."""
        given = {key: getattr(self, key) for key in _OPTIONS}
        return {
            key: x
            for key, x in given.items()
            if not (x is None or x is False or isinstance(x, Mean))
        }

    @property
    def whole(self) -> Algorithm:
        """The algorithm that a node runs: the user's, or the strategy's with this rule."""
        if self.algorithm:
            return self.algorithm
        assert self.rule and self.strategy
        options, sharing = self._options, self.measurements and self.measurements == "neighbours"
        if options.keys() & OF_NEIGHBOURS_READINGS:
            sharing = True
        combiner = self.weights if isinstance(self.weights, Combiner) else None
        return STRATEGIES[self.strategy](Choices(self.rule, sharing, combiner, options))

    @property
    def method_key(self) -> str:
        """The key of the table that holds the settings to tune, such as a step."""
        return "algorithm" if self.algorithm else "rule"

    @property
    def method(self) -> Any:
        return self.algorithm or self.rule

    @property
    def label(self) -> str:
        return self.method.kind if self.algorithm else f"{self.strategy} {self.method.kind}"

    @property
    def scores(self) -> list[Score]:
        """Those of `record` that each node has a value of."""
        return [score for score in self.record if not isinstance(score, TrafficCurves)]

    @property
    def stages(self) -> list[Stage]:
        return self.whole.stages()

    @property
    def exchanges(self) -> list[Exchange]:
        return [stage for stage in flattened(self.stages) if isinstance(stage, Exchange)]

    def has_pattern(self, *patterns: str) -> bool:
        return any(exchange.pattern in patterns for exchange in self.exchanges)

    @property
    def learns_weights(self) -> bool:
        return isinstance(self.weights, Combiner)

    @property
    def mixes_messages(self) -> bool:
        """Whether nodes mix the estimates or posteriors that they hear with their own."""
        return any(x.pattern in ("neighbours", "next") and x.send for x in self.exchanges)

    @property
    def mixes_by_weights(self) -> bool:
        """Whether they mix them by the estimator's `weights`, as a ring or a median does not."""
        unweighted = ("pool unweighted", "sum shares")
        means = (x for x in self.exchanges if x.send and x.does not in unweighted)
        return any(x.pattern == "neighbours" and x.weights is None for x in means)

    @property
    def sharing(self) -> bool:
        """Whether nodes adapt on their neighbours' readings."""
        return any(x.pattern == "neighbours" and x.of_readings for x in self.exchanges)

    @property
    def uses_weights(self) -> bool:
        """Whether its `weights` make any mean, of messages or of readings."""
        in_full = self.rule is not None and self.rule.adds_readings
        return self.mixes_by_weights or (
            self.sharing and not in_full and not self.measurement_weights
        )

    @property
    def has_server(self) -> bool:
        return any(exchange.with_server for exchange in self.exchanges)

    @property
    def over_the_air(self) -> bool:
        return bool(self.server and self.server.over_the_air)

    def server_in(self, nodes: Nodes) -> int:
        """The number of the node that is the server."""
        with within("server.node"):
            return (
                nodes.number(self.server.node)
                if self.server and self.server.node is not None
                else 0
            )

    @property
    def analogue(self) -> bool:
        """Whether some of its messages are values that links can distort."""
        return any(exchange.analogue for exchange in self.exchanges)

    @property
    def sends_packets(self) -> bool:
        """Whether some arrive whole or not at all, over links that are not ideal by default."""
        return self.uploads or (self.sends and not all(x.analogue for x in self.exchanges))

    @property
    def sends(self) -> bool:
        """Whether it uses any of the network's links."""
        return any(exchange.pattern != "centre" for exchange in self.exchanges)

    @property
    def uploads(self) -> bool:
        """Whether it is a centre with links of its own: one from each node."""
        return self.links is not None and self.has_pattern("centre") and self.links != Links()

    def hops(self, network: Graph) -> Graph:
        """The links that it uses. Those to a centre are each written as a node's to itself."""
        if self.uploads:
            every = np.arange(len(network.nodes))
            return network.rewired(every, every)
        if not self.sends:
            return Graph.of(network.nodes, np.empty((0, 2)), directed=True)
        if self.has_server:
            return network.star(self.server_in(network.nodes))
        return network.ring() if self.has_pattern("next") else network

    def require_few_nodes(self, count: int) -> None:
        if count <= MOST_FLOODED_NODES:
            return
        flooding = self.has_pattern("flood")
        if flooding or any(isinstance(x, Repeat) and x.times is None for x in self.stages):
            what = "flooding" if flooding else "consensus without rounds"
            raise InputError(
                f"found {count:,} nodes; the limit for {what} is {MOST_FLOODED_NODES:,}"
            )

    def require_model(self, model: Model) -> None:
        """A state-space model needs a covariance, and a Bayesian rule needs such a model."""
        method, needed = self.method, model.needs_covariance
        if self.smooth and not needed:
            raise InputError(f"this needs a state-space model, and not a {model.kind}", "smooth")
        if self.algorithm and needed and not method.has_covariance:
            raise InputError(f"a {model.kind} model needs a method `covariance`", "algorithm")
        if self.rule and method.has_covariance != needed:
            kinds = [kind for kind, rule in Rule.kinds().items() if rule.has_covariance == needed]
            expected = f"expected one of: {', '.join(kinds)}"
            raise InputError(f"{method.kind} does not fit a {model.kind} model; {expected}", "rule")

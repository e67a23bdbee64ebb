"""The whole description of a study."""

import warnings
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from fadenet.errors import InputError, within
from fadenet.links import Channel, Links
from fadenet.logs import Data, InputWarning
from fadenet.models import BoundModel, DataOutline, GenerativeModel, Model
from fadenet.models.bound import is_own_score
from fadenet.network import Attackers, Graph, Network, Nodes
from fadenet.parts import Count, OneOf, Part, Seed, remembered
from fadenet.runtime import Plan
from fadenet.runtime.recording import TrafficCurves
from fadenet.scenario.estimator import Estimator
from fadenet.scenario.fitting import require_fit
from fadenet.scenario.keys import replaced, require_all_used
from fadenet.scenario.live import Live
from fadenet.scenario.planning import Surroundings, plan_of
from fadenet.scenario.references import resolve
from fadenet.scenario.summary import summary
from fadenet.scenario.sweep import Sweep
from fadenet.scenario.unused import spared_the_channel, unused_keys

MOST_ITERATIONS, MOST_RUNS = 10_000_000, 1_000_000_000


class Simulation(Part):
    """How long and how often to simulate."""

    iterations: Annotated[Count, Field(le=MOST_ITERATIONS)] = 1000
    """Steps in a run."""
    tail: Count | None = None
    """How many of the last iterations make the steady state. By default a tenth."""
    runs: Annotated[Count, Field(le=MOST_RUNS)] = 100
    """Independent runs."""
    seed: Seed = 0
    """Of the data and the links' faults. Drawn profiles and graphs have seeds of their own."""
    precision: Literal["float64", "float32"] = "float64"
    """Of the compiled arithmetic. Sums over the runs are always in float64."""
    period: Annotated[float, Field(gt=0)] | None = None
    """The time that an iteration of a state-space model takes: by default `data.period`, or 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.tail or 0) > self.iterations:
            raise InputError(
                f"found {self.tail}; expected at most iterations, {self.iterations}", "tail"
            )
        return self

    @property
    def tail_length(self) -> int:
        return self.tail or max(1, self.iterations // 10)


@remembered
def _world(model: Model, nodes: Nodes, first: float, period: float, steps: int) -> GenerativeModel:
    return model.world(nodes, DataOutline(first + period * np.arange(steps), period))


_channel = remembered(Links.channel)


class Scenario(Part):
    """A network, a model, links, and the estimators to compare on them."""

    network: Network
    model: Annotated[Model, OneOf(Model)]
    links: Links = Field(default_factory=Links)
    """What happens to messages, unless an estimator has links of its own."""
    estimators: Annotated[dict[str, Estimator], Field(min_length=1)]
    """A table for each, under a name of your choice."""
    simulation: Simulation = Field(default_factory=Simulation)
    data: Data | None = None
    """A recorded log, for `replay`, `fit` and `live`."""
    live: Live | None = None
    """When and where stand-alone nodes run."""
    sweep: Sweep = None

    def __repr__(self) -> str:
        return summary(self)

    __str__ = __repr__

    @model_validator(mode="before")
    @classmethod
    def _read_files(cls, data: object) -> object:
        return resolve(data)

    @field_validator("estimators", mode="before")
    @classmethod
    def _drop_unset(cls, tables: object) -> object:
        if not isinstance(tables, Mapping):
            return tables
        return {name: table for name, table in tables.items() if table is not None}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, estimator in self.estimators.items():  # first, since tables may take long
            with within(f"estimators.{name}"):
                estimator.require_few_nodes(self.network.count)
        with within("network"):
            graph = self.network.graph()
        if self.model.complete:
            self.plans(graph, self.world(graph, iterations=1).sensing)
        elif self.data and self.data.width:
            self.plans(
                graph,
                self.bound_model(
                    graph, DataOutline(np.zeros(1), width=self.data.width, complex=True)
                ),
            )
        for key, reason in unused_keys(self):
            warnings.warn(f"{key}: this changes nothing, since {reason}", InputWarning, 1)
        for name, keys in spared_the_channel(self):
            problem = f"these replace the scenario's links whole, so it has no {' or '.join(keys)}"
            remedy = "repeat that here, or give loss = 0 to compare on ideal links"
            warnings.warn(f"estimators.{name}.links: {problem}; {remedy}", InputWarning, 1)
        return self

    def world(self, graph: Graph, iterations: int | None = None) -> GenerativeModel:
        """The model over the simulated times, which start at 0 or the prior's, if later."""
        with within("model"):
            if not self.model.timed:
                return _world(self.model, graph.nodes, 0.0, 1.0, 1)
            period = self.simulation.period or (self.data and self.data.period) or 1.0
            first = max(0.0, getattr(getattr(self.model, "prior", None), "time", None) or 0.0)
            if not iterations and any(x.smooth for x in self.estimators.values()):
                message = "smooth acts only in replay; a simulation shows the filter"
                warnings.warn(message, InputWarning, 1)
            steps = iterations or self.simulation.iterations
            return _world(self.model, graph.nodes, first, period, steps)

    def own_curves(self) -> list[str]:
        """The names of the curves that a user's model or an estimator's `record` adds."""
        scores = self.world(self.network.graph(), iterations=1).score_shapes()
        names = [name for name in scores if is_own_score(name)]
        for estimator in self.estimators.values():
            names += [score.name for score in estimator.scores]
            names += ["bits"] if TrafficCurves() in estimator.record else []
        return list(dict.fromkeys(names))

    def bound_model(self, graph: Graph, outline: DataOutline) -> BoundModel:
        with within("model"):
            return self.model.bound_model(graph.nodes, outline)

    def plans(self, graph: Graph, model: BoundModel) -> dict[str, Plan]:
        """Each estimator, bound to the network and the model."""
        network, nodes, plans = self.network, graph.nodes, {}
        with within("network"):
            reliability = network.reliability(nodes)
        with within("network.attackers"):
            attackers = Attackers.of(network.attackers, nodes, model) if network.attackers else None
        for name, estimator in self.estimators.items():
            key, links = f"estimators.{name}", self.links_of(name)
            with within(key):
                estimator.require_model(self.model)
                hops = estimator.hops(graph)
            with within("links" if estimator.links is None else f"{key}.links"):
                require_fit(estimator, links)
                channel, codec = self.channel(name, graph, model), links.bound_codec(nodes)
            with within("network.energy"):
                energy = network.energy.of_a_bit(hops) if network.energy else None
            around = Surroundings(
                graph, self.model, model, reliability, attackers, channel, codec, energy
            )
            with within(key):
                plans[name] = plan_of(estimator, around)
        return plans

    def channel(self, estimator: str, graph: Graph, model: BoundModel) -> Channel:
        """The stages on the links that an estimator uses."""
        links, table = self.links_of(estimator), self.estimators[estimator]
        hops = table.hops(graph)
        # One result is kept, and an estimator with no links must not push it out.
        build = _channel if len(hops) else Links.channel
        return build(links, hops, model.size, model.complex, table.analogue)

    def links_of(self, estimator: str) -> Links:
        """Its own, or else the shared ones if it uses the network's links at all."""
        table = self.estimators[estimator]
        if table.links is not None:
            return table.links
        return self.links if table.sends else Links()

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with every default filled in."""
        return self.model_dump(mode="json", exclude_none=True)

    def replace(self, settings: Mapping[str, object]) -> "Scenario":
        """A validated copy with other values, as in `{"estimators.atc.rule.step": 0.01}`.

        A key may hold `[k]` for an entry of a list, and `*` for every estimator that has it.
        """
        if not settings:
            return self
        changed = Scenario.parse(replaced(self, settings))
        require_all_used(changed, settings)
        return changed


def with_settings(scenario: Scenario, rng: object = None, **settings: object) -> Scenario:
    """The scenario with other `[simulation]` values. `rng` is a seed, or a generator of one."""
    if isinstance(rng, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        rng = int(np.random.default_rng(rng).integers(2**63))
    given = {key: value for key, value in {"seed": rng, **settings}.items() if value is not None}
    for key in given:
        if f"simulation.{key}" in (scenario.sweep or ()):
            raise InputError("this is swept, so it cannot be given as well", f"simulation.{key}")
    with within("simulation"):
        before = scenario.simulation
        simulation = before.parse(before.model_dump(exclude_unset=True) | given)
    return scenario.model_copy(update={"simulation": simulation})

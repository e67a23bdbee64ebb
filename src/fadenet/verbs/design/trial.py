"""One estimator with some settings, as a scenario of its own."""

import functools
from typing import Any

import numpy as np

from fadenet.engine import Table
from fadenet.errors import InputError, NoTheory
from fadenet.links import Links
from fadenet.links.gain import Fade, Threshold
from fadenet.models import GenerativeModel, GenerativeRegression
from fadenet.network import Combiner, Graph, Weights
from fadenet.runtime import Plan
from fadenet.scenario import Estimator, Scenario
from fadenet.theory.lms import Recursion, SteadyState, steady_state

NAME = "trial"  # a user's name may hold dots, which keys cannot


class Trial:
    """What the searches compare. It is never changed, so what is worked out for it is kept."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.estimator = scenario, scenario.estimators[NAME]

    @classmethod
    def of(cls, scenario: Scenario, name: str) -> "Trial":
        estimator = scenario.estimators[name].model_copy(update={"links": scenario.links_of(name)})
        alone = {"estimators": {NAME: estimator}, "links": Links(), "sweep": None}
        return cls(scenario.model_copy(update=alone))

    def replace(self, settings: dict[str, Any]) -> "Trial":
        """The keys are the estimator's, as in `rule.step`."""
        keys = {f"estimators.{NAME}.{key}": value for key, value in settings.items()}
        return Trial(self.scenario.replace(keys))

    def with_setting(self, key: str, value: Any) -> "Trial":
        """One of the rule's, or of a user's algorithm."""
        return self.replace({f"{self.estimator.method_key}.{key}": value})

    def under(self, scenario: Scenario, name: str) -> Estimator:
        """As an estimator of the whole scenario, with links of its own only if it needs them."""
        if self.links != scenario.links_of(name):
            return self.estimator
        return self.estimator.model_copy(update={"links": scenario.estimators[name].links})

    @property
    def links(self) -> Links:
        return self.scenario.links_of(NAME)

    @functools.cached_property
    def graph(self) -> Graph:
        return self.scenario.network.graph()

    @functools.cached_property
    def hops(self) -> Graph:
        return self.estimator.hops(self.graph)

    @functools.cached_property
    def world(self) -> GenerativeModel:
        return self.scenario.world(self.graph)

    @functools.cached_property
    def plan(self) -> Plan:
        return self.scenario.plans(self.graph, self.world.sensing)[NAME]

    @functools.cached_property
    def recursion(self) -> Recursion:
        if not isinstance(self.world, GenerativeRegression):
            raise NoTheory("the model is no regression")
        return Recursion.of(self.plan, self.world)

    @functools.cached_property
    def steady(self) -> SteadyState:
        return steady_state(self.recursion, mean_radius=False)

    def network_mean(self, at_nodes: np.ndarray) -> float:
        """Attackers do not count."""
        return float(at_nodes[self.plan.honest].mean())

    def setting(self, key: str) -> np.ndarray | None:
        """One of the rule's, at each node."""
        table = getattr(self.plan.method.part, key, None)
        return np.array(table.values, float) if isinstance(table, Table) else None

    @property
    def mixes_by_weights(self) -> bool:
        return self.estimator.mixes_by_weights and len(self.hops) > 0

    @property
    def weights(self) -> np.ndarray:
        return self.plan.wiring.weights.values

    def with_weights(self, on_links: np.ndarray) -> "Trial":
        return self.replace({"weights": weight_matrix(self.hops, on_links)})

    def with_each_rule(self, online: bool) -> list["Trial"]:
        """Under every built-in rule for the weights that suits it."""
        trials = []
        for kind, rule in Weights.kinds().items():
            if rule.is_built_in() and (online or not issubclass(rule, Combiner)):
                try:
                    trials.append(self.replace({"weights": kind}))
                except InputError:  # it needs settings, or a noise that the model lacks
                    continue
        return trials

    @property
    def equalises(self) -> bool:
        return self.links.receiver == "equalise" and "fading" in self.plan.channel.stages

    @property
    def could_equalise(self) -> bool:
        analogue = self.estimator.analogue
        return analogue and "fading" in self.plan.channel.stages and not self.equalises

    def isolated(self) -> "Trial":
        """With no cooperation. A user's algorithm has no other way than to lose every message."""
        if self.estimator.algorithm:
            return self.replace({"links": {"loss": 1.0}})
        unused = dict.fromkeys(("weights", "measurements", "rounds", "links"))
        return self.replace({"strategy": "isolated"} | unused)

    def delivery(self) -> float:
        """The share of the messages that pass the threshold. NaN if the law does not tell."""
        fade, threshold = self.plan.channel.stage(Fade), self.plan.channel.stage(Threshold)
        assert fade
        level = threshold.level if threshold else 0.0
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                return float(np.mean(fade.law.moment(0, level / fade.scale**2)))
        except NoTheory:
            return np.nan

    def powers(self) -> tuple[float, float]:
        """E h² on the weakest link, and on the strongest."""
        fade = self.plan.channel.stage(Fade)
        assert fade
        try:
            powers = fade.scale**2 * fade.law.moment(2, 0.0)
        except NoTheory:  # the built-in laws all have a power near 1
            powers = fade.scale**2
        return float(np.min(powers)), float(np.max(powers))

    def thresholds(self) -> np.ndarray:
        """From one that drops almost nothing to one that drops almost all."""
        weak, strong = self.powers()
        return np.append(weak * np.array([1e-6, 1e-4]), np.geomspace(weak / 300, 4 * strong, 9))


def weight_matrix(graph: Graph, on_links: np.ndarray) -> np.ndarray:
    matrix = np.zeros((len(graph.nodes),) * 2)
    matrix[graph.receivers, graph.senders] = on_links
    return matrix + np.diag((1 - matrix.sum(axis=1)).round(14) + 0.0)

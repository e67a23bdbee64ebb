"""The scenario's values as each estimator meets them, with every drawn profile worked out.

They are what a formula for the error is written in. Results hold them as `given_…`.
"""

import contextlib
import dataclasses
from functools import cached_property

import numpy as np

from fadenet.engine import Table
from fadenet.errors import NoTheory
from fadenet.links.effect import LinkMoments
from fadenet.links.gain import Fade
from fadenet.models import GenerativeRegression
from fadenet.parts.covariance import mean_power, squared
from fadenet.results import GIVEN, Quantities, Quantity, Results
from fadenet.runtime import Plan
from fadenet.scenario import Scenario

MOST_STORED = 1 << 18  # numbers in one of an estimator's matrices, as in the weights of 512 nodes
_PAIRS = ("node", "sender")
_DIMENSIONS = {
    "parameter": ("node", "component"),
    "noise_variance": ("node",),
    "regressor_noise_variance": ("node",),
    "regressor_power": ("node",),
    "regressor_covariance": ("node", "component", "other_component"),
    "weights": _PAIRS,
    "link_noise_variance": _PAIRS,
    "link_loss": _PAIRS,
    "link_gain": _PAIRS,
    "link_square_gain": _PAIRS,
}
_OF_STAGES = {  # which are stored only if the links have that stage
    "link_noise_variance": "noise",
    "link_loss": "loss",
    "link_gain": "fading",
    "link_square_gain": "fading",
}


class Given:
    """One estimator's values, as NumPy arrays. A formula is called with this.

    Each setting of the rule that is a number is here too, by node, such as `step`. In a matrix of
    the links, row k and column l is for what node k hears from l, and is 0 where there is no link.
    """

    def __init__(self, scenario: Scenario, name: str, plan: Plan) -> None:
        self._scenario, self._plan, self._table = scenario, plan, scenario.estimators[name]
        self.estimator = name
        self.strategy = self._table.strategy
        self.rule = self._table.method.kind
        self.nodes, self.taps = plan.nodes, plan.model.size
        part = plan.method.part
        self._settings = {
            key: value.values
            for key in type(part).model_fields
            if isinstance(value := getattr(part, key), Table)
            and value.values.shape == (self.nodes,)
        }

    @classmethod
    def for_each(cls, scenario: Scenario) -> list["Given"]:
        graph = scenario.network.graph()
        plans = scenario.plans(graph, scenario.world(graph).sensing)
        return [cls(scenario, name, plan) for name, plan in plans.items()]

    def __getattr__(self, name: str) -> np.ndarray:
        if name in vars(self).get("_settings", ()):
            return np.array(self._settings[name])
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _DIMENSIONS:
            raise AttributeError(f"this scenario gives {self.estimator!r} no finite {name}")
        known = "estimator", "strategy", "rule", "nodes", "taps", "iteration", "honest"
        listed = ", ".join([*known, *self._settings, *_DIMENSIONS])
        raise AttributeError(f"{self.estimator!r} is given no {name!r}; expected one of: {listed}")

    @cached_property
    def _regression(self) -> GenerativeRegression:
        world = self._scenario.world(self._scenario.network.graph())
        if not isinstance(world, GenerativeRegression):
            raise AttributeError  # which `__getattr__` explains
        return world

    @property
    def iteration(self) -> np.ndarray:
        """0, 1, … Each point of a learning curve is the error after that iteration's update."""
        return np.arange(self._scenario.simulation.iterations)

    @property
    def honest(self) -> np.ndarray:
        """False at each attacker, which the network's results leave out."""
        return np.array(self._plan.honest)

    @property
    def parameter(self) -> np.ndarray:
        """Each node's truth at the start."""
        return np.array(np.broadcast_to(self._regression.truths()[0], (self.nodes, self.taps)))

    @property
    def noise_variance(self) -> np.ndarray:
        """E|v|², with any impulses."""
        try:
            return self._regression.noise_variances()
        except NoTheory:
            raise AttributeError from None

    @property
    def regressor_noise_variance(self) -> np.ndarray:
        """Of the white noise that a node sees on its regressors."""
        noise = self._regression.sensing.regressor_noise
        return np.array(noise.values) if noise else np.zeros(self.nodes)

    @property
    def regressor_power(self) -> np.ndarray:
        """The trace of each node's covariance."""
        return mean_power(self._regression.regressors) * self.taps

    @property
    def regressor_covariance(self) -> np.ndarray:
        """E[uᴴ·u] at each node."""
        world, taps = self._regression, np.arange(self.taps)
        if world.correlation is None:
            return squared(world.regressors.values, self.taps)
        lags = abs(taps[:, None] - taps)  # along a delay line
        variance, correlation = world.regressors.values**2, world.correlation.values
        return np.asarray(variance[:, None, None] * correlation[:, None, None] ** lags)

    def _matrix(self, on_links: np.ndarray | float) -> np.ndarray:
        """Of a network that changes, it is that at the start."""
        hops, matrix = self._table.hops(self._scenario.network.graph()), np.zeros((self.nodes,) * 2)
        first = np.atleast_1d(on_links)
        matrix[hops.receivers, hops.senders] = first[:, 0] if first.ndim > 1 else first
        return matrix

    @property
    def weights(self) -> np.ndarray:
        """Rows sum to 1. Weights that are learnt are those at the start."""
        if self._plan.central:
            return np.full((self.nodes,) * 2, 1 / self.nodes)
        wiring = self._plan.wiring
        return self._matrix(wiring.weights.values) + np.diag(wiring.own_weights.values)

    @property
    def link_noise_variance(self) -> np.ndarray:
        """Of each component of a message, on average."""
        noise = self._plan.channel.stages.get("noise")
        return self._matrix(mean_power(noise.table("root")) if noise else 0.0)

    @property
    def link_loss(self) -> np.ndarray:
        """The setting `loss`, without what bursts or a threshold add to it."""
        loss = self._plan.channel.stages.get("loss")
        return self._matrix(loss.table("probability").values if loss else 0.0)

    @cached_property
    def _gain(self) -> LinkMoments:
        fading = self._plan.channel.stage(Fade)
        if not fading:
            return LinkMoments()
        try:
            law, scale = fading.law, fading.scale
            return LinkMoments(
                mean=scale * law.moment(1, 0.0), square=scale**2 * law.moment(2, 0.0)
            )
        except NoTheory:
            raise AttributeError from None

    @property
    def link_gain(self) -> np.ndarray:
        """E h, with the path loss and before any receiver."""
        return self._matrix(self._gain.mean)

    @property
    def link_square_gain(self) -> np.ndarray:
        """E h², likewise."""
        return self._matrix(self._gain.square)

    def stored(self) -> Quantities:
        """Those that results keep: all but large matrices, and those of ideal links."""
        found = {key: Quantity(("node",), values) for key, values in self._settings.items()}
        for name, dimensions in _DIMENSIONS.items():
            size = np.prod([self.taps if "component" in x else self.nodes for x in dimensions])
            ideal = name in _OF_STAGES and _OF_STAGES[name] not in self._plan.channel.stages
            if not ideal and (size <= MOST_STORED or dimensions == ("node",)):
                with contextlib.suppress(AttributeError):
                    found[name] = Quantity(dimensions, getattr(self, name))
        return {GIVEN + name: quantity for name, quantity in found.items()}


def honest_nodes(scenario: Scenario) -> np.ndarray | slice:
    """The index of those that the network's means are over."""
    return Given.for_each(scenario)[0].honest if scenario.network.attackers else slice(None)


def with_given(results: Results) -> Results:
    """The results of one point, with the scenario's values. A sweep's are left as they are."""
    if results.scenario.sweep:
        return results
    estimators = {
        given.estimator: results.estimators[given.estimator] | given.stored()
        for given in Given.for_each(results.scenario)
    }
    coordinates = results.coordinates | {"sender": results.coordinates["node"]}
    return dataclasses.replace(results, estimators=estimators, coordinates=coordinates)

"""Binding an estimator to a network and a model, which gives the plan that is run."""

import collections
import dataclasses
import functools
import types

import numpy as np

from fadenet.engine import MOST_STATE_BYTES, Table
from fadenet.errors import InputError, within
from fadenet.links import Channel
from fadenet.models import BoundModel, Model
from fadenet.network import Graph, Metropolis, Reach, Reliability, Uniform, Weights
from fadenet.runtime import Plan, Route, Wiring, schedule
from fadenet.runtime.plan import BoundStage, Rounds
from fadenet.runtime.recording import TrafficCurves
from fadenet.scenario.estimator import Estimator
from fadenet.strategies import Exchange, Local, Stage
from fadenet.strategies.stages import as_call

# Saved states and datagrams know an exchange by these. A second of one kind gets a number.
_NAMES = {"neighbours": "message", "next": "token", "partner": "belief"}


class _Planner:
    """Binds one estimator's stages to `hops`, the links that it uses."""

    def __init__(
        self, estimator: Estimator, hops: Graph, model: Model, channel: Channel, failing: bool
    ) -> None:
        self._estimator, self._hops, self._model, self._channel = estimator, hops, model, channel
        self._lossy, self._used = failing or bool(channel.stages), collections.Counter[str]()

    def _gradient_noise(self) -> np.ndarray:
        """μ²·σ²·tr R at each node: how much noise one of its steps adds to the estimate."""
        nodes = self._hops.nodes
        if (noise := self._model.gradient_noise(nodes)) is None:
            raise InputError("these weights are for regression models")
        method = self._estimator.method
        if "step" in type(method).model_fields:
            noise = noise * nodes.values_of(method.step, method.profile_label("step")) ** 2
        if not noise.all():
            raise InputError("these weights divide by each node's noise, but one has none")
        return np.asarray(noise)

    def _reach(self, weights: Weights | None) -> Reach:
        hops = self._hops
        on_links = np.full(len(hops), float(self._estimator.has_pattern("next")))
        if weights:
            with within("weights"):
                on_links = weights.on_links(hops, self._gradient_noise)
        return Reach(hops, on_links, self._channel.can_deliver(), self._lossy)

    @functools.cached_property
    def reach(self) -> Reach:
        """The links, with the estimator's own weights on them."""
        if not self._estimator.weighs:
            return self._reach(None)
        return self._reach(
            self._estimator.weights or (Metropolis if self._hops.two_way else Uniform)()
        )

    @functools.cached_property
    def wiring(self) -> Wiring:
        hops, swapping = self._hops, self._estimator.has_pattern("partner")
        if swapping and not hops.two_way:
            raise InputError(
                "a swap needs two-way links, but the network has one-way ones", "strategy"
            )
        # Only a user's algorithm may ask for these, and the built-in ones share kernels without.
        own = self._estimator.algorithm is not None
        heard_by = np.bincount(hops.senders, minlength=len(hops.nodes)) if own else np.zeros(1)
        return Wiring(
            Table(hops.starts),
            Table(hops.senders),
            Table(self.reach.weights),
            Table(self.reach.own_weights()),
            Table(1 / (1 + heard_by)),
            int(hops.degrees.max()) if own else 0,
            Table(hops.find(hops.receivers, hops.senders)) if swapping else None,
        )

    def _rounds(self, stated: int | None) -> int:
        return self._hops.diameter() if stated is None else stated

    def _route(self, stage: Exchange, rounds: int) -> Route:
        name = "sample" if stage.of_readings else _NAMES[stage.pattern]
        self._used[name] += 1
        weights = self.wiring.weights, self.wiring.own_weights
        if stage.weights:
            reach = self._reach(stage.weights)
            weights = Table(reach.weights), Table(reach.own_weights())
        with within("codec"):
            codec = stage.codec.bind(self._hops.nodes) if stage.codec else None
        apart = stage.analogue and any(
            x.part.remembers_values for x in self._channel.stages.values()
        )
        return Route(
            name if self._used[name] == 1 else f"{name} {self._used[name]}",
            dataclasses.replace(stage, weights=None, codec=None, rounds=None),
            *weights,
            codec,
            Table.constant(self._rounds(stage.rounds)) if stage.pattern == "flood" else None,
            max(rounds, 1) if apart else 1,
        )

    def bind(self, stage: Stage, rounds: int = 1) -> BoundStage:
        if isinstance(stage, Local):
            return stage
        if isinstance(stage, Exchange):
            return self._route(stage, rounds)
        times = self._rounds(stage.times)
        inner = tuple(self.bind(x, times) for x in stage.stages)
        return Rounds(Table.constant(times), stage.every, inner)


def plan_of(
    estimator: Estimator,
    network: Graph,
    settings: Model,
    model: BoundModel,
    channel: Channel,
    reliability: Reliability | None,
) -> Plan:
    planner = _Planner(estimator, estimator.hops(network), settings, channel, bool(reliability))
    whole, nodes = estimator.whole.on_network(planner.reach), network.nodes
    with within("algorithm" if estimator.algorithm else ""):  # a recipe names its own keys
        algorithm = whole.bind(nodes, model.size, model)
    with within(estimator.method_key):
        start = as_call(types.MethodType(type(whole).start, whole), whole)
        stages = tuple(planner.bind(stage) for stage in whole.checked_stages())
        passes = schedule(stages, len(nodes))
    plan = Plan(
        len(nodes),
        algorithm,
        start,
        stages,
        passes,
        model,
        planner.wiring,
        channel,
        reliability,
        tuple(score.bind(nodes) for score in estimator.scores),
        TrafficCurves() in estimator.record,
    )
    if plan.state_bytes > MOST_STATE_BYTES:
        raise InputError(
            f"the beliefs of one run need {plan.state_bytes / 2**30:,.1f} GiB; "
            f"the limit is {MOST_STATE_BYTES >> 30} GiB",
            estimator.method_key,
        )
    return plan

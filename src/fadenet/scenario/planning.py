"""Binding an estimator to a network and a model, which gives the plan that is run."""

import collections
import dataclasses
import functools
import types

import numpy as np

from fadenet.engine import MOST_STATE_BYTES, Table
from fadenet.errors import InputError, within
from fadenet.links import Channel, Codec
from fadenet.models import BoundModel, Model
from fadenet.network import Attackers, Graph, Metropolis, Reach, Reliability, Uniform, Weights
from fadenet.parts import Bound
from fadenet.runtime import Plan, Route, Wiring, schedule
from fadenet.runtime.plan import BoundStage, Rounds
from fadenet.runtime.recording import TrafficCurves
from fadenet.scenario.estimator import Estimator
from fadenet.strategies import Exchange, Local, Stage
from fadenet.strategies.stages import as_call

# Saved states and datagrams know an exchange by these. A second of one kind gets a number.
_NAMES = {"neighbours": "message", "next": "token", "partner": "belief"}


@dataclasses.dataclass(frozen=True)
class Surroundings:
    """What a scenario gives an estimator to work in."""

    network: Graph
    settings: Model
    model: BoundModel
    reliability: Reliability | None
    attackers: Attackers | None
    channel: Channel
    codec: Bound[Codec] | None  # that the links ask for
    energy: np.ndarray | None  # of a bit, by epoch and link


class _Planner:
    """Binds one estimator's stages to `hops`, the links that it uses."""

    def __init__(self, estimator: Estimator, around: Surroundings) -> None:
        self._estimator, self._around = estimator, around
        self._hops, self._channel = estimator.hops(around.network), around.channel
        self._used = collections.Counter[str]()

    def _gradient_noise(self) -> np.ndarray:
        """μ²·σ²·tr R at each node: how much noise one of its steps adds to the estimate."""
        nodes = self._hops.nodes
        if (noise := self._around.settings.gradient_noise(nodes)) is None:
            raise InputError("these weights are for regression models")
        method = self._estimator.method
        if "step" in type(method).model_fields:
            noise = noise * nodes.values_of(method.step, method.profile_label("step")) ** 2
        if not noise.all():
            raise InputError("these weights divide by each node's noise, but one has none")
        return np.asarray(noise)

    def _reach(self, weights: Weights | None, graph: Graph, key: str = "weights") -> Reach:
        on_links = np.full(len(graph), float(self._estimator.has_pattern("next")))
        if weights:
            with within(key):
                on_links = weights.on_links(graph, self._gradient_noise)
        lossy = bool(self._around.reliability or self._channel.stages)
        return Reach(graph, on_links, self._channel.can_deliver(), lossy)

    @functools.cached_property
    def _weights(self) -> Weights | None:
        """The estimator's own, if it uses any."""
        if not self._estimator.uses_weights:
            return None
        return self._estimator.weights or (Metropolis if self._hops.two_way else Uniform)()

    @functools.cached_property
    def reach(self) -> Reach:
        """The links, with the estimator's own weights on them."""
        return self._reach(self._weights, self._hops)

    @functools.cached_property
    def wiring(self) -> Wiring:
        hops, swapping = self._hops, self._estimator.has_pattern("partner")
        if swapping and not hops.two_way:
            raise InputError(
                "a swap needs two-way links, but the network has one-way ones", "strategy"
            )
        epochs, energy = hops.epochs, self._around.energy
        return Wiring(
            Table(hops.starts),
            Table(hops.senders),
            Table(self.reach.weights),
            Table(self.reach.own_weights()),
            int(hops.degrees.max()) if self._counts_neighbours else 0,
            Table(hops.find(hops.receivers, hops.senders)) if swapping else None,
            Table.constant([epochs.hold, hops.epoch_count, len(hops)]) if epochs else None,
            Table(epochs.present.ravel()) if epochs and not epochs.present.all() else None,
            None if energy is None else Table(energy.ravel()),
        )

    @functools.cached_property
    def _counts_neighbours(self) -> bool:
        return self._estimator.whole.counts_neighbours

    def _rounds(self, stated: int | None) -> int:
        return self._hops.diameter() if stated is None else stated

    def _links_used(self, stage: Exchange) -> np.ndarray | None:
        """A flag by epoch and link, or None if the exchange always uses them all."""
        hops = self._hops
        if stage.among is None:
            return hops.epochs.present if hops.epochs else None
        if stage.with_server:
            ends = hops.receivers if stage.among == "to server" else hops.senders
            chosen = ends == self._estimator.server_in(hops.nodes)
        else:
            given = hops.nodes.clusters
            clusters = np.arange(len(hops.nodes)) if given is None else given
            inside = clusters[hops.senders] == clusters[hops.receivers]
            chosen = inside if stage.among == "cluster" else ~inside
        return chosen & hops.epochs.present if hops.epochs else chosen[None]

    def _weighed(self, stage: Exchange, used: np.ndarray | None) -> tuple[Table, Table, Table]:
        """A route's weights, own weights and shares. In each epoch, only its links count."""
        hops, weights = self._hops, stage.weights or self._weights
        key = "measurement_weights" if stage.of_readings and stage.weights else "weights"

        def shares(graph: Graph) -> np.ndarray:
            if not self._counts_neighbours:
                return np.ones(1)
            return 1 / (1 + np.bincount(graph.senders, minlength=len(graph.nodes)))

        if used is None and not stage.weights:
            return self.wiring.weights, self.wiring.own_weights, Table(shares(hops))
        rows = []
        for flags in np.ones((1, len(hops)), bool) if used is None else used:
            reach, on_links = self._reach(weights, hops.part(flags), key), np.zeros(len(hops))
            on_links[flags] = reach.weights
            each = np.broadcast_to(shares(reach.graph), len(hops.nodes))
            rows.append((on_links, reach.own_weights(), each))
        on_links, own, each = map(np.concatenate, zip(*rows, strict=True))
        return Table(on_links), Table(own), Table(each)

    def _with_server(self, route: Route) -> Route:
        if route.stage.among == "from server":
            return dataclasses.replace(route, skipped=tuple(self._channel.stages))
        server = self._estimator.server_in(self._hops.nodes)
        route = dataclasses.replace(route, server=Table.constant(server))
        if not self._estimator.over_the_air:
            return route
        if noise := self._channel.stages.get("noise"):  # which is the receiver's own
            roots = noise.table("root").values[self._hops.receivers == server]
            if (roots != roots[0]).any():
                raise InputError(
                    "one noise is added to the sum, but the links to the server differ in theirs",
                    "server.over_the_air",
                )
            noise = noise.replace(root=Table(roots[:1]))
        return dataclasses.replace(route, skipped=("noise",), summed=True, shared_noise=noise)

    def _route(self, stage: Exchange, rounds: int) -> Route:
        name = "sample" if stage.of_readings else _NAMES[stage.pattern]
        self._used[name] += 1
        with within("codec"):
            codec = stage.codec.bind(self._hops.nodes) if stage.codec else None
        apart = stage.analogue and any(
            x.part.remembers_values for x in self._channel.stages.values()
        )
        used = self._links_used(stage)
        route = Route(
            name if self._used[name] == 1 else f"{name} {self._used[name]}",
            dataclasses.replace(stage, weights=None, codec=None, rounds=None),
            *self._weighed(stage, used),
            codec or (self._around.codec if stage.can_be_coded else None),
            Table.constant(self._rounds(stage.rounds)) if stage.pattern == "flood" else None,
            max(rounds, 1) if apart else 1,
            None if used is None or used.all() else Table(used.ravel()),
        )
        return self._with_server(route) if stage.with_server else route

    def bind(self, stage: Stage, rounds: int = 1) -> BoundStage:
        if isinstance(stage, Local):
            return stage
        if isinstance(stage, Exchange):
            return self._route(stage, rounds)
        times = self._rounds(stage.times)
        inner = tuple(self.bind(x, times) for x in stage.stages)
        return Rounds(Table.constant(times), stage.every, inner)


def plan_of(estimator: Estimator, around: Surroundings) -> Plan:
    planner, model, nodes = _Planner(estimator, around), around.model, around.network.nodes
    whole = estimator.whole.on_network(planner.reach)
    with within("algorithm" if estimator.algorithm else ""):  # a recipe names its own keys
        algorithm = whole.bind(nodes, model.size, model)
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
        around.channel,
        around.reliability,
        tuple(score.bind(nodes) for score in estimator.scores),
        TrafficCurves() in estimator.record,
        around.attackers,
    )
    if plan.state_bytes > MOST_STATE_BYTES:
        raise InputError(
            f"the beliefs of one run need {plan.state_bytes / 2**30:,.1f} GiB; "
            f"the limit is {MOST_STATE_BYTES >> 30} GiB",
            estimator.method_key,
        )
    return plan

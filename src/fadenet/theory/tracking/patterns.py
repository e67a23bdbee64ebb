"""Who hears what in a step, drawn for many runs at once. None of it depends on the readings."""

from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.runtime import Plan
from fadenet.runtime.plan import Rounds, Route, each_once
from fadenet.strategies.consensus import InformationConsensus
from fadenet.strategies.recipe import Recipe


class Pattern(NamedTuple):
    """By run, what `InformationFlow` has for all runs alike."""

    sources: np.ndarray | None  # the node whose belief each one goes on from, after any swaps
    counts: np.ndarray
    mixing: np.ndarray | None
    shares: np.ndarray | None  # of the pool that a node keeps. The rest is its own prediction


def stratified(rng: np.random.Generator, runs: int, width: int) -> np.ndarray:
    """Uniform numbers that cover (0, 1) evenly in each column, so that their means vary little."""
    strata = rng.permuted(np.tile(np.arange(runs)[:, None], width), axis=0)
    return (strata + rng.random((runs, width))) / runs


def _arrival_rates(plan: Plan, route: Route) -> np.ndarray:
    moments = plan.channel.moments(packets=not route.stage.analogue)
    whole = np.allclose(moments.mean, 1, 1e-12, 0) and np.allclose(moments.square, 1, 1e-12, 0)
    if route.stage.analogue and (np.any(moments.noise) or not whole):
        raise NoTheory("the links distort the means that nodes send")
    links = plan.nodes if plan.central else len(plan.wiring.senders.values)
    return np.broadcast_to(moments.arrival, links)


class Patterns:
    """`rates` are the chances that each node has a reading."""

    def __init__(self, plan: Plan, rates: np.ndarray) -> None:
        recipe, wiring = plan.algorithm.everywhere(), plan.wiring
        assert isinstance(recipe, Recipe)
        self._plan, self._recipe, self._rates = plan, recipe, rates
        self._senders, self._starts = wiring.senders.values, wiring.starts.values
        self._receivers = np.repeat(np.arange(len(self._starts) - 1), np.diff(self._starts))
        self._routes: list[Route] = []  # as often as each is used in a step
        for item in plan.stages:
            times = int(item.times[0]) if isinstance(item, Rounds) else 1
            self._routes += [x for x in each_once((item,)) if isinstance(x, Route)] * times
        self._arrivals = {route.name: _arrival_rates(plan, route) for route in self._routes}
        kinds = {(route.stage.pattern, route.stage.does) for route in self._routes}
        if any(x == "neighbours" and does not in ("adapt", "combine") for x, does in kinds):
            raise NoTheory("weights that are learned online depend on the readings")
        self.mixes = ("neighbours", "combine") in kinds
        self.rounds = sum(int(x.rounds[0]) if x.rounds else 1 for x in self._routes)

    def _on_links(self, values: np.ndarray) -> np.ndarray:
        matrices = np.zeros((len(values), self._plan.nodes, self._plan.nodes))
        matrices[:, self._receivers, self._senders] = values
        return matrices

    def _swapped(self, forth: np.ndarray, back: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """Each node in turn swaps with a neighbour. One that hears nothing keeps its own."""
        assert self._plan.wiring.reverse
        runs, degrees = np.arange(len(choices)), np.diff(self._starts)
        sources = np.tile(np.arange(self._plan.nodes), (len(runs), 1))
        for k in np.flatnonzero(degrees):
            links = self._starts[k] + (choices[:, k] * degrees[k]).astype(int)
            partners, returning = self._senders[links], self._plan.wiring.reverse.values[links]
            own, other = sources[:, k].copy(), sources[runs, partners]
            sources[:, k] = np.where(forth[runs, links], other, own)
            sources[runs, partners] = np.where(back[runs, returning], own, other)
        return sources

    def _shares(self, squares: np.ndarray, planned: np.ndarray) -> np.ndarray | None:
        """As `InformationConsensus.conclude` has them, from the products of Σ a² of its rounds."""
        if not isinstance(recipe := self._recipe, InformationConsensus) or not recipe.lossy:
            return None
        found, planned = (1 / np.maximum(x, 1 / recipe.counts) - 1 for x in (squares, planned))
        shares = (1 + (recipe.counts - 1) * found / planned) / recipe.counts
        return np.where(found < 0.999 * planned, shares, 1.0)

    def draw(self, rng: np.random.Generator, runs: int) -> Pattern:
        nodes, wiring = self._plan.nodes, self._plan.wiring
        own, counted = np.eye(nodes), self._recipe.reading_count()
        counts = np.tile(own * np.broadcast_to(counted, nodes)[:, None], (runs, 1, 1))
        sources, mixing, squares, planned = None, None, np.ones(nodes), np.ones(nodes)

        def happens(rates: np.ndarray) -> np.ndarray:
            return stratified(rng, runs, len(rates)) < rates

        for route in self._routes:
            rates = self._arrivals[route.name]
            match route.stage.pattern, route.stage.does:
                case "neighbours", "adapt":
                    counts = own + self._on_links(happens(rates))
                case "neighbours", "combine":
                    weights = self._on_links(happens(rates) * wiring.weights.values)
                    weights += own * (1 - weights.sum(axis=2, keepdims=True))
                    mixing = weights if mixing is None else weights @ mixing
                    squares = squares * np.square(weights).sum(axis=2)
                    heard = np.bincount(self._receivers, wiring.weights.values**2, nodes)
                    planned = planned * (wiring.own_weights.values**2 + heard)
                case "centre", _:
                    counts = 1.0 * happens(rates)[:, None]
                case "flood", _:
                    assert route.rounds
                    new = counts = np.tile(own, (runs, 1, 1))
                    for _ in range(route.rounds[0]):
                        new = (self._on_links(happens(rates)) @ new > 0) * (1 - counts)
                        counts = counts + new
                case "partner", _:
                    choices = stratified(rng, runs, nodes)
                    sources = self._swapped(happens(rates), happens(rates), choices)
                case _:
                    raise NoTheory(f"the exchange {route.name} is not one of a Kalman filter's")
        counts = counts * happens(self._rates)[:, None]
        return Pattern(sources, counts, mixing, self._shares(squares, planned))

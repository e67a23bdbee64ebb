"""A good order for a ring, from the quality of its possible hops or else from their length."""

import contextlib

import numpy as np

from fadenet.errors import InputError, NoTheory
from fadenet.models import GenerativeRegression
from fadenet.network import Graph
from fadenet.theory.lms.system import ROUNDING
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.tour import cheap_tour
from fadenet.verbs.design.trial import Trial

MOST_ORDERED = 2000


def _possible_hops(trial: Trial, rewired: bool) -> Graph:
    """All pairs if the ring is free and its links are defined for them, or else those it has."""
    graph, ring, model = trial.graph, trial.hops, trial.world.sensing
    if rewired:
        every = Graph.of(graph.nodes, np.argwhere(np.ones((len(ring),) * 2)), directed=True)
        with contextlib.suppress(InputError):
            trial.links.channel(every, model.size, model.complex)
            return every
    pairs = [np.column_stack([links.senders, links.receivers]) for links in (graph, ring)]
    return Graph.of(graph.nodes, np.concatenate(pairs), directed=True)


def _hop_costs(trial: Trial, hops: Graph, msd: float) -> np.ndarray:
    """The squared error that a hop adds. A lost message costs about the error that is there."""
    world, model = trial.world, trial.world.sensing
    try:
        links = trial.links.channel(hops, model.size, model.complex).moments()
    except (NoTheory, InputError):
        return np.zeros(len(hops))
    power = (
        (abs(world.parameters.values[-1]) ** 2).sum()
        if isinstance(world, GenerativeRegression)
        else 0
    )
    noise = np.einsum("lii->l", links.noise).real if np.ndim(links.noise) else 0
    scaling = links.square - 2 * links.mean + 1  # E(h − 1)², in which an equaliser leaves rounding
    added = np.where(scaling > ROUNDING, scaling, 0) * power + noise
    lost = msd if np.isfinite(msd) else power
    return np.broadcast_to(links.arrival * added + (1 - links.arrival) * lost, len(hops))


def ring_order(trial: Trial, rewired: bool, msd: float, request: Request) -> np.ndarray:
    size, positions = len(trial.hops), trial.graph.nodes.positions
    if size > MOST_ORDERED:
        raise Skipped(f"found {size:,} nodes; the limit is {MOST_ORDERED:,}")
    if size < 3:
        raise Skipped("under 3 nodes have one order only")
    request.afford(6e-8 * size**3)
    hops = _possible_hops(trial, rewired)
    costs, on_hops = np.full((size, size), np.inf), _hop_costs(trial, hops, msd)
    # Every order reaches each receiver once, so what depends on it alone cannot decide.
    if np.allclose(on_hops, on_hops[hops.starts[hops.receivers]], rtol=1e-9, atol=0):
        if positions is None:
            raise Skipped("it needs the nodes' positions, or qualities that differ by link")
        on_hops = np.linalg.norm(positions[hops.senders] - positions[hops.receivers], axis=1)
    costs[hops.senders, hops.receivers] = on_hops
    return cheap_tour(costs)

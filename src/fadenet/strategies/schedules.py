"""Each strategy as data: sweeps over the nodes, each a few phases."""

from dataclasses import dataclass
from typing import Any, Literal

from fadenet.engine import Table
from fadenet.strategies.consensus import AdaptForAll, Average, Conclude
from fadenet.strategies.exchange import Combine, CombineOnline, PassOn, Receive, Send, Swap
from fadenet.strategies.local import Adapt, Finish, Forecast, Keep, Predict, Report, Sense
from fadenet.strategies.sharing import AdaptAll, AdaptNeighbours, Collect, Offer, Originate
from fadenet.strategies.walk import Phase, Repeat, Sweep

Strategy = Literal[
    "incremental",
    "atc",
    "cta",
    "consensus",
    "centralized",
    "isolated",
    "flooding",
    "random-exchange",
]


@dataclass(frozen=True)
class Variant:
    """What a schedule depends on, beside its strategy."""

    nodes: int
    counts: Table | None  # under Bayesian consensus, how many nodes each one averages over
    sharing: bool  # nodes use their neighbours' readings
    online: bool  # a combiner works out the weights
    rounds: int


def _sweep(*phases: Phase, centre: bool = False) -> Sweep:
    return Sweep(phases, centre)


def schedule(strategy: Strategy, variant: Variant) -> tuple[Any, ...]:
    combine = CombineOnline() if variant.online else Combine()
    adapt = AdaptNeighbours() if variant.sharing else Adapt()
    post, end, rounds = (
        (Sense(post=True), Predict(), Forecast()),
        (Finish(), Report()),
        Table.constant(variant.rounds),
    )
    # Shared readings need a sweep of their own. A node's own one is taken where it is used.
    early: tuple[Sweep, ...] = (_sweep(*post),) if variant.sharing else ()
    sense: tuple[Phase, ...] = () if variant.sharing else (Sense(), Predict(), Forecast())

    match strategy:
        case "incremental" if variant.nodes > 1:
            start = Sense(), Predict(), Forecast(on_ring=True)
            return (_sweep(*start, Receive(), adapt, *end, PassOn()),)
        case "isolated" | "incremental":
            return *early, _sweep(*sense, adapt, *end)
        case "atc":
            return *early, _sweep(*sense, adapt, Send()), _sweep(combine, *end)
        case "cta":
            return *early, _sweep(Send()), _sweep(*sense, combine, adapt, *end)
        case "consensus" if counts := variant.counts:
            averaging = Repeat(rounds, (_sweep(Send()), _sweep(Average())))
            last = _sweep(Conclude(counts), Report())
            return _sweep(*sense, AdaptForAll(counts)), averaging, last
        case "consensus":
            return *early, _sweep(Send()), _sweep(*sense, Keep(), combine, adapt, *end)
        case "centralized":
            update = _sweep(AdaptAll(), Finish(), centre=True)
            return (
                _sweep(Predict(), centre=True),
                _sweep(Sense(post=True), Forecast()),
                update,
                _sweep(Report()),
            )
        case "flooding":
            flood = Repeat(rounds, (_sweep(Offer()), _sweep(Collect())))
            return _sweep(*post, Originate()), flood, _sweep(AdaptAll(flooded=True), *end)
        case "random-exchange":  # all nodes predict alike, so they may do it before they swap
            return _sweep(*post), _sweep(Swap()), _sweep(adapt, *end)

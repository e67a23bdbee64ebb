"""The design of every estimator of a scenario."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Launch
from fadenet.errors import InputError, NoTheory
from fadenet.results import Results
from fadenet.scenario import Scenario
from fadenet.verbs.design.empirical import EmpiricalTuner
from fadenet.verbs.design.exact import ExactTuner
from fadenet.verbs.design.match import match_estimators
from fadenet.verbs.design.mixing import mixing_weights, seconds_to_mix
from fadenet.verbs.design.quantities import mixing_quantities, results_of
from fadenet.verbs.design.reordering import is_rewired, reordered
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.ring import ring_order
from fadenet.verbs.design.trial import Trial
from fadenet.verbs.design.tuner import Tuner


class Design(NamedTuple):
    results: Results
    improved: Scenario


def _tuner(given: Trial, request: Request) -> Tuner:
    try:
        return ExactTuner(given, request)
    except NoTheory:
        return EmpiricalTuner(given, request)


class _Designer:
    def __init__(self, scenario: Scenario, request: Request) -> None:
        self.scenario, self._request, self._graph = scenario, request, scenario.network.graph()
        self.tuners = {
            name: _tuner(Trial.of(scenario, name), request) for name in scenario.estimators
        }
        self.order: np.ndarray | None = None  # that is suggested, whether or not it is taken
        senders = {name: x for name, x in scenario.estimators.items() if x.sends}
        self._sharers = [name for name, x in senders.items() if x.links is None]

    def reorder(self) -> None:
        """All estimators share the order, so it changes only if no ring loses by it."""
        tuners = self.tuners.items()
        rings = {name: t for name, t in tuners if t.given.estimator.has_pattern("next")}
        lead = next(iter((rings or self.tuners).values()))
        lead.attempt("order", lambda: self._reorder(rings), bool(rings))

    def _reorder(self, rings: dict[str, Tuner]) -> None:
        lead, scenario = next(iter(rings.values())), self.scenario
        self._request.afford(lead.seconds())
        order = ring_order(lead.best, is_rewired(scenario), lead.msd(lead.best), self._request)
        if (order == np.arange(len(order))).all():
            self.order = order
            return
        estimators = {name: tuner.best.under(scenario, name) for name, tuner in self.tuners.items()}
        try:
            moved = reordered(scenario.model_copy(update={"estimators": estimators}), order)
        except InputError as error:
            raise Skipped(f"the new hops lack a setting: {error}") from None
        self.order, trials = order, {name: Trial.of(moved, name) for name in self.tuners}
        if not all(tuner.accepts(trials[name]) for name, tuner in rings.items()):
            lead.notes.append("the suggested order shows no gain, so the scenario keeps its own")
            return
        self.scenario = moved
        for name, tuner in self.tuners.items():
            if name in rings:
                tuner.keep("order", trials[name])
            tuner.best = trials[name]

    @functools.cached_property
    def _mixing(self) -> dict[str, np.ndarray]:
        self._request.afford(seconds_to_mix(self._graph))
        return mixing_weights(self._graph)

    def tune(self, tuner: Tuner) -> None:
        candidates = []

        def mix() -> None:
            tuner.found |= mixing_quantities(tuner.given, self._mixing)
            graph = tuner.best.graph
            places = np.array([self._graph.nodes.number(name) for name in graph.nodes.names])
            links = self._graph.find(places[graph.senders], places[graph.receivers])
            candidates.append(self._mixing["fastest-non-negative"][links])

        named = self._request.named and len(self._graph) > 0
        tuner.attempt("mixing", mix, tuner.given.mixes_by_weights or named)
        tuner.run(candidates)
        if tuner.given.could_equalise:
            tuner.attempt("threshold", tuner.suggest_equaliser)

    def improved(self) -> Scenario:
        """`[links]` changes in place if all who use it agree, and goes if none is left to."""
        scenario, changes = self.scenario, dict[str, Any]()
        estimators = {name: t.best.under(scenario, name) for name, t in self.tuners.items()}
        shared, wanted = scenario.links, [self.tuners[name].best.links for name in self._sharers]
        if wanted and all(links == wanted[0] != shared for links in wanted):
            shared = changes["links"] = wanted[0]
        swept = [key for key in scenario.sweep or () if key.startswith("links.")]
        for name, links in zip(self._sharers, wanted, strict=True):
            own = None if links == shared else links
            estimators[name] = estimators[name].model_copy(update={"links": own})
            if own is not None and swept:
                self.tuners[name].notes.append(
                    f"it now has links of its own, which the sweep of {swept[0]} does not reach"
                )
        if shared not in wanted and any(x.sends for x in estimators.values()):
            changes["links"] = None
        return scenario.replace(changes | {"estimators": estimators})


def find_design(
    scenario: Scenario, request: Request, progress: Callable[[float], None] | None = None
) -> Design:
    """`progress` is told each further fraction of the estimators that is done."""
    Launch(1, 1, 0, request.device, "float64", request.threads)  # refuse bad ones before the work
    if request.match:
        return Design(*match_estimators(scenario, request, progress or (lambda _: None)))
    designer = _Designer(scenario, request)
    designer.reorder()
    for tuner in designer.tuners.values():
        designer.tune(tuner)
        if progress:
            progress(1 / len(designer.tuners))
    improved = designer.improved()
    return Design(
        results_of(scenario, improved, designer.tuners, designer.order, request), improved
    )

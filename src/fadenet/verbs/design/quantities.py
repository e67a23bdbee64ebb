"""What a design found, as named quantities. Nodes are in the order of the user's scenario."""

import json

import numpy as np

from fadenet.network import Graph
from fadenet.results import Quantities, Quantity, Results, by_node, single
from fadenet.scenario import Scenario
from fadenet.verbs.design.mixing import MIXING_RULES, mixing_rate
from fadenet.verbs.design.request import SEARCHES, Request
from fadenet.verbs.design.sampling import gain_db
from fadenet.verbs.design.trial import Trial, weight_matrix
from fadenet.verbs.design.tuner import Tuner

_PAIRS = ("node", "sender")


def mixing_quantities(trial: Trial, weights: dict[str, np.ndarray]) -> Quantities:
    graph = trial.graph
    rates = [mixing_rate(graph, weights[rule]) for rule in MIXING_RULES]
    found = {
        "mixing_rate": Quantity(("mixing_rule",), np.array(rates)),
        "fastest_weights": Quantity(_PAIRS, weight_matrix(graph, weights["fastest"])),
        "fastest_non_negative_weights": Quantity(
            _PAIRS, weight_matrix(graph, weights["fastest-non-negative"])
        ),
    }
    if trial.mixes_by_weights and not trial.estimator.learns_weights:
        found["given_mixing_rate"] = single(mixing_rate(graph, trial.weights))
    return found


def _settings(tuner: Tuner) -> Quantities:
    """Those of the improved scenario that a search changed."""
    best, changed, found = tuner.best, tuner.gains.keys(), {}
    places = np.array([best.graph.nodes.number(name) for name in tuner.given.graph.nodes.names])
    for key in ("step", "forgetting") if changed & {"step", "node-steps"} else ():
        if (values := best.setting(key)) is not None:
            found[f"improved_{key}"] = by_node(values[places])
    if "threshold" in changed:
        found["improved_threshold"] = single(best.links.threshold)
        found["given_delivery"] = single(tuner.given.delivery())
        found["improved_delivery"] = single(best.delivery())
    if "weights" in changed and best.estimator.weights:
        found["improved_weights_kind"] = single(kind := best.estimator.weights.kind)
        if kind == "matrix":
            matrix = weight_matrix(best.hops, best.weights)[np.ix_(places, places)]
            found["improved_weights"] = Quantity(_PAIRS, matrix)
    return found


def _outcome(tuner: Tuner) -> Quantities:
    """Theory claims no more than the scenario's tail shows, nor simulation than fresh draws do."""
    numbers: dict[str, float] = {"given_msd": np.nan, "improved_msd": np.nan, "gain_db": 0.0}
    checked = tuner.comparison
    if tuner.method == "theory":
        before = tuner.msd(tuner.given)
        after = tuner.msd(tuner.best if tuner.gains else tuner.given)
        numbers = {"given_msd": before, "improved_msd": after, "gain_db": gain_db(before, after)}
        if tails := tuner.lesser_tails():
            numbers |= dict(zip(("given_tail_msd", "improved_tail_msd"), tails, strict=True))
            numbers["gain_db"] = gain_db(*tails)
    elif checked:
        after = checked.improved if checked.confirmed else checked.given
        gain = checked.gain_db if checked.confirmed else 0.0
        numbers = {"given_msd": checked.given, "improved_msd": after, "gain_db": gain}
    if checked:
        numbers |= {
            "simulated_given_msd": checked.given,
            "simulated_improved_msd": checked.improved,
            "simulated_gain_db": checked.gain_db,
            "simulated_gain_db_stderr": checked.stderr_db,
        }
    numbers["confirmed"] = bool(checked and checked.confirmed)
    return {name: single(value) for name, value in numbers.items()}


def _by_search(tuner: Tuner) -> Quantities:
    columns = {
        "changed": [search in tuner.gains for search in SEARCHES],
        "search_gain_db": [tuner.gains.get(search, np.nan) for search in SEARCHES],
        "skipped": [tuner.skipped.get(search, "") for search in SEARCHES],
    }
    return {name: Quantity(("search",), np.array(values)) for name, values in columns.items()}


def _on_all_links(found: Quantities, hops: Graph, links: Graph) -> Quantities:
    """Estimators use different links. One that does not use a link has NaN there."""
    spread = {}
    for name, (dimensions, values) in found.items():
        if dimensions == ("link",) and len(links):
            spread[name] = Quantity(dimensions, np.full(len(links), np.nan))
            spread[name].values[links.find(hops.senders, hops.receivers)] = values
        elif dimensions != ("link",):
            spread[name] = found[name]
    return spread


def results_of(
    scenario: Scenario,
    improved: Scenario,
    tuners: dict[str, Tuner],
    order: np.ndarray | None,
    request: Request,
) -> Results:
    nodes = scenario.network.graph().nodes
    used = [tuner.given.hops for tuner in tuners.values() if "node_share" in tuner.found]
    pairs = [np.column_stack([hops.senders, hops.receivers]) for hops in used]
    links = Graph.of(nodes, np.concatenate([np.empty((0, 2)), *pairs]), directed=True)
    estimators = {}
    for name, tuner in tuners.items():
        unasked = "" if "step" in request.wanted else "the search for a step was not asked for"
        found = {"max_step": single(np.nan), "best_step": single(np.nan), "reason": single(unasked)}
        found |= {
            "method": single(tuner.method),
            "assumes": single("; ".join(tuner.assumes)),
            "steady": single(tuner.steady),
        } | _on_all_links(tuner.found, tuner.given.hops, links)
        if order is not None and tuner.given.estimator.has_pattern("next"):
            found["ring_place"] = by_node(np.argsort(order))
        note = {"note": single("; ".join(tuner.notes))}
        estimators[name] = found | _settings(tuner) | _outcome(tuner) | _by_search(tuner) | note
    coordinates = {
        "node": nodes.names,
        "sender": nodes.names,
        "link": [links.describe(link) for link in range(len(links))],
        "search": SEARCHES,
        "mixing_rule": MIXING_RULES,
    }
    attributes = {"improved_scenario": json.dumps(improved.to_dict())}
    settle = {"settle": request.settle} if request.settle else {}
    return Results("design", scenario, estimators, coordinates, attributes | settle)

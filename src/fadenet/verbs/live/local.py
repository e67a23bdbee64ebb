"""All the estimators of a scenario on a log, as local networks one after the other."""

import functools
import json
import math
import warnings
from collections.abc import Callable, Generator

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs import InputWarning, Log
from fadenet.network import Graph
from fadenet.results import Quantities, Results
from fadenet.scenario import Scenario
from fadenet.verbs.live.interpreter import Crash, fresh_interpreter
from fadenet.verbs.live.kernel import message_widths
from fadenet.verbs.live.local_network import LocalNetwork, Snapshot
from fadenet.verbs.live.processes import require_unix
from fadenet.verbs.live.wire import REASONS
from fadenet.verbs.replay import as_log, prepare
from fadenet.verbs.replay.labels import log_attributes
from fadenet.verbs.replay.preparing import last_steps, require_filter

MOST_PROCESSES = 256


def _networks(scenario: Scenario, log: Log, pace: float | None) -> dict[str, LocalNetwork]:
    """All are checked before any is compiled, and compiled before any runs."""
    plans, widths = prepare(scenario, scenario.network.graph(), log), {}
    for name, plan in plans.items():
        with within(f"estimators.{name}"):
            widths[name] = message_widths(plan)
    networks = {}
    for name, plan in plans.items():
        with within(f"estimators.{name}"):
            networks[name] = LocalNetwork(scenario, plan, widths[name], log, pace)
    return networks


def _links(scenario: Scenario) -> Graph:
    """Those that any estimator uses."""
    graph = scenario.network.graph()
    hops = [estimator.hops(graph) for estimator in scenario.estimators.values()]
    pairs = [np.column_stack([x.senders, x.receivers]) for x in hops]
    return Graph.of(graph.nodes, np.concatenate(pairs), directed=True)


def _run(
    scenario: Scenario, log: Log, pace: float | None
) -> Generator[Snapshot | Warning | dict[str, Quantities], None, None]:
    """Snapshots and warnings as they arise, and each estimator's quantities when it is done."""
    networks, links = _networks(scenario, log, pace), _links(scenario)
    for name, estimator in scenario.estimators.items():
        network, own = networks.pop(name), estimator.hops(scenario.network.graph())
        yield from network.run(name, own)
        yield {name: network.quantities(links.find(own.senders, own.receivers), len(links))}


def _conduct(
    scenario: Scenario, given: object, pace: float | None, watch: Callable[[Snapshot], None] | None
) -> tuple[Log, dict[str, Quantities]]:
    estimators: dict[str, Quantities] = {}
    with fresh_interpreter() as perform:
        log = as_log(scenario, given)
        try:
            for news in perform(functools.partial(_run, scenario, log, pace)):
                if isinstance(news, dict):
                    estimators |= news
                elif isinstance(news, Warning):
                    warnings.warn(news, stacklevel=4)
                elif watch:
                    watch(news)
            return log, estimators
        except Crash as crash:
            failure = crash
    _networks(scenario, log, pace)  # a fault in a user's part arises again, with its own traceback
    raise failure


def run_locally(
    scenario: Scenario,
    given: object = None,
    *,
    pace: float | None = None,
    watch: Callable[[Snapshot], None] | None = None,
) -> Results:
    """The estimators one after the other, in lockstep or at `pace` times the recorded speed."""
    if pace is not None and not 0 < pace < math.inf:
        raise InputError(f"found {pace:g}; expected a number above 0", "pace")
    require_unix()
    if scenario.network.count > MOST_PROCESSES:
        raise InputError(
            f"found {scenario.network.count:,}; the limit on one computer is {MOST_PROCESSES}",
            "network.nodes",
        )
    central = [name for name, x in scenario.estimators.items() if x.has_pattern("centre")]
    if len(central) == len(scenario.estimators):
        raise InputError("found only centralized ones; live nodes have no centre", "estimators")
    for name in central:
        warnings.warn(f"{name} is skipped: live nodes have no centre", InputWarning, stacklevel=3)
    for name, estimator in scenario.estimators.items():
        if name not in central:
            require_filter(name, estimator)
    distributed = {name: x for name, x in scenario.estimators.items() if name not in central}
    running = scenario.model_copy(update={"estimators": distributed})
    log, estimators = _conduct(running, given, pace, watch)
    links = _links(running)
    names = np.asarray(links.nodes.names)
    components = range(next(iter(estimators.values()))["estimate"].values.shape[-1])
    coordinates = {
        "time": log.times.stamps[last_steps(log)],
        "node": links.nodes.names,
        "component": components,
        "other_component": components,
        "link": np.array([links.describe(k) for k in range(len(links))], str),
        "reason": REASONS,
        "sender": names[links.senders],
        "receiver": names[links.receivers],
    }
    attributes = {
        "seed": scenario.simulation.seed,
        "pace": pace or 0.0,
        "skipped": json.dumps(central),
        **log_attributes(scenario, log, len(components)),
    }
    return Results("live", scenario, estimators, coordinates, attributes)

"""All the estimators of a scenario on a log, as local networks one after the other."""

import json
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.deployment.local_network import LocalNetwork, Snapshot
from fadenet.deployment.wire import REASONS
from fadenet.errors import InputError, within
from fadenet.logs import Data, InputWarning
from fadenet.network import Graph
from fadenet.playback import as_log, prepare
from fadenet.playback.replay import last_steps
from fadenet.results import Findings
from fadenet.scenario import Scenario

MOST_PROCESSES = 256


def live(
    scenario: Scenario,
    given: Any = None,
    *,
    pace: float | None = None,
    watch: Callable[[Snapshot], None] | None = None,
) -> Findings:
    """The estimators one after the other, in lockstep or at `pace` times the recorded speed."""
    if pace is not None and not 0 < pace < math.inf:
        raise InputError(f"found {pace:g}; expected a number above 0", "pace")
    graph = scenario.network.graph()
    if len(graph.nodes) > MOST_PROCESSES:
        raise InputError(
            f"found {len(graph.nodes):,}; the limit on one computer is {MOST_PROCESSES}",
            "network.nodes",
        )
    central = [name for name, x in scenario.estimators.items() if x.strategy == "centralized"]
    if len(central) == len(scenario.estimators):
        raise InputError("found only centralized ones; live nodes have no centre", "estimators")
    for name in central:
        warnings.warn(f"{name} is skipped: live nodes have no centre", InputWarning, stacklevel=3)
    log, networks = as_log(scenario, given), dict[str, LocalNetwork]()
    for name, plan in prepare(scenario, graph, log).items():
        if not plan.central:
            with within(f"estimators.{name}"):
                networks[name] = LocalNetwork(scenario, plan, log, pace)
    hops = {name: scenario.estimators[name].hops(graph) for name in networks}
    pairs = [np.column_stack([x.senders, x.receivers]) for x in hops.values()]
    links, estimators = Graph.of(graph.nodes, np.concatenate(pairs), directed=True), {}
    for name, own in hops.items():
        network = networks.pop(name)
        network.run(name, own, watch)
        estimators[name] = network.quantities(links.find(own.senders, own.receivers), len(links))
    names = np.asarray(graph.nodes.names)
    coordinates = {
        "time": log.times.stamps[last_steps(log)],
        "node": graph.nodes.names,
        "component": range(next(iter(estimators.values()))["estimate"].values.shape[-1]),
        "link": np.array([links.describe(k) for k in range(len(links))], str),
        "reason": REASONS,
        "sender": names[links.senders],
        "receiver": names[links.receivers],
    }
    attributes = {
        "seed": scenario.simulation.seed,
        "pace": pace or 0.0,
        "skipped": json.dumps(central),
        "time_unit": (scenario.data or Data()).time_unit or "",
        "log": json.dumps(log.account.to_dict()),
    }
    return Findings("live", scenario, estimators, coordinates, attributes)

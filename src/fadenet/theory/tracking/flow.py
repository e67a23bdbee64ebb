"""What an estimator does with information on ideal links, read from what its stages declare."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.errors import NoTheory
from fadenet.rules import ExtendedKalman
from fadenet.runtime import Plan
from fadenet.runtime.plan import Rounds, Route, each_once
from fadenet.strategies.recipe import Recipe
from fadenet.theory.options import require_covered

MOST_JOINT_SIZE = 1024  # nodes × components, where the nodes' errors are coupled


@dataclass(frozen=True)
class InformationFlow:
    """In a step, filter k takes in node l's reading counts[k, l] times, and then they mix."""

    counts: Any  # sparse, with one row if all nodes share one filter
    mixing: np.ndarray | None = None
    pools: bool = False  # posteriors are mixed, and not just their means

    def gathered(self, information: np.ndarray, power: int = 1) -> np.ndarray:
        """Each filter's sum of matrices that are given by step and node."""
        steps, nodes, *shape = information.shape
        sums = self.counts.power(power) @ information.swapaxes(0, 1).reshape(nodes, -1)
        return np.asarray(sums).reshape(-1, steps, *shape).swapaxes(0, 1)


def require_kalman(plan: Plan) -> None:
    """That its gains depend on no reading's value, as long as the model is linear."""
    rule = plan.method.part
    if not isinstance(rule, ExtendedKalman) or not rule.is_built_in():
        raise NoTheory(f"{rule.kind} is not one of the Kalman filters")
    if rule.outliers:
        raise NoTheory("outlier handling makes the gains depend on the readings")
    require_covered(plan)
    if plan.reliability:
        raise NoTheory("nodes fail")


def has_random_flow(plan: Plan) -> bool:
    return bool(plan.channel.stages) or any(x.stage.pattern == "partner" for x in plan.routes)


def flow_of(plan: Plan) -> InformationFlow:
    """Unless it `has_random_flow`."""
    from scipy.sparse import csr_array, eye_array

    wiring, nodes, recipe = plan.wiring, plan.nodes, plan.algorithm.everywhere()
    assert isinstance(recipe, Recipe)
    own, senders = eye_array(nodes, format="csr"), wiring.senders.values

    def on_links(values: np.ndarray) -> Any:
        return csr_array((values, senders, wiring.starts.values), shape=(nodes, nodes))

    neighbours, counts, rounds = on_links(np.ones(len(senders))), own, 0
    for item in plan.stages:
        times = int(item.times[0]) if isinstance(item, Rounds) else 1
        for stage in each_once((item,)):
            if not isinstance(stage, Route):
                if stage.does == "adapt":
                    counted = recipe.reading_count()
                    counts = csr_array(own * np.broadcast_to(counted, nodes)[:, None])
                continue
            match stage.stage.pattern, stage.stage.does:
                case "neighbours", "adapt":
                    counts = own + neighbours
                case "neighbours", "combine":
                    rounds += times
                case "centre", _:
                    counts = csr_array(np.ones((1, nodes)))
                case "flood", _:
                    assert stage.rounds
                    reach = within_hops(neighbours, stage.rounds[0])
                    counts = csr_array(reach[:1] if reach.all() else reach, dtype=float)
                case _:
                    raise NoTheory("weights that are learned online depend on the readings")
    if not rounds or not wiring.weights.values.any():
        return InformationFlow(counts)
    if (size := nodes * plan.model.size) > MOST_JOINT_SIZE:
        raise NoTheory(
            f"the coupled errors have {size:,} components (nodes × state); "
            f"the limit is {MOST_JOINT_SIZE:,}"
        )
    weights = on_links(wiring.weights.values).toarray() + np.diag(wiring.own_weights.values)
    return InformationFlow(
        counts, np.linalg.matrix_power(weights, rounds), not plan.method.part.analogue
    )


def within_hops(adjacency: Any, hops: float) -> np.ndarray:
    """Whether node k hears node l over so many links."""
    from scipy.sparse.csgraph import dijkstra

    return np.isfinite(dijkstra(adjacency, unweighted=True, limit=hops))

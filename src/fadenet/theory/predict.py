"""The theory of every estimator of a scenario."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import GenerativeModel, GenerativeRegression, GenerativeStateSpace, Model
from fadenet.results import Quantities, Results, by_node, single
from fadenet.runtime import Plan
from fadenet.scenario import Scenario, Simulation
from fadenet.theory.lms import predict_lms


def _by_model(plan: Plan, world: GenerativeModel, settings: Simulation, curves: bool) -> Quantities:
    if isinstance(world, GenerativeRegression):
        return predict_lms(plan, world, settings, curves)
    if not isinstance(world, GenerativeStateSpace):
        raise NoTheory("the model is neither a regression nor a state-space model")
    from fadenet.theory.tracking import predict_tracking

    return predict_tracking(plan, world, settings, curves)


def _no_numbers(model: Model, nodes: int) -> Quantities:
    """NaN for the main metrics, so that a dataset has them even if no theory applies at all."""
    means = model.metrics
    each = means if model.needs_covariance else (*means, "bias")
    return {name: by_node(np.full(nodes, np.nan)) for name in each} | {
        f"network_{name}": single(np.nan) for name in means
    }


def predict(scenario: Scenario, *, curves: bool = True) -> Results:
    """Each estimator's quantities, with what kind of theory they come from.

    `applies` says that there are numbers, and otherwise `reason` says why not. They are `exact`
    unless they rest on an approximation, which `assumes` then names.
    """
    settings, graph = scenario.simulation, scenario.network.graph()
    world = scenario.world(graph)
    estimators = {}
    for name, plan in scenario.plans(graph, world.sensing).items():
        try:
            if scenario.estimators[name].smooth:
                raise NoTheory("the theory is of filters, and this estimator smooths")
            applies, quantities = True, _by_model(plan, world, settings, curves)
        except NoTheory as error:
            applies, quantities = False, {"reason": single(str(error))}
            quantities |= _no_numbers(scenario.model, plan.nodes)
        found = {"applies": single(applies), "reason": single(""), "assumes": single("")}
        found |= quantities
        found["exact"] = single(found["applies"].values and not found["assumes"].values)
        estimators[name] = found
    coordinates = {"node": graph.nodes.names, "iteration": range(settings.iterations)}
    return Results("theory", scenario, estimators, coordinates)

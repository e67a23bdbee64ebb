"""The theory of every estimator of a scenario."""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import GenerativeModel, GenerativeRegression, GenerativeStateSpace, Model
from fadenet.results import Quantities, Results, by_node, single
from fadenet.results.assumptions import DELAY_LINE
from fadenet.runtime import Plan
from fadenet.scenario import Scenario, Simulation
from fadenet.theory.limits import TooLarge
from fadenet.theory.lms import Recursion, predict_lms


def _by_algorithm(
    plan: Plan,
    world: GenerativeRegression,
    settings: Simulation,
    curves: bool,
    delay_line: bool = False,
) -> Quantities:
    """Plain LMS has solvers of its own, which are quicker and go to far larger networks."""
    try:
        recursion = Recursion.of(plan, world)
    except TooLarge:
        raise
    except NoTheory:
        from fadenet.theory.adaptive import predict_adaptive

        return predict_adaptive(plan, world, settings, curves, delay_line)
    return predict_lms(recursion, world, settings, curves)


def _of_regression(
    plan: Plan, world: GenerativeRegression, settings: Simulation, curves: bool
) -> Quantities:
    if not world.correlation:
        return _by_algorithm(plan, world, settings, curves)
    from fadenet.theory import approximations

    world = approximations.with_independent_regressors(world)
    found = _by_algorithm(plan, world, settings, curves, delay_line=True)
    approximations.require_slow_adaptation(world, np.log(found["mean_spectral_radius"].values))
    others = found.get("assumes", single("")).values
    return found | {"assumes": single("; ".join(filter(None, (DELAY_LINE, others))))}


def _by_model(plan: Plan, world: GenerativeModel, settings: Simulation, curves: bool) -> Quantities:
    if isinstance(world, GenerativeRegression):
        return _of_regression(plan, world, settings, curves)
    if not isinstance(world, GenerativeStateSpace):
        raise NoTheory("the model is neither a regression nor a state-space model")
    from fadenet.theory.tracking import predict_tracking

    return predict_tracking(plan, world, settings, curves)


def rough_msd_curve(plan: Plan, world: GenerativeModel, iterations: int) -> np.ndarray:
    """By iteration and node, for an adaptive rule. It only serves to compare settings.

    It takes a fraction of the time of `predict`, and as a rule is within a few tenths of a dB. But
    nothing checks what it assumes, so it may be far off. Raises `NoTheory` if there is none.
    """
    from fadenet.theory import adaptive, approximations

    if not isinstance(world, GenerativeRegression):
        raise NoTheory("the model is no regression")
    if world.correlation:
        world = approximations.with_independent_regressors(world)
    return adaptive.rough_msd_curve(plan, world, iterations)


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

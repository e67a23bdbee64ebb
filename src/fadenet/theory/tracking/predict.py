"""All that theory says of one estimator of a state-space scenario."""

from dataclasses import dataclass

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import GenerativeStateSpace
from fadenet.parts import remembered
from fadenet.results import Quantities, by_node, single
from fadenet.runtime import Plan
from fadenet.scenario import Simulation
from fadenet.theory.tracking.bound import bound
from fadenet.theory.tracking.errors import noise_factors, true_errors
from fadenet.theory.tracking.flow import flow_of, has_random_flow, require_kalman
from fadenet.theory.tracking.losses import loss_bounds
from fadenet.theory.tracking.observability import linear_observability, sampled_observability
from fadenet.theory.tracking.subspaces import Modes
from fadenet.theory.tracking.system import (
    MOST_NUMBERS,
    LinearSystem,
    arrival_rates,
    linear_moves,
    linear_system,
    step_length,
)

LARGEST_SAMPLED_STATE = 32


@dataclass(frozen=True)
class _ModelAnalysis:
    """What holds for all estimators of a scenario. Without a linear model, `reason` says why."""

    linear: tuple[LinearSystem, Modes] | None
    reason: str
    quantities: Quantities


@remembered
def _analyse(world: GenerativeStateSpace, settings: Simulation) -> _ModelAnalysis:
    model, system, linear, reason = world.sensing, None, None, ""
    if model.size > model.own_size or model.searched:
        raise NoTheory("the filter estimates settings of the model, or searches for the start")
    if model.input_count and not model.linear:
        raise NoTheory("inputs drive a model that is not linear")
    if model.noiseless:
        raise NoTheory("a sensor has no noise in some direction, so its information is infinite")
    elapsed, working = step_length(model, settings.period), arrival_rates(model) > 0
    try:
        system = linear_system(model, elapsed)
        linear = system, Modes(system)
    except NoTheory as error:
        reason = str(error)
        if model.size > LARGEST_SAMPLED_STATE or len(working) * model.size**2 > MOST_NUMBERS:
            raise NoTheory(
                f"{reason}; bounds from sampled trajectories are for up to {LARGEST_SAMPLED_STATE} "
                f"components, and nodes × components² up to {MOST_NUMBERS:,}"
            ) from None
    seen = (
        linear_observability(*linear, working)
        if linear
        else sampled_observability(world, elapsed, working)
    )
    quantities, notes = {}, [seen.note if seen else "the sampled trajectories overflow"]
    if seen:
        quantities["observable"] = single(seen.observable)
        quantities["detectable"] = single(seen.detectable)
        quantities["locally_observable"] = by_node(seen.locally_observable)
    try:
        quantities |= bound(world, system, settings)
    except NoTheory as error:
        notes.append(f"there is no Cramér–Rao bound: {error}")
    quantities["note"] = single("; ".join(filter(None, notes)))
    return _ModelAnalysis(linear, reason, quantities)


def _not_exact(reason: str) -> Quantities:
    return {"applies": single(False), "reason": single(f"no true error: {reason}")}


def _of_estimator(
    plan: Plan,
    world: GenerativeStateSpace,
    analysis: _ModelAnalysis,
    settings: Simulation,
    curves: bool,
) -> Quantities:
    model, rates = world.sensing, arrival_rates(world.sensing)
    require_kalman(plan)
    if model.angles or (analysis.linear and any(x.sensor.part.angles for x in model.groups)):
        raise NoTheory("angles wrap, which is not linear")
    if model.input_count and not analysis.linear:
        raise NoTheory(analysis.reason)
    noise, bounds, reasons = noise_factors(model), {}, []
    if analysis.linear and not has_random_flow(plan):
        flow = flow_of(plan)
        if (rates == 1).all():
            return true_errors(*analysis.linear, flow, noise, settings, curves)
        try:
            if not np.allclose(*noise, rtol=1e-12, atol=0):
                raise NoTheory("their bounds are for filters that assume the noise's true variance")
            bounds = loss_bounds(*analysis.linear, flow, rates, noise[1])
        except NoTheory as error:
            reasons.append(f"missing readings make the gains random, and {error}")
    from fadenet.theory.tracking.averaged import averaged_errors

    try:
        system = analysis.linear[0] if analysis.linear else None
        moves = linear_moves(model, step_length(model, settings.period))
        return bounds | averaged_errors(plan, model, moves, system, settings, curves)
    except NoTheory as error:
        return bounds | _not_exact("; ".join([str(error), *reasons]))


def predict_tracking(
    plan: Plan, world: GenerativeStateSpace, settings: Simulation, curves: bool
) -> Quantities:
    """The true error, exact or not. Where it is not known, `applies` is false, but bounds stay."""
    with np.errstate(all="ignore"):  # an error that grows without bound may overflow
        analysis = _analyse(world, settings)
        try:
            own = _of_estimator(plan, world, analysis, settings, curves)
        except NoTheory as error:
            own = _not_exact(str(error))
    own.setdefault("msd", by_node(np.full(plan.nodes, np.nan)))
    own.setdefault("network_msd", single(np.nan))
    return own | {k: q for k, q in analysis.quantities.items() if curves or k != "bound_curve"}

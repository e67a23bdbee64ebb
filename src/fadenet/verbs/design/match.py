"""A fair comparison: each estimator's step, such that it has the first one's rate or steady state.

At equal steps, a rule may win only by being slower. So one of the two is made equal, and the other
is compared. The rate is the time to fall halfway, in dB, from the starting error to the first
estimator's steady state.
"""

import functools
import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fadenet import simulation
from fadenet.errors import InputError, NoTheory
from fadenet.results import Quantities, Results, by_node, single
from fadenet.scenario import Scenario
from fadenet.verbs.design.learning import Learning, by_simulation, by_theory
from fadenet.verbs.design.line_search import root_on_side
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.sampling import gain_db
from fadenet.verbs.design.trial import Trial

_MISS_DB = 0.1  # the most by which a match may be off
_UNSETTLED_DB = 0.3  # between a tail and the steady state
_DIGITS = 4

Learner = Callable[[Trial], Learning]


class Goal(NamedTuple):
    """The first estimator's steady MSD, the level halfway to it, and the time to get there."""

    msd: float
    level: float
    iterations: float


class Matched(NamedTuple):
    trial: Trial
    learning: Learning
    method: str = ""  # by which its step was found
    reason: str = ""  # why none was


def _quickness(trial: Trial) -> tuple[str, np.ndarray]:
    """The setting that makes it quicker, with its step or 1 − forgetting at each node."""
    if (steps := trial.setting("step")) is not None:
        return "step", steps
    if (forgetting := trial.setting("forgetting")) is not None:
        return "forgetting", np.where(forgetting < 1, 1 - forgetting, 0.01)
    raise Skipped(f"{trial.estimator.method.kind} has no step")


def _scaled(trial: Trial, factor: float) -> Trial:
    """With its nodes' steps in the same proportions. Raises `InputError` if they are too large."""
    key, values = _quickness(trial)
    values = np.array([float(f"{x:.{_DIGITS}g}") for x in factor * values])
    values = (1 - values).round(14) if key == "forgetting" else values
    return trial.with_setting(key, values.tolist() if np.ptp(values) else float(values[0]))


def _search(trial: Trial, learn: Learner, goal: Goal, rate: bool) -> tuple[Trial, str]:
    """The trial that matches, and the method that says so.

    As a step grows, the error first falls and then rises, both at a given time and in the end. So
    two steps may match. The smaller is the better for a rate, and the larger for a steady state.
    """
    key, methods = _quickness(trial)[0], list[str]()

    @functools.cache
    def excess(factor: float) -> float:
        try:
            scaled = _scaled(trial, factor)
        except InputError:
            return np.inf
        methods.append((learning := learn(scaled)).method)
        if rate:
            return gain_db(learning.at(goal.iterations), goal.level)
        return gain_db(learning.msd, goal.msd)

    factor = root_on_side(excess, rising=not rate)
    if abs(miss := excess(factor)) <= _MISS_DB:
        return _scaled(trial, factor), methods[-1]
    reason = f"no {key} gives the first estimator's {'rate' if rate else 'steady state'}"
    if np.isfinite(miss):
        reason += (
            f": at the nearest, its MSD is {abs(miss):.1f} dB too {'high' if miss > 0 else 'low'}"
        )
    raise Skipped(reason)


def _learning(trial: Trial, iterations: int, request: Request) -> Learning:
    try:
        return by_theory(trial, iterations)
    except NoTheory:
        return by_simulation(trial, iterations, request, settled=True)


def _lead(first: Trial, request: Request) -> tuple[Learning, Goal]:
    """Its curve is followed for as long as it takes to get halfway."""
    for iterations in first.scenario.simulation.iterations * 4 ** np.arange(4):
        learning = _learning(first, int(iterations), request)
        if not 0 < learning.msd < learning.start:
            raise InputError(
                "the first estimator does not settle between 0 and the error that it starts with, "
                "so there is nothing to match; put another first, or change its step",
                "match",
            )
        level = float(np.sqrt(learning.start * learning.msd))
        if (time := learning.time_to(level)) < np.inf or request.match != "rate":
            return learning, Goal(learning.msd, level, time)
    raise InputError("the first estimator is too slow; raise simulation.iterations", "match")


def _matched(trial: Trial, goal: Goal, request: Request) -> Matched:
    """By theory, unless some step that the search needs has none."""
    iterations, rate = trial.scenario.simulation.iterations, request.match == "rate"
    needed = int(goal.iterations) + 2 if rate else iterations
    try:
        try:
            found = _search(trial, lambda x: by_theory(x, needed * rate), goal, rate)
        except NoTheory:
            found = _search(
                trial, lambda x: by_simulation(x, needed, request, not rate), goal, rate
            )
    except Skipped as reason:
        return Matched(trial, _learning(trial, iterations, request), "", str(reason))
    return Matched(found[0], _learning(found[0], max(iterations, needed), request), found[1])


def _quantities(matched: Matched, goal: Goal) -> Quantities:
    trial, learning, method, reason = matched
    values = {
        "matched": not reason,
        "reason": reason,
        "method": method or learning.method,
        "assumes": learning.assumes,
        "improved_msd": learning.msd,
        "halfway": learning.time_to(goal.level),
        "note": "",
    }
    found = {name: single(value) for name, value in values.items()}
    for key in ("step", "forgetting"):
        if (steps := trial.setting(key)) is not None:
            found[f"improved_{key}"] = by_node(steps)
    return found


def _checked(matched: Matched, simulated: Quantities, goal: Goal) -> Quantities:
    """What a simulation of all the estimators, on the same data, says of one."""
    learning = Learning.simulated(simulated, matched.trial)
    values = {
        "simulated_improved_msd": learning.msd,
        "simulated_halfway": learning.time_to(goal.level),
        **{name: simulated[name].values[0] for name in ("paired_db", "paired_db_stderr")},
    }
    checked = {name: single(value) for name, value in values.items()}
    tail = matched.trial.scenario.simulation.tail_length
    expected = matched.learning.curve[: len(learning.curve)][-tail:].mean()
    if abs(gain_db(expected, matched.learning.msd)) > _UNSETTLED_DB:
        checked["note"] = single("the simulated tail has not settled; raise simulation.iterations")
    return checked


def match_estimators(
    scenario: Scenario, request: Request, progress: Callable[[float], None]
) -> tuple[Results, Scenario]:
    """The findings, and the scenario with the matched steps."""
    if len(scenario.estimators) < 2:
        raise InputError("found one estimator; expected others to match to it", "match")
    (lead, first), *others = ((name, Trial.of(scenario, name)) for name in scenario.estimators)
    learning, goal = _lead(first, request)
    everyone, estimators = {lead: Matched(first, learning)}, dict(scenario.estimators)
    for name, trial in others:
        everyone[name] = _matched(trial, goal, request)
        estimators[name] = everyone[name].trial.under(scenario, name)
        progress(1 / len(others))
    improved = scenario.replace({"estimators": estimators})
    found = {name: _quantities(x, goal) for name, x in everyone.items()}
    if "check" in request.wanted:
        alone = improved.model_copy(update={"sweep": None})
        simulated = simulation.simulate(
            alone, device=request.device, threads=request.threads, curves=False
        )
        for name, matched in everyone.items():
            found[name] |= _checked(matched, simulated.estimators[name], goal)
    attributes = {"improved_scenario": json.dumps(improved.to_dict()), "match": request.match}
    coordinates = {"node": first.graph.nodes.names}
    return Results("design", scenario, found, coordinates, attributes), improved

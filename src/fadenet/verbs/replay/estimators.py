"""Replaying a log through every estimator of a scenario."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fadenet.engine import Launch, execute
from fadenet.errors import InputError
from fadenet.logs import Data, Log, read_log
from fadenet.logs.log import require_room
from fadenet.models import DataOutline, Regression, StateSpace
from fadenet.models.state_space.clock import grid_remark
from fadenet.network import Graph
from fadenet.results import Results
from fadenet.runtime import Plan
from fadenet.scenario import Scenario
from fadenet.verbs.replay.program import ReplayProgram, stretches
from fadenet.verbs.replay.summary import summarise


def as_log(scenario: Scenario, given: object = None) -> Log:
    """A `Log` as it is, or what `[data]` finds in files or data frames."""
    log = _read(scenario, given)
    if notes := [note for note in _remarks(scenario, log) if note not in log.read_report.notes]:
        return replace(
            log, read_report=replace(log.read_report, notes=log.read_report.notes + notes)
        )
    return log


def _read(scenario: Scenario, given: object) -> Log:
    if isinstance(given, np.ndarray):
        return Log.of(given)
    if isinstance(given, Log):
        return given
    if hasattr(given, "data_vars"):
        arrays = "run.reading" if "reading" in given.data_vars else "run.response, run.regressors"
        period = scenario.simulation.period or (scenario.data and scenario.data.period)
        times = f", times={period} * run.iteration" if period else ""
        raise InputError(
            f"found a dataset; for a run from fadenet.sample, give fadenet.Log.of({arrays}{times})",
            "log",
        )
    if scenario.data is None:
        raise InputError("this table is required, to say what the log's columns hold", "data")
    nodes, angles = scenario.network.graph().nodes, getattr(scenario.model, "angles", ())
    return read_log(scenario.data, nodes, given, angles, getattr(scenario.model, "sensor", ()))


def _period(scenario: Scenario, log: Log) -> float | None:
    return log.period or (scenario.data.period if scenario.data else None)


def _remarks(scenario: Scenario, log: Log) -> Iterator[str]:
    """Where the model and the log differ in ways that do not stop a replay."""
    model = _on_model_clock(scenario, log).model
    if isinstance(model, StateSpace) and not model.motion.continuous:
        start = log.seconds[0] if model.prior.time is None else model.prior.time
        if remark := grid_remark(log.seconds, start, _period(scenario, log)):
            yield remark
    parameter = getattr(model, "parameter", None)
    direct = isinstance(model, Regression) and not model.features
    if direct and isinstance(parameter, np.ndarray) and parameter.shape[-1] != log.width:
        yield (
            f"model.parameter has length {parameter.shape[-1]}, but the estimates take theirs "
            f"from the log's regressors: {log.width}"
        )


def _on_model_clock(scenario: Scenario, log: Log) -> Scenario:
    """`prior.time` is in the log's own unit or, beside dates, in seconds since 1970."""
    prior, times = getattr(scenario.model, "prior", None), log.times
    if prior is None or prior.time is None:
        return scenario
    unit = 1 if times.stamps.dtype.kind == "M" else times.unit
    if prior.time > (first := float(times.first / unit)):
        raise InputError(
            f"found {prior.time:.15g}; expected at most the log's first time, {first:.15g}",
            "model.prior.time",
        )
    seconds = min(float(Fraction(prior.time) * unit - times.origin), log.seconds[0])
    model = scenario.model.model_copy(update={"prior": prior.model_copy(update={"time": seconds})})
    return scenario.model_copy(update={"model": model})


def prepare(scenario: Scenario, graph: Graph, log: Log) -> dict[str, Plan]:
    """Each estimator's plan for this log."""
    if log.values.shape[1] != len(graph.nodes):
        raise InputError(f"found {log.values.shape[1]} nodes; expected {len(graph.nodes)}", "log")
    if (regresses := scenario.model.has_regressors(graph.nodes)) == (log.regressors is None):
        needed = "a response and regressors" if regresses else "values"
        raise InputError(f"a {scenario.model.kind} model needs {needed}", "data")
    if log.complex and getattr(scenario.model, "complex", None) is False:
        raise InputError("found false, but the log has complex numbers", "model.complex")
    record = DataOutline(log.seconds, _period(scenario, log), log.width, log.complex, log.partial)
    model = _on_model_clock(scenario, log).bound_model(graph, record)
    require_room(len(log.times), len(graph.nodes), model.size)
    if max(log.components, default=0) >= model.size:
        raise InputError(
            f"found component {max(log.components)}; expected 0 to {model.size - 1}", "data.truth"
        )
    return scenario.plans(graph, model)


def last_steps(log: Log) -> np.ndarray | slice:
    """Which steps are the last at their time."""
    stamps = log.times.stamps
    last = stamps[1:] != stamps[:-1]
    return slice(None) if last.all() else np.append(last, True)


def _scored(log: Log, settle: float, shown: np.ndarray | slice) -> tuple[int, np.ndarray | None]:
    """The first step after settling, and the steps that count against the truth."""
    first = int(np.searchsorted(log.seconds, log.seconds[0] + settle))
    if first == len(log.times):
        span = log.seconds[-1] - log.seconds[0]
        raise InputError(
            f"found {settle:g}; expected at most the log's span, {span:g}", "data.settle"
        )
    if log.truth is None:
        return first, None
    judged = np.zeros(len(log.times), bool)
    judged[shown] = np.isfinite(log.truth[shown]).all(axis=1)
    judged[:first] = False
    return first, judged


def replay_log(
    scenario: Scenario,
    given: object = None,
    *,
    runs: int = 1,
    device: str = "cpu",
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Results:
    """Each run has the same readings, and its own draws of the links, failures and particles."""
    log, graph, seed = as_log(scenario, given), scenario.network.graph(), scenario.simulation.seed
    plans, shown = prepare(scenario, graph, log), last_steps(log)
    data = scenario.data or Data()
    first, judged = _scored(log, data.settle, shown)

    def advance(fraction: float) -> None:
        if progress:
            progress(fraction / len(plans))

    estimators = {}
    for name, plan in plans.items():
        program = ReplayProgram.of(plan, log, first, judged, runs)
        launch = Launch(
            runs,
            len(log.times),
            seed,
            device,
            "float64",
            threads,
            plan.algorithm.part.lanes,
            advance,
        )
        estimators[name] = summarise(program, execute(program, launch), log, shown, runs)
    coordinates = {
        "time": log.times.stamps[shown],
        "stretch": log.times.stamps[stretches(log)],
        "node": graph.nodes.names,
        "component": range(plan.model.size),
        "true_component": log.components,
    }
    attributes = {
        "runs": runs,
        "seed": seed,
        "time_unit": data.time_unit or "",
        "log": json.dumps(log.read_report.to_dict()),
    }
    return Results("replay", scenario, estimators, coordinates, attributes)

"""From a scenario and what a user gives as a log, to the log's arrays and the estimators' plans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fadenet.errors import InputError, require_choice, within
from fadenet.logs import Log
from fadenet.logs.log import require_room
from fadenet.logs.reading import only_track, read_tracks
from fadenet.models import BoundModel, DataOutline, Regression, StateSpace
from fadenet.models.state_space.clock import grid_remark, periods
from fadenet.network import Graph, Nodes
from fadenet.runtime import Plan
from fadenet.scenario import Estimator, Scenario
from fadenet.verbs.replay.samples import arrival_reference


def as_tracks(scenario: Scenario, given: object = None) -> dict[str, Log]:
    """By tag, or under an empty name: a `Log`, or what `[data]` finds in files or data frames."""
    logs, model = _read(scenario, given), scenario.model
    if len(logs) > 1 and isinstance(model, StateSpace) and not model.motion.continuous:
        _share_period(scenario, list(logs.values()))
    report = next(iter(logs.values())).read_report
    remarks = dict.fromkeys(x for log in logs.values() for x in _remarks(scenario, log))
    report = replace(report, notes=report.notes + [x for x in remarks if x not in report.notes])
    return {tag: replace(_centred(scenario, log), read_report=report) for tag, log in logs.items()}


def as_log(scenario: Scenario, given: object = None) -> Log:
    """The one track. A truth that must be aligned is left out, since only a replay does that."""
    log, truth = only_track(as_tracks(scenario, given)), scenario.data and scenario.data.truth
    if truth and truth.align and log.truth is not None:
        log.read_report.notes.append("the truth is in another frame, so only replay uses it")
        return replace(log, truth=None, components=())
    return log


def _share_period(scenario: Scenario, logs: list[Log]) -> None:
    """A tag that is heard seldom must not get a longer step than the others."""
    if not _period(scenario, logs[0]):
        seconds = np.unique(np.concatenate([log.times.since(logs[0].times.first) for log in logs]))
        with within("model"):
            period = periods(seconds, seconds[0], None, "the motion is in discrete time")[0]
        for log in logs:
            log.period = period


def arrival_nodes(scenario: Scenario) -> np.ndarray:
    """Those that read times of arrival, of which only the differences count."""
    if isinstance(scenario.model, StateSpace):
        return scenario.model.relative_nodes(scenario.network.count)
    return np.empty(0, int)


def _centred(scenario: Scenario, log: Log) -> Log:
    """With times of arrival counted from their median in the first step of their time."""
    fits = log.values.shape[1] == scenario.network.count and not log.complex
    if not (fits and len(nodes := arrival_nodes(scenario))):
        return log
    own, values = arrival_reference(log.values[:, nodes, 0]), log.values.copy()
    first = own[np.searchsorted(log.seconds, log.seconds)]
    values[:, nodes, 0] -= np.where(np.isnan(first), own, first)[:, None]
    return replace(log, values=values)


def _read(scenario: Scenario, given: object) -> dict[str, Log]:
    if isinstance(given, np.ndarray):
        return {"": Log.of(given)}
    if isinstance(given, Log):
        aligned = scenario.data and scenario.data.truth and scenario.data.truth.align
        by_node = given.truth is not None and given.truth.ndim == 3
        if by_node and (aligned or isinstance(scenario.model, StateSpace)):
            raise InputError("it differs by node, but all nodes here track one target", "truth")
        return {"": given}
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
    nodes, angles = scenario.network.graph().nodes, getattr(scenario.model, "all_angles", ())
    return read_tracks(scenario.data, nodes, given, angles, getattr(scenario.model, "sensor", ()))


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


def require_fit(
    scenario: Scenario, nodes: Nodes, regressors: bool, inputs: bool, settings: bool
) -> None:
    """That the model takes what a log has, and lacks nothing."""
    model = scenario.model
    if model.has_regressors(nodes) != regressors:
        needed = "values" if regressors else "a response and regressors"
        raise InputError(f"a {model.kind} model needs {needed}", "data")
    if not isinstance(model, StateSpace):
        if inputs or settings:
            raise InputError(f"a {model.kind} model takes no inputs, and has no sensor", "data")
    elif not inputs and (count := model.motion.count_inputs()):
        raise InputError(f"this is required, since the motion takes {count}", "data.inputs")


def model_for(scenario: Scenario, graph: Graph, log: Log) -> BoundModel:
    """The scenario's model, bound to this log."""
    if log.values.shape[1] != len(graph.nodes):
        raise InputError(f"found {log.values.shape[1]} nodes; expected {len(graph.nodes)}", "log")
    require_fit(
        scenario, graph.nodes, log.regressors is not None, bool(log.inputs), bool(log.settings)
    )
    if log.complex and getattr(scenario.model, "complex", None) is False:
        raise InputError("found false, but the log has complex numbers", "model.complex")
    settings = tuple((name, x.shape[2]) for name, x in log.settings.items())
    outline = DataOutline(
        log.seconds,
        _period(scenario, log),
        log.width,
        log.complex,
        log.partial,
        log.inputs,
        settings,
    )
    model = _on_model_clock(scenario, log).bound_model(graph, outline)
    require_room(len(log.times), len(graph.nodes), model.size)
    if max(log.components, default=0) >= model.size:
        raise InputError(
            f"found component {max(log.components)}; expected 0 to {model.size - 1}", "data.truth"
        )
    return model


def prepare(scenario: Scenario, graph: Graph, log: Log) -> dict[str, Plan]:
    """Each estimator's plan for this log."""
    return scenario.plans(graph, model_for(scenario, graph, log))


def last_steps(log: Log) -> np.ndarray | slice:
    """Which steps are the last at their time."""
    stamps = log.times.stamps
    last = stamps[1:] != stamps[:-1]
    return slice(None) if last.all() else np.append(last, True)


def require_filter(name: str, estimator: Estimator) -> None:
    if estimator.smooth:
        problem = "this needs later readings, so only replay can do it; set it to false"
        raise InputError(problem, f"estimators.{name}.smooth")


def chosen_estimator(given: str | None, names: Sequence[str]) -> str:
    """For what runs a single one. It need not be named if there is no other."""
    if given is None and len(names) > 1:
        raise InputError(f"choose one of: {', '.join(names)}", "estimator")
    require_choice(name := names[0] if given is None else given, names, "estimator")
    return name

"""Replaying a log through every estimator of a scenario."""

import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from fadenet.engine import Launch, cores, execute
from fadenet.errors import InputError
from fadenet.logs import Data, Log
from fadenet.logs.log import require_room
from fadenet.results import Quantities, Results, single
from fadenet.runtime import Plan
from fadenet.scenario import Scenario
from fadenet.verbs.replay.alignment import aligned
from fadenet.verbs.replay.labels import log_attributes
from fadenet.verbs.replay.own_scores import OwnScores
from fadenet.verbs.replay.preparing import arrival_nodes, as_tracks, last_steps, model_for, prepare
from fadenet.verbs.replay.program import ReplayProgram, stretches
from fadenet.verbs.replay.smoother import smooth
from fadenet.verbs.replay.summary import summarise
from fadenet.verbs.replay.tags import require_padding_room
from fadenet.verbs.replay.track import Wanted
from fadenet.verbs.replay.verdict import OF_ARRIVALS

FEW_COVARIANCES = 1 << 20  # numbers, which cost too little to wait until they are asked for
Replay = dict[str, Results]  # by tag. Without `data.track`, there is one under an empty name


def _scored(log: Log, settle: float, alone: bool) -> tuple[int, np.ndarray | None]:
    """The first step after settling, and the steps that count against the truth."""
    first = int(np.searchsorted(log.seconds, log.seconds[0] + settle))
    if first == len(log.times) and alone:
        span = log.seconds[-1] - log.seconds[0]
        raise InputError(
            f"found {settle:g}; expected at most the log's span, {span:g}", "data.settle"
        )
    if log.truth is None:
        return first, None
    judged, shown = np.zeros(len(log.times), bool), last_steps(log)
    judged[shown] = np.isfinite(log.truth.reshape(len(judged), -1)[shown]).all(axis=1)
    judged[:first] = False
    return first, judged


def _run(
    plan: Plan, log: Log, first: int, wanted: Wanted, launch: Launch, smoothing: bool
) -> Quantities:
    if smoothing:
        program, track, totals = smooth(plan, log, first, wanted, launch)
    else:
        program = ReplayProgram.of(plan, log, first, wanted)
        track, totals = program.track, execute(program, launch)
    return summarise(program, track, totals, log, last_steps(log), launch.runs)


def _aligned_to(found: Quantities, log: Log, judged: np.ndarray) -> Log:
    """The log with its truth in the frame of these estimates."""
    assert log.truth is not None
    estimates = np.full(log.truth.shape, np.nan)
    estimates[last_steps(log)] = found["estimate"].values[..., log.components].real.mean(axis=1)
    return replace(log, truth=aligned(log.truth, estimates, judged))


def _replay_track(
    scenario: Scenario, log: Log, launch: Launch, covariances: bool, alone: bool
) -> Results:
    graph, data = scenario.network.graph(), scenario.data or Data()
    plans, (first, judged) = prepare(scenario, graph, log), _scored(log, data.settle, alone)
    align = judged is not None and bool(data.truth and data.truth.align)

    def advance(fraction: float) -> None:
        launch.progress(fraction / (len(plans) * (1 + align)))

    estimators = {}
    for name, plan in plans.items():
        shape = len(log.times), plan.nodes, plan.model.size**2
        smoothing = scenario.estimators[name].smooth
        if plan.has_covariance and (covariances or smoothing):
            require_room(*shape)
        wanted = Wanted(
            judged, launch.runs, covariances or (alone and math.prod(shape) <= FEW_COVARIANCES)
        )
        its_launch = replace(
            launch, steps=len(log.times), lanes=plan.algorithm.part.lanes, progress=advance
        )
        found = _run(plan, log, first, wanted, its_launch, smoothing)
        if align and judged is not None:
            found = _run(
                plan, _aligned_to(found, log, judged), first, wanted, its_launch, smoothing
            )
        if len(arrival_nodes(scenario)) and not found["diverged"].values:
            found["verdict"] = single(OF_ARRIVALS)
        estimators[name] = found
    coordinates = {
        "time": log.times.stamps[last_steps(log)],
        "stretch": log.times.stamps[stretches(log)],
        "node": graph.nodes.names,
        "component": range(plan.model.size),
        "other_component": range(plan.model.size),
        "true_component": log.components,
    }
    attributes = {
        "runs": launch.runs,
        "seed": launch.seed,
        **({"own_scores": json.dumps(own.names)} if (own := OwnScores.of(plan, log)) else {}),
        **log_attributes(scenario, log, plan.model.size),
    }
    return Results("replay", scenario, estimators, coordinates, attributes)


def replay_log(
    scenario: Scenario,
    given: object = None,
    *,
    runs: int = 1,
    covariances: bool = False,
    for_dataset: bool = False,
    device: str = "cpu",
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Replay:
    """Each run has the same readings, and its own draws of the links, failures and particles.

    With `for_dataset`, tags that would not fit in one are refused before any is replayed.
    """
    logs = as_tracks(scenario, given)
    if for_dataset and "" not in logs:
        size = model_for(scenario, scenario.network.graph(), next(iter(logs.values()))).size
        lengths = [len(log.times[last_steps(log)]) for log in logs.values()]
        require_padding_room(lengths, len(scenario.estimators) * scenario.network.count * size)
    steps = sum(len(log.times) for log in logs.values())

    def replay_track(tag: str) -> Results:
        def advance(fraction: float) -> None:
            if progress:
                progress(fraction * len(logs[tag].times) / steps)

        launch = Launch(
            runs, 0, scenario.simulation.seed, device, "float64", threads, progress=advance
        )
        return _replay_track(scenario, logs[tag], launch, covariances, alone=not tag)

    first, *others = logs
    found = {first: replay_track(first)}  # which compiles the kernels for all
    # Several runs keep the cores busy by themselves.
    with ThreadPoolExecutor((threads or cores()) if runs == 1 and device == "cpu" else 1) as pool:
        return found | dict(zip(others, pool.map(replay_track, others), strict=True))

"""Theory, simulation or both, at every point of a scenario's sweep."""

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fadenet.engine import Launch
from fadenet.errors import InputError, require_choice
from fadenet.results import Results, Sides, side_by_side
from fadenet.scenario import Scenario, with_settings
from fadenet.simulation import simulate
from fadenet.verbs.sweep.confidence import Confidence
from fadenet.verbs.sweep.grid import SweepGrid
from fadenet.verbs.sweep.runner import KeptCurves, SweepRunner
from fadenet.verbs.sweep.work_done import WorkDone
from fadenet.verbs.sweep.workers import Done, on_gpu, on_threads, one_by_one

_THEORY_SHARE = 0.1  # of the progress, beside a simulation


@dataclass(frozen=True)
class RunOptions:
    """How the work is done: where, for how long, and where it is kept meanwhile."""

    device: str = "cpu"
    threads: int | None = None
    confidence: float | None = None  # in dB
    max_runs: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    cluster: Any = None

    def __post_init__(self) -> None:
        Launch(1, 1, device=self.device, threads=self.threads)  # which checks them
        self.goal()
        if self.threads and self.cluster is not None:
            raise InputError("a cluster's workers have their own threads; give either", "threads")

    def goal(self) -> Confidence | None:
        return Confidence.of(self.confidence, self.max_runs)

    def locally(self) -> Callable[..., Done]:
        if self.device == "cpu":
            return functools.partial(on_threads, threads=self.threads)
        return on_gpu if self.device == "cuda" else one_by_one


def _fill(
    scenario: Scenario,
    grid: SweepGrid,
    shares: dict[str, float],
    curves: bool,
    options: RunOptions,
    progress: Callable[[float], None],
) -> WorkDone:
    """`shares` names the sides to work on, with the part of the progress that each is."""
    work_done, confidence = WorkDone(len(grid.points), list(scenario.estimators)), options.goal()
    # One simulation always has the network's curves; a sweep never has each node's.
    kept_curves = KeptCurves(network=curves or not grid.axes, nodes=curves and not grid.axes)
    runner = SweepRunner(grid.points, work_done, kept_curves, confidence, lambda: None)
    predicting: Callable[..., Done] = one_by_one
    simulating = options.locally()
    with contextlib.ExitStack() as stack:
        if options.checkpoint is not None:
            from fadenet.verbs.sweep.checkpoint import Checkpoint
            from fadenet.verbs.sweep.identity import identity, own_code

            goal = {"confidence": confidence and confidence.decibels}
            goal["max_runs"] = confidence and confidence.cap
            ours = identity(scenario, work=" and ".join(shares), curves=bool(curves), **goal)
            ours |= {"own code": own_code(grid.points)}
            kept = stack.enter_context(Checkpoint(options.checkpoint, scenario, ours, work_done))
            runner.changed = kept.changed
        if options.cluster is not None:
            from fadenet.verbs.sweep.cluster import connected

            predicting = simulating = stack.enter_context(connected(options.cluster))
        if "simulation" in shares:
            runner.simulate(
                simulating, options.device, lambda x: progress(x * shares["simulation"])
            )
        if "theory" in shares:
            runner.predict(predicting, lambda x: progress(x * shares["theory"]))
    return work_done


def _gathered(scenario: Scenario, grid: SweepGrid, work_done: WorkDone, side: str) -> Results:
    estimators = getattr(work_done, side).quantities(grid.axes)
    if not grid.axes and (used := next(iter(estimators.values())).get("runs_used")):
        scenario = with_settings(scenario, runs=used.values)
    settings = {"runs": scenario.simulation.runs, "seed": scenario.simulation.seed}
    attributes = {
        name: value
        for name, value in settings.items()
        if side == "simulation" and f"simulation.{name}" not in grid.axes
    }
    return Results(side, scenario, estimators, grid.coordinates(), attributes)


def study(
    scenario: Scenario,
    options: RunOptions,
    only: str | None,
    curves: bool,
    progress: Callable[[float], None] | None = None,
) -> Results:
    """The swept keys lead the dimensions of each quantity. With none, it is an ordinary result."""
    if only is not None:
        require_choice(only, Sides._fields, "only")
    theory, simulation = only != "simulation", only != "theory"
    if options.confidence and not simulation:
        raise InputError("theory has no runs; a confidence is for a simulation", "confidence")
    found, shares = {}, {}
    if simulation:
        if scenario.sweep or options != RunOptions(options.device, options.threads):
            shares["simulation"] = 1 - _THEORY_SHARE * bool(theory and scenario.sweep)
        else:
            found["simulation"] = simulate(
                scenario,
                device=options.device,
                threads=options.threads,
                curves=curves,
                progress=progress,
            )
    if theory and scenario.sweep:
        shares["theory"] = _THEORY_SHARE if simulation else 1.0
    if shares:
        grid = SweepGrid(scenario, curves)
        work_done = _fill(
            scenario, grid, shares, curves, options, progress or (lambda fraction: None)
        )
        found |= {side: _gathered(scenario, grid, work_done, side) for side in shares}
    if theory and not scenario.sweep:
        from fadenet.theory import predict

        found["theory"] = predict(scenario, curves=curves)
    return side_by_side(**found) if theory and simulation else next(iter(found.values()))

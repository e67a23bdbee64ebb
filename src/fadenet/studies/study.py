"""Theory, simulation or both, at every point of a scenario's sweep."""

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fadenet import montecarlo
from fadenet.engine import Launch
from fadenet.errors import InputError, require_choice
from fadenet.results import Findings, Sides, side_by_side
from fadenet.scenario import Scenario
from fadenet.studies.campaign import Campaign, Keeping
from fadenet.studies.confidence import Confidence
from fadenet.studies.grid import Grid
from fadenet.studies.ledger import Ledger
from fadenet.studies.workers import Done, on_gpu, on_threads, one_by_one

_THEORY_SHARE = 0.1  # of the progress, beside a simulation


@dataclass(frozen=True)
class Means:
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
    grid: Grid,
    shares: dict[str, float],
    curves: bool,
    means: Means,
    progress: Callable[[float], None],
) -> Ledger:
    """`shares` names the sides to work on, with the part of the progress that each is."""
    ledger, confidence = Ledger(len(grid.points), list(scenario.estimators)), means.goal()
    # One simulation always has the network's curves; a sweep never has each node's.
    keeping = Keeping(network=curves or not grid.axes, nodes=curves and not grid.axes)
    campaign = Campaign(grid.points, ledger, keeping, confidence, lambda: None)
    predicting: Callable[..., Done] = one_by_one
    simulating = means.locally()
    with contextlib.ExitStack() as stack:
        if means.checkpoint is not None:
            from fadenet.studies.checkpoint import Checkpoint
            from fadenet.studies.identity import identity, own_code

            goal = {"confidence": confidence and confidence.decibels}
            goal["max_runs"] = confidence and confidence.cap
            ours = identity(scenario, work=" and ".join(shares), curves=bool(curves), **goal)
            ours |= {"own code": own_code(grid.points)}
            kept = stack.enter_context(Checkpoint(means.checkpoint, scenario, ours, ledger))
            campaign.changed = kept.changed
        if means.cluster is not None:
            from fadenet.studies.cluster import connected

            predicting = simulating = stack.enter_context(connected(means.cluster))
        if "simulation" in shares:
            campaign.simulate(
                simulating, means.device, lambda x: progress(x * shares["simulation"])
            )
        if "theory" in shares:
            campaign.predict(predicting, lambda x: progress(x * shares["theory"]))
    return ledger


def _gathered(scenario: Scenario, grid: Grid, ledger: Ledger, side: str) -> Findings:
    estimators = getattr(ledger, side).quantities(grid.axes)
    if not grid.axes and (used := next(iter(estimators.values())).get("runs_used")):
        scenario = montecarlo.with_settings(scenario, runs=used.values)
    settings = {"runs": scenario.simulation.runs, "seed": scenario.simulation.seed}
    attributes = {
        name: value
        for name, value in settings.items()
        if side == "simulation" and f"simulation.{name}" not in grid.axes
    }
    return Findings(side, scenario, estimators, grid.coordinates(), attributes)


def study(
    scenario: Scenario,
    means: Means,
    only: str | None,
    curves: bool,
    progress: Callable[[float], None] | None = None,
) -> Findings:
    """The swept keys lead the dimensions of each quantity. With none, it is an ordinary result."""
    if only is not None:
        require_choice(only, Sides._fields, "only")
    theory, simulation = only != "simulation", only != "theory"
    if means.confidence and not simulation:
        raise InputError("theory is exact; a confidence is for a simulation", "confidence")
    found, shares = {}, {}
    if simulation:
        if scenario.sweep or means != Means(means.device, means.threads):
            shares["simulation"] = 1 - _THEORY_SHARE * bool(theory and scenario.sweep)
        else:
            found["simulation"] = montecarlo.simulate(
                scenario,
                device=means.device,
                threads=means.threads,
                curves=curves,
                progress=progress,
            )
    if theory and scenario.sweep:
        shares["theory"] = _THEORY_SHARE if simulation else 1.0
    if shares:
        grid = Grid(scenario, curves)
        ledger = _fill(scenario, grid, shares, curves, means, progress or (lambda fraction: None))
        found |= {side: _gathered(scenario, grid, ledger, side) for side in shares}
    if theory and not scenario.sweep:
        from fadenet.theory import predict

        found["theory"] = predict(scenario, curves=curves)
    return side_by_side(**found) if theory and simulation else next(iter(found.values()))

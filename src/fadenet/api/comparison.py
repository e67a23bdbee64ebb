"""`fadenet.run`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet import montecarlo, studies
from fadenet.report.files import with_verdicts
from fadenet.report.verdicts import judge
from fadenet.results import to_dataset
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray


def run(
    scenario: Scenario,
    runs: int | None = None,
    rng: Any = None,
    *,
    curves: bool = True,
    progress: Callable[[float], None] | None = None,
    precision: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    confidence: float | None = None,
    max_runs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cluster: Any = None,
) -> "xarray.Dataset":
    """Theory and simulation in one dataset, with a `verdict` on each estimator.

    It holds what `simulate` gives, and what `predict` gives with `theory_` before each name.
    The arguments are those of `simulate`. With a `[sweep]` there is no verdict.
    """
    scenario = montecarlo.with_settings(scenario, rng, runs=runs, precision=precision)
    means = studies.Means(device, threads, confidence, max_runs, checkpoint, cluster)
    findings = studies.study(scenario, means, None, curves, progress)
    return to_dataset(findings) if scenario.sweep else with_verdicts(findings, judge(findings))

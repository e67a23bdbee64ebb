"""`fadenet.run`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.run.formula.api import beside
from fadenet.verbs.run.formula.values import Formula, evaluate
from fadenet.verbs.run.report import Judged
from fadenet.verbs.sweep import RunOptions, study

if TYPE_CHECKING:
    import xarray


def run(
    scenario: Scenario,
    runs: int | None = None,
    rng: object = None,
    *,
    curves: bool = True,
    progress: Callable[[float], None] | None = None,
    precision: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    confidence: float | None = None,
    max_runs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cluster: object = None,
    formula: Formula | None = None,
) -> "xarray.Dataset":
    """Theory and simulation in one dataset, with a `verdict` on each estimator.

    It holds what `simulate` gives, and what `predict` gives with `theory_` before each name.
    The arguments are those of `simulate`. With a `[sweep]` there is no verdict.
    A `formula` of your own is judged as by `with_formula`.
    """
    scenario = with_settings(scenario, rng, runs=runs, precision=precision)
    options = RunOptions(device, threads, confidence, max_runs, checkpoint, cluster)
    values = None if formula is None else evaluate(formula, scenario)
    results = study(scenario, options, None, curves, progress)
    results = beside(results, values) if values else results
    return to_dataset(results) if scenario.sweep else Judged.of(results).dataset()

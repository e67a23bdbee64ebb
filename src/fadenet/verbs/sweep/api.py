"""`fadenet.sweep`."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.sweep import RunOptions, study, with_sweep

if TYPE_CHECKING:
    import xarray


def sweep(
    scenario: Scenario,
    over: Mapping[str, Any] | None = None,
    runs: int | None = None,
    rng: Any = None,
    *,
    only: str | None = None,
    curves: bool = False,
    precision: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    confidence: float | None = None,
    max_runs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cluster: Any = None,
    progress: Callable[[float], None] | None = None,
) -> "xarray.Dataset":
    """Theory and simulation at each point of a grid, with a dimension for each swept key.

    `over` adds to the scenario's `[sweep]`, as in `{"links.loss": [0, 0.1, 0.2]}`. The variables
    are those of `run`; with `only="theory"` or `"simulation"`, those of `predict` or `simulate`.
    `curves` keeps the network's learning curves. The other arguments are those of `simulate`.
    """
    scenario = with_sweep(scenario, over)
    scenario = with_settings(scenario, rng, runs=runs, precision=precision)
    options = RunOptions(device, threads, confidence, max_runs, checkpoint, cluster)
    return to_dataset(study(scenario, options, only, curves, progress))

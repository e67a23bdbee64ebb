"""`fadenet.simulate`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.sweep import RunOptions, study

if TYPE_CHECKING:
    import xarray


def simulate(
    scenario: Scenario,
    runs: int | None = None,
    rng: Any = None,
    *,
    precision: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    curves: bool = True,
    progress: Callable[[float], None] | None = None,
    confidence: float | None = None,
    max_runs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cluster: Any = None,
) -> "xarray.Dataset":
    """Each estimator's error by Monte Carlo, with standard errors.

    `runs`, `rng` (a seed or a NumPy generator) and `precision` replace the scenario's. `device` is
    "cpu", "cuda", or "numpy", which runs the same parts untraced, slowly, for a debugger.
    Without `curves`, only the network's learning curves are kept, not each node's.
    Each key of a `[sweep]` becomes a dimension; then `curves` keeps the network's, or none.

    `confidence` adds runs, up to `max_runs`, until the 95% interval of the network's MSD is that
    many dB each way. `checkpoint` is a file in which the work is kept, and from which it resumes.
    `cluster` is a Dask client, or a scheduler's address.
    """
    scenario = with_settings(scenario, rng, runs=runs, precision=precision)
    options = RunOptions(device, threads, confidence, max_runs, checkpoint, cluster)
    return to_dataset(study(scenario, options, "simulation", curves, progress))

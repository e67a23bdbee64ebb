"""`fadenet.replay`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.replay import replay_log
from fadenet.verbs.replay.tags import as_dataset

if TYPE_CHECKING:
    import xarray


def replay(
    scenario: Scenario,
    log: object = None,
    *,
    runs: int = 1,
    covariances: bool = False,
    rng: Any = None,
    device: str = "cpu",
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> "xarray.Dataset":
    """Each estimator's estimates on a recording, with their scores.

    `log` is a path, a pandas or Polars frame, a list of those, or a `Log` of arrays; by default it
    is `data.file`. The attribute "log" tells, as JSON, what became of its rows.
    Each of the `runs` draws the links anew, and `rng` (a seed or a NumPy generator) replaces the
    scenario's seed. `device` is as for `simulate`. `covariances` keeps the whole of each, as is
    otherwise done only for a short log of one track.
    """
    scenario = with_settings(scenario, rng, runs=runs)
    return as_dataset(
        replay_log(
            scenario,
            log,
            runs=scenario.simulation.runs,
            covariances=covariances,
            for_dataset=True,
            device=device,
            threads=threads,
            progress=progress,
        )
    )

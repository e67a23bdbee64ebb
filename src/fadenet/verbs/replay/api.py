"""`fadenet.replay`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.replay import replay_log

if TYPE_CHECKING:
    import xarray


def replay(
    scenario: Scenario,
    log: object = None,
    *,
    runs: int = 1,
    rng: Any = None,
    device: str = "cpu",
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> "xarray.Dataset":
    """Each estimator's estimates on a recording, with their scores.

    `log` is a path, a pandas or Polars frame, a list of those, or a `Log` of arrays; by default it
    is `data.file`. The attribute "log" tells, as JSON, what became of its rows.
    Each of the `runs` draws the links anew, and `rng` (a seed or a NumPy generator) replaces the
    scenario's seed. `device` is as for `simulate`.
    """
    scenario = with_settings(scenario, rng, runs=runs)
    return to_dataset(
        replay_log(
            scenario,
            log,
            runs=scenario.simulation.runs,
            device=device,
            threads=threads,
            progress=progress,
        )
    )

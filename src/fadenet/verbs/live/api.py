"""`fadenet.live`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.live import Snapshot, run_locally
from fadenet.verbs.live.report import as_dataset

if TYPE_CHECKING:
    import xarray


def live(
    scenario: Scenario,
    log: object = None,
    *,
    pace: float | None = None,
    rng: Any = None,
    watch: Callable[[Snapshot], None] | None = None,
) -> "xarray.Dataset":
    """What `replay` does, by a local process for each node, with the delivery on each link.

    The nodes go in lockstep or, with `pace`, at that many times the recorded speed and with
    deadlines. `watch` is called a few times a second. `log` and `rng` are as for `replay`.
    """
    scenario = with_settings(scenario, rng)
    return as_dataset(run_locally(scenario, log, pace=pace, watch=watch))

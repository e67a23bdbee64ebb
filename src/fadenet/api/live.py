"""`fadenet.live`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet import deployment, montecarlo
from fadenet.results import Findings, to_dataset
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray


def as_dataset(findings: Findings) -> "xarray.Dataset":
    ends = {key: ("link", findings.coordinates[key]) for key in ("sender", "receiver")}
    return to_dataset(findings).assign_coords(ends)


def live(
    scenario: Scenario,
    log: Any = None,
    *,
    pace: float | None = None,
    rng: Any = None,
    watch: Callable[[deployment.Snapshot], None] | None = None,
) -> "xarray.Dataset":
    """What `replay` does, by a local process for each node, with the delivery on each link.

    The nodes go in lockstep or, with `pace`, at that many times the recorded speed and with
    deadlines. `watch` is called a few times a second. `log` and `rng` are as for `replay`.
    """
    scenario = montecarlo.with_settings(scenario, rng)
    return as_dataset(deployment.live(scenario, log, pace=pace, watch=watch))

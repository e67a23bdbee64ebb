"""`fadenet.simulate`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet import montecarlo
from fadenet.results import to_dataset
from fadenet.scenario import Scenario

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
) -> "xarray.Dataset":
    """Each estimator's error by Monte Carlo, with standard errors.

    `runs`, `rng` (a seed or a NumPy generator) and `precision` replace the scenario's. `device` is
    "cpu", "cuda", or "numpy", which runs the same parts untraced, slowly, for a debugger.
    Without `curves`, only the network's learning curves are kept, not each node's.
    """
    scenario = montecarlo.with_settings(scenario, rng, runs=runs, precision=precision)
    return to_dataset(
        montecarlo.simulate(
            scenario, device=device, threads=threads, curves=curves, progress=progress
        )
    )

"""`fadenet.run`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fadenet import montecarlo, theory
from fadenet.report.files import with_verdicts
from fadenet.report.verdicts import judge
from fadenet.results import side_by_side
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
) -> "xarray.Dataset":
    """Theory and simulation in one dataset, with a `verdict` on each estimator.

    It holds what `simulate` gives, and what `predict` gives with `theory_` before each name.
    The arguments are those of `simulate`.
    """
    scenario = montecarlo.with_settings(scenario, rng, runs=runs, precision=precision)
    simulated = montecarlo.simulate(
        scenario, device=device, threads=threads, curves=curves, progress=progress
    )
    findings = side_by_side(theory.predict(scenario, curves=curves), simulated)
    return with_verdicts(findings, judge(findings))

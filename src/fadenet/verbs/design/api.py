"""`fadenet.design`, and the scenario that it improves."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fadenet.errors import InputError
from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.design import Request, find_design

if TYPE_CHECKING:
    import xarray

Names = str | Iterable[str] | None


def design(
    scenario: Scenario,
    only: Names = None,
    skip: Names = None,
    *,
    settle: int | None = None,
    match: str | None = None,
    runs: int | None = None,
    rng: Any = None,
    device: str = "cpu",
    threads: int | None = None,
    curves: bool = True,
) -> "xarray.Dataset":
    """Each estimator's limits and best settings, and what they gain.

    By default every search runs that is cheap for the scenario's size; those named in `only` run
    even if they are not. With `settle`, the error must settle within so many iterations. `runs`
    and `rng` are for the simulations. Without `curves`, the MSD against the step is left out.

    With `match`, which is "rate" or "steady-state", nothing is searched for but the steps that make
    the other estimators equal to the first in that.
    """
    request = Request.of(
        only, skip, settle, match=match, curves=curves, device=device, threads=threads
    )
    scenario = with_settings(scenario, rng, runs=runs)
    return to_dataset(find_design(scenario, request).results)


def improve(
    scenario: Scenario,
    only: Names = None,
    skip: Names = None,
    *,
    settle: int | None = None,
    match: str | None = None,
) -> Scenario:
    """The scenario with the settings that `design` finds, without the reports on it."""
    request = Request.of(only, skip, settle, match=match).without("margins", "shares", "check")
    return find_design(scenario, request).improved


def improved_scenario(dataset: "xarray.Dataset") -> Scenario:
    """The one in a result of `design`. If it holds Python functions, use `improve`."""
    if "improved_scenario" not in dataset.attrs:
        raise InputError("found no improved_scenario attribute; expected a result of design")
    return Scenario.parse(json.loads(dataset.attrs["improved_scenario"]))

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

    Errors are linear, and a number that does not exist is NaN. Beside those in the manual:

        reason                             why `max_step` or `best_step` is missing
        fading                             as `max_fading`, now; that is infinite above 10⁶
        given_mixing_rate                  of your own weights
        improved_forgetting, …_weights_kind   further settings that changed
        given_delivery                     the share of messages that passed your threshold
        isolated_msd                       with the improved steps and no links
        given_tail_msd, improved_…         where the tail gains less than the steady state
        given_settling, improved_…         in iterations
        simulated_given_msd, …_improved_msd, …_gain_db_stderr, …_halfway   from the check
        changed, search_gain_db            by search
        step_curve, step_msd_curve         the MSD against the step

    `gain_db` is infinite if yours has no steady state. JSON has no infinity, so there it says
    `gain_is_unbounded` and `survives_any_fading`, and lists a ring's names as `ring_order`.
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

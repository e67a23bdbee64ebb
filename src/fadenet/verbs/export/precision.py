"""Whether single precision would spoil an estimator, from simulations on the same draws."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from fadenet.errors import InputError
from fadenet.models import StateSpace
from fadenet.report.text import counted, decibels
from fadenet.results import Quantities
from fadenet.scenario import Scenario, with_settings
from fadenet.simulation import simulate
from fadenet.verbs.export.driving import driven

_LEAST_CHANGE = 0.1  # of a mean square, that counts as spoiling it


class Precision(NamedTuple):
    verdict: Literal["serves", "spoils", "unknown"]
    reason: str
    msd: dict[str, float]  # the network's, by the precision

    @property
    def sentence(self) -> str:
        verdicts = {"serves": "serves", "spoils": "spoils", "unknown": "was not tried on"}
        return f"single precision {verdicts[self.verdict]} this scenario: {self.reason}"


def _mean_squares(found: Quantities) -> Iterator[tuple[str, float, float]]:
    """Each with its title and its standard error, as a share of it."""

    def network(name: str) -> tuple[float, float]:
        mean, stderr = (found[f"network_{name}{x}"].values for x in ("", "_stderr"))
        return float(mean), float(np.nan_to_num(stderr / mean))

    yield "the MSD", *network("msd")
    if "rmse" in found:  # a component in small units would hide in the MSD
        for k, square in enumerate((found["rmse"].values ** 2).mean(axis=0)):
            yield f"component {k}'s squared error", square, network("msd")[1]
    if "network_nees" in found:
        yield "the NEES", *network("nees")


@np.errstate(all="ignore")
def _harm(single: Quantities, double: Quantities, runs: int) -> str:
    """Where rounding sets a run on another course, as for particles, chance changes a score too."""
    if diverged := single["diverged"].values:
        return f"{diverged} of {counted(runs, 'run')} diverged, and none in double precision"
    pairs = zip(_mean_squares(single), _mean_squares(double), strict=True)
    for (title, found, _), (_, expected, share) in pairs:
        if found != expected and not abs(np.log(found / expected)) <= _LEAST_CHANGE + 2 * share:
            return f"it changes {title} by {decibels(found / expected):+.1f} dB"
    return ""


def judge(scenario: Scenario, progress: Callable[[float], None]) -> Precision:
    """For the scenario's one estimator, with its links' faults."""
    runs, model, made_up = scenario.simulation.runs, scenario.model, ""
    if isinstance(model, StateSpace) and model.lacks_inputs:
        period = scenario.simulation.period or (scenario.data.period if scenario.data else None)
        scenario, made_up = driven(scenario, period), " with made-up inputs"

    def simulated(precision: str) -> Quantities:
        settled = with_settings(scenario, precision=precision)
        results = simulate(settled, curves=False, progress=lambda share: progress(share / 2))
        return next(iter(results.estimators.values()))

    if not scenario.model.complete:
        return Precision("unknown", "its model cannot be simulated; complete it, as fit does", {})
    try:
        double = simulated("float64")
    except InputError as error:
        return Precision("unknown", f"it cannot be simulated: {error}", {})
    msd = {"float64": float(double["network_msd"].values)}
    if double["diverged"].values:
        return Precision("unknown", "it diverges in double precision", msd)
    try:
        single = simulated("float32")
    except InputError as error:
        return Precision("spoils", error.problem, msd)
    msd["float32"] = float(single["network_msd"].values)
    if harm := _harm(single, double, runs):
        return Precision("spoils", f'{harm}{made_up}; use "float64"', msd)
    levels = "{:.2f} dB, and {:.2f} in double precision".format(*decibels([*msd.values()][::-1]))
    return Precision("serves", f"its MSD is {levels}, over {counted(runs, 'run')}{made_up}", msd)

"""`fadenet.predict`."""

from typing import TYPE_CHECKING

from fadenet.results import to_dataset
from fadenet.scenario import Scenario
from fadenet.verbs.sweep import RunOptions, study

if TYPE_CHECKING:
    import xarray


def predict(scenario: Scenario, curves: bool = True) -> "xarray.Dataset":
    """Each estimator's error from theory, with no simulation.

    Where no theory `applies`, or the estimator is not `stable`, the steady state is NaN and
    `reason` says why. Numbers are `exact` unless `assumes` names an approximation.
    Without `curves`, the learning curves are left out.
    Each key of a `[sweep]` becomes a dimension.
    """
    return to_dataset(study(scenario, RunOptions(), "theory", curves))

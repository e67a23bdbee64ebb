"""`fadenet.sample`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fadenet import simulation
from fadenet.results import to_dataset
from fadenet.scenario import Scenario, with_settings

if TYPE_CHECKING:
    import xarray

_SHARED = ("truth", "reading", "response", "regressors")  # all estimators see the same data


def sample(
    scenario: Scenario, rng: Any = None, *, nodes: Sequence[Any] | None = None
) -> "xarray.Dataset":
    """One simulated run: the truth, the readings, and each node's estimates and covariances.

    It is the first run of `simulate` with the same `rng`. `nodes` names those to record.
    """
    dataset = to_dataset(simulation.sample(with_settings(scenario, rng), nodes))
    shared = {
        name: dataset[name].isel(estimator=0, drop=True) for name in _SHARED if name in dataset
    }
    return dataset.assign(shared)

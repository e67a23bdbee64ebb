"""Results as an xarray dataset."""

import json
from typing import TYPE_CHECKING

import numpy as np

from fadenet.results.quantities import Quantity, Results

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1


def _stacked(quantities: list[Quantity | None]) -> tuple[tuple[str, ...], np.ndarray]:
    """One quantity for all estimators. One that lacks it gets NaN, or an empty text."""
    dimensions, example = next(quantity for quantity in quantities if quantity)
    if len(quantities) == 1:
        return ("estimator", *dimensions), np.asarray(example)[None]
    blank = "" if isinstance(example, str) else np.full(np.shape(example), np.nan)
    return ("estimator", *dimensions), np.array([q.values if q else blank for q in quantities])


def to_dataset(results: Results) -> "xarray.Dataset":
    """A variable for each quantity, along `estimator`, with the scenario as JSON beside them."""
    import xarray

    estimators = results.estimators
    names = dict.fromkeys(name for quantities in estimators.values() for name in quantities)
    variables = {
        name: _stacked([quantities.get(name) for quantities in estimators.values()])
        for name in names
    }
    used = {dimension for dimensions, _ in variables.values() for dimension in dimensions}
    coordinates = {
        name: np.asarray(values) for name, values in results.coordinates.items() if name in used
    }
    attributes = {
        "fadenet_format": FORMAT_VERSION,
        "verb": results.verb,
        "scenario": json.dumps(results.scenario.to_dict()),
    }
    for name, value in results.attributes.items():  # NetCDF has no integer for a 128-bit seed
        attributes[name] = str(value) if isinstance(value, int) and value >= 2**63 else value
    return xarray.Dataset(variables, {"estimator": list(estimators), **coordinates}, attributes)

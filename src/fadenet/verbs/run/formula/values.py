"""Calling a user's formula for each estimator, at each point of a study."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from fadenet.errors import InputError, require_choice, within
from fadenet.results import FORMULA, Quantities, Quantity, Results
from fadenet.scenario import Scenario
from fadenet.verbs.run.given import Given
from fadenet.verbs.sweep.grid import SweepGrid
from fadenet.verbs.sweep.point_arrays import PointArrays

Formula = Callable[[Given], Mapping[str, ArrayLike] | None]
FORMS = {
    "{}": ("node",),
    "network_{}": (),
    "{}_curve": ("iteration", "node"),
    "network_{}_curve": ("iteration",),
}


def _numbers(value: object, sizes: dict[str, int]) -> np.ndarray:
    """As an array of these dimensions. One number will do for all nodes."""
    try:
        array = np.asarray(value)
        real = np.asarray(array.real, float)
    except (TypeError, ValueError):
        raise InputError(f"found {value!r:.60}; expected numbers") from None
    if value is None or (np.iscomplexobj(array) and (abs(array.imag) > 1e-9 * abs(real)).any()):
        raise InputError(f"found {value!r:.60}; expected real numbers")
    shape = tuple(sizes.values())
    if real.shape != shape and (real.ndim or "iteration" in sizes):
        wanted = f"{shape}, by {' and '.join(sizes)}" if sizes else "one number"
        raise InputError(f"found the shape {real.shape}; expected {wanted}")
    return np.broadcast_to(real, shape)


def _at_a_point(formula: Formula, given: Given, metrics: tuple[str, ...]) -> Quantities:
    with np.errstate(all="ignore"):  # as past the limit of stability
        answer = formula(given)
    if not isinstance(answer, Mapping | None):
        raise InputError(f'found {answer!r:.60}; expected a dict, such as {{"msd": …}}, or None')
    forms = {form.format(metric): x for metric in metrics for form, x in FORMS.items()}
    sizes, found = {"node": given.nodes, "iteration": len(given.iteration)}, {}
    for name, value in (answer or {}).items():
        require_choice(name, forms, "")
        with within(name):
            found[name] = Quantity(forms[name], _numbers(value, {x: sizes[x] for x in forms[name]}))
    for name, (dimensions, values) in list(found.items()):
        if "node" in dimensions:
            mean = values[..., given.honest].mean(axis=-1)
            found.setdefault(f"network_{name}", Quantity(dimensions[:-1], mean))
    return found


def _as_errors(found: Quantities) -> Quantities:
    """A formula may turn negative past the limit of stability. It has no number there."""
    for name, (_, values) in found.items():
        if np.any(values < 0) and not np.any(values > 0):
            raise InputError(
                "found only negative values; expected mean squares in linear units, not in dB. "
                "Where the formula does not hold, return None",
                name,
            )
    return {
        FORMULA + name: Quantity(dimensions, np.where(values < 0, np.nan, values)[()])
        for name, (dimensions, values) in found.items()
    }


def evaluate(formula: Formula, scenario: Scenario) -> Results:
    """Its quantities as `formula_…`, with any swept keys as their first dimensions."""
    if not callable(formula):
        raise InputError(f"found {formula!r:.60}; expected a function", "formula")
    grid = SweepGrid(scenario, curves=False)
    arrays = PointArrays(len(grid.points), list(scenario.estimators))
    for k, point in enumerate(grid.points):
        found = {}
        for given in Given.for_each(point):
            with within(f"formula for {given.estimator!r}"):
                found[given.estimator] = _at_a_point(formula, given, point.model.metrics)
        arrays.put(k, found)
    estimators = {}
    for name, quantities in arrays.quantities(grid.axes).items():
        with within(f"formula for {name!r}"):
            estimators[name] = _as_errors(quantities)
    if not any(estimators.values()):
        raise InputError(
            'it returned nothing for any estimator; expected a dict, such as {"msd": …}', "formula"
        )
    return Results("formula", scenario, estimators, grid.coordinates())

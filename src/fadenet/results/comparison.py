"""Theory and simulation in one set of results, and each estimator's share of them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from fadenet.errors import InputError
from fadenet.results.quantities import Results

if TYPE_CHECKING:
    import xarray

THEORY = "theory_"  # before the names of the theory's quantities, when both are present
FORMULA = "formula_"  # before those of a user's formula
GIVEN = "given_"  # before the scenario's own values, such as the drawn profiles


def with_prefix(values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Those whose names have it, by the rest of their names."""
    return {name.removeprefix(prefix): x for name, x in values.items() if name.startswith(prefix)}


def is_unstable(theory: Mapping[str, Any]) -> bool:
    """Whether the theory's side at one point says that there is no steady state."""
    return bool(theory.get("applies")) and not theory.get("stable", True)


class Sides(NamedTuple):
    """One estimator's quantities from theory and from simulation, each by its plain name.

    A value is a number, a flag, a text or an array. A side that was not asked for is empty.
    """

    theory: dict[str, Any]
    simulation: dict[str, Any]

    @classmethod
    def of(cls, values: Mapping[str, Any], verb: str) -> "Sides":
        values = {name: x for name, x in values.items() if not name.startswith((FORMULA, GIVEN))}
        if verb == "theory":
            return cls(dict(values), {})
        return cls(
            with_prefix(values, THEORY),
            {name: x for name, x in values.items() if not name.startswith(THEORY)},
        )


def side_by_side(theory: Results, simulation: Results) -> Results:
    """Both in one, with `THEORY` before the names of the theory's quantities."""
    estimators = {
        name: found | {THEORY + key: quantity for key, quantity in theory.estimators[name].items()}
        for name, found in simulation.estimators.items()
    }
    coordinates = theory.coordinates | simulation.coordinates
    attributes = theory.attributes | simulation.attributes
    return Results("comparison", simulation.scenario, estimators, coordinates, attributes)


def values_of(results: Results) -> dict[str, dict[str, Any]]:
    return {
        name: {key: quantity.values for key, quantity in found.items()}
        for name, found in results.estimators.items()
    }


def sides_of(results: Results) -> dict[str, Sides]:
    return {name: Sides.of(values, results.verb) for name, values in values_of(results).items()}


def formulas_of(results: Results) -> dict[str, dict[str, Any]]:
    """By estimator, what a user's formula gave. It is empty where there was none."""
    return {name: with_prefix(values, FORMULA) for name, values in values_of(results).items()}


def swept(dimensions: Iterable[Hashable]) -> list[str]:
    """The dimensions that are keys of a scenario. No other has a dot in its name."""
    return [name for name in map(str, dimensions) if "." in name]


def sides_at_a_point(dataset: "xarray.Dataset") -> dict[str, Sides]:
    """`sides_in`, for figures that have no place for a swept key."""
    sides = sides_in(dataset)
    if keys := swept(dataset.dims):
        raise InputError(f"found a sweep; select one point of {keys[0]!r} with .sel")
    return sides


def values_in(dataset: "xarray.Dataset") -> dict[str, dict[str, Any]]:
    """By estimator and name, the arrays of a dataset, or of any selection from one."""
    verb = getattr(dataset, "attrs", {}).get("verb")
    if verb not in ("theory", "simulation", "comparison"):
        found = f"results of kind {verb!r}" if verb else f"a {type(dataset).__name__}"
        raise InputError(f"found {found}; expected the dataset of predict, simulate or run")
    if "estimator" not in dataset.dims:
        dataset = dataset.expand_dims("estimator")
    arrays = {
        str(key): array.transpose("estimator", ...).values
        for key, array in dataset.data_vars.items()
        if "estimator" in array.dims
    }
    return {
        str(name): {key: array[k] for key, array in arrays.items()}
        for k, name in enumerate(dataset["estimator"].values)
    }


def sides_in(dataset: "xarray.Dataset") -> dict[str, Sides]:
    everyone = values_in(dataset)
    return {name: Sides.of(values, dataset.attrs["verb"]) for name, values in everyone.items()}


def formulas_in(dataset: "xarray.Dataset") -> dict[str, dict[str, Any]]:
    return {name: with_prefix(values, FORMULA) for name, values in values_in(dataset).items()}

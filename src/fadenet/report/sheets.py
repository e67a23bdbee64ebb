"""Results as CSV tables, with a row for each estimator, swept point, and node or iteration."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fadenet.report.spreadsheet import as_text, write_rows
from fadenet.results import Quantities, Results, swept

# Each holds the quantities that have these dimensions, after any swept keys.
SHEETS = {"network.csv": (), "steady_state.csv": ("node",), "learning_curves.csv": ("iteration",)}


def _columns(
    quantities: Quantities, dimensions: tuple[str, ...], estimators: Iterable[str]
) -> dict[str, np.ndarray]:
    """The quantities with these dimensions. One by component or baseline has a column for each."""
    columns = {}
    for key, quantity in quantities.items():
        if quantity.dimensions == dimensions:
            columns[key] = np.asarray(quantity.values)
        elif quantity.dimensions == (*dimensions, "component"):
            parts = np.moveaxis(quantity.values, -1, 0)
            columns |= {f"{key}_x{k}": part for k, part in enumerate(parts)}
        elif quantity.dimensions == (*dimensions, "baseline"):
            parts = np.moveaxis(quantity.values, -1, 0)
            columns |= {f"{key}_over_{name}": x for name, x in zip(estimators, parts, strict=True)}
    return columns


def _rows(
    everyone: dict[str, dict[str, np.ndarray]], header: list[str], axes: list[Iterable[object]]
) -> Iterator[tuple[object, ...]]:
    """With all text ready for a spreadsheet. The many numbers need not be looked at for that."""
    axes = [list(map(as_text, axis)) for axis in axes]
    for name, columns in everyone.items():
        if columns:
            cells = (
                _cells(columns[key]) if key in columns else itertools.repeat("") for key in header
            )
            places = itertools.product([as_text(name)], *axes)
            yield from map(operator.add, places, zip(*cells, strict=False))


def _cells(column: np.ndarray) -> Iterable[object]:
    if column.dtype.kind in "UO":
        return map(as_text, column.flat)
    return map(float, column.flat) if column.dtype == float else column.flat


def write_sheet(results: Results, path: Path) -> None:
    """The one of the `SHEETS` that has this file's name, if there is anything to put in it."""
    dimensions = (*swept(results.coordinates), *SHEETS[path.name])
    found = results.estimators
    everyone = {name: _columns(x, dimensions, found) for name, x in found.items()}
    if header := list(dict.fromkeys(key for columns in everyone.values() for key in columns)):
        axes = [results.coordinates[dimension] for dimension in dimensions]
        write_rows(path, ["estimator", *dimensions, *header], _rows(everyone, header, axes))

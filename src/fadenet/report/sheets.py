"""Results as CSV tables, with a row for each estimator, swept point, and node or iteration."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fadenet.report.spreadsheet import write_csv
from fadenet.results import Quantities, Results, swept

# Each holds the quantities that have these dimensions, after any swept keys.
SHEETS = {"network.csv": (), "steady_state.csv": ("node",), "learning_curves.csv": ("iteration",)}


def _columns(quantities: Quantities, dimensions: tuple[str, ...]) -> dict[str, np.ndarray]:
    """The quantities with these dimensions. One by component gives a column for each."""
    columns = {}
    for key, quantity in quantities.items():
        if quantity.dimensions == dimensions:
            columns[key] = np.asarray(quantity.values)
        elif quantity.dimensions == (*dimensions, "component"):
            parts = np.moveaxis(quantity.values, -1, 0)
            columns |= {f"{key}_x{k}": part for k, part in enumerate(parts)}
    return columns


def _rows(
    everyone: dict[str, dict[str, np.ndarray]], header: list[str], axes: list[Iterable[object]]
) -> Iterator[tuple[object, ...]]:
    for name, columns in everyone.items():
        if columns:
            cells = (
                columns[key].flat if key in columns else itertools.repeat("") for key in header
            )
            for place, *row in zip(itertools.product([name], *axes), *cells, strict=False):
                yield *place, *row


def write_sheet(results: Results, path: Path) -> None:
    """The one of the `SHEETS` that has this file's name, if there is anything to put in it."""
    dimensions = (*swept(results.coordinates), *SHEETS[path.name])
    everyone = {name: _columns(x, dimensions) for name, x in results.estimators.items()}
    if header := list(dict.fromkeys(key for columns in everyone.values() for key in columns)):
        axes = [results.coordinates[dimension] for dimension in dimensions]
        write_csv(path, ["estimator", *dimensions, *header], _rows(everyone, header, axes))

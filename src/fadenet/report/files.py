"""What `--out` holds after predict, simulate or run."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report import figures
from fadenet.report.document import document
from fadenet.report.folder import OutputFolder
from fadenet.report.spreadsheet import write_csv
from fadenet.report.strict_json import write_json
from fadenet.report.style import figure_files, save_figure
from fadenet.report.verdicts import Verdicts
from fadenet.results import Findings, save, single, to_dataset
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray

# Each holds the quantities that have these dimensions.
_SHEETS = {"network.csv": (), "steady_state.csv": ("node",), "learning_curves.csv": ("iteration",)}


def with_verdicts(findings: Findings, verdicts: Verdicts) -> "xarray.Dataset":
    """The dataset, with a `verdict` for each estimator."""
    estimators = {}
    for name, found in findings.estimators.items():
        texts = [verdict.text for verdict in verdicts.network + verdicts.on(name)]
        estimators[name] = found | {"verdict": single(" ".join(texts))}
    return to_dataset(dataclasses.replace(findings, estimators=estimators))


def _columns(findings: Findings, name: str, dimensions: tuple[str, ...]) -> dict[str, Any]:
    columns = {}
    for key, quantity in findings.estimators[name].items():
        if quantity.dimensions == dimensions:
            columns[key] = np.atleast_1d(quantity.values)
        elif quantity.dimensions == (*dimensions, "component"):
            parts = np.atleast_2d(quantity.values).T
            columns |= {f"{key}_x{k}": part for k, part in enumerate(parts)}
    return columns


def _write_sheet(findings: Findings, folder: OutputFolder, file: str) -> None:
    dimensions = _SHEETS[file]
    everyone = {name: _columns(findings, name, dimensions) for name in findings.estimators}
    header = list(dict.fromkeys(key for columns in everyone.values() for key in columns))
    if not header:
        return
    places = [findings.coordinates[dimension] for dimension in dimensions]

    def rows() -> Iterator[Any]:
        for name, columns in everyone.items():
            blank = [""] * (len(places[0]) if places else 1)
            cells = [columns[key].tolist() if key in columns else blank for key in header]
            yield from ((name, *row) for row in zip(*places, *cells, strict=True) if columns)

    write_csv(folder / file, ["estimator", *dimensions, *header], rows())


def file_names(scenario: Scenario) -> list[str]:
    return ["results.nc", "summary.json", *_SHEETS, *figure_files(*figures.pages(scenario))]


def write_dataset(
    findings: Findings, dataset: "xarray.Dataset", pages: Mapping[str, Any], folder: OutputFolder
) -> None:
    """results.nc, and each of the pages that has something to draw."""
    save(dataset, folder / "results.nc")
    for stem, draw in pages.items():
        if figure := draw(findings.scenario, dataset):
            save_figure(figure, folder, stem)


def write_results(findings: Findings, verdicts: Verdicts, folder: OutputFolder) -> None:
    write_json(folder / "summary.json", document(findings, verdicts))
    for file in _SHEETS:
        _write_sheet(findings, folder, file)
    dataset = with_verdicts(findings, verdicts)
    write_dataset(findings, dataset, figures.pages(findings.scenario), folder)

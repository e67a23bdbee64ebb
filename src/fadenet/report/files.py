"""What `--out` holds after predict, simulate or run."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fadenet.report import figures
from fadenet.report.document import document
from fadenet.report.folder import OutputFolder
from fadenet.report.sheets import SHEETS, write_sheets
from fadenet.report.strict_json import write_json
from fadenet.report.style import figure_files, save_figure
from fadenet.report.verdicts import Verdicts
from fadenet.results import Findings, save, single, to_dataset
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray


def with_verdicts(findings: Findings, verdicts: Verdicts) -> "xarray.Dataset":
    """The dataset, with a `verdict` for each estimator."""
    estimators = {}
    for name, found in findings.estimators.items():
        texts = [verdict.text for verdict in verdicts.network + verdicts.on(name)]
        estimators[name] = found | {"verdict": single(" ".join(texts))}
    return to_dataset(dataclasses.replace(findings, estimators=estimators))


def file_names(scenario: Scenario) -> list[str]:
    return ["results.nc", "summary.json", *SHEETS, *figure_files(*figures.pages(scenario))]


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
    write_sheets(findings, folder, SHEETS)
    dataset = with_verdicts(findings, verdicts)
    write_dataset(findings, dataset, figures.pages(findings.scenario), folder)

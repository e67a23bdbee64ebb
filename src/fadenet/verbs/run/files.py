"""What predict, simulate and run write under `--out`, beside the JSON."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path

from fadenet.report.page import Page
from fadenet.report.renderers import Drawing
from fadenet.report.report import Report
from fadenet.report.sheets import SHEETS, write_sheet
from fadenet.results import Results, to_dataset
from fadenet.scenario import Scenario
from fadenet.verbs.run.figures.pages import Prepare, result_pages, scenario_pages
from fadenet.verbs.run.latex import MOST_ROWS, table_for
from fadenet.verbs.run.report import Judged


def _write_sheet(judged: Judged, path: Path) -> None:
    write_sheet(judged.results, path)


def _of_results(prepare: Prepare) -> Callable[[Judged], Drawing | None]:
    return lambda judged: prepare(judged.results)


def with_files(
    report: Report[Judged], scenario: Scenario, page: Page, inset: bool
) -> Report[Judged]:
    def write_table(judged: Judged, path: Path) -> None:
        path.write_text(table_for(page, judged.results), encoding="utf-8")

    return dataclasses.replace(
        report,
        dataset=Judged.dataset,
        files=dict.fromkeys(SHEETS, _write_sheet) | {"table.tex": write_table},
        drawings={name: _of_results(x) for name, x in result_pages(scenario, inset).items()},
        early_drawings=scenario_pages(scenario),
    )


def with_table(report: Report[Results], scenario: Scenario, page: Page) -> Report[Results]:
    """A sweep's report, with the same table if its rows fit on a page."""

    def write_table(results: Results, path: Path) -> None:
        path.write_text(table_for(page, to_dataset(results)), encoding="utf-8")

    rows = len(scenario.estimators) * math.prod(map(len, (scenario.sweep or {}).values()))
    table = {"table.tex": write_table} if rows <= MOST_ROWS else {}
    return dataclasses.replace(report, files={**report.files, **table})

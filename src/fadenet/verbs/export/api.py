"""`fadenet.export`."""

import os
from collections.abc import Callable, Mapping

from fadenet.report.folder import OutputFolder
from fadenet.report.page import Page
from fadenet.report.renderers import Renderers
from fadenet.scenario import Scenario, with_settings
from fadenet.verbs.export.outcome import export_estimator
from fadenet.verbs.export.report import export_report


def export(
    scenario: Scenario,
    out: str | os.PathLike[str],
    estimator: str | None = None,
    *,
    precision: str | None = None,
    runs: int | None = None,
    taps: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Mapping[str, object]:
    """Write an estimator to the folder `out` as C99, and return what `export.json` holds.

    `precision` replaces the scenario's. So many `runs`, by default up to 32, are simulated in each
    precision, to tell whether single precision serves. `taps` is as for a `Stream`.
    """
    scenario, report = with_settings(scenario, precision=precision), export_report()
    with OutputFolder(out, report.command, report.names) as folder:
        found = export_estimator(scenario, estimator, runs=runs, taps=taps, progress=progress)
        report.write(found, folder, Page(), Renderers(), scenario)
    return report.document(found)

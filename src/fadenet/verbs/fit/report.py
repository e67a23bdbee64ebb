"""What `fit` shows."""

from pathlib import Path

from fadenet.report.report import Report
from fadenet.scenario.writing import to_toml
from fadenet.verbs.fit.outcome import Fit
from fadenet.verbs.fit.tables import document, tables

SCENARIO_NAME = "fitted.toml"


def fit_report(out: Path | None) -> Report[Fit]:
    def write_scenario(found: Fit, path: Path) -> None:
        path.write_text(to_toml(found.scenario, out or "."), encoding="utf-8")

    files = {SCENARIO_NAME: write_scenario}
    return Report("fit", tables, document, files=files, document_name="fit.json")

"""What `design` shows."""

from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.report.report import Report
from fadenet.report.style import figure_of, panels
from fadenet.results import to_dataset
from fadenet.scenario.writing import to_toml
from fadenet.verbs.design.document import document
from fadenet.verbs.design.estimators import Design
from fadenet.verbs.design.figures import error_shares, has_steps, step_range
from fadenet.verbs.design.tables import tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset


def _step(dataset: "Dataset") -> "Figure | None":
    return (
        figure_of(step_range(dataset, ax=panels()[0]))
        if "best_step" in dataset and has_steps(dataset)
        else None
    )


def _shares(dataset: "Dataset") -> "Figure | None":
    return figure_of(error_shares(dataset, ax=panels()[0])) if "node_share" in dataset else None


def design_report(out: Path | None) -> Report[Design]:
    def write_scenario(design: Design, path: Path) -> None:
        path.write_text(to_toml(design.improved, out or "."), encoding="utf-8")

    return Report(
        "design",
        tables=lambda design: tables(design.results, written=out is not None),
        document=lambda design: document(design.results),
        dataset=lambda design: to_dataset(design.results),
        files={"improved.toml": write_scenario},
        figures={"step": _step, "shares": _shares},
        document_name="design.json",
        dataset_name="design.nc",
    )

"""What `live` shows."""

from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.report.report import Report
from fadenet.results import Results, to_dataset
from fadenet.scenario import Scenario
from fadenet.verbs.live.delivery import write_delivery
from fadenet.verbs.live.tables import document, link_counts, tables
from fadenet.verbs.replay.figures import pages
from fadenet.verbs.replay.sheets import track_files

if TYPE_CHECKING:
    import xarray


def as_dataset(results: Results) -> "xarray.Dataset":
    ends = {key: ("link", results.coordinates[key]) for key in ("sender", "receiver")}
    return to_dataset(results).assign_coords(ends)


def _delivery(results: Results, path: Path) -> None:
    write_delivery(path, link_counts(results, *results.estimators))


def live_report(scenario: Scenario) -> Report[Results]:
    files = track_files("estimate", "deviation", "covariance") | {"delivery.csv": _delivery}
    return Report("live", tables, document, as_dataset, files, pages(scenario))

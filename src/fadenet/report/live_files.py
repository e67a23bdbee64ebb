"""What `--out` holds after `live`."""

from typing import TYPE_CHECKING

from fadenet.report.files import write_dataset
from fadenet.report.folder import OutputFolder
from fadenet.report.live import document, link_counts, write_delivery
from fadenet.report.replay_figures import PAGES
from fadenet.report.replay_files import write_tracks
from fadenet.report.strict_json import write_json
from fadenet.report.style import figure_files
from fadenet.results import Findings

if TYPE_CHECKING:
    import xarray

FILE_NAMES = [
    *("estimates.csv", "uncertainties.csv", "delivery.csv", "summary.json", "results.nc"),
    *figure_files(*PAGES),
]


def write_results(findings: Findings, dataset: "xarray.Dataset", folder: OutputFolder) -> None:
    write_tracks(findings, folder)
    write_delivery(folder / "delivery.csv", link_counts(findings, *findings.estimators))
    write_json(folder / "summary.json", document(findings))
    write_dataset(findings, dataset, PAGES, folder)

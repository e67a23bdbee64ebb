"""What `--out` holds after a replay."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from fadenet.logs.text import complex_text
from fadenet.report import replay_figures
from fadenet.report.account import account_of
from fadenet.report.files import write_dataset
from fadenet.report.folder import OutputFolder
from fadenet.report.replay import document
from fadenet.report.spreadsheet import as_text, write_csv
from fadenet.report.strict_json import write_json
from fadenet.report.style import figure_files
from fadenet.results import Findings, to_dataset

_TRACKS = {"estimates.csv": "estimate", "uncertainties.csv": "deviation", "spread.csv": "spread"}
FILE_NAMES = [
    *_TRACKS,
    *("scores.csv", "summary.json", "results.nc"),
    *figure_files(*replay_figures.PAGES),
]


def _components(track: np.ndarray) -> pl.LazyFrame:
    """A row for each time and node. Polars reads them where they lie."""
    size, part = track.shape[2], pl.col("parts").arr.get
    parts = np.ascontiguousarray(track).reshape(-1, size).view(float)
    columns = {
        f"x{k}": complex_text(part(2 * k), part(2 * k + 1)) if np.iscomplexobj(track) else part(k)
        for k in range(size)
    }
    return pl.LazyFrame({"parts": parts}).select(**columns)


def _write_track(path: Path, findings: Findings, tracks: dict[str, np.ndarray]) -> None:
    """Each estimator's array over time, node and component, as rows with every digit.

    It is one query, which never waits for the interpreter while that draws the figures.
    """
    rows = pl.LazyFrame({"estimator": list(map(as_text, tracks))})
    nodes = [str(as_text(name)) for name in findings.coordinates["node"]]
    for labels in ({"time": findings.coordinates["time"]}, {"node": nodes}):
        rows = rows.join(pl.LazyFrame(labels), how="cross", maintain_order="left_right")
    rows = pl.concat([rows, pl.concat(map(_components, tracks.values()))], how="horizontal")
    dates = account_of(findings)["packed_dates"] or "%Y-%m-%dT%H:%M:%S%.f"
    rows.sink_csv(path, datetime_format=dates)


def write_tracks(findings: Findings, folder: OutputFolder) -> None:
    for file, key in _TRACKS.items():
        if tracks := {name: x[key].values for name, x in findings.estimators.items() if key in x}:
            _write_track(folder / file, findings, tracks)


def _write_scores(findings: Findings, path: Path) -> None:
    first = next(iter(findings.estimators.values()))
    keys = [key for key, quantity in first.items() if quantity.dimensions == ("node",)]
    rows = (
        (name, node, *(found[key].values[k].item() for key in keys))
        for name, found in findings.estimators.items()
        for k, node in enumerate(findings.coordinates["node"])
    )
    write_csv(path, ["estimator", "node", *keys], rows)


def _write_sheets(findings: Findings, folder: OutputFolder) -> None:
    write_tracks(findings, folder)
    _write_scores(findings, folder / "scores.csv")


def write_results(findings: Findings, folder: OutputFolder) -> None:
    with ThreadPoolExecutor(1) as pool:  # long sheets take as long as all the rest
        sheets = pool.submit(_write_sheets, findings, folder)
        write_json(folder / "summary.json", document(findings))
        write_dataset(findings, to_dataset(findings), replay_figures.PAGES, folder)
        sheets.result()

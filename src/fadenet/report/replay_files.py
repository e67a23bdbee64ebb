"""What `--out` holds after a replay."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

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
_ROWS_A_WRITE = 1 << 17  # few enough that each write reuses the memory of the last
FILE_NAMES = [
    *_TRACKS,
    *("scores.csv", "summary.json", "results.nc"),
    *figure_files(*replay_figures.PAGES),
]


def _numbers(values: np.ndarray) -> Any:
    if not np.iscomplexobj(values):
        return pl.Series(values)
    sign = pl.Series(["+", "-"]).gather((values.imag < 0).astype(int))
    real, imaginary = (pl.Series(part).cast(pl.String) for part in (values.real, abs(values.imag)))
    return real + sign + imaginary + "j"


def _write_track(path: Path, findings: Findings, tracks: dict[str, np.ndarray]) -> None:
    """Each estimator's array over time, node and component, as rows with every digit."""
    times, nodes = findings.coordinates["time"], findings.coordinates["node"]
    dates = account_of(findings)["packed_dates"] or "%Y-%m-%dT%H:%M:%S%.f"
    names = pl.Series([str(as_text(name)) for name in nodes])
    steps = max(1, _ROWS_A_WRITE // len(nodes))
    with path.open("wb") as file:
        for estimator, track in tracks.items():
            for start in range(0, len(times), steps):
                block = track[start : start + steps]
                columns = {
                    "time": np.repeat(times[start : start + steps], len(nodes)),
                    "node": names.gather(np.tile(np.arange(len(nodes)), len(block))),
                } | {f"x{k}": _numbers(block[..., k].ravel()) for k in range(block.shape[2])}
                frame = pl.DataFrame(columns).select(
                    pl.lit(as_text(estimator)).alias("estimator"), pl.all()
                )
                frame.write_csv(file, include_header=not file.tell(), datetime_format=dates)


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

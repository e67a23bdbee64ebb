"""A replay's estimates and scores as CSV files."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from fadenet.logs.text import complex_text
from fadenet.report.read_report import read_report_of
from fadenet.report.spreadsheet import as_text, write_csv
from fadenet.results import Results

_TRACKS = {"estimate": "estimates.csv", "deviation": "uncertainties.csv", "spread": "spread.csv"}


def _components(track: np.ndarray) -> pl.LazyFrame:
    """A row for each time and node. Polars reads them where they lie."""
    size, part = track.shape[2], pl.col("parts").arr.get
    parts = np.ascontiguousarray(track).reshape(-1, size).view(float)
    columns = {
        f"x{k}": complex_text(part(2 * k), part(2 * k + 1)) if np.iscomplexobj(track) else part(k)
        for k in range(size)
    }
    return pl.LazyFrame({"parts": parts}).select(**columns)


def _write_track(key: str, results: Results, path: Path) -> None:
    """Each estimator's array over time, node and component, as rows with every digit.

    It is one query, which never waits for the interpreter while that draws the figures.
    """
    tracks = {name: x[key].values for name, x in results.estimators.items() if key in x}
    if not tracks:
        return
    rows = pl.LazyFrame({"estimator": list(map(as_text, tracks))})
    nodes = [str(as_text(name)) for name in results.coordinates["node"]]
    for labels in ({"time": results.coordinates["time"]}, {"node": nodes}):
        rows = rows.join(pl.LazyFrame(labels), how="cross", maintain_order="left_right")
    rows = pl.concat([rows, pl.concat(map(_components, tracks.values()))], how="horizontal")
    dates = read_report_of(results)["packed_dates"] or "%Y-%m-%dT%H:%M:%S%.f"
    rows.sink_csv(path, datetime_format=dates)


def track_files(*keys: str) -> dict[str, Callable[[Results, Path], None]]:
    """By file name, what writes each of these quantities."""
    return {_TRACKS[key]: functools.partial(_write_track, key) for key in keys}


def write_scores(results: Results, path: Path) -> None:
    first = next(iter(results.estimators.values()))
    keys = [key for key, quantity in first.items() if quantity.dimensions == ("node",)]
    rows = (
        (name, node, *(found[key].values[k].item() for key in keys))
        for name, found in results.estimators.items()
        for k, node in enumerate(results.coordinates["node"])
    )
    write_csv(path, ["estimator", "node", *keys], rows)

"""A replay's estimates and scores as CSV files."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from fadenet.logs.geodesy import to_degrees
from fadenet.logs.text import complex_text
from fadenet.report.read_report import read_report_of
from fadenet.report.spreadsheet import as_text, write_csv
from fadenet.results import Results

DATES = "%Y-%m-%dT%H:%M:%S%.f"
_TRACKS = {
    "estimate": "estimates.csv",
    "deviation": "uncertainties.csv",
    "spread": "spread.csv",
    "covariance": "covariances.csv",
}


def _components(track: np.ndarray, origin: tuple[float, ...] | None) -> pl.LazyFrame:
    """A row for each time and node. Polars reads them where they lie."""
    size, part = track.shape[2], pl.col("parts").arr.get
    parts = np.ascontiguousarray(track).reshape(track.shape[0] * track.shape[1], -1).view(float)
    if track.ndim == 4:
        columns = {f"x{i}_x{j}": part(i * size + j) for i in range(size) for j in range(i, size)}
    elif np.iscomplexobj(track):
        columns = {f"x{k}": complex_text(part(2 * k), part(2 * k + 1)) for k in range(size)}
    else:
        columns = {f"x{k}": part(k) for k in range(size)}
    if origin and size > 1:
        latitude, longitude = (
            pl.lit(pl.Series(x)) for x in to_degrees(parts[:, 0], parts[:, 1], origin)
        )
        columns |= {"latitude": latitude, "longitude": longitude}
    return pl.LazyFrame({"parts": parts}).select(**columns)


def _rows(key: str, tag: str, results: Results) -> pl.LazyFrame | None:
    tracks = {name: x[key].values for name, x in results.estimators.items() if key in x}
    if not tracks:
        return None
    rows = pl.LazyFrame({"estimator": list(map(as_text, tracks))})
    rows = rows.with_columns(track=pl.lit(as_text(tag))) if tag else rows
    nodes = [str(as_text(name)) for name in results.coordinates["node"]]
    for labels in ({"time": results.coordinates["time"]}, {"node": nodes}):
        rows = rows.join(pl.LazyFrame(labels), how="cross", maintain_order="left_right")
    data = results.scenario.data
    origin = data.origin if data and key == "estimate" else None
    return pl.concat(
        [rows, pl.concat(_components(x, origin) for x in tracks.values())], how="horizontal"
    )


def _write_track(key: str, found: Results | Mapping[str, Results], path: Path) -> None:
    """Each estimator's array over time, node and component, as rows with every digit.

    It is one query, which never waits for the interpreter while that draws the figures.
    """
    tracks = {"": found} if isinstance(found, Results) else found
    if parts := [
        x for tag, results in tracks.items() if (x := _rows(key, tag, results)) is not None
    ]:
        dates = read_report_of(next(iter(tracks.values())))["packed_dates"] or DATES
        pl.concat(parts, how="vertical_relaxed").sink_csv(path, datetime_format=dates)


def track_files(*keys: str) -> dict[str, Callable[[Results | Mapping[str, Results], Path], None]]:
    """By file name, what writes each of these quantities, of one track or of each tag's."""
    return {_TRACKS[key]: functools.partial(_write_track, key) for key in keys}


def write_scores(replay: Mapping[str, Results], path: Path) -> None:
    first = next(iter(next(iter(replay.values())).estimators.values()))
    keys = [key for key, quantity in first.items() if quantity.dimensions == ("node",)]
    rows = (
        (name, *([tag] if tag else []), node, *(found[key].values[k].item() for key in keys))
        for tag, results in replay.items()
        for name, found in results.estimators.items()
        for k, node in enumerate(results.coordinates["node"])
    )
    write_csv(path, ["estimator", *([] if "" in replay else ["track"]), "node", *keys], rows)

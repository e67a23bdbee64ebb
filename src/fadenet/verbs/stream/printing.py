"""A gateway's estimates as JSON Lines."""

from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from fadenet.logs.geodesy import to_degrees
from fadenet.logs.log import Times
from fadenet.report.strict_json import plain
from fadenet.scenario import Scenario
from fadenet.verbs.replay.sheets import DATES


class Printer:
    """A line for each time and node, or one for each time if the estimator is centralized."""

    def __init__(self, scenario: Scenario, estimator: str) -> None:
        central, data = scenario.estimators[estimator].has_pattern("centre"), scenario.data
        self._names = [None] if central else list(scenario.network.graph().nodes.names)
        self._origin = data.origin if data else None

    def lines(
        self,
        track: str,
        times: Times,
        estimates: list[np.ndarray],
        covariances: list[Any],
        packed: str,
    ) -> str:
        """Dates are written as in `estimates.csv`, and so as numbers if they came `packed`."""
        if not estimates:
            return ""
        count, stamps = len(self._names), pl.Series(times.stamps)
        if stamps.dtype == pl.Datetime:
            stamps = stamps.dt.to_string(packed or DATES).cast(pl.Int64 if packed else pl.String)
        means = np.array(estimates)[:, :count].reshape(len(times) * count, -1)
        columns: dict[str, list[Any]] = {
            "time": [time for time in stamps.to_list() for _ in range(count)]
        }
        if track:
            columns["track"] = [track] * len(means)
        if self._names != [None]:
            columns["node"] = self._names * len(times)
        columns["estimate"] = plain(means) if np.iscomplexobj(means) else means.tolist()
        columns["covariance"] = [None] * len(means)
        if covariances[0] is not None:
            columns["covariance"] = np.concatenate([x[:count] for x in covariances]).tolist()
        if self._origin and means.shape[1] > 1:
            degrees = to_degrees(means[:, 0], means[:, 1], self._origin)
            columns["latitude"], columns["longitude"] = (x.tolist() for x in degrees)
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return b"".join(
            to_json(row, inf_nan_mode="null", ensure_ascii=True) + b"\n" for row in rows
        ).decode()

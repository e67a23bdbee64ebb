"""Reading a log as a `[data]` table describes it."""

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs.data import Data
from fadenet.logs.log import Log
from fadenet.models import Sensor
from fadenet.network import Nodes

Sensors = Sensor | tuple[Sensor, ...]  # the one of all nodes, or each node's


def measured_angles(sensor: Sensors) -> list[tuple[int, ...]]:
    """The values of a reading that are angles: once for all nodes, or for each."""
    sensors = sensor if isinstance(sensor, tuple) else (sensor,)
    return [(0,) if x.kind == "bearing" else x.angles for x in sensors]


def require_columns(data: Data) -> None:
    if not (data.values or data.response):
        raise InputError("expected the columns: values, or response and regressors", "data")


def _note_lacking_settings(log: Log) -> None:
    """The model leaves such a reading out."""
    for name, values in log.settings.items():
        usable = values > 0 if name == "noise_variance" else np.isfinite(values)
        if count := np.sum(np.isfinite(log.values).any(axis=2) & ~usable.all(axis=2)):
            what = "noise_variance above 0" if name == "noise_variance" else name
            log.read_report.notes.append(f"{count:,} readings are not used, as they have no {what}")


def read_tracks(
    data: Data,
    nodes: Nodes,
    given: object = None,
    angles: tuple[int, ...] = (),
    sensor: Sensors = (),
) -> dict[str, Log]:
    """Each tag's log, or one under "" without `data.track`. They share one read report.

    `given` is files or data frames, by default `data.file`. `angles` are components of the state.
    """
    from fadenet.logs.companions import Companion, series_of
    from fadenet.logs.layouts import check_clock, mask_values, read_rows
    from fadenet.logs.steps import arrange

    require_columns(data)
    if given is None or (isinstance(given, list | tuple) and not given):
        if not data.file:
            raise InputError("this key is required when no log is given", "data.file")
        given = data.file
    logs, silences = {}, []
    for track, rows in read_rows(given, data, nodes).by_track().items():
        check_clock(rows, data)
        mask_values(rows, data)
        logs[track] = arrange(rows, data, nodes, measured_angles(sensor))
        silences.append(set(rows.read_report.silent_nodes))
    always = set.intersection(*silences)
    rows.read_report.silent_nodes = [x for x in rows.read_report.silent_nodes if x in always]
    del rows  # and with them the cells, before the file is read again
    for key, table in series_of(data).items():
        companion = Companion(given, data, table, nodes, key)
        for track, log in logs.items():
            companion.add_to(log, track, angles)
    for log in logs.values():
        log.settings = {name: log.settings[name] for name in data.sensor}
        _note_lacking_settings(log)
    return logs


def read_log(
    data: Data,
    nodes: Nodes,
    given: object = None,
    angles: tuple[int, ...] = (),
    sensor: Sensors = (),
) -> Log:
    """As `read_tracks`, for a log of one track."""
    return only_track(read_tracks(data, nodes, given, angles, sensor))


def only_track(logs: dict[str, Log]) -> Log:
    if len(logs) > 1:
        raise InputError(
            f"found the tags {listing(list(logs))}, but this takes one; choose it with data.where",
            "data.track",
        )
    return next(iter(logs.values()))

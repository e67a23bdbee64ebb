"""Settings of the sensor that come with each reading."""

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs.data import Data, SettingTable
from fadenet.logs.geodesy import to_local
from fadenet.network import Nodes


def raised(values: np.ndarray, power: float) -> np.ndarray:
    """A negative deviation is a code for "unknown", and must not become a variance."""
    if power == 1:
        return values
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(np.where(values < 0, np.nan, values) ** power)


def _setting(
    columns: list[np.ndarray], table: SettingTable, data: Data, nodes: Nodes, partial: bool
) -> list[np.ndarray]:
    if table.geodetic and data.origin:
        columns = to_local(columns, data.origin, partial)
    if table.position_of_node:
        if nodes.positions is None:
            raise InputError("this needs network.positions", "position_of_node")
        places = np.vstack([nodes.positions, np.full(nodes.positions.shape[1], np.nan)])
        columns = list(places[np.nan_to_num(columns[0], nan=-1).astype(int)].T)
    return [raised(column, table.power) for column in columns]


def settings_in_rows(
    columns: list[np.ndarray], data: Data, nodes: Nodes, partial: bool
) -> dict[str, list[np.ndarray]]:
    """By name, the settings that the scaled columns of `data.setting_terms` stand for."""
    found, rest = {}, iter(columns)
    for name, table in data.sensor.items():
        if table.in_row:
            with within(f"data.sensor.{name}"):
                found[name] = _setting(
                    [next(rest) for _ in table.values], table, data, nodes, partial
                )
    return found


def setting_sizes(data: Data, nodes: Nodes) -> tuple[tuple[str, int], ...]:
    """The name of each setting that a log will have, and its number of columns."""
    axes = 1 if nodes.positions is None else nodes.positions.shape[1]
    return tuple(
        (name, axes if x.position_of_node else len(x.values)) for name, x in data.sensor.items()
    )

"""Nodes' positions that a log repeats in its rows, against those that the scenario has."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, within
from fadenet.logs.data import Data
from fadenet.logs.formats import Reference, plain
from fadenet.logs.sources import find
from fadenet.logs.tables import read_table
from fadenet.network import Nodes

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows

_SAME = 1e-3  # of the network's extent, which allows for another rounding


def with_positions(data: Any, positions: Mapping[str, Any]) -> Any:
    """The `[data]` table, told where `network.positions` came from, if that is a log.

    The scenario keeps the values alone, so it could not otherwise check them against another log.
    """
    if not isinstance(data, Mapping) or "positions" in data:
        return data
    with within("data"):
        log, source = Data.parse(data), Reference.parse({"origin": data.get("origin"), **positions})
    if (
        log.wide
        or source.geodetic
        or not source.columns
        or plain(source.node) != plain(log.node or "node")
    ):
        return data
    if source.file not in log.file:
        time = log.time[0]
        tables = (read_table(x, source, {time: "text"}, []) for x in find(source.file))
        if isinstance(time, int) or not any(x.columns for some in tables for x in some):
            return data
    units = source.model_dump(include={"scale", "offset"}, exclude_defaults=True)
    return {**data, "positions": [{"column": column} | units for column in source.columns]}


def require_same_positions(rows: "Rows", data: Data, nodes: Nodes) -> None:
    known = nodes.positions
    if known is None or known.shape[1] < len(data.positions):
        raise InputError(
            f"expected {len(data.positions)} coordinates in network.positions", "data.positions"
        )
    slack = _SAME * np.ptp(known, axis=0).max() + 4 * np.spacing(abs(known).max())
    for k, term in enumerate(data.positions):
        logged = term.scale * rows.cells.numbers(f"position{k}").values[rows.places] + term.offset
        if (moved := abs(logged - known[rows.nodes, k]) > slack).any():
            row = int(moved.argmax())
            raise rows.cells.error(
                rows.places[row],
                f"column {term.column!r} puts node {rows.cells.quoted('node', rows.places[row])} "
                f"at {logged[row]:.10g}, but network.positions has {known[rows.nodes[row], k]:.10g}"
                ". Take network.positions from this log or, to keep the scenario's, "
                "give positions = [] in [data]",
            )

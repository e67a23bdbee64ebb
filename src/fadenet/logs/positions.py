"""Nodes' positions that a log repeats in its rows, against those that the scenario has."""

from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.data import Data
from fadenet.network import Nodes

if TYPE_CHECKING:
    from fadenet.logs.rows import Rows

_SAME = 1e-3  # of the network's extent, which allows for another rounding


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

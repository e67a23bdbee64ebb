"""Large products, a tile of the result at a time, so that a loaded number serves several sums."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from fadenet.engine.array import Array
from fadenet.engine.assembly import vector_registers
from fadenet.engine.flow import count
from fadenet.engine.region import Region
from fadenet.engine.storage import Index, Shape, View, indices
from fadenet.engine.trace import dtype_of

_LONGEST_SIDE = 6


def _best_tile(rows: int, columns: int, kind: str) -> tuple[int, int]:
    """The least work among the tiles whose sums, and one side's factors, fit in the registers."""
    room = vector_registers() // (2 if kind == "c" else 1)
    sides = (range(1, min(n, _LONGEST_SIDE) + 1) for n in (rows, columns))
    fitting = [(r, c) for r, c in itertools.product(*sides) if r * c + min(r, c) < room]

    def work(tile: tuple[int, int]) -> float:
        r, c = tile
        return math.ceil(rows / r) * math.ceil(columns / c) * (r * c + r + c + 4)

    return min(fitting or [(1, 1)], key=work)


def tiled(shape: Shape, kind: str, together: Callable[[list[Index]], list[object]]) -> Array:
    """An array in new memory, whose elements `together` computes, several at a call.

    A last tile that would stick out is moved back, and so repeats some of its neighbour's work.
    """
    view = View.whole(Region.allocate(math.prod(shape), dtype_of(kind)), shape)
    rows, columns = sizes = (1, *shape)[-2:]
    tile = _best_tile(rows, columns, kind)
    for batch in indices(shape[:-2]):
        for j in count(0, math.ceil(columns / tile[1])):
            for i in count(0, math.ceil(rows / tile[0])):
                top, left = (
                    np.minimum(k * side, n - side)
                    for k, side, n in zip((i, j), tile, sizes, strict=True)
                )
                places = [(*batch, top + r, left + c)[-len(shape) :] for r, c in np.ndindex(tile)]
                for place, value in zip(places, together(places), strict=True):
                    view.put(place, value)
    return Array(shape, kind, view)

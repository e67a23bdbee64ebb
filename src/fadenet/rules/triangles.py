"""Symmetric matrices as their upper triangles: half the work, and no way to lose the symmetry."""

from typing import Any

import numpy as np


def _places(size: int) -> np.ndarray:
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(places, places.T)


def pack(symmetric: Any) -> Any:
    return symmetric[np.triu_indices(len(symmetric))]


def unpack(triangle: Any) -> Any:
    return triangle[_places(int((2 * len(triangle)) ** 0.5))]

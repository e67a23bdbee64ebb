"""The quantities of many points, gathered into one array each."""

from typing import Any

import numpy as np

from fadenet.results import Quantities, Quantity


class PointArrays:
    """Arrays over (point, estimator, …), with NaN or empty text wherever a point has no value."""

    def __init__(self, points: int, estimators: list[str]) -> None:
        self.done = np.zeros(points, bool)
        self._estimators = estimators
        self._arrays: dict[str, np.ndarray] = {}
        self._notes: dict[str, tuple[str, list[str]]] = {}  # the kind of dtype, and the dimensions

    def put(self, point: int, found: dict[str, Quantities]) -> None:
        for row, estimator in enumerate(self._estimators):
            for name, (dimensions, given) in found[estimator].items():
                values = np.asarray(given)
                array = self._arrays.get(name)
                if array is None or array.shape[2:] != values.shape:
                    array = self._room(name, dimensions, values)
                if values.dtype.kind == "f":  # elsewhere it may have been a flag, or a whole 0
                    self._notes[name] = "f", list(dimensions)
                corner: Any = point, row, *map(slice, values.shape)
                array[corner] = given
        self.done[point] = True

    def _room(self, name: str, dimensions: tuple[str, ...], values: np.ndarray) -> np.ndarray:
        """The quantity's array, made or grown to hold these values."""
        old, shape = self._arrays.get(name), (len(self.done), len(self._estimators), *values.shape)
        kind = self._notes.setdefault(name, (values.dtype.kind, list(dimensions)))[0]
        if old is None:
            self._arrays[name] = (
                np.full(shape, "", object) if kind == "U" else np.full(shape, np.nan)
            )
        elif (missing := np.maximum(np.subtract(shape, old.shape), 0)).any():
            self._arrays[name] = np.pad(old, [(0, n) for n in missing], constant_values=np.nan)
        return self._arrays[name]

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As JSON and plain arrays, which `restore` takes."""
        arrays = {k: x.astype(str) if x.dtype == object else x for k, x in self._arrays.items()}
        return {name: self._notes[name] for name in arrays}, arrays | {"done": self.done}

    def restore(self, notes: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.done[:] = arrays["done"]
        for name, (kind, dimensions) in notes.items():
            self._notes[name] = kind, dimensions
            self._arrays[name] = arrays[name].astype(object) if kind == "U" else arrays[name]

    def quantities(self, axes: dict[str, Any]) -> dict[str, Quantities]:
        """By estimator, with the axes as the first dimensions. Flags with gaps become 0 and 1."""
        found: dict[str, Quantities] = {estimator: {} for estimator in self._estimators}
        shape = tuple(map(len, axes.values()))
        for name, array in self._arrays.items():
            kind, dimensions = self._notes[name]
            if kind == "U" or (kind in "bi" and not np.isnan(array).any()):
                array = array.astype({"U": str, "b": bool, "i": int}[kind])
            for row, estimator in enumerate(self._estimators):
                values = array[:, row].reshape(shape + array.shape[2:])
                found[estimator][name] = Quantity(
                    (*axes, *dimensions), values if values.ndim else values.item()
                )
        return found

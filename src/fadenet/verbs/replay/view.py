"""A replay's dataset as its figures see it, and what they share."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError
from fadenet.logs.log import counted
from fadenet.report import style
from fadenet.report.series import MOST_POINTS, line_key, mark_line
from fadenet.report.text import evenly

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

from fadenet.verbs.replay.tags import tracks_in

_LARGEST = 1e100  # beyond which Matplotlib cannot place ticks
_GAP = 10  # of the longer spacings, across which no line is drawn
REFERENCE = style.Look(color=style.INK, linestyle="--", linewidth=1.0, zorder=3)


def one_track(results: "xarray.Dataset") -> "xarray.Dataset":
    if "estimate" not in getattr(results, "data_vars", ()):
        raise InputError("expected the dataset of replay or live, over time")
    first, *others = tracks_in(results).values()
    if others:
        raise InputError('found several tracks; select one, as in results.sel(track="a")')
    return first


def with_unit(name: str, unit: str) -> str:
    return style.literal(f"{name} ({unit})" if unit else name)


def time_axis(results: "xarray.Dataset", stamps: np.ndarray) -> tuple[np.ndarray, str]:
    unit = results.attrs["time_unit"] or None
    times = counted(stamps, unit)
    if not times.epoch:
        return times.stamps, f"Time ({unit})" if unit else "Time"
    seconds, start = times.since(times.first), np.datetime64(int(times.first), "s")
    size, name = (3600, "Hours") if seconds[-1] > 3 * 3600 else (1, "Seconds")
    return seconds / size, f"{name} since {start}"


def drawable(values: np.ndarray) -> np.ndarray:
    return np.where(abs(values) < _LARGEST, values, np.nan)


def long_gaps(times: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Which times come after a long gap."""
    spacings = np.diff(times, prepend=times[0])
    return np.flatnonzero(spacings > max(_GAP * np.quantile(spacings, 0.95), least))


class View:
    """A replay, or a selection from one: as many times as can be seen, with a break in each gap."""

    def __init__(self, results: "xarray.Dataset") -> None:
        if "time" not in (results := one_track(results)).dims:
            raise InputError("expected the dataset of replay or live, over time")
        results = results.isel(time=evenly(results.sizes["time"], MOST_POINTS))
        selected = [x for x in ("estimator", "node", "component") if x not in results.dims]
        self._results = results.expand_dims(selected)
        self.names = self._results["estimator"].values
        self.components = self._results["component"].values.tolist()
        estimates = self._results["estimate"].transpose("node", ...).values
        self.pooled = not all(
            np.array_equal(x, estimates[0], equal_nan=True) for x in estimates[1:]
        )
        times, self.label = time_axis(results, results["time"].values)
        self._gaps = long_gaps(times)
        self.times = np.insert(times, self._gaps, times[self._gaps])

    def _broken(self, array: "xarray.DataArray") -> np.ndarray:
        """By estimator, time and node."""
        values = array.transpose("estimator", "time", ...).values
        return np.insert(drawable(values.reshape(*values.shape[:2], -1)), self._gaps, np.nan, 1)

    def errors(self) -> np.ndarray:
        return self._broken(self._results["error"])

    def estimates(self, component: int) -> np.ndarray:
        return self._broken(self._results["estimate"].sel(component=component))

    def name_of(self, component: int) -> str:
        labels = json.loads(self._results.attrs.get("components", "[]"))  # which older results lack
        return with_unit(*labels[component]) if labels else f"x{component}"

    def deviations(self, component: int) -> np.ndarray | None:
        if "deviation" not in self._results:
            return None
        return self._broken(self._results["deviation"].sel(component=component))

    def plane_covariances(self) -> np.ndarray | None:
        """Of the first two components, by estimator and time, as means over the nodes."""
        if "covariance" not in self._results or "other_component" not in self._results.dims:
            return None
        plane = self.components[:2]
        block = self._results["covariance"].sel(component=plane, other_component=plane).mean("node")
        return self._broken(block).reshape(len(self.names), -1, 2, 2)

    def truth(self, component: int) -> np.ndarray | None:
        """As the mean over the nodes, if each has its own."""
        if "truth" not in self._results or component not in self._results["true_component"]:
            return None
        return self._broken(self._results["truth"].sel(true_component=component))[0].mean(axis=1)


def draw_line(ax: "Axes", x: np.ndarray, y: np.ndarray, index: int, count: int) -> None:
    """Earlier lines are wider, so that an equal one does not hide them."""
    width = 0.8 + 0.7 * (count - 1 - index) / count
    drawn = np.pad(np.isfinite(y), 1)
    lone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]  # a line does not show these
    dots = style.Look(marker=".", markevery=lone.tolist()) if lone.any() else style.Look()
    ax.plot(x, y, color=style.colour(index), linewidth=width, **dots)
    mark_line(ax, x, y, index, count)


def estimator_legend(ax: "Axes", names: np.ndarray, others: dict[str, Any]) -> None:
    entries = [(line_key(k, len(names)), style.label(name, None)) for k, name in enumerate(names)]
    style.legend(ax, entries + [(key, label) for label, key in others.items()])

"""A replay's figures: tracks in the plane, and errors and components over time."""

import functools
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.logs.log import counted
from fadenet.network import Network
from fadenet.report import style
from fadenet.report.report import Draw
from fadenet.report.series import MOST_POINTS, line_key, mark_line
from fadenet.report.text import evenly
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_PANELS, _TALLEST = 6, 4.8
_LARGEST = 1e100  # beyond which Matplotlib cannot place ticks
_GAP = 10  # of the longer spacings, across which no line is drawn
_WIDEST_RANGE = 20  # of the largest error over a usual one, on a linear axis
_REFERENCE = style.Look(color=style.INK, linestyle="--", linewidth=1.0, zorder=3)
_PARTS = {"real": "Re ", "imag": "Im "}
_CURVE = "network_prediction_rmse_curve"


def _time_axis(results: "xarray.Dataset", stamps: np.ndarray) -> tuple[np.ndarray, str]:
    unit = results.attrs["time_unit"] or None
    times = counted(stamps, unit)
    if not times.epoch:
        return times.stamps, f"Time ({unit})" if unit else "Time"
    seconds, start = times.since(times.first), np.datetime64(int(times.first), "s")
    size, name = (3600, "Hours") if seconds[-1] > 3 * 3600 else (1, "Seconds")
    return seconds / size, f"{name} since {start}"


def _drawable(values: np.ndarray) -> np.ndarray:
    return np.where(abs(values) < _LARGEST, values, np.nan)


def _gaps(times: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Which times come after a long gap."""
    spacings = np.diff(times, prepend=times[0])
    return np.flatnonzero(spacings > max(_GAP * np.quantile(spacings, 0.95), least))


class _View:
    """A replay, or a selection from one: as many times as can be seen, with a break in each gap."""

    def __init__(self, results: "xarray.Dataset") -> None:
        if "estimate" not in getattr(results, "data_vars", ()) or "time" not in results.dims:
            raise InputError("expected the dataset of replay or live, over time")
        results = results.isel(time=evenly(results.sizes["time"], MOST_POINTS))
        selected = [x for x in ("estimator", "node", "component") if x not in results.dims]
        self._results = results.expand_dims(selected)
        self.names = self._results["estimator"].values
        self.components = self._results["component"].values.tolist()
        self.pooled = self._results.sizes["node"] > 1
        times, self.label = _time_axis(results, results["time"].values)
        self._gaps = _gaps(times)
        self.times = np.insert(times, self._gaps, times[self._gaps])

    def _broken(self, array: "xarray.DataArray") -> np.ndarray:
        """By estimator, time and node."""
        values = array.transpose("estimator", "time", ...).values
        return np.insert(_drawable(values.reshape(*values.shape[:2], -1)), self._gaps, np.nan, 1)

    def errors(self) -> np.ndarray:
        return self._broken(self._results["error"])

    def estimates(self, component: int) -> np.ndarray:
        return self._broken(self._results["estimate"].sel(component=component))

    def truth(self, component: int) -> np.ndarray | None:
        if "truth" not in self._results or component not in self._results["true_component"]:
            return None
        return self._broken(self._results["truth"].sel(true_component=component))[0, :, 0]


def _line(ax: "Axes", x: np.ndarray, y: np.ndarray, index: int, count: int) -> None:
    """Earlier lines are wider, so that an equal one does not hide them."""
    width = 0.8 + 0.7 * (count - 1 - index) / count
    drawn = np.pad(np.isfinite(y), 1)
    lone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]  # a line does not show these
    dots = style.Look(marker=".", markevery=lone.tolist()) if lone.any() else style.Look()
    ax.plot(x, y, color=style.colour(index), linewidth=width, **dots)
    mark_line(ax, x, y, index, count)


def _legend(ax: "Axes", names: np.ndarray, others: dict[str, Any]) -> None:
    entries = [(line_key(k, len(names)), style.literal(name)) for k, name in enumerate(names)]
    style.legend(ax, entries + [(key, label) for label, key in others.items()])


def _over_nodes(ax: "Axes", view: _View, values: np.ndarray) -> dict[str, Any]:
    """For each estimator, the mean over the nodes in a band of their range. It gives that key."""
    from matplotlib.patches import Patch

    band = style.Look(alpha=0.15, linewidth=0)
    for k, own in enumerate(values):
        ax.fill_between(view.times, own.min(1), own.max(1), color=style.colour(k), **band)
        _line(ax, view.times, own.mean(1), k, len(values))
    return {"range of the nodes": Patch(color=style.INK, **band)} if view.pooled else {}


def _scale_errors(ax: "Axes", lines: np.ndarray) -> None:
    """Logarithmic if the worst would flatten the best."""
    from matplotlib.ticker import NullFormatter

    known = [line[line > 0] for line in lines if (line > 0).any()]
    if known and max(map(np.max, known)) > _WIDEST_RANGE * min(map(np.median, known)):
        ax.set_yscale("log")
        ax.set_ylim(bottom=min(np.quantile(line, 0.02) for line in known) / 2)
        ax.yaxis.set_minor_formatter(NullFormatter())


def replay_component(
    results: "xarray.Dataset",
    component: int = 0,
    part: str = "real",
    *,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """One component of the estimates over time, or its "imag" part, with any truth."""
    view = _View(results)
    require_choice(component, view.components, "component")
    require_choice(part, _PARTS, "part")
    estimates = view.estimates(component)
    ax = style.axes(ax, view.label, f"{_PARTS[part] * np.iscomplexobj(estimates)}x{component}")
    others = _over_nodes(ax, view, getattr(estimates, part))
    if (truth := view.truth(component)) is not None:
        ax.plot(view.times, getattr(truth, part), **_REFERENCE)
    if legend:
        _legend(
            ax,
            view.names,
            {"truth": style.key(**_REFERENCE)} | others if "truth" in results else others,
        )
    return ax


def replay_errors(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The distance to the truth over time: its mean over the nodes, and its range."""
    view = _View(results)
    if "error" not in results:
        raise InputError("the results hold no error; replay them with [data.truth]")
    ax, errors = style.axes(ax, view.label, "Distance to the truth"), view.errors()
    _legend(ax, view.names, _over_nodes(ax, view, errors))
    _scale_errors(ax, errors.mean(axis=2))
    return ax


def replay_predictions(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The network's one-step error over time, relative to repeating the last value if it can."""
    if _CURVE not in getattr(results, "data_vars", ()):
        raise InputError("expected the dataset of replay")
    times, label = _time_axis(results, results["stretch"].values)
    ax, others = style.axes(ax, label, "One-step error (RMS)"), {}
    lines = _drawable(np.atleast_2d(results[_CURVE]))
    if (repeating := results.get("network_persistence_rmse_curve")) is not None:
        with np.errstate(all="ignore"):  # both follow the signal, which would hide their difference
            lines = _drawable(lines / np.atleast_2d(repeating))
        ax.axhline(1, **_REFERENCE)
        ax.set_ylabel("One-step error over that of repeating last")
        others["repeating last"] = style.key(**_REFERENCE)
    starts = results["stretch"].values.astype(float)
    steps = np.atleast_1d(results.coords.get("time", starts)).astype(float)
    # A gap that is shorter than a usual stretch is lost in the pooling.
    gaps = _gaps(steps, np.median(np.diff(starts, prepend=starts[0])))
    breaks = np.setdiff1d(np.searchsorted(starts, steps[gaps]), len(starts))
    times, lines = np.insert(times, breaks, times[breaks]), np.insert(lines, breaks, np.nan, 1)
    for k, line in enumerate(lines):
        _line(ax, times, line, k, len(lines))
    _legend(ax, np.atleast_1d(results["estimator"]), others)
    _scale_errors(ax, lines)
    return ax


def _mark_start(ax: "Axes", path: np.ndarray) -> "Line2D":
    """A dot, and further on an arrowhead. It gives the dot's key."""
    path = path[np.isfinite(path).all(axis=1)]
    look = style.Look(marker="o", color=style.INK, linestyle="", markersize=5)
    ax.plot(*path[:1].T, zorder=6, **look)
    if len(path) > 1:
        behind, ahead = path[len(path) // 8], path[len(path) // 8 + 1 + len(path) // 100]
        head = style.Look(arrowstyle="-|>", color=style.INK, linewidth=0, mutation_scale=14)
        ax.annotate("", ahead, behind, arrowprops=head, zorder=6)
    return style.key(**look)


def _leave_out_leaps(ax: "Axes", scene: list[np.ndarray], tracks: np.ndarray) -> None:
    """Fit the view to the scene and the bulk of the tracks, with as much again around them."""
    points = tracks.reshape(-1, 2)
    if len(points := points[np.isfinite(points).all(axis=1)]):
        scene = scene or [np.quantile(points, [0.05, 0.95], axis=0)]
        known = np.vstack([*scene, np.median(points, axis=0)])
        low, high = np.nanmin(known, axis=0), np.nanmax(known, axis=0)
        reach = 0.5 * (high - low).max() or np.inf
        ax.dataLim.set_points(ax.dataLim.get_points().clip(low - reach, high + reach))


def replay_tracks(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The first two components in the plane, as the mean over the nodes, with any truth."""
    view = _View(results)
    if len(view.components) < 2:
        raise InputError("found one component; tracks need two, and replay_component draws one")
    plane = view.components[:2]
    ax, others, scene = style.axes(ax, *(f"x{k}" for k in plane)), {}, []
    tracks = np.stack([view.estimates(k).real.mean(axis=2) for k in plane], axis=-1)
    for k, track in enumerate(tracks):
        _line(ax, track[:, 0], track[:, 1], k, len(tracks))
    x, y = map(view.truth, plane)
    if x is not None and y is not None:
        scene.append(np.column_stack([x, y]).real)
        ax.plot(*scene[0].T, **_REFERENCE)
        others["truth"] = style.key(**_REFERENCE)
    others["start"] = _mark_start(ax, scene[0] if scene else tracks[0])
    nodes = Network.parse(json.loads(results.attrs["scenario"])["network"]).graph().nodes
    if nodes.positions is not None and nodes.positions.shape[1] > 1:
        look = style.Look(marker="^", color=style.GREY, linestyle="")
        ax.plot(*nodes.positions[:, :2].T, markersize=4, zorder=4, **look)
        ax.set_aspect("equal", "datalim")
        others["nodes"] = style.key(**look)
        scene += [nodes.positions[:, :2]] * bool(scene)
    _leave_out_leaps(ax, scene, tracks)
    if view.pooled:
        ax.set_xlabel(f"{ax.get_xlabel()} (each line is a mean over the nodes)")
    _legend(ax, view.names, others)
    return ax


def _components_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    parts = _PARTS if np.iscomplexobj(results["estimate"].values) else ["real"]
    shown = [(k, part) for k in range(results.sizes["component"]) for part in parts][:_MOST_PANELS]
    stacked = style.panels(len(shown), min(1.5 + 1.3 * len(shown), _TALLEST))
    for ax, (k, part) in zip(stacked, shown, strict=True):
        replay_component(results, k, part, legend=ax is stacked[0], ax=ax).label_outer()
    stacked[0].figure.align_labels()
    return stacked[0].figure


def _errors_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    return "error" in results and replay_errors(results, ax=style.panels()[0]).figure


def _predictions_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    """Where it is the score."""
    wanted = _CURVE in results and "error" not in results
    return wanted and replay_predictions(results, ax=style.panels()[0]).figure


def _tracks_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    planar = "tracks" in scenario.model.figures and results.sizes["component"] > 1
    return planar and replay_tracks(results, ax=style.panels(height=4.6)[0]).figure


def pages(scenario: Scenario) -> dict[str, Draw]:
    """By file name, what draws each figure of `--out`."""
    drawers = {
        "components": _components_page,
        "errors": _errors_page,
        "predictions": _predictions_page,
        "tracks": _tracks_page,
    }
    return {name: functools.partial(draw, scenario) for name, draw in drawers.items()}

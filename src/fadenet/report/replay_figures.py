"""A replay's figures: tracks in the plane, errors over time, and each component over time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.logs.log import counted
from fadenet.report import style
from fadenet.scenario import Scenario

_MOST_POINTS, _MOST_PANELS = 2000, 6
_LARGEST = 1e100  # beyond which Matplotlib cannot place ticks
_TRUTH: dict[str, Any] = {"color": style.INK, "linestyle": "--", "linewidth": 1.0, "zorder": 3}


def _thinned(results: Any) -> Any:
    count = results.sizes["time"]
    return results.isel(time=np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int))


def _drawable(values: Any) -> np.ndarray:
    return np.where(abs(np.asarray(values)) < _LARGEST, values, np.nan)


def _time_axis(results: Any) -> tuple[np.ndarray, str]:
    unit = results.attrs["time_unit"] or None
    times = counted(results["time"].values, unit)
    if not times.epoch:
        return times.stamps, f"Time ({unit})" if unit else "Time"
    seconds, start = times.since(times.first), np.datetime64(int(times.first), "s")
    size, name = (3600, "Hours") if seconds[-1] > 3 * 3600 else (1, "Seconds")
    return seconds / size, f"{name} since {start}"


def _legend(ax: Any, results: Any, truth: bool) -> None:
    names = results["estimator"].values
    entries = [(style.key(color=style.colour(k)), style.literal(x)) for k, x in enumerate(names)]
    style.legend(ax, entries + [(style.key(**_TRUTH), "truth")] * truth)


def _truth(results: Any, component: int) -> np.ndarray | None:
    if "truth" not in results or component not in results["true_component"].values:
        return None
    return np.asarray(results["truth"].sel(true_component=component)[0])


def _over_nodes(ax: Any, x: np.ndarray, values: Any) -> None:
    """For each estimator, the mean over the nodes, in a band from the least to the greatest."""
    for k, own in enumerate(_drawable(values)):
        ax.fill_between(x, own.min(1), own.max(1), color=style.colour(k), alpha=0.15, linewidth=0)
        ax.plot(x, own.mean(1), color=style.colour(k), linewidth=1.0, marker="." * (len(x) == 1))


def components(results: Any) -> Any:
    """The first components over time: coefficients, or the state."""
    results = _thinned(results)
    (x, label), estimates = _time_axis(results), results["estimate"].values
    parts = [("Re ", np.real), ("Im ", np.imag)] if np.iscomplexobj(estimates) else [("", np.real)]
    shown = [(k, *part) for k in range(estimates.shape[-1]) for part in parts][:_MOST_PANELS]
    stacked = style.panels(len(shown), 0.9 + 1.3 * len(shown))
    for ax, (k, prefix, part) in zip(stacked, shown, strict=True):
        style.axes(ax, label, f"{prefix}x{k}").label_outer()
        _over_nodes(ax, x, part(estimates[..., k]))
        if (truth := _truth(results, k)) is not None:
            ax.plot(x, part(truth), **_TRUTH)
    _legend(stacked[0], results, "truth" in results)
    stacked[0].figure.align_labels()
    return stacked[0].figure


def errors(results: Any, ax: Any = None) -> Any:
    """The distance to the truth over time."""
    results = _thinned(results)
    x, label = _time_axis(results)
    ax = style.axes(ax, label, "Error: mean and range over the nodes")
    _over_nodes(ax, x, results["error"].values)
    ax.set_ylim(bottom=0)
    _legend(ax, results, False)
    return ax


def tracks(scenario: Scenario, results: Any, ax: Any = None) -> Any:
    """The first two components in the plane, as the mean over the nodes, which are triangles."""
    results, ax = _thinned(results), style.axes(ax, "x0", "x1")
    for k, estimates in enumerate(_drawable(results["estimate"].values[..., :2])):
        ax.plot(*estimates.mean(axis=1).T, color=style.colour(k), linewidth=1.0)
    truth = [_truth(results, k) for k in (0, 1)]
    if known := all(part is not None for part in truth):
        ax.plot(*truth, **_TRUTH)
    nodes = scenario.network.graph().nodes
    if nodes.positions is not None and nodes.positions.shape[1] > 1:
        ax.plot(*nodes.positions[:, :2].T, "^", color=style.GREY, markersize=4, zorder=4)
        ax.set_aspect("equal", "datalim")
    _legend(ax, results, known)
    return ax


def _errors_page(scenario: Scenario, results: Any) -> Any:
    return "error" in results and errors(results, style.panels()[0]).figure


def _tracks_page(scenario: Scenario, results: Any) -> Any:
    planar = scenario.model.bayesian and results.sizes["component"] > 1
    return planar and tracks(scenario, results, style.panels(height=4.6)[0]).figure


# By file name, what draws each figure. It gives none if the results hold nothing for it.
PAGES: dict[str, Callable[[Scenario, Any], Any]] = {
    "components": lambda scenario, results: components(results),
    "errors": _errors_page,
    "tracks": _tracks_page,
}

"""A replay's figures: errors and components over time, and the pages of `--out`."""

import functools
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.logs.log import counted
from fadenet.report import style
from fadenet.report.report import Draw
from fadenet.scenario import Scenario

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

from fadenet.verbs.replay.plane import replay_tracks
from fadenet.verbs.replay.tags import tracks_in
from fadenet.verbs.replay.view import (
    REFERENCE,
    View,
    draw_line,
    drawable,
    estimator_legend,
    long_gaps,
    time_axis,
    with_unit,
)

_MOST_PANELS, _TALLEST = 6, 4.8
_WIDEST_RANGE = 20  # of the largest error over a usual one, on a linear axis
_PARTS = {"real": "Re ", "imag": "Im "}
_CURVES = {
    "network_prediction_rmse_curve": "One-step error (RMS)",
    "network_prediction_loss_curve": "One-step loss",
}
_BAND = style.Look(alpha=0.15, linewidth=0)


def _over_nodes(
    ax: "Axes", view: View, values: np.ndarray, deviations: np.ndarray | None = None
) -> dict[str, object]:
    """For each estimator, the mean over the nodes in a band. It gives the band's key.

    The band spans the nodes' values, each with two of its `deviations` either way.
    """
    from matplotlib.patches import Patch

    reach = 0 * values if deviations is None else 2 * deviations
    for k, own in enumerate(values):
        low, high = (own - reach[k]).min(1), (own + reach[k]).max(1)
        ax.fill_between(view.times, low, high, color=style.colour(k), **_BAND)
        draw_line(ax, view.times, own.mean(1), k, len(values))
    if deviations is None:
        return {"range of the nodes": Patch(color=style.INK, **_BAND)} if view.pooled else {}
    if np.isfinite(values + reach).any():  # a wide prior's band must not flatten the rest
        usual = np.nanmedian(reach)
        ax.dataLim.intervaly = np.nanmin(values) - 1.5 * usual, np.nanmax(values) + 1.5 * usual
    label = "the nodes' ± 2σ" if view.pooled else "± 2σ"
    return {label: Patch(color=style.INK, **_BAND)}


def _scale_errors(ax: "Axes", lines: np.ndarray) -> None:
    """Logarithmic if the worst would flatten the best."""
    from matplotlib.ticker import NullFormatter

    known = [line[line > 0] for line in lines if (line > 0).any()]
    if (
        known
        and not (lines < 0).any()
        and max(map(np.max, known)) > _WIDEST_RANGE * min(map(np.median, known))
    ):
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
    view = View(results)
    require_choice(component, view.components, "component")
    require_choice(part, _PARTS, "part")
    estimates = view.estimates(component)
    ax = style.axes(
        ax,
        view.label,
        (_PARTS[part] if np.iscomplexobj(estimates) else "") + view.name_of(component),
    )
    others = _over_nodes(ax, view, getattr(estimates, part), view.deviations(component))
    if (truth := view.truth(component)) is not None:
        ax.plot(view.times, getattr(truth, part), **REFERENCE)
    if legend:
        estimator_legend(
            ax,
            view.names,
            {"truth": style.key(**REFERENCE)} | others if "truth" in results else others,
        )
    return ax


def _distance(results: "xarray.Dataset") -> str:
    """The label of the errors' axis, if there are errors."""
    if "error" not in getattr(results, "data_vars", ()):
        raise InputError("the results hold no error; replay them with [data.truth]")
    return with_unit("Distance to the truth", results.attrs.get("length_unit", ""))


def replay_distribution(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The share of the scored errors that are at most each size, over all nodes and tracks."""
    label, names, pooled = _distance(results), np.atleast_1d(results["estimator"]), []
    settle = json.loads(results.attrs["scenario"]).get("data", {}).get("settle", 0.0)
    for track in tracks_in(results).values():
        times = counted(np.atleast_1d(track["time"]), results.attrs["time_unit"] or None)
        errors = track["error"].transpose("estimator", "time", ..., missing_dims="ignore").values
        scored = times.since(times.first) >= settle
        pooled.append(errors.reshape(len(names), len(times), -1)[:, scored].reshape(len(names), -1))
    ax, shares = style.axes(ax, label, "Share of the errors"), np.linspace(0, 1, 401)
    curves = {
        k: np.quantile(known, shares)
        for k, x in enumerate(np.hstack(pooled))
        if len(known := x[np.isfinite(x)])
    }
    for k, curve in curves.items():
        draw_line(ax, drawable(curve), shares, k, len(names))
    ax.set_yticks([0, 0.25, 0.5, 0.75, 0.95])
    widest = max((np.interp(0.95, shares, x) for x in curves.values()), default=0.0)
    ax.set(ylim=(0, 1), xlim=(0, min(1.3 * widest, 1e100) or 1))
    estimator_legend(ax, names, {})
    return ax


def replay_errors(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The distance to the truth over time: its mean over the nodes, and its range."""
    view = View(results)
    ax, errors = style.axes(ax, view.label, _distance(results)), view.errors()
    estimator_legend(ax, view.names, _over_nodes(ax, view, errors))
    _scale_errors(ax, errors.mean(axis=2))
    return ax


def replay_predictions(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The network's one-step error over time, relative to repeating the last value if it can."""
    if not (curve := next((x for x in _CURVES if x in getattr(results, "data_vars", ())), None)):
        raise InputError("expected the dataset of replay, on a model with a forecast or a loss")
    times, label = time_axis(results, results["stretch"].values)
    ax, others = style.axes(ax, label, _CURVES[curve]), {}
    lines = drawable(np.atleast_2d(results[curve]))
    if (repeating := results.get("network_persistence_rmse_curve")) is not None:
        with np.errstate(all="ignore"):  # both follow the signal, which would hide their difference
            lines = drawable(lines / np.atleast_2d(repeating))
        ax.axhline(1, **REFERENCE)
        ax.set_ylabel("One-step error over that of repeating last")
        others["repeating last"] = style.key(**REFERENCE)
    starts = results["stretch"].values.astype(float)
    steps = np.atleast_1d(results.coords.get("time", starts)).astype(float)
    # A gap that is shorter than a usual stretch is lost in the pooling.
    gaps = long_gaps(steps, np.median(np.diff(starts, prepend=starts[0])))
    breaks = np.setdiff1d(np.searchsorted(starts, steps[gaps]), len(starts))
    times, lines = np.insert(times, breaks, times[breaks]), np.insert(lines, breaks, np.nan, 1)
    for k, line in enumerate(lines):
        draw_line(ax, times, line, k, len(lines))
    estimator_legend(ax, np.atleast_1d(results["estimator"]), others)
    _scale_errors(ax, lines)
    return ax


def _components_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    if results.sizes.get("track", 1) > 1:
        return None
    parts = _PARTS if np.iscomplexobj(results["estimate"].values) else ["real"]
    shown = [(k, part) for k in range(results.sizes["component"]) for part in parts][:_MOST_PANELS]
    stacked = style.panels(len(shown), min(1.5 + 1.3 * len(shown), _TALLEST))
    for ax, (k, part) in zip(stacked, shown, strict=True):
        replay_component(results, k, part, legend=ax is stacked[0], ax=ax).label_outer()
    stacked[0].figure.align_labels()
    return stacked[0].figure


def _errors_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    wanted = "error" in results and results.sizes.get("track", 1) == 1
    return wanted and replay_errors(results, ax=style.panels()[0]).figure


def _distribution_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    return "error" in results and replay_distribution(results, ax=style.panels()[0]).figure


def _predictions_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    """Where it is the score."""
    wanted = any(x in results for x in _CURVES) and "error" not in results
    return wanted and replay_predictions(results, ax=style.panels()[0]).figure


def _tracks_page(scenario: Scenario, results: "xarray.Dataset") -> Any:
    planar = "tracks" in scenario.model.figures and results.sizes["component"] > 1
    return planar and replay_tracks(results, ax=style.panels(height=4.6)[0]).figure


def pages(scenario: Scenario) -> dict[str, Draw]:
    """By file name, what draws each figure of `--out`."""
    drawers = {
        "components": _components_page,
        "errors": _errors_page,
        "distribution": _distribution_page,
        "predictions": _predictions_page,
        "tracks": _tracks_page,
    }
    return {name: functools.partial(draw, scenario) for name, draw in drawers.items()}

"""Figures of the error: by node, over time, and against what is sent."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.series import (
    CONFIDENCE,
    LONGEST_BAR,
    drawable,
    frame,
    line_key,
    mark_line,
    thinned,
)
from fadenet.report.text import decibels
from fadenet.results import METRICS, Sides, sides_at_a_point

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

_MOST_MARKED_NODES, _MOST_NODE_POINTS = 60, 200


def _level(power: Any) -> np.ndarray:
    return drawable(decibels(power))


def _interval(mean: Any, stderr: Any) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(all="ignore"):
        low = np.maximum(mean - CONFIDENCE * stderr, mean * 10 ** (-LONGEST_BAR / 10))
        high = np.minimum(mean + CONFIDENCE * stderr, mean * 10 ** (LONGEST_BAR / 10))
        return _level(low), _level(high)


def _failure(sides: Sides) -> str:
    if sides.simulation.get("diverged", 0) > 0:
        return " (diverged)"
    return " (unstable)" if sides.theory.get("applies") and sides.theory.get("stable") == 0 else ""


def _label(name: str, sides: Sides, labels: style.Labels) -> str:
    return style.label(name, labels) + _failure(sides)


def _known(values: Any) -> bool:
    return values is not None and bool(np.isfinite(values).any())


def _begin(results: Any, metric: str, ax: "Axes | None", xlabel: str) -> tuple[Any, "Axes"]:
    everyone = sides_at_a_point(results)
    require_choice(metric, METRICS, "metric")
    return everyone, style.axes(ax, xlabel, f"{metric.upper()} (dB)")


def _finish(ax: "Axes", names: list[Any], kinds: dict[str, Any], legend: bool) -> "Axes":
    if legend:
        style.legend(ax, names + [(key, label) for label, key in kinds.items()])
    if not kinds:
        style.note(ax, "No finite error to show")
    return ax


def steady_state(
    results: "xarray.Dataset",
    metric: str = "msd",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each node's error: theory as lines, simulation as marks with 95% error bars.

    Where there is no theory, a dotted line joins the marks.
    """
    everyone, ax = _begin(results, metric, ax, "Node")
    nodes, names, kinds = results["node"].values.tolist(), [], {}
    places, few = np.arange(len(nodes)), len(nodes) <= _MOST_MARKED_NODES
    pooled = functools.partial(thinned, most=_MOST_NODE_POINTS)
    if len(nodes) > _MOST_NODE_POINTS:
        ax.set_xlabel(f"Node (means of {-(-len(nodes) // _MOST_NODE_POINTS):,})")
    for k, (name, sides) in enumerate(everyone.items()):
        (theory, simulation), look = sides, style.Look(color=style.colour(k))
        predicted, marks = _known(theory.get(metric)), style.hollow(k)
        joined = style.Look(linestyle="" if predicted else ":", linewidth=0.8, **look)
        key = line_key(k, 1 if few else len(everyone))
        key.update((marks if few and simulation else {}) | ({} if predicted else joined))
        names.append((key, _label(name, sides, labels)))
        measured = _known(simulation.get(metric)) and not simulation["diverged"]
        if not few and (predicted or measured):
            shown = (theory if predicted else simulation)[metric]
            mark_line(ax, pooled(places), _level(pooled(shown)), k, len(everyone))
        if predicted:
            ax.plot(
                pooled(places) if len(nodes) > 1 else [-0.3, 0.3],
                _level(pooled(theory[metric])).repeat(1 if len(nodes) > 1 else 2),
                linewidth=1.2 if few else 0.7,
                **look,
            )
            kinds["theory"] = style.key()
        if not measured:
            continue
        mean = pooled(simulation[metric])
        low, high = _interval(mean, pooled(simulation[f"{metric}_stderr"]))
        if few:
            bars = abs(np.stack([low, high]) - _level(mean))
            ax.errorbar(places, _level(mean), bars, elinewidth=0.7, capsize=1.5, **joined, **marks)
            kinds["simulation, 95%"] = style.key(linestyle="", **style.hollow(0))
        else:
            ax.fill_between(pooled(places), low, high, alpha=0.15, linewidth=0, **look)
            ax.plot(pooled(places), _level(mean), marker=".", markersize=2.5, **joined)
            kinds["simulation, 95%"] = style.key(linestyle="", marker=".")
    style.node_axis(ax, nodes)
    if np.ptp(ax.get_ylim()) < 0.1:  # equal nodes: do not magnify the rounding
        frame(ax, [np.mean(ax.get_ylim())], 0.1)
    return _finish(ax, names, kinds, legend)


def _curve(side: dict[str, Any], name: str, node: int | None) -> Any:
    found = side.get(f"network_{name}" if node is None else name)
    return None if found is None else thinned(found if node is None else found[:, node])


def learning_curves(
    results: "xarray.Dataset",
    metric: str = "msd",
    node: Any = None,
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The error over time, of the network or of one node, with 95% bands, theory and any bound."""
    everyone, ax = _begin(results, metric, ax, "Iteration")
    if node is not None:
        nodes = [str(name) for name in results["node"].values]
        require_choice(str(node), nodes, "node")
        node = nodes.index(str(node))
    wanted = f"{'network_' * (node is None)}{metric}_curve"
    if not any(wanted in side or "bound_curve" in side for s in everyone.values() for side in s):
        raise InputError(f"the results hold no {wanted}; compute them with curves=True")
    times, bound = thinned(results["iteration"]), None
    names, kinds, sound, wild = [], {}, list[Any](), list[Any]()
    for k, (name, sides) in enumerate(everyone.items()):
        look, levels = style.Look(color=style.colour(k)), wild if _failure(sides) else sound
        names.append((line_key(k, len(everyone)), _label(name, sides, labels)))
        exact, mean = (_curve(side, f"{metric}_curve", node) for side in sides)
        if _known(mean):
            interval = _interval(mean, _curve(sides.simulation, f"{metric}_curve_stderr", node))
            ax.fill_between(times, *interval, alpha=0.18, linewidth=0, **look)
            ax.plot(times, _level(mean), linewidth=0.4 if _known(exact) else 0.8, **look)
            levels.append(_level(mean))
            kinds["simulation, 95%"] = style.key(linewidth=0.8, color=style.GREY)
        if _known(exact):
            dark = style.darker(look["color"]) if _known(mean) else look["color"]
            ax.plot(times, _level(exact), "--", linewidth=1.2, zorder=3, color=dark)
            levels.append(_level(exact))
            kinds["theory"] = style.key(linestyle="--")
        if _known(shown := exact if _known(exact) else mean):
            mark_line(ax, times, _level(shown), k, len(everyone))
        if metric == "msd" and _known(sides.theory.get("bound_curve")):
            bound = _level(thinned(sides.theory["bound_curve"]))
    if bound is not None:
        ax.plot(times, bound, ":", color=style.INK, linewidth=1.3, zorder=4)
        kinds["Cramér–Rao bound"] = style.key(linestyle=":")
        sound.append(bound)
    # A diverging curve is seen to leave the figure, without flattening the others.
    room = 15 if sound else 60
    frame(ax, sound + [np.minimum(level, level[0] + room) for level in wild], 2.0)
    ax.margins(x=0.01)
    return _finish(ax, names, kinds, legend)


def curve(
    results: "xarray.Dataset",
    name: str,
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Any simulated curve of the network, such as a recorded one, with 95% bands and not in dB."""
    everyone = sides_at_a_point(results)
    keys = {
        key.removeprefix("network_").removesuffix("_curve"): key
        for sides in everyone.values()
        for key, values in sides.simulation.items()
        if key.endswith("_curve") and np.ndim(values) == 1
    }
    require_choice(name, tuple(keys), "name")
    ax, times = style.axes(ax, "Iteration", name), thinned(results["iteration"])
    names, kinds, sound = [], {}, []
    for k, (estimator, sides) in enumerate(everyone.items()):
        if not _known(sides.simulation.get(keys[name])):
            continue
        mean, look = drawable(thinned(sides.simulation[keys[name]])), style.colour(k)
        half = CONFIDENCE * drawable(thinned(sides.simulation.get(f"{keys[name]}_stderr", [0])))
        ax.fill_between(times, mean - half, mean + half, alpha=0.18, linewidth=0, color=look)
        ax.plot(times, mean, linewidth=0.8, color=look)
        mark_line(ax, times, mean, k, len(everyone))
        names.append((line_key(k, len(everyone)), _label(estimator, sides, labels)))
        kinds["simulation, 95%"] = style.key(linewidth=0.8, color=style.GREY)
        sound += [] if _failure(sides) else [mean]
    frame(ax, sound, 0.1 * max((np.nanmax(abs(x)) for x in sound), default=0))
    ax.margins(x=0.01)
    return _finish(ax, names, kinds, legend)


def communication(
    results: "xarray.Dataset",
    metric: str = "msd",
    unit: str = "bits",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The network's simulated error against the bits, numbers or messages that it sends."""
    require_choice(unit, ("bits", "numbers", "messages"), "unit")
    everyone, ax = _begin(results, metric, ax, f"{unit.capitalize()} sent in an iteration")
    names, sent = [], []
    for k, (name, sides) in enumerate(everyone.items()):
        found = sides.simulation
        look = style.Look(color=style.colour(k), marker=style.marker(k), linestyle="")
        names.append((style.key(**look, markersize=5), _label(name, sides, labels)))
        mean = found.get(f"network_{metric}")
        if _known(mean) and not found["diverged"]:
            bars = abs(np.stack(_interval(mean, found[f"network_{metric}_stderr"])) - _level(mean))
            edge = style.Look(markeredgecolor="white", markeredgewidth=0.5, markersize=7)
            ax.errorbar(
                [found[unit]], [_level(mean)], bars[:, None], elinewidth=0.8, **look, **edge
            )
            sent.append(found[unit])
    positive = [amount for amount in sent if amount > 0]
    if positive and max(positive) > 20 * min(positive):
        least = 10 ** np.floor(np.log10(min(positive)))
        ax.set_xscale("symlog", linthresh=least, linscale=0.5)
        ax.set_xticks([0, *least * 10.0 ** np.arange(np.log10(1.6 * max(sent) / least))])
        ax.set_xlim(-0.2 * least if min(sent) == 0 else 0.8 * least, 1.6 * max(sent))
    else:
        ax.set_xlim(np.array([-0.04, 1.08]) * max(positive, default=1))
    ax.margins(y=0.1)
    style.legend(ax, names if legend else [])
    if not sent:
        style.note(ax, "No simulated steady state to show")
    return ax

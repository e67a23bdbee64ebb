"""Figures of the error: by node, over time, and against what is sent."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.series import (
    CONFIDENCE,
    LONGEST_BAR,
    band,
    drawable,
    frame,
    line_key,
    mark_line,
    thinned,
)
from fadenet.report.sources import SIMULATION, Sources, theory_look
from fadenet.report.text import decibels
from fadenet.results import METRICS, Sides, is_unstable
from fadenet.verbs.run.figures.inset import add_inset, frame_inset
from fadenet.verbs.run.figures.shown import Shown, known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

_MOST_MARKED_NODES, _MOST_NODE_POINTS = 60, 200
_FEWEST_IN_INSET = 10  # iterations


def _level(power: ArrayLike) -> np.ndarray:
    return drawable(decibels(power))


def _interval(mean: np.ndarray, stderr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(all="ignore"):
        low = np.maximum(mean - CONFIDENCE * stderr, mean * 10 ** (-LONGEST_BAR / 10))
        high = np.minimum(mean + CONFIDENCE * stderr, mean * 10 ** (LONGEST_BAR / 10))
        return _level(low), _level(high)


def _failure(sides: Sides) -> str:
    if sides.simulation.get("diverged", 0) > 0:
        return " (diverged)"
    return " (unstable)" if is_unstable(sides.theory) else ""


def _label(name: str, sides: Sides, labels: style.Labels) -> str:
    return style.label(name, labels) + _failure(sides)


def is_measured(sides: Sides, name: str) -> bool:
    """Whether the simulation gives a steady state of this quantity."""
    return known(sides.simulation.get(name)) and not sides.simulation["diverged"]


def _begin(shown: Shown, ax: "Axes | None", xlabel: str, ylabel: str) -> Sources:
    simulated = any(sides.simulation for sides in shown.sides.values())
    return Sources(style.axes(ax, xlabel, ylabel), simulated)


def _in_decibels(metric: str) -> str:
    require_choice(metric, METRICS, "metric")
    return f"{metric.upper()} (dB)"


def _finish(sources: Sources, legend: bool) -> "Axes":
    if legend:
        sources.explain()
    if not sources.kinds:
        style.note(sources.ax, "No finite error to show")
    return sources.ax


def steady_state(
    results: "Dataset | Shown",
    metric: str = "msd",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each node's error: theory as dashed lines, simulation as marks with 95% error bars.

    Where there is no theory, a thin solid line joins the marks.
    """
    shown = Shown.of(results)
    sources = _begin(shown, ax, "Node", _in_decibels(metric))
    ax, nodes, count = sources.ax, len(shown.nodes), len(shown.sides)
    pooled, few = functools.partial(thinned, most=_MOST_NODE_POINTS), nodes <= _MOST_MARKED_NODES
    places = pooled(np.arange(nodes))
    if nodes > _MOST_NODE_POINTS:
        ax.set_xlabel(f"Node (means of {-(-nodes // _MOST_NODE_POINTS):,})")
    for k, (name, sides) in enumerate(shown.sides.items()):
        (theory, simulation), colour = sides, style.colour(k)
        predicted, measured = known(theory.get(metric)), is_measured(sides, metric)
        joined = style.Look(linestyle="" if predicted else "-", linewidth=0.6, color=colour)
        key, marked = line_key(k, count), few and measured
        key.update(joined | style.hollow(k) if marked else theory_look(theory) if predicted else {})
        sources.names.append((key, _label(name, sides, labels)))
        if predicted:
            sources.theory(
                places, _level(pooled(theory[metric])), k, style.label(name, labels), theory
            )
        formula = shown.formulas[name]
        if known(formula.get(metric)):
            sources.formula(places, _level(pooled(formula[metric])), k)
        elif known(formula.get(f"network_{metric}")):
            sources.formula(places, _level(formula[f"network_{metric}"]) + 0 * places, k)
        if not marked and (predicted or measured):
            mark_line(
                ax, places, _level(pooled((theory if predicted else simulation)[metric])), k, count
            )
        if not measured:
            continue
        mean = pooled(simulation[metric])
        low, high = _interval(mean, pooled(simulation[f"{metric}_stderr"]))
        if few:
            bars, marks = abs(np.stack([low, high]) - _level(mean)), style.hollow(k)
            ax.errorbar(places, _level(mean), bars, elinewidth=0.6, zorder=3.5, **joined, **marks)
            sources.kinds[SIMULATION] = style.key(linestyle="", **style.hollow(0))
        else:
            band(ax, places, low, high, k)
            ax.plot(places, _level(mean), marker=".", markersize=2.5, **joined)
            sources.kinds[SIMULATION] = style.key(linestyle="", marker=".")
    style.node_axis(ax, shown.nodes)
    if np.ptp(ax.get_ylim()) < 0.1:  # equal nodes: do not magnify the rounding
        frame(ax, [np.mean(ax.get_ylim())], 0.1)
    return _finish(sources, legend)


class _Stretch(NamedTuple):
    """Some iterations of a metric's learning curves, at a node or for the network."""

    metric: str
    node: int | None
    iterations: slice = slice(None)

    @property
    def name(self) -> str:
        return f"network_{self.metric}_curve" if self.node is None else f"{self.metric}_curve"

    def of(self, source: Mapping[str, Any], suffix: str = "") -> np.ndarray:
        """NaN if this source has none."""
        if (found := source.get(self.name + suffix)) is None:
            return np.full(1, np.nan)
        return thinned((found if self.node is None else found[:, self.node])[self.iterations])


class _Levels(NamedTuple):
    """What was drawn, in dB. An estimator's array has a row for each of its sources."""

    sound: list[np.ndarray]
    failing: list[np.ndarray]
    bound: list[np.ndarray]  # if there is one


def _draw_curves(
    sources: Sources, shown: Shown, stretch: _Stretch, labels: style.Labels, marks: int
) -> _Levels:
    ax, times = sources.ax, thinned(shown.iterations[stretch.iterations])
    levels = _Levels([], [], [])
    for k, (name, sides) in enumerate(shown.sides.items()):
        mean, formula = stretch.of(sides.simulation), _level(stretch.of(shown.formulas[name]))
        simulated, predicted = _level(mean), _level(stretch.of(sides.theory))
        key = line_key(k, len(shown.sides))
        key.update({} if sides.simulation else theory_look(sides.theory))
        sources.names.append((key, _label(name, sides, labels)))
        if known(simulated):
            band(ax, times, *_interval(mean, stretch.of(sides.simulation, "_stderr")), k)
            ax.plot(times, simulated, linewidth=1.1, color=style.colour(k))
            sources.kinds[SIMULATION] = style.key(linewidth=1.1, color=style.GREY)
        if known(predicted):
            sources.theory(times, predicted, k, style.label(name, labels), sides.theory)
        steady = shown.formulas[name].get(stretch.name.removesuffix("_curve"), np.nan)
        if not known(formula) and known(steady):  # a level alone, drawn over the later half
            level = _level(steady if stretch.node is None else steady[stretch.node])
            formula = np.where(times >= np.median(shown.iterations), level, np.nan)
        if known(formula):
            sources.formula(times, formula, k)
        drawn = [x for x in (simulated, predicted, formula) if known(x)]
        if drawn:
            mark_line(ax, times, drawn[0], k, len(shown.sides), marks)
            (levels.failing if _failure(sides) else levels.sound).append(np.stack(drawn))
        if stretch.metric == "msd" and known(sides.theory.get("bound_curve")):
            levels.bound[:] = [_level(thinned(sides.theory["bound_curve"][stretch.iterations]))]
    for bound in levels.bound:
        ax.plot(times, bound, ":", color=style.INK, linewidth=1.3, zorder=4)
        sources.kinds["Cramér–Rao bound"] = style.key(linestyle=":")
    return levels


def _magnify(sources: Sources, shown: Shown, stretch: _Stretch, levels: list[np.ndarray]) -> None:
    tail = slice(-max(min(shown.tail, len(shown.iterations) // 2), _FEWEST_IN_INSET), None)
    inside = Sources(add_inset(sources.ax, levels), sources.simulated)
    ends = _draw_curves(inside, shown, stretch._replace(iterations=tail), None, marks=2).sound
    frame_inset(sources.ax, inside.ax, shown.iterations[tail], ends)


def learning_curves(
    results: "Dataset | Shown",
    metric: str = "msd",
    node: int | str | None = None,
    *,
    inset: bool = False,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The error over time, of the network or of one node, with 95% bands, theory and any bound.

    An `inset` magnifies the steady state.
    """
    shown, ylabel, place = Shown.of(results), _in_decibels(metric), None
    if node is not None:
        nodes = list(map(str, shown.nodes))
        require_choice(str(node), nodes, "node")
        place = nodes.index(str(node))
    stretch = _Stretch(metric, place)
    everything = [*(side for x in shown.sides.values() for side in x), *shown.formulas.values()]
    if not any(stretch.name in source or "bound_curve" in source for source in everything):
        raise InputError(f"the results hold no {stretch.name}; compute them with curves=True")
    sources = _begin(shown, ax, "Iteration", ylabel)
    marks = 7 if len(shown.sides) <= 6 else 4
    sound, failing, bound = _draw_curves(sources, shown, stretch, labels, marks)
    # A diverging curve is seen to leave the figure, without flattening the others.
    room = 15 if sound or bound else 60
    leaving = [np.minimum(x, x[np.isfinite(x)][0] + room) for x in failing]
    frame(sources.ax, sound + bound + leaving, 2.0)
    sources.ax.margins(x=0.01)
    if inset and sound and len(shown.iterations) > 1:
        _magnify(sources, shown, stretch, sound)
    return _finish(sources, legend)


def curve(
    results: "Dataset | Shown",
    name: str,
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Any simulated curve of the network, such as a recorded one, with 95% bands and not in dB."""
    shown = Shown.of(results)
    everyone = shown.sides
    keys = {
        key.removeprefix("network_").removesuffix("_curve"): key
        for sides in everyone.values()
        for key, values in sides.simulation.items()
        if key.endswith("_curve") and np.ndim(values) == 1
    }
    require_choice(name, tuple(keys), "name")
    sources = _begin(shown, ax, "Iteration", name)
    ax, times, sound = sources.ax, thinned(shown.iterations), []
    for k, (estimator, sides) in enumerate(everyone.items()):
        if not known(sides.simulation.get(keys[name])):
            continue
        mean = drawable(thinned(sides.simulation[keys[name]]))
        half = CONFIDENCE * drawable(thinned(sides.simulation.get(f"{keys[name]}_stderr", [0])))
        band(ax, times, mean - half, mean + half, k)
        ax.plot(times, mean, linewidth=1.1, color=style.colour(k))
        mark_line(ax, times, mean, k, len(everyone))
        sources.names.append((line_key(k, len(everyone)), _label(estimator, sides, labels)))
        sources.kinds[SIMULATION] = style.key(linewidth=1.1, color=style.GREY)
        sound += [] if _failure(sides) else [mean]
    frame(ax, sound, 0.1 * max((np.nanmax(abs(x)) for x in sound), default=0))
    ax.margins(x=0.01)
    return _finish(sources, legend)


def communication(
    results: "Dataset | Shown",
    metric: str = "msd",
    unit: str = "bits",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The network's simulated error against the bits, numbers or messages that it sends."""
    require_choice(unit, ("bits", "numbers", "messages"), "unit")
    everyone = Shown.of(results).sides
    ax = style.axes(ax, f"{unit.capitalize()} sent in an iteration", _in_decibels(metric))
    names, sent = [], []
    for k, (name, sides) in enumerate(everyone.items()):
        found = sides.simulation
        look = style.Look(color=style.colour(k), marker=style.marker(k), linestyle="")
        names.append((style.key(**look, markersize=5), _label(name, sides, labels)))
        if is_measured(sides, f"network_{metric}"):
            mean = found[f"network_{metric}"]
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

"""Figures of the network: who hears whom, and what each node has to work with."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.series import MOST_POINTS
from fadenet.results import scenario_of
from fadenet.verbs.run.figures.layout import NetworkMap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

    from fadenet.scenario import Scenario

_MOST_NAMED = 60
_DISC, _BESIDE = 11, 9  # in points: a named node's diameter, and how far off a name is put instead
_LABELS = {
    "noise": "Noise\nvariance",
    "link_noise": "Link noise\nvariance",
    "regressor_power": "Regressor\npower, tr R",
}


def scenario_in(source: "Scenario | Dataset") -> "Scenario":
    from fadenet.scenario import Scenario

    return source if isinstance(source, Scenario) else scenario_of(source)


def profiles(scenario: "Scenario") -> dict[str, np.ndarray]:
    """Link noise is the mean over the links that a node hears, for the first noisy estimator."""
    from fadenet.models import GenerativeRegression
    from fadenet.parts.covariance import mean_power

    graph = scenario.network.graph()
    world, count = scenario.world(graph, iterations=1), len(graph.nodes)
    if not isinstance(world, GenerativeRegression):
        raise InputError(f"found a {scenario.model.kind} model; profiles are for regression")
    model, link_noise = world.sensing, np.zeros(count)
    for name, estimator in scenario.estimators.items():
        stages = scenario.channel(name, graph, model).stages
        if "noise" in stages:
            hops = estimator.hops(graph)
            totals = np.bincount(hops.receivers, mean_power(stages["noise"].table("root")), count)
            link_noise = totals / np.maximum(hops.degrees, 1)
            break
    return {
        "noise": world.deviation.values**2,
        "link_noise": link_noise,
        "regressor_power": mean_power(world.regressors) * model.size,
    }


def profile(
    source: "Scenario | Dataset", quantity: str = "noise", *, ax: "Axes | None" = None
) -> "Axes":
    """Each node's "noise" variance, "link_noise" variance, or "regressor_power", which is tr R."""
    require_choice(quantity, _LABELS, "quantity")
    scenario = scenario_in(source)
    return draw_profile(
        scenario.network.graph().nodes.names, quantity, profiles(scenario)[quantity], ax
    )


def draw_profile(
    names: Sequence[object], quantity: str, values: np.ndarray, ax: "Axes | None"
) -> "Axes":
    ax = style.axes(ax, "Node", _LABELS[quantity])
    places, colour = np.arange(len(values)), style.colour(0)
    if len(values) <= _MOST_NAMED:
        ax.vlines(places, 0, values, color=colour, linewidth=1)
        ax.plot(places, values, "o", color=colour, markersize=3.5)
    else:
        shown = slice(None, None, stride := -(-len(values) // MOST_POINTS))
        ax.plot(places[shown], values[shown], ".", color=colour, markersize=1.5)
        ax.set_xlabel(f"Node (one in {stride:,})" if stride > 1 else "Node")
    ax.set_ylim(0, 1.12 * values.max() or 1)
    if not 1e-3 <= values.max() < 1e4:  # only then, since the first mathematics is slow to set
        ax.ticklabel_format(axis="y", scilimits=(0, 0), useMathText=True)
        ax.yaxis.get_offset_text().set_fontsize(style.FONT - 1)
    style.node_axis(ax, names)
    return ax


def draw_links(
    ax: "Axes", network: NetworkMap, places: np.ndarray, colour: str = style.GREY
) -> None:
    width = np.clip(12 / np.sqrt(len(network.arrows) + len(network.lines) + 1), 0.15, 0.9)
    head = style.Look(arrowstyle="-|>", mutation_scale=4 + 7 * width, shrinkA=6, shrinkB=6)
    for start, end in places[network.arrows]:
        look = style.Look(color=colour, linewidth=width, alpha=width / 0.9, **head)
        ax.annotate("", end, start, arrowprops=look, zorder=1)
    ends = places[network.lines[:, 0]], places[network.lines[:, 1]]
    x, y = np.stack([*ends, np.full_like(ends[0], np.nan)], axis=1).reshape(-1, 2).T
    # The renderer refuses a path that crosses itself too often.
    for start in range(0, len(x), 3000):
        piece = slice(start, start + 3000)
        ax.plot(
            x[piece], y[piece], color=colour, linewidth=width, zorder=1, rasterized=len(x) > 3e4
        )


def _label_offsets(points: np.ndarray) -> Iterator[np.ndarray]:
    """For each node in turn, the side with most room, in points. Above it, if there is room."""
    turns = np.pi / 4 * np.array([0, 4, 2, 6, 1, 3, 5, 7])
    sides, taken = _BESIDE * np.column_stack([np.sin(turns), np.cos(turns)]), points
    for k, point in enumerate(points):
        room = np.linalg.norm((point + sides)[:, None] - np.delete(taken, k, axis=0), axis=2)
        yield (side := sides[room.min(axis=1, initial=2 * _BESIDE).argmax()])
        taken = np.vstack([taken, point + side])


def _draw_nodes(
    ax: "Axes", names: Sequence[object], places: np.ndarray, colours: np.ndarray
) -> None:
    """Names go inside the nodes, unless they are too long or the nodes would overlap."""
    labels = (
        [style.literal(name, 14) for name in style.shown_nodes(names)]
        if len(names) <= _MOST_NAMED
        else []
    )
    points = places * style.width(ax) / (np.ptp(places, axis=0).max() or 1)
    inside = bool(labels) and max(map(len, labels)) <= 2
    if inside:
        apart = np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(len(points), 1)]
        inside = bool((apart > _DISC).all())
    size = _DISC**2 if inside else np.clip(3000 / len(names), 0.2, 20)
    look = style.Look(facecolors="white", linewidths=1) if inside else style.Look(linewidths=0)
    x, y = places.T
    ax.scatter(x, y, size, color=colours, zorder=2, rasterized=len(names) > 5000, **look)
    lettering = style.Look(ha="center", va="center", size=7, zorder=3)
    if not inside:
        lettering["bbox"] = {"facecolor": "white", "linewidth": 0, "alpha": 0.9, "pad": 0.5}
    offsets: Any = itertools.repeat((0, -0.3)) if inside else _label_offsets(points)
    for label, place, offset in zip(labels, places, offsets, strict=False):
        if not inside:
            lettering["ha"] = {0: "center", 1: "left", -1: "right"}[np.sign(round(offset[0]))]
            offset = offset * (0.45, 1)
        ax.annotate(label, place, offset, textcoords="offset points", **lettering)


def topology(source: "Scenario | Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The nodes and links, at their positions if they have any. Arrows are one-way links."""
    return draw_topology(NetworkMap.of(scenario_in(source)), ax)


def draw_topology(network: NetworkMap, ax: "Axes | None") -> "Axes":
    from matplotlib.colors import to_rgba_array

    ax, places, cut_off = style.axes(ax, "$x$", "$y$"), network.places(), network.cut_off
    draw_links(ax, network, places)
    colours = to_rgba_array([style.colour(0), style.colour(1)])
    _draw_nodes(ax, network.names, places, colours[1 * cut_off] if cut_off.any() else colours[:1])
    if cut_off.any():
        key = style.key(color=colours[1], marker="o", linestyle="")
        style.legend(ax, [(key, "cut off from the largest part")])
    ax.set_aspect("equal", "datalim")
    margin = 0.03 * np.ptp(places, axis=0).max() or 1
    ax.update_datalim([places.min(axis=0) - margin, places.max(axis=0) + margin])
    ax.grid(False)
    if network.positions is None:
        ax.set_axis_off()
    return ax

"""Figures of the network: who hears whom, and what each node has to work with."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.models import GenerativeRegression
from fadenet.network import Graph
from fadenet.parts.covariance import mean_power
from fadenet.report import style
from fadenet.report.series import MOST_POINTS, scenario_in

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

    from fadenet.scenario import Scenario

_MOST_NAMED, _MOST_LAID_OUT, _MOST_ARROWS, _MOST_LINES = 60, 300, 400, 200_000
_DISC, _BESIDE = 13, 9  # in points: a named node's diameter, and how far off a name is put instead
_LABELS = {
    "noise": "Noise\n" r"$\sigma^2_{v,k}$",
    "link_noise": "Link noise\n" r"$\sigma^2_{q,k}$",
    "regressor_power": "Regressor power\n" r"$\mathrm{tr}\,R_{u,k}$",
}


def profiles(scenario: "Scenario") -> dict[str, np.ndarray]:
    """Link noise is the mean over the links that a node hears, for the first noisy estimator."""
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
    source: "Scenario | xarray.Dataset", quantity: str = "noise", *, ax: "Axes | None" = None
) -> "Axes":
    """Each node's "noise" variance, "link_noise" variance, or "regressor_power", which is tr R."""
    require_choice(quantity, _LABELS, "quantity")
    scenario = scenario_in(source)
    values, ax = profiles(scenario)[quantity], style.axes(ax, "Node", _LABELS[quantity])
    places, colour = np.arange(len(values)), style.colour(0)
    if len(values) <= _MOST_NAMED:
        ax.vlines(places, 0, values, color=colour, linewidth=1)
        ax.plot(places, values, "o", color=colour, markersize=3.5)
    else:
        shown = slice(None, None, stride := -(-len(values) // MOST_POINTS))
        ax.plot(places[shown], values[shown], ".", color=colour, markersize=1.5)
        ax.set_xlabel(f"Node (one in {stride:,})" if stride > 1 else "Node")
    ax.set_ylim(0, 1.12 * values.max() or 1)
    ax.ticklabel_format(axis="y", scilimits=(-2, 4), useMathText=True)
    ax.yaxis.get_offset_text().set_fontsize(style.FONT - 1)
    style.node_axis(ax, scenario.network.graph().nodes.names)
    return ax


def _layout(scenario: "Scenario", graph: Graph) -> np.ndarray:
    """Where to draw nodes that have no positions."""
    count, kind = len(graph.nodes), getattr(scenario.network.topology, "kind", "")
    turns = np.pi / 2 - 2 * np.pi * np.arange(count) / count
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    if kind == "star":
        circle[0] = 0
    if kind in ("ring", "line", "complete", "star") or not 2 < count <= _MOST_LAID_OUT:
        return circle
    import networkx

    drawn = networkx.empty_graph(count)
    drawn.add_edges_from(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))
    hops = networkx.floyd_warshall_numpy(drawn)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # keep parts apart, but in sight
    distances = {k: dict(enumerate(row)) for k, row in enumerate(hops)}
    places = networkx.kamada_kawai_layout(drawn, distances, dict(enumerate(circle)))
    return np.array([places[k] for k in range(count)])


def draw_links(ax: "Axes", graph: Graph, places: np.ndarray, colour: str = style.GREY) -> None:
    one_way = graph.find(graph.receivers, graph.senders) < 0
    arrows = one_way & (one_way.sum() <= _MOST_ARROWS)
    width = np.clip(12 / np.sqrt((one_way.sum() + len(one_way)) / 2 + 1), 0.15, 0.9)
    head = style.Look(arrowstyle="-|>", mutation_scale=4 + 7 * width, shrinkA=7, shrinkB=7)
    for start, end in zip(
        places[graph.senders[arrows]], places[graph.receivers[arrows]], strict=True
    ):
        look = style.Look(color=colour, linewidth=width, alpha=width / 0.9, **head)
        ax.annotate("", end, start, arrowprops=look, zorder=1)
    lines = np.flatnonzero((one_way | (graph.senders < graph.receivers)) & ~arrows)
    lines = lines[:: max(1, -(-len(lines) // _MOST_LINES))]  # more would be a solid blot
    ends = places[graph.senders[lines]], places[graph.receivers[lines]]
    x, y = np.stack([*ends, np.full_like(ends[0], np.nan)], axis=1).reshape(-1, 2).T
    # The renderer refuses a path that crosses itself too often.
    for start in range(0, len(x), 3000):
        piece = slice(start, start + 3000)
        ax.plot(
            x[piece], y[piece], color=colour, linewidth=width, zorder=1, rasterized=len(x) > 3e4
        )


def plane(positions: np.ndarray) -> np.ndarray:
    """Positions on a line, in the plane or in space, seen from above."""
    return np.pad(positions.astype(float), [(0, 0), (0, 1)])[:, :2]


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
    labels = [style.literal(name, 14) for name in names] if len(names) <= _MOST_NAMED else []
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


def topology(source: "Scenario | xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The nodes and links, at their positions if they have any. Arrows are one-way links."""
    from matplotlib.colors import to_rgba_array

    scenario = scenario_in(source)
    graph = scenario.network.graph()
    nodes, ax = graph.nodes, style.axes(ax, "$x$", "$y$")
    places = _layout(scenario, graph) if nodes.positions is None else plane(nodes.positions)
    draw_links(ax, graph, places)
    parts = graph.components() if len(nodes) > 1 else np.zeros(1, int)
    cut_off = parts != parts[np.bincount(parts)[parts].argmax()]
    colours = to_rgba_array([style.colour(0), style.colour(1)])
    _draw_nodes(ax, nodes.names, places, colours[1 * cut_off] if cut_off.any() else colours[:1])
    if cut_off.any():
        key = style.key(color=colours[1], marker="o", linestyle="")
        style.legend(ax, [(key, "cut off from the largest part")])
    ax.set_aspect("equal", "datalim")
    margin = 0.03 * np.ptp(places, axis=0).max() or 1
    ax.update_datalim([places.min(axis=0) - margin, places.max(axis=0) + margin])
    ax.grid(False)
    if nodes.positions is None:
        ax.set_axis_off()
    return ax

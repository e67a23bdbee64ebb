"""A replay's tracks in the plane."""

import json
from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError
from fadenet.network import Network
from fadenet.report import style

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

from fadenet.verbs.replay.tags import tracks_in
from fadenet.verbs.replay.view import View, draw_line, estimator_legend

_ELLIPSES, _MOST_ELLIPSES = 24, 120  # of an estimator: for one tag, and for all
_TRUTH = style.Look(color="#bdbdbd", linewidth=3.0, zorder=1)  # beneath, or laps hide all else
_MOST_NAMES = 30
_CLOSE = 0.02  # of the extent, within which nodes share a label
_EDGE = 0.1  # of it, within which a label at the right would leave the figure
_ELLIPSE_SQUARE = -2 * np.log(0.05)  # the Mahalanobis square that holds 95% in a plane


def _mark_start(ax: "Axes", path: np.ndarray) -> "Line2D":
    """A dot, and further on an arrowhead. It gives the dot's key."""
    path = path[np.isfinite(path).all(axis=1)]
    look = style.Look(marker="o", color=style.INK, linestyle="", markersize=5)
    ax.plot(*path[:1].T, zorder=6, **look)
    if len(path) > 1:
        behind, ahead = path[len(path) // 8], path[len(path) // 8 + 1 + len(path) // 300]
        behind = ahead + (behind - ahead) / 100  # so that only the head shows
        head = style.Look(arrowstyle="->", color=style.INK, linewidth=1.2, mutation_scale=14)
        ax.annotate("", ahead, behind, arrowprops=head | {"shrinkA": 0, "shrinkB": 0}, zorder=6)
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


def _ellipses(ax: "Axes", view: View, tracks: np.ndarray, count: int) -> dict[str, object]:
    """At so many times along each track. It gives their key."""
    from matplotlib.patches import Ellipse

    if (covariances := view.plane_covariances()) is None:
        return {}
    for k, track in enumerate(tracks):
        places = (np.arange(count) + (k + 0.5) / len(tracks)) * len(track) / count
        for row in np.unique(places.astype(int)):
            if np.isfinite(track[row].sum() + covariances[k, row].sum()):
                variances, axes = np.linalg.eigh(covariances[k, row])
                width, height = 2 * np.sqrt(_ELLIPSE_SQUARE * variances.clip(0))
                angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
                look = style.Look(fill=False, color=style.colour(k), linewidth=0.5, alpha=0.6)
                # As an artist, a wide one does not widen the view.
                ax.add_artist(Ellipse(tuple(track[row]), width, height, angle=angle, **look))
    return {
        "95% region": style.key(
            marker="o", fillstyle="none", linestyle="", markeredgewidth=0.5, markersize=7
        )
    }


def _name(
    ax: "Axes", text: object, place: np.ndarray, colour: str, leftwards: bool = False
) -> None:
    look = style.Look(
        textcoords="offset points", fontsize=6, color=colour, zorder=7, in_layout=False
    )
    side = -1 if leftwards else 1
    align = "right" if leftwards else "left"
    ax.annotate(style.literal(text, 14), tuple(place), (3 * side, 3), ha=align, **look)


def replay_tracks(results: "xarray.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The first two components in the plane, as the mean over the nodes, with any truth."""
    views = {tag: View(own) for tag, own in tracks_in(results).items()}
    first = next(iter(views.values()))
    if len(first.components) < 2:
        raise InputError("found one component; tracks need two, and replay_component draws one")
    plane, others = first.components[:2], dict[str, object]()
    ax, scene, drawn = style.axes(ax, *map(first.name_of, plane)), [], []
    for tag, view in views.items():
        tracks = np.stack([view.estimates(k).real.mean(axis=2) for k in plane], axis=-1)
        for k, track in enumerate(tracks):
            draw_line(ax, track[:, 0], track[:, 1], k, len(tracks))
        (x, y), path = map(view.truth, plane), tracks[0]
        if x is not None and y is not None and np.isfinite(x).any():
            scene.append(path := np.column_stack([x, y]).real)
            ax.plot(*path.T, **_TRUTH)
            others["truth"] = style.key(**_TRUTH)
        others["start"] = _mark_start(ax, path)
        others |= _ellipses(ax, view, tracks, min(_ELLIPSES, _MOST_ELLIPSES // len(views) or 1))
        drawn.append(tracks.reshape(-1, 2))
        if tag and len(views) <= _MOST_NAMES:
            _name(ax, tag, tracks[0, -1], style.INK)
    nodes = Network.parse(json.loads(results.attrs["scenario"])["network"]).graph().nodes
    if nodes.positions is not None and nodes.positions.shape[1] > 1:
        look = style.Look(marker="^", color=style.GREY, linestyle="")
        places = nodes.positions[:, :2]
        ax.plot(*places.T, markersize=4, zorder=4, **look)
        if len(nodes) <= _MOST_NAMES:
            names = np.array(style.shown_nodes(nodes.names))
            apart = abs(places[:, None] - places).max(axis=2)
            firsts = np.argmax(apart <= _CLOSE * apart.max(), axis=1)
            for k in np.unique(firsts):
                at_edge = places[k, 0] > places[:, 0].max() - _EDGE * apart.max()
                _name(ax, ", ".join(map(str, names[firsts == k])), places[k], style.GREY, at_edge)
        ax.set_aspect("equal", "datalim")
        others["nodes"] = style.key(**look)
        if scene:
            scene.append(places)
    _leave_out_leaps(ax, scene, np.vstack(drawn))
    if first.pooled:
        ax.set_xlabel(f"{ax.get_xlabel()}; each line is a mean over the nodes")
    estimator_legend(ax, first.names, others)
    return ax

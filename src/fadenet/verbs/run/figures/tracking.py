"""Figures of filters: one run's tracks, and whether their covariances are honest."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.series import CONFIDENCE, drawable, line_key, mark_line
from fadenet.report.statistics import chi_square_band, independent_nodes, uncertain_components
from fadenet.report.text import evenly
from fadenet.results import Quantities
from fadenet.verbs.run.figures.layout import NetworkMap
from fadenet.verbs.run.figures.network import draw_links, scenario_in
from fadenet.verbs.run.figures.shown import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from xarray import Dataset

    from fadenet.scenario import Scenario

_ELLIPSES, _STEPS, _MOST_CHECKS = 8, 100, 250
_LEAST_RATIO, _MOST_RATIO = 0.01, 50
_LEAST_ZOOM = 1.5
_RADIUS = np.sqrt(-2 * np.log(0.05))  # in deviations, of the ellipse that holds 95%


class Run(NamedTuple):
    """The start of one simulated run at one node, as plain arrays."""

    estimators: dict[str, Quantities]
    network: NetworkMap

    @classmethod
    def of(
        cls, scenario: "Scenario", node: int | str | None = None, iterations: int = _STEPS
    ) -> "Run":
        from fadenet.scenario import with_settings
        from fadenet.simulation import sample

        iterations = min(iterations, scenario.simulation.iterations)
        network = NetworkMap.of(scenario)
        short = with_settings(scenario, iterations=iterations, tail=1)
        return cls(sample(short, [network.names[0] if node is None else node]).estimators, network)

    def has_close_view(self) -> bool:
        """Whether the tracks and their ellipses are far larger in a view without the network."""
        corners = []
        for run in self.estimators.values():
            means = run["estimate"].values[:, 0, :2]
            variances = np.diagonal(run["covariance"].values[:, 0, :2, :2], axis1=1, axis2=2)
            reach = _RADIUS * np.sqrt(variances.clip(0))
            corners += [means - reach, means + reach, run["truth"].values[:, :2]]
        if self.network.positions is None or corners[0].shape[1] < 2:
            return False
        close = np.vstack(corners)
        close = close[np.isfinite(close).all(axis=1)]
        whole = np.vstack([close, self.network.positions])
        return bool(np.ptp(whole, axis=0).max() > _LEAST_ZOOM * np.ptp(close, axis=0).max())


def _ellipses(ax: "Axes", means: np.ndarray, covariances: np.ndarray, colour: str) -> None:
    turns = np.linspace(0, 2 * np.pi, 61)
    for k in evenly(len(means), _ELLIPSES):
        if np.isfinite(covariances[k]).all():
            variances, directions = np.linalg.eigh(covariances[k])
            outline = directions * np.sqrt(variances.clip(0)) @ [np.cos(turns), np.sin(turns)]
            x, y = means[k, :, None] + _RADIUS * outline
            ax.fill(x, y, facecolor=(colour, 0.08), edgecolor=(colour, 0.7), linewidth=0.6)


def _over_time(ax: "Axes", found: dict[str, Quantities]) -> list[tuple["Line2D", str]]:
    """A state of one component has no plane to move in."""
    for k, run in enumerate(found.values()):
        mean = drawable(run["estimate"].values[:, 0, 0])
        reach = CONFIDENCE * np.sqrt(drawable(run["covariance"].values[:, 0, 0, 0]).clip(0))
        times, look = np.arange(len(mean)), style.Look(color=style.colour(k))
        ax.fill_between(times, mean - reach, mean + reach, alpha=0.15, linewidth=0, **look)
        ax.plot(mean, linewidth=0.9, **look)
    ax.plot(drawable(run["truth"].values[:, 0]), color=style.INK, linewidth=1.3)
    return []


def _over_network(
    ax: "Axes", found: dict[str, Quantities], network: NetworkMap, close: bool
) -> list[tuple["Line2D", str]]:
    for k, run in enumerate(found.values()):
        means = drawable(run["estimate"].values[:, 0, :2])
        ax.plot(*means.T, color=style.colour(k), linewidth=0.9, zorder=3)
        _ellipses(ax, means, run["covariance"].values[:, 0, :2, :2], style.colour(k))
    truth, places = drawable(run["truth"].values[:, :2]), network.positions
    ax.plot(
        *truth.T, color=style.INK, linewidth=1.3, zorder=4, marker="o", markevery=[0], markersize=4
    )
    if places is None:
        return []
    reach = ax.dataLim.frozen()
    look = style.Look(marker="^", color=style.GREY, linestyle="")
    draw_links(ax, network, places, "#d5d5d5")
    size = np.clip(50 / np.sqrt(len(places)), 0.5, 5)
    ax.plot(*places.T, markersize=size, zorder=2, rasterized=len(places) > 5000, **look)
    ax.grid(False)
    if close:
        ax.dataLim.set(reach)
    return [(style.key(**look), "sensors")]


def tracks(
    source: "Scenario | Dataset",
    node: int | str | None = None,
    *,
    iterations: int = _STEPS,
    close: bool = False,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The start of one run: the truth, and one node's estimates with 95% ellipses.

    It shows the state's first two components, over the network if the nodes have positions.
    With `close` the view fits the tracks, and otherwise the network too.
    """
    if "time" in getattr(source, "coords", ()):
        raise InputError("found a replay; tracks simulates a run, and replay_tracks draws a log's")
    scenario = scenario_in(source)
    if "tracks" not in scenario.model.figures:
        raise InputError(f"found a {scenario.model.kind} model; tracks need a state-space one")
    return draw_tracks(Run.of(scenario, node, iterations), close, labels, legend, ax)


def draw_tracks(
    run: Run,
    close: bool,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    found = run.estimators
    if next(iter(found.values()))["truth"].values.shape[1] == 1:
        ax = style.axes(ax, "Iteration", "$x_0$")
        others = _over_time(ax, found)
    else:
        ax = style.axes(ax, "$x_0$", "$x_1$")
        others = _over_network(ax, found, run.network, close)
        ax.set_aspect("equal", "datalim")
    names = [
        (style.key(color=style.colour(k)), style.label(name, labels))
        for k, name in enumerate(found)
    ]
    style.legend(ax, [*names, (style.key(), "truth"), *others] if legend else [])
    return ax


def consistency(
    results: "Dataset | Shown",
    statistic: str = "nees",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The network's "nees" or "nis" over its degrees of freedom, with each estimator's 95% band."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    require_choice(statistic, ("nees", "nis"), "statistic")
    shown = Shown.of(results)
    everyone = {name: x.simulation for name, x in shown.sides.items()}
    if not (shown.runs and any("network_nees_curve" in found for found in everyone.values())):
        raise InputError("expected the results of simulating a state-space model")
    ax = style.axes(ax, "Iteration", f"{statistic.upper()} per degree of freedom")
    # Picked, not averaged, since the band is for single iterations.
    picked = slice(None, None, -(-len(shown.iterations) // _MOST_CHECKS))
    times, runs, names = shown.iterations[picked], int(shown.runs), []
    for k, (name, found) in enumerate(everyone.items()):
        if "network_nees_curve" not in found:  # an algorithm with no covariance
            continue
        freedom = found["network_nis_dof_curve"][picked]
        if statistic == "nees":
            freedom = np.full(len(times), uncertain_components(found))
        with np.errstate(all="ignore"):
            ratio = found[f"network_{statistic}_curve"][picked] / freedom
        ratio, colour = np.where(ratio > 0, drawable(ratio), np.nan), style.colour(k)
        ax.plot(times, ratio, color=colour, linewidth=0.7)
        mark_line(ax, times, ratio, k, len(everyone))
        names.append((line_key(k, len(everyone)), style.label(name, labels)))
        band = chi_square_band(freedom, runs * independent_nodes(found, statistic, runs))
        ax.fill_between(times, *band, color="#ececec", linewidth=0, zorder=0)
        ax.plot(times, np.transpose(band), "--", color=colour, linewidth=0.6)
    least, most = float(ax.dataLim.minposy), float(ax.dataLim.y1)
    if most > 8 * least:
        ax.set_yscale("log")
        # A lost track leaves the figure, so that the band stays in sight.
        ax.set_ylim(max(least, _LEAST_RATIO) / 1.2, min(most, _MOST_RATIO) * 1.2)
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    ax.margins(x=0.01)
    if legend:
        style.legend(ax, [*names, (style.key(linestyle="--", linewidth=0.6), "95% band")])
    return ax

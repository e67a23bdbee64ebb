"""The figures of `--out`, each as a drawing of plain arrays, or None if it would show nothing."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from fadenet.report.renderers import Drawing
from fadenet.report.style import HEIGHT, figure_of, panels
from fadenet.results import Results
from fadenet.verbs.run.figures import errors, network, tracking
from fadenet.verbs.run.figures.cost import cost
from fadenet.verbs.run.figures.layout import NetworkMap
from fadenet.verbs.run.figures.shown import Shown, known

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fadenet.scenario import Scenario

Prepare = Callable[[Results], Drawing | None]


def _stacked(draws: Sequence[Callable[..., object]], height: float) -> "Figure":
    stacked = panels(len(draws), height)
    for draw, ax in zip(draws, stacked, strict=True):
        draw(ax=ax)
        ax.label_outer()
    figure = figure_of(stacked[0])
    if len(stacked) > 1:
        figure.align_ylabels()
    return figure


def _page(*draws: Callable[..., object], height: float = HEIGHT) -> Drawing:
    """A panel for each of these functions of an `ax`."""
    return partial(_stacked, draws, height)


def _topology(scenario: "Scenario") -> Drawing | None:
    if scenario.network.count == 1:
        return None
    return _page(partial(network.draw_topology, NetworkMap.of(scenario)), height=4.2)


def _profiles(scenario: "Scenario") -> Drawing | None:
    names, profiles = scenario.network.graph().nodes.names, network.profiles(scenario)
    if all(np.allclose(x, x[0], atol=0) for x in profiles.values()):
        return None
    draws = [partial(network.draw_profile, names, *x) for x in profiles.items() if x[1].any()]
    return _page(*draws, height=0.5 + 1.3 * len(draws))


def _steady_state(metric: str, results: Results) -> Drawing | None:
    shown = Shown.of(results).only(metric, f"network_{metric}")
    settled = any(
        errors.is_measured(x, metric) or known(x.theory.get(metric)) for x in shown.sides.values()
    )
    return _page(partial(errors.steady_state, shown, metric)) if settled else None


def _curves(metric: str, inset: bool, results: Results) -> Drawing | None:
    names = [f"network_{metric}_curve", *(["bound_curve"] if metric == "msd" else [])]
    shown = Shown.of(results).only(*names)
    if not any(map(shown.has, names)):
        return None
    return _page(partial(errors.learning_curves, shown, metric, inset=inset))


def _own_curve(name: str, results: Results) -> Drawing | None:
    names = f"network_{name}_curve", f"{name}_curve"
    shown = Shown.of(results).only(*names)
    return _page(partial(errors.curve, shown, name)) if any(map(shown.has, names)) else None


def _communication(results: Results) -> Drawing | None:
    shown = Shown.of(results).only()
    measured = [errors.is_measured(sides, "network_msd") for sides in shown.sides.values()]
    return _page(partial(errors.communication, shown)) if any(measured) and measured[1:] else None


def _cost(unit: str, results: Results) -> Drawing | None:
    shown = Shown.of(results).only(f"{unit}_curve", "network_msd_curve")
    return _page(partial(cost, shown, unit=unit)) if shown.has(f"{unit}_curve") else None


def _tracks(run: Callable[[], tracking.Run], close: bool, results: Results) -> Drawing | None:
    if results.verb == "theory" or (close and not run().has_close_view()):
        return None
    return _page(partial(tracking.draw_tracks, run(), close), height=4.6)


def _consistency(results: Results) -> Drawing | None:
    if not any("nis" in found for found in results.estimators.values()):
        return None
    curves = (f"network_{name}_curve" for name in ("nees", "nis", "nis_dof"))
    draw = partial(tracking.consistency, Shown.of(results).only("nees", "nis", "rmse", *curves))
    return _page(partial(draw, "nees"), partial(draw, "nis", legend=False), height=4.6)


def scenario_pages(scenario: "Scenario") -> dict[str, Callable[[], Drawing | None]]:
    """By file name, those that need no results, and so can be drawn during the work."""
    pages = {"topology": _topology}
    if "profiles" in scenario.model.figures:
        pages["profiles"] = _profiles
    return {name: partial(prepare, scenario) for name, prepare in pages.items()}


def result_pages(scenario: "Scenario", inset: bool) -> dict[str, Prepare]:
    """By file name, the others."""
    pages: dict[str, Prepare] = {}
    for metric in scenario.model.metrics:
        pages[f"learning_curves_{metric}"] = partial(_curves, metric, inset)
        pages[f"steady_state_{metric}"] = partial(_steady_state, metric)
    for name in scenario.own_curves():
        pages[f"curve_{name}"] = partial(_own_curve, name)
    spent = {"bits": "bits" in scenario.own_curves(), "energy": scenario.network.energy}
    pages |= {f"cost_{unit}": partial(_cost, unit) for unit in spent if spent[unit]}
    run = cache(partial(tracking.Run.of, scenario))
    by_model: dict[str, Prepare] = {
        "consistency": _consistency,
        "tracks": partial(_tracks, run, False),
        "tracks_close": partial(_tracks, run, True),
    }
    pages |= {name: x for name, x in by_model.items() if name in scenario.model.figures}
    return pages | {"communication": _communication}

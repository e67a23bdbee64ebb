"""The figures of predict, simulate and run, and which of them `--out` writes."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fadenet.report.report import Draw
from fadenet.report.style import figure_of, panels
from fadenet.scenario import Scenario
from fadenet.verbs.run.figures import errors, network, tracking

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset


def _has(results: "Dataset", name: str) -> bool:
    return any(
        np.isfinite(results[key]).any() for key in (name, f"theory_{name}") if key in results
    )


def _profiles(scenario: Scenario, results: "Dataset") -> "Figure | None":
    quantities = [name for name, values in network.profiles(scenario).items() if values.any()]
    stacked = panels(len(quantities), 0.5 + 1.3 * len(quantities))
    for ax, quantity in zip(stacked, quantities, strict=True):
        network.profile(scenario, quantity, ax=ax).label_outer()
    stacked[0].figure.align_labels()
    return figure_of(stacked[0])


def _topology(scenario: Scenario, results: "Dataset") -> "Figure | None":
    return figure_of(network.topology(scenario, ax=panels(height=4.2)[0]))


def _steady_state(metric: str, scenario: Scenario, results: "Dataset") -> "Figure | None":
    return (
        figure_of(errors.steady_state(results, metric, ax=panels()[0]))
        if _has(results, metric)
        else None
    )


def _curves(metric: str, scenario: Scenario, results: "Dataset") -> "Figure | None":
    known = _has(results, f"network_{metric}_curve") or _has(results, "bound_curve")
    return figure_of(errors.learning_curves(results, metric, ax=panels()[0])) if known else None


def _own_curve(name: str, scenario: Scenario, results: "Dataset") -> "Figure | None":
    return figure_of(errors.curve(results, name, ax=panels()[0])) if "bits" in results else None


def _communication(scenario: Scenario, results: "Dataset") -> "Figure | None":
    comparable = "bits" in results and len(scenario.estimators) > 1
    return figure_of(errors.communication(results, ax=panels()[0])) if comparable else None


def _tracks(close: bool, scenario: Scenario, results: "Dataset") -> "Figure | None":
    if "bits" not in results or (close and scenario.network.graph().nodes.positions is None):
        return None
    return figure_of(tracking.tracks(scenario, close=close, ax=panels(height=4.6)[0]))


def _consistency(scenario: Scenario, results: "Dataset") -> "Figure | None":
    if "nis" not in results:
        return None
    top, bottom = panels(2, 4.6)
    tracking.consistency(results, "nees", ax=top).label_outer()
    tracking.consistency(results, "nis", ax=bottom, legend=False)
    return figure_of(top)


_BY_MODEL: dict[str, Callable[[Scenario, "Dataset"], "Figure | None"]] = {
    "profiles": _profiles,
    "tracks": functools.partial(_tracks, False),
    "tracks_close": functools.partial(_tracks, True),
    "consistency": _consistency,
}


def pages(scenario: Scenario) -> dict[str, Draw]:
    """By file name, what draws each figure of `--out`."""
    drawers: dict[str, Callable[[Scenario, Dataset], Figure | None]] = {
        "topology": _topology,
        "communication": _communication,
    }
    for metric in scenario.model.metrics:
        drawers[f"steady_state_{metric}"] = functools.partial(_steady_state, metric)
        drawers[f"learning_curves_{metric}"] = functools.partial(_curves, metric)
    for name in scenario.own_curves():
        drawers[f"curve_{name}"] = functools.partial(_own_curve, name)
    drawers |= {name: _BY_MODEL[name] for name in scenario.model.figures}
    return {name: functools.partial(draw, scenario) for name, draw in drawers.items()}

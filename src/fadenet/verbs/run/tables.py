"""The details of predict, simulate and run, made to fit 80 columns."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.models.bound import is_own_score
from fadenet.report.text import decibels, filled, fixed, sentences, stderr_in_decibels, table
from fadenet.results import METRICS, Results, Sides, sides_of
from fadenet.runtime import Traffic
from fadenet.verbs.run.given import honest_nodes
from fadenet.verbs.run.verdicts import Verdicts

_MOST_NODE_ROWS = 48  # over all estimators; beyond it, three nodes stand for the rest
_MOST_COMPONENTS = 6
_BOUNDS = {
    "bound": "Cramer-Rao bound dB",
    "msd_lower": "MSD at least, dB",
    "msd_upper": "MSD at most, dB",
}
_STABILITY = {
    "Stable": "stable",
    "Mean-square\nradius": "spectral_radius",
    "Mean\nradius": "mean_spectral_radius",
    "Sufficient\ncondition": "paper_condition",
    "Condition\nholds": "paper_condition_holds",
}
_SECOND_COLUMN = ("emse", "nees")


def _shown(name: str, value: float) -> str:
    if name in (*METRICS, "bias"):
        return fixed(decibels(value) * (2 if name == "bias" else 1))
    return fixed(value, ".4g")


def _cells(sides: Sides, name: str, pick: Any, prefix: str = "") -> list[str]:
    """A quantity's theory, simulation, standard error and difference, as far as they were asked."""

    def value(side: dict[str, Any], suffix: str = "") -> Any:
        if prefix and name + suffix in side and prefix + name not in side:
            return np.mean(side[name + suffix])  # this side has no network mean of its own
        return pick(side[prefix + name + suffix]) if prefix + name + suffix in side else np.nan

    cells = [_shown(name, value(sides.theory))] if sides.theory else []
    if sides.simulation:
        mean, stderr = value(sides.simulation), value(sides.simulation, "_stderr")
        if name in METRICS:
            cells += [_shown(name, mean), fixed(stderr_in_decibels(stderr, mean))]
        else:
            cells += [_shown(name, mean), "-" if name == "bias" else fixed(stderr, ".2g")]
    if all(sides):
        levels = [decibels(value(side)) if name in METRICS else np.nan for side in sides]
        cells.append(fixed(levels[1] - levels[0], "+z.2f"))
    return cells


def _headers(sides: Sides) -> list[str]:
    headers = ["Theory"] * bool(sides.theory) + ["Simul.", "s.e."] * bool(sides.simulation)
    return headers + ["Diff."] * all(sides)


def _label(name: str) -> str:
    return name.upper() + " dB" * (name in METRICS)


def _shown_nodes(sides: Sides, names: Any, room: int) -> list[tuple[str, int]]:
    # Ranked by theory where there is one, since the extremes of a simulation are mostly luck.
    predicted = np.isfinite(sides.theory.get("msd", np.nan)).all()
    msd = (sides.theory if predicted else sides.simulation or sides.theory)["msd"]
    if len(names) <= max(room, 3):
        return [(str(name), k) for k, name in enumerate(names)]
    order = np.argsort(msd, kind="stable")
    ranked = {"best": order[0], "median": order[len(order) // 2], "worst": order[-1]}
    return [(f"{names[k]} ({rank})", k) for rank, k in ranked.items()]


def _by_node(results: Results, everyone: dict[str, Sides]) -> Iterator[Any]:
    for name, sides in everyone.items():
        if not (sides.simulation or np.isfinite(sides.theory.get("msd", np.nan)).any()):
            continue
        known = sides.theory.keys() | sides.simulation.keys()
        quantities = ["msd", *(quantity for quantity in _SECOND_COLUMN if quantity in known)]
        nodes = _shown_nodes(sides, results.coordinates["node"], _MOST_NODE_ROWS // len(everyone))
        headers = [f"{q.upper()}\n{header}" for q in quantities for header in _headers(sides)]
        rows = [
            [label, *(c for q in quantities for c in _cells(sides, q, operator.itemgetter(k)))]
            for label, k in nodes
        ]
        estimator = results.scenario.estimators[name]
        title = f"{name}: {estimator.label}, errors in dB"
        yield filled(title, ["Node", *headers], rows)


def _network_rows(sides: Sides, honest: np.ndarray | slice) -> Iterator[list[str]]:
    def root_mean_square(values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(np.square(values[honest]), axis=0))

    known, blanks = sides.theory.keys() | sides.simulation.keys(), [""] * (len(_headers(sides)) - 1)
    for name in (*METRICS, "nees", "nis"):
        if name in known:
            yield [_label(name), *_cells(sides, name, float, "network_")]
    if "nis_dof" in known:
        yield ["Ideal NIS", *_cells(sides, "nis_dof", float, "network_")]
    if "bias" in known and "rmse" not in known:
        yield ["Squared bias dB", *_cells(sides, "bias", root_mean_square)]
    rmse = sides.simulation.get("rmse", sides.theory.get("rmse", np.empty((1, 0))))
    for k in range(min(rmse.shape[1], _MOST_COMPONENTS)):
        yield [f"RMSE x{k}", *_cells(sides, "rmse", lambda x, k=k: root_mean_square(x[:, k]))]
    if "network_log_likelihood" in known:
        yield ["Log-likelihood", *_cells(sides, "log_likelihood", float, "network_")]
    for name in sides.simulation:
        if f"network_{name}_stderr" in known and is_own_score(name):
            yield [name, *_cells(sides, name, float, "network_")]
    for name, label in _BOUNDS.items():
        if name in sides.theory:
            yield [label, fixed(decibels(np.mean(sides.theory[name]))), *blanks]


def _network(everyone: dict[str, Sides], honest: np.ndarray | slice) -> Iterator[Any]:
    rows = []
    for name, sides in everyone.items():
        own = [row for row in _network_rows(sides, honest) if set(row[1:]) - {"-", ""}]
        rows += [[name * (not k), *row] for k, row in enumerate(own)]
    if rows:
        headers = ["Estimator", "Quantity", *_headers(sides)]
        yield filled("Steady state, averaged over the network", headers, rows, labels=2)


def _stability_cell(theory: dict[str, Any], name: str) -> str:
    value = np.max(theory.get(name, np.nan))
    return ("yes" if value else "no") if value.dtype == bool else fixed(value, ".6g")


def _stability(everyone: dict[str, Sides]) -> Iterator[Any]:
    rows = [
        [name, *(_stability_cell(sides.theory, key) for key in _STABILITY.values())]
        for name, sides in everyone.items()
        if "spectral_radius" in sides.theory
    ]
    if rows:
        yield filled("Stability", ["Estimator", *_STABILITY], rows)


def _traffic(everyone: dict[str, Sides]) -> Iterator[Any]:
    rows = [
        [name, *(f"{sides.simulation[key]:,.1f}".removesuffix(".0") for key in Traffic._fields)]
        for name, sides in everyone.items()
        if sides.simulation
    ]
    if rows:
        yield table("Sent in an iteration", ["Estimator", *map(str.title, Traffic._fields)], rows)


def tables(results: Results, verdicts: Verdicts) -> list[Any]:
    """With the verdicts last, where the eye lands."""
    everyone = sides_of(results)
    with np.errstate(all="ignore"):
        return [
            *_by_node(results, everyone),
            *_network(everyone, honest_nodes(results.scenario)),
            *_stability(everyone),
            *_traffic(everyone),
            *sentences(("Network", verdict.text) for verdict in verdicts.network),
            *sentences((name, verdict.text) for name, verdict in verdicts.estimators),
        ]

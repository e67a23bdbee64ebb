"""The JSON of predict, simulate and run."""

from typing import Any

import numpy as np

from fadenet.report.strict_json import FORMAT
from fadenet.report.text import decibels
from fadenet.results import METRICS, Results, Sides, sides_of, without_curves
from fadenet.verbs.run.verdicts import Verdicts

_BOUNDS = ("bound", "_lower", "_upper", "observable", "detectable")


def _theory(values: dict[str, Any]) -> dict[str, Any]:
    values = {
        name: None if np.asarray(value).dtype.kind == "f" and np.isnan(value).all() else value
        for name, value in without_curves(values).items()
    }
    applies, reason = values.pop("applies"), values.pop("reason", None)
    bounds = {name: x for name, x in values.items() if any(word in name for word in _BOUNDS)}
    beside = {"bounds": bounds} if bounds and not values.get("exact") else {}
    if applies:
        return {"theory": values} | ({"reason": reason} if reason else {}) | beside
    return {"theory": None, "reason": reason} | beside


def _differences(sides: Sides) -> dict[str, Any]:
    """Simulation over theory, in dB."""
    theory, simulation = sides
    names = [name for metric in METRICS for name in (metric, f"network_{metric}")]
    with np.errstate(invalid="ignore"):
        return {
            name: decibels(simulation[name]) - decibels(theory[name])
            for name in names
            if name in simulation and np.isfinite(theory.get(name, np.nan)).any()
        }


def document(results: Results, verdicts: Verdicts) -> dict[str, Any]:
    estimators = {}
    for name, sides in sides_of(results).items():
        entry = _theory(sides.theory) if sides.theory else {}
        if sides.simulation:
            entry["simulation"] = without_curves(sides.simulation)
        if all(sides):
            entry["difference_db"] = _differences(sides) or None
        estimators[name] = entry | {"verdicts": [v._asdict() for v in verdicts.on(name)]}
    head: dict[str, Any] = {"format": FORMAT, "nodes": results.coordinates["node"]}
    if results.verb != "theory":
        settings = results.scenario.simulation
        head["settings"] = settings.model_dump(exclude_none=True) | {"tail": settings.tail_length}
    return head | {"estimators": estimators, "verdicts": [v._asdict() for v in verdicts.network]}

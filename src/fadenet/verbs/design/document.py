"""The JSON of `design`."""

from typing import Any

import numpy as np

from fadenet.report.strict_json import FORMAT
from fadenet.results import Quantities, Results


def _labelled(labels: Any, values: np.ndarray) -> dict[str, Any]:
    """Without the blanks."""
    given = ~np.isnan(values) if values.dtype.kind == "f" else values.astype(bool)
    return {labels[k]: values[k] for k in np.flatnonzero(given)}


def summary(results: Results, quantities: Quantities) -> dict[str, Any]:
    """One estimator's findings as plain values. Those over links and searches go by name."""
    entry: dict[str, Any] = {}
    for name, (dimensions, values) in quantities.items():
        if dimensions in (("link",), ("search",), ("mixing_rule",)):
            entry[name] = _labelled(results.coordinates[dimensions[0]], values)
        elif dimensions != ("point",):
            entry[name] = values
    if "changed" in entry:
        entry["changed"] = list(entry["changed"])
    if "ring_place" in entry:
        names = results.coordinates["node"]
        entry["ring_order"] = [names[k] for k in np.argsort(entry.pop("ring_place"))]
    return entry


def document(results: Results) -> dict[str, Any]:
    estimators = {}
    for name, quantities in results.estimators.items():
        entry = summary(results, quantities)
        # JSON has no infinity, so what it stands for is said outright.
        if "max_fading" in entry:
            entry["survives_any_fading"] = entry["max_fading"] == np.inf
        if "gain_db" in entry:
            entry["gain_is_unbounded"] = entry["gain_db"] == np.inf
        texts = {key: entry[key] or None for key in ("reason", "note")}
        reason = {"reason": entry["reason"]} if entry["reason"] else {}
        estimators[name] = {"design": entry | texts} | reason
    return {
        "format": FORMAT,
        "nodes": results.coordinates["node"],
        "settle": results.attributes.get("settle"),
        "match": results.attributes.get("match"),
        "estimators": estimators,
    }

"""The JSON of `design`, and what its `--out` holds."""

from typing import Any

import numpy as np

from fadenet.report import design_figures
from fadenet.report.folder import OutputFolder
from fadenet.report.strict_json import FORMAT, write_json
from fadenet.report.style import figure_files, panels, save_figure
from fadenet.results import Findings, Quantities, save, to_dataset
from fadenet.scenario import Scenario
from fadenet.scenario.writing import to_toml

FILE_NAMES = ("improved.toml", "design.nc", "design.json", *figure_files("step", "shares"))


def _labelled(labels: Any, values: np.ndarray) -> dict[str, Any]:
    """Without the blanks."""
    given = ~np.isnan(values) if values.dtype.kind == "f" else values.astype(bool)
    return {labels[k]: values[k] for k in np.flatnonzero(given)}


def summary(findings: Findings, quantities: Quantities) -> dict[str, Any]:
    """One estimator's findings as plain values. Those over links and searches go by name."""
    entry: dict[str, Any] = {}
    for name, (dimensions, values) in quantities.items():
        if dimensions in (("link",), ("search",), ("mixing_rule",)):
            entry[name] = _labelled(findings.coordinates[dimensions[0]], values)
        elif dimensions != ("point",):
            entry[name] = values
    entry["changed"] = list(entry["changed"])
    if "ring_place" in entry:
        names = findings.coordinates["node"]
        entry["ring_order"] = [names[k] for k in np.argsort(entry.pop("ring_place"))]
    return entry


def document(findings: Findings) -> dict[str, Any]:
    estimators = {}
    for name, quantities in findings.estimators.items():
        entry = summary(findings, quantities)
        # JSON has no infinity, so what it stands for is said outright.
        if "max_fading" in entry:
            entry["survives_any_fading"] = entry["max_fading"] == np.inf
        entry["gain_is_unbounded"] = entry["gain_db"] == np.inf
        texts = {key: entry[key] or None for key in ("reason", "note")}
        reason = {"reason": entry["reason"]} if entry["reason"] else {}
        estimators[name] = {"design": entry | texts} | reason
    return {
        "format": FORMAT,
        "nodes": findings.coordinates["node"],
        "settle": findings.attributes.get("settle"),
        "estimators": estimators,
    }


def write_results(findings: Findings, improved: Scenario, folder: OutputFolder) -> None:
    dataset = to_dataset(findings)
    (folder / "improved.toml").write_text(to_toml(improved, folder.path), encoding="utf-8")
    write_json(folder / "design.json", document(findings))
    save(dataset, folder / "design.nc")
    if "step_curve" in dataset:
        save_figure(design_figures.step_range(dataset, ax=panels()[0]).figure, folder, "step")
    if "node_share" in dataset:
        save_figure(design_figures.error_shares(dataset, ax=panels()[0]).figure, folder, "shares")

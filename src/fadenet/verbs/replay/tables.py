"""What replay prints: the account of the log's rows, scores, and the last estimates."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.read_report import read_report_of, read_report_text
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import fixed, sentences, table
from fadenet.results import Quantities, Results

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_NODES, _MOST_COMPONENTS = 60, 6  # in a printed table
_SCORES = {
    "rmse": "RMSE",
    "prediction_rmse": "one-step error",
    "persistence_rmse": "repeating last",
    "nis": "NIS",
    "inlier_nis": "inlier NIS",
    "nees": "NEES",
}


def document(results: Results) -> dict[str, Any]:
    """All but the quantities over time, of which it has the last."""
    estimators = {}
    for name, found in results.estimators.items():
        entry = {key: x.values for key, x in found.items() if set(x.dimensions) <= {"node"}}
        last = [key for key in ("estimate", "deviation", "spread") if key in found]
        estimators[name] = {"replay": entry | {f"last_{k}": found[k].values[-1] for k in last}}
    attributes = results.attributes
    return {
        "format": FORMAT,
        "nodes": results.coordinates["node"],
        "settings": {"runs": attributes["runs"], "seed": attributes["seed"]},
        "log": read_report_of(results),
        "estimators": estimators,
    }


def _score(found: Quantities, key: str, index: int | tuple[()] = ()) -> str:
    text = fixed(np.asarray(found[key].values)[index], ".4g")
    if f"{key}_spread" in found:
        text += f" +/- {fixed(np.asarray(found[f'{key}_spread'].values)[index], '.2g')}"
    return text


def _nodes(results: Results, name: str) -> "RenderableType":
    found, names = results.estimators[name], results.coordinates["node"]
    last = found["estimate"].values[-1]
    shown = min(last.shape[1], _MOST_COMPONENTS // (2 if np.iscomplexobj(last) else 1))
    score = "rmse" if "rmse" in found else "prediction_rmse"
    rows = (
        [
            str(names[k]),
            f"{found['readings'].values[k]:,.0f}",
            _score(found, score, k),
            *(f"{x:.6g}" for x in last[k, :shown]),
        ]
        for k in range(min(len(names), _MOST_NODES))
    )
    title = f"{name}: the last estimates"
    if len(names) > _MOST_NODES or shown < last.shape[1]:
        title += ", in part (--out writes all)"
    headers = ["node", "readings", _SCORES[score], *(f"x{k}" for k in range(shown))]
    return table(title, headers, rows)


def _swollen(found: Quantities) -> bool:
    """Whether outliers make up much of the NIS."""
    return bool(found["network_nis"].values > 1.25 * found["network_inlier_nis"].values)


def tables(results: Results) -> Iterator["RenderableType"]:
    estimators, runs = results.estimators, results.attributes["runs"]
    yield read_report_text(read_report_of(results))
    yield from (_nodes(results, name) for name in estimators)
    keys = [key for key in _SCORES if key in next(iter(estimators.values()))]
    if "inlier_nis" in keys and not any(map(_swollen, estimators.values())):
        keys.remove("inlier_nis")
    rows = (
        [name, *(_score(found, f"network_{key}") for key in keys), f"{found['bits'].values:,.0f}"]
        for name, found in estimators.items()
    )
    title = "The network" + (f": mean +/- standard deviation of {runs:,} runs" if runs > 1 else "")
    yield table(title, ["estimator", *(_SCORES[k] for k in keys), "bits a step"], rows)
    yield from sentences(
        (name, found["verdict"].values) for name, found in estimators.items() if "verdict" in found
    )

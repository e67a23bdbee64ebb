"""What replay prints: the account of the log's rows, scores, and the last estimates."""

import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.read_report import read_report_of, read_report_text
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import fixed, sentences, table
from fadenet.results import Quantities, Results
from fadenet.verbs.replay.estimators import Replay

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS, _MOST_COMPONENTS, _MOST_SCORES = 60, 6, 5  # the last under headers of one line
_WIDEST = 80  # characters of a table, beyond which a terminal would cut its numbers
_SCORES = {
    "rmse": "RMSE",
    "median_error": "median",
    "error_95": "95%",
    "prediction_rmse": "one-step error",
    "prediction_loss": "one-step loss",
    "persistence_rmse": "repeating last",
    "nis": "NIS",
    "inlier_nis": "inlier NIS",
    "nees": "NEES",
}


def _read_report(replay: Replay) -> dict[str, Any]:
    times = sum(len(results.coordinates["time"]) for results in replay.values())
    return read_report_of(next(iter(replay.values()))) | {"times": times}


def _entries(results: Results) -> dict[str, Any]:
    estimators = {}
    for name, found in results.estimators.items():
        entry = {key: x.values for key, x in found.items() if set(x.dimensions) <= {"node"}}
        last = [key for key in ("estimate", "deviation", "spread", "covariance") if key in found]
        estimators[name] = {"replay": entry | {f"last_{k}": found[k].values[-1] for k in last}}
    return {"estimators": estimators}


def document(replay: Replay) -> dict[str, Any]:
    """All but the quantities over time, of which it has the last."""
    first = next(iter(replay.values()))
    tracks = {tag: _entries(results) for tag, results in replay.items()}
    return {
        "format": FORMAT,
        "nodes": first.coordinates["node"],
        "settings": {"runs": first.attributes["runs"], "seed": first.attributes["seed"]},
        "log": _read_report(replay),
        **tracks.get("", {"tracks": tracks}),
    }


def _scores(results: Results) -> dict[str, str]:
    """The header of each that it has. The first is the one that is shown by node."""
    own = json.loads(results.attributes.get("own_scores", "[]"))
    found = next(iter(results.estimators.values()))
    return {key: x for key, x in _SCORES.items() if key in found} | {key: key for key in own}


def _score(found: Quantities, key: str, index: int | tuple[()] = ()) -> str:
    text = fixed(np.asarray(found[key].values)[index], ".4g")
    if f"{key}_spread" in found:
        text += f" +/- {fixed(np.asarray(found[f'{key}_spread'].values)[index], '.2g')}"
    return text


def _last(replay: Replay, name: str) -> "RenderableType":
    """A row for each node. A centre has one in all, and so has each tag, as the nodes' mean."""
    first = next(iter(replay.values()))
    central, example = first.scenario.estimators[name].has_pattern("centre"), first.estimators[name]
    size, complex = example["estimate"].values.shape[2], np.iscomplexobj(example["estimate"].values)
    shown = min(size, _MOST_COMPONENTS // (1 + complex))
    score = dict(itertools.islice(_scores(first).items(), 1))

    def row(label: object, found: Quantities, node: int | None) -> list[str]:
        chosen = slice(None) if node is None else slice(node, node + 1)
        last = found["estimate"].values[-1, chosen, :shown]
        return [
            str(label),
            f"{found['readings'].values[chosen].sum():,.0f}",
            *(
                _score(found, f"network_{key}") if node is None else _score(found, key, node)
                for key in score
            ),
            *(f"{x:.6g}" for x in (last[0] if central or node is not None else last.mean(axis=0))),
        ]

    title, names = f"{name}: the last estimates", first.coordinates["node"]
    if "" not in replay:
        title, count = title if central else f"{title}, as means over the nodes", len(replay)
        rows = (row(tag, results.estimators[name], None) for tag, results in replay.items())
    elif central:
        count, rows = 1, (row("centre", found, None) for found in [example])
    else:
        count, rows = len(names), (row(node, example, k) for k, node in enumerate(names))
    labels = [label for label, _ in json.loads(first.attributes["components"])[:shown]]
    headers = ["node" if "" in replay else "track", "readings", *score.values(), *labels]
    cells = list(itertools.islice(rows, _MOST_ROWS))
    ends = np.cumsum([2 + max(map(len, column)) for column in zip(headers, *cells, strict=True)])
    kept = max(int(np.sum(ends <= _WIDEST)), len(headers) - shown + 1)
    if count > _MOST_ROWS or shown < size or kept < len(headers):
        title += ", in part (--out writes all)"
    return table(title, headers[:kept], (row[:kept] for row in cells))


def _swollen(found: Quantities) -> bool:
    """Whether outliers make up much of the NIS."""
    return bool(found["network_nis"].values > 1.25 * found["network_inlier_nis"].values)


def tables(replay: Replay) -> Iterator["RenderableType"]:
    first = next(iter(replay.values()))
    yield read_report_text(_read_report(replay))
    yield from (_last(replay, name) for name in first.estimators)
    every = {
        f"{name}, {tag}" if tag else name: results.estimators[name]
        for name in first.estimators
        for tag, results in itertools.islice(replay.items(), _MOST_ROWS)
    }
    keys = _scores(first)
    if "inlier_nis" in keys and not any(map(_swollen, every.values())):
        del keys["inlier_nis"]
    rows = (
        [name, *(_score(found, f"network_{key}") for key in keys), f"{found['bits'].values:,.0f}"]
        for name, found in every.items()
    )
    runs = first.attributes["runs"]
    title = "The network" + (f": mean +/- standard deviation of {runs:,} runs" if runs > 1 else "")
    headers = ["estimator", *keys.values(), "bits a step"]
    if len(keys) > _MOST_SCORES:
        headers = [header.replace(" ", "\n", 1) for header in headers]
    yield table(title, headers, rows)
    yield from sentences((name, x["verdict"].values) for name, x in every.items() if "verdict" in x)

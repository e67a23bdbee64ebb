"""What `live` prints, as tables and as JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.read_report import read_report_of, read_report_text
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import fixed, listed, table
from fadenet.results import Results
from fadenet.verbs.live import disagreement

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_NODES, _MOST_COMPONENTS, _MOST_LINKS = 40, 4, 8  # in a table; the links of one node


def nodes_table(
    title: str,
    names: Sequence[object],
    steps: np.ndarray,
    estimates: np.ndarray,
    links: Iterable[tuple[object, object, int, int]],
) -> "RenderableType":
    heard: dict[str, list[tuple[float, str]]] = {}
    for sender, receiver, due, got in links:
        if due:
            heard.setdefault(str(receiver), []).append((got / due, f"{sender}:{got / due:.0%}"))
    shown = min(estimates.shape[1], _MOST_COMPONENTS // (2 if estimates.dtype.kind == "c" else 1))
    if len(names) > _MOST_NODES or shown < estimates.shape[1]:
        title += ", in part (--out writes all)"
    rows = (
        [
            str(name),
            listed([text for _, text in sorted(heard.get(str(name), []))], _MOST_LINKS) or "-",
            f"{steps[k]:,}",
            *(fixed(x, ".5g") for x in estimates[k, :shown]),
            fixed(apart, ".2g"),
        ]
        for k, (name, apart) in enumerate(
            zip(names[:_MOST_NODES], disagreement(estimates), strict=False)
        )
    )
    headers = ["node", "delivery from", "steps", *(f"x{k}" for k in range(shown)), "off mean"]
    return table(title, headers, rows, labels=2)


def link_counts(results: Results, *names: str) -> list[tuple[object, object, int, int]]:
    """With the messages of these estimators together."""
    ends = [results.coordinates[key] for key in ("sender", "receiver")]
    counts: list[Any] = [
        sum(results.estimators[name][key].values for name in names)
        for key in ("messages", "delivered")
    ]
    return list(zip(*(column.tolist() for column in ends + counts), strict=True))


def _refused(results: Results, name: str) -> dict[str, int]:
    totals = results.estimators[name]["refused"].values.sum(axis=0).tolist()
    return dict(zip(results.coordinates["reason"], totals, strict=True))


def tables(results: Results) -> Iterator["RenderableType"]:
    yield read_report_text(read_report_of(results))
    for name, found in results.estimators.items():
        steps, last = found["steps"].values, found["estimate"].values[-1]
        nodes, links = results.coordinates["node"], link_counts(results, name)
        yield nodes_table(f"{name}: the last estimates", nodes, steps, last, links)
        refused = [f"{n:,} {reason}" for reason, n in _refused(results, name).items() if n]
        yield (
            f"{found['steps_a_second'].values:,.0f} steps a second, and a median of "
            f"{1000 * found['latency'].values:.2g} ms for a node's step. "
            f"Datagrams ignored: {', '.join(refused) or 'none'}.\n"
        )


def document(results: Results) -> dict[str, Any]:
    attributes, estimators = results.attributes, dict[str, Any]()
    for name, found in results.estimators.items():
        last = ("estimate", "deviation", "disagreement")
        links = [link for link in link_counts(results, name) if link[2]]
        entry = {key: found[key].values for key in ("steps", "steps_a_second", "latency")}
        entry |= {f"last_{key}": found[key].values[-1] for key in last if key in found}
        entry["loss"] = {"per_link": [(a, b, max(1 - got / due, 0)) for a, b, due, got in links]}
        estimators[name] = {"live": entry | {"refused": _refused(results, name)}}
    for name in json.loads(attributes["skipped"]):
        estimators[name] = {"live": None, "reason": "live nodes have no centre"}
    return {
        "format": FORMAT,
        "nodes": results.coordinates["node"],
        "settings": {"seed": attributes["seed"], "pace": attributes["pace"] or None},
        "log": read_report_of(results),
        "estimators": estimators,
    }

"""What `live` prints, and the table of each link's delivery."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fadenet.deployment import disagreement
from fadenet.errors import InputError, with_remedy
from fadenet.report.account import account_of, account_text
from fadenet.report.spreadsheet import write_csv
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import fixed, listed, table
from fadenet.results import Findings

DELIVERY_COLUMNS = ("sender", "receiver", "delivery", "messages", "delivered")
_MOST_NODES, _MOST_COMPONENTS, _MOST_LINKS = 40, 4, 8  # in a table; the links of one node


def claim_delivery(path: Path) -> None:
    """Refuse now a file that could not be written at the end, or that is not a node's own."""
    try:
        with path.open("a+b") as file:
            file.seek(0)
            header = file.readline(100)
    except OSError as error:
        raise InputError(f"cannot write it: {with_remedy(error)}", file=str(path)) from None
    if header and header.strip() != ",".join(DELIVERY_COLUMNS).encode():
        raise InputError("not overwritten: it is not a table of delivery", file=str(path))


def write_delivery(path: Path, links: Iterable[tuple[Any, Any, int, int]]) -> None:
    """From rows of sender, receiver, messages due and delivered. Unused links are left out."""
    rows = ((a, b, min(got / due, 1.0), due, got) for a, b, due, got in links if due)
    write_csv(path, DELIVERY_COLUMNS, rows)


def nodes_table(title: str, names: Any, steps: Any, estimates: Any, links: Iterable[Any]) -> Any:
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


def link_counts(findings: Findings, *names: str) -> list[tuple[Any, Any, int, int]]:
    """With the messages of these estimators together."""
    ends = [findings.coordinates[key] for key in ("sender", "receiver")]
    counts: list[Any] = [
        sum(findings.estimators[name][key].values for name in names)
        for key in ("messages", "delivered")
    ]
    return list(zip(*(column.tolist() for column in ends + counts), strict=True))


def _refused(findings: Findings, name: str) -> dict[str, int]:
    totals = findings.estimators[name]["refused"].values.sum(axis=0).tolist()
    return dict(zip(findings.coordinates["reason"], totals, strict=True))


def tables(findings: Findings) -> Iterator[Any]:
    yield account_text(account_of(findings))
    for name, found in findings.estimators.items():
        steps, last = found["steps"].values, found["estimate"].values[-1]
        nodes, links = findings.coordinates["node"], link_counts(findings, name)
        yield nodes_table(f"{name}: the last estimates", nodes, steps, last, links)
        refused = [f"{n:,} {reason}" for reason, n in _refused(findings, name).items() if n]
        yield (
            f"{found['steps_a_second'].values:,.0f} steps a second, and a median of "
            f"{1000 * found['latency'].values:.2g} ms for a node's step. "
            f"Datagrams ignored: {', '.join(refused) or 'none'}.\n"
        )


def document(findings: Findings) -> dict[str, Any]:
    attributes, estimators = findings.attributes, dict[str, Any]()
    for name, found in findings.estimators.items():
        last = ("estimate", "deviation", "disagreement")
        links = [link for link in link_counts(findings, name) if link[2]]
        entry = {key: found[key].values for key in ("steps", "steps_a_second", "latency")}
        entry |= {f"last_{key}": found[key].values[-1] for key in last if key in found}
        entry["loss"] = {"per_link": [(a, b, max(1 - got / due, 0)) for a, b, due, got in links]}
        estimators[name] = {"live": entry | {"refused": _refused(findings, name)}}
    for name in json.loads(attributes["skipped"]):
        estimators[name] = {"live": None, "reason": "live nodes have no centre"}
    return {
        "format": FORMAT,
        "nodes": findings.coordinates["node"],
        "settings": {"seed": attributes["seed"], "pace": attributes["pace"] or None},
        "log": account_of(findings),
        "estimators": estimators,
    }

"""What `export` shows, and the files that it writes."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fadenet.report.report import Report
from fadenet.report.text import counted, table
from fadenet.verbs.export.outcome import FILES, Export

if TYPE_CHECKING:
    from rich.console import RenderableType

_ROWS = {
    "flash": "Flash on a Cortex-M4",
    "tables": "  of which tables",
    "state": "RAM: the node",
    "message": "RAM: one message",
    "stack": "RAM: stack on a Cortex-M4, at most",
    "sent": "Payload sent in a step, at most",
    "heard": "Payload heard in a step, at most",
}
_MESSAGE_HEADER = 32  # bytes of a fadenet_message before its payload, at most


def _bytes(found: Export) -> dict[str, int | None]:
    sources, node = found.sources, found.sources.node
    return {
        "flash": found.footprint.flash,
        "tables": sources.table_bytes,
        "state": sources.state_bytes,
        "message": _MESSAGE_HEADER + node.largest_payload,
        "stack": found.footprint.stack,
        **dict(zip(("sent", "heard"), node.traffic(), strict=True)),
    }


def document(found: Export) -> dict[str, object]:
    node = found.sources.node
    return {
        "estimator": node.estimator,
        "precision": node.real.name,
        "centre": node.program.plan.central,
        "nodes": [{"name": x, "hears": node.neighbours(k)} for k, x in enumerate(node.names)],
        "left_out": node.left_out,
        "bytes": _bytes(found),
        "single_precision": {
            "verdict": found.precision.verdict,
            "reason": found.precision.reason,
            "network_msd": found.precision.msd,
        },
    }


def tables(found: Export) -> Iterator["RenderableType"]:
    node, count = found.sources.node, len(found.sources.node.names)
    where = f"the centre of {counted(count, 'node')}" if node.program.plan.central else "a node"
    rows = [(_ROWS[name], "-" if x is None else f"{x:,}") for name, x in _bytes(found).items()]
    yield table(f"{node.estimator}, for {where}, in {node.real.name}", ["", "Bytes"], rows)
    if found.footprint.obstacle:
        yield f"Flash and stack were not measured: {found.footprint.obstacle}."
    if node.left_out:
        yield f"Real faults take the place of the scenario's {' and '.join(node.left_out)}."
    sentence = found.precision.sentence
    yield f"{sentence[0].upper()}{sentence[1:]}."


def _write(name: str, found: Export, path: Path) -> None:
    path.write_text(found.files[name], encoding="ascii")


def export_report() -> Report[Export]:
    files = {name: functools.partial(_write, name) for name in FILES}
    return Report("export", tables, document, files=files, document_name="export.json")

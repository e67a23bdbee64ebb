"""What became of a log's rows, as `replay`, `live` and `fit` tell it."""

import json
from typing import Any

from fadenet.report.text import counted, listed
from fadenet.results import Results


def read_report_of(results: Results) -> dict[str, Any]:
    return json.loads(results.attributes["log"]) | {"times": len(results.coordinates["time"])}


def read_report_text(log: dict[str, Any]) -> str:
    times = f", at {counted(log['times'], 'time')}" if "times" in log else ""
    lines = [
        f"Used {log['used']:,} of {counted(log['rows'], 'row')}{times}: "
        f"{log['dropped']:,} dropped, {log['reordered']:,} reordered, {log['merged']:,} merged."
    ]
    for entry in log["entries"]:
        first = f" (first: {entry['examples'][0]})" if entry["examples"] else ""
        lines.append(f"{entry['count']:,} {entry['action']}: {entry['reason']}{first}")
    if log["unknown_ids"]:
        lines.append(f"ids in the log that are no nodes: {listed(log['unknown_ids'], 20)}")
    if log["silent_nodes"]:
        lines.append(f"nodes with no reading: {listed(log['silent_nodes'], 20)}")
    return "\n  ".join(line.replace("\n", "\\n") for line in lines + log["notes"]) + "\n"

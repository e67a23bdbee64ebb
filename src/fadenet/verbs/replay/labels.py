"""What a replay or a live run records of its settings, for its tables and figures."""

import json

from fadenet.logs import Data, Log
from fadenet.models import StateSpace
from fadenet.scenario import Scenario


def log_attributes(scenario: Scenario, log: Log, size: int) -> dict[str, str]:
    """`components` has the name of each, and its unit where that is known."""
    data, model = scenario.data or Data(), scenario.model
    length, labels = data.unit or ("m" if data.origin else ""), [(f"x{k}", "") for k in range(size)]
    if isinstance(model, StateSpace):
        labels = [
            (name, unit.replace("{}", length) if length or "{}" not in unit else "")
            for name, unit in model.components(scenario.network.graph().nodes)
        ]
    return {
        "time_unit": data.time_unit or "",
        "length_unit": length,
        "components": json.dumps(labels),
        "log": json.dumps(log.read_report.to_dict()),
    }

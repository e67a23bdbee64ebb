"""What a replay or a live run records of its settings, for its tables and figures."""

import json

from fadenet.logs import Data, Log
from fadenet.models import StateSpace
from fadenet.scenario import Scenario


def _length_unit(data: Data) -> str:
    return data.unit or ("m" if data.origin else "")


def components(scenario: Scenario, size: int) -> list[tuple[str, str]]:
    """The name of each, and its unit where that is known."""
    model, length = scenario.model, _length_unit(scenario.data or Data())
    if not isinstance(model, StateSpace):
        return [(f"x{k}", "") for k in range(size)]
    return [
        (name, unit.replace("{}", length) if length or "{}" not in unit else "")
        for name, unit in model.components(scenario.network.graph().nodes)
    ]


def log_attributes(scenario: Scenario, log: Log, size: int) -> dict[str, str]:
    data = scenario.data or Data()
    return {
        "time_unit": data.time_unit or "",
        "length_unit": _length_unit(data),
        "components": json.dumps(components(scenario, size)),
        "log": json.dumps(log.read_report.to_dict()),
    }

"""Reading the saved streams and nodes of format 1."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fadenet.rules import RLS
from fadenet.runtime import Plan

# It named each array by the attributes that led to it.
_NAMES = {
    r"walk\.beliefs\.fields\.doubt(.*)\.region": r"state.belief.outliers\1",
    r"walk\.beliefs\.fields(.*)\.region": r"state.belief\1",
    r"walk\.rng\.cells\.(\d)\.registers": r"rule.random.\1",
    r"walk\.choices\.cells\.(\d)\.registers": r"schedule.random.\1",
    r"walk\.channel\.streams\.(.*)\.cells\.(\d)\.registers": r"link.\1.random.\2",
    r"walk\.channel\.memories\.([^.]*)\.fields(.*)\.region": r"link.\1.memory\2",
    r"walk\.channel\.counts\.fields\.region": "deliveries",
    r"walk\.health\.stream\.cells\.(\d)\.registers": r"failures.random.\1",
    r"walk\.health\.working\.fields\.region": "failures.working",
    r"walk\.named\.token(?:\.post\.own)?\.state\.fields(.*)\.region": r"token\1",
    r"walk\.named\.(before|trust)\.fields(.*)\.region": r"state.notes.\1\2",
    r"walk\.named\.link trust\.fields(.*)\.region": r"message.memory\1",
}
# What built-in rules and strategies did not keep then. Each can start at 0.
_LATER = re.compile(
    r"state\.belief\.(energy|rows|stall|duplication|outliers\.pull|outliers\.leniency)$"
    r"|state\.notes\.(anchor|prediction|unevenness)"
)


def migrated(arrays: Mapping[str, np.ndarray], wanted: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The state under today's names. `wanted` is that of a new stream or node."""
    state: dict[str, Any] = {
        name: np.zeros_like(x) for name, x in wanted.items() if _LATER.match(name)
    }
    for (pattern, name), old in itertools.product(_NAMES.items(), arrays):
        if match := re.fullmatch(pattern, old):
            state[match.expand(name)] = arrays[old]
    if "state.belief.pending" in state and "state.belief.steps" in wanted:  # RLS, long under way
        rows, size = (wanted[f"state.belief.{name}"].size for name in ("steps", "energy"))
        entries = state["state.belief.covariance"].reshape(rows, size // rows, size // rows, -1)
        state["state.belief.energy"] = 1 / np.diagonal(entries[..., 0], axis1=1, axis2=2).ravel()
        state["state.belief.steps"] = np.full(rows, 1e6)
    return {name: state[name] for name in state.keys() & wanted.keys()}


def widths(today: dict[str, int], plan: Plan) -> dict[str, int]:
    """The lengths that a node's messages had. A swap also held what a rule keeps to itself."""
    if "belief" not in today:
        return today
    rule = plan.method.part
    more = 1 if isinstance(rule, RLS) else 4 * bool(getattr(rule, "outliers", None))
    return today | {"belief": today["belief"] + more}

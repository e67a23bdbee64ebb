"""Reading the saved streams and nodes of format 1."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fadenet.rules import NLMS, RLS, ExtendedKalman
from fadenet.strategies import Plan

# It named each array by the attributes that led to it.
_NAMES = {
    r"walk\.beliefs\.fields(.*)\.region": r"belief\1",
    r"walk\.rng\.cells\.(\d)\.registers": r"rule.random.\1",
    r"walk\.choices\.cells\.(\d)\.registers": r"schedule.random.\1",
    r"walk\.channel\.streams\.(.*)\.cells\.(\d)\.registers": r"link.\1.random.\2",
    r"walk\.channel\.memories\.([^.]*)\.fields(.*)\.region": r"link.\1.memory\2",
    r"walk\.channel\.counts\.fields\.region": "deliveries",
    r"walk\.health\.stream\.cells\.(\d)\.registers": r"failures.random.\1",
    r"walk\.health\.working\.fields\.region": "failures.working",
    r"walk\.named\.([^.]*)(?:\.post\.own)?(?:\.state)?\.fields(.*)\.region": r"\1\2",
}
# What built-in rules did not remember then. Each starts at 0.
_LATER = ("energy", "rows", "stall", "duplication", "doubt.pull", "doubt.leniency")
# Settings that were these by default, and so were left out of a fingerprint.
_DEFAULTS = [("nlms", "regularisation", 1e-6), ("rls", "initial_covariance", 100.0)]


def migrated(arrays: Mapping[str, np.ndarray], wanted: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The state under today's names. `wanted` is that of a new stream or node."""
    later = {f"belief.{name}" for name in _LATER} & wanted.keys()
    state: dict[str, Any] = {name: np.zeros_like(wanted[name]) for name in later}
    for (pattern, name), old in itertools.product(_NAMES.items(), arrays):
        if match := re.fullmatch(pattern, old):
            state[match.expand(name)] = arrays[old]
    if "belief.pending" in state and "belief.steps" in wanted:  # RLS, long past its first steps
        rows, size = len(wanted["belief.steps"]), wanted["belief.energy"].size
        entries = state["belief.covariance"].reshape(rows, size // rows, size // rows, -1)
        state["belief.energy"] = 1 / np.diagonal(entries[..., 0], axis1=1, axis2=2).ravel()
        state["belief.steps"] = np.full(rows, 1e6)
    return {name: state[name] for name in state.keys() & wanted.keys()}


def widths(today: dict[str, int], plan: Plan) -> dict[str, int]:
    """The lengths that a node's messages had. A swapped belief has grown with what rules keep."""
    if "belief" not in today:
        return today
    rule, size = plan.rule, plan.sensing.size
    growth = 2 * isinstance(rule, NLMS) + size * isinstance(rule, RLS)
    if isinstance(rule, ExtendedKalman):
        growth = (size - 1 if rule.outliers else 0) + (rule.bend_count > 0)
    return today | {"belief": today["belief"] - growth}


def estimator_table(table: dict[str, Any]) -> dict[str, Any]:
    """An estimator's table, as it went into a fingerprint."""
    rule = table["rule"]
    return table | {
        "rule": {k: x for k, x in rule.items() if (rule["kind"], k, x) not in _DEFAULTS}
    }

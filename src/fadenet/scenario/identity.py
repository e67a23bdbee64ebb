"""What tells one scenario from another, in a way that lasts from release to release."""

import hashlib
import json
from typing import Any

from fadenet.parts import Part
from fadenet.scenario.scenario import Scenario

_DEFAULTS_IN_FORMAT_1 = ("nlms", "regularisation", 1e-6), ("rls", "initial_covariance", 100.0)


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def _at_default(part: Part, key: str) -> bool:
    """Only fadenet's own defaults count: users edit theirs, and that changes the scenario."""
    base = next(c for c in type(part).__mro__ if issubclass(c, Part) and c.is_built_in())
    if key not in base.model_fields:
        return False
    default = base.model_fields[key].get_default(call_default_factory=True)
    return (getattr(part, key) == default) is True  # an array compares to an array


def _chosen(value: object, plain: Any) -> Any:
    """`plain` is the value as plain data."""
    if isinstance(value, Part) and isinstance(plain, dict):
        keys = sorted(key for key in plain if not _at_default(value, key))
        return {key: _chosen(getattr(value, key, None), plain[key]) for key in keys}
    if isinstance(value, dict) and isinstance(plain, dict):
        return dict(zip(plain, map(_chosen, value.values(), plain.values()), strict=True))
    if isinstance(value, list | tuple) and isinstance(plain, list):
        return list(map(_chosen, value, plain))
    return plain


def choices(scenario: Scenario, version: int = 2) -> dict[str, Any]:
    """As `to_dict`, less the keys that are at their defaults: a new key then changes nothing.

    `version` is the format of the file whose digest this is for.
    """
    chosen = dict(_chosen(scenario, scenario.to_dict()))
    for table in chosen["estimators"].values():
        for kind, key, default in _DEFAULTS_IN_FORMAT_1:
            rule = table.get("rule", {})
            if version == 1 and (rule.get("kind"), rule.get(key)) == (kind, default):
                del rule[key]
    return chosen

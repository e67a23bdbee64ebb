"""A scenario in a few lines, for the head of a report, a notebook or the REPL."""

from typing import TYPE_CHECKING

import numpy as np

from fadenet.parts import Part

if TYPE_CHECKING:
    from fadenet.scenario.scenario import Scenario


def _value(value: object) -> str:
    if isinstance(value, Part):
        settings = _settings(value)
        return f"{value.kind}({settings})" if settings or not value.kind else value.kind
    if isinstance(value, np.ndarray) and value.ndim:
        return f"[{'x'.join(map(str, value.shape))} values]"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_value, value))}]" if len(value) < 4 else f"[{len(value)} values]"
    if isinstance(value, float | np.ndarray):
        return f"{value:.4g}"
    return getattr(value, "__name__", None) or str(value)


def _settings(part: Part, *skipped: str) -> str:
    """Those that differ from the defaults."""
    shown = []
    for name, field in type(part).model_fields.items():
        value = getattr(part, name)
        plain = isinstance(value, str | int | float | tuple | Part | dict | None)
        default = field.get_default(call_default_factory=True)
        if name not in skipped and not (plain and value == default):
            is_ideal = name == "links" and not _settings(value)
            shown.append(f"{name}={'ideal' if is_ideal else _value(value)}")
    return ", ".join(shown)


def summary(scenario: "Scenario") -> str:
    network, simulation = scenario.network, scenario.simulation
    lines = {
        "network": ", ".join(filter(None, [f"nodes={network.count}", _settings(network, "nodes")])),
        "model": _value(scenario.model),
        "links": _settings(scenario.links) or "ideal",
        "simulation": f"{simulation.runs:,} runs of {simulation.iterations:,} iterations, "
        f"the last {simulation.tail_length:,} averaged; seed {simulation.seed}",
    }
    if scenario.sweep:
        lines["sweep"] = ", ".join(f"{key} ({len(x)} values)" for key, x in scenario.sweep.items())
    if scenario.data:
        lines["data"] = _settings(scenario.data)
    rows = [f"  {label:<11} {text}" for label, text in lines.items()] + ["  estimators"]
    for name, estimator in scenario.estimators.items():
        texts = [
            estimator.strategy,
            _value(estimator.method),
            _settings(estimator, "strategy", estimator.method_key),
        ]
        rows.append(f"    {name}: {', '.join(filter(None, texts))}")
    return "\n".join(["Scenario", *rows])

"""What a verb found out, before it becomes a dataset, JSON or a table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fadenet.scenario import Scenario

METRICS = ("msd", "emse", "mse")  # the squared errors, which are shown in dB


class Quantity(NamedTuple):
    dimensions: tuple[str, ...]
    values: Any


Quantities = dict[str, Quantity]


def single(value: Any) -> Quantity:
    """A number, a flag or a text."""
    return Quantity((), value)


def by_node(values: Any) -> Quantity:
    return Quantity(("node",), np.asarray(values))


@dataclass
class Results:
    verb: str
    scenario: Scenario
    estimators: dict[str, Quantities]
    coordinates: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def without_curves(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if "_curve" not in name}

"""What a verb found out, before it becomes a dataset, JSON or a table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from fadenet.scenario import Scenario

METRICS = ("msd", "emse", "mse")  # the squared errors, which are shown in dB


class Quantity(NamedTuple):
    """One estimator's values of something, with a name for each axis, such as "node"."""

    dimensions: tuple[str, ...]
    values: Any


Quantities = dict[str, Quantity]


def single(value: object) -> Quantity:
    """A number, a flag or a text."""
    return Quantity((), value)


def by_node(values: ArrayLike) -> Quantity:
    return Quantity(("node",), np.asarray(values))


@dataclass
class Results:
    """Each estimator's quantities by name. It is a dataset in all but xarray's slow import.

    `verb` is the kind of results, such as "theory" or "replay". `coordinates` labels each
    dimension that a quantity uses, and `attributes` holds what is not an estimator's, as the seed.
    """

    verb: str
    scenario: "Scenario"
    estimators: dict[str, Quantities]
    coordinates: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def without_curves(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if "_curve" not in name}

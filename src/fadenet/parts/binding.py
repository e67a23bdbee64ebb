"""A part's settings, once they are tables that compiled code reads at run time.

A user writes a setting as a number, a list or a range. `Part.bind` works out its value at each
node or link, and gives a `Bound` part. A kernel then takes `bound.at(node)`: the part again, with
that node's own plain numbers, which is what its methods are written for. Since the numbers are in
tables and not in the code, other values compile nothing.
"""

from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from fadenet.engine import Table, TreeNode, as_arrays, pick

P = TypeVar("P", bound=BaseModel, covariant=True)


class Places(Protocol):
    """The nodes or the links that a setting has a value at."""

    def values_of(self, value: object, label: str, rank: int = 0) -> np.ndarray:
        """A row for each place. One value has `rank` dimensions, and `label` seeds a drawn one."""


class Binding(NamedTuple):
    """What a part is bound to."""

    places: Any  # `Places`; a sensor's are the `Nodes`, with their positions
    size: int = 0  # of the state or the estimate
    model: Any = None  # the bound model, for a rule or an algorithm


class Bound(TreeNode, Generic[P]):
    """A part with a table in place of each of its numbers.

    Ask `part` only what is the same at every place: its kind, its flags, which settings are set.
    """

    def __init__(self, part: P) -> None:
        self.part = part

    @classmethod
    def of(cls, kind: type[P], **tables: object) -> "Bound[P]":
        """For a built-in part whose tables are worked out elsewhere."""
        return cls(kind.model_construct(None, **unwrapped(tables)))

    def at(self, place: int) -> P:
        """The part with the numbers of one node or link."""
        return pick(self.part, place)

    def everywhere(self) -> P:
        """The part with arrays over all places, for theory. They have one row if all are alike."""
        return as_arrays(self.part)

    def table(self, setting: str) -> Table:
        table: Table = getattr(self.part, setting)
        return table

    def replace(self, **tables: object) -> Self:
        return type(self)(self.part.model_copy(update=unwrapped(tables)))


def unwrapped(tables: dict[str, object]) -> dict[str, Any]:
    """A part inside a bound one is held bare, so that `at` gives it with plain numbers too."""
    return {name: x.part if isinstance(x, Bound) else x for name, x in tables.items()}

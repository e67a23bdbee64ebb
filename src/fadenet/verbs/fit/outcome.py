"""What a fit finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fadenet.logs import ReadReport
from fadenet.scenario import Scenario


@dataclass(frozen=True)
class Fitted:
    """A setting's value, and its standard error where there is one.

    `places` names the nodes or links along the first axis, if it has a value for each.
    """

    value: Any
    stderr: Any = None
    places: Sequence[str] = ()


@dataclass
class Fit:
    """The fitted `scenario`, the `values` that were fitted by their keys, and remarks on them."""

    scenario: Scenario
    read_report: ReadReport
    values: dict[str, Fitted] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def adopt(
        self, values: dict[str, Fitted], settings: Mapping[str, object] | None = None
    ) -> None:
        """Put values into the scenario. `settings` adds others, or says how to write them."""
        self.values |= values
        written = {key: rounded(x.value, x.stderr) for key, x in values.items()}
        self.scenario = self.scenario.replace({**written, **(settings or {})})

    def __repr__(self) -> str:
        values = {key: np.asarray(rounded(x.value, x.stderr)) for key, x in self.values.items()}
        lines = [f"{key} = {value}" for key, value in values.items()]
        return "\n".join(lines + self.notes)


def digits(value: complex, stderr: float | None, least: int) -> int:
    """Enough to resolve a tenth of the standard error, however far from 0 the value is."""
    if stderr is None or not 0 < stderr < abs(value) < np.inf:
        return least
    return int(np.clip(np.log10(abs(value)) - np.log10(stderr) + 3, least, 17))


def rounded(value: Any, stderr: Any = None) -> Any:
    """Short enough to read. A matrix stays as it is, lest a singular one turn indefinite."""
    if np.ndim(value) > 1 or isinstance(value, str):
        return value
    if np.ndim(value):
        return np.array(list(map(rounded, value, np.broadcast_to(stderr, len(value)))))
    return (complex if np.iscomplexobj(value) else float)(f"{value:.{digits(value, stderr, 7)}g}")

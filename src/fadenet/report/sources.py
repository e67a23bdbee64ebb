"""Where a line's numbers come from, told in the same way in every figure.

| Source | Line |
|---|---|
| Simulation | Solid, or hollow marks with error bars |
| Exact theory | Dashed |
| Approximate theory | Dashes and dots, with a footnote on what it assumes |
| A user's formula | Dotted, with crosses |

Beside a simulation, the others are thinner and darker, so that it shows through them.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fadenet.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

EXACT = style.Look(linestyle=(0, (4.5, 3.5)), linewidth=0.8)
APPROXIMATE = style.Look(linestyle=(0, (5.5, 2.5, 1, 2.5)), linewidth=0.8)
FORMULA = style.Look(linestyle=(0, (1, 2)), linewidth=0.8, marker="x", markersize=3, mew=0.7)
SIMULATION = "simulation, 95%"
_MOST_CROSSES = 20


def assumptions(theory: Mapping[str, Any]) -> list[str]:
    """Each thing that an estimator's theory assumes, at any point of a sweep. None if exact."""
    texts = dict.fromkeys(np.ravel(theory.get("assumes", [])).tolist())
    return list(dict.fromkeys(clause for text in texts if text for clause in text.split("; ")))


def theory_look(theory: Mapping[str, Any]) -> style.Look:
    return APPROXIMATE if assumptions(theory) else EXACT


def approximations(assumed: Iterable[tuple[str, str]]) -> list[str]:
    """From pairs of an estimator's label and what it assumes, sentences that say each once."""
    holders: dict[str, dict[str, None]] = {}
    for label, clause in assumed:
        holders.setdefault(clause.replace("$", r"\$"), {})[label] = None
    shared: dict[str, list[str]] = {}
    for clause, labels in holders.items():
        shared.setdefault(", ".join(labels), []).append(clause)
    return [
        f"Approximate theory of {labels} assumes that {'; and that '.join(clauses)}."
        for labels, clauses in shared.items()
    ]


class Sources:
    """Draws theory and formulas on one axes, and gathers all that its legend must explain."""

    def __init__(self, ax: "Axes", simulated: bool) -> None:
        self.ax, self.simulated = ax, simulated
        self.names: list[tuple[Line2D, str]] = []  # the estimators' keys and labels
        self.kinds: dict[str, Line2D] = {}  # the keys of the sources, and of other marks
        self._assumed: list[tuple[str, str]] = []

    def _colour(self, index: int) -> object:
        return style.darker(style.colour(index)) if self.simulated else style.colour(index)

    def theory(
        self, x: ArrayLike, y: ArrayLike, index: int, label: str, theory: Mapping[str, Any]
    ) -> None:
        """`theory` is the side that the values are from, which says whether they are exact."""
        look = theory_look(theory) | style.Look(linewidth=0.8 if self.simulated else 1.0)
        known = np.pad(np.isfinite(y), 1)
        if (lone := known[1:-1] & ~known[:-2] & ~known[2:]).any():  # which no line would show
            look |= style.Look(marker="_", markersize=12, markevery=lone.tolist())
        self.ax.plot(x, y, color=self._colour(index), zorder=3, **look)
        self.kinds["approx. theory" if assumptions(theory) else "theory"] = style.key(
            **theory_look(theory)
        )
        self.assume(label, theory)

    def assume(self, label: str, theory: Mapping[str, Any]) -> None:
        self._assumed += [(label, text) for text in assumptions(theory)]

    def formula(self, x: ArrayLike, y: ArrayLike, index: int) -> None:
        every = -(-np.size(x) // _MOST_CROSSES)
        self.ax.plot(x, y, color=self._colour(index), zorder=4, markevery=every, **FORMULA)
        self.kinds["formula"] = style.key(**FORMULA)

    def explain(self) -> None:
        """The legend, and the footnote of any approximation."""
        order = {SIMULATION: 0, "theory": 1, "approx. theory": 2, "formula": 3}
        kinds = sorted(self.kinds, key=lambda kind: order.get(kind, len(order)))
        style.legend(self.ax, self.names + [(self.kinds[kind], kind) for kind in kinds])
        style.footnote(self.ax, approximations(self._assumed))

"""Preparing numbers for a figure, and telling its lines apart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fadenet.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

CONFIDENCE = 1.96  # standard errors each way, for 95%
LONGEST_BAR = 10  # dB from its mean at which a confidence interval is cut
MOST_POINTS = 2000  # on a line: about one a pixel
_MOST_BAND_POINTS, _MARKS = 400, 7
_OPEN = style.Look(markerfacecolor="white", markeredgewidth=0.8)


def thinned(values: ArrayLike, most: int = MOST_POINTS) -> np.ndarray:
    """The means of equal stretches, where there are more values than can be seen."""
    values = np.asarray(values, float)
    starts = np.arange(0, len(values), -(-len(values) // most))
    with np.errstate(all="ignore"):
        return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))


def band(ax: "Axes", x: np.ndarray, low: np.ndarray, high: np.ndarray, index: int) -> None:
    """A faint area between two curves. Matplotlib would keep each point of it in a PDF."""
    x, low, high = (thinned(values, _MOST_BAND_POINTS) for values in (x, low, high))
    ax.fill_between(x, low, high, alpha=0.18, linewidth=0, color=style.colour(index))


def drawable(values: ArrayLike) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def frame(ax: "Axes", levels: Sequence[ArrayLike], least_span: float = 0.0) -> None:
    """Fit the vertical axis to these values, whatever else is drawn."""
    values = np.concatenate([np.empty(0), *map(np.ravel, levels)])
    if len(values := values[np.isfinite(values)]):
        margin = max(0.06 * np.ptp(values), (least_span - np.ptp(values)) / 2, 1e-9)
        ax.set_ylim(values.min() - margin, values.max() + margin)


def line_key(index: int, count: int) -> "Line2D":
    """What stands in a legend for one of `count` lines."""
    marker = style.marker(index) if count > 1 else ""
    return style.key(color=style.colour(index), marker=marker, **_OPEN)


def mark_line(
    ax: "Axes", x: np.ndarray, y: np.ndarray, index: int, count: int, marks: int = _MARKS
) -> None:
    """Markers along one of `count` lines, which tell it apart in grey, or under an equal one."""
    if count > 1:
        places = (np.arange(marks) + (index + 0.5) / count) * len(x) / marks
        chosen = places.astype(int)
        look = style.Look(marker=style.marker(index), markersize=3.5, **_OPEN)
        ax.plot(x[chosen], y[chosen], linestyle="", color=style.colour(index), zorder=5, **look)

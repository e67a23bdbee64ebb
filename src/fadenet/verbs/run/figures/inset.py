"""A magnified steady state, in the corner that falling learning curves leave free."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fadenet.report import style
from fadenet.report.series import frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEFT, _BOTTOM, _WIDTH, _HEIGHT = 0.53, 0.58, 0.45, 0.40  # as shares of the axes
_FOR_TICKS = 0.11  # the share that its ticks' labels need, to the left and below
_LEAST_ZOOM = 1.5


def _make_room(ax: "Axes", levels: Sequence[np.ndarray]) -> None:
    """Raise the top of the axes until no curve runs through the inset."""
    later = np.vstack([x[:, int((_LEFT - _FOR_TICKS) * x.shape[1]) :] for x in levels])
    low, high = ax.get_ylim()
    highest = np.nanmax(later, initial=low)
    ax.set_ylim(low, max(high, low + (highest - low) / (_BOTTOM - _FOR_TICKS)))


def _lowest(levels: Sequence[np.ndarray], most_span: float) -> list[np.ndarray]:
    """The lowest estimator's curves, and those within this span of it.

    One that is far above can be read without an inset, and would leave it nothing to magnify.
    """
    lowest = min(levels, key=lambda x: float(np.nanmin(x)))
    return [lowest, *(x for x in levels if np.nanmax(x) <= np.nanmin(lowest) + most_span)]


def add_inset(ax: "Axes", levels: Sequence[np.ndarray]) -> "Axes":
    """Empty axes inside `ax`, clear of these levels: for each estimator, rows over time."""
    from matplotlib.ticker import MaxNLocator

    _make_room(ax, levels)
    inset = ax.inset_axes((_LEFT, _BOTTOM, _WIDTH, _HEIGHT), zorder=6, in_layout=False)
    inset.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    inset.yaxis.set_major_locator(MaxNLocator(4))
    inset.ticklabel_format(useOffset=False)
    size = ax.xaxis.get_major_ticks(1)[0].label1.get_fontsize()
    inset.tick_params(labelsize=float(size) - 1, length=2, pad=1.5)
    inset.spines[:].set_color(style.GREY)
    return inset


def frame_inset(ax: "Axes", inset: "Axes", times: np.ndarray, levels: Sequence[np.ndarray]) -> None:
    """Fit the inset to the curves drawn in it, and outline that part of `ax`."""
    from matplotlib.patches import Rectangle

    if levels:
        frame(inset, _lowest(levels, np.ptp(ax.get_ylim()) * _HEIGHT / _LEAST_ZOOM), 0.2)
    inset.set_xlim(times[0], times[-1])
    low, high = inset.get_ylim()
    look = style.Look(fill=False, edgecolor=style.GREY, linewidth=0.6, zorder=6)
    ax.add_artist(Rectangle((times[0], low), np.ptp(times), high - low, **look))

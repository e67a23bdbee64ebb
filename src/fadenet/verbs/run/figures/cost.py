"""The error against all that the network has spent so far."""

from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.series import drawable, frame, line_key, mark_line, thinned
from fadenet.report.text import decibels
from fadenet.results import METRICS
from fadenet.verbs.run.figures.shown import Shown, known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

UNITS = ("bits", "numbers", "messages", "energy")
_WIDE = 8  # a ratio of the estimators' totals, past which the axis is logarithmic


def cost(
    results: "Dataset | Shown",
    metric: str = "msd",
    unit: str = "bits",
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The network's learning curve, against the bits, numbers, messages or energy spent so far.

    An estimator that spends nothing, or whose traffic was not recorded, is left out.
    """
    require_choice(metric, METRICS, "metric")
    require_choice(unit, UNITS, "unit")
    everyone, curves = Shown.of(results).sides, (f"{unit}_curve", f"network_{metric}_curve")
    if not any(all(known(x.simulation.get(c)) for c in curves) for x in everyone.values()):
        remedy = "network.energy" if unit == "energy" else 'record = ["traffic"] for each estimator'
        raise InputError(f"the results hold no {' with '.join(curves)}; simulate with {remedy}")
    ax = style.axes(ax, f"{unit.capitalize()} spent so far", f"{metric.upper()} (dB)")
    names, levels = [], []
    totals = [np.sum(x.simulation.get(curves[0], 0)) for x in everyone.values()]
    least = min((x for x in totals if x > 0), default=0)
    if wide := max(totals) > _WIDE * least > 0:
        ax.set_xscale("log")
    for k, (name, sides) in enumerate(everyone.items()):
        spent, error = (sides.simulation.get(curve, np.nan) for curve in curves)
        if not (known(error) and np.any(spent > 0)):
            continue
        x, y = thinned(np.cumsum(spent)), drawable(decibels(thinned(error)))
        ax.plot(x, y, linewidth=1.1, color=style.colour(k))
        # On a logarithmic axis, the marks are spread over the points that it spaces evenly.
        even = np.geomspace(1, len(x), 100).astype(int) - 1 if wide else slice(None)
        mark_line(ax, x[even], y[even], k, len(everyone))
        names.append((line_key(k, len(everyone)), style.label(name, labels)))
        levels += [] if sides.simulation["diverged"] else [y]
    frame(ax, levels, 2.0)
    style.legend(ax, names if legend else [])
    if not names:
        style.note(ax, "Nothing was sent")
    return ax

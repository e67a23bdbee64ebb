"""Figures of a design."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report.style import FONT, GREY, INK, axes, colour, key, legend, literal
from fadenet.report.text import decibels

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

_HEADROOM_DB = 12  # above the highest of the curves' middles; near a limit they rise without bound
_BAND = 0.022  # of the axes' height, for each estimator's stable range
_MOST_BARS = 12
_DESIGNED: dict[str, Any] = {"marker": "D", "markersize": 4, "linewidth": 0.8, "mfc": "white"}


def _each(dataset: "xarray.Dataset", needs: str) -> list[tuple[int, Any]]:
    """The estimators that have this quantity, each with the number of its colour."""
    if needs not in dataset:
        raise InputError(f"found no {needs}; expected a design of an estimator with LMS theory")
    whole = dataset if "estimator" in dataset.dims else dataset.expand_dims("estimator")
    each = [whole.isel(estimator=k) for k in range(whole.sizes["estimator"])]
    return [(k, found) for k, found in enumerate(each) if found[needs].notnull().any()]


def _designed(found: Any) -> tuple[list[float], list[float]]:
    """The least and the largest new step, each with the improved MSD. Empty if there are none."""
    steps = np.ravel(found.get("improved_step", np.nan))
    if not (steps > 0).any() or not 0 < found.improved_msd < np.inf:
        return [], []
    return [steps[steps > 0].min(), steps.max()], [float(decibels(found.improved_msd))] * 2


def step_range(dataset: "xarray.Dataset", ax: "Axes | None" = None) -> "Axes":
    """The network MSD against a common step, with the stable range below it and the best marked.

    The curves are for the scenario as given. Beside them are the improved one's steps and MSD.
    """
    estimators = _each(dataset, "step_curve")
    ax = axes(ax, "Step", "Network MSD (dB)")
    ax.set_xscale("log")
    entries, lows, highs = [], [], []
    left = min((float(found.step_curve[0]) for _, found in estimators), default=1.0) / 1.1
    designs = {k: _designed(found) for k, found in estimators}
    left = min([left, *(steps[0] / 1.2 for steps, _ in designs.values() if steps)])
    for row, (k, found) in enumerate(estimators):
        shade, msd = colour(k), decibels(found.step_msd_curve)
        (line,) = ax.plot(found.step_curve, msd, color=shade, linewidth=1.4)
        ax.plot(found.best_step, decibels(found.best_step_msd), "o", color=shade, markersize=5)
        ax.plot(*designs[k], color=shade, **_DESIGNED)
        lows += designs[k][1]
        ends = [float(found.min_step), float(found.max_step)]
        for end in filter(None, ends):
            ax.axvline(end, color=shade, linewidth=0.7, linestyle=":")
        height = [(row + 1) * _BAND] * 2
        band: dict[str, Any] = {"color": shade, "linewidth": 3, "solid_capstyle": "butt"}
        ax.plot(np.maximum(ends, left), height, transform=ax.get_xaxis_transform(), **band)
        entries.append((line, literal(found.estimator.item())))
        if len(finite := msd[np.isfinite(msd)]):
            lows.append(finite.min())
            highs.append(min(finite.max(), np.percentile(finite, 70) + _HEADROOM_DB))
    if highs:
        span, bands = max(highs + lows) - min(lows) + 1, min(_BAND * (len(estimators) + 2), 0.5)
        ax.set_ylim(min(lows) - span * bands / (1 - bands), max(highs + lows) + 1)
    ax.set_xlim(left=left)
    keys = [(key(linewidth=3), "stable"), (key(marker="o", linewidth=0), "best as given")]
    if any(steps for steps, _ in designs.values()):
        keys.append((key(**_DESIGNED), "improved"))
    legend(ax, entries + keys)
    return ax


def error_shares(
    dataset: "xarray.Dataset", estimator: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The nodes and links that cause most of one estimator's MSD, by default the first one's."""
    estimators = _each(dataset, "node_share")
    if estimator is not None:
        require_choice(estimator, np.ravel(dataset.estimator).tolist(), "estimator")
        estimators = [(k, found) for k, found in estimators if found.estimator == estimator]
    if not estimators:
        raise InputError(f"found no node_share for {estimator!r}; it has no steady LMS theory")
    found = estimators[0][1]
    bars = {f"node {node}": (x, 0, 0) for node, x in found.node_share.to_series().items()}
    if "link" in found.dims:
        links = found[["link_noise_share", "link_gain_share"]].dropna("link")
        columns = links.link.values, links.link_noise_share.values, links.link_gain_share.values
        bars |= {
            f"link {link}": (0, noise, gain) for link, noise, gain in zip(*columns, strict=True)
        }
    labels = sorted(bars, key=lambda label: -sum(bars[label]))[:_MOST_BARS]
    shares = 100 * np.array([bars[label] for label in labels])
    title = f"Share of the MSD of {literal(found.estimator.item())} (%)"
    if hidden := len(bars) - len(labels):
        rest = sum(map(sum, bars.values())) - shares.sum() / 100
        title += f"\nNot shown: {hidden:,} of {len(bars):,} nodes and links, with {rest:z.1%}"
    ax = axes(ax, title)
    entries, starts = [], shares.clip(0).cumsum(axis=1) - shares.clip(0)
    causes = ("measurement noise", GREY), ("link noise", colour(5)), ("link gain", colour(6))
    for share, start, (cause, shade) in zip(shares.T, starts.T, causes, strict=True):
        if share.any():
            drawn = ax.barh(range(len(labels)), share, left=start * (share > 0), color=shade)
            entries.append((drawn, cause))
    ax.set_yticks(range(len(labels)), map(literal, labels), fontsize=FONT - 1, color=INK)
    ax.invert_yaxis()
    legend(ax, entries)
    return ax

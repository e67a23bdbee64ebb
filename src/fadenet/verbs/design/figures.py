"""Figures of a design."""

import re
from typing import TYPE_CHECKING

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.page import current_page
from fadenet.report.series import drawable, line_key, mark_line
from fadenet.report.sources import Sources, theory_look
from fadenet.report.style import FONT, GREY, INK, axes, colour, key, legend, literal
from fadenet.report.text import decibels

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

_HEADROOM_DB = 12  # above the highest of the curves' middles; near a limit they rise without bound
_BAND = 0.014  # of the axes' height, for each estimator's stable range
_MOST_BARS = 12
_DESIGNED = style.Look(marker="D", markersize=6.5, linewidth=0.8, fillstyle="none", mew=0.7)
_LEVEL = style.Look(linewidth=0.6)


def _each(dataset: "xarray.Dataset") -> list["xarray.Dataset"]:
    if "best_step" not in getattr(dataset, "data_vars", ()):
        raise InputError("expected the dataset of design")
    whole = dataset if "estimator" in dataset.dims else dataset.expand_dims("estimator")
    return [whole.isel(estimator=k) for k in range(whole.sizes["estimator"])]


def _level(found: "xarray.Dataset", name: str) -> np.ndarray:
    return drawable(decibels(found.get(name, np.nan)))


def _designed(found: "xarray.Dataset") -> tuple[list[float], list[float]]:
    """The least and the largest new step, each with the improved MSD. Empty if there are none."""
    steps = np.ravel(found.get("improved_step", np.nan))
    if not (steps > 0).any() or not 0 < found.improved_msd < np.inf:
        return [], []
    return [steps[steps > 0].min(), steps.max()], [float(decibels(found.improved_msd))] * 2


def _steps(found: "xarray.Dataset") -> np.ndarray:
    """All that are drawn for one estimator."""
    steps = np.hstack([found.get("step_curve", []), found.best_step, _designed(found)[0]])
    return steps[np.isfinite(steps) & (steps > 0)]


def has_steps(dataset: "xarray.Dataset") -> bool:
    """Whether `step_range` has anything to draw."""
    return any(len(_steps(found)) for found in _each(dataset))


def _stable_range(
    sources: Sources, found: "xarray.Dataset", index: int, row: int, left: float
) -> None:
    ax, ends = sources.ax, [float(found.min_step), float(found.max_step)]
    for end in filter(None, ends):
        ax.axvline(end, color=colour(index), linewidth=0.5, linestyle=":")
    band = style.Look(color=colour(index), linewidth=1.8, solid_capstyle="butt")
    ax.plot(np.maximum(ends, left), [row * _BAND] * 2, transform=ax.get_xaxis_transform(), **band)
    sources.kinds["stable"] = key(linewidth=1.8, solid_capstyle="butt")


def step_range(
    dataset: "xarray.Dataset", ax: "Axes | None" = None, *, labels: style.Labels = None
) -> "Axes":
    """The network MSD against a common step, with the stable range below it and the best marked.

    The curves are theory's, for the scenario as given. Beside them are the improved one's steps
    and MSD. An estimator without a curve has those marks alone, and one without a step is a level.
    """
    estimators = _each(dataset)
    if not has_steps(dataset):
        raise InputError("found no step_curve; expected a design of an estimator with a step")
    sources = Sources(ax := axes(ax, "Step", "Network MSD (dB)"), simulated=False)
    ax.set_xscale("log")
    left, rows = np.hstack(list(map(_steps, estimators))).min() / 1.2, 0
    levels, highs = list[float](), list[float]()
    for k, found in enumerate(estimators):
        name, msd = style.label(found.estimator.item(), labels), _level(found, "step_msd_curve")
        own = style.Look(color=colour(k), marker=style.marker(k))
        best = _level(found, "best_step_msd")
        theory = {"assumes": found.get("assumes", "")}
        if len(finite := msd[np.isfinite(msd)]):
            sources.theory(found.step_curve, msd, k, name, theory)
            mark_line(ax, found.step_curve.values, msd, k, len(estimators), marks=3)
            _stable_range(sources, found, k, rows := rows + 1, left)
            levels.append(finite.min())
            highs.append(min(finite.max(), np.percentile(finite, 70) + _HEADROOM_DB))
        else:
            sources.assume(name, theory)
        if np.isfinite(best):
            ax.plot(found.best_step, best, linestyle="", markersize=4, zorder=4, **own)
            levels.append(float(best))
            sources.kinds["best as given"] = key(marker="o", linestyle="")
        if (designed := _designed(found))[0]:
            ax.plot(*designed, color=colour(k), zorder=4, **_DESIGNED)
            levels += designed[1]
            sources.kinds["improved"] = key(**_DESIGNED)
        entry = key(linestyle="", **own)
        if len(finite):
            entry = line_key(k, len(estimators))
            entry.update(theory_look(theory))
        if not len(_steps(found)):
            if np.isfinite(level := _level(found, "improved_msd")):
                across = np.linspace(0, 1, 9) + 0.1 * (k + 0.5) / len(estimators)
                ax.plot(
                    [0, *across],
                    [level] * 10,
                    transform=ax.get_yaxis_transform(),
                    markevery=slice(1, None, 2),
                    markersize=3,
                    **own,
                    **_LEVEL,
                )
                levels.append(float(level))
                entry, name = key(markersize=3, **own, **_LEVEL), f"{name} (no step)"
            else:
                name = f"{name} (no result)"
        elif found.method == "simulation":
            name = f"{name} (sim.)"
        sources.names.append((entry, name))
    if levels:
        span, bands = max(highs + levels) - min(levels) + 1, min(_BAND * (rows + 3), 0.5)
        ax.set_ylim(
            min(levels) - span * bands / (1 - bands), max(highs + levels) + 0.04 * span + 0.5
        )
    ax.set_xlim(left=left)
    sources.explain()
    return ax


def _counted_from_first(name: str) -> str:
    """A numbered node, or a link between two, as the page counts them."""
    return re.sub(r"\d+", lambda number: str(int(number[0]) + current_page().first_node), name)


def error_shares(
    dataset: "xarray.Dataset", estimator: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The nodes and links that cause most of one estimator's MSD, by default the first one's."""
    estimators = _each(dataset)
    if "node_share" not in dataset:
        raise InputError("found no node_share; expected a design of an estimator with LMS theory")
    estimators = [found for found in estimators if found.node_share.notnull().any()]
    if estimator is not None:
        require_choice(estimator, np.ravel(dataset.estimator).tolist(), "estimator")
        estimators = [found for found in estimators if found.estimator == estimator]
    if not estimators:
        raise InputError(f"found no node_share for {estimator!r}; it has no steady LMS theory")
    found = estimators[0]
    shown = _counted_from_first if found.node.dtype.kind == "i" else str
    bars = {f"node {shown(str(k))}": (x, 0, 0) for k, x in found.node_share.to_series().items()}
    if "link" in found.dims:
        links = found[["link_noise_share", "link_gain_share"]].dropna("link")
        columns = links.link.values, links.link_noise_share.values, links.link_gain_share.values
        bars |= {
            f"link {shown(link)}": (0, noise, gain)
            for link, noise, gain in zip(*columns, strict=True)
        }
    bars = {label: parts for label, parts in bars.items() if any(parts)} or bars
    labels = sorted(bars, key=lambda label: -sum(bars[label]))[:_MOST_BARS]
    shares = 100 * np.array([bars[label] for label in labels])
    title = f"Share of the MSD of {style.label(found.estimator.item(), None)} (%)"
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

"""Figures of a sweep: lines over one key, and heat maps over two."""

import itertools
import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import style
from fadenet.report.page import current_page
from fadenet.report.series import CONFIDENCE, LONGEST_BAR, drawable, frame
from fadenet.report.sources import SIMULATION, Sources, approximations, assumptions, theory_look
from fadenet.report.text import decibels, listed, stderr_in_decibels
from fadenet.results import METRICS, Sides, formulas_in, sides_in, swept
from fadenet.scenario.sweep import text_of
from fadenet.verbs.sweep.tables import crossings, diverged, short_names, unstable

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes

MOST_LINES = 30
_NO_LEVEL, _BOUNDARY = "#dcdcdc", "#D55E00"
_LETTERS = 54  # that fit along the narrowest page's axis
_MOST_SPAN = 60  # dB of colours, so that a point that is about to diverge does not flatten the rest


def varying(results: "xarray.Dataset") -> list[str]:
    """The keys with more than one value, in the order of the sweep."""
    ordered = dict.fromkeys(d for array in results.data_vars.values() for d in array.dims)
    return [key for key in swept(ordered) if results.sizes[key] > 1]


def _prepared(results: "xarray.Dataset", metric: str) -> tuple["xarray.Dataset", list[str]]:
    sides_in(results)  # which refuses anything but results
    require_choice(metric, METRICS, "metric")
    if not {f"network_{metric}", f"theory_network_{metric}"} & {*results}:
        raise InputError(f"the results hold no {metric}", "metric")
    if not (keys := swept(results.dims)):
        raise InputError("found no swept key; expected the results of a sweep")
    keys = varying(results) or keys[:1]
    results = results.drop_dims(["node", "iteration"], errors="ignore")
    return results.squeeze([key for key in swept(results.dims) if key not in keys]), keys


def _key(name: str | None, keys: list[str], argument: str) -> str:
    """A key, from its whole or its short name."""
    known = {short: key for key, short in short_names(keys).items()} | {key: key for key in keys}
    require_choice(name, known, argument)
    return known[str(name)]


def _is_logarithmic(values: np.ndarray) -> bool:
    """Whether the values are spread over a decade, and more evenly so in their logarithms."""
    if len(values) < 3 or values[0] <= 0 or values[-1] < 10 * values[0]:
        return False
    plain, logarithmic = (np.diff(x).max() / np.ptp(x) for x in (values, np.log(values)))
    return bool(logarithmic < plain)


def _edges(values: np.ndarray, logarithmic: bool) -> np.ndarray:
    """Of the cells around sorted values."""
    x = np.log(values) if logarithmic else values.astype(float)
    x = np.pad(x, 1, "reflect", reflect_type="odd")
    middles = (x[1:] + x[:-1]) / 2
    return np.exp(middles) if logarithmic else middles


def _is_named(results: "xarray.Dataset", key: str) -> bool:
    return results[key].dtype.kind in "UO"


def by_fitness(results: "xarray.Dataset", keys: list[str]) -> list[str]:
    """In the order in which they suit an axis: numbers before names, and the longest first."""
    return sorted(keys, key=lambda key: (_is_named(results, key), -results.sizes[key]))


def _in_order(results: "xarray.Dataset", keys: list[str]) -> "xarray.Dataset":
    """Names stay in the order of the sweep."""
    numeric = [key for key in keys if not _is_named(results, key)]
    return results.sortby(numeric) if numeric else results


def _scale(ax: "Axes", axis: str, results: "xarray.Dataset", key: str) -> tuple[np.ndarray, bool]:
    """Sets the axis up. Gives where the key's values lie, and whether it is logarithmic."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    ticks, values = getattr(ax, f"{axis}axis"), results[key].values
    if _is_named(results, key):
        room = _LETTERS // len(values) if axis == "x" else _LETTERS // 4
        broken = [textwrap.wrap(x, max(room, 1), break_long_words=False) for x in values]
        fit = all(len(x) <= 3 and max(map(len, x), default=0) <= room for x in broken)
        texts = [style.literal("\n".join(x), 4 * room) for x in broken]
        texts = texts if fit else [*map(style.literal, values)]
        names = [*map(current_page().labels.get, values, texts)]
        crowded = axis == "x" and not fit
        slanted = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ticks.set_ticks(range(len(names)), names, **slanted)
        return np.arange(len(names)), False
    if logarithmic := _is_logarithmic(values):
        ax.set(**{f"{axis}scale": "log"})
        if values[-1] < 100 * values[0]:  # where Matplotlib's labels would run into each other
            ticks.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            ticks.set_minor_formatter(NullFormatter())
    elif values.dtype.kind == "i":
        ticks.set_major_locator(MaxNLocator("auto", integer=True))
    return values, logarithmic


def _level(sides: Sides, side: str, metric: str) -> np.ndarray:
    """In dB, and NaN where runs diverged."""
    level = drawable(decibels(getattr(sides, side).get(f"network_{metric}", np.nan)))
    return np.where(diverged(sides) & (side == "simulation"), np.nan, level)


class _Line(NamedTuple):
    label: str
    estimator: str  # its label alone
    sides: Sides
    formula: dict[str, Any]


def _series(results: "xarray.Dataset", others: list[str], labels: style.Labels) -> list[_Line]:
    """One for each estimator and each combination of the other keys' values."""
    count = np.prod([results.sizes.get(key, 1) for key in ("estimator", *others)])
    if count > MOST_LINES:
        raise InputError(
            f"found {count:,} lines, and the limit is {MOST_LINES}; "
            f"select some values of {listed(['estimator', *others])} with .sel"
        )
    names, series = short_names(others), []
    for values in itertools.product(*(results[key].values for key in others)):
        chosen = dict(zip(others, values, strict=True))
        along = results.sel(chosen)
        everyone, formulas = sides_in(along), formulas_in(along)
        for name, sides in everyone.items():
            words = [style.label(name, labels)] * (len(everyone) > 1 or not others)
            words += [style.literal(f"{names[k]} = {text_of(x)}") for k, x in chosen.items()]
            series.append(_Line(", ".join(words), style.label(name, labels), sides, formulas[name]))
    return series


def sweep(
    results: "xarray.Dataset",
    metric: str = "msd",
    x: str | None = None,
    *,
    labels: style.Labels = None,
    legend: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The network's error over the key `x`, by default the one with the most numbers.

    Theory is dashed, simulation has 95% error bars, and a dotted upright is where stability ends.
    """
    results, keys = _prepared(results, metric)
    x = _key(x or by_fitness(results, keys)[0], keys, "x")
    results = _in_order(results, [x])
    series = _series(results, [key for key in keys if key != x], labels)
    ax = style.axes(
        ax, current_page().labels.get(x, style.literal(x, 60)), f"{metric.upper()} (dB)"
    )
    values, logarithmic = _scale(ax, "x", results, x)
    sources = Sources(ax, bool(series[0].sides.simulation))
    kinds = sources.kinds
    sound, wild = list[np.ndarray](), list[np.ndarray]()
    for k, (label, estimator, sides, formula) in enumerate(series):
        look = style.Look(color=style.colour(k))
        marks = style.hollow(k)
        exact, mean = (_level(sides, side, metric) for side in Sides._fields)
        if np.isfinite(exact).any():
            sources.theory(values, exact, k, estimator, sides.theory)
            sound.append(exact)
        if np.isfinite(own := drawable(decibels(formula.get(f"network_{metric}", np.nan)))).any():
            sources.formula(values, own, k)
            sound.append(own)
        joined = style.Look(linestyle="" if np.isfinite(exact).any() else "-", linewidth=0.6)
        key = style.key(
            **look, **(joined | marks if sides.simulation else theory_look(sides.theory))
        )
        sources.names.append((key, label))
        if np.isfinite(mean).any():
            stderr, power = (sides.simulation[f"network_{metric}{end}"] for end in ("_stderr", ""))
            with np.errstate(all="ignore"):
                bars = np.minimum(CONFIDENCE * stderr_in_decibels(stderr, power), LONGEST_BAR)
            ax.errorbar(values, mean, bars, zorder=3.5, **joined, **look, **marks)
            kinds[SIMULATION] = style.key(linestyle="", **style.hollow(0))
            wild.append(mean + np.outer([-1, 1], np.nan_to_num(bars)))
            sound.append(np.where(unstable(sides), np.nan, wild[-1]))
        if diverged(sides).any():
            lost = values[diverged(sides)]
            heights = np.full(len(lost), 0.98 - 0.025 * (k % 10))
            ax.plot(lost, heights, "x", markersize=4, transform=ax.get_xaxis_transform(), **look)
            kinds["diverged"] = style.key(linestyle="", marker="x")
        for pair in crossings(results[x].values, sides):
            ax.axvline(_edges(np.array(pair), logarithmic)[1], linestyle=":", linewidth=1.2, **look)
            kinds["stability boundary"] = style.key(linestyle=":")
    frame(ax, sound if any(np.isfinite(level).any() for level in sound) else wild, 1.0)
    if "diverged" in kinds:  # their marks get a strip of their own
        low, high = ax.get_ylim()
        ax.set_ylim(low, low + (high - low) / (0.98 - 0.025 * min(len(series), 10)))
    if len(values) > 1:
        ax.set_xlim(*_edges(values, logarithmic)[[0, -1]])
    if legend:
        sources.explain()
    if not sound:
        style.note(ax, "No finite error to show")
    return ax


def _boundary(
    stable: np.ndarray, across: np.ndarray, up: np.ndarray
) -> list[list[tuple[float, float]]]:
    """The sides that a stable cell shares with an unstable one."""
    upright, level = (np.argwhere(abs(np.diff(stable, axis=axis)) == 1) for axis in (0, 1))
    return [[(across[i + 1], up[j]), (across[i + 1], up[j + 1])] for i, j in upright] + [
        [(across[i], up[j + 1]), (across[i + 1], up[j + 1])] for i, j in level
    ]


def heat_map(
    results: "xarray.Dataset",
    metric: str = "msd",
    x: str | None = None,
    source: str | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """One estimator's error over two keys, with theory's stability boundary.

    `x` is the key that goes across. `source` is "theory", the default where it has a number, or
    "simulation". A grey cell has no level: it is unstable, diverged, or outside the theory.
    """
    from matplotlib.collections import LineCollection

    results, keys = _prepared(results, metric)
    if len(keys) != 2 or results.sizes.get("estimator", 1) != 1:
        raise InputError(
            f"found {results.sizes.get('estimator', 1)} estimators over {listed(keys)}; "
            "expected one over two keys, which .sel can choose"
        )
    x = _key(x or keys[0], keys, "x")
    (y,) = set(keys) - {x}
    results = _in_order(results, keys).transpose(..., x, y)
    ((name, sides),) = sides_in(results).items()
    levels = {side: _level(sides, side, metric) for side, x in sides._asdict().items() if x}
    source = source or max(levels, key=lambda side: np.isfinite(levels[side]).any())
    require_choice(source, levels, "source")
    shape = results.sizes[x], results.sizes[y]
    level = np.broadcast_to(levels[source], shape)
    ax = style.axes(ax, style.literal(x, 48), style.literal(y, 48))
    across, up = _edges(*_scale(ax, "x", results, x)), _edges(*_scale(ax, "y", results, y))
    ax.grid(False)
    ax.set_facecolor(_NO_LEVEL)
    label, assumed = style.label(name, None), assumptions(sides.theory)
    title = "approx. theory" if assumed and source == "theory" else source
    entries = [(style.key(linestyle=""), f"{label}, {title}")]
    mesh = ax.pcolormesh(across, up, level.T, cmap="viridis", rasterized=True)
    if (finite := np.isfinite(level)).any():
        sound = finite & ~unstable(sides)
        trusted = level[sound if sound.any() else finite]
        top = min(trusted.max(), trusted.min() + _MOST_SPAN)
        mesh.set_clim(trusted.min(), top)
        bar = ax.figure.colorbar(
            mesh, ax=ax, extend="max" if level[finite].max() > top else "neither"
        )
        bar.set_label(f"{metric.upper()} (dB)", fontsize=style.FONT)
        bar.ax.tick_params(labelsize=style.FONT - 1)
    stable = np.broadcast_to(sides.theory.get("stable", np.nan), shape).astype(float)
    if segments := _boundary(stable, across, up):
        ax.add_collection(
            LineCollection(segments, color=_BOUNDARY, linewidth=1.6, capstyle="projecting")
        )
        entries.append((style.key(color=_BOUNDARY, linewidth=1.6), "stability boundary"))
    if not finite.all():
        why = "unstable" if (unstable(sides) | finite).all() else "no number"
        blank = style.key(linestyle="", marker="s", markersize=7, color=_NO_LEVEL)
        entries.append((blank, "diverged" if source == "simulation" else why))
    style.legend(ax, entries)
    if segments or source == "theory":
        style.footnote(ax, approximations((label, text) for text in assumed))
    return ax

"""The look that all figures share. It is set on each figure, never in Matplotlib's settings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    from fadenet.report.folder import OutputFolder

Look = dict[str, Any]  # keyword arguments for Matplotlib
Labels = Mapping[str, str] | None  # by estimator; they may hold mathematics

WIDTH, HEIGHT, FONT = 5.0, 3.3, 9
FORMATS = ("png", "pdf")
INK, GREY = "#222222", "#8a8a8a"
# Okabe and Ito's colours for colour-blind readers, less the yellow, then four of Paul Tol's.
_COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #332288 #882255 #999933 #555555"
_MARKERS = "os^Dv<>PXh*"  # one more than the colours, so that pairs do not repeat
_OURS = "fadenet"  # marks the figures that may be resized


def colour(index: int) -> str:
    colours = _COLOURS.split()
    return colours[index % len(colours)]


def darker(shade: str) -> tuple[float, ...]:
    """For a line that is to be seen on top of one in this colour."""
    from matplotlib.colors import to_rgb

    return tuple(0.55 * channel for channel in to_rgb(shade))


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def literal(text: object, longest: int = 32) -> str:
    """A user's name as a label: never read as mathematics, and short enough to leave room."""
    text = str(text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def label(name: str, labels: Labels) -> str:
    return (labels or {}).get(name, literal(name))


def hollow(index: int) -> Look:
    """Markers through which those of an equal estimator show."""
    return {"marker": marker(index), "markersize": 4, "fillstyle": "none", "markeredgewidth": 0.8}


def _is_ours(ax: "Axes") -> bool:
    return ax.figure.get_gid() == _OURS


def width(ax: "Axes") -> float:
    """In points, before any layout."""
    return float(72 * ax.bbox.width / ax.figure.dpi)


def _type_size(ax: "Axes", setting: Literal["legend.fontsize", "xtick.labelsize"]) -> float:
    """Of small text. On a user's own axes, Matplotlib's setting decides."""
    from matplotlib import font_manager, rcParams

    wanted = rcParams[setting]
    return FONT - 1 if _is_ours(ax) else font_manager.FontProperties(size=wanted).get_size()


def axes(ax: "Axes | None", xlabel: str = "", ylabel: str = "") -> "Axes":
    """The axes to draw on, labelled. Without any, those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(WIDTH, HEIGHT), layout="constrained", gid=_OURS)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if _is_ours(ax):
        ax.xaxis.label.set_fontsize(FONT)
        ax.yaxis.label.set_fontsize(FONT)
        ax.tick_params(which="both", labelsize=FONT - 1)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e4e4e4", linewidth=0.5)
    ax.set_axisbelow(True)
    return ax


def panels(count: int = 1, height: float = HEIGHT) -> list["Axes"]:
    """Axes above one another, on a figure that needs no display and that pyplot does not keep."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH, height), layout="constrained", gid=_OURS)
    return list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def key(**look: Any) -> "Line2D":
    """A line or marker for a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], **{"color": INK, "markersize": 4, "linewidth": 1.2, **look})


def _make_room(ax: "Axes", points: float) -> None:
    figure = figure_of(ax)
    if _is_ours(ax):
        figure.set_figheight(figure.get_figheight() + points / 72)


def _legend_room(ax: "Axes", size: float) -> float:
    """In points. A layout widens the axes to their cell of the grid, less the labels beside."""
    figure = ax.figure
    if not ((place := ax.get_subplotspec()) and figure_of(ax).get_layout_engine()):
        return width(ax)
    share = len(place.colspan) / place.get_gridspec().ncols
    return float(72 * share * figure.bbox.width / figure.dpi - 5 * size)


def _columns(labels: Sequence[str], points: float, size: float) -> int:
    """The columns of the legend with the fewest rows that is at most so wide."""
    from matplotlib.cbook import is_math_text
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextToPath

    font, measure = FontProperties(size=size), TextToPath().get_text_width_height_descent
    widths = np.array([measure(text, font, is_math_text(text))[0] + 3.5 * size for text in labels])
    for rows in range(1, len(labels)):
        count = -(-len(labels) // rows)
        if sum(column.max() for column in np.array_split(widths, count)) - 1.2 * size <= points:
            return count
    return 1


def legend(ax: "Axes", entries: Sequence[tuple[object, str]]) -> None:
    """Keys and their labels above the axes, where they hide no data."""
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    size = _type_size(ax, "legend.fontsize")
    columns = _columns(labels, _legend_room(ax, size), size)
    _make_room(ax, ((len(labels) - 1) // columns) * 1.3 * size)
    ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize=size,
        borderaxespad=0,
        borderpad=0.2,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.5,
        labelspacing=0.3,
    )


def node_axis(ax: "Axes", names: Sequence[object]) -> None:
    """Label the positions 0, 1, … with the nodes' names, as many as fit."""
    from matplotlib.ticker import MaxNLocator

    numbered = not isinstance(names[0], str)
    characters = int(1.85 * width(ax) / _type_size(ax, "xtick.labelsize"))  # that fit along it
    most = max(2, characters // (len(str(len(names))) + 1 if numbered else 2))
    if numbered and len(names) > most:
        most = max(2, most // 2)
    ticks = np.arange(len(names))
    if len(names) > most:
        spaced = MaxNLocator(most, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(names) - 1)
        ticks = np.array([int(k) for k in spaced if 0 <= k < len(names)])
    labels = [literal(names[k], 14) for k in ticks.tolist()]
    crowded = len(labels) * (max(map(len, labels)) + 1) > characters
    ax.set_xticks(ticks, labels, rotation=90 if crowded else 0)
    if crowded and (place := ax.get_subplotspec()) and place.is_last_row():
        _make_room(ax, 0.5 * FONT * max(map(len, labels)))
    margin = max(0.6, 0.01 * len(names))
    ax.set_xlim(-margin, len(names) - 1 + margin)


def note(ax: "Axes", text: str) -> None:
    """Say why the axes are empty."""
    ax.text(0.5, 0.5, text, ha="center", va="center", fontsize=FONT, transform=ax.transAxes)
    ax.set_yticks([])


def figure_of(ax: "Axes") -> "Figure":
    figure = ax.get_figure(root=True)
    assert figure
    return figure


def figure_files(*stems: str) -> list[str]:
    return [f"{stem}.{suffix}" for stem in stems for suffix in FORMATS]


def save_figure(figure: "Figure", folder: "OutputFolder", stem: str) -> None:
    """As PNG, and as PDF with the TrueType fonts that publishers ask for."""
    import matplotlib

    figure.savefig(folder / f"{stem}.png", dpi=200)
    figure.set_layout_engine("none")  # laying out again would take as long as drawing
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(folder / f"{stem}.pdf", dpi=300, metadata={"CreationDate": None})

"""The look that all figures share. It is set on each figure, never in Matplotlib's settings."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fadenet.report.latex import MATHEMATICS
from fadenet.report.page import FONT, SIZES, current_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

Look = dict[str, Any]  # keyword arguments for Matplotlib
Labels = Mapping[str, str] | None  # by estimator; they may hold mathematics

HEIGHT = SIZES[None][1]  # that a panel's height is given against
INK, GREY = "#222222", "#8a8a8a"
# Okabe and Ito's colours for colour-blind readers, less the yellow, then Paul Tol's.
_COLOURS = (
    "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #332288 #882255 #999933 #555555 "
    "#AA4499 #44AA99"
)
_MARKERS = "os^Dv<>PXh*dp"  # one more than the colours, so that pairs do not repeat
_OURS = "fadenet"  # marks the figures that may be resized
_LEGEND_SHARE = 0.15  # of a figure's height, at most, unless that would make the axes very tall
_BESIDE_KEY, _BETWEEN_COLUMNS, _ROW = 0.4, 0.9, 1.25  # in sizes of the type
# Ever tighter legends: points off the type's size, the length of a key, and the most rows.
_LEGENDS = (0, 2.2, 2), (1, 2.2, 3), (1, 1.6, 4), (1.5, 1.6, np.inf)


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
    return {**current_page().labels, **(labels or {})}.get(name, literal(name))


def shown_nodes(names: Sequence[Any]) -> Sequence[Any]:
    """The nodes' names or, if they are only numbered, their numbers as the page counts them."""
    if isinstance(names[0], str) or not (first := current_page().first_node):
        return names
    return (np.asarray(names) + first).tolist()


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

        _, ax = pyplot.subplots(figsize=current_page().size, layout="constrained", gid=_OURS)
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
    """Axes above one another, on a figure that needs no display and that pyplot does not keep.

    `height` is in inches, and is scaled to suit the page.
    """
    from matplotlib.figure import Figure
    from matplotlib.gridspec import SubplotParams

    across, usual = current_page().size
    # About where the layout will put them. From narrower axes, it leaves room beside a legend.
    margins = SubplotParams(left=0.6 / across, right=0.99)
    size = across, height * usual / HEIGHT
    figure = Figure(size, layout="constrained", subplotpars=margins, gid=_OURS)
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
    return float(72 * share * figure.bbox.width / figure.dpi - 6.5 * size)


def _text_width(text: str, size: float) -> float:
    from matplotlib.cbook import is_math_text
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, is_math_text(text))[0])


def _fewest_rows(widths: np.ndarray, room: float) -> int:
    """Of a legend whose entries have these widths. Both arguments are in sizes of the type."""
    widths = widths + _BESIDE_KEY + _BETWEEN_COLUMNS
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, -(-len(widths) // rows))
        if sum(column.max() for column in columns) - _BETWEEN_COLUMNS <= room:
            return rows
    return len(widths)


def legend(ax: "Axes", entries: Sequence[tuple[object, str]]) -> None:
    """Keys and their labels above the axes, where they hide no data.

    A long legend gets smaller type, and a figure of ours grows to keep it a small share.
    """
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    usual = _type_size(ax, "legend.fontsize")
    widths = np.array([_text_width(text, usual) for text in labels]) / usual
    room = _legend_room(ax, usual)
    for smaller, length, most in _LEGENDS:
        size = usual - smaller if _is_ours(ax) else usual
        if (rows := _fewest_rows(widths + length, room / size)) <= most:
            break
    tall = rows * _ROW * size
    lacking = tall / _LEGEND_SHARE - 72 * figure_of(ax).get_figheight()
    _make_room(ax, tall - _ROW * size + np.clip(lacking - tall, 0, 0.4 * room))
    ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=-(-len(labels) // rows),
        frameon=False,
        fontsize=size,
        borderaxespad=0,
        borderpad=0.1,
        columnspacing=_BETWEEN_COLUMNS,
        handlelength=length,
        handletextpad=_BESIDE_KEY,
        labelspacing=0.2,
    )


def footnote(ax: "Axes", paragraphs: Sequence[str]) -> None:
    """Small text under the axes' label, which stays with the figure wherever that is pasted."""
    size, lines = _type_size(ax, "legend.fontsize") - 1, list[str]()
    for text in paragraphs:
        letters = 0.93 * len(text) * _legend_room(ax, size) / _text_width(text, size)
        # Not at the spaces inside a label's mathematics.
        joined = MATHEMATICS.sub(lambda x: x[0].replace(" ", "\0"), text)
        wrapped = textwrap.wrap(
            joined, max(int(letters), 20), break_long_words=False, break_on_hyphens=False
        )
        lines += [line.replace("\0", " ") for line in wrapped]
    if lines:
        place = Look(xycoords=("axes fraction", ax.xaxis.label), textcoords="offset points")
        ax.annotate("\n".join(lines), (0, 0), (0, -2), va="top", fontsize=size, **place)
        _make_room(ax, len(lines) * 1.2 * size)


def node_axis(ax: "Axes", names: Sequence[object]) -> None:
    """Label the positions 0, 1, … with the nodes' names, as many as fit."""
    from matplotlib.ticker import MaxNLocator

    names, numbered = shown_nodes(names), not isinstance(names[0], str)
    characters = int(1.7 * width(ax) / _type_size(ax, "xtick.labelsize"))  # that fit along it
    most = max(2, characters // (len(str(len(names))) + 1 if numbered else 2))
    if numbered and len(names) > most:
        most = max(2, most // 2)
    ticks = np.arange(len(names))
    if len(names) > most:
        first = current_page().first_node if numbered else 0  # so that the numbers shown are round
        locator = MaxNLocator(most, integer=True, steps=[1, 2, 5, 10])
        spaced = np.asarray(locator.tick_values(0, len(names) - 1 + first), int) - first
        ticks = np.unique(spaced[spaced < len(names)].clip(0))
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

"""The page that figures are drawn for: their size and type, and how they are saved."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fadenet.errors import InputError, require_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf")
FONT = 9  # in points, of an axis' label. Ticks and legends have one less
# In inches, of a figure with one panel, by columns. IEEE's journals have 21 and 43 picas, which
# they round to 3.5 and 7.16 inches. Figures that wide would overfill LaTeX's lines.
SIZES = {None: (5.0, 3.3), 1: (3.486, 2.6), 2: (7.139, 3.3)}
_SETTINGS: dict[Any, Any] = {
    # A Times, as journals set. It is also embedded three times as fast as Matplotlib's usual font.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": FONT - 1,
    "axes.labelsize": FONT,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
    "ps.fonttype": 42,
    "pdf.compression": 3,
}


def _require_mathematics(label: str) -> None:
    """Matplotlib would find a fault only on drawing, after all the work."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(label)
    except ValueError:
        raise InputError(
            f"Matplotlib cannot set {label!r}; expected its mathematics between two dollar signs, "
            r"as in $\mu = 0.1$, and \$ for the sign itself",
            "label",
        ) from None


@dataclass(frozen=True)
class Page:
    """What all figures and tables of one paper have in common."""

    columns: int | None = None
    first_node: int = 0  # the number shown for node 0. Nodes with names keep them
    labels: Mapping[str, str] = field(default_factory=dict)  # in place of estimators' names

    def __post_init__(self) -> None:
        if self.columns not in SIZES:
            raise InputError(f"found {self.columns!r}; expected 1 or 2", "columns")
        require_choice(self.first_node, (0, 1), "first_node")
        for label in self.labels.values():
            if "$" in label:
                _require_mathematics(label)

    @property
    def size(self) -> tuple[float, float]:
        return SIZES[self.columns]

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Figures that are made and saved in the block are for this page.

        A setting of Matplotlib's that the user has changed, such as the font, stays theirs.
        """
        import matplotlib

        now, usual = matplotlib.rcParams, matplotlib.rcParamsDefault
        ours = {key: value for key, value in _SETTINGS.items() if now[key] == usual[key]}
        token = _CURRENT.set(self)
        try:
            with matplotlib.rc_context(ours | {"figure.figsize": self.size}):
                yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[Page | None] = ContextVar("fadenet.page", default=None)


def current_page() -> Page:
    return _CURRENT.get() or Page()


def journal(
    columns: int = 1, *, first_node: int = 0, labels: Mapping[str, str] | None = None
) -> contextlib.AbstractContextManager[None]:
    """A block in which figures are one or two `columns` wide, with a journal's type.

    With `first_node=1`, numbered nodes are counted from 1. `labels` maps estimators' names to what
    is shown for them. Save the figures inside the block.
    """
    return Page(columns, first_node, labels or {}).applied()


def figure_files(*stems: str) -> list[str]:
    return [f"{stem}.{suffix}" for stem in stems for suffix in FORMATS]


def save_figure(figure: "Figure", stem: Path) -> None:
    """In each format, at this path with the format's suffix. Call it inside `Page.applied`."""
    import matplotlib

    figure.set_dpi(dpi := 300 if current_page().columns else 200)
    # Left to savefig, the layout would be worked out for each format, with a drawing each time.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    with matplotlib.rc_context(
        {"figure.constrained_layout.use": False, "figure.autolayout": False}
    ):
        figure.set_layout_engine(None)  # which goes by those. "none" would leave a stand-in
        figure.savefig(f"{stem}.png", dpi=dpi, pil_kwargs={"compress_level": 2})
        figure.savefig(f"{stem}.pdf", dpi=300, metadata={"CreationDate": None})

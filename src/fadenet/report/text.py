"""Numbers and names as tables and sentences show them. All of it is ASCII, for any terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fadenet.errors import listing

if TYPE_CHECKING:
    from rich.table import Table
    from rich.text import Text


def decibels(power: ArrayLike) -> np.ndarray:
    with np.errstate(all="ignore"):
        return 10 * np.log10(np.asarray(power, float))


def stderr_in_decibels(stderr: ArrayLike, power: ArrayLike) -> np.ndarray:
    """The standard error of 10·log₁₀(power), to first order: (10 / ln 10)·stderr / power."""
    with np.errstate(all="ignore"):
        return 10 / np.log(10) * np.divide(stderr, power)


def fixed(value: Any, style: str = "z.2f") -> str:
    """A number, or a dash where there is none."""
    return "-" if value is None or np.isnan(value) else format(value, style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[object], most: int = 8) -> str:
    return listing(names, most, str)


def evenly(count: int, most: int) -> np.ndarray:
    """Which of so many things to show: the first, the last, and evenly spaced ones between."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sentence(subject: str, text: str = "") -> "Text":
    """The text after its subject, which is bold."""
    from rich.text import Text

    return Text.assemble((f"{subject}: " if text else subject, "bold"), text)


def sentences(said: Iterable[tuple[str, str]]) -> Iterator["Text"]:
    """Texts, each after the names that it holds for. One that holds for several is said once."""
    holders: dict[str, list[str]] = {}
    for name, text in said:
        holders.setdefault(text, []).append(name)
    for text, names in holders.items():
        yield sentence(", ".join(names), f"{text}\n")


def table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str] | None], labels: int = 1
) -> "Table":
    """The first `labels` columns are text, the others numbers. A row of None leaves a gap."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    result = Table(
        title=Text(title, style="bold"),
        title_justify="left",
        min_width=min(len(title), 78),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for k, header in enumerate(headers):
        if k < labels:
            result.add_column(Text(header), overflow="fold")
        else:
            result.add_column(Text(header), justify="right", no_wrap=True)
    for row in rows:
        if row is None:
            result.add_section()
        else:
            result.add_row(*map(Text, row))
    return result


def filled(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1
) -> "Table":
    """The `table` without its columns of nothing but dashes."""
    kept = [k for k in range(len(headers)) if k < labels or {row[k] for row in rows} - {"-", ""}]
    return table(
        title, [headers[k] for k in kept], ([row[k] for k in kept] for row in rows), labels
    )


def cause(reason: str) -> str:
    """A theory's reason, as it reads after "no theory"."""
    return reason.removeprefix("no true error: ").rstrip(".")

"""What `fit` prints, as tables and as JSON."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.read_report import read_report_text
from fadenet.report.strict_json import FORMAT
from fadenet.report.text import table
from fadenet.verbs.fit import Fit
from fadenet.verbs.fit.outcome import digits

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS, _MOST_COLUMNS = 60, 3


def document(found: Fit) -> dict[str, object]:
    return {
        "format": FORMAT,
        "log": found.read_report.to_dict(),
        "fitted": {key: vars(fitted) for key, fitted in found.values.items()},
        "notes": found.notes,
    }


def _cell(value: complex | str, stderr: float | None) -> str:
    if isinstance(value, str):
        return value
    known = stderr is not None and stderr == stderr
    return f"{value:.{digits(value, stderr, 5)}g}" + (f" +/- {stderr:.2g}" if known else "")


def _entries(key: str, value: Any, stderr: Any) -> list[tuple[str, str]]:
    """A row for each number of a list. A matrix is shown by its trace."""
    if np.ndim(value) == 0:
        return [(key, _cell(value, stderr))]
    if np.ndim(value) > 1:
        trace = np.trace(value, axis1=-2, axis2=-1).real.mean()
        error = None if stderr is None else np.trace(stderr, axis1=-2, axis2=-1).mean()
        return [(f"{key}, trace", _cell(trace, error))]
    return [(f"{key}[{k}]", _cell(*x)) for k, x in enumerate(zip(value, stderr, strict=True))]


def _title(text: str, rows: int) -> str:
    return f"{text}, in part (--out writes all)" if rows > _MOST_ROWS else text


def tables(found: Fit) -> Iterator["RenderableType"]:
    yield read_report_text(found.read_report.to_dict())
    shared: list[tuple[str, str]] = []
    by_places: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for key, fitted in found.values.items():
        if not fitted.places:
            shared += _entries(key, fitted.value, fitted.stderr)
            continue
        errors = [None] * len(fitted.places) if fitted.stderr is None else fitted.stderr
        rows = zip(fitted.value[:_MOST_ROWS], errors, strict=False)
        cells = [_entries(key.partition(".")[2], *row)[0] for row in rows]
        by_places.setdefault(tuple(fitted.places), {})[cells[0][0]] = [text for _, text in cells]
    if shared:
        title = _title("Fitted, +/- a standard error", len(shared))
        yield table(title, ["setting", "value"], shared[:_MOST_ROWS])
    place = "link" if next(iter(found.values)).startswith("links") else "node"
    for places, columns in by_places.items():
        title = _title(f"By {place}", len(places))
        for start in range(0, len(columns), _MOST_COLUMNS):
            some = list(columns)[start : start + _MOST_COLUMNS]
            yield table(title, [place, *some], zip(places, *map(columns.get, some), strict=False))
    yield from found.notes

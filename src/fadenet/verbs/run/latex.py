"""The network's results as a table for a paper."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import InputError, require_choice
from fadenet.report import latex
from fadenet.report.page import Page, current_page
from fadenet.report.sources import assumptions
from fadenet.report.text import decibels, stderr_in_decibels
from fadenet.results import METRICS, Results, is_unstable
from fadenet.scenario.sweep import text_of
from fadenet.verbs.run.figures.shown import Shown, known
from fadenet.verbs.run.ranking import ranking
from fadenet.verbs.sweep.figures import varying
from fadenet.verbs.sweep.tables import short_names

if TYPE_CHECKING:
    from xarray import Dataset

Columns = dict[str, list[str]]  # the cells, by heading

MOST_ROWS = 60  # of a sweep, which then fill a page
_NONE = "--"
_METRICS_THAT_FIT = {1: 1, None: 2, 2: 3}  # by the page's columns


def _level(power: float | None) -> str:
    if power is None or np.isnan(power):
        return _NONE
    return "$" + format(decibels(power), "z.2f").replace("inf", r"\infty") + "$"


def _theory(theory: Mapping[str, Any], key: str, notes: list[str]) -> str:
    """`notes` gathers what approximations assume, each of which gets a letter."""
    if is_unstable(theory):
        cell = "unstable"
    elif (cell := _level(theory.get(key))) == _NONE:
        return cell
    assumed = assumptions(theory)
    notes += [clause for clause in assumed if clause not in notes]
    marks = ",".join(_letter(notes.index(clause)) for clause in assumed)
    return rf"{cell}\textsuperscript{{{marks}}}" if marks else cell


def _letter(number: int) -> str:
    return chr(ord("a") + number % 26) * (1 + number // 26)


def _simulation(simulation: Mapping[str, Any], key: str) -> str:
    if simulation["diverged"]:
        return "diverged"
    mean = simulation.get(key, np.nan)
    if not known(mean) or np.isnan(error := stderr_in_decibels(simulation[f"{key}_stderr"], mean)):
        return _level(mean)
    return _level(mean)[:-1] + rf" \pm {error:.2f}$".replace("inf", r"\infty")


def _columns(shown: Shown, metric: str, notes: list[str]) -> Columns:
    key, everyone = f"network_{metric}", shown.sides.values()
    return {
        "Theory": [_theory(sides.theory, key, notes) for sides in everyone],
        "Formula": [_level(formula.get(key)) for formula in shown.formulas.values()],
        "Simulation": [_simulation(x.simulation, key) if x.simulation else _NONE for x in everyone],
    }


def _over_best(shown: Shown) -> Columns:
    """The paired differences."""
    cells = dict.fromkeys(shown.sides, _NONE)
    for name, over, error in ranking(shown.sides)[1:]:
        if np.isfinite([over, error]).all():
            cells[name] = rf"${over:.2f} \pm {error:.2f}$"
    return {"Over best": list(cells.values())}


def _others(shown: Shown) -> Columns:
    def column(key: str, style: str) -> list[str]:
        values = [sides.simulation.get(key, np.nan) for sides in shown.sides.values()]
        return [
            format(x, style).replace(",", "{,}").removesuffix(".0") if known(x) else _NONE
            for x in values
        ]

    return {"NEES": column("network_nees", ".3g"), "Bits": column("bits", ",.1f")}


def latex_table(
    results: "Dataset",
    metrics: str | Sequence[str] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
) -> str:
    """The network's steady state as a booktabs `tabular`, with a row for each estimator.

    A sweep has those rows for each point. `metrics` are by default as many as fit the page, which
    `plot.journal` can set. Names are set as text. `labels` maps them, and a sweep's keys and
    values, to labels, which may hold mathematics.
    """
    page = current_page()
    page = dataclasses.replace(page, labels={**page.labels, **(labels or {})})
    return table_for(page, results, metrics)


def _points(results: "Dataset | Results") -> list[tuple[dict[str, str], Shown]]:
    """Each with its values of the keys that a sweep varies."""
    keys = [] if isinstance(results, Results) else varying(results)
    if isinstance(results, Results) or not keys:
        return [({}, Shown.of(results))]
    shape = [results.sizes[key] for key in keys]
    if (rows := math.prod(shape) * results.sizes.get("estimator", 1)) > MOST_ROWS:
        raise InputError(
            f"found {rows:,} rows; expected at most {MOST_ROWS}, which .sel can choose"
        )
    points = (results.isel(dict(zip(keys, at, strict=True))) for at in np.ndindex(*shape))
    return [({k: text_of(x[k].item()) for k in keys}, Shown.of(x)) for x in points]


def _stacked(parts: Sequence[Columns]) -> Columns:
    """Those columns that have anything in them, with the rows of one part after another's."""
    columns = {heading: [x for part in parts for x in part[heading]] for heading in parts[0]}
    return {heading: cells for heading, cells in columns.items() if set(cells) - {_NONE, "0"}}


def table_for(
    page: Page, results: "Dataset | Results", metrics: str | Sequence[str] | None = None
) -> str:
    def named(name: str) -> str:
        return latex.as_label(page.labels[name]) if name in page.labels else latex.as_text(name)

    values, points = zip(*_points(results), strict=True)
    room, count = _METRICS_THAT_FIT[page.columns], len(points[0].sides)
    has_room = room > 1 and (metrics is None or "msd" in metrics)
    paired = _stacked([*map(_over_best, points)]) if has_room else {}
    if metrics is None:
        metrics = METRICS[: room - len(paired)]
    first = {}
    for key, short in short_names([*values[0]]).items():
        cells = [cell for x in values for cell in [named(x[key]), *[""] * (count - 1)]]
        first[named(key if key in page.labels else short)] = cells
    groups = [("", first | {"Estimator": [*map(named, points[0].sides)] * len(points)})]
    assumed = list[str]()
    for metric in [metrics] if isinstance(metrics, str) else metrics:
        require_choice(metric, METRICS, "metrics")
        if columns := _stacked([_columns(point, metric, assumed) for point in points]):
            groups.append(
                (f"{metric.upper()} (dB)", columns | paired if metric == "msd" else columns)
            )
    if others := _stacked([*map(_others, points)]):
        groups.append(("", others))
    notes = [
        rf"\textsuperscript{{{_letter(k)}}}Approximate: it assumes that {latex.as_text(text)}."
        for k, text in enumerate(assumed)
    ]
    if any(_NONE in columns.get("Theory", ()) for _, columns in groups):
        notes.append("Theory has a dash where none applies.")
    if points[0].runs:
        runs = f"{points[0].runs:,}".replace(",", "{,}")
        sent = " Bits are those that the network sends in an iteration." if "Bits" in others else ""
        notes.append(rf"Simulation: the mean $\pm$ its standard error; runs: {runs}.{sent}")
    if paired:
        notes.append("Over best: the difference from the least MSD, paired on the same data.")
    rows = zip(*(cells for _, columns in groups for cells in columns.values()), strict=True)
    return latex.booktabs([(title, list(x)) for title, x in groups], list(rows), notes)

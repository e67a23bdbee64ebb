"""The network's results as a table for a paper."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.errors import require_choice
from fadenet.report import latex
from fadenet.report.page import Page, current_page
from fadenet.report.sources import assumptions
from fadenet.report.text import decibels, stderr_in_decibels
from fadenet.results import METRICS, Sides, is_unstable
from fadenet.verbs.run.figures.shown import Shown, known
from fadenet.verbs.run.ranking import ranking

if TYPE_CHECKING:
    from xarray import Dataset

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


def _columns(shown: Shown, metric: str, notes: list[str]) -> dict[str, list[str]]:
    """Those of one metric that have anything in them, by their headings."""
    key, everyone = f"network_{metric}", shown.sides.values()
    columns = {
        "Theory": [_theory(sides.theory, key, notes) for sides in everyone],
        "Formula": [_level(formula.get(key)) for formula in shown.formulas.values()],
        "Simulation": [_simulation(x.simulation, key) if x.simulation else _NONE for x in everyone],
    }
    return {heading: cells for heading, cells in columns.items() if set(cells) != {_NONE}}


def _over_best(shown: Shown) -> dict[str, list[str]]:
    """The column of paired differences, if there are any."""
    cells = dict.fromkeys(shown.sides, _NONE)
    for name, over, error in ranking(shown.sides)[1:]:
        if np.isfinite([over, error]).all():
            cells[name] = rf"${over:.2f} \pm {error:.2f}$"
    return {"Over best": list(cells.values())} if set(cells.values()) != {_NONE} else {}


def _others(everyone: Sequence[Sides]) -> dict[str, list[str]]:
    def column(key: str, style: str) -> list[str]:
        values = [sides.simulation.get(key, np.nan) for sides in everyone]
        return [
            format(x, style).replace(",", "{,}").removesuffix(".0") if known(x) else _NONE
            for x in values
        ]

    columns = {"NEES": column("network_nees", ".3g"), "Bits": column("bits", ",.1f")}
    return {heading: cells for heading, cells in columns.items() if set(cells) - {_NONE, "0"}}


def latex_table(
    results: "Dataset",
    metrics: str | Sequence[str] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
) -> str:
    """The network's steady state as a booktabs `tabular`, with a row for each estimator.

    `metrics` are by default as many as fit the page, which `plot.journal` can set.
    Names are set as text. `labels` maps them to labels, which may hold mathematics.
    """
    page = current_page()
    page = dataclasses.replace(page, labels={**page.labels, **(labels or {})})
    return table_for(page, Shown.of(results), metrics)


def table_for(page: Page, shown: Shown, metrics: str | Sequence[str] | None = None) -> str:
    room = _METRICS_THAT_FIT[page.columns]
    paired = _over_best(shown) if room > 1 and (metrics is None or "msd" in metrics) else {}
    if metrics is None:
        metrics = METRICS[: room - len(paired)]
    metrics = [metrics] if isinstance(metrics, str) else metrics
    labels = page.labels
    names = [latex.as_label(labels[x]) if x in labels else latex.as_text(x) for x in shown.sides]
    groups, assumed = [("", {"Estimator": names})], list[str]()
    for metric in metrics:
        require_choice(metric, METRICS, "metrics")
        if columns := _columns(shown, metric, assumed):
            groups.append(
                (f"{metric.upper()} (dB)", columns | paired if metric == "msd" else columns)
            )
    if others := _others(list(shown.sides.values())):
        groups.append(("", others))
    notes = [
        rf"\textsuperscript{{{_letter(k)}}}Approximate: it assumes that {latex.as_text(text)}."
        for k, text in enumerate(assumed)
    ]
    if shown.runs:
        runs = f"{shown.runs:,}".replace(",", "{,}")
        sent = " Bits are those that the network sends in an iteration." if "Bits" in others else ""
        notes.append(rf"Simulation: the mean $\pm$ its standard error; runs: {runs}.{sent}")
    if paired:
        notes.append("Over best: the difference from the least MSD, paired on the same data.")
    rows = zip(*(cells for _, columns in groups for cells in columns.values()), strict=True)
    return latex.booktabs([(title, list(x)) for title, x in groups], list(rows), notes)

"""A formula's part in what a command shows."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.report.report import R, Report
from fadenet.report.text import decibels, fixed, sentences, table
from fadenet.results import METRICS, Results, formulas_of, sides_of, without_curves

if TYPE_CHECKING:
    from rich.console import RenderableType


def _rows(results: Results) -> Iterator[list[str]]:
    formulas = formulas_of(results)
    for name, sides in sides_of(results).items():
        for metric in METRICS:
            if np.isfinite(
                level := decibels(formulas[name].get(key := f"network_{metric}", np.nan))
            ):
                theory, simulation = (decibels(side.get(key, np.nan)) for side in sides)
                cells = map(fixed, (level, theory, simulation))
                yield [name, f"{metric.upper()} dB", *cells, fixed(simulation - level, "+z.2f")]


def _tables(results: Results) -> Iterator["RenderableType"]:
    if not results.scenario.sweep and (rows := list(_rows(results))):
        headers = ["Estimator", "Quantity", "Formula", "Theory", "Simul.", "Diff."]
        yield table("Your formula, for the network's steady state", headers, rows, labels=2)
    yield from sentences(
        (name, x["verdict"]) for name, x in formulas_of(results).items() if x["verdict"]
    )


def _with_entries(document: Mapping[str, Any], results: Results) -> dict[str, object]:
    estimators = {
        name: document["estimators"][name]
        | {"formula": without_curves(x) if x["verdict"] else None}
        for name, x in formulas_of(results).items()
    }
    return {**document, "estimators": estimators}


def showing_formula(report: Report[R], results: Callable[[R], Results]) -> Report[R]:
    """The report with the formula's table and verdicts, and with `formula` in its JSON."""
    return dataclasses.replace(
        report,
        tables=lambda found: [*report.tables(found), *_tables(results(found))],
        document=lambda found: _with_entries(report.document(found), results(found)),
    )

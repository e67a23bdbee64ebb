"""`fadenet.with_formula`, and the same for results that are not yet a dataset."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.results import (
    FORMULA,
    Quantities,
    Quantity,
    Results,
    Sides,
    scenario_of,
    sides_in,
    sides_of,
    single,
    swept,
    to_dataset,
    with_prefix,
)
from fadenet.verbs.run.formula.values import Formula, evaluate
from fadenet.verbs.run.formula.verdict import judge_formula

if TYPE_CHECKING:
    from xarray import Dataset


def _verdict(
    found: Quantities, sides: Sides, runs: int | None, coordinates: Mapping[str, Sequence[Any]]
) -> Quantities:
    """`runs` is None if they are swept."""
    formula, kind, text = with_prefix(found, FORMULA), "", ""
    if any(np.isfinite(quantity.values).any() for quantity in formula.values()):
        used = sides.simulation.get("runs_used", runs or coordinates.get("simulation.runs", 0))
        kind, text = judge_formula(formula, sides.simulation, int(np.min(used)), coordinates)
    return {f"{FORMULA}agreement": single(kind), f"{FORMULA}verdict": single(text)}


def beside(results: Results, formula: Results) -> Results:
    """The results with what `evaluate` gave for their scenario, and the verdict on it."""
    estimators, runs = {}, results.attributes.get("runs")
    for name, sides in sides_of(results).items():
        found = formula.estimators[name]
        verdict = _verdict(found, sides, runs, results.coordinates)
        estimators[name] = results.estimators[name] | found | verdict
    return dataclasses.replace(results, estimators=estimators)


def with_formula(results: "Dataset", formula: Formula) -> "Dataset":
    """The results with your own formula's values, as `formula_msd` and so on, and a verdict.

    `formula(given)` is called for each estimator, at each point of any sweep. It returns a dict
    with any of `msd`, `network_msd`, `msd_curve` and `network_msd_curve`, or the same of another
    metric, in linear units; or None where it does not hold. The figures then draw it. `results`
    may be a selection, or come from a file. Any earlier formula is replaced.
    """
    sides_in(results)  # which refuses anything but results
    results = results.drop_vars([x for x in map(str, results) if x.startswith(FORMULA)])
    values = to_dataset(evaluate(formula, scenario_of(results)))
    values = values.sel({x: results[x].values for x in values.dims if x in results.coords})
    each = values if "estimator" in values.dims else values.expand_dims("estimator")
    order = *swept(each.dims), "iteration", "node"  # whatever the user has done to theirs
    each, aligned = (x.transpose(..., *order, missing_dims="ignore") for x in (each, results))
    coordinates = {str(x): np.ravel(results[x]).tolist() for x in results.coords}
    verdicts = []
    for k, sides in enumerate(sides_in(aligned).values()):
        found = {
            str(key): Quantity(tuple(map(str, x.dims)), x.values)
            for key, x in each.isel(estimator=k).items()
        }
        verdicts.append(_verdict(found, sides, results.attrs.get("runs"), coordinates))
    for key in verdicts[0]:
        texts = [verdict[key].values for verdict in verdicts]
        values[key] = results["estimator"].copy(data=np.reshape(texts, results["estimator"].shape))
    return results.assign(values.data_vars)

"""Whether a simulation bears a user's formula out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fadenet.report.statistics import student_limit
from fadenet.report.text import counted, decibels
from fadenet.results import METRICS, Quantities, swept
from fadenet.verbs.run.formula.values import FORMS
from fadenet.verbs.run.verdicts.agreement import FALSE_ALARM, FEWEST_RUNS
from fadenet.verbs.run.verdicts.case import Verdict

_CLOSE, _TOO_WIDE = 0.5, 3.0  # dB: a gap that a figure hardly shows, and one that is no agreement
_ROUNDING = 1e-3  # a relative error that no number of runs removes, even in single precision


class _Gaps(NamedTuple):
    """Of one quantity, in dB. They are NaN where either side has no number."""

    name: str
    dimensions: tuple[str, ...]
    gaps: np.ndarray  # simulation less formula
    stderr: np.ndarray

    def where(self, flat: int, coordinates: Mapping[str, Sequence[Any]]) -> str:
        metric = self.name.removeprefix("network_").removesuffix("_curve").upper()
        places = zip(self.dimensions, np.unravel_index(flat, self.gaps.shape), strict=True)
        at = [f"{x}{' =' if swept([x]) else ''} {coordinates[x][int(k)]}" for x, k in places]
        whose = f"the network's {metric}" if self.name.startswith("network_") else f"the {metric}"
        gap = self.gaps.flat[flat]
        side = f"{abs(gap):.2f} dB {'above' if gap > 0 else 'below'} the formula"
        return f"{whose}{' at ' + ', '.join(at) if at else ''} is {side}"


def _gaps(name: str, formula: Quantities, simulation: Mapping[str, Any]) -> _Gaps:
    dimensions, expected = formula[name]
    mean, stderr = np.asarray(simulation[name]), simulation[f"{name}_stderr"]
    diverged = np.asarray(simulation["diverged"]) > 0
    diverged = diverged.reshape(diverged.shape + (1,) * (mean.ndim - diverged.ndim))
    # In logarithms the mean of squared errors, which is skewed, is much closer to normal.
    gaps = np.where(mean == expected, 0, decibels(mean / expected))
    # Where runs diverged, a formula that gives a number is as wrong as can be.
    gaps = np.where(diverged & np.isfinite(expected), np.inf, np.where(diverged, np.nan, gaps))
    relative = np.nan_to_num(np.where(diverged, 0, stderr / mean))
    if dimensions and not swept(dimensions[-1:]):
        # A node or an iteration whose runs missed the rare large errors has too small an error too.
        relative = np.maximum(relative, np.median(relative, axis=-1, keepdims=True))
    return _Gaps(name, dimensions, gaps, 10 / np.log(10) * relative)


def _widest(
    everything: Sequence[_Gaps],
    among: Sequence[np.ndarray],
    coordinates: Mapping[str, Sequence[Any]],
) -> str:
    sizes = [np.where(x, abs(found.gaps), -1) for found, x in zip(everything, among, strict=True)]
    k = int(np.argmax([size.max() for size in sizes]))
    if np.isinf(sizes[k].max()):
        return "it gives a number where the simulation diverges, or the two are infinitely apart"
    return everything[k].where(int(sizes[k].argmax()), coordinates)


def judge_formula(
    formula: Quantities,
    simulation: Mapping[str, Any],
    runs: int,
    coordinates: Mapping[str, Sequence[Any]],
) -> Verdict:
    """Every number of the formula's is put to a t-test, with one chance of a false alarm for all.

    Both sides go by plain names, and have the same dimensions, with any swept keys first.
    """
    names = [form.format(metric) for metric in METRICS for form in FORMS]
    with np.errstate(all="ignore"):
        everything = [
            _gaps(name, formula, simulation)
            for name in names
            if name in formula and f"{name}_stderr" in simulation
        ]
    compared = [~np.isnan(found.gaps) for found in everything]
    if not (tests := sum(int(x.sum()) for x in compared)):
        return Verdict("formula-unjudged", "There is no simulated number to judge the formula by.")
    if runs < FEWEST_RUNS:
        return Verdict(
            "formula-unjudged", f"It takes at least {FEWEST_RUNS} runs to judge the formula."
        )
    limit = student_limit(FALSE_ALARM / tests, runs - 1)
    chance = [np.hypot(limit * found.stderr, decibels(1 + _ROUNDING)) for found in everything]
    unlikely = [abs(found.gaps) > x for found, x in zip(everything, chance, strict=True)]
    wrong = [x & (abs(found.gaps) > _CLOSE) for found, x in zip(everything, unlikely, strict=True)]
    if any(x.any() for x in wrong):
        return Verdict(
            "formula-disagrees",
            f"Simulation and the formula differ by more than chance and {_CLOSE} dB: "
            f"{_widest(everything, wrong, coordinates)}.",
        )
    if any(x.any() for x in unlikely):
        return Verdict(
            "formula-close",
            f"The formula is not exact, but no gap beyond chance is over {_CLOSE} dB: "
            f"{_widest(everything, unlikely, coordinates)}.",
        )
    steady = [
        x & ("iteration" not in found.dimensions)
        for found, x in zip(everything, compared, strict=True)
    ]
    shown = steady if any(x.any() for x in steady) else compared
    words = _widest(everything, shown, coordinates)
    if any(
        (x & (abs(found.gaps) > _TOO_WIDE)).any()
        for found, x in zip(everything, shown, strict=True)
    ):
        return Verdict(
            "formula-inconclusive",
            f"The runs scatter too much to confirm the formula or refute it: {words}.",
        )
    return Verdict(
        "formula-agrees",
        f"Simulation agrees with the formula: {words}, and chance explains the gaps in all of its "
        f"{counted(tests, 'number')}.",
    )

"""From a replay's totals to its estimates, scores and verdict."""

import numpy as np

from fadenet.engine import Accumulator
from fadenet.logs import Log
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.verbs.replay.program import SPREAD, ReplayProgram, stretches, sum_names
from fadenet.verbs.replay.samples import from_reals
from fadenet.verbs.replay.verdict import verdict

_TRACK = ("time", "node", "component")


def _deviation(
    mean: np.ndarray, mean_square: np.ndarray, runs: int, centre: np.ndarray | float = 0.0
) -> np.ndarray:
    """`mean_square` is about the centre. What rounding alone could give counts as 0."""
    distance = abs(mean - centre)
    variance, size = mean_square - distance**2, mean_square + distance * abs(centre)
    rounding = variance < 4 * np.finfo(float).eps * np.sqrt(runs) * size
    return np.asarray(np.sqrt(np.where(rounding, 0, variance) * runs / (runs - 1)))


def _checks(sums: dict[str, np.ndarray], program: ReplayProgram) -> Quantities:
    honest = program.plan.honest
    whole = {name: values[honest].sum() for name, values in sums.items()}
    found, nees = {}, np.nan
    if program.errors:
        by_value = sums["nees"] / (program.first.values[1] * len(program.components))
        found = {"nees": by_node(by_value), "network_nees": single(nees := by_value[honest].mean())}
    rule = program.plan.method.part
    handles_outliers = bool(getattr(rule, "outliers", None))
    return found | {
        "nis": by_node(sums["nis"] / sums["nis_dof"]),
        "network_nis": single(whole["nis"] / whole["nis_dof"]),
        "log_likelihood": by_node(sums["log_likelihood"]),
        "network_log_likelihood": single(whole["log_likelihood"]),
        "surprising": by_node(sums["surprising"]),
        "discounted": by_node(sums["discounted"]),
        "inlier_nis": by_node(sums["calm_nis"] / sums["calm_dof"]),
        "network_inlier_nis": single(whole["calm_nis"] / whole["calm_dof"]),
        "verdict": single(verdict(sums, nees, handles_outliers, hasattr(rule, "outliers"))),
    }


def _persistence(log: Log, first: int) -> Quantities:
    if log.persistence is None:
        return {}
    squares = abs(log.persistence) ** 2
    squares[:first] = np.nan
    sums, counts = np.nansum(squares, axis=0), np.isfinite(squares).sum(axis=0)
    curve = [
        np.sqrt(np.nansum(x) / np.isfinite(x).sum()) for x in np.split(squares, stretches(log)[1:])
    ]
    return {
        "persistence_rmse": by_node(np.sqrt(sums / counts)),
        "network_persistence_rmse": single(np.sqrt(sums.sum() / counts.sum())),
        "network_persistence_rmse_curve": Quantity(("stretch",), np.array(curve)),
    }


@np.errstate(all="ignore")  # a node with no reading has no score, and divergence is a result
def summarise(
    program: ReplayProgram,
    totals: dict[Accumulator, np.ndarray],
    log: Log,
    shown: np.ndarray | slice,
    runs: int,
) -> Quantities:
    """`shown` picks the last step at each time."""
    plan, steps = program.plan, len(log.times)
    means = totals if runs == 1 else {buffer: sums / runs for buffer, sums in totals.items()}

    def track(buffer: Accumulator) -> np.ndarray:
        return means[buffer].reshape(steps, plan.nodes, -1)[shown]

    estimates = from_reals(track(program.estimates), plan.model.complex)
    found = {"estimate": Quantity(_TRACK, estimates)}
    if program.variances:
        found["deviation"] = Quantity(_TRACK, np.sqrt(np.maximum(track(program.variances), 0)))
    if program.squares:
        spread = _deviation(estimates, track(program.squares), runs, program.centre.values[0])
        found["spread"] = Quantity(_TRACK, spread)
    if program.errors and log.truth is not None:
        found["error"] = Quantity(_TRACK[:2], np.sqrt(track(program.errors)[..., 0]))
        found["truth"] = Quantity(("time", "true_component"), log.truth[shown])
    outcomes = means[program.outcomes].T
    for name, mean, square in zip(SPREAD, *np.split(outcomes, 2), strict=True):
        if name == "rmse" and not program.errors:
            continue
        scores = {name: mean} | (
            {f"{name}_spread": _deviation(mean, square, runs)} if runs > 1 else {}
        )
        for key, values in scores.items():
            found |= {key: by_node(values[:-1]), f"network_{key}": single(values[-1])}
    squares, counts = means[program.curve][: len(stretches(log))].T
    found["network_prediction_rmse_curve"] = Quantity(("stretch",), np.sqrt(squares / counts))
    sums = dict(zip(sum_names(plan), means[program.sums].T, strict=True))
    found |= {"readings": by_node(sums["readings"])} | _persistence(log, program.first.values[0])
    if "nis" in sums:
        found |= _checks(sums, program)
    elif "log_likelihood" in sums:
        found["log_likelihood"] = by_node(sums["log_likelihood"])
        found["network_log_likelihood"] = single(sums["log_likelihood"][plan.honest].sum())
    *traffic, diverged = totals[program.traffic][0]
    found |= {
        name: single(x / runs / steps) for name, x in zip(plan.traffic_names, traffic, strict=True)
    }
    found["diverged"] = single(int(diverged))
    if diverged:
        share = "" if runs == 1 else f" in {diverged:,.0f} of {runs:,} runs"
        remedy = "check the model" if plan.has_covariance else "use a smaller step, or nlms"
        found["verdict"] = single(f"The estimates overflowed{share}; {remedy}.")
    return found

"""From a replay's totals to its estimates, scores and verdict."""

from collections.abc import Collection

import numpy as np

from fadenet.engine import Accumulator
from fadenet.errors import InputError
from fadenet.logs import Log
from fadenet.results import Quantities, Quantity, by_node, single
from fadenet.rules.gaussian import triangle_places
from fadenet.runtime import Plan
from fadenet.verbs.replay.own_scores import OwnScores
from fadenet.verbs.replay.program import ReplayProgram, stretches, sum_names
from fadenet.verbs.replay.samples import from_reals
from fadenet.verbs.replay.track import Totals, Track
from fadenet.verbs.replay.verdict import NOT_A_COVARIANCE, verdict

_TRACK = ("time", "node", "component")
_AXES = "time", "stretch", "track", "step", "steps", "true_component", "other_component"
_LEVELS = {"median_error": 0.5, "error_95": 0.95}


def _deviation(
    mean: np.ndarray, mean_square: np.ndarray, runs: int, centre: np.ndarray | float = 0.0
) -> np.ndarray:
    """`mean_square` is about the centre. What rounding alone could give counts as 0."""
    distance = abs(mean - centre)
    variance, size = mean_square - distance**2, mean_square + distance * abs(centre)
    rounding = variance < 4 * np.finfo(float).eps * np.sqrt(runs) * size
    return np.asarray(np.sqrt(np.where(rounding, 0, variance) * runs / (runs - 1)))


def _checks(sums: dict[str, np.ndarray], program: ReplayProgram, nees: float) -> Quantities:
    whole = {name: values[program.plan.honest].sum() for name, values in sums.items()}
    rule = program.plan.method.part
    handles_outliers = bool(getattr(rule, "outliers", None))
    return {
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


def _by_node_and_network(name: str, values: np.ndarray) -> Quantities:
    """The last value is the network's."""
    return {name: by_node(values[:-1]), f"network_{name}": single(values[-1])}


def _with_spread(name: str, mean: np.ndarray, mean_square: np.ndarray, runs: int) -> Quantities:
    found = _by_node_and_network(name, mean)
    if runs > 1:
        found |= _by_node_and_network(f"{name}_spread", _deviation(mean, mean_square, runs))
    return found


def _one_step(program: ReplayProgram, means: Totals, log: Log, runs: int) -> Quantities:
    """A model that forecasts no reading is judged by its loss, if it has one."""
    (root, mean), names = means[program.outcomes].T, program.plan.model.replay_score_names
    sums, counts = means[program.curve][: len(stretches(log))].T
    if "square_innovation" in names:
        name, curve = "prediction_rmse", np.sqrt(sums / counts)
        found = _with_spread(name, root, mean, runs)
    elif names:
        name, curve = "prediction_loss", sums / counts
        found = _by_node_and_network(name, mean)
    else:
        return {}
    return found | {f"network_{name}_curve": Quantity(("stretch",), curve)}


def _own(scores: OwnScores, means: Totals, plan: Plan, taken: Collection[str]) -> Quantities:
    """Means over the readings. The network's pools them."""
    by_nodes, found = means[scores.sums], Quantities()
    sums, counts = np.hsplit(np.vstack([by_nodes, by_nodes[plan.honest].sum(axis=0)]), 2)
    for name, values in zip(scores.names, (sums / counts).T, strict=True):
        if name in taken:
            raise InputError(f"the model names a score {name!r}, which replay uses; choose another")
        found |= _by_node_and_network(name, values)
    return found


def _of_track(
    track: Track, means: Totals, plan: Plan, log: Log, shown: np.ndarray | slice, runs: int
) -> Quantities:
    """A track of one node is a centre's, and stands for all."""

    def over_time(buffer: Accumulator) -> np.ndarray:
        rows = means[buffer].reshape(len(log.times), track.nodes, -1)[shown]
        return rows if track.nodes == plan.nodes else rows.repeat(plan.nodes, axis=1)

    estimates = from_reals(over_time(track.estimates), plan.model.complex)
    found = {"estimate": Quantity(_TRACK, estimates)}
    if track.variances:
        variances = over_time(track.variances)
        if track.whole:
            places = triangle_places(plan.model.size)
            found["covariance"] = Quantity(
                (*_TRACK, "other_component"), variances.take(places, axis=2)
            )
            variances = variances.take(np.diagonal(places), axis=2)
        found["deviation"] = Quantity(_TRACK, np.sqrt(np.maximum(variances, 0)))
        if not plan.method.part.is_built_in() and variances.min() < -1e-9 * abs(variances).max():
            found["verdict"] = single(NOT_A_COVARIANCE)
    if track.squares:
        spread = _deviation(estimates, over_time(track.squares), runs, track.centre.values[0])
        found["spread"] = Quantity(_TRACK, spread)
    if not (track.errors and track.truth and track.judged):
        return found
    errors = np.sqrt(over_time(track.errors)[..., 0])
    found["error"] = Quantity(_TRACK[:2], errors)
    truth = track.truth.values.reshape(len(log.times), track.truths, -1)[shown]
    found["truth"] = Quantity(("time", "node", "true_component"), truth)
    if track.truths == 1:
        found["truth"] = Quantity(("time", "true_component"), truth[:, 0])
    rows = np.append(np.arange(plan.nodes) % track.nodes, track.nodes)
    rmse, square, nees = means[track.scores][rows].T
    found |= _with_spread("rmse", rmse, square, runs)
    judged = errors.T[: track.truths if plan.central else None, track.judged.values[shown]]
    levels = _quantiles(judged, list(_LEVELS.values()))
    for name, level in zip(_LEVELS, levels, strict=True):
        by_nodes = np.resize(level, plan.nodes)
        found |= _by_node_and_network(name, np.append(by_nodes, by_nodes[plan.honest].mean()))
    if track.variances:
        found |= _by_node_and_network(
            "nees", nees / (track.judged_count[0] * len(track.components))
        )
    return found


def _quantiles(errors: np.ndarray, levels: list[float]) -> np.ndarray:
    """By level and row, linear between the sorted errors. One that overflowed counts as largest."""
    if not errors.shape[1]:
        return np.full((len(levels), len(errors)), np.nan)
    ordered, places = np.sort(errors, axis=1), np.multiply(levels, errors.shape[1] - 1)
    low, high = (ordered[:, x(places).astype(int)] for x in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (places % 1)).T


@np.errstate(all="ignore")  # a node with no reading has no score, and divergence is a result
def summarise(
    program: ReplayProgram,
    track: Track,
    totals: Totals,
    log: Log,
    shown: np.ndarray | slice,
    runs: int,
) -> Quantities:
    """`track` is the program's own, or a smoother's. `shown` picks the last step at each time."""
    plan, steps = program.plan, len(log.times)
    means = totals if runs == 1 else {buffer: sums / runs for buffer, sums in totals.items()}
    found = _of_track(track, means, plan, log, shown, runs)
    found |= _one_step(program, means, log, runs)
    sums = dict(zip(sum_names(plan), means[program.sums].T, strict=True))
    found |= {"readings": by_node(sums["readings"])} | _persistence(log, program.first.values[0])
    if "nis" in sums:
        checks = _checks(sums, program, found.get("network_nees", single(np.nan)).values)
        found |= checks | {"verdict": found.get("verdict", checks["verdict"])}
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
    if program.own_scores:
        found |= _own(program.own_scores, means, plan, {*found, *_AXES})
    return found

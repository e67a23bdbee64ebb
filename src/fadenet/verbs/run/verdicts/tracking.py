"""Verdicts on filters of a state-space model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fadenet.models import GenerativeStateSpace
from fadenet.report.statistics import HEAVY_TAILS, chi_square_band, uncertain_components
from fadenet.verbs.run.verdicts.agreement import FALSE_ALARM, chance_limit
from fadenet.verbs.run.verdicts.case import Case, Verdict, nodes_where

_NOTABLE_OFFSET = 0.05  # of NEES or NIS, however many runs there are
_THIN_COVER = 2 / 3  # of the most readings in any stretch as long as the tail
_CONSISTENCY: dict[tuple[int, ...], tuple[str, str]] = {
    (): ("consistent", "The filter's covariance fits its errors"),
    (1,): ("overconfident", "The filter is overconfident, with too small a covariance"),
    (-1, 1): ("overconfident", "The filter is overconfident in part, and cautious in part"),
    (-1,): ("cautious", "The filter is cautious, with a larger covariance than it needs"),
}


def observability(case: Case) -> Iterator[Verdict]:
    theory = case.theory
    if not theory.get("observable", True):
        yield Verdict("unobservable", f"Unobservable: {theory['note']}.")
    elif not case.scenario.estimators[case.name].exchanges:
        blind = np.logical_not(theory.get("locally_observable", True))
        if blind.any():
            where = nodes_where(case.graph, blind)
            yield Verdict("unobservable", f"Alone, {where} cannot observe the whole state.")


def critical_rate(case: Case) -> Iterator[Verdict]:
    theory = case.theory
    lower, upper = (theory.get(f"critical_rate_{end}", np.nan) for end in ("lower", "upper"))
    if np.max(upper) > 0:
        rate = f"{np.max(lower):.3g}"
        rate = rate if rate == f"{np.max(upper):.3g}" else f"between {rate} and {np.max(upper):.3g}"
        yield Verdict(
            "critical-rate",
            f"The error stays bounded only if readings arrive above a critical rate: {rate}.",
        )


def _misplaced(case: Case) -> str:
    """What to check, if the target starts further from the network than that is wide."""
    prior, places = getattr(case.scenario.model, "prior", None), case.graph.nodes.positions
    if prior is None or places is None:
        return ""
    axes = min(len(prior.mean), places.shape[1], 2)
    span = np.ptp(places[:, :axes], axis=0).max()
    away = np.linalg.norm(places[:, :axes] - prior.mean[:axes], axis=1).min()
    return (
        f"The nodes span only {span:.3g}, and the target starts {away:.3g} from the nearest: check "
        "model.prior.mean against network.positions, or the topology's side or spacing."
    ) * bool(0 < span < away)


def leaving(case: Case) -> Iterator[Verdict]:
    """A target that wanders out of the sensors' reach makes any filter look bad."""
    sensors = getattr(case.scenario.model, "sensor", ())
    sensors = sensors if isinstance(sensors, list | tuple) else [sensors]
    if not case.measured or all(sensor.radius is None for sensor in sensors):
        return
    tail, read = case.scenario.simulation.tail_length, case.simulation["network_nis_dof_curve"]
    totals = np.append(0, np.cumsum(read))
    means = (totals[tail:] - totals[:-tail]) / tail
    chance = chance_limit(case) * case.simulation["network_nis_dof_stderr"]
    if not read.any():
        yield Verdict("out-of-reach", f"No sensor ever reads. {_misplaced(case)}".strip())
    elif means[-1] + chance < _THIN_COVER * means.max():
        yield Verdict(
            "out-of-reach",
            f"The target leaves the sensors' radius: the tail has {means[-1] / means.max():.0%} "
            f"of the readings taken around iteration {means.argmax() + tail // 2:,}. Runs in which "
            "few sensors see it may decide the error. "
            + (_misplaced(case) or "Lower simulation.iterations."),
        )


def _band(case: Case, value: Any, stderr: Any, freedom: float, tests: int = 1) -> tuple[Any, Any]:
    """Where a right filter's mean NEES or NIS lies, in all of so many tests."""
    reach = np.maximum(chance_limit(case, tests) * stderr / value, np.log1p(_NOTABLE_OFFSET))
    # A right filter's mean varies no more than one node's at one iteration. That stands in where
    # runs are few, or where a lost track makes the standard error as large as the mean.
    least, most = chi_square_band(freedom, case.runs, FALSE_ALARM / tests)
    if case.widening >= HEAVY_TAILS:  # the mean then sits low
        least = 0.0
    low = freedom * np.fmax(np.exp(-reach), min(least, 1 / (1 + _NOTABLE_OFFSET)))
    return low, freedom * np.fmin(np.exp(reach), max(most, 1 + _NOTABLE_OFFSET))


def _placed(name: str, value: float, low: float, high: float) -> tuple[int, str]:
    """Whether the statistic is too high (1), too low (−1) or neither, and that in words."""
    side = int(value > high) - int(value < low)
    where = ("below", "inside", "above")[side + 1]
    return side, f"{name} {value:.3g} is {where} its band, {low:.3g} to {high:.3g}"


def _worst_node(case: Case, freedom: int) -> Iterator[tuple[int, str]]:
    """A mean can hide nodes that are overconfident among those that are cautious."""
    values = case.simulation["nees"]
    lows, highs = _band(case, values, case.simulation["nees_stderr"], freedom, len(values))
    if (values > highs).any():
        k = int(np.argmax(values / highs))
        name = f"at node {case.graph.nodes.names[k]}, NEES"
        yield _placed(name, values[k], lows[k], highs[k])


def consistency(case: Case) -> Iterator[Verdict]:
    if not (case.measured and isinstance(case.world, GenerativeStateSpace)):
        return
    from fadenet.theory.tracking.degrees_of_freedom import degrees_of_freedom

    simulation, checks = case.simulation, []
    uncertain = min(uncertain_components(simulation), degrees_of_freedom(case.world.sensing))
    for name, freedom in {"nees": uncertain, "nis": simulation["network_nis_dof"]}.items():
        value, stderr = (simulation[f"network_{name}{end}"] for end in ("", "_stderr"))
        if freedom > 0 and np.isfinite(value):
            checks.append(_placed(name.upper(), value, *_band(case, value, stderr, freedom)))
    if uncertain and not any(side > 0 for side, _ in checks):
        checks += _worst_node(case, uncertain)
    if checks:
        kind, meaning = _CONSISTENCY[tuple(sorted({side for side, _ in checks if side}))]
        yield Verdict(kind, f"{meaning}: {'; '.join(text for _, text in checks)}.")


def mishaps(case: Case) -> Iterator[Verdict]:
    lost = np.asarray(case.simulation.get("lost", 0.0))
    if lost.any():
        worst = case.graph.nodes.names[int(lost.argmax())]
        spread = f" on average, and {100 * lost.max():.3g}% at node {worst}" * int(np.ptp(lost) > 0)
        yield Verdict(
            "lost-tracks", f"The track was lost in {100 * lost.mean():.3g}% of the runs{spread}."
        )
    if (discounted := case.simulation.get("network_discounted", 0)) > 0:
        yield Verdict(
            "outliers",
            f"A node discounted {100 * discounted:.3g} readings as outliers in every 100 "
            "iterations of the tail.",
        )

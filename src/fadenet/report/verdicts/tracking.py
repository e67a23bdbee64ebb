"""Verdicts on filters of a state-space model."""

from collections.abc import Iterator

import numpy as np

from fadenet.report.statistics import chi_square_band, uncertain_components
from fadenet.report.verdicts.case import Case, Verdict, nodes_where


def observability(case: Case) -> Iterator[Verdict]:
    theory = case.theory
    if not np.all(theory.get("observable", True)):
        fate = (
            "What is hidden decays by itself, so the error stays bounded."
            if np.all(theory.get("detectable", False))
            else "What is hidden does not decay, so its error never settles."
        )
        yield Verdict("unobservable", f"The network cannot observe the whole state. {fate}")
    elif case.scenario.estimators[case.name].strategy == "isolated":
        blind = np.logical_not(theory.get("locally_observable", True))
        if blind.any() and not case.scenario.estimators[case.name].sharing:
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


def consistency(case: Case) -> Iterator[Verdict]:
    if not (case.measured and "network_nees" in case.simulation):
        return
    simulation, inside, outside = case.simulation, [], []
    freedoms = {"nees": uncertain_components(simulation), "nis": simulation["network_nis_dof"]}
    for name, freedom in freedoms.items():
        value = simulation[f"network_{name}"]
        low, high = np.multiply(chi_square_band(freedom, case.runs), freedom)
        if np.isfinite(value + low):
            where = "above" if value > high else "below" if value < low else "inside"
            text = f"{name.upper()} {value:.3g} is {where} its 95% band, {low:.3g} to {high:.3g}"
            (inside if where == "inside" else outside).append((where, text))
    if not inside + outside:
        return
    kind, meaning = {
        "inside": ("consistent", "The filter's covariance fits its errors"),
        "above": ("overconfident", "The filter is overconfident, with too small a covariance"),
        "below": ("cautious", "The filter is cautious, with a larger covariance than it needs"),
    }[(outside + inside)[0][0]]
    yield Verdict(kind, f"{meaning}: {'; '.join(text for _, text in outside + inside)}.")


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

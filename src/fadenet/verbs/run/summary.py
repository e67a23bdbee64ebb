"""The one screen that predict, simulate and run lead with. `tables` has the details."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fadenet.models.bound import is_own_score
from fadenet.report.sources import approximations, assumptions
from fadenet.report.text import counted, decibels, filled, fixed, sentence, stderr_in_decibels
from fadenet.results import Results, Sides, is_unstable, sides_of
from fadenet.results.assumptions import Untrusted
from fadenet.verbs.run.ranking import Rank, ranking
from fadenet.verbs.run.verdicts import Verdicts

if TYPE_CHECKING:
    from rich.console import RenderableType

_HEADERS = (
    *("Estimator", "Theory", "Bound", "Simul.", "s.e."),
    *("Over best", "s.e.", "NEES", "Lost", "Bits"),
)
_MOST_SCORES = 2
# Kinds of verdict. Any that is in neither of these needs attention.
_LEFT_TO_DETAILS = "bias-is-noise", "note", "outliers"
_REASSURING = "agrees", "consistent"
# What stands for the verdicts of one kind, where their numbers differ between the estimators.
# A kind that has no entry, such as the reason for having no theory, is said in full.
_IN_BRIEF = {
    "agrees": "Simulation agrees with theory.",
    "consistent": "The filter's covariance fits its errors.",
    "unobservable": "Part of the state cannot be observed.",
    "critical-rate": "The error stays bounded only if readings arrive above a critical rate.",
    "out-of-reach": "The target leaves the sensors' radius, or is never within it.",
    "unstable": "Unstable: the mean-square error has no steady state.",
    "diverged": "Runs diverged, so the means describe no steady state.",
    "disagrees": "Simulation and theory differ.",
    "inconclusive": "The runs scatter too much to confirm the theory or refute it.",
    "transient": "The tail is not in the steady state. Raise simulation.iterations.",
    "not-settled": "The simulated MSD has not settled.",
    "heavy-tails": "The error is heavy-tailed, so the standard errors are widened.",
    "bias": "A fifth of the MSD or more is bias.",
    "mean-gain": 'The links\' mean gain is not 1. receiver = "mean-gain" removes that bias.',
    "shrinkage": "The rule pulls the estimate towards 0.",
    "overconfident": "The filter is overconfident, at some or all nodes.",
    "cautious": "The filter is cautious, with a larger covariance than it needs.",
    "lost-tracks": "The track was lost in some runs.",
}


def _heading(results: Results) -> str:
    scenario, settings = results.scenario, results.scenario.simulation
    text = f"{counted(scenario.network.count, 'node')}, {scenario.model.kind}"
    if results.verb != "theory":
        text += f"; {counted(settings.runs, 'run')} of {counted(settings.iterations, 'iteration')}"
        text += f", tail {settings.tail_length:,}, seed {settings.seed}"
    return text


def _mean_level(side: Mapping[str, Any], name: str) -> str:
    return fixed(decibels(np.mean(side.get(name, np.nan))))


def _theory(sides: Sides) -> str:
    """The MSD, or else the limits between which it lies."""
    theory = sides.theory
    cell = "unstable" if is_unstable(theory) else _mean_level(theory, "network_msd")
    if cell != "-":
        return f"~{cell}" if assumptions(theory) else cell
    limits = [_mean_level(theory, f"msd_{end}") for end in ("lower", "upper")]
    return "-" if "-" in limits else " to ".join(limits)


def _simulation(simulation: Mapping[str, Any]) -> list[str]:
    if simulation.get("diverged"):
        return ["diverged", "-"]
    mean, stderr = (simulation.get(f"network_msd{end}", np.nan) for end in ("", "_stderr"))
    return [fixed(decibels(mean)), fixed(stderr_in_decibels(stderr, mean))]


def _own_scores(everyone: Mapping[str, Sides]) -> list[str]:
    """The first few that the model or an algorithm adds, such as a classifier's mistakes."""
    names = (
        name
        for _, simulation in everyone.values()
        for name in simulation
        if f"network_{name}_stderr" in simulation and is_own_score(name)
    )
    return list(dict.fromkeys(names))[:_MOST_SCORES]


def _row(rank: Rank, sides: Sides, first: bool, scores: list[str]) -> list[str]:
    over = [fixed(rank.over_best_db, "+z.2f"), fixed(rank.over_best_db_stderr)]
    lost = np.mean(sides.simulation.get("lost", 0.0))
    return [
        rank.estimator,
        _theory(sides),
        _mean_level(sides.theory, "bound"),
        *_simulation(sides.simulation),
        *(["", ""] if first else over),
        fixed((sides.simulation or sides.theory).get("network_nees"), ".3g"),
        f"{lost:.2%}" if lost else "",
        fixed(sides.simulation.get("bits"), ",.1f").removesuffix(".0"),
        *(fixed(sides.simulation.get(f"network_{name}"), ".3g") for name in scores),
    ]


def _ranked(everyone: Mapping[str, Sides]) -> Iterator["RenderableType"]:
    ranks = ranking(everyone)
    scores = _own_scores(everyone)
    rows = [_row(rank, everyone[rank.estimator], not k, scores) for k, rank in enumerate(ranks)]
    in_order = len(ranks) > 1 and ranks[0].over_best_db == 0
    title = "The network's MSD in dB" + (", the best first" if in_order else "")
    if len((shown := filled(title, [*_HEADERS, *scores], rows)).columns) > 1:
        shown.show_edge = False
        yield from ("", shown)


def _topics(verdicts: Verdicts) -> Iterator[tuple[str, list[str], str]]:
    """Each thing to say once: its kind, the estimators that it holds for, and its text."""
    holders: dict[str, dict[str, list[str]]] = {}
    doubts = {text for _, (_, text) in verdicts.estimators if Untrusted.OPENING in text}
    for name, (kind, text) in verdicts.estimators:
        if kind == "no-theory" and text in doubts and len(doubts) > 1:
            text = "No theory: an approximation cannot be trusted here."
        holders.setdefault(kind, {}).setdefault(text, []).append(name)
    for kind, texts in holders.items():
        if len(texts) > 1 and kind in _IN_BRIEF:
            names = [name for name, verdict in verdicts.estimators if verdict.kind == kind]
            yield kind, list(dict.fromkeys(names)), _IN_BRIEF[kind]
        else:
            yield from ((kind, names, text) for text, names in texts.items())


def summary(results: Results, verdicts: Verdicts) -> Iterator["RenderableType"]:
    """What needs attention comes last, where the eye lands."""
    everyone = sides_of(results)
    yield _heading(results)
    yield from _ranked(everyone)
    assumed = ((name, x) for name, sides in everyone.items() for x in assumptions(sides.theory))
    yield from (f"~ {text}" for text in approximations(assumed))
    reassuring: list[RenderableType] = []
    attention: list[RenderableType] = [sentence("Network", x.text) for x in verdicts.network]
    for kind, names, text in _topics(verdicts):
        if kind not in _LEFT_TO_DETAILS:
            whom = "All" if len(names) == len(everyone) > 2 else ", ".join(names)
            (reassuring if kind in _REASSURING else attention).append(sentence(whom, text))
    if reassuring:
        yield from ["", *reassuring]
    if attention:
        yield from ["", sentence("Needs attention"), *attention]

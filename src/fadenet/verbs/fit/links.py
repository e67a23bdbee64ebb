"""The `[links]` table, from each link's history."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from fadenet.errors import InputError, listing
from fadenet.links import Links
from fadenet.network import Graph
from fadenet.scenario import Scenario
from fadenet.verbs.fit.fading import FEWEST_GAINS, LAWS, MeasuredGains
from fadenet.verbs.fit.link_log import History, Messages
from fadenet.verbs.fit.link_rows import UNKNOWN
from fadenet.verbs.fit.losses import bursty_losses, mean_loss, reported_loss
from fadenet.verbs.fit.outcome import Fit, Fitted, rounded

_FEWEST_MESSAGES = 10
_BURSTS = ("enter", "leave", "loss")
_CENSORED = 0.1  # a loss beyond which the gains that were seen may well be the better ones
Ends = tuple[int, int]


def _ends(link: History) -> Ends:
    return link.sender, link.receiver


def _labels(graph: Graph, links: list[Ends]) -> list[str]:
    return [f"{graph.nodes.names[a]} -> {graph.nodes.names[b]}" for a, b in links]


def _others(graph: Graph, links: Collection[Ends]) -> list[Ends]:
    every = zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True)
    return [link for link in every if link not in links]


def _per_link(
    graph: Graph, found: Mapping[Ends, ArrayLike], keys: list[str]
) -> tuple[dict[str, Fitted], dict[str, object]]:
    """From each link's values and their errors, in the order of the keys."""
    values, errors = np.transpose(list(found.values()), (1, 2, 0))
    fitted, tables, names = {}, dict[str, object](), graph.nodes.names
    for key, value, error in zip(keys, values, errors, strict=True):
        fitted[key] = Fitted(value, error, _labels(graph, list(found)))
        rows = [(names[a], names[b], rounded(x)) for (a, b), x in zip(found, value, strict=True)]
        tables[key] = {"per_link": rows, "default": rounded(np.median(value))}
    return fitted, tables


def _note_rest(fit: Fit, graph: Graph, found: Collection[Ends], what: str) -> None:
    if rest := _others(graph, found):
        fit.notes.append(
            f"With too few {what}, these links get the median: {listing(_labels(graph, rest))}."
        )


def _owners(fit: Fit) -> list[str]:
    """The estimators whose own links take the measured values, as none uses `[links]`."""
    own = {name: x.links for name, x in fit.scenario.estimators.items() if x.sends}
    shared = not own or any(links is None for links in own.values())
    owners = [name for name, links in own.items() if not shared and links != Links()]
    if not (shared or owners):
        raise InputError(
            f"found ideal links of their own in {listing(list(own))}, so measured ones would have "
            "no effect; remove the empty links table of each estimator that is to use them",
            "estimators",
        )
    kept = [name for name, links in own.items() if links is not None and name not in owners]
    if owners:
        _note(fit, f"No estimator uses [links], so the values go to those of {listing(owners)}.")
    if kept:
        _note(fit, f"These estimators keep their own links, unfitted: {listing(kept)}.")
    return owners


def _note(fit: Fit, note: str) -> None:
    if note not in fit.notes:
        fit.notes.append(note)


def _write(fit: Fit, owners: list[str], settings: Callable[[Scenario], dict[str, object]]) -> None:
    """`settings` gives keys of `[links]`, which stands for each owner's table in turn."""
    scenario, estimators = fit.scenario, dict(fit.scenario.estimators)
    for name in owners:
        sharing = {name: estimators[name].model_copy(update={"links": None})}
        alone = scenario.model_copy(update={"links": estimators[name].links, "estimators": sharing})
        links = alone.replace(settings(alone)).links
        estimators[name] = estimators[name].model_copy(update={"links": links})
    fit.adopt({}, {"estimators": estimators} if owners else settings(scenario))


def fit_losses(fit: Fit, messages: Messages, bursts: bool) -> None:
    owners = _owners(fit)
    graph, count = fit.scenario.network.graph(), len(messages.links)
    found: dict[Ends, ArrayLike] = {}
    counted = [x for x in messages.links if np.sum(x.fates != UNKNOWN) >= _FEWEST_MESSAGES]
    fates = [link.fates for link in counted]
    laws = bursty_losses(fates, count) if bursts else map(mean_loss, fates)
    found.update(zip(map(_ends, counted), laws, strict=True))
    for link in messages.links:
        if link.ratios is not None and len(link.ratios):
            found[_ends(link)] = reported_loss(link.ratios)
    if not found:
        raise InputError(f"found no link with {_FEWEST_MESSAGES} messages, which a fit needs")
    if not messages.flagged:
        heard = set(map(_ends, messages.links))
        senders, receivers = map(set, zip(*heard, strict=True))
        dead = [(a, b) for a, b in _others(graph, heard) if a in senders and b in receivers]
        found |= dict.fromkeys(dead, ((1.0, 0.0, 1.0, 1.0), (np.nan,) * 4))
        if dead:
            fit.notes.append(
                "These links lose everything, since they have no row though both their ends do: "
                f"{listing(_labels(graph, dead))}."
            )
    keys = ["links.loss", *(f"links.bursts.{key}" for key in _BURSTS)]
    fitted, tables = _per_link(graph, found, keys)
    if bursty := np.count_nonzero(fitted["links.bursts.enter"].value):
        fit.notes.append(
            f"{bursty:,} of {len(found):,} links lose messages in bursts, and their loss is that "
            "between bursts. Exact theory needs independent losses: for it, leave out bursts."
        )
    else:
        fitted = {"links.loss": fitted["links.loss"]}
        tables = {"links.loss": tables["links.loss"], "links.bursts": None}

    def settings(scenario: Scenario) -> dict[str, object]:
        if not np.any(scenario.links.threshold):
            return tables
        _note(fit, "links.threshold is now 0, since the measured loss includes its effect.")
        return tables | {"links.threshold": 0.0}

    fit.values |= fitted
    _write(fit, owners, settings)
    _note_rest(fit, graph, found, "messages")


def _sends_packets(scenario: Scenario) -> bool:
    return any(x.sends_packets for x in scenario.estimators.values())


def fit_fading(fit: Fit, messages: Messages, required: bool) -> None:
    """One kind of law for all links, as a scenario has it, with settings for each."""
    owners = _owners(fit)
    graph, count = fit.scenario.network.graph(), len(messages.links)
    links = {
        _ends(link): x for link in messages.links if (x := MeasuredGains(link.gains, count)).usable
    }
    if not links:
        problem = f"found no link with {FEWEST_GAINS} gains or RSSIs that vary"
        if required:
            raise InputError(f"{problem}, which a fit of fading needs")
        fit.notes.append(f"Fading is not fitted: {problem}.")
        return
    scores = {kind: sum(gains.aic(kind) for gains in links.values()) for kind in LAWS}
    kind, *others = sorted(scores, key=scores.__getitem__)
    settings = [gains.settings(kind) for gains in links.values()]
    names = [
        name
        for name in settings[0]
        if any(own[name][0] for own in settings) and (name != "mean" or messages.absolute)
    ]
    found = {
        link: np.reshape([own[name] for name in names], (-1, 2)).T
        for link, own in zip(links, settings, strict=True)
    }
    fitted, tables = _per_link(graph, found, [f"links.fading.{name}" for name in names])
    changes: dict[str, object] = {"links.fading": {"kind": kind, "mean": 1.0}} | tables
    if messages.absolute:
        changes["links.path_loss"] = None  # the measured means include it
    else:
        fit.notes.append(
            "Each link's mean gain is set to 1. To keep the RSSIs' levels, give a reference."
        )

    def with_threshold(scenario: Scenario) -> dict[str, object]:
        """Packets are lost as measured, and not to fading again."""
        needed = scenario.links.threshold is None and _sends_packets(scenario)
        return changes | ({"links.threshold": 0.0} if needed else {})

    fit.values |= {"links.fading.kind": Fitted(kind)} | fitted
    _write(fit, owners, with_threshold)
    behind = ", ".join(f"{other} by {scores[other] - scores[kind]:,.1f}" for other in others)
    fit.notes.append(f"In AIC, {kind} leads {behind}.")
    _note_rest(fit, graph, found, "gains that vary")
    unseen = np.concatenate([np.isnan(x.gains[x.fates != UNKNOWN]) for x in messages.links])
    if unseen.any() and unseen.mean() > _CENSORED:
        fit.notes.append(
            f"{unseen.mean():.0%} of the messages have no gain. If fading lost them, the links "
            "fade more deeply than this law of the others says."
        )

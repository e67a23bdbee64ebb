"""The most loss and fading that an estimator's own steps survive."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fadenet.links.effect import LinkMoments
from fadenet.links.loss import Loss
from fadenet.theory.lms import Recursion
from fadenet.verbs.design.line_search import edge
from fadenet.verbs.design.stability import log_radius
from fadenet.verbs.design.trial import Trial

_LOSSES = (0.25, 0.5, 0.75, 0.9, 1.0)
_FADINGS = (4.0 ** np.arange(-2, 11)).tolist()


def _first_failure(
    under: Callable[[float], Recursion], present: float, grid: Iterable[float], never: float
) -> float:
    """Where stability ends, going up from the present value or, if that is unstable, from 0."""

    def stable(value: float) -> bool:
        return log_radius(under(value), exact=False) < 0

    last = next(filter(stable, (present, 0.0)), np.nan)
    for value in [value for value in grid if value > last]:
        if not stable(value):
            return edge(lambda x: log_radius(under(x)), last, value, precision=1e-5)
        last = value
    return np.nan if np.isnan(last) else never


def with_loss(trial: Trial) -> Callable[[float], Recursion]:
    """One chance of loss on all links, in place of the scenario's."""
    lossless = trial.replace({"links.loss": None}).recursion
    links = lossless.links
    return lambda loss: replace(lossless, links=replace(links, arrival=links.arrival * (1 - loss)))


def most_loss(trial: Trial) -> float:
    """1 if no loss makes it unstable, and NaN if it is unstable both as it is and with none."""
    loss = trial.plan.channel.stage(Loss)
    present = float(loss.probability.mean()) if loss else 0.0
    return _first_failure(with_loss(trial), present, _LOSSES, 1.0)


def amount_of_fading(links: LinkMoments) -> float:
    """Var h / (E h)², as the mean over the links."""
    mean, square = (np.ravel(x) for x in np.broadcast_arrays(links.mean, links.square))
    heard = mean > 0
    return max(float(np.mean(square[heard] / mean[heard] ** 2)) - 1, 0.0) if heard.any() else 0.0


def most_fading(recursion: Recursion) -> float:
    """The same amount on all links, with their mean gains kept. Infinite if any is survived."""
    links = recursion.links

    def under(amount: float) -> Recursion:
        return replace(recursion, links=replace(links, square=links.mean**2 * (1 + amount)))

    return _first_failure(under, amount_of_fading(links), _FADINGS, np.inf)

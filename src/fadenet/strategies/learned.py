"""Means by weights that a node works out for itself, from what it hears."""

from typing import Any

import numpy as np

from fadenet.engine import choose
from fadenet.network import Combiner, LossWeights
from fadenet.rules import Rule
from fadenet.rules.readings import Readings
from fadenet.strategies.inbox import Heard, Inbox

_Sums = tuple[np.ndarray, float]  # of the weighted values, and of the weights


def learned_mean(
    combiner: Combiner, rule: Rule, inbox: Inbox[np.ndarray], before: np.ndarray, trust: Any
) -> tuple[np.ndarray, Any]:
    """The mean by the combiner's weights, and its new `trust`: its memory of the node's own value.

    `before` is the estimate that the node last adapted from.
    """
    own = inbox.own

    def add(sums: _Sums, heard: Heard, memory: Any) -> tuple[_Sums, Any]:
        value = rule.align(heard.message, own).copy()
        weight, memory = combiner.weigh(value, before, memory)
        return (sums[0] + weight * value, sums[1] + weight), memory

    weight, trust = combiner.weigh(own, before, trust)
    total, weights = inbox.fold(add, (weight * own, weight * 1.0))
    return np.where(weights == 0, own, total * (1 / weights)), trust


def loss_weighted_mean(
    combiner: LossWeights,
    readings: Readings,
    inbox: Inbox[np.ndarray],
    before: np.ndarray,
    trust: float,
) -> tuple[np.ndarray, float]:
    """As `learned_mean`, with each value judged by its running loss on the node's own readings.

    The node's own is judged as it was `before`, since it has been fitted to this very reading.
    """

    def judged(w: np.ndarray, memory: Any) -> float:
        return readings.fold(lambda x, taken: combiner.running(taken.reading.loss(w), x), memory)

    def add(sums: _Sums, heard: Heard, memory: float) -> tuple[_Sums, float]:
        value = heard.message.copy()
        loss = choose(heard.arrived, judged(value, memory), memory)
        weight = choose(heard.arrived, combiner.relative(loss, trust), 0.0)
        return (sums[0] + np.where(weight > 0, weight * value, 0), sums[1] + weight), loss

    trust = judged(before, trust)
    total, weights = inbox.fold(add, (inbox.own, 1.0))
    return total * (1 / weights), trust

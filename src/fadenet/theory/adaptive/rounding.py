"""Whether the error of a quantiser is like white noise, as the theory has taken it to be."""

import numpy as np

from fadenet.results.assumptions import QUANTISER, Untrusted
from fadenet.theory.adaptive.exact import Settled
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.layers import Reading
from fadenet.theory.symbolic.moments import Moments, Passage, again
from fadenet.theory.symbolic.timeline import Timeline

_CLEAR = 3.0  # deviations between a message and the end of the range
_LEAST_MOVE = 0.5  # the deviation of a message from one rounding to the next, in cells


def _afresh(timeline: Timeline, passages: list[Passage]) -> list[Passage]:
    """The second cycle from a state that is the same in all runs: what two cycles scatter."""
    cycle, (mean, covariance) = timeline.stretches[-1].cycle, passages[-1].moments
    *_, first = again(cycle, passages, Moments(mean, 0 * covariance))
    return list(again(cycle, passages, first.moments))


def require_noise_like(timeline: Timeline, data: SymbolicData, settled: Settled) -> None:
    """A message must stay in the range, and spread over a cell so that its error is uniform.

    It must move that far between any two roundings in a row, as the hops of a ring are. Otherwise
    it stays near a level, where it is rounded back, and where even dither adds less noise.
    """
    if settled.reason:
        raise Untrusted(QUANTISER, "the error would then have no steady state")
    passages, largest = list(settled.passages), abs(data.in_real_form(data.truths)).max()
    cycle = timeline.stretches[-1].cycle
    for step, steady, fresh in zip(cycle, passages, _afresh(timeline, passages), strict=True):
        first = 2 * data.world.nodes  # the estimates are watched before the messages
        in_a_row = sum(isinstance(x, Reading) and x.vectors[-1] >= first for x in step.layers.items)
        for k, message in enumerate(step.layers.step.rounded, first):
            mean, covariance = steady.watched[k]
            reach = abs(mean) + _CLEAR * np.sqrt(covariance.diagonal())
            if data.drift or max(reach.max(), largest) > message.range:
                raise Untrusted(QUANTISER, "the messages leave its range")
            moved = settled.share * fresh.watched[k].covariance.diagonal().min()
            if moved < (2 * in_a_row - 1) * (_LEAST_MOVE * message.cell) ** 2:
                raise Untrusted(QUANTISER, "the messages move too little for that; use more bits")

"""Refusing links that cannot act on an estimator's messages."""

from collections.abc import Iterator

from fadenet.errors import InputError
from fadenet.links import Links, PathLoss
from fadenet.parts import PerLink
from fadenet.scenario.estimator import Estimator
from fadenet.strategies import Recipe


def _clashes(estimator: Estimator) -> Iterator[tuple[tuple[str, ...], str]]:
    """Keys of the links that have no meaning for this estimator, with the reason."""
    exchanges, coding = estimator.exchanges, ("entries", "codec")
    if estimator.sends and not any(x.can_be_coded for x in exchanges):
        yield coding, "this codes estimates, between neighbours or round a ring, and none are sent"
    if any(x.codec for x in exchanges):
        yield coding, "the algorithm has a codec of its own"
    if estimator.over_the_air:
        yield (*coding, "trigger"), "over the air only a sum is heard, and no one sender's message"
    if any(x.does == "sum shares" for x in exchanges):
        yield ("entries",), "push-sum adds up shares, so the own cannot stand in for a missing one"
    if any(x.of_readings and x.analogue for x in exchanges):
        yield ("trigger",), "silence would stand for the last reading, which would count again"
    if any(x.speaks for x in exchanges):
        yield (
            ("trigger",),
            "a trigger cannot tell when a node has not taken part; use codec.silence",
        )


def require_fit(estimator: Estimator, links: Links) -> None:
    by_pair = [key for key, x in links if isinstance(x, PerLink | PathLoss)]
    if by_pair and estimator.uploads:
        raise InputError("a centre has no place in the network; give a value a node", by_pair[0])
    whole = estimator.whole
    packets, remedy = "measurements" if estimator.sends_packets else "", ""
    if any(x.send and not x.analogue for x in estimator.exchanges):
        packets = "posteriors" if whole.has_covariance else "whole beliefs"
        remedy = whole.analogue_remedy if isinstance(whole, Recipe) else ""
    links.require_fit(estimator.analogue, packets, remedy)
    for keys, reason in _clashes(estimator):
        for key in keys:
            if getattr(links, key) is not None:
                raise InputError(
                    f"{reason}; remove it, or give the estimator links of its own", key
                )

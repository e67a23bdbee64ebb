"""The slopes of a ring's MSD, or a centre's, from the same ring walked backwards.

The price Λ of a moment P says what a change costs: d(MSD) = tr(Λ·dP).
"""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms import Recursion
from fadenet.theory.lms.chain import Chain
from fadenet.theory.lms.relay import Folded, sent
from fadenet.theory.lms.steady import relay_of
from fadenet.theory.lms.system import adjoint, gradient_spread, trace, trace_of_product
from fadenet.verbs.design.gradient import Priced, Slopes, Unsettled


def _next(values: np.ndarray) -> np.ndarray:
    return np.roll(values, -1, axis=0)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a.conj() * b).sum(axis=(-2, -1)).real)


class RingSensitivity:
    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._ring = recursion, relay_of(recursion)
        self._eye = np.eye(recursion.taps, dtype=recursion.parameter.dtype)

    def _folded(self, log_rate: float) -> Folded:
        folded = self._ring.folded(log_rate)
        try:
            if (folded.least > 0).all() and folded.seconds.log_radius() < 0:
                return folded
        except NoTheory:  # within rounding of the limit
            pass
        raise Unsettled

    def _priced(self, folded: Folded, drift: np.ndarray, forced: bool) -> Priced:
        recursion, ring, least = self._recursion, self._ring, folded.least
        biases, first, seconds, let_in = ring.fixed_point(folded, drift, forced)
        heard = folded.seconds.gains[:, None, None] * least
        entering = heard * sent(first, seconds) + let_in + folded.waiting * (seconds + drift)

        reading = self._eye / len(seconds)
        backward = folded.seconds.backward((_next(heard) / least).ravel())
        before = backward.periodic((reading / least)[::-1], 0 * seconds, 0 * self._eye)[1][::-1]
        after = reading + folded.waiting * before + _next(heard * before)  # each node's step

        share = 1 / recursion.nodes if recursion.order.central else 1
        pulls, noises = share * recursion.pulls(), forced * share**2 * recursion.step_noises()
        moved = pulls @ entering @ (ring.pulls - self._eye)
        moved += gradient_spread(pulls, entering, recursion.gamma) + noises
        slopes = Slopes.zero(recursion.nodes, len(recursion.senders))
        slopes.steps, slopes.node_noise = (trace_of_product(after, x) for x in (2 * moved, noises))
        if forced and recursion.order.in_turn:
            self._add_links(slopes, folded, ring.arrival[:, None, None] * before, biases)
        drifted = heard[0] * before[0] + (folded.waiting * before).sum(axis=0)
        return Priced(float(trace(seconds).mean()), slopes, float(trace_of_product(drifted, drift)))

    def _add_links(self, to: Slopes, folded: Folded, heard: np.ndarray, biases: np.ndarray) -> None:
        """`heard` is the price of the second moment that each link delivers."""
        ring, w = self._ring, self._recursion.parameter[:, None]
        m, variance, p = (x[:, None, None] for x in (ring.gains, ring.variances, ring.arrival))
        incoming, on_cross = sent(biases, biases), (m * (1 - m) - variance) * heard @ w
        backward = Chain(-folded.pulls[::-1], _next(ring.gains)[::-1])
        on_mean = backward.periodic(_next(on_cross)[::-1])[::-1]  # that a link delivers
        entering = p * (m * incoming + (1 - m) * w) + (1 - p) * biases
        to.steps -= 2 * _dot(adjoint(folded.pulls) @ _next(on_cross + m * on_mean), entering)
        to.link_noise = trace_of_product(heard, ring.link_noises)
        on_truth = (variance + (1 - m) ** 2) * heard @ w + (1 - m) * on_mean
        to.link_gain = _dot(on_cross, incoming) + _dot(on_truth, w)

    def msd(self) -> Priced:
        drift = self._recursion.drift
        return self._priced(self._folded(0.0), 0 * self._eye if drift is None else drift, True)

    def barrier(self, log_rate: float) -> Priced:
        """A smooth number that goes to infinity as the log radius rises to `log_rate`."""
        value, slopes, _ = self._priced(self._folded(log_rate), self._eye, forced=False)
        return Priced(value + len(self._eye), slopes)

"""The gradient of a ring's MSD, or a centre's, by the adjoint method.

The adjoint Λ at a point of the ring says what a change of the second moment P there costs:
d(MSD) = tr(Λ·dP). It is the steady state of the same ring, walked backwards.
"""

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms import Recursion
from fadenet.theory.lms.chain import Chain
from fadenet.theory.lms.ring import EquivalentRing, sent
from fadenet.theory.lms.steady import ring_of
from fadenet.theory.lms.system import dagger, gradient_covariance, trace, trace_of_product
from fadenet.verbs.design.gradient import Cost, Gradient, Unsettled


def _next(values: np.ndarray) -> np.ndarray:
    return np.roll(values, -1, axis=0)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a.conj() * b).sum(axis=(-2, -1)).real)


class RingSensitivity:
    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._ring = recursion, ring_of(recursion)
        self._eye = np.eye(recursion.taps, dtype=recursion.parameter.dtype)

    def _equivalent(self, log_rate: float) -> EquivalentRing:
        equivalent = self._ring.equivalent(log_rate)
        try:
            if (equivalent.least > 0).all() and equivalent.seconds.log_radius() < 0:
                return equivalent
        except NoTheory:  # within rounding of the limit
            pass
        raise Unsettled

    def _cost(self, equivalent: EquivalentRing, drift: np.ndarray, forced: bool) -> Cost:
        recursion, ring, least = self._recursion, self._ring, equivalent.least
        biases, first, seconds, link_terms = ring.fixed_point(equivalent, drift, forced)
        heard = equivalent.seconds.gains[:, None, None] * least
        entering = (
            heard * sent(first, seconds) + link_terms + equivalent.waiting * (seconds + drift)
        )

        reading = self._eye / len(seconds)
        backward = equivalent.seconds.backward((_next(heard) / least).ravel())
        before = backward.periodic((reading / least)[::-1], 0 * seconds, 0 * self._eye)[1][::-1]
        after = reading + equivalent.waiting * before + _next(heard * before)  # each node's step

        share = 1 / recursion.nodes if recursion.order.central else 1
        mu_r = share * recursion.scaled_covariances()
        noises = forced * share**2 * recursion.step_noises()
        moved = mu_r @ entering @ (ring.mu_r - self._eye)
        moved += gradient_covariance(mu_r, entering, recursion.gamma) + noises
        gradient = Gradient.zero(recursion.nodes, len(recursion.senders))
        gradient.steps, gradient.node_noise = (
            trace_of_product(after, x) for x in (2 * moved, noises)
        )
        if forced and recursion.order.in_turn:
            self._add_links(gradient, equivalent, ring.arrival[:, None, None] * before, biases)
        drifted = heard[0] * before[0] + (equivalent.waiting * before).sum(axis=0)
        return Cost(float(trace(seconds).mean()), gradient, float(trace_of_product(drifted, drift)))

    def _add_links(
        self, to: Gradient, equivalent: EquivalentRing, heard: np.ndarray, biases: np.ndarray
    ) -> None:
        """`heard` is the adjoint of the second moment that each link delivers."""
        ring, w = self._ring, self._recursion.parameter[:, None]
        m, variance, p = (x[:, None, None] for x in (ring.gains, ring.variances, ring.arrival))
        incoming, on_cross = sent(biases, biases), (m * (1 - m) - variance) * heard @ w
        backward = Chain(-equivalent.mu_r[::-1], _next(ring.gains)[::-1])
        on_mean = backward.periodic(_next(on_cross)[::-1])[::-1]  # that a link delivers
        entering = p * (m * incoming + (1 - m) * w) + (1 - p) * biases
        to.steps -= 2 * _dot(dagger(equivalent.mu_r) @ _next(on_cross + m * on_mean), entering)
        to.link_noise = trace_of_product(heard, ring.link_noises)
        on_truth = (variance + (1 - m) ** 2) * heard @ w + (1 - m) * on_mean
        to.link_gain = _dot(on_cross, incoming) + _dot(on_truth, w)

    def msd(self) -> Cost:
        drift = self._recursion.drift
        return self._cost(self._equivalent(0.0), 0 * self._eye if drift is None else drift, True)

    def barrier(self, log_rate: float) -> Cost:
        """A smooth number that goes to infinity as the log radius rises to `log_rate`."""
        value, gradient, _ = self._cost(self._equivalent(log_rate), self._eye, forced=False)
        return Cost(value + len(self._eye), gradient)

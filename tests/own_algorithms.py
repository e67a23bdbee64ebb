"""Algorithms and a model as a user writes them, each in at most 25 lines."""

from typing import NamedTuple

import numpy as np

import fadenet
from fadenet import Exchange, Local


class Tracked(NamedTuple):
    estimate: np.ndarray
    tracker: np.ndarray
    gradient: np.ndarray


class GradientTracking(fadenet.Algorithm):
    step: fadenet.Positive

    def start(self, prior):
        return Tracked(prior, 0 * prior, 0 * prior)

    def stages(self):
        return [Local(self.track), Exchange(self.send, self.mix)]

    def track(self, s, reading):
        g = reading.gradient(s.estimate)
        return Tracked(s.estimate, s.tracker + g - s.gradient, g)

    def send(self, s):
        return s.estimate - self.step * s.tracker, s.tracker

    def mix(self, s, inbox):
        return Tracked(*inbox.mean(), s.gradient)


class Diffusion(fadenet.Algorithm):
    step: fadenet.Positive

    def start(self, prior):
        return prior

    def stages(self):
        return [Local(self.adapt), Exchange(self.send, self.combine)]

    def adapt(self, w, reading):
        return w - self.step * reading.gradient(w)

    def send(self, w):
        return w

    def combine(self, w, inbox):
        return inbox.mean()


class Feedback(fadenet.Codec):
    cell: fadenet.Positive

    def encode(self, x, error, rng):
        code = self.cell * np.round((x + error) / self.cell)
        return code, x + error - code

    def bits(self, code):
        return 6 * code.size


class TrimmedMean(Diffusion):
    def stages(self):
        return [Local(self.adapt), Exchange(self.send, self.combine, codec=Feedback(cell=1 / 16))]

    def combine(self, w, inbox):
        values, arrived = inbox.stack()
        count, rank = arrived.sum(), np.arange(len(values))[:, None]
        trim = np.minimum(1, (count - 1) // 2)
        ordered = np.sort(np.where(arrived[:, None], values, np.inf), axis=0)
        kept = np.where((rank >= trim) & (rank < count - trim), ordered, 0)
        return kept.sum(axis=0) / (count - 2 * trim)


class Pair(NamedTuple):
    estimate: np.ndarray
    power: float


class TwoExchanges(fadenet.Algorithm):
    """Nodes first agree on the input's power, which normalises their step."""

    step: fadenet.Positive

    def start(self, prior):
        return Pair(prior, 1.0)

    def stages(self):
        powers = Exchange(self.send_power, self.agree, weights="uniform")
        return [Local(self.measure), powers, Local(self.adapt), Exchange(self.send, self.mix)]

    def measure(self, s, reading):
        return s._replace(power=0.9 * s.power + 0.1 * np.mean(abs(reading.u) ** 2))

    def send_power(self, s):
        return s.power

    def agree(self, s, inbox):
        return s._replace(power=inbox.mean())

    def adapt(self, s, reading):
        return s._replace(estimate=s.estimate - self.step / s.power * reading.gradient(s.estimate))

    def send(self, s):
        return s.estimate

    def mix(self, s, inbox):
        return s._replace(estimate=inbox.mean())


class Labelled(NamedTuple):
    u: np.ndarray
    d: float


class Logistic(fadenet.Model):
    weights: fadenet.Vectors

    def truth(self):
        return self.weights

    def draw(self, truth, rng):
        u = rng.standard_normal(len(truth))
        return Labelled(u, np.where(rng.random() * (1 + np.exp(-u @ truth)) < 1, 1.0, -1.0))

    def log_likelihood(self, w, sample):
        return -np.logaddexp(0, -sample.d * (sample.u @ w))

    def scores(self, estimate, truth, sample):
        return {"mistakes": sample.d * (sample.u @ estimate) <= 0}


class Belief(NamedTuple):
    estimate: np.ndarray
    covariance: np.ndarray


class KalmanConsensus(fadenet.Algorithm):
    """A Kalman filter whose mean moves a `step` of the way to its neighbourhood's."""

    step: fadenet.Positive

    def start(self, prior):
        return Belief(prior.mean, prior.covariance)

    def covariance(self, s):
        return s.covariance

    def stages(self):
        return [Local(self.predict), Local(self.update), Exchange(self.estimate, self.mix)]

    def predict(self, s, motion):
        x, f = motion.linearised(s.estimate)
        return Belief(x, f @ s.covariance @ f.T + motion.covariance())

    def update(self, s, reading):
        (x, p), (expected, h) = s, reading.linearised(s.estimate)
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + reading.covariance)
        return Belief(x + gain @ reading.difference(reading.y, expected), p - gain @ h @ p)

    def mix(self, s, inbox):
        return s._replace(estimate=s.estimate + self.step * (inbox.mean() - s.estimate))

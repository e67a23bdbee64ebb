"""Detection: the nodes are to tell which of two hypotheses holds."""

from typing import Annotated, NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.models.bound import Scores
from fadenet.models.logistic import mistakes
from fadenet.models.model import Model
from fadenet.parts import Positive, Profile, Real


class Observed(NamedTuple):
    y: np.ndarray


class Detection(Model):
    """Each node sees y = signal·hypothesis + Gaussian noise, and decides by its estimate's sign.

    The loss is (y − signal·w)² / (2·noise_variance), so `gradient-descent` keeps a running mean of
    the log-likelihood ratio. The scores are that `risk`, and the decisions' `error_rate`.
    """

    kind = "detection"
    profile_name = "Detection"
    signal: Real
    """The amplitude that a node sees. At 0, it can only learn from others."""
    noise_variance: Positive = 1.0
    hypothesis: Annotated[float, Profile("1 or −1", lambda x: abs(x) == 1)] = 1.0
    """The one that holds."""

    def truth(self) -> np.ndarray:
        return self.hypothesis * np.ones(1)

    def draw(self, truth: np.ndarray, rng: Generator) -> Observed:
        noise = np.sqrt(self.noise_variance) * rng.standard_normal()
        return Observed(self.signal * truth[0] + noise)

    def loss(self, w: np.ndarray, sample: Observed) -> float:
        return (sample.y - self.signal * w[0]) ** 2 * (0.5 / self.noise_variance)

    def log_likelihood(self, w: np.ndarray, sample: Observed) -> float:
        return -self.loss(w, sample) - np.log(2 * np.pi * self.noise_variance) / 2

    def gradient(self, w: np.ndarray, sample: Observed) -> np.ndarray:
        return self.signal / self.noise_variance * (self.signal * w - sample.y)

    def scores(self, estimate: np.ndarray, truth: np.ndarray, sample: Observed) -> Scores:
        return {"risk": self.loss(estimate, sample), "error_rate": mistakes(estimate @ truth)}

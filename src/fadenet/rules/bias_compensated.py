"""LMS for regressors that are seen in noise."""

import numpy as np

from fadenet.engine import Generator
from fadenet.models import Row
from fadenet.parts import NonNegative, Positive
from fadenet.rules.gradient import Estimate
from fadenet.rules.rule import Rule


class BiasCompensatedLMS(Rule):
    """w += step · (conj(u) · e + σ² · w), with e = d − u·w, for noise of variance σ² in u.

    That noise makes plain LMS tend to (R + σ²·I)⁻¹·R·w°, and the second term cancels its pull.
    """

    kind = "bias-compensated-lms"
    profile_name = "LMS"
    step: Positive
    variance: NonNegative = None
    """σ². By default the model's `regressor_noise_variance`, at the node that took the reading."""

    def start(self, prior: np.ndarray, rng: Generator) -> Estimate:
        return Estimate(prior)

    def adapt(self, belief: Estimate, reading: Row, weight: float, anchor: Estimate) -> Estimate:
        w, step = anchor.estimate, weight * self.step
        variance = reading.regressor_noise if self.variance is None else self.variance
        change = step * (reading.d - reading.u @ w) * np.conj(reading.u) + step * variance * w
        return Estimate(belief.estimate + change)

"""LMS whose step follows the squared error, so that it is large at first and after a change."""

from typing import NamedTuple

import numpy as np

from fadenet.engine import Generator
from fadenet.models import Row
from fadenet.parts import NonNegative, Positive, Probability
from fadenet.rules.rule import Rule


class Stepped(NamedTuple):
    estimate: np.ndarray
    step: float


class VariableStepLMS(Rule):
    """w += μ · conj(u) · e, with e = d − u·w. Then μ = decay · μ + gain · |e|², within bounds."""

    kind = "variable-step-lms"
    profile_name = "LMS"
    step: Positive
    """The first μ, and the largest."""
    gain: Positive
    decay: Probability = 0.97
    least_step: NonNegative = 0.0

    def start(self, prior: np.ndarray, rng: Generator) -> Stepped:
        return Stepped(prior, self.step)

    def adapt(self, belief: Stepped, reading: Row, weight: float, anchor: Stepped) -> Stepped:
        e = reading.d - reading.u @ anchor.estimate
        wanted = self.decay * anchor.step + self.gain * (e * np.conj(e)).real
        step = np.minimum(np.maximum(wanted, self.least_step), self.step)
        return Stepped(
            belief.estimate + weight * anchor.step * e * np.conj(reading.u),
            belief.step + weight * (step - anchor.step),
        )

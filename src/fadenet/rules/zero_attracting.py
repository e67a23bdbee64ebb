"""LMS with an ℓ₁ penalty, for sparse parameters."""

import numpy as np

from fadenet.parts import NonNegative, Positive
from fadenet.rules.gradient import GradientRule


class ZeroAttractingLMS(GradientRule):
    """w += step · conj(u) · e − attraction · sign(w) / (1 + reweighting · |w|)."""

    kind = "zero-attracting-lms"
    profile_name = "ZeroAttractingLMS"
    step: Positive
    attraction: NonNegative
    reweighting: NonNegative = None

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        pull = (
            np.sign(w) if self.reweighting is None else np.sign(w) / (1 + self.reweighting * abs(w))
        )
        return self.step * (d - u @ w) * np.conj(u) - self.attraction * pull

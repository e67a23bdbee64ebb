"""LMS that is pulled towards zero, and so stays bounded when the input is poor."""

import numpy as np

from fadenet.parts import NonNegative, Positive
from fadenet.rules.gradient import GradientRule


class LeakyLMS(GradientRule):
    """w += step · (conj(u) · e − leakage · w), with e = d − u·w."""

    kind = "leaky-lms"
    profile_name = "LeakyLMS"
    step: Positive
    leakage: NonNegative

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self.step * (d - u @ w) * np.conj(u) - self.step * self.leakage * w

"""Least mean squares."""

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class LMS(GradientRule):
    """w += step · conj(u) · e, with e = d − u·w."""

    kind = "lms"
    profile_name = "LMS"
    step: Positive

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self.step * (d - u @ w) * np.conj(u)

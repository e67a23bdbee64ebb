"""LMS on Huber's loss: quadratic for small errors, and linear for large ones."""

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class Huber(GradientRule):
    """w += step · conj(u) · e · min(1, threshold / |e|), with e = d − u·w."""

    kind = "huber"
    profile_name = "Huber"
    step: Positive
    threshold: Positive

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        e = d - u @ w
        return self.step * self.threshold / np.maximum(abs(e), self.threshold) * e * np.conj(u)

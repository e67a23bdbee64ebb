"""LMS that all but ignores errors far beyond its kernel."""

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class MaximumCorrentropy(GradientRule):
    """w += step · conj(u) · e · exp(−|e|² / (2 · bandwidth²)), with e = d − u·w."""

    kind = "maximum-correntropy"
    profile_name = "MaximumCorrentropy"
    step: Positive
    bandwidth: Positive

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        e = d - u @ w
        kernel = np.exp((e * np.conj(e)).real * (-0.5 / self.bandwidth**2))
        return self.step * kernel * e * np.conj(u)

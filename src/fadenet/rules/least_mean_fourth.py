"""Least mean fourth, which beats LMS in noise with light tails, but diverges from a large error."""

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class LMF(GradientRule):
    """w += step · conj(u) · e · |e|², with e = d − u·w."""

    kind = "least-mean-fourth"
    profile_name = "LMS"
    step: Positive

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        e = d - u @ w
        return self.step * (e * np.conj(e)).real * e * np.conj(u)

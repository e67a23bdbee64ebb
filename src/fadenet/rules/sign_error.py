"""LMS on the sign of the error, which no impulse can throw far."""

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class SignErrorLMS(GradientRule):
    """w += step · conj(u) · e / |e|, with e = d − u·w."""

    kind = "sign-error-lms"
    profile_name = "SignErrorLMS"
    step: Positive

    def increment(self, w: np.ndarray, u: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self.step * np.sign(d - u @ w) * np.conj(u)

"""LMS that is pulled towards zero, and so stays bounded when the input is poor."""

from typing import Any

import numpy as np

from fadenet.parts import NonNegative, Positive
from fadenet.rules.gradient import GradientRule


class LeakyLMS(GradientRule):
    """w += step · (conj(u) · e − leakage · w), with e = d − u·w."""

    kind = "leaky-lms"
    profile_name = "LeakyLMS"
    step: Positive
    leakage: NonNegative

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        return self.step * (d - u @ w) * np.conj(u) - self.step * self.leakage * w

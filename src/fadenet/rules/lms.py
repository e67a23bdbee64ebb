"""Least mean squares."""

from typing import Any

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class LMS(GradientRule):
    """w += step · conj(u) · e, with e = d − u·w."""

    kind = "lms"
    profile_name = "LMS"
    step: Positive

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        return self.step * (d - u @ w) * np.conj(u)

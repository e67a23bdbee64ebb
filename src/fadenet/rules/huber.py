"""LMS on Huber's loss: quadratic for small errors, and linear for large ones."""

from typing import Any

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class Huber(GradientRule):
    """w += step · conj(u) · e · min(1, threshold / |e|), with e = d − u·w."""

    kind = "huber"
    profile_name = "Huber"
    step: Positive
    threshold: Positive

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        e = d - u @ w
        return self.step * self.threshold / np.maximum(abs(e), self.threshold) * e * np.conj(u)

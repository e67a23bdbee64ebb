"""Normalised least mean squares."""

from typing import Any

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class NLMS(GradientRule):
    """w += step · conj(u) · e / (regularisation + ‖u‖²), with e = d − u·w."""

    kind = "nlms"
    step: Positive
    regularisation: Positive = 1e-6

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        return self.step * (d - u @ w) / (self.regularisation + np.vdot(u, u).real) * np.conj(u)

"""LMS on the sign of the error, which no impulse can throw far."""

from typing import Any

import numpy as np

from fadenet.parts import Positive
from fadenet.rules.gradient import GradientRule


class SignErrorLMS(GradientRule):
    """w += step · conj(u) · e / |e|, with e = d − u·w."""

    kind = "sign-error-lms"
    profile_name = "SignErrorLMS"
    step: Positive

    def increment(self, w: Any, u: Any, d: Any) -> Any:
        return self.step * np.sign(d - u @ w) * np.conj(u)

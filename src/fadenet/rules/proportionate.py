"""NLMS that gives large taps a larger step, and so finds a sparse parameter sooner."""

import numpy as np

from fadenet.parts import Probability
from fadenet.rules.nlms import NLMS


class ProportionateNLMS(NLMS):
    """w += step · G·conj(u) · e / (regularisation + u·G·conj(u)), with e = d − u·w.

    G is diagonal: 1 − proportion + proportion · |w| / the mean of |w|. At 0 this is `nlms`.
    """

    kind = "proportionate-nlms"
    proportion: Probability = 0.5
    """At 1, a tap that is 0 while others are not stays so."""

    def direction(self, w: np.ndarray, u: np.ndarray) -> np.ndarray:
        total = abs(w).sum()
        scale = np.where(total > 0, self.proportion * len(w) / np.where(total > 0, total, 1), 0)
        return (np.where(total > 0, 1 - self.proportion, 1) + scale * abs(w)) * np.conj(u)

"""A rule of one's own, compiled like the built-in ones."""

import numpy as np

import fadenet


class LeastMeanLogarithm(fadenet.GradientRule):
    step: fadenet.Positive

    def increment(self, w, u, d):
        e = d - u @ w
        return self.step * e / (1 + abs(e) ** 2) * np.conj(u)

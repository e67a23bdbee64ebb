"""The unscented Kalman filter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine import Generator, columnwise, invert, once, root
from fadenet.models.sensors import wrap
from fadenet.parts import NonNegative, Positive
from fadenet.rules.kalman import ExtendedKalman, Gaussian


class UnscentedKalman(ExtendedKalman):
    """The Kalman filter on scaled sigma points. The defaults keep every weight at 0 or above."""

    kind = "unscented-kalman"
    alpha: Positive = 1.0
    beta: NonNegative = 2.0
    kappa: NonNegative = 0.0

    def _transform(
        self,
        function: Callable[[Any], Any],
        difference: Callable[[Any, Any], Any],
        belief: Gaussian,
    ) -> tuple[Any, Any, Any, Any]:
        """The mean of function(x), its slopes along L's columns, its other covariance, and L."""
        x, p = self.moments(belief)
        factor, centre = once(lambda: root(p), p), function(x)
        square = self.alpha**2 * (len(x) + self.kappa)  # the points' distance, in deviations

        def pair(k: Any, column: Any) -> tuple[Any, Any]:
            plus, minus = (
                difference(function(x + sign * np.sqrt(square) * column), centre)
                for sign in (1, -1)
            )
            return (plus - minus) / (2 * np.sqrt(square)), (plus + minus) / 2

        slopes, bends = columnwise(pair, len(x), factor)
        shift = bends.sum(axis=1) / square
        rest = bends @ bends.T / square + (self.beta - self.alpha**2) * np.outer(shift, shift)
        return centre + shift, slopes, rest, factor

    def predict(self, belief: Gaussian, motion: Any, rng: Generator) -> Gaussian:
        x, slopes, rest, _ = self._transform(motion, lambda a, b: wrap(a - b, self.angles), belief)
        return self.replaced(belief, x, slopes @ slopes.T + rest + motion.covariance(), rng)

    def approximate(self, reading: Any, belief: Gaussian) -> tuple[Any, Any, Any]:
        expected, slopes, rest, factor = self._transform(reading, reading.difference, belief)
        p = self.covariance(belief)
        whitening = once(lambda: factor.T @ invert(p)[0], p)
        return expected, slopes @ whitening, reading.covariance + rest

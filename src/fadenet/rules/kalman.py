"""The Kalman filter, and the extended one, which is the same on a linearised model."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import field_validator

from fadenet.engine import Generator, invert
from fadenet.errors import InputError
from fadenet.models import Tracking
from fadenet.parts import Places
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.gaussian import normal_score, pack, unpack
from fadenet.rules.outliers import Doubt, Outliers


class Gaussian(NamedTuple):
    estimate: Any
    triangle: Any  # the covariance's upper one, so that it cannot lose its symmetry
    doubt: Doubt | None


class ExtendedKalman(BayesianRule):
    """The Kalman filter on the model's automatic Jacobians, with Joseph's form of the update."""

    kind = "extended-kalman"
    outliers: Outliers | None = None
    """`true`, or a table, to discount readings that do not fit."""

    @field_validator("outliers", mode="before", json_schema_input_type=bool | Outliers | None)
    @classmethod
    def _accept_flag(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    def spread(self, places: Places) -> Self:
        outliers = self.outliers and self.outliers.spread(places)
        return super().spread(places).model_copy(update={"outliers": outliers})

    def belief_numbers(self, size: int) -> int:
        return size * (size + 3) // 2

    def approximate(self, reading: Any, belief: Gaussian) -> tuple[Any, Any, Any]:
        """ŷ, H and R such that, near the belief, the reading is ŷ + H·(x − mean) + N(0, R)."""
        return *reading.linearised(belief.estimate), reading.covariance

    def start(self, prior: Any, rng: Generator) -> Gaussian:
        return Gaussian(prior.mean, pack(prior.covariance), Doubt() if self.outliers else None)

    def predict(self, belief: Gaussian, motion: Any, rng: Generator) -> Gaussian:
        x, f = motion.linearised(belief.estimate)
        return self.replaced(
            belief, x, f @ unpack(belief.triangle) @ f.T + motion.covariance(), rng
        )

    def innovation(self, belief: Gaussian, reading: Any) -> tuple[Any, Any]:
        expected, h, r = self.approximate(reading, belief)
        spread = h @ (unpack(belief.triangle) @ h.T) + r
        return normal_score(reading.difference(reading.y, expected), spread, reading.size)

    def adapt(self, belief: Gaussian, reading: Any, weight: Any, anchor: Gaussian) -> Gaussian:
        (x, p), doubt = self.moments(belief), belief.doubt
        expected, h, r = self.approximate(reading, anchor)
        if self.outliers and doubt:
            spread = h @ (unpack(anchor.triangle) @ h.T) + r
            square, _ = normal_score(reading.difference(reading.y, expected), spread, reading.size)
            excess, doubt = self.outliers.judge(square, reading.size, doubt)
            r = r + excess * spread
        if belief is not anchor:
            expected = expected + h @ (x - anchor.estimate)
        r, cross = r * (1 / weight), p @ h.T
        spread = h @ cross + r
        # If rounding has broken the covariance, the run must count as diverged, and not go deaf.
        gain = cross @ np.where((np.diagonal(spread) > 0).all(), invert(spread)[0], np.nan)
        p = p - gain @ cross.T
        p = p - (p @ h.T - gain @ r) @ gain.T  # zero but for rounding, which it cancels
        return Gaussian(x + gain @ reading.difference(reading.y, expected), pack(p), doubt)

    def finish(self, belief: Gaussian, rng: Generator) -> Gaussian:
        if not self.outliers or not belief.doubt:
            return belief
        factor, doubt = self.outliers.review(belief.doubt)
        return Gaussian(belief.estimate, belief.triangle * factor, doubt)

    def handed_over(self, belief: Gaussian) -> Any:
        return belief.estimate, belief.triangle

    def discounted(self, belief: Gaussian) -> Any:
        return belief.doubt.discounted if belief.doubt else 0.0

    def moved(self, belief: Gaussian, mean: Any) -> Gaussian:
        return belief._replace(estimate=mean)

    def replaced(self, belief: Gaussian, mean: Any, covariance: Any, rng: Generator) -> Gaussian:
        return belief._replace(estimate=mean, triangle=pack(covariance))


class Kalman(ExtendedKalman):
    """The optimal filter of a linear model with Gaussian noise."""

    kind = "kalman"

    def suited(self, sensing: Tracking) -> Self:
        if not sensing.linear:
            raise InputError(
                'the model is not linear; use "extended-kalman", "unscented-kalman" or "particle"'
            )
        return super().suited(sensing)

"""The bootstrap particle filter."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from fadenet.engine import Generator, columnwise, once, root, tally, when
from fadenet.models.sensors import wrap
from fadenet.parts import Probability
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.gaussian import normal_score, pack, unpack

MOST_PARTICLES = 10_000_000
_IMPOSSIBLE = -1e30  # a finite log-likelihood, so that the weights never all vanish


class Cloud(NamedTuple):
    estimate: Any  # as of the last finished step, like the covariance's upper triangle
    triangle: Any
    particles: Any  # one a column
    log_weights: Any
    weights: Any  # as of the last finished step, when they sum to 1


def normalise(log_weights: Any) -> tuple[Any, Any]:
    """Weights that sum to 1, and the logarithm of what they were divided by."""

    def compute() -> tuple[Any, Any]:
        top = log_weights.max()
        weights = np.exp(log_weights - top).copy()
        total = weights.sum()
        return weights * (1 / total), top + np.log(total)

    return once(compute, log_weights)


def _weighted_moments(points: Any, weights: Any) -> tuple[Any, Any]:
    # Measured from one of the points, a component in which all agree comes out exact.
    origin = points[:, 0]
    mean = origin + (points - origin[:, None]) @ weights
    deviations = points - mean[:, None]
    return mean, np.einsum("ik,k,jk->ij", deviations, weights, deviations)


def _ancestors(weights: Any, offset: Any) -> Any:
    """Systematic resampling: the particles whose shares of [0, 1) hold each (j + offset) / n."""
    count = len(weights)
    ends = np.ceil(np.cumsum(weights) * count - offset).astype(int)
    return np.cumsum(tally(ends, count + 1)[:count])


class Particle(BayesianRule):
    """The bootstrap filter, with log weights and systematic resampling.

    To pool, it fits a Gaussian, and draws new particles from the pooled one.
    """

    kind = "particle"
    lanes = 1  # the particles fill the vectors, in place of the runs
    particles: Annotated[int, Field(ge=2, le=MOST_PARTICLES)] = 1000
    resample_below: Probability = 0.5
    """The share of the particles under which the effective sample size calls for it."""

    def belief_numbers(self, size: int) -> int:
        return (size + 2) * self.particles

    def _evenly(self, mean: Any, triangle: Any, particles: Any) -> Cloud:
        weights = np.full(self.particles, 1 / self.particles)
        return Cloud(mean, triangle, particles, np.log(weights), weights)

    def _drawn(self, mean: Any, covariance: Any, rng: Generator) -> Cloud:
        fork, factor = rng.forks(), root(covariance)
        particles = columnwise(
            lambda k: mean + factor @ fork(k).standard_normal(len(mean)), self.particles
        )
        return self._evenly(mean, pack(covariance), particles)

    def _fit(self, cloud: Cloud, weights: Any) -> tuple[Any, Any]:
        points = cloud.particles
        if self.angles:  # gather each angle's particles on the turn around their circular mean
            centre = np.arctan2(np.sin(points) @ weights, np.cos(points) @ weights)
            centre = np.where(np.isin(range(len(points)), self.angles), centre, 0.0)
            points = columnwise(
                lambda k, x: centre + wrap(x - centre, self.angles), self.particles, points
            )
        return _weighted_moments(points, weights)

    def start(self, prior: Any, rng: Generator) -> Cloud:
        return self._drawn(prior.mean, prior.covariance, rng)

    def predict(self, belief: Cloud, motion: Any, rng: Generator) -> Cloud:
        fork, factor = rng.forks(), motion.noise_root()

        def move(k: Any, x: Any) -> Any:
            return motion(x) + factor @ fork(k).standard_normal(factor.shape[1])

        return belief._replace(particles=columnwise(move, self.particles, belief.particles))

    def _reweighed(self, cloud: Cloud, reading: Any, weight: Any) -> tuple[Any, Any]:
        """Each particle's residual, and its new log weight."""

        def compute() -> tuple[Any, Any]:
            log_likelihood = reading.log_likelihood()

            def reweigh(k: Any, x: Any, log_weight: Any) -> tuple[Any, Any]:
                residual = reading.difference(reading.y, reading(x))
                log = log_likelihood(residual)  # a particle outside the model's domain gives NaN
                return residual, log_weight + weight * np.where(log > _IMPOSSIBLE, log, _IMPOSSIBLE)

            residuals, logs = columnwise(
                reweigh, self.particles, cloud.particles, cloud.log_weights
            )
            return residuals, logs

        if not isinstance(weight, float) or weight != 1:
            return compute()
        return once(compute, cloud.particles, cloud.log_weights, reading.y)

    def innovation(self, belief: Cloud, reading: Any) -> tuple[Any, Any]:
        residuals, logs = self._reweighed(belief, reading, 1.0)
        mean, spread = _weighted_moments(residuals, belief.weights)
        square, _ = normal_score(mean, spread + reading.covariance, reading.size)
        return square, normalise(logs)[1]

    def adapt(self, belief: Cloud, reading: Any, weight: Any, anchor: Cloud) -> Cloud:
        return belief._replace(log_weights=self._reweighed(belief, reading, weight)[1])

    def moments(self, belief: Cloud) -> tuple[Any, Any]:
        weights, _ = normalise(belief.log_weights)
        mean, covariance = self._fit(belief, weights)
        # A cloud whose weight sits on a few particles would otherwise claim to be certain.
        return mean, covariance + (weights @ weights) ** 2 * unpack(belief.triangle)

    def handed_over(self, belief: Cloud) -> Any:
        return belief.particles, belief.log_weights

    def moved(self, belief: Cloud, mean: Any) -> Cloud:
        return belief._replace(
            particles=belief.particles + (mean - self.moments(belief)[0])[:, None]
        )

    def replaced(self, belief: Cloud, mean: Any, covariance: Any, rng: Generator) -> Cloud:
        return self._drawn(mean, covariance, rng)

    def finish(self, belief: Cloud, rng: Generator) -> Cloud:
        weights, log_total = normalise(belief.log_weights)
        mean, covariance = self._fit(belief, weights)
        return Cloud(
            mean, pack(covariance), belief.particles, belief.log_weights - log_total, weights
        )

    def renewals(self, belief: Cloud, rng: Generator) -> Iterator[Cloud]:
        offset, weights = rng.random(), belief.weights
        for _ in when((weights @ weights) * self.particles * self.resample_below > 1):
            particles = columnwise(
                lambda k, ancestor: np.take(belief.particles, ancestor, axis=1, mode="clip"),
                self.particles,
                _ancestors(weights, offset),
            )
            yield self._evenly(belief.estimate, belief.triangle, particles)

"""The bootstrap particle filter."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from fadenet.engine import Generator, Variable, columnwise, once, repeat, root, tally, when
from fadenet.errors import InputError
from fadenet.models.state_space.bound import Move, Observation, PriorMoments
from fadenet.models.state_space.sensors import wrap
from fadenet.parts import Binding, Probability
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.gaussian import normal_score, pack, unpack
from fadenet.rules.readings import Readings, WeightedReading

MOST_PARTICLES = 10_000_000
_IMPOSSIBLE = -1e30  # a finite log-likelihood, so that the weights never all vanish
_MOST_DUPLICATION = 1.5  # which leaves a fifth of the particles distinct
_MOST_STAGES, _KEPT_IN_A_STAGE = 64, 0.3  # of tempering; a share of the effective sample size


class ParticleSet(NamedTuple):
    """A posterior as weighted samples of the state, with the moments last taken of them."""

    estimate: np.ndarray  # as of the last finished step, like the covariance's upper triangle
    triangle: np.ndarray
    particles: np.ndarray  # one a column
    log_weights: np.ndarray
    weights: np.ndarray  # they sum to 1
    duplication: np.ndarray | float = 0.0  # about the logarithm of each particle's copies


def normalise(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights that sum to 1, and the logarithm of what they were divided by."""

    def compute() -> tuple[np.ndarray, float]:
        top = log_weights.max()
        weights = np.exp(log_weights - top).copy()
        total = weights.sum()
        return weights * (1 / total), top + np.log(total)

    return once(compute, log_weights)


def _weighted_moments(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Measured from one of the points, a component in which all agree comes out exact.
    origin = points[:, 0]
    mean = origin + (points - origin[:, None]) @ weights
    deviations = points - mean[:, None]
    return mean, np.einsum("ik,k,jk->ij", deviations, weights, deviations)


def _ancestors(weights: np.ndarray, offset: float) -> np.ndarray:
    """Systematic resampling: the particles whose shares of [0, 1) hold each (j + offset) / n."""
    count = len(weights)
    ends = np.ceil(np.cumsum(weights) * count - offset).astype(int)
    return np.cumsum(tally(ends, count + 1)[:count])


class Particle(BayesianRule):
    """The bootstrap filter, with log weights and systematic resampling.

    To pool, it fits a Gaussian, and draws new particles from the pooled one.
    """

    kind = "particle"
    profile_name = "Particle"
    is_bulky = True
    lanes = 1  # the particles fill the vectors, in place of the runs
    particles: Annotated[int, Field(ge=2, le=MOST_PARTICLES)] = 1000
    resample_below: Probability = 0.5
    """The share of the particles under which the effective sample size calls for it."""
    textbook: bool = False
    """Neither temper a likelihood that would leave a few particles, nor jitter their copies."""

    def _tables(self, to: Binding) -> dict[str, object]:
        if to.model.noiseless:
            raise InputError(
                "no particle can match a reading that has no noise; give the sensor some in "
                "every direction, or use a Kalman filter"
            )
        return super()._tables(to)

    def belief_numbers(self, size: int) -> int:
        return (size + 2) * self.particles

    def _evenly(self, mean: np.ndarray, triangle: np.ndarray, particles: np.ndarray) -> ParticleSet:
        weights = np.full(self.particles, 1 / self.particles)
        return ParticleSet(mean, triangle, particles, np.log(weights), weights)

    def _drawn(self, mean: np.ndarray, covariance: np.ndarray, rng: Generator) -> ParticleSet:
        """Equally weighted particles from a Gaussian."""
        fork, factor = rng.forks(), root(covariance)
        particles = columnwise(
            lambda k: mean + factor @ fork(k).standard_normal(len(mean)), self.particles
        )
        return self._evenly(mean, pack(covariance), particles)

    def _fit(self, particle_set: ParticleSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the particles under these weights."""
        points = particle_set.particles
        if self.angles:  # gather each angle's particles on the turn around their circular mean
            centre = np.arctan2(np.sin(points) @ weights, np.cos(points) @ weights)
            centre = np.where(np.isin(range(len(points)), self.angles), centre, 0.0)
            points = columnwise(
                lambda k, x: centre + wrap(x - centre, self.angles), self.particles, points
            )
        return _weighted_moments(points, weights)

    def start(self, prior: PriorMoments, rng: Generator) -> ParticleSet:
        return self._drawn(prior.mean, prior.covariance, rng)

    def _jittered(
        self, particles: np.ndarray, mean: np.ndarray, covariance: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """Copies of a particle moved apart, with the cloud's mean and covariance kept.

        Each is drawn towards the mean, and gets Gaussian noise that makes up for that.
        """
        fork, share = rng.forks(), self._kernel_share(len(mean))
        factor = share**0.5 * root(covariance)

        def jitter(k: int, x: np.ndarray) -> np.ndarray:
            nearer = x - (1 - (1 - share) ** 0.5) * wrap(x - mean, self.angles)
            return nearer + factor @ fork(k).standard_normal(len(mean))

        return columnwise(jitter, self.particles, particles)

    def _kernel_share(self, size: int) -> float:
        """Of the cloud's variance: Silverman's rule for a density estimate from so many points."""
        return float((4 / ((size + 2) * self.particles)) ** (2 / (size + 4)))

    def _diversified(
        self, belief: ParticleSet, motion: Move, factor: np.ndarray, rng: Generator
    ) -> ParticleSet:
        """Resampling makes copies. Jitter them, unless the motion's noise parts them in time."""
        x, covariance = belief.estimate, unpack(belief.triangle)
        # Noise may reach a component through another, so a second move counts too.
        carried = columnwise(lambda k, g: motion(x + g) - motion(x), factor.shape[1], factor)
        fresh = (factor * factor + carried * carried).sum(axis=1)
        kernel = self._kernel_share(len(x)) * np.diagonal(covariance)
        duplication = belief.duplication * np.where(fresh < kernel, 1 - fresh / kernel, 0.0).max()
        due = duplication > _MOST_DUPLICATION
        result = Variable(
            belief._replace(duplication=np.where(due, 0.0, duplication)), in_place=True
        )
        for _ in when(due):
            particle_set = result.value
            result.value = particle_set._replace(
                particles=self._jittered(particle_set.particles, x, covariance, rng)
            )
        return result.value

    def predict(self, belief: ParticleSet, motion: Move, rng: Generator) -> ParticleSet:
        fork, factor = rng.forks(), motion.noise_root()
        if not self.textbook:
            belief = self._diversified(belief, motion, factor, rng)

        def move(k: int, x: np.ndarray) -> np.ndarray:
            return motion(x) + factor @ fork(k).standard_normal(factor.shape[1])

        return belief._replace(particles=columnwise(move, self.particles, belief.particles))

    def _reweighed(
        self, particles: np.ndarray, logs: np.ndarray, reading: Observation, weight: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each particle's residual, and its new log weight."""

        def compute() -> tuple[np.ndarray, np.ndarray]:
            log_likelihood = reading.noise_log_density()

            def reweigh(
                k: int, x: np.ndarray, log_weight: np.ndarray
            ) -> tuple[np.ndarray, np.ndarray]:
                residual = reading.difference(reading.y, reading(x))
                log = log_likelihood(residual)  # a particle outside the model's domain gives NaN
                return residual, log_weight + weight * np.where(log > _IMPOSSIBLE, log, _IMPOSSIBLE)

            residuals, after = columnwise(reweigh, self.particles, particles, logs)
            return residuals, after

        if not isinstance(weight, float) or weight != 1:
            return compute()
        return once(compute, particles, logs, reading.y)

    def _with_likelihoods(
        self, particles: np.ndarray, logs: np.ndarray, readings: Readings
    ) -> np.ndarray:
        def add(before: np.ndarray, taken: WeightedReading) -> np.ndarray:
            return self._reweighed(particles, before, taken.reading, taken.weight)[1]

        return readings.fold(add, logs, costly=True)

    def innovation(self, belief: ParticleSet, reading: Observation) -> tuple[float, float]:
        residuals, logs = self._reweighed(belief.particles, belief.log_weights, reading, 1.0)
        mean, spread = _weighted_moments(residuals, belief.weights)
        square, _ = normal_score(mean, spread + reading.covariance, reading.size)
        return square, normalise(logs)[1]

    def adapt_all(
        self, belief: ParticleSet, readings: Readings, anchor: ParticleSet, rng: Generator
    ) -> ParticleSet:
        """Multiply each weight by the likelihoods, tempered if too few particles would count."""
        logs = self._with_likelihoods(belief.particles, belief.log_weights, readings)
        weights, log_total = normalise(logs)
        weighed = belief._replace(log_weights=logs - log_total, weights=weights)
        if self.textbook:
            return weighed
        # Fewer than these cannot even tell the cloud's covariance.
        fewest = min(self.particles / 10, 10.0 * len(belief.estimate))
        collapsed = (weights @ weights) * np.minimum(
            fewest, self.resample_below * self.particles
        ) > 1
        result = Variable(belief, in_place=True)
        for _ in when(~collapsed):
            result.value = weighed
        for _ in when(collapsed, rarely=True):
            self._temper(result, readings, rng)
        return result.value

    def _temper(self, particle_set: Variable, readings: Readings, rng: Generator) -> None:
        """Take in a likelihood that is far sharper than the cloud, as powers of it that sum to 1.

        Each power is one that leaves enough particles with weight. Between two, the cloud is
        resampled and jittered, and so closes in on the readings. If it cannot within
        `_MOST_STAGES`, the rest of the likelihood is left out, and the cloud stays too wide.
        """
        left, power, stages, enough = Variable(1.0), Variable(1.0), Variable(0.0), Variable(False)
        for _ in repeat(lambda: left.value > 0):
            now = particle_set.value
            logs = self._with_likelihoods(now.particles, np.zeros(self.particles), readings)
            logs = (logs - logs.max()).copy()
            worst = (now.weights @ now.weights) / _KEPT_IN_A_STAGE
            power.value = 2 * np.minimum(8 * power.value, left.value)
            for _ in repeat(lambda: ~enough.value):
                power.value = power.value / 2
                tried = (now.log_weights + power.value * logs).copy()
                weights, log_total = normalise(tried)
                enough.value = ~(weights @ weights > worst)
            particle_set.value = now._replace(log_weights=tried - log_total, weights=weights)
            stages.value = stages.value + 1
            left.value = np.where(stages.value < _MOST_STAGES, left.value - power.value, 0.0)
            for _ in when(left.value > 0):
                now = particle_set.value
                mean, covariance = self._fit(now, now.weights)
                copies = self._resampled(now, rng.random())
                particles = self._jittered(copies, mean, covariance, rng)
                particle_set.value = self._evenly(now.estimate, now.triangle, particles)

    def moments(self, belief: ParticleSet) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance = self._fit(belief, belief.weights)
        # A cloud whose weight sits on a few particles would otherwise claim to be certain.
        return mean, covariance + (belief.weights @ belief.weights) ** 2 * unpack(belief.triangle)

    def handed_over(self, belief: ParticleSet) -> tuple[np.ndarray, np.ndarray]:
        return belief.particles, belief.log_weights

    def taken_over(self, belief: ParticleSet, handed: tuple[np.ndarray, np.ndarray]) -> ParticleSet:
        return belief._replace(
            particles=handed[0], log_weights=handed[1], weights=np.exp(handed[1])
        )

    def covariance(self, belief: ParticleSet) -> np.ndarray:
        """As of the last finished step."""
        return unpack(belief.triangle)

    def moved(self, belief: ParticleSet, mean: np.ndarray) -> ParticleSet:
        return belief._replace(
            particles=belief.particles + (mean - self.moments(belief)[0])[:, None]
        )

    def replaced(
        self, belief: ParticleSet, mean: np.ndarray, covariance: np.ndarray, rng: Generator
    ) -> ParticleSet:
        return self._drawn(mean, covariance, rng)

    def finish(self, belief: ParticleSet, rng: Generator) -> ParticleSet:
        """Sum the cloud up, and resample it if too few particles have weight."""
        mean, covariance = self._fit(belief, belief.weights)
        offset, crowding = rng.random(), (belief.weights @ belief.weights) * self.particles
        result = Variable(belief._replace(estimate=mean, triangle=pack(covariance)), in_place=True)
        for _ in when(crowding * self.resample_below > 1):
            particle_set = result.value
            even = self._evenly(
                particle_set.estimate, particle_set.triangle, self._resampled(particle_set, offset)
            )
            result.value = even._replace(duplication=particle_set.duplication + np.log(crowding))
        return result.value

    def _resampled(self, particle_set: ParticleSet, offset: float) -> np.ndarray:
        return columnwise(
            lambda k, ancestor: np.take(particle_set.particles, ancestor, axis=1, mode="clip"),
            self.particles,
            _ancestors(particle_set.weights, offset),
        )

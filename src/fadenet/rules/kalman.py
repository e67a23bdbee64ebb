"""The Kalman filter, and the extended one, which is the same on a linearised model."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from fadenet.engine import Generator, Sum, Variable, choose, loop
from fadenet.errors import InputError
from fadenet.parts import Binding, Count
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.gaussian import normal_score, pack, rounding, unpack
from fadenet.rules.outliers import Doubt, Outliers
from fadenet.rules.readings import Alone, Readings, Taken
from fadenet.rules.update import Correction, Linearised, corrected


class Gaussian(NamedTuple):
    estimate: Any
    triangle: Any  # the covariance's upper one, so that it cannot lose its symmetry
    doubt: Doubt | None
    stall: Any = None  # of an unscented filter: for how many steps its points have been too wide


class Approximation(NamedTuple):
    """Near a belief, a sensor reads  expected + slopes·(x − mean) + bends·η,  with η ~ N(0, I).

    The bends stand for what a straight line misses. All of a step's readings share one η, since
    they all miss at the same x.
    """

    expected: Any
    slopes: Any
    bends: Any = None
    bent: Any = 0.0  # 1 if the bends drown the slopes and the noise, and −1 if they do not


class ExtendedKalman(BayesianRule):
    """The Kalman filter on the model's automatic Jacobians, with Joseph's form of the update."""

    kind = "extended-kalman"
    outliers: Outliers | None = None
    """`true`, or a table, to discount readings that do not fit."""
    iterations: Annotated[Count, Field(le=1000)] = 1
    """Of a step's update. Each further one linearises all the readings again, at the result."""

    @field_validator("outliers", mode="before", json_schema_input_type=bool | Outliers | None)
    @classmethod
    def _accept_flag(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    def _tables(self, to: Binding) -> dict[str, object]:
        if self.iterations > 1 and not to.model.curved_components:
            raise InputError("the sensors are linear, so iterating changes nothing", "iterations")
        return super()._tables(to)

    def belief_numbers(self, size: int) -> int:
        return size * (size + 3) // 2

    @property
    def bend_count(self) -> int:
        """How many components η has."""
        return 0

    def approximate(self, reading: Any, belief: Gaussian) -> Approximation:
        return Approximation(*reading.linearised(belief.estimate))

    def start(self, prior: Any, rng: Generator) -> Gaussian:
        doubt = Doubt(np.zeros(len(prior.mean))) if self.outliers else None
        return Gaussian(prior.mean, pack(prior.covariance), doubt)

    def predict(self, belief: Gaussian, motion: Any, rng: Generator) -> Gaussian:
        x, f = motion.linearised(belief.estimate)
        return self._predicted(belief, x, f @ unpack(belief.triangle) @ f.T + motion.covariance())

    def _predicted(self, belief: Gaussian, mean: Any, covariance: Any) -> Gaussian:
        """The variances grow by their rounding error, so that no direction's can be negative."""
        growth = pack(1 + rounding(covariance) * np.eye(len(mean)))
        return belief._replace(estimate=mean, triangle=pack(covariance) * growth)

    def innovation(self, belief: Gaussian, reading: Any) -> tuple[Any, Any]:
        (innovation, h, r, _), _ = self._linearised(reading, belief, belief, sharing=False)
        return normal_score(innovation, h @ (unpack(belief.triangle) @ h.T) + r, reading.size)

    def _linearised(
        self, reading: Any, prior: Gaussian, point: Gaussian, sharing: bool
    ) -> tuple[Linearised, Any]:
        """At the belief `point`. When `sharing` η, that joins the state; else it is noise."""
        expected, h, bends, bent = self.approximate(reading, point)
        innovation, r = reading.difference(reading.y, expected), reading.covariance
        angles = reading.sensor.angles
        if point is not prior:  # whose turn then holds for all
            innovation, angles = innovation + h @ (point.estimate - prior.estimate), ()
        if sharing:
            h = np.hstack([h, np.zeros((len(h), self.bend_count)) if bends is None else bends])
        elif bends is not None:
            r = r + bends @ bends.T
        return Linearised(innovation, h, r, angles), bent

    def _updated(self, prior: Gaussian, point: Gaussian, readings: Readings) -> tuple[Any, Any]:
        """The posterior with every reading linearised at `point`, and the tally of outliers."""
        size, shared = len(prior.estimate), 0 if readings.single else self.bend_count
        triangle, tally = prior.triangle, None
        if shared:
            zeros = np.zeros((size, shared))
            rows = np.hstack([unpack(triangle), zeros]), np.hstack([zeros.T, np.eye(shared)])
            triangle = pack(np.vstack(rows))
        start = Correction(np.zeros(size + shared), triangle)

        votes = Sum()

        def linearise(taken: Taken) -> Linearised:
            reading, bent = self._linearised(taken.reading, prior, point, shared > 0)
            votes.add(choose(taken.present, bent, 0.0))
            return reading

        def absorb(before: Correction, taken: Taken) -> Correction:
            reading = linearise(taken)
            return corrected(before, reading._replace(noise=reading.noise * (1 / taken.weight)))

        if self.outliers and prior.doubt:
            (shift, triangle), tally = self.outliers.update(start, readings, linearise, prior.doubt)
        else:
            shift, triangle = readings.fold(absorb, start, costly=True)
        if shared:
            shift, triangle = shift[:size], pack(unpack(triangle)[:size, :size])
        posterior = prior._replace(estimate=prior.estimate + shift, triangle=triangle)
        return self.reviewed(posterior, votes.value), tally

    def reviewed(self, posterior: Gaussian, bent: Any) -> Gaussian:
        """The posterior, given the sum of `Approximation.bent` over the step's readings."""
        return posterior

    def adapt(self, belief: Gaussian, reading: Any, weight: Any, anchor: Any) -> Gaussian:
        """The update by one reading, as if it were all that its step had."""
        no_rng: Any = None
        return self.adapt_all(belief, Alone(Taken(0, reading, weight, self)), belief, no_rng)

    def adapt_all(self, belief: Any, readings: Readings, anchor: Any, rng: Generator) -> Gaussian:
        if self.iterations == 1:
            posterior, tally = self._updated(belief, belief, readings)
        else:
            point, latest = Variable(belief), Variable()
            for _ in loop(0, self.iterations):
                latest.value = self._updated(belief, point.value, readings)
                point.value = latest.value[0]
            posterior, tally = latest.value
        if not self.outliers:
            return posterior
        factor, doubt = self.outliers.review(belief.doubt, tally, belief.triangle)
        return posterior._replace(triangle=posterior.triangle * factor, doubt=doubt)

    def handed_over(self, belief: Gaussian) -> Any:
        return belief.estimate, belief.triangle

    def taken_over(self, belief: Gaussian, handed: Any) -> Gaussian:
        return belief._replace(estimate=handed[0], triangle=handed[1])

    def covariance(self, belief: Gaussian) -> Any:
        return unpack(belief.triangle)

    def discounted(self, belief: Gaussian) -> Any:
        return belief.doubt.discounted if belief.doubt else 0.0

    def replaced(self, belief: Gaussian, mean: Any, covariance: Any, rng: Generator) -> Gaussian:
        return belief._replace(estimate=mean, triangle=pack(covariance))


class Kalman(ExtendedKalman):
    """The optimal filter of a linear model with Gaussian noise."""

    kind = "kalman"

    def _tables(self, to: Binding) -> dict[str, object]:
        if not to.model.linear:
            raise InputError(
                'the model is not linear; use "extended-kalman", "unscented-kalman" or "particle"'
            )
        return super()._tables(to)

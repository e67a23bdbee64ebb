"""The Kalman filter, and the extended one, which is the same on a linearised model."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from fadenet.engine import Generator, Sum, Variable, choose, loop, when
from fadenet.errors import InputError
from fadenet.models.state_space.bound import Move, Observation, PriorMoments
from fadenet.parts import Binding, Count
from fadenet.rules.bayesian import BayesianRule
from fadenet.rules.gaussian import normal_score, pack, rounding, unpack
from fadenet.rules.outliers import OutlierCounts, Outliers, PassSums
from fadenet.rules.readings import OneReading, Readings, WeightedReading
from fadenet.rules.search import Hypotheses, Search
from fadenet.rules.update import Correction, Linearised, corrected


class GaussianBelief(NamedTuple):
    """A Gaussian posterior, and what its filter remembers besides."""

    estimate: np.ndarray
    triangle: np.ndarray  # the covariance's upper one, so that it cannot lose its symmetry
    outliers: OutlierCounts | None
    stall: np.ndarray | float | None = None  # steps for which the sigma points have been too wide
    search: Hypotheses | None = None  # for a target whose start is unknown


class Approximation(NamedTuple):
    """Near a belief, a sensor reads  expected + jacobian·(x − mean) + bends·η,  with η ~ N(0, I).

    The bends stand for what a straight line misses. All of a step's readings share one η, since
    they all miss at the same x.
    """

    expected: np.ndarray
    jacobian: np.ndarray
    bends: np.ndarray | None = None
    bent: np.ndarray | float = (
        0.0  # 1 if the bends drown the slopes and the noise, and −1 if they do not
    )


class ExtendedKalman(BayesianRule):
    """The Kalman filter on the model's automatic Jacobians, with Joseph's form of the update."""

    kind = "extended-kalman"
    outliers: Outliers | None = None
    """`true`, or a table, to discount readings that do not fit."""
    iterations: Annotated[Count, Field(le=1000)] = 1
    """Of a step's update. Each further one linearises all the readings again, at the result."""

    @field_validator("outliers", mode="before", json_schema_input_type=bool | Outliers | None)
    @classmethod
    def _accept_flag(cls, value: object) -> object:
        return ({} if value else None) if isinstance(value, bool) else value

    def _tables(self, to: Binding) -> dict[str, object]:
        if self.iterations > 1 and not to.model.curved_components:
            raise InputError("the sensors are linear, so iterating changes nothing", "iterations")
        return super()._tables(to) | {"start_search": Search.of(to.model)}

    @property
    def _search(self) -> Search | None:
        return vars(self).get("start_search")

    def _while_searching(
        self,
        belief: GaussianBelief,
        change: Callable[[Search, GaussianBelief, Hypotheses], GaussianBelief],
        in_place: bool = True,
    ) -> GaussianBelief:
        """The belief after this change, in the runs whose search has not ended.

        Changing the hypotheses `in_place` saves copying them at every step, long after the search.
        """
        if self._search is None or belief.search is None:
            return belief
        result, going = Variable(belief, in_place=in_place), belief.search.ended == 0
        for _ in when(going, rarely=True):
            before = result.value
            after = change(self._search, before._replace(search=None), before.search)
            kept = choose(going, after._replace(search=None), before._replace(search=None))
            result.value = kept._replace(search=after.search)
        return result.value

    def belief_numbers(self, size: int) -> int:
        return size * (size + 3) // 2

    @property
    def bend_count(self) -> int:
        """How many components η has."""
        return 0

    def approximate(self, reading: Observation, belief: GaussianBelief) -> Approximation:
        """The sensor as a straight line near this belief: here, its tangent at the mean."""
        return Approximation(*reading.linearised(belief.estimate))

    def start(self, prior: PriorMoments, rng: Generator) -> GaussianBelief:
        outliers = OutlierCounts(np.zeros(len(prior.mean))) if self.outliers else None
        search = self._search.start() if self._search else None
        return GaussianBelief(prior.mean, pack(prior.covariance), outliers, search=search)

    def predict(self, belief: GaussianBelief, motion: Move, rng: Generator) -> GaussianBelief:
        """x' = f(x) and P' = F·P·Fᵀ + Q, where F is the Jacobian of f at x."""

        def move_all(search: Search, belief: GaussianBelief, bank: Hypotheses) -> GaussianBelief:
            return belief._replace(search=search.predicted(bank, motion))

        return self._while_searching(self._moved(belief, motion), move_all)

    def _moved(self, belief: GaussianBelief, motion: Move) -> GaussianBelief:
        x, f = motion.linearised(belief.estimate)
        return self._predicted(belief, x, f @ unpack(belief.triangle) @ f.T + motion.covariance())

    def _predicted(
        self, belief: GaussianBelief, mean: np.ndarray, covariance: np.ndarray
    ) -> GaussianBelief:
        """The variances grow by their rounding error, so that no direction's can be negative."""
        growth = pack(1 + rounding(covariance) * np.eye(len(mean)))
        return belief._replace(estimate=mean, triangle=pack(covariance) * growth)

    def innovation(self, belief: GaussianBelief, reading: Observation) -> tuple[float, float]:
        (innovation, h, r, _), _ = self._linearised(reading, belief, belief, sharing=False)
        return normal_score(innovation, h @ (unpack(belief.triangle) @ h.T) + r, reading.size)

    def _linearised(
        self, reading: Observation, prior: GaussianBelief, point: GaussianBelief, sharing: bool
    ) -> tuple[Linearised, np.ndarray | float]:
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

    def _updated(
        self, prior: GaussianBelief, point: GaussianBelief, readings: Readings
    ) -> tuple[GaussianBelief, PassSums | None]:
        """The posterior with every reading linearised at `point`, and the tally of outliers."""
        size, shared = len(prior.estimate), 0 if readings.single else self.bend_count
        triangle, tally = prior.triangle, None
        if shared:
            zeros = np.zeros((size, shared))
            rows = np.hstack([unpack(triangle), zeros]), np.hstack([zeros.T, np.eye(shared)])
            triangle = pack(np.vstack(rows))
        start = Correction(np.zeros(size + shared), triangle)

        votes = Sum()

        def linearise(taken: WeightedReading) -> Linearised:
            reading, bent = self._linearised(taken.reading, prior, point, shared > 0)
            votes.add(choose(taken.present, bent, 0.0))
            return reading

        def absorb(before: Correction, taken: WeightedReading) -> Correction:
            reading = linearise(taken)
            return corrected(before, reading._replace(noise=reading.noise * (1 / taken.weight)))

        if self.outliers and prior.outliers:
            (shift, triangle), tally = self.outliers.update(
                start, readings, linearise, prior.outliers
            )
        else:
            shift, triangle = readings.fold(absorb, start, costly=True)
        if shared:
            shift, triangle = shift[:size], pack(unpack(triangle)[:size, :size])
        posterior = prior._replace(estimate=prior.estimate + shift, triangle=triangle)
        return self.reviewed(posterior, votes.value), tally

    def reviewed(self, posterior: GaussianBelief, bent: float) -> GaussianBelief:
        """The posterior, given the sum of `Approximation.bent` over the step's readings."""
        return posterior

    def adapt(
        self,
        belief: GaussianBelief,
        reading: Observation,
        weight: float,
        anchor: GaussianBelief | None,
    ) -> GaussianBelief:
        """The update by one reading, as if it were all that its step had."""
        no_rng: Any = None
        return self.adapt_all(
            belief, OneReading(WeightedReading(0, reading, weight, self)), belief, no_rng
        )

    def adapt_all(
        self,
        belief: GaussianBelief,
        readings: Readings,
        anchor: GaussianBelief | None,
        rng: Generator,
    ) -> GaussianBelief:
        """Condition on all of a step's readings, which are linearised at one common point.

        That point is first the prediction. Each further iteration moves it to the last result, and
        updates the same prediction again, which is Gauss–Newton on the posterior's density.
        """

        def from_all(search: Search, posterior: GaussianBelief, bank: Hypotheses) -> GaussianBelief:
            bank = search.updated(bank, readings)
            mean, triangle, found = search.summary(bank)
            bank = bank._replace(ended=np.where(found, 1.0, bank.ended))
            return GaussianBelief(mean, triangle, belief.outliers, belief.stall, bank)

        posterior = self._conditioned(belief._replace(search=None), readings)
        return self._while_searching(posterior._replace(search=belief.search), from_all)

    def _conditioned(self, belief: GaussianBelief, readings: Readings) -> GaussianBelief:
        if self.iterations == 1:
            posterior, tally = self._updated(belief, belief, readings)
        else:
            point, latest = Variable(belief), Variable()
            for _ in loop(0, self.iterations):
                latest.value = self._updated(belief, point.value, readings)
                point.value = latest.value[0]
            posterior, tally = latest.value
        if not (self.outliers and belief.outliers and tally):
            return posterior
        factor, outliers = self.outliers.review(belief.outliers, tally, belief.triangle)
        return posterior._replace(triangle=posterior.triangle * factor, outliers=outliers)

    def handed_over(self, belief: GaussianBelief) -> tuple[np.ndarray, np.ndarray]:
        return belief.estimate, belief.triangle

    def taken_over(
        self, belief: GaussianBelief, handed: tuple[np.ndarray, np.ndarray]
    ) -> GaussianBelief:
        return self._heard(
            belief, *handed, in_place=False
        )  # a run that does not swap keeps its own

    def _heard(
        self, belief: GaussianBelief, mean: np.ndarray, triangle: np.ndarray, in_place: bool = True
    ) -> GaussianBelief:
        """The belief with the moments that came of an exchange, which a search learns from too."""

        def inform(search: Search, heard: GaussianBelief, bank: Hypotheses) -> GaussianBelief:
            return heard._replace(
                search=search.informed(bank, self.moments(belief), self.moments(heard))
            )

        heard = belief._replace(estimate=mean, triangle=triangle)
        return self._while_searching(heard, inform, in_place)

    def covariance(self, belief: GaussianBelief) -> np.ndarray:
        return unpack(belief.triangle)

    def discounted(self, belief: GaussianBelief) -> float:
        return belief.outliers.discounted if belief.outliers else 0.0

    def replaced(
        self, belief: GaussianBelief, mean: np.ndarray, covariance: np.ndarray, rng: Generator
    ) -> GaussianBelief:
        return self._heard(belief, mean, pack(covariance))


class Kalman(ExtendedKalman):
    """The optimal filter of a linear model with Gaussian noise."""

    kind = "kalman"

    def _tables(self, to: Binding) -> dict[str, object]:
        if not to.model.linear:
            raise InputError(
                'the model is not linear; use "extended-kalman", "unscented-kalman" or "particle"'
            )
        return super()._tables(to)

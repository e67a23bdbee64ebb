"""Outlier handling that cannot lock a filter out, nor much harm one whose model is wrong.

Each value of each reading is judged against the prediction and the step's other values, and gets
just the noise that puts it on the gate. Two things then keep the filter from trusting itself over
its readings for long. If most of them are large, the gate widens. If outliers keep
pulling the same way, and no other reading says otherwise, the covariance does.

Echoes are another matter. They all err the same way, often at the same receivers, so that even on
the gate they would drag the estimate. A value that is too large then gets noise that grows with the
sixth power of its excess, which soon leaves it no weight. One that is too small is believed: it
shows that the others came late.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fadenet.engine import Variable, choose, invert, repeat, when
from fadenet.parts import Count, Part, Positive
from fadenet.rules.gaussian import unpack
from fadenet.rules.readings import Readings, WeightedReading
from fadenet.rules.update import Correction, Linearised, corrected, resolvable_noise

_MOST_PASSES = 8  # over a step's readings, while the verdicts on them still change
_SETTLED = 0.25  # a change of a value's noise by under this share calls for no further pass
_LARGE, _LARGE_SHARE = 1 / 3, 1 / 2  # of the gate, and of the values. For Gaussians it is 32%
_GATE_RATE = 0.08  # of the gate's logarithm, in a step
_WIDENING = 4.0  # of the covariance, in each step once patience has run out
_FURTHEST_ECHO = 1e4  # in squared gates, so that its cube is finite in single precision
_ENOUGH_SWAY = 0.25  # with more, a step along a slope that fades with distance would overshoot


class OutlierCounts(NamedTuple):
    """What a filter remembers of its outliers.

    An outlier pulls the state along its row of the Jacobian, with the sign of its innovation.
    Chance outliers pull every way and cancel. Those of a filter that has lost its target add up.
    """

    pull: (
        np.ndarray
    )  # a sum of their slopes: the direction P·pull is where they would take the state
    streak: float = 0.0  # for about how many steps they have pulled that way
    leniency: float = 0.0  # the logarithm of a factor on the gate
    discounted: float = 0.0  # how many readings of the last step had an outlier


class PassSums(NamedTuple):
    """Sums over one pass through a step's readings."""

    pull: np.ndarray  # of the outliers, each one deviation long
    refuted: np.ndarray  # the part of the earlier pull that the other values could see
    values: float = 0.0
    large: float = 0.0
    outliers: float = 0.0  # readings
    sway: float = 0.0  # of nonlinear sensors' outliers, if believed: predicted variance over noise
    unsettled: float = 0.0  # values whose verdict may change in another pass


def leave_one_out(
    reading: Linearised, used: np.ndarray, posterior: Correction
) -> tuple[np.ndarray, np.ndarray]:
    """Each value's innovation, and its variance, against a posterior of all the other values.

    The reading went into `posterior` with the noise R = `used`. With v for all of a step's
    innovations and S for their joint covariance, these are (S⁻¹·v)ₖ / (S⁻¹)ₖₖ and 1 / (S⁻¹)ₖₖ.
    This reading's parts are  S⁻¹·v = R⁻¹·(v − H·z)  and  S⁻¹ = R⁻¹ − R⁻¹·H·P·Hᵀ·R⁻¹.
    """
    precision = invert(used)[0]
    h, own = precision @ reading.jacobian, np.diagonal(precision)
    # What no other value can check leaves only rounding here. It then scores near 0.
    least = np.finfo(own.dtype).eps ** 0.5 * own
    variance = 1 / np.maximum(own - (h @ unpack(posterior.triangle) * h).sum(axis=1), least)
    return precision @ reading.residual(posterior.shift) * variance, variance


class Outliers(Part):
    """A value beyond `gate` standard deviations gets just the noise that puts it on the gate."""

    profile_name = "Outliers"
    gate: Positive = 3.0
    patience: Count = 5
    """Steps for which outliers may pull one way, unopposed, before the covariance is widened."""
    echoes: bool | None = None
    """Outliers are only ever too large, as after a detour. By default, for arrival times alone."""

    def update(
        self,
        prior: Correction,
        readings: Readings,
        linearise: Callable[[WeightedReading], Linearised],
        outliers: OutlierCounts,
    ) -> tuple[Correction, PassSums]:
        """The posterior with the outliers discounted, and the tally of their last judging."""
        judge = _Judge(self, prior, readings, linearise, outliers)
        result, passes, pending = Variable(judge.start), Variable(0.0), Variable(True)
        for _ in repeat(lambda: pending.value):
            before, first = result.value, passes.value == 0
            step = functools.partial(judge.take, before[0], first)
            after = _, tally = readings.fold(step, judge.start, costly=True)
            result.value = choose(pending.value, after, before)
            passes.value = passes.value + 1
            again = (tally.unsettled > 0) & (tally.values > 1) & (passes.value < _MOST_PASSES)
            pending.value = pending.value & again
        return result.value

    def review(
        self, outliers: OutlierCounts, tally: PassSums, triangle: np.ndarray
    ) -> tuple[np.ndarray, OutlierCounts]:
        """At the end of an update: a factor for the covariance, and what to remember.

        The pull is measured in deviations of the prediction, whose covariance is `triangle`. It
        loses what the accepted values can see, and gains one deviation for a step with outliers.
        """
        excess = (tally.large - _LARGE_SHARE * tally.values) / np.maximum(tally.values, 1)
        leniency = np.maximum(outliers.leniency + _GATE_RATE * excess, 0.0)
        result = Variable((outliers.pull, outliers.streak))
        for _ in when((outliers.streak > 0) | (tally.outliers > 0)):
            p = unpack(triangle)
            old, seen = outliers.streak * _unit(outliers.pull, p), _unit(tally.refuted, p)
            pull = old - (old @ p @ seen) * seen + _unit(tally.pull, p)
            streak = np.sqrt(pull @ p @ pull)
            lasting = streak > 0.1
            result.value = np.where(lasting, pull, 0.0), np.where(lasting, streak, 0.0)
        pull, streak = result.value
        lost = (tally.outliers > 0) & (streak > self.patience - 0.5) & (tally.sway < _ENOUGH_SWAY)
        return np.where(lost, _WIDENING, 1.0), OutlierCounts(pull, streak, leniency, tally.outliers)


def _ratio(a: np.ndarray | float, b: np.ndarray) -> np.ndarray:
    """a / b, or 0 unless b is positive."""
    return np.where(b > 0, a / np.where(b > 0, b, 1.0), 0.0)


def _within(x: np.ndarray, limit: float) -> np.ndarray:
    return np.where(abs(x) > limit, np.copysign(limit, x), x)


def _unit(pull: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The pull, scaled to move the state by one deviation."""
    return pull * _ratio(1.0, np.sqrt(pull @ covariance @ pull))


class _Judge:
    """A pass through one step's readings. Each value's added noise is noted for the next pass."""

    def __init__(
        self,
        settings: Outliers,
        prior: Correction,
        readings: Readings,
        linearise: Callable[[WeightedReading], Linearised],
        outliers: OutlierCounts,
    ) -> None:
        self._readings, self._linearise = readings, linearise
        self._size, self._covariance = len(outliers.pull), unpack(prior.triangle)
        self._direction = self._covariance[:, : self._size] @ outliers.pull
        self._strictness, self._on_streak = np.exp(-2 * outliers.leniency), outliers.streak > 0
        # Pooling with neighbours undoes a wider covariance, so a long streak widens the gate too.
        self._resolve = np.exp(np.maximum(outliers.streak - settings.patience, 0.0) * -np.log(4))
        self.start = prior, PassSums(np.zeros(self._size), np.zeros(self._size))

    def take(
        self,
        last: Correction,
        first: np.bool,
        totals: tuple[Correction, PassSums],
        taken: WeightedReading,
    ) -> tuple[Correction, PassSums]:
        """Judge one more reading, and take it in.

        The `first` pass has only the prediction to go by. Later ones have the `last` posterior.
        """
        (posterior, tally), reading = totals, self._linearise(taken)
        furthest = np.finfo(reading.jacobian.dtype).max ** 0.3  # so that nothing below overflows
        reading = reading._replace(innovation=_within(reading.innovation, furthest))
        h, notes = reading.jacobian, self._readings.notes(f"noise of {len(reading.jacobian)}")
        predicted = (h @ self._covariance * h).sum(axis=1)
        own, scores = np.diagonal(reading.noise), Variable()
        scores.value = reading.innovation, predicted + own, np.zeros(len(h))
        for _ in when(first):
            notes[taken.origin] = np.zeros(len(h))
        for _ in when(~first):
            noise, before = (
                resolvable_noise(h, reading.noise, self._covariance),
                notes[taken.origin],
            )
            used = (noise + np.diag(before)) * (1 / taken.weight)
            innovation, variance = leave_one_out(reading, used, last)
            scores.value = innovation, np.maximum(variance - np.diagonal(used), 0.0) + own, before
        innovation, variance, before = scores.value
        needed = innovation**2 * (self._strictness * (1 / taken.settings.outliers.gate**2))
        outlying, large = needed > variance, needed > _LARGE**2 * variance
        echoes = taken.settings.outliers.echoes
        if echoes := taken.reading.sensor.has_echoes if echoes is None else echoes:
            large = large & (innovation < 0)
        result = Variable((np.zeros(len(h)), tally))
        for _ in when(outlying.any() | self._on_streak):
            added = np.maximum(needed * self._resolve - variance, 0.0)
            if echoes:
                beyond = np.minimum(_ratio(needed * self._resolve, variance), _FURTHEST_ECHO)
                added = np.where(innovation > 0, variance * np.maximum(beyond**3 - 1, 0.0), 0.0)
            if len(h) > 1:  # where half of a reading's values are outliers, trust none of them
                spoilt = 2 * (added > 0).sum() >= taken.reading.size
                added = np.where(spoilt, _ratio(added, variance).max() * variance, added)
            signs = np.where(outlying, np.sign(innovation), 0.0)
            result.value = added, self._pulled(tally, taken, h, predicted, signs)
        added, tally = result.value
        notes[taken.origin] = added
        # The other values can add little to a prediction that is sharper than the noise.
        unsettled = np.where(
            first, predicted > own, abs(added - before) > _SETTLED * (own + before)
        )
        tally = tally._replace(
            values=tally.values + taken.reading.size,
            large=tally.large + np.where(large, 1.0, 0.0).sum(),
            unsettled=tally.unsettled + np.where(unsettled, 1.0, 0.0).sum(),
        )
        noise = (reading.noise + np.diag(added)) * (1 / taken.weight)
        return corrected(posterior, reading._replace(noise=noise)), tally

    def _pulled(
        self,
        tally: PassSums,
        taken: WeightedReading,
        h: np.ndarray,
        predicted: np.ndarray,
        signs: np.ndarray,
    ) -> PassSums:
        """The tally with a reading's pull. `signs` are of its outliers, and 0 for other values."""
        scale, outlying = _ratio(1.0, np.sqrt(predicted)), signs != 0
        jacobian, seen = h[:, : self._size] * scale[:, None], h @ self._direction * scale
        sway = np.where(outlying, predicted / np.diagonal(taken.reading.covariance), 0.0).sum()
        return tally._replace(
            pull=tally.pull + signs @ jacobian,
            refuted=tally.refuted + np.where(outlying, 0.0, seen) @ jacobian,
            outliers=tally.outliers + outlying.any(),
            sway=tally.sway + (0.0 if taken.reading.sensor.linear else sway),
        )

"""The unscented Kalman filter."""

from collections.abc import Callable

import numpy as np

from fadenet.engine import Generator, columnwise, invert, once, root
from fadenet.models.state_space.bound import Move, Observation, PriorMoments
from fadenet.models.state_space.sensors import wrap
from fadenet.parts import Binding, NonNegative, Positive
from fadenet.rules.kalman import Approximation, ExtendedKalman, GaussianBelief

_WIDEST_ANGLE = 0.75 * np.pi  # from the mean to a point. Past half a turn, slopes change sign
_PATIENCE, _LONGEST_STALL = 4, 20  # steps
_ALL_BEND = 4.0  # times the rest of an innovation's variance. A lesser bend is the filter's trade


class UnscentedKalman(ExtendedKalman):
    """The Kalman filter on scaled sigma points. The defaults keep every weight at 0 or above."""

    kind = "unscented-kalman"
    profile_name = "UnscentedKalman"
    alpha: Positive = 1.0
    beta: NonNegative = 2.0
    kappa: NonNegative = 0.0
    textbook: bool = False
    """Never draw the points in, as is otherwise done while they are too wide to see a slope."""

    def _tables(self, to: Binding) -> dict[str, object]:
        return super()._tables(to) | {"curved_components": to.model.curved_components}

    @property
    def bend_count(self) -> int:
        return int(vars(self)["curved_components"])

    def _transform(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        difference: Callable[[np.ndarray, np.ndarray], np.ndarray],
        x: np.ndarray,
        factor: np.ndarray,
        reach: float | None = None,
    ) -> Approximation:
        """function(x + factor·ξ) as  expected + jacobian·ξ + bends·η,  for white ξ and η.

        A pair of points lies along each column of `factor`. Half their difference is a slope, and
        their mean's distance from the centre is a bend. `reach` draws all points in by a factor.
        """
        centre, count = function(x), factor.shape[1]
        square = self.alpha**2 * (len(x) + self.kappa)  # the points' distance, in deviations
        distance = np.sqrt(square) if reach is None else np.sqrt(square) * reach

        def pair(k: int, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            length = distance
            if self.angles and not self.textbook:
                length = np.minimum(length, _WIDEST_ANGLE / abs(column[list(self.angles)]).max())
            plus, minus = (difference(function(x + s * length * column), centre) for s in (1, -1))
            return (plus - minus) * (0.5 / length), (plus + minus) / 2

        jacobian, bends = columnwise(pair, count, factor)
        # The bends' covariance is B·(I + c·1·1ᵀ)·Bᵀ / square, with c = (β − α²) / square.
        common = (
            np.sqrt(np.maximum(1 + count * (self.beta - self.alpha**2) / square, 0)) - 1
        ) / count
        total = bends.sum(axis=1)
        bends = (bends + common * total[:, None]) * (1 / np.sqrt(square))
        return Approximation(centre + total * (1 / square), jacobian, bends)

    def start(self, prior: PriorMoments, rng: Generator) -> GaussianBelief:
        watching = self.bend_count and not self.textbook
        return super().start(prior, rng)._replace(stall=0.0 if watching else None)

    def _moved(self, belief: GaussianBelief, motion: Move) -> GaussianBelief:
        if motion.motion.linear:
            return super()._moved(belief, motion)
        x, p = self.moments(belief)
        x, jacobian, bends, _ = self._transform(
            motion, lambda a, b: wrap(a - b, self.angles), x, root(p)
        )
        assert bends is not None
        return self._predicted(
            belief, x, jacobian @ jacobian.T + bends @ bends.T + motion.covariance()
        )

    def approximate(self, reading: Observation, belief: GaussianBelief) -> Approximation:
        if reading.sensor.linear:
            return super().approximate(reading, belief)
        # The factor is triangular, so its later columns move nothing that a sensor sees.
        (x, p), seen = self.moments(belief), self.bend_count

        def prepare() -> tuple[np.ndarray, np.ndarray, float | None]:
            factor = root(p)[:, :seen]
            whitening = factor[:seen].T @ invert(p[:seen, :seen])[0]
            if belief.stall is None:
                return factor, whitening, None
            return factor, whitening, 0.5 ** np.maximum(belief.stall - _PATIENCE, 0.0)

        factor, whitening, reach = once(prepare, belief.triangle)
        expected, jacobian, bends, _ = self._transform(
            reading, reading.difference, x, factor, reach
        )
        unseen = np.zeros((len(jacobian), len(x) - seen))
        found = Approximation(expected, np.hstack([jacobian @ whitening, unseen]), bends)
        if belief.stall is None:
            return found
        assert bends is not None
        straight = (jacobian * jacobian).sum() + np.trace(reading.covariance)
        margin = np.where(belief.stall > _PATIENCE, 1.0, _ALL_BEND)
        return found._replace(bent=np.where((bends * bends).sum() > margin * straight, 1.0, -1.0))

    def reviewed(self, posterior: GaussianBelief, bent: float) -> GaussianBelief:
        """Keep watch on whether the points are too wide.

        Points that reach far beyond the sensors see bends and no slope. The readings then tell
        nothing, and the belief stays that wide for good. So after a few such steps the points are
        drawn in, by half at each, and they go back out as the slopes return.
        """
        if posterior.stall is None:
            return posterior
        stall = np.minimum(posterior.stall + np.sign(bent), _LONGEST_STALL)
        return posterior._replace(stall=np.where((bent < 0) & (stall < _PATIENCE), 0.0, stall))

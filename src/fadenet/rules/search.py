"""Finding a target whose start is unknown.

One Gaussian cannot say "somewhere on this circle", and a filter that is linearised far from the
target can settle on its mirror image. So the prior is split into many narrow Gaussians, and each is
an extended Kalman filter of its own, weighted by how well it foresees the readings. The node's
belief is the mean and covariance of that mixture. Once the hypotheses that still count agree to
within their own uncertainty, the rule goes on from there alone, and the search costs nothing more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import Table, TreeNode, columnwise, mahalanobis
from fadenet.models.state_space.bound import BoundStateSpace, Move, Observation, gate_level
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.parts.covariance import square_root
from fadenet.rules.gaussian import pack, unpack
from fadenet.rules.readings import Readings, WeightedReading
from fadenet.rules.update import Correction, Linearised, corrected

_COUNTS = 32, 256, 1024  # of hypotheses, in a search over one, two, or more components
_GATE = 3.0  # deviations, beyond which a reading is discounted
_FREEDOM = 4.0  # of the Student's t by which hypotheses are weighed, so that no outlier ends one
_MEMORY = 0.9  # of a log weight after a step, so that a lucky start is forgotten
_FEWEST_VALUES = 4  # for each component that is searched, before the search may end


class Hypotheses(NamedTuple):
    """A column for each."""

    means: np.ndarray
    triangles: np.ndarray  # of their covariances
    log_weights: np.ndarray
    values: np.ndarray | float = 0.0  # how many they have taken in
    ended: np.ndarray | float = 0.0  # 1 once the rule goes on alone


def _lattice(count: int, size: int) -> np.ndarray:
    """Points that fill the unit cube evenly: the multiples of an irrational vector, modulo 1."""
    ratio = max(np.roots([1, *[0] * (size - 1), -1, -1]).real)  # for one axis, the golden ratio
    return np.asarray((0.5 + np.outer(ratio ** -np.arange(1.0, size + 1), range(count))) % 1)


def _bend(reading: Observation, x: np.ndarray, p: np.ndarray, chosen: Components) -> np.ndarray:
    """The variance of what a tangent at x misses, from second differences over one deviation."""
    centre, total = reading(x), np.zeros(len(reading.y))
    for k in chosen:
        reach = p[k] * (1 / np.sqrt(p[k, k]))
        ahead, behind = (reading.difference(reading(x + s * reach), centre) for s in (1, -1))
        total = total + (ahead + behind) ** 2 / 2
    return np.diag(total)


@dataclass
class Search(TreeNode):
    """The first hypotheses, which differ in the `components` and share a covariance."""

    means: np.ndarray
    triangle: np.ndarray
    components: Components
    angles: Components

    @classmethod
    def of(cls, model: BoundStateSpace) -> "Search | None":
        """With tables for its arrays. None if there is nothing to search."""
        mean, covariance, _ = model.prior(0)
        if not (chosen := [k for k in model.searched if covariance[k, k] > 0]):
            return None
        from statistics import NormalDist

        count = _COUNTS[min(len(chosen), len(_COUNTS)) - 1]
        white = np.vectorize(NormalDist().inv_cdf)(_lattice(count, len(chosen)))
        # The columns of `axes` span what the chosen components tell of the whole state.
        axes = covariance[:, chosen] @ np.linalg.pinv(square_root(covariance[chosen][:, chosen]).T)
        apart = 1 - min(2 * count ** (-1 / len(chosen)), 0.9) ** 2  # of the prior's variance
        means = mean[:, None] + np.sqrt(apart) * axes @ white
        tables = map(Table.constant, (means, pack(covariance - apart * axes @ axes.T)))
        return cls(*tables, tuple(chosen), model.angles)  # type: ignore[call-arg, arg-type]

    def start(self) -> Hypotheses:
        count = self.means.shape[1]
        return Hypotheses(self.means, self.triangle[:, None] * np.ones(count), np.zeros(count))

    def predicted(self, bank: Hypotheses, motion: Move) -> Hypotheses:
        noise = motion.covariance()

        def move(k: int, x: np.ndarray, triangle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x, f = motion.linearised(x)
            return x, pack(f @ unpack(triangle) @ f.T + noise)

        means, triangles = columnwise(move, len(bank.log_weights), bank.means, bank.triangles)
        return bank._replace(means=means, triangles=triangles)

    def updated(self, bank: Hypotheses, readings: Readings) -> Hypotheses:
        One = tuple[np.ndarray, np.ndarray, np.ndarray]

        def take(before: One, taken: WeightedReading) -> One:
            (x, triangle, log_weight), reading = before, taken.reading
            p, (expected, h) = unpack(triangle), reading.linearised(x)
            innovation = reading.difference(reading.y, expected)
            noise = reading.covariance * (1 / taken.weight) + _bend(reading, x, p, self.components)
            square, pivots = mahalanobis(innovation, s := h @ p @ h.T + noise)
            fit = (_FREEDOM + reading.size) * np.log1p(square / _FREEDOM) + np.log(pivots).sum()
            excess = np.maximum(square / gate_level(_GATE, reading.size) - 1, 0.0)
            moved = corrected(
                Correction(0 * x, triangle), Linearised(innovation, h, noise + excess * s)
            )
            return x + moved.shift, moved.triangle, log_weight - fit / 2

        values = readings.fold(lambda count, taken: count + taken.reading.size, 0.0)
        memory = np.where(values > 0, _MEMORY, 1.0)

        def update(k: int, x: np.ndarray, triangle: np.ndarray, log_weight: np.ndarray) -> One:
            after = readings.fold(take, (x, triangle, memory * log_weight), costly=True)
            sound = np.isfinite(after[0].sum() + after[1].sum() + after[2])
            return (
                np.where(sound, after[0], x),
                np.where(sound, after[1], triangle),
                np.where(sound, after[2], log_weight - 1e3),
            )

        means, triangles, logs = columnwise(update, len(bank.log_weights), *bank[:3])
        return Hypotheses(means, triangles, logs - logs.max(), bank.values + values, bank.ended)

    def informed(
        self,
        bank: Hypotheses,
        own: tuple[np.ndarray, np.ndarray],
        heard: tuple[np.ndarray, np.ndarray],
    ) -> Hypotheses:
        """Reweighted by what the neighbours add: the density of the `heard` belief over the `own`.

        So a node whose own readings leave a mirror image learns which of the two is meant. No
        hypothesis gains: where the heard belief is the wider, the ratio grows without bound.
        """
        chosen = list(self.components)

        def reweigh(
            k: int, x: np.ndarray, triangle: np.ndarray, log_weight: np.ndarray
        ) -> np.ndarray:
            before, after = (
                mahalanobis(
                    wrap(x - mean, self.angles)[chosen],
                    (covariance + unpack(triangle))[chosen][:, chosen],
                )[0]
                for mean, covariance in (own, heard)
            )
            return log_weight - np.maximum(after - before, 0.0) / 2

        logs = columnwise(reweigh, len(bank.log_weights), *bank[:3])
        return bank._replace(log_weights=logs - logs.max())

    def summary(self, bank: Hypotheses) -> tuple[np.ndarray, np.ndarray, np.ndarray | np.bool]:
        """The mixture's mean and triangle, and whether one Gaussian can now stand for it."""
        weights = np.exp(bank.log_weights).copy()
        weights = weights * (1 / weights.sum())
        best = np.take(bank.means, np.argmax(weights), axis=1, mode="clip").copy()
        offsets = columnwise(lambda k, x: wrap(x - best, self.angles), len(weights), bank.means)
        shift, within = offsets @ weights, bank.triangles @ weights
        offsets = offsets - shift[:, None]
        between = np.einsum("ik,k,jk->ij", offsets, weights, offsets)
        chosen = list(self.components)
        agreed = (np.diagonal(between)[chosen] < np.diagonal(unpack(within))[chosen]).all()
        enough = bank.values >= _FEWEST_VALUES * len(chosen)
        return best + shift, within + pack(between), agreed & enough

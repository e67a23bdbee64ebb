"""The sampler of the state-space model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import RandomStream, Table, Variable, root, vector
from fadenet.models.bound import GenerativeModel, NodeSnapshot, Sampler, Scores
from fadenet.models.state_space.bound import BoundStateSpace, Values
from fadenet.models.state_space.sensors import wrap

_LOST_DEVIATIONS = 5


@dataclass
class GenerativeStateSpace(GenerativeModel):
    """The model as a simulation draws from it.

    The true state is drawn from the prior and moved with noise. Motion, noise and missing readings
    each have a random stream of their own, so that changing one leaves the others' draws alone.
    """

    sensing: BoundStateSpace
    lost_distance: Table | None

    @property
    def scale(self) -> float:
        return np.inf  # an error may rightly grow without bound, so only overflow counts

    @property
    def truth_power(self) -> float:
        prior = self.sensing.prior(0)
        return float(prior.mean @ prior.mean + prior.covariance.trace())

    def score_shapes(self) -> dict[str, tuple[int, ...]]:
        scalars = ("msd", "nees", "nis", "nis_dof", "log_likelihood", "discounted")
        return dict.fromkeys(scalars, ()) | dict.fromkeys(
            ("error", "square_error"), (self.sensing.size,)
        )

    def run_scores(self) -> tuple[str, ...]:
        return ("lost",)

    def sampler(self) -> Sampler:
        return _Sampler(self)


class _Sampler(Sampler):
    def __init__(self, world: GenerativeStateSpace) -> None:
        self._model, self._lost_distance = world.sensing, world.lost_distance
        self._motion, self._noise, self._missing = map(RandomStream, ("motion", "noise", "missing"))
        self._truth = Variable(kept=True)

    def truth(self, node: int = 0) -> np.ndarray:
        return self._truth.value

    def take_origin(self) -> np.ndarray:
        truth = self.truth().copy()
        self._truth.value = np.zeros(self._model.size)
        return truth

    def begin(self) -> None:
        for stream in (self._motion, self._noise, self._missing):
            stream.start()
        prior = self._model.prior(0)
        self._truth.value = prior.mean + prior.root @ self._motion.standard_normal(len(prior.mean))

    def advance(self, step: int) -> None:
        for move in self._model.motions(step):
            noise_root = move.noise_root()
            self._truth.value = move(self.truth()) + noise_root @ self._motion.standard_normal(
                noise_root.shape[1]
            )

    def sample(self, node: int, step: int) -> Values:
        model, x, sample = self._model, self.truth(), Variable()
        sure = all(
            g.sensor.part.radius is None and g.sensor.part.missing is None for g in model.groups
        )
        for sensor, site, width in model.sensors(node, step):
            noise = root(sensor.covariance(site)) @ sensor.noise.draw(self._noise, width, False)
            y = wrap(vector(sensor.measure(x, site)) + noise, sensor.angles)
            present: Any = True
            if sensor.radius is not None:
                present = np.linalg.norm(sensor.offset(x, site)) <= sensor.radius
            if sensor.missing is not None:
                present = present & (self._missing.random() >= sensor.missing)
            padded = np.concatenate([y, np.full(model.reading_width - width, np.nan)])
            sample.value = Values(padded, None if sure else present)
        return Values(*sample.value)

    def score_before(self, snapshot: NodeSnapshot, sample: Values) -> Scores:
        return self._model.innovation_scores(snapshot, sample)

    def score_after(self, snapshot: NodeSnapshot) -> Scores:
        error = wrap(self.truth() - snapshot.algorithm.estimate(snapshot.state), self._model.angles)
        return {
            "msd": (error * error).sum(),
            "nees": snapshot.algorithm.nees(snapshot.state, error),
            "discounted": snapshot.algorithm.discounted(snapshot.state),
            "error": error,
            "square_error": error * error,
        }

    def score_run(self, means: Scores) -> Scores:
        """A track is lost if its error over the tail is beyond `lost_distance`, or its own 5 σ."""
        if self._lost_distance is None:
            return {"lost": ~(means["nees"] <= _LOST_DEVIATIONS**2 * self._model.size)}
        axes = self._model.positions.values.shape[1] if self._model.positions else self._model.size
        axes -= any(group.sensor.part.height is not None for group in self._model.groups)
        return {"lost": ~(means["square_error"][:axes].sum() <= self._lost_distance[0] ** 2)}

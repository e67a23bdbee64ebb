"""The state-space model as tables, and as Bayesian rules see it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Service, Table, Variable, choose, invert, vector, when
from fadenet.models.bound import BoundModel, NodeSnapshot, Scores
from fadenet.models.state_space.clock import Clock
from fadenet.models.state_space.motions import MotionLaw, Tick
from fadenet.models.state_space.sensors import Components, Sensor, SensorGroup, Site, wrap
from fadenet.parts import Bound
from fadenet.parts.covariance import is_singular

GATE = 3.0  # standard deviations, beyond which an innovation counts as surprising
_CALM = "surprising", "calm_nis", "calm_dof"


def gate_level(gate: Any, size: Any) -> Any:
    """The squared innovation of `size` values that is about as rare as `gate` deviations of one."""
    return (gate + np.sqrt(size) - 1) ** 2


class Values(NamedTuple):
    """A node's sample, padded to the longest. NaN marks a value that is missing."""

    y: Any
    present: Any = None


class PriorMoments(NamedTuple):
    """The prior."""

    mean: Any
    covariance: Any
    root: Any


@dataclass
class Move(Service):
    """One move of the state."""

    motion: MotionLaw
    tick: Tick

    def __call__(self, x: Any) -> Any:
        return self.motion.move(x, self.tick)

    def linearised(self, x: Any) -> tuple[Any, Any]:
        return self.motion.linearised(x, self.tick)

    def covariance(self) -> Any:
        return self.motion.covariance(self.tick)

    def noise_root(self) -> Any:
        return self.motion.noise_root(self.tick)


class Observation(Service):
    """A reading with its sensor. A missing value becomes one that tells nothing of the state."""

    def __init__(self, sensor: Sensor, site: Site, y: Any, partial: bool) -> None:
        self.sensor, self.site, self.y = sensor, site, y
        self._known = ~np.isnan(y) if partial else None
        self.size = len(y) if self._known is None else self._known.sum()
        self.scale = self.masked(sensor.covariance(site), np.eye(len(y)))

    def __call__(self, x: Any) -> Any:
        return vector(self.sensor.measure(x, self.site))

    def masked(self, matrix: Any, otherwise: Any = 0.0) -> Any:
        if self._known is None:
            return matrix
        return np.where(self._known[:, None] & self._known, matrix, otherwise)

    def difference(self, a: Any, b: Any) -> Any:
        """a − b for two readings, with angles wrapped and missing values at 0."""
        difference = wrap(a - b, self.sensor.angles)
        return difference if self._known is None else np.where(self._known, difference, 0.0)

    def linearised(self, x: Any) -> tuple[Any, Any]:
        y, jacobian = self.sensor.linearised(x, self.site)
        return y, jacobian if self._known is None else np.where(self._known[:, None], jacobian, 0.0)

    @property
    def covariance(self) -> Any:
        """Of the noise, for rules that take it to be Gaussian."""
        return self.masked(self.scale * self.sensor.noise.nominal_variance(), self.scale)

    def log_likelihood(self, x: Any) -> Any:
        """Of the state x, under the noise's own law."""
        return self.noise_log_density()(self.difference(self.y, self(x)))

    def gradient(self, x: Any) -> Any:
        """Of the loss (y − h(x))ᵀ·R⁻¹·(y − h(x)) / 2."""
        expected, jacobian = self.linearised(x)
        return -(self.difference(self.y, expected) @ invert(self.covariance)[0]) @ jacobian

    def noise_log_density(self) -> Any:
        """A function from the difference to a noiseless reading to its log density."""
        inverse, pivots = invert(self.scale)
        constant = np.log(pivots).sum() / 2
        return lambda r: self.sensor.noise.log_density(r @ inverse @ r, self.size) - constant


@dataclass
class BoundStateSpace(BoundModel):
    mean: Table
    covariance: Table
    root: Table
    angles: Components
    motion: Bound[MotionLaw]
    clock: Clock
    groups: tuple[SensorGroup, ...]
    places: Table  # each node's group, and its row there
    positions: Table | None
    partial: bool

    @property
    def width(self) -> int:
        return max(group.width for group in self.groups)

    @property
    def linear(self) -> bool:
        return self.motion.part.linear and all(group.sensor.part.linear for group in self.groups)

    @property
    def curved_components(self) -> int:
        """How many of the state's leading components the nonlinear sensors may depend on."""
        sensors = [group.sensor.part for group in self.groups if not group.sensor.part.linear]
        axes = self.positions.values.shape[1] if self.positions else 0
        counts = (
            axes - (s.height is not None) if s.needs_positions and s.is_built_in() else self.size
            for s in sensors
        )
        return max(counts, default=0)

    @property
    def noiseless(self) -> bool:
        """Whether some reading has a direction with no noise."""
        return any(is_singular(x.sensor.table("noise_covariance").stored) for x in self.groups)

    @property
    def branching(self) -> bool:
        return len(self.groups) > 1

    def width_at(self, node: int) -> int:
        return int(self.sample_numbers(node))

    def from_row(self, values: Any, regressors: Any) -> Values:
        known = np.isfinite(values)
        present = known.any()
        return Values(np.where(present, np.where(known, values, np.nan), 0.0), present)

    def as_row(self, sample: Values) -> tuple[Any, Any]:
        return sample.y, None

    def packed(self, sample: Values) -> Any:
        """A flag for each value stands in for NaN."""
        known = np.isfinite(sample.y) & sample.present
        return np.where(known, sample.y, 0.0), known

    def unpacked(self, arrays: Any) -> Values:
        y, known = arrays
        return Values(np.where(known | ~known.any(), y, np.nan), known.any())

    def open_ended(self) -> "BoundStateSpace":
        return replace(self, clock=Clock.of_one_step(), partial=self.width > 1)

    def sample_numbers(self, node: Any) -> Any:
        which = self.places[node][0] if self.branching else 0
        return sum((which == k) * group.width for k, group in enumerate(self.groups))

    def prior(self, node: Any) -> PriorMoments:
        return PriorMoments(self.mean[0], self.covariance[0], self.root[0])

    def move(self, tick: Tick) -> Move:
        return Move(self.motion.at(tick.step), tick)

    def transition(self, tick: Tick) -> np.ndarray:
        """The matrix of a linear motion's move."""
        return np.column_stack([self.move(tick)(axis) for axis in np.eye(self.size)])

    def motions(self, step: Any) -> Iterator[Move]:
        for tick in self.clock.ticks(step):
            yield self.move(tick)

    def sensors(self, node: Any, step: Any) -> Iterator[tuple[Sensor, Site, int]]:
        """Yields once: the node's sensor, its site, and how many values it gives."""
        position = self.positions[node] if self.positions else None
        site = Site(node, position, self.clock.reached[step + 1], self.clock.times[step])
        which, row = self.places[node] if self.branching else (0, node)
        for k, group in enumerate(self.groups):
            for _ in when(which == k):
                yield group.sensor.at(row), site, group.width

    def readings(self, node: Any, sample: Values, step: Any) -> Iterator[Observation]:
        for sensor, site, width in self.sensors(node, step):
            yield Observation(sensor, site, sample.y[:width], self.partial)

    @property
    def replay_score_names(self) -> tuple[str, ...]:
        return "square_innovation", "nis", "nis_dof", "log_likelihood", *_CALM

    def replay_scores(self, snapshot: NodeSnapshot, sample: Values) -> Scores:
        """With the sums over those readings alone that are within `GATE` deviations."""
        scores, square = self.innovation_scores(snapshot, sample), Variable(0.0)
        for reading in self.readings(snapshot.node, sample, snapshot.step):
            error = reading.difference(
                reading.y, reading(snapshot.algorithm.prediction(snapshot.state))
            )
            square.value = error @ error
        nis, size = scores["nis"], scores["nis_dof"]
        calm = nis <= gate_level(GATE, size)
        counted = (np.where(calm, x, y) for x, y in ((0.0, 1.0), (nis, 0.0), (size, 0.0)))
        return scores | {
            "square_innovation": square.value,
            **dict(zip(_CALM, counted, strict=True)),
        }

    def innovation_scores(self, snapshot: NodeSnapshot, sample: Values) -> Scores:
        nothing = {"nis": 0.0, "nis_dof": 0.0, "log_likelihood": 0.0}
        scores = Variable(nothing)
        for reading in self.readings(snapshot.node, sample, snapshot.step):
            nis, log_likelihood = snapshot.algorithm.innovation(snapshot.state, reading)
            found = {"nis": nis, "nis_dof": reading.size, "log_likelihood": log_likelihood}
            scores.value = choose(sample.present is None or sample.present, found, nothing)
        return dict(scores.value)

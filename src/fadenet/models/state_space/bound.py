"""The state-space model as tables, and as Bayesian rules see it."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from fadenet.engine import Service, Table, Variable, choose, invert, vector, when
from fadenet.models.bound import BoundModel, NodeSnapshot, Scores
from fadenet.models.state_space.augmented import Calibrating, adjusted
from fadenet.models.state_space.clock import Clock
from fadenet.models.state_space.motions import MotionLaw, Tick
from fadenet.models.state_space.sensors import Components, Sensor, SensorGroup, Site, wrap
from fadenet.models.state_space.unknowns import POSITION, Place
from fadenet.parts import Bound
from fadenet.parts.covariance import is_singular

GATE = 3.0  # standard deviations, beyond which an innovation counts as surprising
_CALM = "surprising", "calm_nis", "calm_dof"


def gate_level(gate: float, size: float) -> float:
    """The squared innovation of `size` values that is about as rare as `gate` σ of one value.

    The root of a χ² variable lies near √size, with a spread that hardly depends on the size.
    """
    return (gate + np.sqrt(size) - 1) ** 2


class Values(NamedTuple):
    """A node's sample, padded to the longest. NaN marks a value that is missing."""

    y: np.ndarray
    present: np.bool | None = None
    settings: np.ndarray | None = None  # of its sensor, where each reading brings its own


Packed = tuple[np.ndarray, np.ndarray, np.ndarray | None]


class PriorMoments(NamedTuple):
    """The state's Gaussian law before the first reading. `root`·`root`ᵀ is the covariance."""

    mean: np.ndarray
    covariance: np.ndarray
    root: np.ndarray


@dataclass
class Move(Service):
    """One move of the state, x' = f(x) + w, as a rule's `predict` is given it.

    Calling it gives f(x). `linearised` gives that and its Jacobian. `covariance` is that of w, and
    `noise_root` a matrix G with G·Gᵀ equal to it, from which w can be drawn.
    """

    motion: MotionLaw
    tick: Tick

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.motion.move(x, self.tick)

    def linearised(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.motion.linearised(x, self.tick)

    def covariance(self) -> np.ndarray:
        return self.motion.covariance(self.tick)

    def noise_root(self) -> np.ndarray:
        return self.motion.noise_root(self.tick)


class Observation(Service):
    """One reading, y = h(x) + v, as a rule's `adapt` is given it. Calling it gives h(x).

    A compiled array cannot change its length. So a value that is missing stays in the vector as
    one that tells nothing: with a residual of 0, a Jacobian row of 0, and a noise of variance 1
    that is independent of the rest. `size` counts the other values. `scale` is the noise's stated
    covariance, of which its law makes the true one.
    """

    def __init__(self, sensor: Sensor, site: Site, y: np.ndarray, partial: bool) -> None:
        self.sensor, self.site, self.y = sensor, site, y
        self._known = ~np.isnan(y) if partial else None
        self.size = len(y) if self._known is None else self._known.sum()
        self.scale = self.masked(sensor.covariance(site), np.eye(len(y)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return vector(self.sensor.measure(x, self.site))

    def masked(self, matrix: np.ndarray, otherwise: np.ndarray | float = 0.0) -> np.ndarray:
        """The matrix, with `otherwise` in the rows and columns of the missing values."""
        if self._known is None:
            return matrix
        return np.where(self._known[:, None] & self._known, matrix, otherwise)

    def difference(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """a − b for two readings, with angles wrapped and missing values at 0."""
        difference = wrap(a - b, self.sensor.angles)
        return difference if self._known is None else np.where(self._known, difference, 0.0)

    def linearised(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, jacobian = self.sensor.linearised(x, self.site)
        return y, jacobian if self._known is None else np.where(self._known[:, None], jacobian, 0.0)

    @property
    def covariance(self) -> np.ndarray:
        """Of the noise, for rules that take it to be Gaussian."""
        return self.masked(self.scale * self.sensor.noise.nominal_variance(), self.scale)

    def log_likelihood(self, x: np.ndarray) -> float:
        """Of the state x, under the noise's own law."""
        return self.noise_log_density()(self.difference(self.y, self(x)))

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """Of the loss (y − h(x))ᵀ·R⁻¹·(y − h(x)) / 2."""
        expected, jacobian = self.linearised(x)
        return -(self.difference(self.y, expected) @ invert(self.covariance)[0]) @ jacobian

    def noise_log_density(self) -> Callable[[np.ndarray], float]:
        """A function from the difference to a noiseless reading to its log density."""
        inverse, pivots = invert(self.scale)
        constant = np.log(pivots).sum() / 2
        return lambda r: self.sensor.noise.log_density(r @ inverse @ r, self.size) - constant


def _with_columns(
    sensor: Sensor, site: Site, width: int, columns: dict[str, np.ndarray]
) -> tuple[Sensor, Site]:
    """With the settings that came with a reading of `width` values."""
    values = {}
    for name, numbers in columns.items():
        given = site.position if name == POSITION else getattr(sensor, name, None)
        if name == "noise_variance":
            values["noise_covariance"] = (np.eye(width) * numbers[:width])[None]
        elif given is not None:
            values[name] = numbers.reshape(np.shape(given)) if np.ndim(given) else numbers[0]
    return adjusted(sensor, site, values)


@dataclass
class BoundStateSpace(BoundModel):
    """A state-space model on given nodes and times, with each of its numbers in a table.

    `mean`, `covariance` and `root` are the prior's. Nodes whose sensors differ only in their
    numbers form one of the `groups`, for which the code is compiled once. If readings are
    `partial`, some may lack a part of their values.
    """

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
    own_size: int  # the components before those of the unknown settings
    unknown: tuple[Place, ...]  # the sensor's settings that are components
    columns: tuple[tuple[str, int], ...]  # the settings that come with each reading, and sizes
    input_count: int
    searched: Components  # where the start is unknown, the position and the heading

    @property
    def reading_width(self) -> int:
        return max(group.width for group in self.groups)

    @property
    def width(self) -> int:
        """A row of a log has the values of the longest reading, and then the settings."""
        return self.reading_width + sum(size for _, size in self.columns)

    @property
    def linear(self) -> bool:
        sensors = all(group.sensor.part.linear for group in self.groups) and not self.unknown
        return self.motion.part.linear and sensors

    @property
    def curved_components(self) -> int:
        """How many of the state's leading components the nonlinear sensors may depend on."""
        sensors = [group.sensor.part for group in self.groups if not group.sensor.part.linear]
        if self.unknown or any(sensor.uses_heading for sensor in sensors):
            return self.size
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
        return int(self.sample_numbers(node)) - (self.width - self.reading_width)

    def from_row(self, values: np.ndarray, regressors: np.ndarray | None) -> Values:
        """A reading that lacks one of its settings is missing."""
        known, settings = np.isfinite(values), None
        if self.columns:
            values, settings = values[: self.reading_width], values[self.reading_width :]
            usable = np.isfinite(settings).all()
            if (variances := self._named(settings).get("noise_variance")) is not None:
                usable = usable & (variances > 0).all()
            known, settings = np.isfinite(values) & usable, np.where(usable, settings, 1.0)
        present = known.any()
        return Values(np.where(present, np.where(known, values, np.nan), 0.0), present, settings)

    def _named(self, settings: np.ndarray) -> dict[str, np.ndarray]:
        ends = itertools.accumulate(size for _, size in self.columns)
        return {
            name: settings[end - size : end]
            for (name, size), end in zip(self.columns, ends, strict=True)
        }

    def as_row(self, sample: Values) -> tuple[np.ndarray, None]:
        return sample.y, None

    def with_row(self, sample: Values, values: np.ndarray, regressors: np.ndarray | None) -> Values:
        return sample._replace(y=np.where(np.isnan(sample.y), sample.y, values))

    def packed(self, sample: Values) -> Packed:
        """A flag for each value stands in for NaN."""
        known = np.isfinite(sample.y) & sample.present
        return np.where(known, sample.y, 0.0), known, sample.settings

    def unpacked(self, arrays: Packed) -> Values:
        y, known, settings = arrays
        return Values(np.where(known | ~known.any(), y, np.nan), known.any(), settings)

    def open_ended(self) -> "BoundStateSpace":
        return replace(self, clock=self.clock.of_one_step(), partial=self.reading_width > 1)

    def sample_numbers(self, node: int) -> int:
        which = self.places[node][0] if self.branching else 0
        values = sum((which == k) * group.width for k, group in enumerate(self.groups))
        return values + (self.width - self.reading_width)

    def prior(self, node: int) -> PriorMoments:
        return PriorMoments(self.mean[0], self.covariance[0], self.root[0])

    def move(self, tick: Tick) -> Move:
        if self.input_count and tick.inputs is None:
            tick = tick._replace(inputs=np.zeros(self.input_count))
        return Move(self.motion.at(tick.step), tick)

    def transition(self, tick: Tick) -> np.ndarray:
        """The matrix of a linear motion's move."""
        move = self.move(tick)
        return np.column_stack([move(axis) - move(0 * axis) for axis in np.eye(self.size)])

    def motions(self, step: int) -> Iterator[Move]:
        for tick in self.clock.ticks(step):
            yield self.move(tick)

    def sensors(
        self, node: int, step: int, settings: np.ndarray | None = None
    ) -> Iterator[tuple[Sensor, Site, int]]:
        """Yields once: the node's sensor, its site, and how many values it gives."""
        position = self.positions[node] if self.positions else None
        place = Site(node, position, self.clock.reached[step + 1], self.clock.times[step])
        which, row = self.places[node] if self.branching else (0, node)
        for k, group in enumerate(self.groups):
            for _ in when(which == k):
                sensor, site = group.sensor.at(row), place
                if settings is not None:
                    sensor, site = _with_columns(sensor, site, group.width, self._named(settings))
                if self.size > self.own_size:
                    sensor = cast(Sensor, Calibrating(sensor, self.own_size, self.unknown))
                yield sensor, site, group.width

    def readings(self, node: int, sample: Values, step: int) -> Iterator[Observation]:
        for sensor, site, width in self.sensors(node, step, sample.settings):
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
        """How well a node foresaw its reading, or zeros if it has none.

        With the innovation v and its predicted covariance S, `nis` is vᵀ·S⁻¹·v. If the model is
        right, its mean is `nis_dof`, the number of values.
        """
        nothing = {"nis": 0.0, "nis_dof": 0.0, "log_likelihood": 0.0}
        scores = Variable(nothing)
        for reading in self.readings(snapshot.node, sample, snapshot.step):
            nis, log_likelihood = snapshot.algorithm.innovation(snapshot.state, reading)
            found = {"nis": nis, "nis_dof": reading.size, "log_likelihood": log_likelihood}
            scores.value = choose(sample.present is None or sample.present, found, nothing)
        return dict(scores.value)

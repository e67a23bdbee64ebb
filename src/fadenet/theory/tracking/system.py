"""A linear model as plain matrices, for each step of its period."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import as_arrays, leaves
from fadenet.errors import NoTheory
from fadenet.models import Tracking
from fadenet.models.motions import Cycle, Tick
from fadenet.models.tracking import Group, Move
from fadenet.theory.tracking.algebra import sandwich, symmetric

MOST_NUMBERS = 1 << 24  # in the matrices of all nodes over a period
MOST_STEPS = 200_000  # that are worked out one by one


@dataclass(frozen=True)
class System:
    """Move i leads from step i to the next. `information` is Hᵀ·R⁻¹·H by step and node."""

    prior: np.ndarray  # the covariance just before the first readings
    transitions: np.ndarray
    noises: np.ndarray
    information: np.ndarray

    @property
    def period(self) -> int:
        return len(self.transitions)

    @property
    def size(self) -> int:
        return len(self.prior)

    @functools.cached_property
    def journeys(self) -> np.ndarray:
        """The transition from the start of a period to each of its steps, and to its end."""
        journeys = [np.eye(self.size)]
        for transition in self.transitions:
            journeys.append(transition @ journeys[-1])
        return np.array(journeys)

    @functools.cached_property
    def period_noise(self) -> np.ndarray:
        total = np.zeros_like(self.prior)
        for transition, noise in zip(self.transitions, self.noises, strict=True):
            total = sandwich(transition, total) + noise
        return total

    def period_information(self, information: np.ndarray) -> np.ndarray:
        """What the readings of a whole period tell of the state at its start."""
        return sandwich(self.journeys[:-1, None].mT, information).sum(axis=0)


def at_nodes(sensing: Tracking, of_group: Any) -> np.ndarray:
    """A value for each node, from a function that gives a group one row, or one a member."""
    which, rows = sensing.places.values.T
    values = [np.atleast_1d(of_group(group)) for group in sensing.groups]
    result = np.empty((len(rows), *values[0].shape[1:]))
    for k, value in enumerate(values):
        result[which == k] = value[rows[which == k] % len(value)]
    return result


def arrival_rates(sensing: Tracking) -> np.ndarray:
    return 1 - at_nodes(
        sensing, lambda group: 0.0 if group.sensor.missing is None else group.sensor.missing.stored
    )


def step_length(sensing: Tracking, otherwise: float | None) -> float:
    times = sensing.clock.times.values
    return float(times[1] - times[0]) if len(times) > 1 else otherwise or 1.0


def require_linear(sensing: Tracking) -> None:
    sensors = [group.sensor for group in sensing.groups]
    if not sensing.linear:
        raise NoTheory("the model is not linear")
    if not all(part.is_built_in() for part in (sensing.motion, *sensors)):
        raise NoTheory("a motion or sensor of your own may change with time in any way")
    if any(sensor.radius is not None for sensor in sensors):
        raise NoTheory("with a sensing radius, who has a reading depends on the state")


def _period(sensing: Tracking) -> int:
    lengths = [value.length for _, value in sensing.motion if isinstance(value, Cycle)]
    for group in sensing.groups:
        sensor: Any = group.sensor
        lengths += [t.values.shape[1] for t in leaves((sensor.matrix, sensor.noise_covariance))]
    return math.lcm(*lengths)


def _matrices(move: Move, size: int) -> tuple[np.ndarray, np.ndarray]:
    return move.linearised(np.zeros(size))[1], move.covariance()


def linear_system(sensing: Tracking, elapsed: float) -> System:
    """The model, if it is linear, with so much time between steps."""
    require_linear(sensing)
    period, size, first = _period(sensing), sensing.size, int(sensing.clock.reached[1])
    if (numbers := period * len(sensing.places.values) * size**2) > MOST_NUMBERS:
        raise NoTheory(
            f"the model's matrices hold {numbers:,} numbers; the limit is {MOST_NUMBERS:,}"
        )
    if max(first, period) > MOST_STEPS:
        raise NoTheory(
            f"the period, or the way from the prior's time, is over {MOST_STEPS:,} steps"
        )
    prior, steps = sensing.prior().covariance, first + np.arange(period)
    for move in sensing.motions(0):
        transition, noise = _matrices(move, size)
        prior = sandwich(transition, prior) + noise
    moves = [_matrices(Move(sensing.motion, Tick(step, 0.0, elapsed)), size) for step in steps]

    def information(group: Group) -> np.ndarray:
        sensor = as_arrays(group.sensor)
        h, r = (x[:, steps % x.shape[1]] for x in (sensor.matrix, sensor.noise_covariance))
        return symmetric(h.mT @ np.linalg.solve(r, h))

    transitions, noises = map(np.array, zip(*moves, strict=True))
    system = System(prior, transitions, noises, at_nodes(sensing, information).swapaxes(0, 1))
    if not np.isfinite([prior, system.journeys[-1], system.period_noise]).all():
        raise NoTheory("the state overflows before the first step, or within one period")
    return system

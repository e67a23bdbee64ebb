"""A linear model as plain matrices, for each step of its period."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import Cycle, leaves
from fadenet.errors import NoTheory
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.bound import Move, SensorGroup
from fadenet.models.state_space.motions import Tick
from fadenet.theory.tracking.algebra import diagonal, factors, rank, sandwich, symmetric
from fadenet.theory.tracking.units import natural_units, reciprocal

MOST_NUMBERS = 1 << 24  # in the matrices of all nodes over a period
MOST_STEPS = 200_000  # that are worked out one by one
_OVERFLOW = "the state overflows before the first step, or within one period"


@dataclass(frozen=True)
class LinearSystem:
    """A model whose state is divided by `units`. Move i leads from step i to the next."""

    units: np.ndarray
    start: np.ndarray  # the columns of a root of the covariance just before the first readings
    transitions: np.ndarray
    noises: np.ndarray
    information: np.ndarray  # Hᵀ·R⁻¹·H by step and node
    directions: np.ndarray  # the same if all readings were equally precise

    @property
    def period(self) -> int:
        return len(self.transitions)

    @property
    def size(self) -> int:
        return len(self.units)

    @functools.cached_property
    def products(self) -> np.ndarray:
        """The transition from the start of a period to each of its steps, and to its end."""
        products = [np.eye(self.size)]
        for transition in self.transitions:
            products.append(transition @ products[-1])
        return np.array(products)

    @functools.cached_property
    def period_noise(self) -> np.ndarray:
        total = np.zeros_like(self.noises[0])
        for transition, noise in zip(self.transitions, self.noises, strict=True):
            total = sandwich(transition, total) + noise
        return total

    def msd(self, covariances: np.ndarray) -> np.ndarray:
        """Their traces, in the user's units."""
        return np.asarray(diagonal(covariances) @ self.units**2)

    def require_resolved(self, gathered: Callable[[np.ndarray], np.ndarray]) -> None:
        """That in these sums over the nodes, no reading is rounded away beside a finer one."""
        if (rank(gathered(self.information)) < rank(gathered(self.directions))).any():
            raise NoTheory(
                "one reading is over a million times as precise as another, "
                "which double precision cannot hold together"
            )


def at_nodes(
    model: BoundStateSpace, of_group: Callable[[SensorGroup], np.ndarray | float]
) -> np.ndarray:
    """A value for each node, from a function that gives a group one row, or one a member."""
    which, rows = model.places.values.T
    values = [np.atleast_1d(of_group(group)) for group in model.groups]
    result = np.empty((len(rows), *values[0].shape[1:]))
    for k, value in enumerate(values):
        result[which == k] = value[rows[which == k] % len(value)]
    return result


def arrival_rates(model: BoundStateSpace) -> np.ndarray:
    return 1 - at_nodes(
        model,
        lambda group: (
            0.0 if group.sensor.part.missing is None else group.sensor.part.missing.stored
        ),
    )


def step_length(model: BoundStateSpace, otherwise: float | None) -> float:
    times = model.clock.times.values
    return float(times[1] - times[0]) if len(times) > 1 else otherwise or 1.0


def require_linear(model: BoundStateSpace) -> None:
    sensors = [group.sensor.part for group in model.groups]
    if not model.linear:
        raise NoTheory("the model is not linear")
    if not all(part.is_built_in() for part in (model.motion.part, *sensors)):
        raise NoTheory("a motion or sensor of your own may change with time in any way")
    if any(sensor.radius is not None for sensor in sensors):
        raise NoTheory("with a sensing radius, who has a reading depends on the state")


def _cycles(motion: object) -> int:
    return math.lcm(*(len(table.values) for table in leaves(motion) if isinstance(table, Cycle)))


def _period(model: BoundStateSpace) -> int:
    lengths = [_cycles(model.motion)]
    for group in model.groups:
        lengths += [group.sensor.table(x).values.shape[1] for x in ("matrix", "noise_covariance")]
    return math.lcm(*lengths)


def _matrices(move: Move, size: int) -> tuple[np.ndarray, np.ndarray]:
    return move.linearised(np.zeros(size))[1], move.covariance()


class LinearMoves(NamedTuple):
    """As in `LinearSystem`, but in the user's units. `mean` is that at the first readings."""

    mean: np.ndarray
    start: np.ndarray
    transitions: np.ndarray
    noises: np.ndarray

    @property
    def grows(self) -> bool:
        """Whether some mode does exponentially. Rounding spreads a repeated eigenvalue 1."""
        whole = functools.reduce(np.matmul, self.transitions[::-1])
        return not (np.isfinite(whole).all() and abs(np.linalg.eigvals(whole)).max() < 1 + 1e-4)


def linear_moves(model: BoundStateSpace, elapsed: float, period: int | None = None) -> LinearMoves:
    """For so many steps. By default, for one period of the motion."""
    if not (model.motion.part.linear and model.motion.part.is_built_in()):
        raise NoTheory("the motion is not one of the built-in linear ones")
    size, first, period = model.size, int(model.clock.reached[1]), period or _cycles(model.motion)
    if max(first, period) > MOST_STEPS:
        raise NoTheory(
            f"the period, or the way from the prior's time, is over {MOST_STEPS:,} steps"
        )
    # The prior stays a root, since a wide one would round away what the moves add to it.
    mean, added = model.prior(0).mean, np.zeros((size, size))
    start = factors(model.prior(0).covariance)[0]
    for move in model.motions(0):
        transition, noise = _matrices(move, size)
        mean, start = transition @ mean, transition @ start
        added = sandwich(transition, added) + noise
    ticks = (Tick(step, 0.0, elapsed) for step in range(first, first + period))
    moves = [_matrices(model.move(tick), size) for tick in ticks]
    transitions, noises = map(np.array, zip(*moves, strict=True))
    if not all(np.isfinite(x).all() for x in (start @ start.T, added, transitions, noises)):
        raise NoTheory(_OVERFLOW)
    return LinearMoves(mean, np.hstack([start, factors(added)[0]]), transitions, noises)


def linear_system(model: BoundStateSpace, elapsed: float) -> LinearSystem:
    """The model, if it is linear, with so much time between steps."""
    require_linear(model)
    period = _period(model)
    if (numbers := period * len(model.places.values) * model.size**2) > MOST_NUMBERS:
        raise NoTheory(
            f"the model's matrices hold {numbers:,} numbers; the limit is {MOST_NUMBERS:,}"
        )
    _, start, transitions, noises = linear_moves(model, elapsed, period)
    steps = int(model.clock.reached[1]) + np.arange(period)

    def by_step(cycle: np.ndarray) -> np.ndarray:
        return cycle[:, steps % cycle.shape[1]]

    def information_of(group: SensorGroup) -> np.ndarray:
        matrix, noise = (group.sensor.table(x).stored for x in ("matrix", "noise_covariance"))
        jacobian = by_step(matrix).mT @ by_step(factors(noise)[1])
        return symmetric(jacobian @ jacobian.mT)

    def directions_of(group: SensorGroup) -> np.ndarray:
        rows = by_step(group.sensor.table("matrix").stored) * units
        rows = rows * reciprocal(abs(rows).max(axis=-1, keepdims=True))
        return symmetric(rows.mT @ rows)

    information = at_nodes(model, information_of).swapaxes(0, 1)
    sensitivity, excitation = (
        diagonal(x).max(axis=0).clip(0) ** 0.5 for x in (information.sum(1), noises)
    )
    units = natural_units(transitions, sensitivity, excitation, abs(start).max(axis=1))
    squares = np.outer(units, units)
    system = LinearSystem(
        units,
        start / units[:, None],
        transitions * units / units[:, None],
        noises / squares,
        information * squares,
        at_nodes(model, directions_of).swapaxes(0, 1),
    )
    if not np.isfinite([system.products[-1], system.period_noise]).all():
        raise NoTheory(_OVERFLOW)
    return system

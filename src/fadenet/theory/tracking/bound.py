"""The posterior Cramér–Rao bound of all the network's readings.

No estimator's error covariance is under J⁻¹, where J follows a Kalman filter's recursion with each
term replaced by its mean over the true trajectories. For a linear model that is the Kalman filter
itself. For any other, the means come from a compiled program that draws trajectories.
"""

from dataclasses import dataclass

import numpy as np

from fadenet.engine import (
    Accumulator,
    Launch,
    Process,
    Program,
    Table,
    Variable,
    execute,
    invert,
    loop,
)
from fadenet.errors import NoTheory
from fadenet.models import GenerativeStateSpace
from fadenet.models.state_space.bound import Move
from fadenet.results import Quantities, Quantity, single
from fadenet.scenario import Simulation
from fadenet.theory.tracking.algebra import factors, sandwich
from fadenet.theory.tracking.curves import continued, until_repeating
from fadenet.theory.tracking.information import fisher_factors, sensed
from fadenet.theory.tracking.moments import Filters, variances
from fadenet.theory.tracking.roots import narrowed, updated
from fadenet.theory.tracking.system import MOST_NUMBERS, MOST_STEPS, LinearSystem, arrival_rates

FEWEST_TRAJECTORIES, MOST_TRAJECTORIES = 16, 1024
_MOST_READINGS = 100_000_000  # over all trajectories, unless that leaves too few of them
_SEED = 0x5EED
_FLOOR = 1e-8  # of process noise, relative, where a singular one has to be inverted


@dataclass
class _Expectations(Program):
    """Sums over trajectories. A move's Jacobian F is taken as F₀ + Δ, to keep constants exact."""

    world: GenerativeStateSpace
    nodes: Table  # how many
    weights: Table  # of each node's Hᵀ·R⁻¹·H
    readings: Accumulator  # by step, the information
    moves: Accumulator  # by move: F, Q, and for nonlinear motion Q⁻¹, Δ and Δᵀ·Q⁻¹·Δ

    def process(self) -> Process:
        return _Trajectory(self)


class _Trajectory(Process):
    def __init__(self, program: _Expectations) -> None:
        self._program, self._model = program, program.world.sensing
        self._sampler = program.world.sampler()

    def begin(self) -> None:
        self._sampler.begin()

    def _add_move(self, move: Move) -> None:
        (_, jacobian), noise = move.linearised(self._sampler.truth(0)), move.covariance()
        terms = [jacobian, noise]
        if not self._model.motion.part.linear:
            prior, eye = self._model.prior(0), np.eye(self._model.size)
            _, usual = move.linearised(prior.mean)
            usual, sizes = np.where(np.isfinite(usual), usual, 0.0), eye
            moved = usual @ (prior.covariance + noise) @ usual.T
            for better in (moved, prior.covariance, noise):
                sizes = np.where(better > 0, better, sizes)
            inverse, _ = invert(noise + _FLOOR * eye * sizes)
            shift = jacobian - usual
            terms += [inverse, shift, shift.T @ (inverse @ shift)]
        self._program.moves.add(move.tick.step, *terms)

    def step(self, i: int) -> None:
        program, model = self._program, self._model
        for move in model.motions(i):
            self._add_move(move)
        self._sampler.advance(i)
        x, total = self._sampler.truth(0), Variable(np.zeros((model.size, model.size)))
        for node in loop(0, program.nodes[0]):
            for information in sensed(model, node, i, x):
                total.value = total.value + program.weights[node] * information
        program.readings.add(i, total.value)


def _expected(world: GenerativeStateSpace, weights: np.ndarray, steps: int) -> list[np.ndarray]:
    model = world.sensing
    size = model.size
    moves = int(model.clock.reached[steps])
    linear = model.motion.part.linear
    if max(steps, moves) > (most := min(MOST_STEPS, MOST_NUMBERS // (5 * size**2))):
        raise NoTheory(f"the limit for a model of this size is {most:,} steps")
    if not linear and model.clock.reached[1] > 1:
        raise NoTheory("nonlinear motion takes several steps from the prior's time to the first")
    terms = 2 if linear else 5
    program = _Expectations(
        world,
        Table([len(weights)]),
        Table(weights),
        Accumulator(steps, size**2),
        Accumulator(max(moves, 1), terms * size**2),
    )
    runs = _MOST_READINGS // (steps * len(weights))
    runs = min(max(runs, FEWEST_TRAJECTORIES), MOST_TRAJECTORIES)
    sums = execute(program, Launch(runs, steps, _SEED))
    by_move = sums[program.moves].reshape(-1, terms, size, size).swapaxes(0, 1)
    return [sums[program.readings].reshape(-1, size, size) / runs, *(by_move / runs)]


def _roots(matrices: np.ndarray) -> np.ndarray:
    """NaN for those that have overflowed."""
    finite = np.isfinite(matrices).all(axis=(1, 2), keepdims=True)
    return np.where(finite, factors(np.where(finite, matrices, 0))[0], np.nan)


def _sampled(world: GenerativeStateSpace, weights: np.ndarray, steps: int) -> np.ndarray:
    """The recursion of the information matrix, on a root of its inverse."""
    readings, transitions, noises, *spread = _expected(world, weights, steps)
    variations = None
    if spread:  # the variation of the Jacobian informs about the state before the move
        inverses, shifts, squares = spread
        variations = _roots(squares - sandwich(shifts.mT, inverses))
    root, _ = factors(world.sensing.prior(0).covariance)
    reached, noises = world.sensing.clock.reached.values, _roots(noises)
    rows = np.full((steps, len(root)), np.nan)
    for step, jacobian in enumerate(_roots(readings)):
        for move in range(reached[step], reached[step + 1]):
            if variations is not None:
                root = updated(root, variations[move])
            elif move > reached[step]:
                root, _ = narrowed(root)
            root = np.hstack([transitions[move] @ root, noises[move]])
        root = updated(root, jacobian)
        if not abs(root).max() < 1e150:
            break
        rows[step] = np.square(root).sum(axis=1)
    return rows


def _linear(system: LinearSystem, weights: np.ndarray, steps: int) -> np.ndarray:
    system.require_resolved(lambda matrices: matrices[:, weights > 0].sum(axis=1))
    information = np.einsum("k,skij->sij", weights, system.information)
    filters = Filters(system, information[:, None])
    rows = [variances(filters, state)[0] for state in until_repeating(filters, steps)]
    return continued(rows, system.period, np.arange(steps))


def bound(
    world: GenerativeStateSpace, system: LinearSystem | None, settings: Simulation
) -> Quantities:
    weights = arrival_rates(world.sensing) * fisher_factors(world.sensing)
    steps = settings.iterations
    rows = _linear(system, weights, steps) if system else _sampled(world, weights, steps)
    tail = rows[-settings.tail_length :].mean(axis=0).clip(0)
    return {
        "bound": single(float(tail.sum())),
        "bound_rmse": Quantity(("component",), np.sqrt(tail)),
        "bound_curve": Quantity(("iteration",), rows.sum(axis=1)),
    }

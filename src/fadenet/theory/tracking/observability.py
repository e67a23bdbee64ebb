"""Whether the readings determine the state."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fadenet.engine import Accumulator, Launch, Process, Program, Table, Variable, execute, loop
from fadenet.models import DataOutline, GenerativeStateSpace
from fadenet.models.state_space.clock import Clock
from fadenet.theory.tracking.algebra import diagonal
from fadenet.theory.tracking.information import sensed
from fadenet.theory.tracking.moments import distinct
from fadenet.theory.tracking.subspaces import Modes, complement, dimension, range_of, span
from fadenet.theory.tracking.system import MOST_STEPS, LinearSystem
from fadenet.theory.tracking.units import natural_units

STRETCHES = 15
_SHORTEST_STRETCH, _MOST_NAMED = 16, 6


class Observability(NamedTuple):
    """What the readings determine.

    All of them together may determine the state, or at least all of it that does not fade by
    itself, and so may each node's own. `note` names what is not seen.
    """

    observable: bool
    detectable: bool
    locally_observable: np.ndarray
    note: str


def _direction(vector: np.ndarray) -> str:
    if np.count_nonzero(vector := vector / np.linalg.norm(vector)) == 1:
        return f"x{np.argmax(vector)}"
    terms = [f"{'−' if x < 0 else '+'} {abs(x):.3g}·x{k}" for k, x in enumerate(vector) if x]
    return "the direction " + " ".join(terms).removeprefix("+ ")


def _note(unseen: np.ndarray, units: np.ndarray, detectable: bool, where: str = "") -> str:
    """Names a basis of the unobservable subspace, as near to the axes as it can be."""
    names = []
    for _ in range(count := int(dimension(unseen))):
        column = unseen[:, np.argmax(diagonal(unseen).round(9))]
        column = column / np.linalg.norm(column)
        names.append(_direction(column * units * (abs(column) > 1e-6)))
        unseen = unseen - np.outer(column, column)
    listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (count > _MOST_NAMED)
    fate = "fades by itself" if detectable else "does not fade"
    return f"the network cannot observe {listed}{where}; an error there {fate}"


def linear_observability(system: LinearSystem, modes: Modes, working: np.ndarray) -> Observability:
    information = system.directions * working[:, None, None]
    (unseen,) = modes.unseen(information.sum(axis=1, keepdims=True))
    observable, detectable = not dimension(unseen), not dimension(modes.lasting(unseen))
    first, which = distinct(information)
    local = dimension(modes.unseen(information[:, first]))[which] == 0
    note = "" if observable else _note(unseen, system.units, detectable)
    return Observability(observable, detectable, local, note)


@dataclass
class _Stretch(Program):
    """Each node's observability Gramian over a stretch that follows a sampled trajectory.

    The stretch has no noise, which would make any symmetry of the model look observable.
    """

    world: GenerativeStateSpace
    nodes: Table  # how many. A table's length is no part of a kernel, which other networks reuse
    steps: Table  # the first, and the one after the last
    gramians: Accumulator
    product: Accumulator

    def process(self) -> Process:
        return _Probe(self)


class _Probe(Process):
    def __init__(self, program: _Stretch) -> None:
        self._program, self._sampler = program, program.world.sampler()

    def begin(self) -> None:
        self._sampler.begin()

    def step(self, i: int) -> None:
        self._sampler.advance(i)

    def end(self) -> None:
        program, model = self._program, self._program.world.sensing
        x, product = Variable(self._sampler.truth(0)), Variable(np.eye(model.size))
        for step in loop(program.steps[0], program.steps[1]):
            for node in loop(0, program.nodes[0]):
                for information in sensed(model, node, step, x.value):
                    program.gramians.add(node, product.value.T @ (information @ product.value))
            for move in model.motions(step + 1):
                x.value, jacobian = move.linearised(x.value)
                product.value = jacobian @ product.value
        program.product.add(0, product.value)


def _shrinks(product: np.ndarray, unseen: np.ndarray) -> bool:
    radius = abs(np.linalg.eigvals(product)).max()
    return bool(min(radius, np.linalg.norm(product @ unseen, 2)) < 1 - 1e-6)


def sampled_observability(
    world: GenerativeStateSpace, elapsed: float, working: np.ndarray
) -> Observability | None:
    """The verdict of most stretches, or None if they all overflow."""
    model, size = world.sensing, world.sensing.size
    horizon = min(len(model.clock.times.values), MOST_STEPS)
    length = max(_SHORTEST_STRETCH, 2 * size)
    times = model.clock.times[0] + elapsed * np.arange(horizon + length + 1)
    clock = Clock.of(DataOutline(times, elapsed), None, model.motion.part.continuous)
    world = replace(world, sensing=replace(model, clock=clock))
    local, blind, count = np.zeros(len(working)), [], 0
    for seed in range(STRETCHES):
        first = horizon * seed // STRETCHES
        totals = Accumulator(len(working), size**2), Accumulator(1, size**2)
        program = _Stretch(world, Table([len(working)]), Table([first, first + length]), *totals)
        sums = execute(program, Launch(1, first + 1, seed))
        gramians, (product,) = (sums[total].reshape(-1, size, size) for total in totals)
        if not (np.isfinite(gramians).all() and np.isfinite(product).all()):
            continue
        gramians = gramians * working[:, None, None]
        sensitivity = diagonal(gramians).sum(axis=0).clip(0) ** 0.5
        units = natural_units(product[None], sensitivity, 0 * sensitivity, 0 * sensitivity)
        seen = range_of(gramians * np.outer(units, units))
        product = product * units / units[:, None]
        local, count = local + (dimension(seen) == size), count + 1
        if dimension(unseen := complement(span(np.hstack(list(seen)), 1e-6))):
            blind.append((unseen, units, _shrinks(product, unseen)))
    if not count:
        return None
    detectable = 2 * sum(not fades for *_, fades in blind) < count
    where = f" (the first of {len(blind)} such stretches among {count} sampled)"
    note = _note(*blind[0], where) if blind else ""
    return Observability(2 * len(blind) < count, detectable, 2 * local > count, note)

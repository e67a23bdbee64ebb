"""The simulation of one estimator, as a program that sums its scores over the runs."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import (
    Accumulator,
    Process,
    Program,
    State,
    Table,
    Variable,
    loop,
    tree_map,
    when,
)
from fadenet.errors import InputError
from fadenet.models import GenerativeModel, NodeSnapshot, Scores
from fadenet.parts.covariance import mean_power
from fadenet.runtime import Executor, Plan
from fadenet.simulation.growth import follows_the_truth
from fadenet.simulation.pairing import GROUPS

MOST_CURVE_NUMBERS = 1 << 24  # beyond which only the network's learning curves are kept
DIVERGED = 1e6  # times the model's scale of squared errors


class Columns:
    """Named arrays side by side in the rows of an `Accumulator`, some with their squares."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], squared: Collection[str]) -> None:
        self.squared = [name for name in shapes if name in squared]
        self.shapes = shapes | {f"{name}²": shapes[name] for name in self.squared}
        self.width = sum(map(math.prod, self.shapes.values()))

    def terms(self, scores: Scores) -> list[np.ndarray]:
        return [scores[name[:-1]] ** 2 if name[-1] == "²" else scores[name] for name in self.shapes]

    def split(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        starts = itertools.accumulate(map(math.prod, self.shapes.values()), initial=0)
        return {
            name: sums[..., start : start + math.prod(shape)] if shape else sums[..., start]
            for (name, shape), start in zip(self.shapes.items(), starts, strict=False)
        }


class Layouts:
    """What each of a simulation's totals holds."""

    def __init__(self, world: GenerativeModel, plan: Plan) -> None:
        own = [score.part.name for score in plan.scores]
        if clashes := world.score_shapes().keys() & own:
            raise InputError(f"the model has a score named {clashes.pop()!r} already", "record")
        self.shapes = shapes = world.score_shapes() | dict.fromkeys(own, ())
        self.traffic = plan.traffic_names
        self.traffic_curves = [x for x in self.traffic if plan.traffic_curves or x == "energy"]
        banded = [*world.banded_scores(), *own, *self.traffic_curves]
        scalars = {name: shape for name, shape in shapes.items() if not shape}
        self.scalars = list(scalars)
        self.node_curves = Columns(shapes, banded)
        self.network_curves = Columns(scalars | dict.fromkeys(self.traffic, ()), banded)
        self.nodes = Columns(shapes | dict.fromkeys(world.run_scores(), ()), [*scalars, "error"])
        self.network = Columns(scalars | {"diverged": ()}, scalars)


def _divergence_limit(plan: Plan, world: GenerativeModel) -> float:
    """The RMS error past which a run has diverged, in the model's own units."""
    noise = plan.channel.stages.get("noise")
    power = mean_power(noise.table("root")).max() if noise else 0
    scale = max(world.scale, power * world.sensing.size)
    return min((DIVERGED * scale) ** 0.5 or np.inf, float(np.finfo(np.float32).max))


@dataclass
class SimulationProgram(Program):
    """One estimator on simulated data. All that leaves a kernel is these sums over the runs.

    The curves have a row for each step, or each step and node. `nodes` and `network` hold each
    run's mean over the tail. Squares are summed beside the scores, for their standard errors.
    """

    plan: Plan
    world: GenerativeModel
    tail: Table  # its first step, and its length
    limit: Table  # of the root of a run's MSD
    node_curves: Accumulator | None
    network_curves: Accumulator
    nodes: Accumulator
    network: Accumulator
    groups: Accumulator  # as in `pairing`
    following: bool  # the truth is the origin after each step
    precision: str = "float64"

    @classmethod
    def of(
        cls,
        plan: Plan,
        world: GenerativeModel,
        iterations: int,
        tail: int,
        curves: bool,
        precision: str = "float64",
    ) -> "SimulationProgram":
        layouts, rows = Layouts(world, plan), iterations * plan.nodes
        fits = curves and rows * layouts.node_curves.width <= MOST_CURVE_NUMBERS
        return cls(
            plan,
            world,
            Table([iterations - tail, tail]),
            Table.constant(_divergence_limit(plan, world)),
            Accumulator(rows, layouts.node_curves.width) if fits else None,
            Accumulator(iterations, layouts.network_curves.width),
            Accumulator(plan.nodes, layouts.nodes.width),
            Accumulator(1, layouts.network.width),
            Accumulator(GROUPS, 2, by_run=True),
            follows_the_truth(plan),
            precision,
        )

    def process(self) -> Process:
        return _Run(self)


def _add(total: Scores, scores: Scores) -> Scores:
    return {name: total[name] + scores[name] for name in total}


class _Run(Process):
    """One run. As the executor's `Driver`, it draws the samples and scores the states."""

    def __init__(self, program: SimulationProgram) -> None:
        self._program, self._layouts, self._count = (
            program,
            Layouts(program.world, program.plan),
            program.plan.nodes,
        )
        self._sampler, self._executor = program.world.sampler(), Executor(program.plan, self)
        self._foreseen, self._tails, self._network = (
            State(self._count),
            State(self._count),
            Variable(),
        )
        self._early: Scores = {}
        self._honest = program.plan.honest_count
        self._one_sweep = len(program.plan.schedule) == 1

    def begin(self) -> None:
        self._sampler.begin()
        self._executor.begin()
        for node in loop(0, self._count):
            self._tails[node] = {
                name: np.zeros(shape) for name, shape in self._layouts.shapes.items()
            }

    def step(self, i: int) -> None:
        self._network.value = dict.fromkeys(self._layouts.scalars, 0.0)
        self._sampler.advance(i)
        traffic = self._executor.step(i)
        if self._program.following:
            self._executor.shift(-self._sampler.take_origin())
        means = tree_map(lambda total: total * (1 / self._honest), self._network.value)
        sent = traffic._asdict() | {"energy": self._executor.energy.value}
        self._program.network_curves.add(i, *self._layouts.network_curves.terms(sent | means))

    def sample(self, node: int, step: int) -> Any:
        return self._sampler.sample(node, step)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        self._early = self._sampler.score_before(snapshot, sample)
        if not self._one_sweep:
            self._foreseen[snapshot.node] = self._early

    def after(self, snapshot: NodeSnapshot) -> None:
        program, node = self._program, snapshot.node
        scores = (
            self._early if self._one_sweep else self._foreseen[node]
        ) | self._sampler.score_after(snapshot)
        for score in (bound.at(node) for bound in program.plan.scores):
            value = score.of(
                snapshot.algorithm.recorded_state(snapshot.state), self._sampler.truth(node)
            )
            if np.ndim(value) or np.iscomplexobj(value):
                raise InputError(f"{score.name} gave {value!r:.60}; expected one real number")
            scores[score.name] = 1.0 * value
        if program.node_curves:
            program.node_curves.add(
                snapshot.step * self._count + node, *self._layouts.node_curves.terms(scores)
            )
        for _ in when(program.plan.is_honest(node)):
            self._network.value = _add(self._network.value, scores)
        for _ in when(snapshot.step >= program.tail[0]):
            self._tails[node] = _add(self._tails[node], scores)

    def end(self) -> None:
        program = self._program
        self._network.value = dict.fromkeys(self._layouts.scalars, 0.0)
        for node in loop(0, self._count):
            means = tree_map(lambda total: total / program.tail[1], self._tails[node])
            program.nodes.add(
                node, *self._layouts.nodes.terms(means | self._sampler.score_run(means))
            )
            for _ in when(program.plan.is_honest(node)):
                self._network.value = _add(self._network.value, means)
        means = tree_map(lambda total: total / self._honest, self._network.value)
        program.groups.add_to_own_row(means["msd"], 1.0)
        diverged = ~(np.sqrt(means["msd"]) <= program.limit[0])
        program.network.add(0, *self._layouts.network.terms(means | {"diverged": diverged}))

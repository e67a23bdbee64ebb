"""One simulated run in full: the truth, the readings, and what each node believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import Accumulator, Launch, Process, Program, Table, execute, when
from fadenet.errors import InputError, within
from fadenet.models import GenerativeModel, NodeSnapshot
from fadenet.results import Quantities, Quantity, Results
from fadenet.runtime import Executor, Plan
from fadenet.scenario import Scenario

MOST_NUMBERS = 1 << 27


@dataclass
class SampleProgram(Program):
    """With one run, each sum over the runs is that run's value."""

    plan: Plan
    world: GenerativeModel
    slots: Table  # each node's place among those recorded, or −1
    recorded: Table  # how many those are
    truths: Accumulator
    readings: Accumulator
    beliefs: Accumulator

    def process(self) -> Process:
        return _Run(self)


class _Run(Process):
    def __init__(self, program: SampleProgram) -> None:
        self._program, self._sampler = program, program.world.sampler()
        self._executor = Executor(program.plan, self)

    def _parts(self, *arrays: Any) -> list[Any]:
        if not self._program.world.sensing.complex:
            return list(arrays)
        return [part(array) for part in (np.real, np.imag) for array in arrays]

    def _record(self, totals: Accumulator, snapshot: NodeSnapshot, *arrays: Any) -> None:
        slot = self._program.slots[snapshot.node]
        for _ in when(slot >= 0):
            totals.add(snapshot.step * self._program.recorded[0] + slot, *self._parts(*arrays))

    def begin(self) -> None:
        self._sampler.begin()
        self._executor.begin()

    def step(self, i: int) -> None:
        self._sampler.advance(i)
        self._executor.step(i)

    def sample(self, node: int, step: int) -> Any:
        return self._sampler.sample(node, step)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        values = [x for x in self._program.world.sensing.as_row(sample) if x is not None]
        if sample.present is not None:
            values = [np.where(sample.present, value, np.nan) for value in values]
        self._record(self._program.readings, snapshot, *values)

    def after(self, snapshot: NodeSnapshot) -> None:
        self._record(self._program.truths, snapshot, self._sampler.truth(snapshot.node))
        covariance = (
            [snapshot.algorithm.covariance(snapshot.state)]
            if snapshot.algorithm.has_covariance
            else []
        )
        self._record(
            self._program.beliefs,
            snapshot,
            snapshot.algorithm.estimate(snapshot.state),
            *covariance,
        )


def _quantities(
    program: SampleProgram, sums: dict[Accumulator, np.ndarray], steps: int
) -> Quantities:
    model, place = program.world.sensing, ("iteration", "node")

    def values(totals: Accumulator) -> np.ndarray:
        rows = sums[totals]
        if model.complex:
            rows = np.stack(np.split(rows, 2, axis=1), axis=-1).view(complex)[..., 0]
        return rows.reshape(steps, -1, rows.shape[1])

    readings = values(program.readings)
    estimates, covariances = np.split(values(program.beliefs), [model.size], axis=2)
    truths, shared = values(program.truths), program.world.shares_truth
    quantities = {
        "truth": Quantity(("iteration", "component"), truths[:, 0])
        if shared
        else Quantity((*place, "component"), truths),
        "estimate": Quantity((*place, "component"), estimates),
    }
    if model.regressor_count:
        along = "component" if model.regressor_count == model.size else "regressor"
        quantities["response"] = Quantity(place, readings[..., 0])
        quantities["regressors"] = Quantity((*place, along), readings[..., 1:])
    else:
        quantities["reading"] = Quantity((*place, "value"), readings)
    if program.plan.has_covariance:
        matrices = covariances.reshape(*estimates.shape, model.size)
        quantities["covariance"] = Quantity((*place, "component", "other_component"), matrices)
    return quantities


def sample(scenario: Scenario, nodes: Sequence[Any] | None = None, device: str = "cpu") -> Results:
    """The first of the runs that `simulate` averages, as seen at these nodes or at all."""
    settings, graph = scenario.simulation, scenario.network.graph()
    with within("nodes"):
        named = graph.nodes.names if nodes is None else nodes
        chosen = list(dict.fromkeys(graph.nodes.number(name) for name in named))
        if not chosen:
            raise InputError("found none; expected at least one")
    slots = np.full(len(graph.nodes), -1)
    slots[chosen] = range(len(chosen))
    world, steps = scenario.world(graph), settings.iterations
    size, parts, rows = world.sensing.size, 1 + world.sensing.complex, steps * len(chosen)
    plans, read = (
        scenario.plans(graph, world.sensing),
        world.sensing.width + world.sensing.regressor_count,
    )
    held = {name: size + size**2 * plan.has_covariance for name, plan in plans.items()}
    numbers = rows * parts * sum(read + width for width in held.values())
    if numbers > MOST_NUMBERS:
        raise InputError(
            f"the sample would hold {numbers:,} numbers, and the limit is {MOST_NUMBERS:,}; "
            "name fewer nodes, or use fewer iterations"
        )
    estimators = {}
    for name, plan in plans.items():
        records = [Accumulator(rows, parts * width) for width in (size, read, held[name])]
        program = SampleProgram(plan, world, Table(slots), Table([len(chosen)]), *records)
        launch = Launch(
            1, steps, settings.seed, device, settings.precision, lanes=plan.algorithm.part.lanes
        )
        estimators[name] = _quantities(program, execute(program, launch), steps)
    coordinates = {"node": [graph.nodes.names[k] for k in chosen], "iteration": range(steps)}
    return Results("sample", scenario, estimators, coordinates, {"seed": settings.seed})

"""Test vectors: one node's first steps, as fadenet's own compiled code takes them.

Its readings come from a simulation, and its messages from its neighbours' runs, less some that are
lost. What it sends and estimates has a tolerance, found by running it again with its numbers
disturbed by far more than rounding.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fadenet.engine import Table, leaves
from fadenet.engine.session import Session
from fadenet.errors import InputError
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.inputs import Spans
from fadenet.simulation import sample
from fadenet.verbs.export.driving import driven, trial_inputs
from fadenet.verbs.export.legs import Leg
from fadenet.verbs.export.literals import compact, constant_array
from fadenet.verbs.export.node import ExportedNode
from fadenet.verbs.export.program import SHARE_DRAWS, START
from fadenet.verbs.live.kernel import TAKE_SWAP
from fadenet.verbs.live.runtime import kind_of
from fadenet.verbs.live.slots import DIRECT, LOST

ALL, NOBODY = -1, -2  # receivers, as in c/fadenet.h
_STEPS, _MOST_STEPS = 16, 100  # it takes more where a stage comes only on every n-th
_MOST_BYTES, _VECTOR_BYTES = 2000, 12  # of flash, unless it takes more to reach every stage
_LOST_EACH, _MOST_HEARD = 5, 16  # every fifth message is lost, and all of further neighbours
_TRIALS, _DISTURBANCE, _MARGIN = 4, 30, 10  # the last two multiply the rounding, and its effect

_GIVEN = "INPUTS", "READING", "HEARD"  # the vectors that have no tolerance

Label = tuple[int, str, int, int]  # the step, the port, the slot and the sender
Disturb = Callable[[np.ndarray], np.ndarray]


class Vector(NamedTuple):
    what: Literal["INPUTS", "READING", "SENT", "HEARD", "ESTIMATE", "COVARIANCE"]
    numbers: np.ndarray
    peer: int = 0  # who is sent it, or who sent it
    kind: int = 0
    slot: int = 0


class _Rehearsal:
    """Runs one node at a time through the legs. It hears what the others have sent before."""

    def __init__(self, node: ExportedNode, readings: np.ndarray) -> None:
        self._node, self._program, self._readings = node, node.program, readings
        self._session = Session(node.program, node.scenario.simulation.seed)
        self._outputs = functools.cache(self._session.totals)
        self._order = self._session.table(node.program.order)[0]
        self._air: dict[Label, np.ndarray] = {}

    def _perform(self, stage: int, argument: int = 0) -> None:
        self._session.steps, self._order[2] = stage, argument
        self._session.step()

    def _own(self, port: str) -> np.ndarray:
        """The message that the last pass has left."""
        return np.array(self._outputs(self._program.ports[port].outbox)[0])

    def _payload(self, port: str) -> np.ndarray:
        if port != "bundle":
            return self._own(port)
        origins = np.flatnonzero(self._own(port))
        return np.column_stack([origins, self._inbox("sample")[origins]]).ravel()

    def _inbox(self, port: str) -> np.ndarray:
        return self._session.table(self._program.ports[port].inbox)

    def _take(self, port: str, row: int, payload: np.ndarray) -> None:
        self._session.table(self._program.ports[port].heard)[row] = DIRECT
        if port == "bundle":
            samples, bundle = self._inbox("sample"), payload
            bundle = bundle.reshape(-1, 1 + samples.shape[1])
            bundle = bundle[bundle[:, 0] != self._order[0]]
            samples[origins := bundle[:, 0].astype(int)] = bundle[:, 1:]
            payload = np.isin(range(len(samples)), origins)
        self._inbox(port)[row] = payload

    def _exchange(self, port: str, slot: int, receiver: int, rows: range) -> Iterator[Vector]:
        index, step = map(int, self._order[:2])
        payload = np.empty(0) if receiver == NOBODY else self._payload(port)
        if receiver != NOBODY:
            self._air[step, port, slot, index] = payload
        yield Vector("SENT", payload, receiver, kind_of(port), slot)
        self._session.table(self._program.ports[port].heard)[:] = LOST
        for row, sender in zip(rows, self._node.neighbours(index)[rows.start :], strict=False):
            heard = self._air.get((step - (port == "token" and not index), port, slot, sender))
            if heard is not None and next(self._messages) % _LOST_EACH:
                self._take(port, row, self._disturb(heard))
                yield Vector("HEARD", heard, sender)

    def _swaps(self, port: str) -> Iterator[Vector]:
        index, chosen = int(self._order[0]), self._outputs(self._program.by_link)
        senders = self._node.neighbours(index)
        swaps = [(senders[row] if other else index, row) for row, other in np.argwhere(chosen)]
        for chooser, row in sorted(swaps):
            yield from self._exchange(port, chooser, senders[row], range(row, row + 1))
            self._perform(TAKE_SWAP, row)

    def _leg(self, leg: Leg) -> Iterator[Vector]:
        index, step = map(int, self._order[:2])
        if leg.action == "PERFORM":
            self._perform(leg.stage, leg.slot)
            for array in self._session.state().values():
                array[:] = self._disturb(array)
        elif leg.action == "KEEP_SAMPLE":
            self._inbox("sample")[index] = self._own("sample")
        elif leg.action == "SWAP":
            yield from self._swaps(leg.port)
        elif leg.action == "PASS_TOKEN":
            yield from self._exchange(leg.port, 0, (index + 1) % self._node.count, range(0))
        elif leg.action == "AWAIT_TOKEN" and index == step == 0:
            self._take(leg.port, 0, self._own(leg.port))
        else:
            receiver, links = ALL if leg.action == "EXCHANGE" else NOBODY, self._node.neighbours
            yield from self._exchange(leg.port, leg.slot, receiver, range(len(links(index))))

    def _drive(self, spans: Spans, step: int, length: float) -> Iterator[Vector]:
        """One span of inputs leads to each step but the first."""
        values: tuple[ArrayLike, ...] = 0, 0, 0, 0, 0
        if step:
            inputs = trial_inputs(self._node.scenario, self._node.period)
            held = inputs[(step - 1) % len(inputs)]
            values = 0, 1, (step - 1) * length, length, self._disturb(held)
            yield Vector("INPUTS", held)
        for table, value in zip(leaves(spans), values, strict=True):
            self._session.table(table)[:] = value

    def _step(self, step: int, reading: np.ndarray) -> Iterator[Vector]:
        session, period = self._session, self._node.period or 1.0
        self._order[1] = step
        if clock := self._node.clock:
            moves = min(step, 1)
            elapsed = period if self._node.discrete and self._node.period else period * moves
            tables = clock.times, clock.reached, clock.moves, clock.elapsed
            for table, value in zip(tables, (step * period, step, moves, elapsed), strict=True):
                session.table(table)[:] = value
            if clock.spans:
                yield from self._drive(clock.spans, step, 1 if self._node.discrete else period)
        columns = [session.table(table).view(float) for table in leaves(self._program.readings)]
        ends = np.cumsum([x.shape[1] for x in columns])
        for rows, part in zip(columns, np.hsplit(self._disturb(reading), ends), strict=False):
            rows[:] = part
        yield Vector("READING", reading.ravel())
        for leg in self._node.legs:
            if (step + 1) % leg.every == 0:
                yield from self._leg(leg)
        yield Vector("ESTIMATE", self._outputs(self._program.estimate)[0].copy())
        yield Vector("COVARIANCE", self._outputs(self._program.covariance)[0].copy())

    def run(self, index: int, disturb: Disturb = lambda x: x) -> list[list[Vector]]:
        """The vectors of each step."""
        plan, room = self._program.plan, self._program.room
        self._disturb, self._messages, self._order[:2] = disturb, itertools.count(1), (index, 0)
        for table in () if plan.central else leaves(plan.channel):
            if isinstance(table, Table) and not table.uniform:
                self._session.table(table)[:room] = table.values[index * room :][:room]
        self._perform(SHARE_DRAWS)
        self._perform(START)
        own = self._readings if plan.central else self._readings[:, index : index + 1]
        return [list(self._step(*x)) for x in enumerate(own)]


def _settings(model: BoundStateSpace, index: int) -> np.ndarray:
    """The scenario's values of those that come with each reading."""
    ((sensor, site, _),) = model.sensors(index, 0)
    special = {"position": site.position, "noise_variance": np.diagonal(sensor.covariance(site))}
    values = [special.get(name, getattr(sensor, name, 1.0)) for name, _ in model.columns]
    sizes = [size for _, size in model.columns]
    return np.concatenate(
        [np.resize(np.array(x, float), n) for x, n in zip(values, sizes, strict=True)]
    )


def _readings(node: ExportedNode, steps: int) -> np.ndarray:
    """By step, node and real number. They are white noise if the model cannot be simulated."""
    scenario, model = node.scenario, node.program.plan.model
    if not scenario.model.complete:
        shape = steps, len(node.names), (model.width + model.regressor_count) * (1 + model.complex)
        return np.random.default_rng(scenario.simulation.seed).standard_normal(shape)
    settings = {"iterations": steps, "precision": "float64", "period": node.period}
    short = scenario.model_copy(
        update={"simulation": scenario.simulation.model_copy(update=settings)}
    )
    run = sample(driven(short, node.period) if node.input_count else short).estimators[
        node.estimator
    ]
    names = ("response", "regressors") if model.regressor_count else ("reading",)
    columns = [run[name].values for name in names]
    if isinstance(model, BoundStateSpace) and model.columns:
        columns.append([[_settings(model, k) for k in range(len(node.names))]] * steps)
    return np.dstack(columns).view(float)


def _is_sound(steps: tuple[list[Vector], ...], node: ExportedNode) -> bool:
    """Whether the runs of a step all took one course, and with no overflow."""
    courses = {tuple((x.what, x.peer, len(x.numbers)) for x in step) for step in steps}
    return len(courses) == 1 and all(
        (abs(x.numbers) <= (node.limit if x.what == "ESTIMATE" else node.message_limit)).all()
        for step in steps
        for x in step
        if x.what not in ("INPUTS", "READING")
    )


def _with_tolerance(runs: tuple[Vector, ...], rounding: float) -> Vector:
    vector, *others = runs
    if vector.what in _GIVEN:
        return vector
    size = abs(vector.numbers).max(initial=0)
    effect = max(abs(x.numbers - vector.numbers).max(initial=0) for x in others)
    tolerance = _MARGIN * (effect + _DISTURBANCE * rounding * size)
    return vector._replace(numbers=np.append(tolerance, vector.numbers))


def record(node: ExportedNode, rounding: float) -> tuple[int, list[list[Vector]]]:
    """The node that hears most, and its steps. `rounding` is the relative error of an operation."""
    least = min(max(2, *(leg.every for leg in node.legs)), _MOST_STEPS)
    rehearsal, rng = _Rehearsal(node, _readings(node, max(least, _STEPS))), np.random.default_rng(0)
    index = max(range(node.count), key=lambda k: len(node.neighbours(k)))

    def disturb(x: np.ndarray) -> np.ndarray:
        """Whole numbers stay, since they may be flags, counts or places."""
        if x.dtype.kind != "f":
            return x
        return x * (1 + (x != np.rint(x)) * _DISTURBANCE * rounding * rng.standard_normal(x.shape))

    for k in (index, *node.neighbours(index)[:_MOST_HEARD]):
        rehearsal.run(k)
    runs = [rehearsal.run(index), *(rehearsal.run(index, disturb) for _ in range(_TRIALS))]
    kept, size = list[list[Vector]](), 0
    for step in zip(*runs, strict=True):
        size += sum(_VECTOR_BYTES + node.real.itemsize * len(x.numbers) for x in step[0])
        if not _is_sound(step, node) or (len(kept) >= least and size > _MOST_BYTES):
            break
        kept.append([_with_tolerance(x, rounding) for x in zip(*step, strict=True)])
    if not kept:
        raise InputError("it overflows in its first step; check its settings, and the precision")
    return index, kept


def vectors_header(node: ExportedNode, rounding: float) -> str:
    index, steps = record(node, rounding)
    vectors = [vector for step in steps for vector in step]
    rows = "".join(
        f"    {{{x.what}, {x.kind}, {x.slot % 2**16}, {x.peer}, "
        f"{len(x.numbers) - (x.what not in _GIVEN)}}},\n"
        for x in vectors
    )
    numbers = compact(np.concatenate([x.numbers for x in vectors]), node.real)
    sections = [
        f"/* For fadenet_check.c. */\n#define CHECKED_NODE {index}",
        constant_array("times", np.arange(len(steps)) * float(node.period or 1)),
        f"static const Vector vectors[] = {{\n{rows}}};",
        constant_array("numbers", numbers),
    ]
    return "\n\n".join(sections) + "\n"

"""A method that is not affine, compiled, and evaluated at the points of many calls at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.engine import (
    Accumulator,
    Process,
    Program,
    Service,
    State,
    Table,
    Variable,
    choose,
    leaves,
    loop,
    pick,
    tree_map,
)
from fadenet.engine.random import fixed_generator
from fadenet.engine.session import Session
from fadenet.parts import Bound
from fadenet.rules.readings import Total, WeightedReading
from fadenet.theory.adaptive.points import Points
from fadenet.theory.symbolic.arrays import symbolic
from fadenet.theory.symbolic.definitions import Arguments, Call, Taken


@dataclass
class _Evaluations(Program):
    """The rows of a table run over the calls, then the patterns of signs, and then the points."""

    part: Bound[Any]
    method: str
    arguments: Arguments
    nodes: int
    counts: Table  # of calls, points, readings, the state's patterns, and those of them to use
    callers: Table  # the node of each call
    weights: Table
    inputs: tuple[Table, ...]  # a matrix has one row for each call
    drawn: dict[str, Any]
    readings: Taken | None  # with the readings of a point in consecutive rows
    changes: Accumulator  # of the vectors, by call, both signs and point
    matrices: Accumulator  # by call: each one's mean change, and its mean square

    def process(self) -> Process:
        return _Evaluating(self)


class _Readings(Service):
    """Those of one point."""

    def __init__(self, program: _Evaluations, row: int, notes: dict[str, State]) -> None:
        self._program, self._row, self._notes = program, row, notes
        self.single = program.arguments.single

    def notes(self, name: str) -> State:
        return self._notes.setdefault(name, State(self._program.nodes))

    def _taken(self, k: int) -> WeightedReading:
        program = self._program
        taken: Any = pick(program.readings, self._row * program.counts[2] + k)
        reading = taken.reading._replace(present=taken.present)
        settings = program.part.at(taken.settings)
        return WeightedReading(taken.origin, reading, taken.weight, settings, taken.present)

    def fold(
        self, step: Callable[[Total, WeightedReading], Total], first: Total, costly: bool = False
    ) -> Total:
        if self.single:
            return choose((taken := self._taken(0)).present, step(first, taken), first)
        total = Variable(first)
        for k in loop(0, self._program.counts[2]):
            taken, before = self._taken(k), total.value
            total.value = choose(taken.present, step(before, taken), before)
        return total.value


def _parts(x: np.ndarray) -> list[np.ndarray]:
    return [x.real, x.imag] if np.iscomplexobj(x) else [x]


class _Evaluating(Process):
    def __init__(self, program: _Evaluations) -> None:
        self._program, self._notes = program, dict[str, State]()

    def _result(self, call: int, state: int, draw: int, rng: Any) -> tuple[Any, Any]:
        """The tree that the method gives, and the one that it was given, at these rows."""
        program = self._program
        services = {"rng": rng, "readings": _Readings(program, draw, self._notes)}

        def given(k: int | str) -> Any:
            if isinstance(k, str):
                return services[k]
            table = program.inputs[k]
            return table[call if table.values.ndim > 2 else state]

        trees, named, _ = program.arguments
        method = getattr(program.part.at(program.callers[call]), program.method)
        named = tree_map(given, named) | pick(program.drawn, draw)
        arguments = [
            tree_map(lambda x: x.copy() if hasattr(x, "shape") else x, tree_map(given, x))
            for x in trees
        ]
        return method(*arguments, **named), tree_map(given, trees[0])

    def step(self, i: int) -> None:
        program, forks = self._program, fixed_generator().forks()
        count = program.counts[1]
        for call in loop(0, program.counts[0]):
            for signs in loop(0, 2 * program.counts[4]):
                state = (program.counts[3] * call + signs // 2) * count
                draw = (2 * call + signs % 2) * count
                for k in loop(0, count):
                    new, old = self._result(call, state + k, draw + k, forks(call * count + k))
                    changes = leaves(tree_map(np.subtract, new, old))
                    vectors = [part for x in changes if np.ndim(x) < 2 for part in _parts(x)]
                    program.changes.add(2 * state + signs % 2 * count + k, *vectors)
                    weight = program.weights[call * count + k] * (signs < 4) / 4
                    if matrices := [part for x in changes if np.ndim(x) > 1 for part in _parts(x)]:
                        terms = [weight * x for x in matrices] + [weight * x * x for x in matrices]
                        program.matrices.add(call, *terms)


def _rows(values: np.ndarray, axes: int) -> Table:
    return Table(values.reshape(-1, *values.shape[axes:]))


class CallKernel:
    """For calls of one kind. Their inputs are real vectors, with those that are `held` apart."""

    def __init__(
        self, calls: list[Call], points: Points, nodes: int, patterns: int, drift: dict[int, float]
    ) -> None:
        first, count = calls[0], points.count
        most = max(len(call.readings) for call in calls)
        self._shape = len(calls), patterns, 2, count, -1
        readings = None
        if most:
            absent = [call.readings[0]._replace(present=symbolic(False)) for call in calls]
            padded = [
                [*x.readings, *[y] * (most - len(x.readings))]
                for x, y in zip(calls, absent, strict=True)
            ]
            values = points.evaluated([taken for own in padded for taken in own], drift)
            readings = tree_map(
                lambda x: _rows(np.moveaxis(x.reshape(len(calls), most, *x.shape[1:]), 1, 3), 4),
                values,
            )
        inputs = tuple(
            Table(
                np.zeros((len(calls) * (1 if x.ndim > 1 else patterns * count), *x.shape), x.dtype)
            )
            for x, _ in first.inputs
        )
        sizes = [sum(len(y) for y in first.outputs if y[0].held is held) for held in (False, True)]
        self._program = program = _Evaluations(
            first.part,
            first.method,
            first.arguments,
            nodes if most > 1 else 1,
            Table([len(calls), count, most, patterns, patterns]),
            Table([call.node for call in calls]),
            Table(points.weights.ravel()),
            inputs,
            tree_map(lambda x: _rows(x, 3), points.evaluated([x.drawn for x in calls], drift)),
            readings,
            Accumulator(2 * patterns * len(calls) * count, sizes[0]),
            Accumulator(len(calls), 2 * sizes[1]),
        )
        self._session = Session(program)

    def __call__(
        self, vectors: np.ndarray, held: np.ndarray, patterns: int
    ) -> tuple[np.ndarray, ...]:
        """The vectors' changes; and the matrices' mean changes, and the mean squares of those.

        Vectors are by call, pattern and point. Their changes have the sign of the draws before the
        point. Only the first `patterns` are evaluated, and the first two make the means.
        """
        program, session, columns = self._program, self._session, [0, 0]
        for table in program.inputs:
            is_held = table.values.ndim > 2
            source = held if is_held else vectors.reshape(-1, vectors.shape[-1])
            for part in _parts(session.table(table)):
                start, columns[is_held] = columns[is_held], columns[is_held] + part[0].size
                part[...] = source[:, start : columns[is_held]].reshape(part.shape)
        session.table(program.counts)[4] = patterns
        session.step()
        changes = session.totals(program.changes).reshape(self._shape)
        return changes, *np.split(session.totals(program.matrices).copy(), 2, axis=1)

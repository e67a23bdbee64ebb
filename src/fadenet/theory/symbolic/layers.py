"""A step's definitions, sorted into layers that each move the state's moments exactly.

A layer defines some variables from earlier ones, with coefficients that are independent of those.
For that, all that depends on one source of randomness must lie in one layer. Where a draw is used
twice in a row, as when two stages take the same reading, the first is substituted into the second.
"""

import graphlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.symbolic.definitions import Call, Definitions
from fadenet.theory.symbolic.linear import LinearLayer
from fadenet.theory.symbolic.polynomial import (
    Known,
    Number,
    Variable,
    atoms_in,
    substituted,
    variables_in,
)
from fadenet.theory.symbolic.sources import Source
from fadenet.theory.symbolic.tracing import Step

Origin = Definitions | Call


def watched(step: Step) -> list[tuple[Variable, ...]]:
    """The vectors whose mean and covariance are wanted."""
    return [*step.before, *step.after, *(message.variables for message in step.rounded)]


def _inputs(call: Call) -> set[Variable]:
    return {y for _, variables in call.inputs for y in variables}


def needed(steps: list[Step], kept: Iterable[Variable] = ()) -> tuple[set[Variable], list[Number]]:
    """The variables that what is watched or kept ever depends on, and their formulas."""
    waiting = [*kept, *(y for step in steps for vector in watched(step) for y in vector)]
    found, formulas, calls = set[Variable](), [], set()
    while waiting:
        if (y := waiting.pop()) in found:
            continue
        found.add(y)
        if isinstance(y.origin, Definitions):
            formulas.append(y.origin.formulas[y])
            waiting += variables_in(formulas[-1:])
        elif y.origin is None:
            waiting += [step.variables[y] for step in steps]
        elif isinstance(y.origin, Call) and y.origin not in calls:
            calls.add(y.origin)
            waiting += _inputs(y.origin)
    return found, formulas


@dataclass
class StateLayout:
    """The variables that last from step to step. The first `size` have a covariance.

    The rest are held at their mean, which is only done where some call is not affine anyway.
    """

    variables: list[Variable]
    size: int
    drift: np.ndarray  # the places of the truth's random walk
    exact: bool

    @classmethod
    def of(cls, steps: list[Step], drift: tuple[Variable, ...]) -> "StateLayout":
        found, _ = needed(steps, drift)
        exact = not any(isinstance(y.origin, Call) for y in found)
        lasting = [y for y in found if y.origin is None]
        variables = sorted(lasting, key=lambda y: (y.held and not exact, y))
        size = sum(exact or not y.held for y in variables)
        return cls(variables, size, np.array([variables.index(y) for y in drift], int), exact)


class CallLayer(NamedTuple):
    """Calls of one kind, with the places of their variables: by call, and then as in `inputs`."""

    calls: list[Call]
    inputs: np.ndarray
    outputs: np.ndarray
    size: int  # as those of its `Layers`
    length: int


class Reading(NamedTuple):
    """Which of the watched vectors to read, and their places."""

    vectors: list[int]
    places: np.ndarray


def _random_sources(numbers: Iterable[Number]) -> set[Source]:
    return {atom.joint for atom in atoms_in(numbers) if not isinstance(atom, Known)}


def _groups(formulas: dict[Variable, Number], calls: list[Call]) -> Iterator[list[list[Origin]]]:
    """In order, the sets of origins that can come next.

    The origins of one set share a source of randomness, and so must come together.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    own: dict[Origin, list[Number]] = {call: [*call.random_numbers()] for call in calls}
    for y, x in formulas.items():
        own.setdefault(y.origin, []).append(x)  # type: ignore[arg-type]
    numbers, users = {origin: k for k, origin in enumerate(own)}, dict[Source, int]()
    edges = [(k, k) for k in numbers.values()]
    for origin, k in numbers.items():
        inputs = _inputs(origin) if isinstance(origin, Call) else variables_in(own[origin])
        edges += [(k, numbers[x]) for x in {y.origin for y in inputs} if x]  # type: ignore[index]
        for source in _random_sources(own[origin]):
            edges += [(k, other := users.setdefault(source, k)), (other, k)]
    if not edges:
        return
    graph = csr_array((np.ones(len(edges)), np.transpose(edges)))
    labels = connected_components(graph, connection="strong")[1].tolist()
    members, sorter = dict[int, list[Origin]](), graphlib.TopologicalSorter[int]()
    for origin, k in numbers.items():
        members.setdefault(labels[k], []).append(origin)
    for a, b in edges:
        sorter.add(labels[a], *{labels[b]} - {labels[a]})
    sorter.prepare()
    while ready := sorted(sorter.get_ready()):
        yield [members[label] for label in ready]
        sorter.done(*ready)


def _sorted(found: set[Variable]) -> Iterator[dict[Variable, Number] | list[Call]]:
    """The layers, each as its formulas or as its calls."""
    ordered = sorted(found)
    formulas = {y: y.origin.formulas[y] for y in ordered if isinstance(y.origin, Definitions)}
    calls = list({y.origin: None for y in ordered if isinstance(y.origin, Call)})
    for groups in _groups(formulas, calls):
        linear, kinds = dict[Variable, Number](), dict[object, list[Call]]()
        for group in groups:
            if together := [x for x in group if isinstance(x, Call)]:
                chained = any(y.origin in group for x in together for y in _inputs(x))
                if chained or len(together) < len(group) or len({x.kind for x in together}) > 1:
                    raise NoTheory(
                        f"{together[0].method} is not linear, and its reading is used again"
                    )
                kinds.setdefault(together[0].kind, []).extend(together)
                continue
            own = {y for x in group if isinstance(x, Definitions) for y in x.formulas}
            for y in sorted(own & found):
                x = formulas[y]
                linear[y] = substituted(x, linear) if own & variables_in([x]) else x  # type: ignore[arg-type]
        yield from filter(None, [linear, *kinds.values()])


def _reads(layer: dict[Variable, Number] | list[Call]) -> set[Variable]:
    return (
        variables_in(layer.values())
        if isinstance(layer, dict)
        else set().union(*map(_inputs, layer))
    )


def _writes(layer: dict[Variable, Number] | list[Call]) -> list[Variable]:
    if isinstance(layer, dict):
        return list(layer)
    return [y for call in layer for variables in call.outputs for y in variables]


class Layers:
    """A step on a vector of places, each of which a new variable takes once its old one is dead.

    The first `size` places have a covariance. The state `enters` at some and `leaves` from others.
    """

    def __init__(self, step: Step, layout: StateLayout, first: bool = False) -> None:
        entering = [] if first else layout.variables
        self.step, vectors = step, watched(step)
        following = [step.variables[y] for y in layout.variables]
        found, _ = needed([step], following)
        layers = list(_sorted(found))
        # Places are given out as registers are. Time k is just before layer k, and a variable
        # lives from the layer that writes it to the last that reads it, or until it is watched.
        self._exact, self._places = layout.exact, dict[Variable, int]()
        self._free, self._counts = (list[int](), list[int]()), [0, 0]  # varying, and held
        born = {y: k + 1 for k, layer in enumerate(layers) for y in _writes(layer)}
        times = [max((born.get(y, 0) for y in vector), default=0) for vector in vectors]
        dying: dict[Variable, int] = {}  # the first layer that may overwrite each
        for k, read in enumerate(map(_reads, layers)):
            dying |= dict.fromkeys(read, k)
        for time, vector in zip(times, vectors, strict=True):
            dying |= {y: max(dying.get(y, 0), time) for y in vector}
        dying |= dict.fromkeys(following, len(layers))
        dead = [list[Variable]() for _ in range(len(layers) + 1)]
        for y in (*entering, *born):
            dead[max(dying.get(y, 0), born.get(y, 0))].append(y)
        self._allot(entering)
        for written, freed in zip(map(_writes, layers), dead, strict=False):
            for y in reversed(freed):
                self._free[self._is_held(y)].append(self._places[y])
            self._allot(written)
        self.size, self.length = self._counts[0], sum(self._counts)
        places: dict[int, int] = {
            y: k + self.size * self._is_held(y) for y, k in self._places.items()
        }

        def at(variables: Iterable[Variable]) -> np.ndarray:
            return np.array([places[y] for y in variables], int)

        self.enters, self.leaves = at(entering), at(following)
        if ((self.leaves < self.size) != (np.arange(len(following)) < layout.size)).any():
            raise NoTheory("a matrix in the state of a rule that is not linear mixes with a vector")
        self.items: list[LinearLayer | CallLayer | Reading] = []
        for time, layer in enumerate([*layers, None]):
            due = [k for k, t in enumerate(times) if t == time and vectors[k]]
            for _, group in itertools.groupby(due, lambda k: len(vectors[k])):
                alike = list(group)
                self.items.append(Reading(alike, np.array([at(vectors[k]) for k in alike])))
            if isinstance(layer, dict):
                self.items.append(LinearLayer(layer, places, self.size, self.length))
            elif layer:
                inputs = [at(y for _, variables in x.inputs for y in variables) for x in layer]
                outputs = at(_writes(layer)).reshape(len(layer), -1)
                self.items.append(
                    CallLayer(layer, np.array(inputs), outputs, self.size, self.length)
                )

    def _is_held(self, y: Variable) -> bool:
        return y.held and not self._exact

    def _allot(self, variables: list[Variable]) -> None:
        for y in variables:
            held = self._is_held(y)
            if not self._free[held]:
                self._free[held].append(self._counts[held])
                self._counts[held] += 1
            self._places[y] = self._free[held].pop()

"""The executor, on symbols. It is the one that simulates, so no stage or option can be left out."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fadenet import engine
from fadenet.engine import RandomStream, State, leaves, tree_map
from fadenet.errors import NoTheory
from fadenet.models import NodeSnapshot
from fadenet.parts import Bound
from fadenet.runtime import Executor, Plan, Route
from fadenet.runtime.plan import each_once
from fadenet.strategies import Recipe
from fadenet.theory.symbolic.arrays import Symbolic, SymbolicGenerator, real_numbers, symbolic
from fadenet.theory.symbolic.channel import Rounded, SymbolicChannel
from fadenet.theory.symbolic.data import SymbolicData
from fadenet.theory.symbolic.definitions import array_of, as_variables, call_of, shorten
from fadenet.theory.symbolic.polynomial import (
    Clock,
    Known,
    NotAffine,
    Number,
    Polynomial,
    Variable,
    atoms_in,
    is_known,
    terms_of,
    variables_in,
)
from fadenet.theory.symbolic.sources import Atom

_RULE_METHODS = frozenset(("predict", "adapt_all", "pool", "finish"))
_MOST_KNOWN_TERMS = 64
Field = tuple[str, int]  # a name under which the executor keeps trees, and the place of an array


class Retrace(Exception):
    """These fields were taken to be the same in every run, and are not."""

    def __init__(self, fields: set[Field]) -> None:
        self.fields = fields


@dataclass(eq=False)
class Step:
    """One iteration, in terms of the variables and known numbers that it starts with."""

    variables: dict[Variable, Variable]  # each of those, with the one that takes its place
    knowns: dict[Known, Number]
    guards: list[tuple[Number, float]]
    # By node, its estimate less the truth's drift: before it has seen its sample, and at the end.
    before: list[tuple[Variable, ...]]
    after: list[tuple[Variable, ...]]
    rounded: list[Rounded]


class _Intercepted:
    """A part at one node. Each of some methods runs on symbols if it can, or becomes a `Call`."""

    def __init__(
        self, tracer: "Tracer", bound: Bound[Any], part: Any, node: int, methods: frozenset[str]
    ) -> None:
        vars(self).update(vars(part))  # its settings
        self._tracer, self._bound, self._part = tracer, bound, part
        self.node, self._methods = node, methods

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._part, name)
        if name not in self._methods:
            return method

        def intercepted(*given: Any, **named: Any) -> Any:
            if (id(self._bound), name) not in self._tracer.not_affine:
                try:
                    result = method(*_copied(given), **_copied(named))
                    shorten(result := tree_map(symbolic, result))
                    return result
                except NotAffine as error:
                    if "inbox" in named:
                        raise NoTheory(
                            "the way that a node combines what it hears is not linear"
                        ) from error
                    self._tracer.not_affine.add((id(self._bound), name))
            return self._tracer.called(self._bound, name, self.node, given, named)

        return intercepted


def _copied(tree: Any) -> Any:
    """A user's code may change its arguments in place."""
    return tree_map(lambda x: x.copy() if isinstance(x, Symbolic) else x, tree)


class _States(State):
    known: frozenset[Field] = frozenset()  # that are taken to be the same in every run

    def store(self, row: int, tree: Any, unchanged: Any = None) -> None:
        shorten(tree)
        # One that random swaps move about would double its terms with each, until the step's end.
        for k, leaf in enumerate(leaves(tree) if self.known else ()):
            numbers = symbolic(leaf).source.flat if ("state", k) in self.known else ()
            if any(len(terms_of(x)) > _MOST_KNOWN_TERMS and not is_known(x) for x in numbers):
                raise Retrace({("state", k)})
        super().store(row, tree)


class _Slot(NamedTuple):
    """One of the trees that last from step to step."""

    name: str
    holder: Any
    row: int

    def read(self) -> Any:
        tree = self.holder[self.row] if isinstance(self.holder, State) else self.holder.value
        return tree_map(symbolic, tree)

    def write(self, tree: Any) -> None:
        if isinstance(self.holder, State):
            self.holder[self.row] = tree
        else:
            self.holder.value = tree


class Tracer(Executor):
    """It is its own driver. `start` is the step that leads from nothing to the first state.

    Single numbers and flags of the state are taken to be known, as a counter is, but for the
    `random` fields. Where that turns out wrong, it raises `Retrace`.
    """

    def __init__(self, plan: Plan, data: SymbolicData, random: set[Field], sampled: bool) -> None:
        super().__init__(plan, self)
        self.data, self.clock, self.assumes = data, Clock(), dict[str, None]()
        self.number = Known(self.clock)  # of the step
        self.channel: SymbolicChannel = SymbolicChannel(plan.channel, self.assumes)
        self.states: _States = _States(1 if plan.central else plan.nodes)
        for name, stream in vars(self).items():
            if isinstance(stream, RandomStream):
                setattr(self, name, SymbolicGenerator())
        self._algorithms: dict[int, Any] = {}
        self._rule = plan.method
        self.not_affine = {(id(self._rule), "adapt_all")} if sampled else set()
        self._before: list[tuple[Variable, ...]] = [()] * plan.nodes
        self._after = list(self._before)
        self._fields: dict[Atom, Field] = {}  # of each known number
        self.begin()
        self._first = {slot: self._symbols(slot, random) for slot in self._slots()}
        self.states.known = frozenset(self._fields.values())
        self.start = self._finished(dict.fromkeys(data.drift, 0.0))

    def algorithm(self, node: int) -> Any:
        if node not in self._algorithms:
            part, stages = super().algorithm(node), each_once(self.plan.stages)
            if isinstance(part, Recipe):
                vars(part)["rule"] = _Intercepted(self, self._rule, part.rule, node, _RULE_METHODS)
            calls = (x.stage.receive if isinstance(x, Route) else x.method for x in stages)
            methods = frozenset(call.method for call in calls)
            self._algorithms[node] = _Intercepted(self, self.plan.algorithm, part, node, methods)
        return self._algorithms[node]

    def spend(self, *traffic: Any, **named: Any) -> None:
        """The theory does not count what is sent."""

    def _slots(self) -> Iterator[_Slot]:
        for name, holder in self.lasting().items():
            if isinstance(holder, engine.Variable):
                yield _Slot(name, holder, 0)
            elif isinstance(holder, State):
                with contextlib.suppress(KeyError):  # past its last row
                    for row in itertools.count():
                        if holder[row] is not None:
                            yield _Slot(name, holder, row)

    def _symbols(self, slot: _Slot, random: set[Field]) -> Any:
        """The tree that every step starts with there."""
        places = itertools.count()

        def symbols(x: Symbolic) -> Symbolic:
            field, count = (slot.name, next(places)), len(real_numbers(x))
            if field in random or (x.ndim and x.kind in "fc"):
                return array_of([Variable(held=x.ndim > 1) for _ in range(count)], x)
            knowns = [Known(self.clock) for _ in range(count)]
            self._fields.update(dict.fromkeys(knowns, field))
            return array_of(knowns, x)

        return tree_map(symbols, slot.read())

    def _finished(self, drift: dict[Variable, Number]) -> Step:
        variables, knowns, wrong = dict[Variable, Variable](), {}, set[Field]()
        for slot, first in self._first.items():
            for old, new in zip(leaves(first), leaves(slot.read()), strict=True):
                new = new.astype(old.dtype) if old.kind == "c" else new
                terms = [next(iter(x.terms)) for x in real_numbers(old)]
                if terms and terms[0][0]:
                    olds = [variable for variable, _ in terms]
                    variables |= dict(zip(olds, as_variables(new, olds[0].held), strict=True))
                    continue
                for (_, (known,)), x in zip(terms, real_numbers(new), strict=True):
                    knowns[known] = x
                    wrong |= set() if is_known(x) else {self._fields[known]}
        if wrong:
            raise Retrace(wrong)
        moved = Symbolic(np.array([*drift.values()], object), "f")
        variables |= dict(zip(drift, as_variables(moved), strict=True))
        scored = (list(self._before), list(self._after))
        return Step(variables, knowns, self.clock.guards, *scored, list(self.channel.rounded))

    def traced(self, jumps: int, values: dict[int, float]) -> Step:
        """After so many jumps of the truth, at these values of the known numbers."""
        self._jumps, self.clock.guards, self.clock.values = jumps, [], dict(values)
        self.channel.rounded = {}
        for slot, first in self._first.items():
            slot.write(first)
        self.step(Symbolic(Polynomial.of(self.number), "i"))  # type: ignore[arg-type]
        drift = real_numbers(self.data.drifted_further()) if self.data.drift else []
        return self._finished(dict(zip(self.data.drift, drift, strict=True)))

    def called(
        self, part: Bound[Any], method: str, node: int, given: tuple, named: dict[str, Any]
    ) -> Any:
        """What a method that is not affine gives: new variables, with the `Call` as their origin.

        If the truth drifts, the call sees it at rest, and each estimate less the drift.
        """
        atoms = atoms_in(x for leaf in leaves(given[0]) for x in symbolic(leaf).source.flat)
        if wrong := {self._fields[atom] for atom in atoms if atom in self._fields}:
            raise Retrace(wrong)
        call = call_of(part, method, node, given, named)
        if not variables_in(call.random_numbers()) <= {*self.data.drift}:
            raise NoTheory(f"{method} is not linear, and what it reads depends on the state")
        for k in call.estimates if self.data.drift else ():
            x = call.inputs[k][0]
            call.inputs[k] = x, as_variables(x - self.data.drifted)

        def output(k: int) -> Symbolic:
            like, variables = call.inputs[k]
            call.outputs.append(tuple(Variable(call, y.held) for y in variables))
            new = array_of(call.outputs[-1], like)
            return new + self.data.drifted if self.data.drift and k in call.estimates else new

        return tree_map(output, call.arguments.trees[0])

    # As the driver.

    def sample(self, node: int, step: int) -> Any:
        return self.data.sample(node, self._jumps)

    def _error(self, snapshot: NodeSnapshot) -> tuple[Variable, ...]:
        estimate = symbolic(snapshot.algorithm.estimate(snapshot.state))
        estimate = estimate.astype(complex) if self.data.complex else estimate
        return as_variables(estimate - self.data.drifted if self.data.drift else estimate)

    def before(self, snapshot: NodeSnapshot, sample: Any) -> None:
        self._before[snapshot.node] = self._error(snapshot)

    def after(self, snapshot: NodeSnapshot) -> None:
        self._after[snapshot.node] = self._error(snapshot)

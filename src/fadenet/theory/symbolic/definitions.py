"""New variables for what a stage works out, so that no polynomial grows long.

Each is defined by a polynomial in earlier ones or, where code is not affine, by a `Call` of it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fadenet.engine import Generator, leaves, structure, tree_map
from fadenet.parts import Bound
from fadenet.theory.symbolic.arrays import Symbolic, from_real_numbers, real_numbers, symbolic
from fadenet.theory.symbolic.polynomial import (
    Known,
    NotAffine,
    Number,
    Polynomial,
    Variable,
    atoms_in,
    is_known,
    settled,
    substituted,
    terms_of,
    variables_in,
)


@dataclass(eq=False)
class Definitions:
    """Variables that were defined together, each with its real polynomial."""

    formulas: dict[Variable, Number] = field(default_factory=dict)

    def variable_for(self, x: Number, held: bool = False) -> Variable:
        terms = terms_of(x)
        if len(terms) == 1:
            (((y, atoms), coefficient),) = terms.items()
            if isinstance(y, Variable) and not atoms and coefficient == 1:
                return y
        new = Variable(self, held or any(y.held for y in variables_in([x])))
        self.formulas[new] = x
        return new


def as_variables(x: Symbolic, held: bool = False) -> tuple[Variable, ...]:
    """One for each of its real numbers."""
    definitions = Definitions()
    return tuple(definitions.variable_for(number, held) for number in real_numbers(x))


def array_of(variables: Iterable[int], like: Symbolic) -> Symbolic:
    return from_real_numbers([*map(Polynomial.of, variables)], like.shape, like.kind)  # type: ignore[arg-type]


def shorten(tree: Any) -> None:
    """Put a new symbol in place of each number that depends on the state, or on the clock alone."""
    definitions = Definitions()

    def short(x: Number) -> Number:
        if len(terms_of(x)) > 1 and is_known(x):
            return Polynomial.of(Known(next(iter(atoms_in([x]))).source, np.positive, (x,)))
        if any(y for y, _ in terms_of(x)):
            return Polynomial.of(definitions.variable_for(x))
        return x

    for leaf in leaves(tree):
        if isinstance(leaf, Symbolic):
            numbers = real_numbers(leaf)
            if any(short_form := [len(terms_of(x)) > 1 for x in numbers]):
                numbers = [
                    short(x) if long else x for x, long in zip(numbers, short_form, strict=True)
                ]
                leaf.source = from_real_numbers(numbers, leaf.shape, leaf.kind).source


class Taken(NamedTuple):
    """One of the readings of a call."""

    origin: Any
    reading: Any
    weight: Any
    settings: Any  # the node whose rule takes it in
    present: Any


class Arguments(NamedTuple):
    """What a call is given. Each of the `trees` of the state has its arrays' places in `inputs`."""

    trees: tuple[Any, ...]  # by position, with "readings" or "rng" for those
    named: dict[str, Any]  # the same for those that are given by name, and are not drawn
    single: bool  # whether there is at most one reading


@dataclass(eq=False)
class Call:
    """A method that is not affine, at one node. It gives a tree like its first argument.

    Its `inputs` are the distinct arrays of the state that it is given, each with its variables.
    All else is `drawn`: arguments and `readings` that depend on chance, but not on the state.
    """

    part: Bound[Any]
    method: str
    node: int
    arguments: Arguments
    inputs: list[tuple[Symbolic, tuple[Variable, ...]]]
    drawn: dict[str, Any]
    readings: list[Taken]
    estimates: frozenset[int]  # which of the inputs are estimates
    outputs: list[tuple[Variable, ...]] = field(default_factory=list)

    @property
    def kind(self) -> object:
        """Calls of one kind can be evaluated by one kernel."""
        shapes = [(x.shape, x.kind) for x, _ in self.inputs]
        return id(self.part.part), self.method, structure(self.arguments, repr), repr(shapes)

    def random_numbers(self) -> Iterator[Number]:
        for leaf in leaves((self.drawn, tuple(self.readings))):
            yield from leaf.source.flat


def _drawn(leaf: Any) -> Symbolic:
    """With the values that any known numbers have in this step."""
    x = symbolic(leaf)
    knowns = {y: settled(Polynomial.of(y)) for y in atoms_in(x.source.flat) if isinstance(y, Known)}
    if not knowns:
        return x
    return Symbolic(np.frompyfunc(lambda y: substituted(y, knowns), 1, 1)(x.source), x.kind)  # type: ignore[arg-type]


def call_of(
    part: Bound[Any], method: str, node: int, given: tuple[Any, ...], named: dict[str, Any]
) -> Call:
    """The call of `part.at(node).method(*given, **named)`, with no outputs as yet."""
    places: dict[tuple[Variable, ...], int] = {}
    inputs: list[tuple[Symbolic, tuple[Variable, ...]]] = []
    readings, single = list[Taken](), True

    def place(leaf: Any) -> int:
        x = symbolic(leaf)
        if x.kind in "bi":
            raise NotAffine(f"{method} is not linear, and keeps flags or whole numbers")
        if (variables := as_variables(x, held=x.ndim > 1)) not in places:
            places[variables] = len(inputs)
            inputs.append((x, variables))
        return places[variables]

    def note(total: float, taken: Any) -> float:
        reading = taken.reading._replace(present=None)
        numbers = taken.origin, reading, taken.weight, taken.settings.node, taken.present
        readings.append(tree_map(_drawn, Taken(*numbers)))
        return total

    def service(x: Any) -> str:
        nonlocal single
        if isinstance(x, Generator):
            return "rng"
        if not hasattr(x, "single"):
            return ""
        single = x.single
        x.fold(note, 0.0)
        return "readings"

    trees = tuple(service(x) or tree_map(place, x) for x in given)
    services = {name: kind for name, x in named.items() if (kind := service(x))}
    drawn = {name: tree_map(_drawn, x) for name, x in named.items() if name not in services}
    if "reading" in drawn:  # the caller sees to one that is missing
        drawn["reading"] = drawn["reading"]._replace(present=None)
    alike = [tree for tree in trees if type(tree) is type(trees[0])]
    estimates = frozenset(x for tree in alike if isinstance(x := _estimate(tree), int))
    return Call(
        part, method, node, Arguments(trees, services, single), inputs, drawn, readings, estimates
    )


def _estimate(tree: Any) -> Any:
    tree = getattr(tree, "belief", tree)
    return getattr(tree, "estimate", tree)

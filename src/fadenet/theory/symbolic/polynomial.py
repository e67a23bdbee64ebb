"""Numbers that are affine in a network's state, with coefficients that may be random.

A polynomial is a sum of terms  coefficient · atom · atom · … · variable. A variable is one number
of some node's state, and an atom is a random draw, or a number that changes with time but not by
chance. An LMS step is one: wᵢ + μ·uᵢ·v + Σ μ·uᵢ·uⱼ·(w°ⱼ − wⱼ). Whatever is not raises `NotAffine`,
so code that gets through is proven affine, and not merely found so at some points.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fadenet.engine.scalar import Scalar
from fadenet.errors import NoTheory
from fadenet.theory.symbolic.sources import Atom, Flag, Monomial, Source, Symbol

MOST_TERMS = 200_000  # in one number

Term = tuple[int, Monomial]  # its variable, or 0 for none, and its atoms
CONSTANT: Term = 0, ()


class NotAffine(NoTheory):
    """Code did something with the state that is no polynomial."""

    def __init__(self, reason: str = "what a node sends is not linear in its state") -> None:
        super().__init__(reason)


class Variable(Symbol):
    """One real number of the state, or one that a stage works out from it.

    `origin` is what defines it, if it is not one that the step starts with. A `held` one is part of
    a matrix, of which an approximate theory follows only the mean.
    """

    def __init__(self, origin: object = None, held: bool = False) -> None:
        self.origin, self.held = origin, held


class Clock(Source):
    """The source of what is the same in every run: the step's number, or a counter of a node's.

    Code that branches on such a number leaves a guard, and what it did holds for all steps at which
    the guards have the same values.
    """

    def __init__(self) -> None:
        self.guards: list[tuple[Number, float]] = []
        self.values: dict[int, float] = {}  # of its atoms, at the step that is being traced


class Known(Atom):
    """A number of a `Clock`: an input, or the `function` of some `inputs`."""

    def __init__(
        self, source: Source, function: Callable[..., float] | None = None, inputs: tuple = ()
    ) -> None:
        self.source, self.function, self.inputs = source, function, inputs


def _times(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    atoms = a + b
    for x in a:  # of two flags of one draw, the lower one implies the other
        if type(x) is Flag:
            for y in b:
                if y.source is x.source and type(y) is Flag:
                    k = atoms.index(x if x.level > y.level else y)
                    atoms = atoms[:k] + atoms[k + 1 :]
    return tuple(sorted(atoms))


def from_terms(terms: dict[Term, complex]) -> "Number":
    """A polynomial, or a plain number if that is all there is to it."""
    if len(terms) > 1 or (terms and CONSTANT not in terms):
        return Polynomial(terms)
    return terms.get(CONSTANT, 0.0)


class Polynomial(Scalar):
    """Its coefficients may be complex. Its variables and atoms are real."""

    rank = 4

    def __init__(self, terms: dict[Term, complex]) -> None:
        self.terms = terms

    @classmethod
    def of(cls, symbol: Symbol) -> "Polynomial":
        return cls({(0, (symbol,)) if isinstance(symbol, Atom) else (symbol, ()): 1.0})

    def __add__(self, other: Any) -> Any:
        terms, more = self.terms.copy(), terms_of(other)
        for key, coefficient in more.items():
            if total := terms.pop(key, 0.0) + coefficient:
                terms[key] = total
        return from_terms(terms)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Polynomial):
            return Polynomial({k: c * other for k, c in self.terms.items()}) if other else 0.0
        if len(self.terms) * len(other.terms) > MOST_TERMS:
            raise NotAffine(f"one number of the step has over {MOST_TERMS:,} terms")
        terms: dict[Term, complex] = {}
        for (x, a), c in self.terms.items():
            for (y, b), d in other.terms.items():
                if x and y:
                    raise NotAffine
                key = x or y, _times(a, b)
                if total := terms.pop(key, 0.0) + c * d:
                    terms[key] = total
        return from_terms(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return self + other * -1.0

    def __rsub__(self, other: Any) -> Any:
        return self * -1.0 + other

    def _mapped(self, function: Callable[[complex], complex]) -> "Number":
        return from_terms({key: x for key, c in self.terms.items() if (x := function(c))})

    def conjugate(self) -> "Number":
        return self._mapped(lambda c: c.conjugate())

    @property
    def real(self) -> "Number":
        return self._mapped(lambda c: c.real)

    @property
    def imag(self) -> "Number":
        return self._mapped(lambda c: c.imag)

    def cast(self, dtype: np.dtype) -> Any:
        return self

    @classmethod
    def apply(cls, name: str, *inputs: Any) -> Any:
        from fadenet.theory.symbolic.functions import evaluate  # which builds on this class

        return evaluate(name, *(x.item() if isinstance(x, np.generic) else x for x in inputs))

    def __bool__(self) -> bool:
        return bool(settled(self))

    @functools.cached_property
    def reciprocal(self) -> "Number":
        """Kept, so that all quotients by this number share its atom."""
        return self.apply("reciprocal", self)


Number = Any  # a `Polynomial`, or a plain number of any type


def terms_of(x: Number) -> dict[Term, complex]:
    return x.terms if isinstance(x, Polynomial) else {CONSTANT: x} if x else {}


def variables_in(numbers: Iterable[Number]) -> set[Variable]:
    return {y for x in numbers for y, _ in terms_of(x) if isinstance(y, Variable)}


def atoms_in(numbers: Iterable[Number]) -> set[Atom]:
    return {atom for x in numbers for _, atoms in terms_of(x) for atom in atoms}


def is_known(x: Number) -> bool:
    """Whether it is the same in every run."""
    return all(not y and all(type(z) is Known for z in atoms) for y, atoms in terms_of(x))


def value_of(x: Number, values: dict[int, Any]) -> Any:
    """Given those of its symbols, as numbers or as arrays. Those of `Known` ones are added."""
    total: complex = 0.0
    for (variable, atoms), coefficient in terms_of(x).items():
        for atom in atoms:
            if atom not in values and isinstance(atom, Known) and atom.function:
                values[atom] = 1.0 * atom.function(*(value_of(y, values) for y in atom.inputs))
            coefficient = coefficient * values[atom]
        total = total + (coefficient * values[variable] if variable else coefficient)
    return total


def settled(x: Number) -> float:
    """The plain value of a known number, for code that cannot go on without it."""
    if not isinstance(x, Polynomial):
        return x
    if not is_known(x):
        raise NotAffine
    if not (clock := next((atom.source for atom in atoms_in([x])), None)):
        return value_of(x, {})
    assert isinstance(clock, Clock)
    clock.guards.append((x, value := value_of(x, clock.values)))
    return value


def substituted(x: Number, numbers: Mapping[int, Number]) -> Number:
    """With these numbers in place of some of its variables or atoms."""
    total: dict[Term, complex] = {}
    for (variable, atoms), coefficient in terms_of(x).items():
        kept = 0 if variable in numbers else variable, tuple(y for y in atoms if y not in numbers)
        factors = (numbers[y] for y in (variable, *atoms) if y in numbers)
        for key, c in terms_of(math.prod(factors, start=from_terms({kept: coefficient}))).items():
            total[key] = total.get(key, 0.0) + c
    return from_terms({key: c for key, c in total.items() if c})

"""Numbers that are affine in a network's state, with coefficients that may be random.

A polynomial is a sum of terms  coefficient · atom · atom · … · variable. A variable is one number
of some node's state, and an atom is a random draw, or a number that changes with time but not by
chance. An LMS step is one: wᵢ + μ·uᵢ·v + Σ μ·uᵢ·uⱼ·(w°ⱼ − wⱼ). Whatever is not raises `NotAffine`,
so code that gets through is proven affine, and not merely found so at some points.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fadenet.engine.scalar import COMPARISONS, Scalar
from fadenet.errors import NoTheory
from fadenet.theory.symbolic.sources import Atom, Flag, Monomial, Source, Symbol, Uniform
from fadenet.theory.symbolic.tally import Outcome, Tally

MOST_TERMS = 200_000  # in one number
_MOST_FLAGS, _MOST_STEPS = 10, 1000  # of a function that is worked out case by case
_FEW_FLAGS = 3  # for which that is no more work than a `Tally`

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


def _made(terms: dict[Term, complex]) -> "Number":
    """A plain number, if that is all there is to it."""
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
        return _made(terms)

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
        return _made(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return self + other * -1.0

    def __rsub__(self, other: Any) -> Any:
        return self * -1.0 + other

    def _mapped(self, function: Callable[[complex], complex]) -> "Number":
        return _made({key: x for key, c in self.terms.items() if (x := function(c))})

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
        return evaluate(name, *(x.item() if isinstance(x, np.generic) else x for x in inputs))

    def __bool__(self) -> bool:
        return bool(settled(self))

    @functools.cached_property
    def reciprocal(self) -> "Number":
        return function_of(np.reciprocal, self)


Number = Any  # a `Polynomial`, or a plain number of any type


class NonZero(Polynomial):
    """The flag `x != 0`, which is worked out only if it has to be."""

    def __init__(self, x: Polynomial) -> None:
        self.x = x

    @functools.cached_property
    def terms(self) -> dict[Term, complex]:  # type: ignore[override]
        return terms_of(function_of(np.not_equal, self.x, 0))

    def divides(self, other: Number) -> bool:
        """Whether the other is x times something, and so is 0 when x is."""
        (variable, atoms), coefficient = max(self.x.terms.items())
        if variable or len(atoms) != 1:
            return False
        quotient = {
            (y, tuple(z for z in b if z != atoms[0])): c / coefficient
            for (y, b), c in terms_of(other).items()
            if atoms[0] in b
        }
        size = max(map(abs, terms_of(other).values()), default=0.0)
        return all(
            abs(c) <= 1e-13 * size for c in terms_of(self.x * _made(quotient) - other).values()
        )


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
        for key, c in terms_of(math.prod(factors, start=_made({kept: coefficient}))).items():
            total[key] = total.get(key, 0.0) + c
    return _made({key: c for key, c in total.items() if c})


def chosen(condition: Number, a: Number, b: Number) -> Number:
    """`np.where`, for a condition that is 0 or 1."""
    if not isinstance(condition, Polynomial):
        return a if condition else b
    difference = a - b
    if isinstance(condition, NonZero) and condition.divides(difference):
        return a
    return b + condition * difference


def _below(source: Uniform, level: float) -> Number:
    return Polynomial.of(source.flag(level)) if 0 < level < 1 else float(level >= 1)


def _by_cases(
    function: Callable[..., float], source: Uniform, levels: list[float], cases: list[list[Number]]
) -> Number:
    """A function of inputs that are `cases[k]` while a draw lies between levels k − 1 and k."""
    values = [function_of(function, *case) for case in cases]
    steps = zip(levels, values, values[1:], strict=False)
    return values[-1] + sum(_below(source, level) * (low - high) for level, low, high in steps)


def _of_uniform(function: Callable[..., float], draw: Atom, inputs: tuple[Number, ...]) -> Number:
    """A comparison or a rounding of a·draw + b is constant between the places where it jumps."""
    name, source = function.__name__, draw.source
    terms = terms_of(inputs[0] - inputs[-1] if name in COMPARISONS else inputs[0])
    a, b = terms.get((0, (draw,)), 0.0).real, terms.get(CONSTANT, 0.0).real
    linear = a and terms.keys() <= {CONSTANT, (0, (draw,))} and abs(a) <= _MOST_STEPS
    stepwise = name in (*COMPARISONS, "floor", "ceil", "trunc")
    if not (isinstance(source, Uniform) and linear and stepwise):
        raise NotAffine
    crossed = [0] if name in COMPARISONS else range(math.floor(b - abs(a)), math.ceil(b + abs(a)))
    levels = sorted(level for k in crossed if 0 < (level := (k - b) / a) < 1)
    middles = [(low + high) / 2 for low, high in zip([0, *levels], [*levels, 1], strict=True)]
    cases = [[substituted(x, {draw: middle}) for x in inputs] for middle in middles]
    return _by_cases(function, source, levels, cases)


def _of_a_count(
    function: Callable[..., Any], atoms: set[Atom], inputs: tuple[Number, ...]
) -> Outcome | None:
    """The function, if chance reaches it only through one count of many events."""
    random, tally = [x for x in inputs if atoms_in([x])], next(iter(atoms)).source
    if isinstance(tally, Tally) and all(x.source is tally for x in atoms):
        values = {x: x.values for x in atoms if isinstance(x, Outcome)}
        return Outcome(tally, 1.0 * function(*(value_of(x, values) for x in inputs)))  # type: ignore[arg-type]
    if len(random) > 1 or len(atoms) <= _FEW_FLAGS:
        return None
    count = Tally.of({monomial: c for (_, monomial), c in terms_of(random[0]).items()})  # type: ignore[misc]
    cases = (count.counts if count and x is random[0] else x for x in inputs)
    return Outcome(count, 1.0 * function(*cases)) if count else None


def function_of(function: Callable[..., Any], *inputs: Number) -> Number:
    """Any function of numbers that are known, or that chance gives only a few values."""
    atoms = atoms_in(inputs)
    if variables_in(inputs):
        raise NotAffine
    if not atoms:
        return np.asarray(function(*(value_of(x, {}) for x in inputs))).item()
    if outcome := _of_a_count(function, atoms, inputs):
        return Polynomial.of(outcome)
    first = min(atoms, key=lambda atom: (type(atom) is not Flag, type(atom) is Known, atom))
    if type(first) is Known:
        return Polynomial.of(Known(first.source, function, inputs))
    if not isinstance(first.source, Uniform) or not isinstance(first, Flag):
        return _of_uniform(function, first, inputs)
    if len({atom.source for atom in atoms}) > _MOST_FLAGS:
        raise NotAffine
    flags = [x for x in atoms if isinstance(x, Flag) and x.source is first.source]
    levels = sorted(flag.level for flag in flags)
    settings = [{flag: float(flag.level >= top) for flag in flags} for top in (*levels, 2.0)]
    cases = [[substituted(x, setting) for x in inputs] for setting in settings]  # type: ignore[arg-type]
    return _by_cases(function, first.source, levels, cases)


def _power(x: Number, exponent: Number) -> Number:
    if not isinstance(exponent, Polynomial) and exponent in range(5):
        return math.prod([x] * int(exponent))
    return function_of(np.power, x, exponent)


def _not_equal(a: Number, b: Number) -> Number:
    return NonZero(x) if isinstance(x := a - b, Polynomial) else x != 0


_ARITHMETIC: dict[str, Callable[..., Number]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "positive": lambda x: x,
    "conjugate": lambda x: x.conjugate(),
    "square": lambda x: x * x,
    "divide": lambda a, b: a * (b.reciprocal if isinstance(b, Polynomial) else 1 / np.array(b)[()]),
    "power": _power,
    "not_equal": _not_equal,
}


def evaluate(name: str, *inputs: Number) -> Number:
    """NumPy's ufunc of this name."""
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*inputs)
    if not hasattr(np, name):
        raise NotAffine
    return function_of(getattr(np, name), *inputs)

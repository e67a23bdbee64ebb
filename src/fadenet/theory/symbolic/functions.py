"""NumPy's functions of polynomials, wherever the result is a polynomial again.

Arithmetic always is, short of a product of two variables. Any other function must be free of the
state. It is then one of these, or else raises `NotAffine`:

    of known numbers            a new `Known` atom, worked out anew at each step
    of a count of many flags    a new `Outcome` of their `Tally`
    of a few flags              a sum over their cases, as f(x) = f(0) + x·(f(1) − f(0))
    of a uniform draw           the same, if it is a comparison or a rounding, which has few cases
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.engine.scalar import COMPARISONS
from fadenet.theory.symbolic.polynomial import (
    CONSTANT,
    Known,
    NotAffine,
    Number,
    Polynomial,
    Term,
    atoms_in,
    from_terms,
    substituted,
    terms_of,
    value_of,
    variables_in,
)
from fadenet.theory.symbolic.sources import Atom, Flag, Uniform
from fadenet.theory.symbolic.tally import Outcome, Tally

_MOST_FLAGS, _MOST_STEPS = 10, 1000  # of a function that is worked out case by case
_FEW_FLAGS = 3  # for which that is no more work than a `Tally`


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
            abs(c) <= 1e-13 * size for c in terms_of(self.x * from_terms(quotient) - other).values()
        )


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

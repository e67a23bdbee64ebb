"""Sources of randomness. Each is independent of all others, and knows its own moments."""

import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np

from fadenet.errors import NoTheory

_NUMBERS = itertools.count(1)
_HIGHEST_DEGREE = 4  # of a product of Gaussian draws. Isserlis' sum for its square has 764 terms


class Symbol(int):
    """A name for a number. It is an integer only so that it is quick to sort and to look up."""

    def __new__(cls, *_: object, **__: object) -> Self:
        return super().__new__(cls, next(_NUMBERS))


class Atom(Symbol):
    """One number that a source gives, such as an entry of a regressor."""

    def __init__(self, source: "Source", index: int = 0) -> None:
        self.source, self.index = source, index

    @property
    def joint(self) -> "Source":
        """The source that has its moments together with all the atoms that it depends on."""
        return self.source.tally or self.source


class Flag(Atom):
    """1 if a uniform draw is under the `level`, and else 0."""

    def __init__(self, source: "Source", level: float) -> None:
        self.source, self.level = source, level


Monomial = tuple[Atom, ...]  # a product, in ascending order


class Source:
    """The contract for a draw of some numbers that may depend on each other."""

    width = 1  # how many uniform numbers it takes to make one draw
    tally: "Source | None" = None  # the count that its flag has become a part of

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        """E[a·b] for each pair of these products of its atoms. The first is empty, so it is 1."""
        raise NotImplementedError


class Uniform(Source):
    """A draw from 0 to 1, with the flags that comparing it with a number gives."""

    def __init__(self) -> None:
        self.draw, self._flags = Atom(self), dict[float, Flag]()

    def flag(self, level: float) -> Flag:
        if level not in self._flags:
            self._flags[level] = Flag(self, level)
        return self._flags[level]

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        powers = np.array([m.count(self.draw) for m in monomials])
        levels = [min((x.level for x in m if isinstance(x, Flag)), default=1.0) for m in monomials]
        exponents = 1 + powers[:, None] + powers
        return np.asarray(np.minimum.outer(levels, levels) ** exponents / exponents)


class Subset(Source):
    """Flags at `count` of `size` places, all sets being as likely."""

    def __init__(self, size: int, count: int) -> None:
        self.atoms = [Atom(self, k) for k in range(size)]
        # The chance that 0, 1, 2, … given places are all chosen.
        taken = np.arange(size)
        self._chances = np.cumprod([1, *((count - taken) / (size - taken)).clip(0, 1)])

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        places = np.zeros((len(monomials), len(self.atoms)), int)
        for row, monomial in zip(places, monomials, strict=True):
            row[[x.index for x in monomial]] = 1
        counts = places.sum(axis=1)
        return np.asarray(self._chances[counts[:, None] + counts - places @ places.T])


class Normal(Source):
    """A real vector with this mean and covariance.

    It is Gaussian unless it has a `name`, and then no more is known of it than those two.
    """

    def __init__(self, covariance: np.ndarray, mean: np.ndarray | None = None, name: str = ""):
        self.covariance, self.name, self.width = covariance, name, len(covariance)
        self.mean = np.zeros(self.width) if mean is None else mean
        self.atoms = [Atom(self, k) for k in range(self.width)]

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        degree = max(map(len, monomials))
        if degree > (1 if self.name else _HIGHEST_DEGREE):
            raise NoTheory(
                f"it would take moments of order {2 * degree} of {self.name or 'a draw'}"
            )
        # Short products are filled up with a last entry that is always 1.
        mean, covariance = np.append(self.mean, 1), np.zeros((self.width + 1,) * 2)
        covariance[:-1, :-1] = self.covariance
        rows = np.array([[x.index for x in m] + [-1] * (degree - len(m)) for m in monomials])

        def isserlis(factors: list[np.ndarray]) -> np.ndarray | float:
            """E[x·f] = E x·E f + Σ Cov(x, y)·E[f / y], over the factors y of f."""
            if not factors:
                return 1.0
            first, *rest = factors
            total = mean[first] * isserlis(rest)
            for k, other in enumerate(rest):
                total = total + covariance[first, other] * isserlis(rest[:k] + rest[k + 1 :])
            return total

        return np.asarray(isserlis([*rows.T[:, :, None], *rows.T[:, None, :]]))


def real_form(matrices: np.ndarray) -> np.ndarray:
    """What acts on [Re x, Im x] as each complex matrix does on x."""
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])

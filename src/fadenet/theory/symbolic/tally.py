"""Functions of a count of independent events, as one over the number of nodes that take part.

Worked out case by case, such a function of n flags would have 2ⁿ terms. So its values are atoms of
their own, of one source with those flags, whose moments come from the count's generating function.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.limits import require
from fadenet.theory.symbolic.sources import Atom, Flag, Monomial, Source

_MOST_DRAWS, _MOST_WORK = 4, 1e9  # that decide one event; multiplications for the moments


class Outcome(Atom):
    """A function of a tally, by its value at each count."""

    def __init__(self, source: "Tally", values: np.ndarray) -> None:
        self.source, self.values = source, values


class _Event(NamedTuple):
    """By case of its flags: which are set, its chance, and what it adds to the count."""

    flags: list[Flag]
    cases: np.ndarray
    chances: np.ndarray
    counts: np.ndarray

    def holds(self, monomial: Monomial) -> np.ndarray:
        """By case, the product of those of its flags that are in the monomial."""
        return np.asarray(self.cases[:, [x in monomial for x in self.flags]].all(axis=1))


def _event(flags: list[Flag], terms: dict[Monomial, float]) -> _Event:
    cases = np.array(list(itertools.product((False, True), repeat=len(flags))))
    levels = np.array([flag.level for flag in flags])
    event = _Event(flags, cases, np.where(cases, levels, 1 - levels).prod(axis=1), np.zeros(0))
    own = (c * event.holds(atoms) for atoms, c in terms.items() if atoms and atoms[0] in flags)
    return event._replace(counts=sum(own, np.zeros(len(cases))))


class Tally(Source):
    """The count Σ coefficient·product of flags, which is a whole number from `least` on."""

    def __init__(self, terms: dict[Monomial, float], events: list[_Event]) -> None:
        self.terms, self._events = terms, events
        least = terms.get((), 0.0) + sum(x.counts.min() for x in events)
        self.counts = least + np.arange(1 + sum(np.ptp(x.counts) for x in events))
        for flag in (flag for event in events for flag in event.flags):
            flag.source.tally = self

    @classmethod
    def of(cls, terms: dict[Monomial, float]) -> "Tally | None":
        """None unless these are a count, of flags that are in no other one."""
        flags = {x for atoms in terms for x in atoms if isinstance(x, Flag)}
        if len({x.source for x in flags}) < len({x for atoms in terms for x in atoms}):
            return None
        if tallies := [x.source.tally for x in flags if x.source.tally]:
            known = tallies[0]
            return known if isinstance(known, Tally) and known.terms == terms else None
        groups: list[set[Flag]] = []
        for atoms in filter(None, terms):
            linked = [group for group in groups if not group.isdisjoint(atoms)]
            groups = [x for x in groups if x not in linked] + [
                flags.intersection(atoms).union(*linked)
            ]
        if max(map(len, groups)) > _MOST_DRAWS or any(
            c not in range(-8, 9) for a, c in terms.items() if a
        ):
            return None
        return cls(terms, [_event(sorted(group), terms) for group in groups])

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        """E[a·b·z^count] is a product over the events, and its Fourier transform is by count."""
        work = len(monomials) ** 2 * len(self.counts) * len(self._events)
        require(work, _MOST_WORK, "the work on a mean over the nodes that take part")
        known = {flag for event in self._events for flag in event.flags}
        if not all(x in known or isinstance(x, Outcome) for atoms in monomials for x in atoms):
            raise NoTheory("a draw that decides who is counted is also used in another way")
        turns = np.exp(2j * np.pi * np.arange(len(self.counts)) / len(self.counts))
        product = np.ones((len(turns), len(monomials), len(monomials)), complex)
        for event in self._events:
            held = np.array([event.holds(atoms) for atoms in monomials])
            powers = turns[:, None] ** (event.counts - event.counts.min()) * event.chances
            product *= (held * powers[:, None]) @ held.T
        by_count = np.fft.fft(product, axis=0).real / len(turns)
        ones = np.ones(len(turns))
        values = np.array(
            [
                math.prod((x.values for x in atoms if isinstance(x, Outcome)), start=ones)
                for atoms in monomials
            ]
        )
        return np.asarray(np.einsum("ak,kab,bk->ab", values, by_count, values))

"""Sensors whose readings go missing independently, and the mean effect of an update."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fadenet.theory.tracking.algebra import update
from fadenet.theory.tracking.moments import distinct

MOST_PATTERNS = 256


@dataclass(frozen=True)
class Arrivals:
    """Kinds of sensor, with how many there are of each. Each is lost independently."""

    information: np.ndarray
    rates: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, information: np.ndarray, rates: np.ndarray) -> Self:
        useful = (rates > 0) & information.any(axis=(1, 2))
        information, rates = information[useful], rates[useful]
        if not len(rates):
            return cls(information, rates, np.zeros(0, int))
        first, which = distinct(np.column_stack([information.reshape(len(rates), -1), rates])[None])
        return cls(information[first], rates[first], np.bincount(which))

    def total(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        return np.tensordot(self.counts * weights, self.information, 1)

    @property
    def silence(self) -> float:
        """The chance that nothing arrives."""
        return float(np.prod((1 - self.rates) ** self.counts))

    @functools.cached_property
    def _patterns(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The chance and the information of all that can arrive, if there are few cases."""
        options = [
            range(count if rate == 1 else 0, count + 1)
            for count, rate in zip(self.counts.tolist(), self.rates, strict=True)
        ]
        if math.prod(map(len, options)) > MOST_PATTERNS:
            return None
        arrived = np.array(list(itertools.product(*options)), int)
        ways = np.vectorize(math.comb, otypes=[float])(self.counts, arrived)
        chances = ways * self.rates**arrived * (1 - self.rates) ** (self.counts - arrived)
        return chances.prod(axis=1), np.tensordot(arrived, self.information, 1)

    def expected_update(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E (P⁻¹ + J)⁻¹ over the information J that arrives, and its derivative.

        That is given as matrices A, for which a change δ of P changes the mean by Σ A·δ·Aᵀ. With
        too many patterns, it is the covariance of the best filter with one gain a sensor, which is
        more.
        """
        if self._patterns:
            chances, information = self._patterns
            updated, kept = update(covariance, information)
            return np.tensordot(chances, updated, 1), np.sqrt(chances)[:, None, None] * kept
        rates = self.rates[:, None, None]
        worth = rates * update(self.information, (1 - rates) * covariance)[0]
        updated, kept = update(covariance, np.tensordot(self.counts, worth, 1))
        jitter = np.sqrt(self.counts[:, None, None] * (1 - rates) / rates) * (updated @ worth)
        return updated, np.concatenate([kept[None], jitter])

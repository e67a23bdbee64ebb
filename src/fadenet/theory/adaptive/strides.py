"""Many cycles at once, for as long as the regression of a rule stays much the same.

With its slopes and residuals frozen, a cycle is  m ← B·m + c  and  P ← B·P·Bᵀ + Q.  Doubling then
gives 2ⁿ cycles in 3n products of matrices, so a tiny step takes hardly longer than a large one.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fadenet.theory.lms.operators import krylov
from fadenet.theory.lms.system import symmetrised
from fadenet.theory.symbolic.moments import Moments, Passage, StepMap, again, mean_map

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SOLVED = 1e-4  # of a residual, relative to the first
_RELAXED = 1e-8  # the most that B² differs from B, once only modes that never decay are left


class Stride(NamedTuple):
    """Some cycles. Held numbers move by a sparse matrix and an offset of their own."""

    matrix: np.ndarray
    offset: np.ndarray
    noise: np.ndarray
    held: "csr_array | None"

    def __call__(self, moments: Moments) -> Moments:
        covariance = self.matrix @ moments.covariance @ self.matrix.T + self.noise
        return Moments(self.moved(moments.mean) + self.offset, (covariance + covariance.T) / 2)

    def moved(self, mean: np.ndarray) -> np.ndarray:
        size = len(self.matrix)
        own = self.matrix @ mean[:size]
        return own if self.held is None else np.append(own, self.held @ mean[size:])


def _held_map(cycle: list[StepMap], passages: list[Passage]) -> "csr_array":
    """What `mean_map` is, for the held numbers. They are many and hardly mix, so it is sparse."""
    from scipy.sparse import csr_array, eye_array, vstack

    count = len(passages[0].moments.covariance)
    matrix = eye_array(len(passages[0].moments.mean) - count, format="csr")
    for step, passage in zip(cycle, passages, strict=True):
        layers = step.layers
        rows = np.zeros(layers.length, int)  # of the matrix, for each place
        rows[layers.enters[count:]] = np.arange(matrix.shape[0])
        for layer in passage.maps:
            if (first := layer.varying.shape[0]) < len(layer.rows):
                own = layer.matrix[first:]
                own = csr_array(
                    (own.data, rows[own.indices], own.indptr), (own.shape[0], matrix.shape[0])
                )
                rows[layer.rows[first:]] = matrix.shape[0] + np.arange(own.shape[0])
                matrix = vstack([matrix, own @ matrix], "csr")
        matrix = matrix[rows[layers.leaves[count:]]]
    return matrix


class Strides:
    """Those of one cycle, which took these moments through these passages."""

    def __init__(self, cycle: list[StepMap], start: Moments, passages: list[Passage]) -> None:
        self._cycle, self._start, self._passages = cycle, start, passages
        self.relaxed: int | None = None  # the doublings after which B no longer changes

    @functools.cached_property
    def _strides(self) -> list[Stride]:
        matrix, end = mean_map(self._cycle, self._passages), self._passages[-1].moments
        held = _held_map(self._cycle, self._passages) if len(end.mean) > len(matrix) else None
        mean, covariance = Stride(matrix, 0 * end.mean, 0 * end.covariance, held)(self._start)
        return [Stride(matrix, end.mean - mean, end.covariance - covariance, held)]

    def of(self, doublings: int) -> Stride:
        """The stride of 2 to the power `doublings` cycles."""
        while len(self._strides) <= doublings:
            last = self._strides[-1]
            matrix, held = last.matrix, None if last.held is None else last.held @ last.held
            if self.relaxed is None:
                matrix, more = matrix @ matrix, matrix @ last.noise @ matrix.T
                if abs(matrix - last.matrix).max() < _RELAXED:
                    self.relaxed, self._added = len(self._strides), matrix @ more @ matrix.T
            else:  # what is left grows evenly
                more = self._added = 2 * self._added
            offset = last.moved(last.offset) + last.offset
            self._strides.append(Stride(matrix, offset, last.noise + more, held))
        return self._strides[doublings]

    def relaxation(self, most: int) -> int:
        """The doublings after which B no longer changes, or 0 if that takes more than the most."""
        while self.relaxed is None and len(self._strides) < most:
            self.of(len(self._strides))
        return self.relaxed or 0

    def stepped(self, moments: Moments, cycles: int) -> Moments:
        """One cycle at a time, so that only the regressions are frozen, and not all of Q."""
        for _ in range(cycles):
            *_, last = again(self._cycle, self._passages, moments)
            moments = last.moments
        return moments

    def fed_back(self, covariance: np.ndarray) -> np.ndarray:
        """Σ Bⁿ·V·Bⁿᵀ, where V is the part of Q that random links make of this covariance."""
        assert self.relaxed
        matrix, (mean, before) = self.of(0).matrix, self._start
        after = self.stepped(Moments(mean, before + covariance), 1).covariance
        total = after - self._passages[-1].moments.covariance - matrix @ covariance @ matrix.T
        for stride in self._strides[: self.relaxed]:
            total = total + stride.matrix @ total @ stride.matrix.T
        return total

    def balanced(self, moments: Moments) -> Moments:
        """The end of a long stride from its start, with Q taken at that end too.

        The change X of the covariance then solves X = the plain stride's change + fed_back(X).
        """
        assert self.relaxed
        mean, covariance = self.of(self.relaxed)(moments)
        sizes = np.sqrt(covariance.diagonal().clip(1e-300))
        units = np.outer(sizes, sizes)
        change, _ = krylov(
            lambda x: x - self.fed_back(x * units) / units,
            lambda x: x,
            (covariance - moments.covariance) / units,
            _SOLVED,
        )
        return Moments(mean, moments.covariance + symmetrised(change) * units)

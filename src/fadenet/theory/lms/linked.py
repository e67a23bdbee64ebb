"""Linked nodes that each hold an estimate: the joint moments of all their errors."""

import functools

import numpy as np

from fadenet.theory.lms.groups import groups, labels, upstream
from fadenet.theory.lms.operators import Operator
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.stages import MomentStage, stages_of
from fadenet.theory.lms.system import (
    ROUNDING,
    Moments,
    MomentSystem,
    NodeErrors,
    Stability,
    diagonal_blocks,
    symmetrised,
    trace,
    trace_of_product,
)
from fadenet.theory.seen import Seen

_FAINT = 1e-4  # of the largest MSD


class LinkedNodes(MomentSystem):
    """The stacked errors x of a connected group, whose second moment follows

        P ← B·P·Bᴴ + V(P) + C

    B is the recursion of the mean, V what random regressors and links add, and C the noises. The
    truth is a last block of x, since a gain other than 1 lets it into the errors.
    """

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self.blocks = recursion, recursion.nodes + 1
        self.rows, self._kind = recursion.nodes * recursion.taps, recursion.parameter.dtype

    @functools.cached_property
    def stages(self) -> list[MomentStage]:
        return stages_of(self._recursion)

    def _mean_change(self, x: np.ndarray) -> np.ndarray:
        """What an iteration adds to the errors' means, for columns of errors and truth."""
        x = x.reshape(self.blocks, self._recursion.taps, -1)
        total = np.zeros_like(x)
        for stage in self.stages:
            total = stage.moved(total) + stage.shift(x)
        return total[:-1].reshape(self.rows, -1)

    def passed(self, second: np.ndarray, forced: bool) -> np.ndarray:
        """The second moment an iteration later. Unless `forced`, without the noises."""
        for stage in self.stages:
            second = stage.passed(second, forced)
        return second

    def whole(self, errors: np.ndarray, mean: np.ndarray | None = None) -> np.ndarray:
        """The errors' second moment, bordered by that of a fixed truth, which is 0 by default."""
        size, taps = self.rows, self._recursion.taps
        whole = (
            np.zeros((size + taps,) * 2, self._kind)
            if mean is None
            else np.outer(mean, mean.conj())
        )
        whole[:size, :size] = errors
        return whole.reshape(self.blocks, taps, self.blocks, taps)

    def errors_only(self, second: np.ndarray) -> np.ndarray:
        return second[:-1, :, :-1].reshape(self.rows, self.rows)

    @functools.cached_property
    def mean_map(self) -> np.ndarray:
        """B − I, for the recursion B of the errors' means."""
        return self._mean_change(
            np.eye(self.rows + self._recursion.taps, self.rows, dtype=self._kind)
        )

    @functools.cached_property
    def _rounding(self) -> float:
        return float(ROUNDING * max(1, abs(self.mean_map).sum(axis=1).max()))

    @functools.cached_property
    def _operator(self) -> Operator:
        def change(x: np.ndarray) -> np.ndarray:
            return np.asarray(self.errors_only(self.passed(self.whole(x), forced=False)) - x)

        return Operator(change, self.mean_map, self._rounding)

    @functools.cached_property
    def _strong(self) -> np.ndarray:
        return labels(self._recursion.nodes, self._recursion.hops(), "strong")

    @property
    def overflow(self) -> float:
        """NaN with one-way links: it spreads upstream, where the errors may well be finite."""
        return np.nan if self._strong.any() else np.inf

    def stability(self, radius: bool) -> Stability:
        # One-way links make the map block triangular and often defective. Its eigenvalues are
        # well conditioned only in the diagonal blocks: the sets of nodes that reach each other.
        if not self._strong.any():
            return self._own_stability(radius)
        parts = groups(self._recursion, self._strong)
        return Stability.worst([LinkedNodes(part)._own_stability(radius) for _, part in parts])

    def _own_stability(self, radius: bool) -> Stability:
        if not np.isfinite(np.linalg.norm(self.mean_map)):
            return Stability(False, np.inf, np.inf)
        return self._operator.stability(radius)

    def steady_mean(self) -> np.ndarray:
        """Of the errors and the truth."""
        mean = np.append(np.zeros(self.rows), self._recursion.parameter)
        for _ in range(2 if self._recursion.hops().scaling else 0):  # the second time refines it
            mean[: self.rows] -= np.linalg.solve(self.mean_map, self._mean_change(mean))[:, 0]
        return mean

    def settled(self) -> NodeErrors:
        """The residual sums what each stage adds, since P after less P before would cancel."""
        recursion, mean = self._recursion, self.steady_mean()

        def residual(errors: np.ndarray) -> np.ndarray:
            second = self.whole(errors, mean)
            total = self.stages[0].change(second)
            for stage in self.stages[1:]:
                total = stage.passed(total, forced=False) + stage.change(second)
            if recursion.drift is not None:
                total += recursion.drift[:, None]
            return symmetrised(self.errors_only(total))

        second = self.whole(self._operator.solve(residual), mean)
        _, seen = self.advance(Moments(mean.reshape(self.blocks, -1), second))
        errors = np.array(NodeErrors.of(seen))
        # The solution is accurate as a whole. Nodes far below the rest, which one-way links
        # shield from them, get their own digits from a solution without the rest.
        hops = recursion.hops()
        sources = upstream(hops, errors[0] < _FAINT * errors[0].max())
        if sources.any() and not sources.all():
            heard = hops.only(np.flatnonzero(sources[hops.receivers]))
            errors[:, sources] = LinkedNodes(
                recursion.among(np.flatnonzero(sources), heard)
            ).settled()
        return NodeErrors(*errors)

    def advance(self, moments: Moments) -> tuple[Moments, Seen]:
        mean, second = moments.mean[..., None], self.passed(moments.second, forced=True)
        for stage in self.stages:
            mean = stage.moved(mean)
        before, after = diagonal_blocks(moments.second)[:-1], diagonal_blocks(second)[:-1]
        emse = trace_of_product(self._recursion.covariances, before)
        return Moments(mean[..., 0], second), Seen(np.array([trace(after), emse]), mean[:-1, :, 0])

    def work(self, iterations: float) -> float:
        recursion, calls = self._recursion, len(self._recursion.order.stages)
        return iterations * (8e5 * calls + self.rows**2 * (400 + recursion.nodes + recursion.taps))

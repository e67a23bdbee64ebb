"""Each stage of an iteration as a random affine map of the stacked errors x.

A move adds D·x to x, where D is its mean effect, and a term of mean 0 that is uncorrelated with x
and between nodes. So the second moment becomes (I + D)·P·(I + D)ᴴ, plus that term's covariance on
the diagonal blocks. Each kind of move has these methods:

    moved, moved_back     (I + D)·x and (I + D)ᴴ·x
    shift                 D·x, subtracting first, which keeps the digits of nearly equal errors
    half_covariance       an H(P) for which that covariance is H + Hᴴ, without the noises
    precise_…             the same with the errors' common part taken out first, for residuals
    add_adjoint_source    the transpose of the linear map H, for gradients
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.system import dagger, diagonal_blocks, gradient_covariance

_SPARSE = 0.04  # the share of entries under which a sparse product is the quicker


class Adapting:
    """An LMS step adds −μ·uᴴ·(u·e + v) to a node's error e, so D is −μR."""

    def __init__(self, recursion: Recursion) -> None:
        rest = np.zeros((1, recursion.taps, recursion.taps))  # the truth takes no step
        self._minus_mu_r = np.concatenate([-recursion.scaled_covariances(), rest])
        self._gamma = recursion.gamma
        self._kept = self._minus_mu_r + np.eye(recursion.taps)
        self.noise = np.concatenate([recursion.step_noises(), rest])

    def shift(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._minus_mu_r @ x)

    def moved(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._kept @ x)

    def half_covariance(self, second: np.ndarray) -> np.ndarray:
        return gradient_covariance(self._minus_mu_r, diagonal_blocks(second), self._gamma) / 2

    def add_adjoint_source(self, half: np.ndarray, adjoint: np.ndarray) -> None:
        diagonal_blocks(half)[...] += self.half_covariance(adjoint)

    moved_back, precise_half_covariance = moved, half_covariance


class Combining:
    """A link adds a·β·(g·eₗ + (1 − g)·w − q − eₖ) to eₖ, where β says that its message arrived."""

    def __init__(self, recursion: Recursion) -> None:
        hops, blocks = recursion.hops(), recursion.nodes + 1
        ends: tuple[Any, ...] = hops.senders, hops.receivers, -1

        def table(*terms: np.ndarray | float) -> np.ndarray:
            """From what each link takes of its sender, its receiver and the truth."""
            sums = np.zeros((blocks, blocks))
            for column, term in zip(ends, terms, strict=True):
                np.add.at(sums, (hops.receivers, column), term)
            return sums

        a, p, m = hops.weights, hops.arrival, hops.mean
        lost, faded = a * a * p * (1 - p), a * a * p * hops.variance
        self._mixing = table(a * p * m, -a * p, a * p * (1 - m))
        self._kept, self._random = self._mixing + np.eye(blocks), bool(lost.any() or faded.any())
        if len(a) + blocks < _SPARSE * blocks**2:
            from scipy.sparse import csr_array

            self._mixing, self._kept = csr_array(self._mixing), csr_array(self._kept)
        self._on_squares = table(lost * m * m + faded, lost, lost * (1 - m) ** 2 + faded) / 2
        self._on_truth = table(lost * m * (1 - m) - faded, 0, 0)
        self._on_own = table(-lost * m, 0, -lost * (1 - m))
        self.noise = np.zeros((blocks, *hops.noise.shape[1:]), hops.noise.dtype)
        np.add.at(self.noise, hops.receivers, (a * a * p)[:, None, None] * hops.noise)

    def shift(self, x: np.ndarray) -> np.ndarray:
        return _mixed(self._mixing, x - x[0])

    def moved(self, x: np.ndarray) -> np.ndarray:
        return _mixed(self._kept, x)

    def moved_back(self, x: np.ndarray) -> np.ndarray:
        return _mixed(self._kept.T, x)

    def half_covariance(self, second: np.ndarray) -> np.ndarray:
        if not self._random:
            return 0 * self.noise
        return (
            _mixed(self._on_squares, diagonal_blocks(second))
            + _mixed(self._on_truth, second[:, :, -1])
            + dagger((self._on_own[:, None, None] @ second)[:, :, 0])
        )

    def precise_half_covariance(self, second: np.ndarray) -> np.ndarray:
        return self.half_covariance(second - second[0, :, :1]) if self._random else 0 * self.noise

    def add_adjoint_source(self, half: np.ndarray, adjoint: np.ndarray) -> None:
        """Adds the adjoint of `half_covariance`."""
        if self._random:
            own = diagonal_blocks(adjoint)
            half += self._on_own.T[:, None, :, None] * own.swapaxes(0, 1)
            half[:, :, -1] += _mixed(self._on_truth.T, own)
            diagonal_blocks(half)[...] += _mixed(self._on_squares.T, own)


def _mixed(table: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The table is real, so complex blocks take half the time as pairs of reals."""
    reals = np.ascontiguousarray(blocks).reshape(len(blocks), -1).view(float)
    return np.asarray(table @ reals).view(blocks.dtype).reshape(blocks.shape)


def _turned(x: np.ndarray) -> np.ndarray:
    """The conjugate transpose of a square matrix whose rows are in blocks."""
    return np.conjugate(x.reshape(-1, x.shape[-1]).T, order="C").reshape(x.shape)


class MomentStage:
    """Moves that all nodes make at once, on arrays of blocks, taps and columns."""

    def __init__(self, moves: Sequence[Adapting | Combining]) -> None:
        self._moves, self._noise = moves, sum(move.noise for move in moves)

    def shift(self, x: np.ndarray) -> np.ndarray:
        """D·x."""
        return np.asarray(sum(move.shift(x) for move in self._moves))

    def moved(self, x: np.ndarray) -> np.ndarray:
        """x + D·x."""
        total = self._moves[0].moved(x)
        for move in self._moves[1:]:
            total += move.shift(x)
        return total

    def _with_noise(self, second: np.ndarray, half: np.ndarray | float, forced: bool) -> np.ndarray:
        diagonal_blocks(second)[...] += half + dagger(np.asarray(half)) + forced * self._noise
        return second

    def passed(self, second: np.ndarray, forced: bool) -> np.ndarray:
        """The second moment after it. Unless `forced`, there is no noise."""
        moved = self.moved(_turned(self.moved(second.reshape(*second.shape[:2], -1))))
        half = sum((move.half_covariance(second) for move in self._moves), 0 * self._noise)
        return self._with_noise(moved.reshape(second.shape), half, forced)

    def change(self, second: np.ndarray) -> np.ndarray:
        """What it adds to a second moment, with the noise."""
        rows = self.shift(second.reshape(*second.shape[:2], -1))
        columns = _turned(rows)
        half = sum((move.precise_half_covariance(second) for move in self._moves), 0 * self._noise)
        return self._with_noise(
            (rows + columns + self.shift(columns)).reshape(second.shape), half, True
        )

    def moved_back(self, x: np.ndarray) -> np.ndarray:
        """x + Dᴴ·x."""
        total = self._moves[0].moved_back(x)
        for move in self._moves[1:]:
            total += move.moved_back(x) - x
        return total

    def adjoint_before(self, adjoint: np.ndarray) -> np.ndarray:
        """The adjoint of `passed` without noise."""
        half = (
            self.moved_back(_turned(self.moved_back(adjoint.reshape(*adjoint.shape[:2], -1)))) / 2
        )
        for move in self._moves:
            move.add_adjoint_source(half.reshape(adjoint.shape), adjoint)
        return np.asarray(half + _turned(half)).reshape(adjoint.shape)


def stages_of(recursion: Recursion) -> list[MomentStage]:
    kinds: dict[str, type[Adapting | Combining]] = {"adapt": Adapting, "combine": Combining}
    return [
        MomentStage([kinds[move](recursion) for move in moves]) for moves in recursion.order.stages
    ]

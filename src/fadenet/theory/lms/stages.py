"""Each phase as a random affine map of the stacked errors, which moves their moments exactly.

A move adds D·x to the stack x, and a shock that is uncorrelated with x and between nodes. A `shift`
subtracts before it multiplies, which is slower but keeps the digits in which the nodes' nearly
equal errors differ under a tiny step.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.system import adjoint, diagonal_blocks, gradient_spread

_SPARSE = 0.04  # the share of entries under which a sparse product is the quicker


class Adapting:
    def __init__(self, recursion: Recursion) -> None:
        rest = np.zeros((1, recursion.taps, recursion.taps))  # the truth takes no step
        self._pushes, self._gamma = np.concatenate([-recursion.pulls(), rest]), recursion.gamma
        self._kept = self._pushes + np.eye(recursion.taps)
        self.noise = np.concatenate([recursion.step_noises(), rest])

    def shift(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._pushes @ x)

    def moved(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._kept @ x)

    def half_shock(self, second: np.ndarray) -> np.ndarray:
        return gradient_spread(self._pushes, diagonal_blocks(second), self._gamma) / 2

    def half_charge(self, half: np.ndarray, price: np.ndarray) -> None:
        diagonal_blocks(half)[...] += self.half_shock(price)

    returned, careful_half_shock = moved, half_shock


class Combining:
    """A link adds a·β·(g·eₗ + (1 − g)·w − q − eₖ) to eₖ, where β says that its message arrived."""

    def __init__(self, recursion: Recursion) -> None:
        hops, blocks = recursion.hops(), recursion.nodes + 1
        ends: tuple[Any, ...] = hops.senders, hops.receivers, -1

        def table(*terms: Any) -> np.ndarray:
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

    def returned(self, x: np.ndarray) -> np.ndarray:
        return _mixed(self._kept.T, x)

    def half_shock(self, second: np.ndarray) -> Any:
        if not self._random:
            return 0.0
        return (
            _mixed(self._on_squares, diagonal_blocks(second))
            + _mixed(self._on_truth, second[:, :, -1])
            + adjoint((self._on_own[:, None, None] @ second)[:, :, 0])
        )

    def careful_half_shock(self, second: np.ndarray) -> Any:
        return self.half_shock(second - second[0, :, :1]) if self._random else 0.0

    def half_charge(self, half: np.ndarray, price: np.ndarray) -> None:
        """Adds the adjoint of `half_shock`."""
        if self._random:
            own = diagonal_blocks(price)
            half += self._on_own.T[:, None, :, None] * own.swapaxes(0, 1)
            half[:, :, -1] += _mixed(self._on_truth.T, own)
            diagonal_blocks(half)[...] += _mixed(self._on_squares.T, own)


def _mixed(table: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The table is real, so complex blocks take half the time as pairs of reals."""
    reals = np.ascontiguousarray(blocks).reshape(len(blocks), -1).view(float)
    return np.asarray(table @ reals).view(blocks.dtype).reshape(blocks.shape)


def _turned(x: np.ndarray) -> np.ndarray:
    """The adjoint of a square matrix whose rows are in blocks."""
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

    def _shocked(self, second: np.ndarray, half: Any, forced: bool) -> np.ndarray:
        diagonal_blocks(second)[...] += half + adjoint(half) + forced * self._noise
        return second

    def passed(self, second: np.ndarray, forced: bool) -> np.ndarray:
        """The second moment after it. Unless `forced`, there is no noise."""
        moved = self.moved(_turned(self.moved(second.reshape(*second.shape[:2], -1))))
        half = sum((move.half_shock(second) for move in self._moves), 0 * self._noise)
        return self._shocked(moved.reshape(second.shape), half, forced)

    def change(self, second: np.ndarray) -> np.ndarray:
        """What it adds to a second moment, with the noise."""
        rows = self.shift(second.reshape(*second.shape[:2], -1))
        columns = _turned(rows)
        half = sum((move.careful_half_shock(second) for move in self._moves), 0 * self._noise)
        return self._shocked(
            (rows + columns + self.shift(columns)).reshape(second.shape), half, True
        )

    def returned(self, x: np.ndarray) -> np.ndarray:
        """x + Dᴴ·x."""
        total = self._moves[0].returned(x)
        for move in self._moves[1:]:
            total += move.returned(x) - x
        return total

    def priced(self, price: np.ndarray) -> np.ndarray:
        """The adjoint of `passed` without noise."""
        half = self.returned(_turned(self.returned(price.reshape(*price.shape[:2], -1)))) / 2
        for move in self._moves:
            move.half_charge(half.reshape(price.shape), price)
        return np.asarray(half + _turned(half)).reshape(price.shape)


def stages_of(recursion: Recursion) -> list[MomentStage]:
    kinds: dict[str, Any] = {"adapt": Adapting, "combine": Combining}
    return [
        MomentStage([kinds[move](recursion) for move in moves]) for moves in recursion.order.stages
    ]

"""The stages of an LMS iteration, run forwards on second moments and backwards on their prices.

The price Λ of a moment P says what a change costs: d(MSD) = tr(Λ·dP). Both are matrices over
blocks of taps: one for each estimate that is held, and a last one for the truth.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fadenet.theory.lms import Recursion
from fadenet.theory.lms.recursion import Hops
from fadenet.theory.lms.steady import is_lossless_ring
from fadenet.theory.lms.system import adjoint, diagonal_blocks, gradient_spread, trace_of_product


@dataclass
class Slopes:
    """Of a cost, by the logarithm of each step and by each weight, and where that cost arises."""

    steps: np.ndarray
    weights: np.ndarray
    node_noise: np.ndarray
    link_noise: np.ndarray
    link_gain: np.ndarray

    @classmethod
    def zero(cls, nodes: int, links: int) -> "Slopes":
        return cls(*(np.zeros(size) for size in (nodes, links, nodes, links, links)))


class _Adapting:
    def __init__(self, recursion: Recursion, nodes: np.ndarray, homes: np.ndarray) -> None:
        steps = recursion.node_steps[nodes] / (recursion.nodes if recursion.order.central else 1)
        self._nodes, self._homes, self._gamma = nodes, homes[nodes], recursion.gamma
        self._pulls = steps[:, None, None] * recursion.covariances[nodes]
        self._noise = (steps * recursion.noise_variances[nodes])[:, None, None] * self._pulls
        self.rows = self._homes - self._homes[0]

    def fill(self, shift: np.ndarray) -> None:
        np.add.at(shift.swapaxes(1, 2), (self.rows, self._homes), -self._pulls)

    def shocks(self, second: np.ndarray, forced: bool) -> np.ndarray:
        spread = gradient_spread(self._pulls, second[self._homes, :, self._homes], self._gamma)
        return spread + self._noise if forced else spread

    def charge(self, price: np.ndarray, own: np.ndarray) -> None:
        spread = gradient_spread(self._pulls, own, self._gamma)  # the map is its own adjoint
        np.add.at(diagonal_blocks(price), self._homes, spread)

    def record(self, to: Slopes, second: Any, own: Any, moved: Any, forced: bool) -> None:
        pulled = trace_of_product(moved[self.rows, :, self._homes], self._pulls)
        to.steps[self._nodes] += 2 * (trace_of_product(own, self.shocks(second, forced)) - pulled)
        to.node_noise[self._nodes] += trace_of_product(own, self._noise)


class _Combining:
    """A link has three ends: its sender, its receiver and the truth."""

    def __init__(self, hops: Hops, links: np.ndarray, homes: np.ndarray, first: int) -> None:
        self._links, self._weights = links, hops.weights
        p, m, one = hops.arrival[:, None], hops.mean, np.ones(len(links))
        truth = np.full(len(links), homes.max() + 1)
        self._ends = np.column_stack([homes[hops.senders], homes[hops.receivers], truth])
        taps = hops.noise.shape[-1]
        places = self._ends[..., None] * taps + np.arange(taps)
        # Of the block of each pair of ends, in a flat moment: NumPy scatters far quicker into that.
        self._entries = (
            places[:, :, None, :, None] * (homes.max() + 2) * taps + places[:, None, :, None]
        )
        heard, sent = np.column_stack([m, -one, 1 - m]), np.outer(one, [1, 0, -1])
        lost, faded = p * (1 - p) * heard, p * hops.variance[:, None] * sent
        self._mean, self._noise = p * heard, p[..., None] * hops.noise
        self._spread = lost[:, :, None] * heard[:, None] + faded[:, :, None] * sent[:, None]
        self._squares = hops.weights[:, None, None] ** 2
        self.rows = self._ends[:, 1] - first

    def fill(self, shift: np.ndarray) -> None:
        terms = self._weights[:, None] * self._mean
        np.add.at(np.einsum("kili->kli", shift), (self.rows[:, None], self._ends), terms[..., None])

    def shocks(self, second: np.ndarray, forced: bool) -> np.ndarray:
        spread = np.einsum("lst,lstij->lij", self._spread, second.take(self._entries))
        return np.asarray(self._squares * (spread + self._noise if forced else spread))

    def charge(self, price: np.ndarray, own: np.ndarray) -> None:
        terms = (self._squares * self._spread)[..., None, None] * own[:, None, None]
        np.add.at(price.reshape(-1), self._entries.ravel(), terms.ravel())

    def record(self, to: Slopes, second: Any, own: Any, moved: Any, forced: bool) -> None:
        a, noise = self._weights, trace_of_product(own, self._noise) * forced
        means = self._mean * np.einsum("kili->kl", moved).real[self.rows[:, None], self._ends]
        blocks = second.take(self._entries)
        spreads = (self._spread * trace_of_product(own[:, None, None], blocks)).sum(axis=1)
        by_end = means + a[:, None] * spreads
        to.weights[self._links] += 2 * (by_end.sum(axis=1) + a * noise)
        to.link_noise[self._links] += a * a * noise
        # The error that gains cause is quadratic in what they let in of the truth, so by Euler's
        # theorem half of each link's slope is its share.
        to.link_gain[self._links] += a * by_end[:, 2]


class Stage:
    """Moves that write some blocks at once. Its result counts towards the MSD by `share`."""

    def __init__(self, moves: list[Any], blocks: slice, like: np.ndarray, share: float) -> None:
        taps, self._shape = like.shape[1], like.shape
        self._moves, self._blocks, self._share = moves, blocks, share * np.eye(taps)
        self._rows = slice(blocks.start * taps, blocks.stop * taps)
        shift = np.zeros_like(like[blocks])
        for move in moves:
            move.fill(shift)
        self._shift = shift.reshape(len(shift) * taps, -1)
        self._back = adjoint(self._shift)

    def move(self, x: np.ndarray) -> None:
        x[self._rows] += self._shift @ x

    def forward(self, second: np.ndarray, forced: bool) -> None:
        blocks = second.reshape(self._shape)
        shocks = [move.shocks(blocks, forced) for move in self._moves]
        self.move(second)
        second[:, self._rows] += second @ self._back
        for move, shock in zip(self._moves, shocks, strict=True):
            np.add.at(diagonal_blocks(blocks)[self._blocks], move.rows, shock)

    def read(self, price: np.ndarray) -> None:
        diagonal_blocks(price.reshape(self._shape))[self._blocks] += self._share

    def _own(self, price: np.ndarray) -> list[np.ndarray]:
        diagonal = diagonal_blocks(price.reshape(self._shape))[self._blocks]
        return [diagonal[move.rows] for move in self._moves]

    def backward(self, price: np.ndarray) -> None:
        owns = self._own(price)
        price += self._back @ price[self._rows]
        price += price[:, self._rows] @ self._shift
        for move, own in zip(self._moves, owns, strict=True):
            move.charge(price.reshape(self._shape), own)

    def record(self, to: Slopes, second: np.ndarray, price: np.ndarray, forced: bool) -> None:
        """From the moment before the stage, and the price after it."""
        rows = price[self._rows]
        moved = (rows + rows[:, self._rows] @ self._shift) @ second
        for move, own in zip(self._moves, self._own(price), strict=True):
            blocks = moved.reshape(-1, *self._shape[1:])
            move.record(to, second.reshape(self._shape), own, blocks, forced)


def held_estimates(recursion: Recursion) -> int:
    return 1 if recursion.order.central or is_lossless_ring(recursion) else recursion.nodes


def stages_of(recursion: Recursion) -> list[Stage]:
    count, taps, held = recursion.nodes, recursion.taps, held_estimates(recursion)
    homes, nodes = np.arange(count) % held, np.arange(count)
    like = np.zeros((held + 1, taps) * 2, recursion.parameter.dtype)
    # A link with no weight has a slope all the same.
    live = np.flatnonzero(np.broadcast_to(recursion.links.arrival, len(recursion.senders)))
    hops = recursion.every_hop().only(live)
    idle = (hops.mean == 1) & (hops.variance == 0) & ~hops.noise.any(axis=(1, 2)) & (held == 1)
    stages = []
    for turn in nodes[:, None] if recursion.order.in_turn else nodes[None]:
        blocks = slice(homes[turn[0]], homes[turn[-1]] + 1)
        heard = np.flatnonzero((turn[0] <= hops.receivers) & (hops.receivers <= turn[-1]) & ~idle)
        made: dict[str, Any] = {"adapt": _Adapting(recursion, turn, homes)}
        if len(heard):
            made["combine"] = _Combining(hops.only(heard), live[heard], homes, blocks.start)
        moves = [[made[move] for move in stage if move in made] for stage in recursion.order.stages]
        *early, last = filter(None, moves)
        stages += [Stage(stage, blocks, like, 0.0) for stage in early]
        stages.append(Stage(last, blocks, like, len(turn) / (blocks.stop - blocks.start) / count))
    return stages

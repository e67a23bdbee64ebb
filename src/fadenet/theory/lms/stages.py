"""Each phase as a random affine map of the stacked errors, which moves their moments exactly.

A move adds D·x to some blocks of the stack x, and a shock that is uncorrelated with x and between
nodes. With `careful`, a move subtracts before it multiplies, which is slower but keeps the digits
in which the nodes' nearly equal errors differ under a tiny step.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fadenet.theory.lms.recursion import Hops, Recursion
from fadenet.theory.lms.system import adjoint, gradient_spread


def diagonal_blocks(second: np.ndarray) -> np.ndarray:
    """A view that can be written to."""
    return np.asarray(np.einsum("kikj->kij", second))


class Adapting:
    def __init__(self, recursion: Recursion, pulls: np.ndarray, nodes: slice) -> None:
        self._nodes, self._gamma, self._pushes = nodes, recursion.gamma, -pulls[nodes]
        powers = recursion.node_steps[nodes] * recursion.noise_variances[nodes]
        self.noise = powers[:, None, None] * pulls[nodes]

    def shift(self, x: np.ndarray, careful: bool) -> np.ndarray:
        return np.asarray(self._pushes @ x[self._nodes])

    def half_shock(self, second: np.ndarray, careful: bool) -> np.ndarray:
        return gradient_spread(self._pushes, diagonal_blocks(second)[self._nodes], self._gamma) / 2


class Combining:
    """A link adds a·β·(g·eₗ + (1 − g)·w − q − eₖ) to eₖ, where β says that its message arrived."""

    def __init__(self, recursion: Recursion, hops: Hops, nodes: slice) -> None:
        own, truth = np.arange(nodes.start, nodes.stop), recursion.nodes
        hops = hops.only(np.flatnonzero(np.isin(hops.receivers, own)))
        sources = np.union1d(np.append(own, truth), hops.senders)
        self._nodes, self._sources = nodes, sources if len(sources) <= truth else slice(None)
        rows = hops.receivers - nodes.start
        columns: list[Any] = [
            np.searchsorted(sources, ends) for ends in (hops.senders, hops.receivers)
        ]

        def table(on_sender: Any, on_receiver: Any, on_truth: Any) -> np.ndarray:
            sums = np.zeros((len(own), len(sources)))
            for column, terms in zip(
                [*columns, -1], (on_sender, on_receiver, on_truth), strict=True
            ):
                np.add.at(sums, (rows, column), terms)
            return sums

        a, p, m = hops.weights, hops.arrival, hops.mean
        lost, faded = a * a * p * (1 - p), a * a * p * hops.variance
        self._mixing = table(a * p * m, -a * p, a * p * (1 - m))
        self._random = bool(lost.any() or faded.any())
        self._on_squares = table(lost * m * m + faded, lost, lost * (1 - m) ** 2 + faded) / 2
        self._on_truth = table(lost * m * (1 - m) - faded, 0, 0)
        self._on_own = table(-lost * m, 0, -lost * (1 - m))
        self.noise = np.zeros((len(own), *hops.noise.shape[1:]), hops.noise.dtype)
        np.add.at(self.noise, rows, (a * a * p)[:, None, None] * hops.noise)

    def shift(self, x: np.ndarray, careful: bool) -> np.ndarray:
        x = x[self._sources]
        return _mixed(self._mixing, x - x[0] if careful else x)

    def half_shock(self, second: np.ndarray, careful: bool) -> Any:
        if not self._random:
            return 0.0
        squares, heard = diagonal_blocks(second)[self._sources], second[self._sources]
        truth, own = heard[:, :, -1], heard[:, :, self._nodes]
        if careful:
            squares, truth, own = (
                squares - squares[0],
                truth - squares[0],
                own - squares[0, :, None],
            )
        return (
            _mixed(self._on_squares, squares)
            + _mixed(self._on_truth, truth)
            + np.einsum("kl,likj->kij", self._on_own, own)
        )


def _mixed(table: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return np.asarray(table @ blocks.reshape(len(blocks), -1)).reshape(-1, *blocks.shape[1:])


class Stage:
    """Moves that some nodes make at once."""

    def __init__(self, moves: Sequence[Adapting | Combining], nodes: slice) -> None:
        self._moves, self.nodes = moves, nodes
        self._half_noise = sum(move.noise for move in moves) / 2

    def shift(self, x: np.ndarray, careful: bool = False) -> np.ndarray:
        """D·x at its nodes, for an x of blocks, taps and columns."""
        total = self._moves[0].shift(x, careful)
        for move in self._moves[1:]:
            total += move.shift(x, careful)
        return total

    def half_change(self, second: np.ndarray, forced: bool, careful: bool = False) -> np.ndarray:
        """Its nodes' rows of an H for which it adds H + Hᴴ. Unless `forced`, there is no noise."""
        blocks, taps = second.shape[:2]
        rows = self.shift(second.reshape(blocks, taps, -1), careful)
        twice = self.shift(
            adjoint(rows.reshape(-1, blocks * taps)).reshape(blocks, taps, -1), careful
        )
        rows = rows.reshape(-1, taps, blocks, taps)
        square = rows[:, :, self.nodes]
        square += twice.reshape(square.shape) / 2
        diagonal = diagonal_blocks(square)
        for move in self._moves:
            diagonal += move.half_shock(second, careful)
        if forced:
            diagonal += self._half_noise
        return rows

    def add(self, second: np.ndarray, half: np.ndarray) -> None:
        second[self.nodes] += half
        second[:, :, self.nodes] += half.conj().transpose(2, 3, 0, 1)


def stages_of(recursion: Recursion) -> list[Stage]:
    order, count, pulls, hops = (
        recursion.order,
        recursion.nodes,
        recursion.pulls(),
        recursion.hops(),
    )
    turns = [slice(k, k + 1) for k in range(count)] if order.in_turn else [slice(0, count)]

    def made(move: str, nodes: slice) -> Adapting | Combining:
        adapts = move == "adapt"
        return Adapting(recursion, pulls, nodes) if adapts else Combining(recursion, hops, nodes)

    return [
        Stage([made(move, nodes) for move in moves], nodes)
        for nodes in turns
        for moves in order.stages
    ]

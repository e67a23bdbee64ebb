"""The slopes of a network's MSD by all steps and weights at once, from two linear solves.

The price Λ of a moment P says what a change costs: d(MSD) = tr(Λ·dP). Both are over blocks of
taps: one for each node, and a last one for the truth.
"""

import numpy as np

from fadenet.theory.lms import Recursion
from fadenet.theory.lms.operators import krylov, log_radius
from fadenet.theory.lms.stack import Stack
from fadenet.theory.lms.stein import Stein
from fadenet.theory.lms.system import (
    adjoint,
    diagonal_blocks,
    gradient_spread,
    symmetrised,
    trace_of_product,
)
from fadenet.verbs.design.gradient import Priced, Slopes, Unsettled

_TOLERANCE = 1e-6


def _positive(matrix: np.ndarray) -> np.ndarray:
    """Lyapunov's test: the solution for a positive right side is positive only if L decays."""
    values = np.linalg.eigvalsh(matrix)
    if not values[0] >= -1e-9 * values[-1]:
        raise Unsettled
    return matrix


class NetworkSensitivity:
    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._stack = recursion, Stack(recursion)
        if not abs(self._stack.core).max() < 1e100:
            raise Unsettled
        self._eye = np.eye(self._stack.rows, dtype=recursion.parameter.dtype)
        stein = Stein.of(self._stack.core)
        self._steins = stein, stein.backward()

    def _forward(self, second: np.ndarray) -> np.ndarray:
        return self._stack.passed(second, forced=False)

    def _backward(self, price: np.ndarray) -> np.ndarray:
        for stage in reversed(self._stack.stages):
            price = stage.priced(price)
        return price

    @np.errstate(divide="ignore")  # the radius may be 0
    def _solve(self, right: np.ndarray, backward: bool, log_rate: float = 0.0) -> np.ndarray:
        """The X for which exp(log_rate)·X − L(X) = right, for the iteration L or its adjoint."""
        stack, stein, rate = self._stack, self._steins[backward], np.exp(log_rate)
        sweep = self._backward if backward else self._forward
        if not (floor := 2 * log_radius(stein.eigenvalues)) < log_rate:
            raise Unsettled
        found, converged = krylov(
            lambda x: rate * x - stack.errors_only(sweep(stack.whole(x))),
            lambda x: stein.solve(x, rate - 1),
            symmetrised(right),
            max(_TOLERANCE, 1e-14 / -np.expm1(floor)),
            cycles=4,
        )
        if not converged:
            raise Unsettled
        return found

    def _slopes(self, second: np.ndarray, price: np.ndarray, forced: bool) -> Slopes:
        """From the moment before an iteration, and the price after it."""
        recursion, stages, tape = self._recursion, self._stack.stages, [second]
        for stage in stages[:-1]:
            tape.append(stage.passed(tape[-1], forced))
        slopes = Slopes.zero(recursion.nodes, len(recursion.senders))
        for stage, moves in zip(stages[::-1], recursion.order.stages[::-1], strict=True):
            second, size = tape.pop(), self._stack.rows + recursion.taps
            returned = stage.returned(price.reshape(-1, recursion.taps, size)).reshape(size, size)
            moved = (adjoint(returned) @ second.reshape(size, size)).reshape(second.shape)
            for move in moves:
                record = self._record_steps if move == "adapt" else self._record_links
                record(slopes, second, diagonal_blocks(price), moved, forced)
            price = stage.priced(price)
        return slopes

    def _record_steps(
        self, to: Slopes, second: np.ndarray, own: np.ndarray, moved: np.ndarray, forced: bool
    ) -> None:
        recursion, pulls = self._recursion, self._recursion.pulls()
        spread = gradient_spread(pulls, diagonal_blocks(second)[:-1], recursion.gamma)
        to.node_noise += (noise := forced * trace_of_product(own[:-1], recursion.step_noises()))
        pulled = trace_of_product(diagonal_blocks(moved)[:-1], pulls)
        to.steps += 2 * (trace_of_product(own[:-1], spread) + noise - pulled)

    def _record_links(
        self, to: Slopes, second: np.ndarray, own: np.ndarray, moved: np.ndarray, forced: bool
    ) -> None:
        """A link has three ends: its sender, its receiver and the truth."""
        hops = self._recursion.every_hop()  # one with no weight has a slope all the same
        a, p, m, one = hops.weights, hops.arrival[:, None], hops.mean, np.ones_like(hops.senders)
        ends, own = np.column_stack([hops.senders, hops.receivers, -one]), own[hops.receivers]
        heard, sent = np.column_stack([m, -one, 1 - m]), np.outer(one, [1, 0, -1])
        lost, faded = p * (1 - p) * heard, p * hops.variance[:, None] * sent
        spread = lost[:, :, None] * heard[:, None] + faded[:, :, None] * sent[:, None]
        blocks = second.swapaxes(1, 2)[ends[:, :, None], ends[:, None]]
        spreads = (spread * trace_of_product(own[:, None, None], blocks)).sum(axis=1)
        means = p * heard * np.einsum("kili->kl", moved).real[hops.receivers[:, None], ends]
        by_end, noise = means + a[:, None] * spreads, trace_of_product(own, hops.noise)
        noise = forced * hops.arrival * noise
        to.weights += 2 * (by_end.sum(axis=1) + a * noise)
        to.link_noise += a * a * noise
        to.link_gain += a * by_end[:, 2]

    def msd(self) -> Priced:
        recursion, stack, size = self._recursion, self._stack, self._stack.rows
        reading = self._eye / recursion.nodes
        on_errors = self._solve(reading, backward=True)
        price = stack.whole(_positive(on_errors)).reshape(size + recursion.taps, -1)
        cross = self._backward(stack.whole(on_errors))[:-1, :, -1].reshape(size, -1)
        price[:size, size:] = -np.linalg.solve(adjoint(stack.core), cross)
        price[size:, :size] = adjoint(price[:size, size:])

        mean, moved = stack.steady_mean(), 0 * self._eye
        if recursion.drift is not None:
            moved = np.tile(recursion.drift, (recursion.nodes,) * 2)
        fed = stack.errors_only(stack.passed(stack.whole(0 * self._eye, mean), forced=True))
        second = stack.whole(self._solve(fed + moved, backward=False), mean)

        drifted = float(trace_of_product(on_errors - reading, moved))
        slopes = self._slopes(second, price.reshape(second.shape), forced=True)
        causes = slopes.node_noise.sum() + slopes.link_noise.sum() + slopes.link_gain.sum()
        return Priced(float(causes) + drifted, slopes, drifted)

    def barrier(self, log_rate: float) -> Priced:
        """A smooth number that goes to infinity as the log radius rises to `log_rate`."""
        second = _positive(self._solve(self._eye, False, log_rate))
        price = self._solve(self._eye, True, log_rate)
        slopes = self._slopes(self._stack.whole(second), self._stack.whole(price), forced=False)
        return Priced(float(np.trace(second).real), slopes)

"""The gradient of a network's MSD by all steps and weights at once, from two linear solves.

    P = L(P) + C      the steady second moment, whose MSD is tr(W·P)
    Λ = Lᵀ(Λ) + W     its adjoint

A change of any setting then changes the MSD by tr(Λ·(dL(P) + dC)), with no further solve. P and Λ
are over blocks of taps: one for each node, and a last one for the truth.
"""

import numpy as np

from fadenet.theory.lms import Recursion
from fadenet.theory.lms.linked import LinkedNodes
from fadenet.theory.lms.operators import krylov, log_radius
from fadenet.theory.lms.stein import Stein
from fadenet.theory.lms.system import (
    dagger,
    diagonal_blocks,
    gradient_covariance,
    symmetrised,
    trace_of_product,
)
from fadenet.verbs.design.gradient import Cost, Gradient, Unsettled

_TOLERANCE = 1e-6


def _positive(matrix: np.ndarray) -> np.ndarray:
    """Lyapunov's test: the solution for a positive right side is positive only if L decays."""
    values = np.linalg.eigvalsh(matrix)
    if not values[0] >= -1e-9 * values[-1]:
        raise Unsettled
    return matrix


class NetworkSensitivity:
    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._linked = recursion, LinkedNodes(recursion)
        if not abs(self._linked.mean_map).max() < 1e100:
            raise Unsettled
        self._eye = np.eye(self._linked.rows, dtype=recursion.parameter.dtype)
        stein = Stein.of(self._linked.mean_map)
        self._steins = stein, stein.backward()

    def _forward(self, second: np.ndarray) -> np.ndarray:
        return self._linked.passed(second, forced=False)

    def _backward(self, adjoint: np.ndarray) -> np.ndarray:
        for stage in reversed(self._linked.stages):
            adjoint = stage.adjoint_before(adjoint)
        return adjoint

    @np.errstate(divide="ignore")  # the radius may be 0
    def _solve(self, right: np.ndarray, backward: bool, log_rate: float = 0.0) -> np.ndarray:
        """The X for which exp(log_rate)·X − L(X) = right, for the iteration L or its adjoint."""
        linked, stein, rate = self._linked, self._steins[backward], np.exp(log_rate)
        sweep = self._backward if backward else self._forward
        if not (floor := 2 * log_radius(stein.eigenvalues)) < log_rate:
            raise Unsettled
        found, converged = krylov(
            lambda x: rate * x - linked.errors_only(sweep(linked.whole(x))),
            lambda x: stein.solve(x, rate - 1),
            symmetrised(right),
            max(_TOLERANCE, 1e-14 / -np.expm1(floor)),
            cycles=4,
        )
        if not converged:
            raise Unsettled
        return found

    def _gradient(self, second: np.ndarray, adjoint: np.ndarray, forced: bool) -> Gradient:
        """From the moment before an iteration, and the adjoint after it."""
        recursion, stages, tape = self._recursion, self._linked.stages, [second]
        for stage in stages[:-1]:
            tape.append(stage.passed(tape[-1], forced))
        gradient = Gradient.zero(recursion.nodes, len(recursion.senders))
        for stage, moves in zip(stages[::-1], recursion.order.stages[::-1], strict=True):
            second, size = tape.pop(), self._linked.rows + recursion.taps
            moved_back = stage.moved_back(adjoint.reshape(-1, recursion.taps, size)).reshape(
                size, size
            )
            moved = (dagger(moved_back) @ second.reshape(size, size)).reshape(second.shape)
            for move in moves:
                record = self._record_steps if move == "adapt" else self._record_links
                record(gradient, second, diagonal_blocks(adjoint), moved, forced)
            adjoint = stage.adjoint_before(adjoint)
        return gradient

    def _record_steps(
        self, to: Gradient, second: np.ndarray, own: np.ndarray, moved: np.ndarray, forced: bool
    ) -> None:
        recursion, mu_r = self._recursion, self._recursion.scaled_covariances()
        spread = gradient_covariance(mu_r, diagonal_blocks(second)[:-1], recursion.gamma)
        to.node_noise += (noise := forced * trace_of_product(own[:-1], recursion.step_noises()))
        product = trace_of_product(diagonal_blocks(moved)[:-1], mu_r)
        to.steps += 2 * (trace_of_product(own[:-1], spread) + noise - product)

    def _record_links(
        self, to: Gradient, second: np.ndarray, own: np.ndarray, moved: np.ndarray, forced: bool
    ) -> None:
        """A link has three ends: its sender, its receiver and the truth."""
        hops = self._recursion.every_hop()  # one with no weight has a gradient all the same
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

    def msd(self) -> Cost:
        recursion, linked, size = self._recursion, self._linked, self._linked.rows
        reading = self._eye / recursion.nodes
        on_errors = self._solve(reading, backward=True)
        adjoint = linked.whole(_positive(on_errors)).reshape(size + recursion.taps, -1)
        cross = self._backward(linked.whole(on_errors))[:-1, :, -1].reshape(size, -1)
        adjoint[:size, size:] = -np.linalg.solve(dagger(linked.mean_map), cross)
        adjoint[size:, :size] = dagger(adjoint[:size, size:])

        mean, moved = linked.steady_mean(), 0 * self._eye
        if recursion.drift is not None:
            moved = np.tile(recursion.drift, (recursion.nodes,) * 2)
        fed = linked.errors_only(linked.passed(linked.whole(0 * self._eye, mean), forced=True))
        second = linked.whole(self._solve(fed + moved, backward=False), mean)

        drifted = float(trace_of_product(on_errors - reading, moved))
        gradient = self._gradient(second, adjoint.reshape(second.shape), forced=True)
        causes = gradient.node_noise.sum() + gradient.link_noise.sum() + gradient.link_gain.sum()
        return Cost(float(causes) + drifted, gradient, drifted)

    def barrier(self, log_rate: float) -> Cost:
        """tr (σ − L)⁻¹(I), which is smooth, and infinite at the radius σ = exp(log_rate)."""
        second = _positive(self._solve(self._eye, False, log_rate))
        adjoint = self._solve(self._eye, True, log_rate)
        gradient = self._gradient(
            self._linked.whole(second), self._linked.whole(adjoint), forced=False
        )
        return Cost(float(np.trace(second).real), gradient)

"""The slopes of the steady-state MSD by all steps and weights at once, from two linear solves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fadenet.theory.lms import Recursion
from fadenet.theory.lms.operators import krylov, log_radius
from fadenet.theory.lms.stein import Stein
from fadenet.theory.lms.system import adjoint, symmetrised, trace_of_product
from fadenet.tuning.adjoint import Slopes, held_estimates, stages_of
from fadenet.tuning.request import Skipped

MOST_TAPE_ENTRIES = 100_000_000
_TOLERANCE = 1e-6
_SOLVER_MOMENTS = 40  # that GMRES holds, as a rule


class Unsettled(Exception):
    """The moments do not decay, or not as fast as was asked."""


class Priced(NamedTuple):
    value: float
    slopes: Slopes
    drift: float = 0.0  # the part of the value that the truth's random walk causes


def seconds_to_differentiate(recursion: Recursion) -> float:
    """Nominal. Raises `Skipped` if the moments of all stages would not fit in memory."""
    rows = float((held_estimates(recursion) + 1) * recursion.taps)
    stages = 2 * (recursion.nodes if recursion.order.in_turn else 1)
    entries = (stages + _SOLVER_MOMENTS) * rows**2 + 9 * len(recursion.senders) * recursion.taps**2
    if entries > MOST_TAPE_ENTRIES:
        raise Skipped(f"it would hold {entries:,.0f} numbers; the limit is {MOST_TAPE_ENTRIES:,}")
    return stages * (5e-4 + 5e-8 * rows**2) + 1e-8 * rows**3 + 2e-8 * recursion.covariances.size


class Sensitivity:
    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._stages = recursion, stages_of(recursion)
        self._size = size = held_estimates(recursion) * recursion.taps
        means = np.eye(size + recursion.taps, dtype=recursion.parameter.dtype)
        for stage in self._stages:
            stage.move(means)
        if not abs(means).max() < 1e100:
            raise Unsettled
        self._eye, self._fed = np.eye(size, dtype=means.dtype), means[:size, size:]
        self._core = means[:size, :size] - self._eye
        stein = Stein.of(self._core)
        self._steins = stein, stein.backward()

    def _bordered(self, errors: np.ndarray) -> np.ndarray:
        whole = np.zeros((self._size + self._recursion.taps,) * 2, errors.dtype)
        whole[: self._size, : self._size] = errors
        return whole

    def _errors(self, whole: np.ndarray) -> np.ndarray:
        return symmetrised(whole[: self._size, : self._size])

    def _forward(self, second: np.ndarray, forced: bool = False) -> np.ndarray:
        for stage in self._stages:
            stage.forward(second, forced)
        return second

    def _backward(self, price: np.ndarray, reading: bool = False) -> np.ndarray:
        for stage in reversed(self._stages):
            if reading:
                stage.read(price)
            stage.backward(price)
        return price

    def _slopes(self, second: np.ndarray, price: np.ndarray, forced: bool) -> Slopes:
        slopes, tape = Slopes.zero(self._recursion.nodes, len(self._recursion.senders)), []
        for stage in self._stages:
            tape.append(second.copy())
            stage.forward(second, forced)
        for stage in reversed(self._stages):
            if forced:
                stage.read(price)
            stage.record(slopes, tape.pop(), price, forced)
            stage.backward(price)
        return slopes

    @np.errstate(divide="ignore")  # the radius of a long ring rounds to 0
    def _solve(self, right: np.ndarray, backward: bool, log_rate: float = 0.0) -> np.ndarray:
        """The X for which exp(log_rate)·X − L(X) = right, for the iteration L or its adjoint."""
        stein, rate = self._steins[backward], np.exp(log_rate)
        sweep: Callable[[np.ndarray], np.ndarray] = self._backward if backward else self._forward
        if not (floor := 2 * log_radius(stein.eigenvalues)) < log_rate:
            raise Unsettled

        found, converged = krylov(
            lambda x: rate * x - self._errors(sweep(self._bordered(x))),
            lambda x: stein.solve(x, rate - 1),
            right,
            max(_TOLERANCE, 1e-14 / -np.expm1(floor)),
            cycles=4,
        )
        if not converged:
            raise Unsettled
        return found

    def _positive(self, matrix: np.ndarray) -> np.ndarray:
        """Lyapunov's test: the solution for a positive right side is positive only if L decays."""
        values = np.linalg.eigvalsh(matrix)
        if not values[0] >= -1e-9 * values[-1]:
            raise Unsettled
        return matrix

    def msd(self) -> Priced:
        size, truth, drift = self._size, self._recursion.parameter, self._recursion.drift
        read = self._errors(self._backward(self._bordered(0 * self._eye), reading=True))
        price = self._bordered(self._positive(self._solve(read, backward=True)))
        cross = self._backward(price.copy(), reading=True)[:size, size:]
        price[:size, size:] = -np.linalg.solve(adjoint(self._core), cross)
        price[size:, :size] = adjoint(price[:size, size:])

        mean = np.append(-np.linalg.solve(self._core, self._fed @ truth), truth)
        second = np.outer(mean, mean.conj())
        second[:size, :size] = 0
        held = size // len(truth)
        moved = 0 * self._eye if drift is None else np.tile(drift, (held, held))
        fed = self._errors(self._forward(second.copy(), forced=True)) + moved
        second[:size, :size] = self._solve(fed, backward=False)

        drifted = float(trace_of_product(price[:size, :size], moved))
        slopes = self._slopes(second, price, forced=True)
        causes = slopes.node_noise.sum() + slopes.link_noise.sum() + slopes.link_gain.sum()
        return Priced(float(causes) + drifted, slopes, drifted)

    def barrier(self, log_rate: float) -> Priced:
        """A smooth number that goes to infinity as the log radius rises to `log_rate`."""
        second = self._positive(self._solve(self._eye, False, log_rate))
        price = self._solve(self._eye, True, log_rate)
        slopes = self._slopes(self._bordered(second), self._bordered(price), forced=False)
        return Priced(float(np.trace(second).real), slopes)

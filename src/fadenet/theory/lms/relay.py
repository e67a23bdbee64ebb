"""One estimate that passes through turns: round a lossless ring, or once through a centre."""

import functools
from typing import Any

import numpy as np

from fadenet.theory.lms.cycle import MOST_TABULATED_TAPS, Cycle, Lap
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.recursion import Recursion, distinct
from fadenet.theory.lms.system import (
    ROUNDING,
    Errors,
    Growth,
    Moments,
    System,
    adjoint,
    gradient_spread,
    snapped,
    symmetrised,
    trace,
    trace_of_product,
)


class Relay(System):
    """In each turn the estimate crosses a link, and then takes a step."""

    blocks = 2

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._taps = recursion, recursion.taps
        self._eye = np.eye(self._taps, dtype=recursion.parameter.dtype)
        if recursion.order.central:
            covariances = distinct(recursion.covariances)
            self._gains, self._variances, self._link_noises = np.ones(1), np.zeros(1), np.zeros(1)
            # A row for each distinct covariance, with the nodes that have it.
            shares = (recursion.node_steps / recursion.nodes).reshape(len(covariances), -1)
            noises = shares**2 * recursion.noise_variances.reshape(shares.shape)
            self._pulls, self._noises = (
                np.tensordot(each.sum(axis=1), covariances, 1)[None] for each in (shares, noises)
            )
            sizes = np.linalg.norm(shares, axis=1)[:, None, None]
            self._terms = _fewer(sizes * covariances)[None]
        else:
            hops, self._pulls = recursion.every_hop(), recursion.pulls()
            self._gains, self._variances, self._link_noises = hops.mean, hops.variance, hops.noise
            self._noises, self._terms = recursion.step_noises(), self._pulls[:, None]
        self._rounding = ROUNDING * trace(self._pulls).sum()
        self._turns, few = len(self._pulls), self._taps <= MOST_TABULATED_TAPS
        self.rows, self._tabulates_cycle = 0 if few else self._taps, few and self._turns > 1
        self._mean_pulls, self._log_gain = self._pulls, np.log(abs(self._gains)).sum()
        self._log_square = np.log1p(self._variances + (self._gains - 1) * (self._gains + 1)).sum()

    def adapt(self, k: int | slice, second: np.ndarray) -> np.ndarray:
        """What a step adds to a second moment, but for the measurement noise."""
        pull = self._pulls[k]
        pulled = pull @ second
        spread = gradient_spread(self._terms[k], second[..., None, :, :], self._recursion.gamma)
        return np.asarray((pulled - second) @ pull - pulled + spread.sum(axis=-3))

    def _step(self, k: int, second: np.ndarray, forced: Any) -> np.ndarray:
        return np.asarray(second + self.adapt(k, second) + forced * self._noises[k])

    def _let_in(self, k: Any, cross: np.ndarray, truth: np.ndarray, forced: Any) -> np.ndarray:
        """What a link adds to a second moment, beside scaling it."""
        m, variance = self._gains[k, None, None], self._variances[k, None, None]
        return np.asarray(
            (m * (1 - m) - variance) * (cross + adjoint(cross))
            + (variance + (1 - m) ** 2) * truth
            + forced * self._link_noises[k]
        )

    def lap_of(self, pulls: np.ndarray) -> Lap:
        """The product of all I − pull."""
        return Lap(lambda k, x: -pulls[k] @ x, self._turns, self._eye)

    @functools.cached_property
    def _mean_lap(self) -> Lap:
        return self.lap_of(self._mean_pulls)

    @functools.cached_property
    def _cycle(self) -> Cycle:
        lap = Lap(self.adapt, self._turns, self._eye)
        return Cycle(lap, self._log_square, lambda: self._mean_lap)

    def growth(self, radius: bool) -> Growth:
        if not np.isfinite(trace_of_product(self._pulls, self._pulls)).all():
            return Growth(False, np.inf, np.inf)
        lap = self._mean_lap
        mean = log_radius(np.linalg.eigvals(lap.of_identity)) + lap.log_scale + self._log_gain
        mean, square = (snapped(x, self._rounding) for x in (mean, self._cycle.log_radius()))
        return Growth(mean < 0 and square < 0, mean, square)

    def _pass_means(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new means, and the error's after each turn. Axes in front are a batch."""
        error, truth, errors = mean[..., 0, :], mean[..., 1, :], []
        for gain, pull in zip(self._gains, self._mean_pulls, strict=True):
            error = gain * error + (1 - gain) * truth
            errors.append(error := error - error @ pull.T)
        return np.stack([error, truth], axis=-2), np.stack(errors, axis=-2)

    def _pass_seconds(self, second: np.ndarray, forced: Any = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The new second moments, and each node's MSD and EMSE. `forced` scales the noises."""
        own, cross, truth = (
            second[..., 0, :, 0, :],
            second[..., 0, :, 1, :],
            second[..., 1, :, 1, :],
        )
        central, covariances = self._recursion.order.central, self._recursion.covariances
        readings = np.empty((*own.shape[:-2], 2, len(covariances)))
        for k, (m, variance) in enumerate(zip(self._gains, self._variances, strict=True)):
            at = slice(None) if central else slice(k, k + 1)
            readings[..., 1, at] = trace_of_product(distinct(covariances[at]), own[..., None, :, :])
            own = (variance + m * m) * own + self._let_in(k, cross, truth, forced)
            own = self._step(k, own, forced)
            cross = m * cross + (1 - m) * truth
            cross = cross - self._mean_pulls[k] @ cross
            readings[..., 0, at] = trace(own)[..., None]
        return joined(own, cross, truth), readings

    def _errors(self, means: np.ndarray, readings: np.ndarray) -> Errors:
        bias = np.sqrt((abs(means) ** 2).sum(axis=-1))
        return Errors(readings[0], readings[1], bias + np.zeros(self._recursion.nodes))

    def settled(self) -> Errors:
        w, drift = self._recursion.parameter, self._recursion.drift
        change, sign = self._mean_lap.matrix(self._log_gain), np.sign(self._gains).prod()
        fed = self._pass_means(np.stack([0 * w, w]))[0][0]
        bias = np.linalg.solve((1 - sign) * self._eye - sign * change, fed)
        cross, truth = np.outer(bias, w.conj()), np.outer(w, w.conj())
        right = self._pass_seconds(joined(0 * truth, cross, truth))[0][0, :, 0]
        own = self._cycle.solve(symmetrised(right if drift is None else right + drift))
        means = self._pass_means(np.stack([bias, w]))[1]
        return self._errors(means, self._pass_seconds(joined(own, cross, truth))[1])

    @functools.cached_property
    def _cycle_tables(self) -> tuple[np.ndarray, ...]:
        """Both passes as tables, so that an iteration need not visit the turns one by one."""
        taps, kind = self._taps, self._eye.dtype
        means = self._pass_means(np.eye(2 * taps, dtype=kind).reshape(-1, 2, taps))
        units = np.eye(4 * self._eye.view(float).size + 1)  # the last one stands for the noises
        seconds = units[:, :-1].copy().view(kind).reshape(-1, 2, taps, 2, taps)
        passed = (*means, *self._pass_seconds(seconds, units[:, -1, None, None]))
        return tuple(table.reshape(len(table), -1) for table in passed)

    def advance(self, moments: Moments) -> tuple[Moments, Errors]:
        if not self._tabulates_cycle:
            mean, means = self._pass_means(moments.mean)
            second, readings = self._pass_seconds(moments.second)
        else:
            tables, flat = self._cycle_tables, np.append(moments.second.ravel().view(float), 1)
            mean, means = ((moments.mean.ravel() @ t).reshape(-1, self._taps) for t in tables[:2])
            second = (flat @ tables[2]).reshape(moments.second.shape)
            readings = (flat @ tables[3]).reshape(2, -1)
        return Moments(mean, second), self._errors(means, readings)

    def work(self, iterations: float) -> float:
        taps, nodes, terms = self._taps, self._recursion.nodes, self._terms.shape[1]
        read = distinct(self._recursion.covariances).size
        if not self._tabulates_cycle:
            turn = 1e6 + 6 * (1 + terms) * taps**3
            return iterations * (self._turns * turn + 30 * (nodes + read))
        return self._turns * (1e6 + 2e5 * taps**2) + iterations * (3e5 + 80 * nodes * taps**2)


def _fewer(terms: np.ndarray) -> np.ndarray:
    """At most as many matrices as each has entries, with the same sum of T ⊗ T."""
    flat = terms.reshape(len(terms), -1).view(float)
    if len(flat) <= flat.shape[1]:
        return terms
    return np.asarray(np.linalg.qr(flat, mode="r")).view(terms.dtype).reshape(-1, *terms.shape[1:])


def joined(own: np.ndarray, cross: np.ndarray, truth: np.ndarray) -> np.ndarray:
    rows = np.stack([own, cross], axis=-2), np.stack([adjoint(cross), truth], axis=-2)
    return np.stack(rows, axis=-4)

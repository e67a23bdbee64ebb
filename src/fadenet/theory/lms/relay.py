"""One estimate that passes through turns: round a lossless ring, or once through a centre."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.errors import NoTheory
from fadenet.theory.lms.operators import Operator, Tabulated, log_radius, symmetrised
from fadenet.theory.lms.recursion import ROUNDING, Recursion
from fadenet.theory.lms.system import (
    Errors,
    Growth,
    Moments,
    System,
    adjoint,
    gradient_spread,
    snapped,
    trace,
    trace_of_product,
)

MOST_TABULATED_TAPS = 8


def _compose(
    change: Callable[[int, np.ndarray], np.ndarray], turns: int, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Send a matrix through the turns, halving or doubling it so that it keeps its size.

    Returns the total change, and the power of two that each turn multiplied by.
    """
    x, total, factors = start, np.zeros_like(start), np.ones(turns)
    for k in range(turns):
        step = change(k, x)
        x, total = x + step, total + step
        size = float(abs(x).max())
        if 0 < size < 0.25 or 4 < size < np.inf:
            factors[k] = 2.0 ** -round(np.log2(size))
            x = factors[k] * x
            total = x - start
    return total, factors


def _scaled(change: np.ndarray, start: np.ndarray, log_scale: float) -> np.ndarray:
    """exp(log_scale)·(start + change) − start."""
    return np.asarray(np.exp(log_scale) * change + np.expm1(log_scale) * start)


class Relay(System):
    """In each turn the estimate crosses a link, and then takes a step."""

    blocks = 2

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, self._taps = recursion, recursion.taps
        self._eye = np.eye(self._taps, dtype=recursion.parameter.dtype)
        pulls = recursion.pulls()
        noises = (recursion.node_steps * recursion.noise_variances)[:, None, None] * pulls
        self._rounding = ROUNDING * trace(pulls).sum()
        if recursion.order.central:
            count = recursion.nodes
            self._gains, self._variances, self._link_noises = np.ones(1), np.zeros(1), np.zeros(1)
            self._pulls, self._noises = pulls.mean(axis=0)[None], noises.mean(axis=0)[None] / count
            self._terms, self._rounding = _fewer(pulls / count)[None], self._rounding / count
        else:
            hops = recursion.hops()
            self._gains, self._variances, self._link_noises = hops.mean, hops.variance, hops.noise
            self._pulls, self._noises, self._terms = pulls, noises, pulls[:, None]
        self._turns, few = len(self._pulls), self._taps <= MOST_TABULATED_TAPS
        self.rows, self._tabulates_cycle = 0 if few else self._taps, few and self._turns > 1
        self._log_gain = np.log(abs(self._gains)).sum()
        self._log_square = np.log1p(self._variances + (self._gains - 1) * (self._gains + 1)).sum()

    def _adapt(self, k: int, second: np.ndarray) -> np.ndarray:
        """What a step adds to a second moment, but for the measurement noise."""
        pull = self._pulls[k]
        pulled = pull @ second
        spread = gradient_spread(self._terms[k], second[..., None, :, :], self._recursion.gamma)
        return np.asarray((pulled - second) @ pull - pulled + spread.sum(axis=-3))

    @functools.cached_property
    def _mean_cycle(self) -> tuple[np.ndarray, float]:
        """The product of all I − μ·R, as exp(scale)·(I + change)."""
        change, factors = _compose(lambda k, x: -self._pulls[k] @ x, self._turns, self._eye)
        return change, -np.log(factors).sum()

    @functools.cached_property
    def _factors(self) -> np.ndarray:
        return _compose(self._adapt, self._turns, self._eye)[1]

    @property
    def _log_scale(self) -> float:
        """The cycle's map of second moments is exp(this) times the one of `_change`."""
        return float(self._log_square - np.log(self._factors).sum())

    def _change(self, start: np.ndarray) -> np.ndarray:
        x, total = start, np.zeros_like(start)
        for k, factor in enumerate(self._factors):
            step = self._adapt(k, x)
            x, total = x + step, total + step
            if factor != 1:
                x = factor * x
                total = x - start
        return symmetrised(total)

    @functools.cached_property
    def _table(self) -> Tabulated:
        return Tabulated(self._change, self._eye)

    def _operator(self, log_scale: float) -> Operator:
        change, scale = self._mean_cycle
        core = _scaled(change, self._eye, scale + (np.log(self._factors).sum() + log_scale) / 2)
        rounding = ROUNDING * np.linalg.norm(core)
        return Operator(lambda x: _scaled(self._change(x), x, log_scale), core, rounding)

    def growth(self, radius: bool) -> Growth:
        change, scale = self._mean_cycle
        if not np.isfinite(trace_of_product(self._pulls, self._pulls)).all():
            return Growth(False, np.inf, np.inf)
        mean = log_radius(np.linalg.eigvals(change)) + scale + self._log_gain
        square = (self._operator(0.0) if self.rows else self._table).log_radius() + self._log_scale
        if np.isnan(square):
            raise NoTheory("the search for the mean-square radius did not converge")
        mean, square = snapped(mean, self._rounding), snapped(square, self._rounding)
        return Growth(mean < 0 and square < 0, mean, square)

    def _pass_means(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new means, and the error's after each turn. Axes in front are a batch."""
        error, truth, errors = mean[..., 0, :], mean[..., 1, :], []
        for gain, pull in zip(self._gains, self._pulls, strict=True):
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
            readings[..., 1, at] = trace_of_product(covariances[at], own[..., None, :, :])
            own = (
                (variance + m * m) * own
                + (m * (1 - m) - variance) * (cross + adjoint(cross))
                + (variance + (1 - m) ** 2) * truth
                + forced * self._link_noises[k]
            )
            own = own + self._adapt(k, own) + forced * self._noises[k]
            cross = m * cross + (1 - m) * truth
            cross = cross - self._pulls[k] @ cross
            readings[..., 0, at] = trace(own)[..., None]
        return _joined(own, cross, truth), readings

    def _errors(self, means: np.ndarray, readings: np.ndarray) -> Errors:
        bias = np.sqrt((abs(means) ** 2).sum(axis=-1))
        return Errors(readings[0], readings[1], bias + np.zeros(self._recursion.nodes))

    def settled(self) -> Errors:
        w, drift = self._recursion.parameter, self._recursion.drift
        (change, scale), sign = self._mean_cycle, np.sign(self._gains).prod()
        change = _scaled(change, self._eye, scale + self._log_gain)
        fed = self._pass_means(np.stack([0 * w, w]))[0][0]
        bias = np.linalg.solve((1 - sign) * self._eye - sign * change, fed)
        cross, truth = np.outer(bias, w.conj()), np.outer(w, w.conj())
        right = self._pass_seconds(_joined(0 * truth, cross, truth))[0][0, :, 0]
        right, scale = symmetrised(right if drift is None else right + drift), self._log_scale
        if self.rows:
            own = self._operator(scale).solve(lambda x: right + _scaled(self._change(x), x, scale))
        else:
            own = self._table.solve(right, scale)
        means = self._pass_means(np.stack([bias, w]))[1]
        return self._errors(means, self._pass_seconds(_joined(own, cross, truth))[1])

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
        if not self._tabulates_cycle:
            turn = 1e6 + 6 * (1 + terms) * taps**3
            return iterations * (self._turns * turn + 30 * nodes * taps**2)
        return self._turns * (1e6 + 2e5 * taps**2) + iterations * (3e5 + 80 * nodes * taps**2)


def _fewer(terms: np.ndarray) -> np.ndarray:
    """At most as many matrices as each has entries, with the same sum of T ⊗ T."""
    flat = terms.reshape(len(terms), -1).view(float)
    if len(flat) <= flat.shape[1]:
        return terms
    return np.asarray(np.linalg.qr(flat, mode="r")).view(terms.dtype).reshape(-1, *terms.shape[1:])


def _joined(own: np.ndarray, cross: np.ndarray, truth: np.ndarray) -> np.ndarray:
    rows = np.stack([own, cross], axis=-2), np.stack([adjoint(cross), truth], axis=-2)
    return np.stack(rows, axis=-4)

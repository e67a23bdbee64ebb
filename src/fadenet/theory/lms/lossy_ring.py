"""A ring that loses messages.

A node goes on from what it hears or from its own estimate, and never from a mixture. So its second
moment follows from its own and its predecessor's, and those between nodes are not needed.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fadenet.theory.lms.alone import Alone
from fadenet.theory.lms.cycle import Cycle, Lap
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.relay import Relay, joined
from fadenet.theory.lms.system import (
    ROUNDING,
    Errors,
    Growth,
    Moments,
    adjoint,
    snapped,
    trace,
    trace_of_product,
)

MOST_MEANS = 2560  # nodes times taps, for the mean's radius
_MOST_CHAINED = 64  # real numbers in a second moment, above which a table costs more than a loop
_CLEARANCE = 1e-11  # from the rate at which `_Waits` has its pole, relative


class _Waits:
    """Steps of nodes that hear nothing, with chance q, for errors that grow by a rate σ a lap.

    For a step's map A, their sum is (I − c·A)⁻¹ with c = q / σ. In the eigenbasis of a node's
    covariance, A is diagonal but for a term of rank one.
    """

    def __init__(self, ring: "LossyRing", log_rate: float) -> None:
        self._ring, self._c = ring, (1 - ring.arrival) * np.exp(-log_rate)
        extra = (ring.arrival - 1) * np.expm1(np.log1p(ring.growths) - log_rate)
        self._least = ring.arrival + extra  # 1 − c·ρ(A)
        self.log_gain = -np.log1p(extra / ring.arrival).sum()
        c, a = self._c[:, None], ring.modes[:, None]
        gaps = ring.growths[:, None, None] + a + a.mT - ring.gamma * a * a.mT
        self._inverses = 1 / (self._least[:, None, None] + c[..., None] * gaps)
        through = ring.modes * np.einsum("kii->ki", self._inverses)
        feedback = 1 - c * (through * ring.modes).sum(axis=1, keepdims=True)
        self._through, self._back = through, c * through / feedback

    def repeated(self, k: int, x: np.ndarray) -> np.ndarray:
        basis = self._ring.bases[k]
        x = adjoint(basis) @ x @ basis
        fed = np.einsum("...ii,i->...", x, self._through[k])[..., None] * self._back[k]
        x *= self._inverses[k]
        np.einsum("...ii->...i", x)[...] += fed
        return np.asarray(basis @ x @ adjoint(basis))

    def turn(self, k: int, x: np.ndarray) -> np.ndarray:
        """What (1 − c·ρ(A))·(I − c·A)⁻¹·A adds. It has the radius of A."""
        ring, c = self._ring, self._c[k]
        return self.repeated(k, (self._least[k] + c) * ring.adapt(k, x) - c * ring.growths[k] * x)

    def core(self) -> Lap:
        """A mean over the waits that, by Cauchy and Schwarz, shrinks at least as `turn` does."""
        ring, kept = self._ring, 1 - self._ring.modes
        waits = (self._c * np.sqrt(1 + ring.growths))[:, None]
        return ring.lap_of(ring.in_bases(1 - self._least[:, None] * kept / (1 - waits * kept)))


class LossyRing(Relay):
    """In the steady state, it is a ring whose nodes step once for each try of their link.

    The moments of its curves have a last axis over the nodes.
    """

    def __init__(self, recursion: Recursion) -> None:
        super().__init__(recursion)
        alone, self.gamma = Alone(recursion), recursion.gamma
        self.arrival = np.broadcast_to(recursion.links.arrival, recursion.nodes) * 1.0
        self.modes, self.growths = alone.pulls.T, alone.radii_less_one()
        self.bases = np.broadcast_to(alone.bases, self._pulls.shape)
        p, a = self.arrival[:, None], self.modes
        self._mean_pulls = self.in_bases(a / (p + (1 - p) * a))
        self._rounding = ROUNDING * (abs(a) / p.clip(1e-6)).sum()
        self._cycle_at = functools.lru_cache(4)(self._cycle_for)

    def in_bases(self, eigenvalues: np.ndarray) -> np.ndarray:
        return np.asarray(self.bases * eigenvalues[:, None] @ adjoint(self.bases))

    def _cycle_for(self, log_rate: float) -> Cycle:
        waits = _Waits(self, log_rate)
        lap = Lap(waits.turn, self._turns, self._eye)
        return Cycle(lap, self._log_square + waits.log_gain, waits.core)

    @property
    def _cycle(self) -> Cycle:
        return self._cycle_at(0.0)

    @functools.cached_property
    def _steady_waits(self) -> _Waits:
        return _Waits(self, 0.0)

    def _step(self, k: int, second: np.ndarray, forced: Any) -> np.ndarray:
        p, drift = self.arrival[k], self._recursion.drift
        moved = 0.0 if drift is None else drift  # the truth moves on while a node waits
        return self._steady_waits.repeated(
            k, super()._step(k, p * second + (1 - p) * moved, forced)
        )

    def _log_radius(self, exact: bool) -> float:
        """The rate σ at which a lap with its waits has the radius σ. Or else just its sign."""
        terms = np.array([np.log1p(-self.arrival), np.log1p(self.growths)])
        stuck = terms[:, np.argmax(terms.sum(axis=0))]  # the node that does worst on its own
        floor = float(stuck.sum())
        if not self.arrival.all() or self._log_square == -np.inf:
            return snapped(floor, self._rounding)

        @functools.cache
        def excess(log_rate: float) -> float:
            return self._cycle_at(log_rate).log_radius() - log_rate

        lowest = floor + _CLEARANCE * abs(stuck).sum()
        start = max(lowest, 0.0)
        if not start and (not snapped(excess(0.0), self._rounding) or not exact):
            return snapped(excess(0.0), self._rounding)
        end = max(lowest, start + 2 * excess(start))  # the excess falls faster than the rate rises
        if excess(min(start, end)) <= 0:
            return floor
        from scipy.optimize import brentq

        def straightened(log_rate: float) -> float:
            return float(np.expm1(-excess(log_rate) / self._turns))

        return float(brentq(straightened, start, end, xtol=1e-300, rtol=1e-11))

    def _mean_log_radius(self) -> float:
        if not (self.arrival * self._gains).all():
            stuck = np.log1p(-self.arrival)[:, None] + np.log1p(
                np.maximum(-self.modes, self.modes - 2)
            )
            return float(stuck.max())
        if (size := self.modes.size) > MOST_MEANS:
            return np.nan
        eye = np.eye(size, dtype=self._eye.dtype)
        change = self._pass_linear(eye.reshape(self._turns, -1, size), 0.0).reshape(eye.shape) - eye
        if not np.isfinite(change).all():
            return np.inf
        return snapped(
            log_radius(np.linalg.eigvals(change)), ROUNDING * np.linalg.norm(change + eye)
        )

    def growth(self, radius: bool) -> Growth:
        if not np.isfinite(self.growths).all():
            return Growth(False, np.inf, np.inf)
        square = self._log_radius(radius)
        mean = self._mean_log_radius() if radius or square >= 0 else np.nan
        return Growth(square < 0, mean, square if radius or not square else np.nan)

    @property
    def overflow(self) -> float:
        """NaN if a link is dead: it spreads to nodes whose errors may well be finite."""
        return np.inf if self.arrival.all() else np.nan

    @functools.cached_property
    def _chain_of_means(self) -> Callable[[np.ndarray], np.ndarray]:
        return _chained((self.arrival * self._gains)[:, None, None] * (self._eye - self._pulls))

    def _pass_linear(self, old: np.ndarray, truth: Any) -> np.ndarray:
        """A lap of the errors' means, or of their products with the truth."""
        p, m = self.arrival[:, None, None], self._gains[:, None, None]
        x = (1 - p) * old + p * (1 - m) * truth
        x[0] += p[0] * m[0] * old[-1]
        return self._chain_of_means(x - self._pulls @ x)

    @functools.cached_property
    def _heard(self) -> np.ndarray:
        """How much of its predecessor's second moment a node takes on."""
        return np.asarray(self.arrival * (self._variances + self._gains**2))

    @functools.cached_property
    def _chain_of_seconds(self) -> Callable[[np.ndarray], np.ndarray]:
        size, kind = self._eye.view(float).size, self._eye.dtype

        def in_a_loop(x: np.ndarray) -> np.ndarray:
            for k in range(1, self._turns):
                x[k] += self._heard[k] * (x[k - 1] + self.adapt(k, x[k - 1]))
            return x

        if size > _MOST_CHAINED:
            return in_a_loop
        units = np.eye(size).view(kind).reshape(size, 1, *self._eye.shape)
        images = self._heard[:, None, None] * (units + self.adapt(slice(None), units))
        chain = _chained(images.view(float).reshape(size, -1, size).transpose(1, 2, 0))
        return lambda x: (
            chain(x.view(float).reshape(-1, size, 1)).reshape(-1).view(kind).reshape(x.shape)
        )

    def advance(self, moments: Moments) -> tuple[Moments, Errors]:
        mean, second = (np.moveaxis(moment, -1, 0) for moment in moments)
        own, cross, truth = second[:, 0, :, 0], second[:, 0, :, 1], second[:, 1, :, 1]
        errors = self._pass_linear(mean[:, 0, :, None], mean[:, 1, :, None])[..., 0]
        crossed = self._pass_linear(cross, truth)
        sent = np.concatenate([cross[-1:], crossed[:-1]])
        p = self.arrival[:, None, None]
        x = (1 - p) * own + p * self._let_in(np.s_[:], sent, truth, 1.0)
        x[0] += self._heard[0] * own[-1]
        x = self._chain_of_seconds(np.ascontiguousarray(x + self.adapt(np.s_[:], x) + self._noises))
        emse = trace_of_product(self._recursion.covariances, np.concatenate([own[-1:], x[:-1]]))
        moved = np.stack([errors, mean[:, 1]], axis=1), joined(x, crossed, truth)
        return (
            Moments(*(np.moveaxis(moment, 0, -1) for moment in moved)),
            Errors(trace(x), emse, np.linalg.norm(errors, axis=1)),
        )

    def work(self, iterations: float) -> float:
        taps, looped = len(self._eye), self._eye.view(float).size > _MOST_CHAINED
        return iterations * (2e6 + self._turns * (3e5 * looped + 600 * taps**2 + 30 * taps**3))

    def vector(self, parameter: np.ndarray) -> np.ndarray:
        return np.broadcast_to(parameter[:, None], (len(parameter), self._turns))

    def matrix(self, covariance: np.ndarray) -> np.ndarray:
        return covariance[..., None]


def _chained(tables: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From x to y with y[0] = x[0] and y[k] = x[k] + tables[k]·y[k − 1]: a banded solve."""
    from scipy.linalg import get_lapack_funcs

    count, size, _ = tables.shape
    band, (i, j) = np.zeros((count, size, 2 * size), tables.dtype), np.indices((size, size))
    band[:-1, j, size + i - j] = -tables[1:]
    band, solve = band.reshape(count * size, -1).T, get_lapack_funcs("tbtrs", (band,))
    return lambda x: solve(band, x.reshape(count * size, -1), "L", diag="U")[0].reshape(x.shape)

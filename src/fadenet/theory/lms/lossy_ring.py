"""A ring that loses messages.

A node goes on from what it hears or from its own estimate, and never from a mixture. So its second
moment follows from its own and its predecessor's, and those between nodes are not needed.
"""

import functools

import numpy as np

from fadenet.theory.lms.chain import Chain, Product
from fadenet.theory.lms.cycle import CycleMap
from fadenet.theory.lms.isolated import IsolatedNodes
from fadenet.theory.lms.operators import log_radius
from fadenet.theory.lms.recursion import Recursion
from fadenet.theory.lms.ring import EquivalentRing, Ring
from fadenet.theory.lms.system import (
    ROUNDING,
    Moments,
    Stability,
    dagger,
    zero_if_rounding,
)
from fadenet.theory.seen import Seen

MOST_MEANS = 2560  # nodes times taps, for the mean's radius
_CLEARANCE = 1e-11  # from the rate at which `_Waits` has its pole, relative


class _Waits:
    """The steps that a node takes from its own estimate, while its link loses messages.

    A step multiplies the second moment by a map A, and a message is lost with the chance q. To find
    the radius, moments are divided by a trial rate σ in each cycle. Any number of lost messages in
    a row then sum to (I − c·A)⁻¹, with c = q / σ. In the eigenbasis of the node's R, A is diagonal
    but for a term of rank one, so the Sherman–Morrison formula inverts it.
    """

    def __init__(self, ring: "LossyRing", log_rate: float) -> None:
        self._ring, self.c = ring, (1 - ring.arrival) * np.exp(-log_rate)
        extra = (ring.arrival - 1) * np.expm1(np.log1p(ring.growths) - log_rate)
        self.least = ring.arrival + extra  # 1 − c·ρ(A)
        self.log_gain = -np.log1p(extra / ring.arrival).sum()
        c, a = self.c[:, None], ring.modes[:, None]
        gaps = ring.growths[:, None, None] + a + a.mT - ring.gamma * a * a.mT
        self._inverses = 1 / (self.least[:, None, None] + c[..., None] * gaps)
        through = ring.modes * np.einsum("kii->ki", self._inverses)
        feedback = 1 - c * (through * ring.modes).sum(axis=1, keepdims=True)
        self._through, self._back = through, c * through / feedback

    def repeated(self, k: int | slice, x: np.ndarray) -> np.ndarray:
        """(I − c·A)⁻¹ applied to x, at node k."""
        basis = self._ring.bases[k]
        x = dagger(basis) @ x @ basis
        diagonal = np.einsum("...ii->...i", x)  # a view
        fed = (diagonal * self._through[k]).sum(axis=-1, keepdims=True) * self._back[k]
        x *= self._inverses[k]
        diagonal += fed
        return np.asarray(basis @ x @ dagger(basis))

    def turn(self, k: int | slice, x: np.ndarray) -> np.ndarray:
        """What (1 − c·ρ(A))·(I − c·A)⁻¹·A adds. It has the radius of A."""
        least, c, growth = (a[k, None, None] for a in (self.least, self.c, self._ring.growths))
        return self.repeated(k, (least + c) * self._ring.adapt(k, x) - c * growth * x)

    def mean_map(self) -> Product:
        """A mean over the waits that, by Cauchy and Schwarz, shrinks at least as `turn` does."""
        ring, kept = self._ring, 1 - self._ring.modes
        waits = (self.c * np.sqrt(1 + ring.growths))[:, None]
        changes = ring.in_bases(self.least[:, None] * kept / (1 - waits * kept) - 1)
        return Chain(changes, ring.gains).product


class LossyRing(Ring):
    """In the steady state, it is a ring whose nodes step once for each try of their link.

    The moments of its curves have a last axis over the nodes.
    """

    def __init__(self, recursion: Recursion, mean_radius: bool) -> None:
        super().__init__(recursion)
        self._mean_radius = mean_radius  # which alone takes more than linear time
        alone, self.gamma = IsolatedNodes(recursion), recursion.gamma
        self.modes, self.growths = alone.mu_r.T, alone.radii_less_one()
        self.bases = np.broadcast_to(alone.bases, self.mu_r.shape)
        self._direct_cycles = np.inf  # a table would hold the moments of all nodes
        self._rounding = ROUNDING * (self.modes / self.arrival.clip(1e-6)[:, None]).sum()

    def in_bases(self, eigenvalues: np.ndarray) -> np.ndarray:
        return np.asarray(self.bases * eigenvalues[:, None] @ dagger(self.bases))

    def _cycle(self, waits: _Waits, log_rate: float) -> CycleMap:
        gains = self._squares * self.arrival / waits.least
        log_gain = self._log_square + waits.log_gain
        return self._kind(waits.turn, gains, log_gain, waits.mean_map, self._eye).against(log_rate)

    def equivalent(self, log_rate: float) -> EquivalentRing:
        waits, p = _Waits(self, log_rate), self.arrival[:, None]
        return EquivalentRing(
            self.in_bases(self.modes / (p + (1 - p) * self.modes)),
            waits.repeated(slice(None), self._noises.astype(self._eye.dtype)),
            self._cycle(waits, log_rate),
            waits.c[:, None, None],
            waits.least[:, None, None],
        )

    def _log_radius(self, exact: bool) -> float:
        """The rate σ at which a cycle with its waits has the radius σ. Or else just its sign."""
        terms = np.array([np.log1p(-self.arrival), np.log1p(self.growths)])
        stuck = terms[:, np.argmax(terms.sum(axis=0))]  # the node that does worst on its own
        floor = float(stuck.sum())
        if not self.arrival.all() or self._log_square == -np.inf:
            return zero_if_rounding(floor, self._rounding)

        @functools.cache
        def excess(log_rate: float) -> float:
            return self._cycle(_Waits(self, log_rate), log_rate).log_radius()

        lowest = floor + _CLEARANCE * abs(stuck).sum()
        start = max(lowest, 0.0)
        if not start and (not zero_if_rounding(excess(0.0), self._rounding) or not exact):
            return zero_if_rounding(excess(0.0), self._rounding)
        end = max(lowest, start + 2 * excess(start))  # the excess falls faster than the rate rises
        if excess(min(start, end)) <= 0:
            return floor
        from scipy.optimize import brentq

        def straightened(log_rate: float) -> float:
            return float(np.expm1(-excess(log_rate) / self._turns))

        return float(brentq(straightened, start, end, xtol=1e-300, rtol=1e-11))

    def _mean_log_radius(self) -> float:
        if not (self.arrival * self.gains).all():
            kept = np.log1p(np.maximum(-self.modes, self.modes - 2)).max(axis=1)
            return float((np.log1p(-self.arrival) + kept).max())
        if (size := self.modes.size) > MOST_MEANS or not self._mean_radius:
            return np.nan
        eye = np.eye(size, dtype=self._eye.dtype)
        change = self._pass_means(eye.reshape(self._turns, -1, size), 0.0).reshape(eye.shape) - eye
        if not np.isfinite(change).all():
            return np.inf
        rounding = float(ROUNDING * np.linalg.norm(change + eye))
        return zero_if_rounding(log_radius(np.linalg.eigvals(change)), rounding)

    def stability(self, radius: bool) -> Stability:
        if not np.isfinite(self.growths).all():
            return Stability(False, np.inf, np.inf)
        square, mean = self._log_radius(radius), self._mean_log_radius()
        return Stability(square < 0, mean, square if radius or not square else np.nan)

    @property
    def overflow(self) -> float:
        """NaN if a link is dead: it spreads to nodes whose errors may well be finite."""
        return np.inf if self.arrival.all() else np.nan

    def advance(self, moments: Moments) -> tuple[Moments, Seen]:
        mean = moments.mean.mT[..., None].copy()
        mean[0] = self._pass_means(*mean)
        second, readings = self._pass_seconds(np.moveaxis(moments.second, -1, 0))
        return Moments(mean[..., 0].mT, np.moveaxis(second, 0, -1)), self._seen(mean[0], readings)

    def vector(self, parameter: np.ndarray) -> np.ndarray:
        return np.broadcast_to(parameter[:, None], (len(parameter), self._turns))

    def matrix(self, covariance: np.ndarray) -> np.ndarray:
        return covariance[..., None]

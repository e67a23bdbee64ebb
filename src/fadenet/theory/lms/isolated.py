"""Nodes with no links, each of which has a closed form.

In the eigenbasis of a node's R, with eigenvalues λ, the error's variances p along the modes follow
a recursion of their own:

    p ← F·p + μ²σ²·λ,    F = I − diag(μλ·(2 − γ·μλ)) + μλ·(μλ)ᵀ

F is diagonal but for a term of rank one, so its fixed point and radius take linear time.
"""

import numpy as np

from fadenet.theory.lms.recursion import Recursion, distinct
from fadenet.theory.lms.system import ROUNDING, Moments, MomentSystem, NodeErrors, Stability
from fadenet.theory.seen import Seen

_HALVINGS = 60


class IsolatedNodes(MomentSystem):
    """Arrays run over the modes and then the nodes. The moments hold each mode as one tap."""

    blocks = 2

    def __init__(self, recursion: Recursion) -> None:
        self._recursion, steps = recursion, recursion.node_steps
        powers, self.bases = np.linalg.eigh(distinct(recursion.covariances))
        self._powers = np.where(powers > ROUNDING * powers[:, -1:], powers, 0).T.copy()
        self.mu_r = steps * self._powers
        self._losses = self.mu_r * (2 - recursion.gamma * self.mu_r)
        self._inputs = steps * self.mu_r  # of the squared innovation, into each mode

    def radii_less_one(self) -> np.ndarray:
        """ρ(F) − 1 at each node, where F = I − diag(losses) + μλ·(μλ)ᵀ.

        It is the largest root of the secular equation, which bisection finds to full precision.
        """
        least, squares = self._losses.min(axis=0), self.mu_r**2
        gaps, low, width = self._losses - least, np.zeros(len(least)), squares.sum(axis=0)
        for _ in range(_HALVINGS):
            width = width / 2
            low += width * ((squares / (gaps + (low + width))).sum(axis=0) > 1)
        return np.where(np.isfinite(width), low - least, np.inf)

    def stability(self, radius: bool) -> Stability:
        mu_r = self.mu_r
        mean = np.log1p(np.maximum(-mu_r, mu_r - 2).max())
        mean_square = np.log1p(self.radii_less_one().max())
        return Stability(bool(mean_square < 0), float(mean), float(mean_square))

    def _drift(self) -> np.ndarray | float:
        drift = self._recursion.drift
        return 0.0 if drift is None else self.matrix(drift)[0, 0]

    def settled(self) -> NodeErrors:
        noise, drift = self._recursion.noise_variances, self._drift()
        shares = self._powers / self._losses
        feedback = (shares * self._inputs).sum(axis=0)
        emse = (feedback * noise + (shares * drift).sum(axis=0)) / (1 - feedback)
        msd = (self._inputs * (emse + noise) + drift * (1 - self._losses)) / self._losses
        return NodeErrors(msd.sum(axis=0), emse, np.zeros_like(emse))

    def advance(self, moments: Moments) -> tuple[Moments, Seen]:
        mean, second, kept = moments.mean.copy(), moments.second.copy(), 1 - self.mu_r
        errors, square = mean[0, 0], second[0, 0, 0, 0].real
        emse = (self._powers * square).sum(axis=0)
        square += self._inputs * (emse + self._recursion.noise_variances) - self._losses * square
        for linear in (errors, second[0, 0, 1, 0], second[1, 0, 0, 0]):
            linear *= kept
        return Moments(mean, second), Seen(np.array([square.sum(axis=0), emse]), errors.T)

    def work(self, iterations: float) -> float:
        return iterations * (4e5 + 300 * self.mu_r.size)

    def vector(self, parameter: np.ndarray) -> np.ndarray:
        return np.broadcast_to((parameter @ self.bases.conj()).T, (1, *self.mu_r.shape))

    def matrix(self, covariance: np.ndarray) -> np.ndarray:
        variances = (self.bases.conj() * (covariance @ self.bases)).sum(axis=1).real
        return np.asarray(variances.T[None, None])

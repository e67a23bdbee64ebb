"""The Kalman update of a Gaussian by one linearised reading."""

from typing import NamedTuple

import numpy as np

from fadenet.engine import invert, may_be_nonzero
from fadenet.models.state_space.sensors import Components, wrap
from fadenet.rules.gaussian import mirrored, pack, rounding, unpack


class Linearised(NamedTuple):
    """A reading as  innovation = jacobian·z + N(0, noise),  where z is the prediction's error."""

    innovation: np.ndarray
    jacobian: np.ndarray
    noise: np.ndarray
    angles: Components = ()  # the values whose turn is chosen to fit the readings before

    def residual(self, shift: np.ndarray) -> np.ndarray:
        """What is left of the innovation if z is `shift`."""
        return wrap(self.innovation - self.jacobian @ shift, self.angles)


class Correction(NamedTuple):
    """What the readings so far tell of z: its mean, and its covariance's upper triangle."""

    shift: np.ndarray
    triangle: np.ndarray


def resolvable_noise(jacobian: np.ndarray, noise: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The noise, raised to the least variance that the covariance can hold along each slope.

    Along a sum of components, that is the rounding error of their own variances, unless only one
    of them matters. A sharper reading could leave a negative variance, and a deaf filter.
    """
    share, limits = rounding(covariance), np.finfo(covariance.dtype)
    shares = np.where(may_be_nonzero(jacobian).sum(axis=1) > 1, share, share**2)
    least = shares * (jacobian * jacobian @ np.diagonal(covariance)) + limits.tiny / limits.eps
    return noise + np.diag(least)


def corrected(before: Correction, reading: Linearised) -> Correction:
    """Condition on one more reading. Their order changes only the rounding.

        K = P·Hᵀ·(H·P·Hᵀ + R)⁻¹,    z += K·(innovation − H·z),    P −= K·H·P

    The last line is Joseph's form, arranged as a correction of that P.
    """
    p, h = unpack(before.triangle), reading.jacobian
    cross, r = p @ h.T, resolvable_noise(h, reading.noise, p)
    s = h @ cross + r
    inverse = 1 / s if len(s) == 1 else invert(s)[0]
    # Should rounding still break the covariance, the run must count as diverged, and not go deaf.
    gain = cross @ np.where((np.diagonal(s) > 0).all(), inverse, np.nan)
    p = mirrored(p - gain @ cross.T)
    p = p - (p @ h.T - gain @ r) @ gain.T  # zero but for rounding, which it cancels
    return Correction(before.shift + gain @ reading.residual(before.shift), pack(p))

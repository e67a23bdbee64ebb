"""The contract for a set of nodes whose moments can be followed apart from the rest."""

from typing import NamedTuple

import numpy as np

from fadenet.theory.seen import Seen

ROUNDING = 16 * np.finfo(float).eps


class Moments(NamedTuple):
    """Of a stack of blocks: the errors, truth − estimate, and last of all the truth itself."""

    mean: np.ndarray  # block, tap
    second: np.ndarray  # E x·xᴴ: block, tap, block, tap


class NodeErrors(NamedTuple):
    """Each is an array over the nodes."""

    msd: np.ndarray
    emse: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, seen: Seen) -> "NodeErrors":
        msd, emse, bias = seen.errors()
        return cls(msd, emse, np.sqrt(bias))


def zero_if_rounding(growth: float, rounding: float) -> float:
    """The logarithm of a radius, or 0 if rounding explains it. It never explains a large one."""
    return 0.0 if abs(growth) <= min(rounding, 1e-6) else float(growth)


class Stability(NamedTuple):
    """The logarithms of the spectral radii, which neither overflow nor round to 1."""

    stable: bool
    mean: float  # either is NaN if it was not asked for, or not found
    mean_square: float

    @classmethod
    def worst(cls, parts: "list[Stability]") -> "Stability":
        stable, mean, mean_square = zip(*parts, strict=True)
        return cls(all(stable), max(mean), float(np.max(mean_square)))


class MomentSystem:
    """Some nodes' moments: whether they settle, where, and how they get there."""

    blocks: int  # in its `Moments`
    rows = 0  # of the matrices that it solves for iteratively, if it does

    @property
    def overflow(self) -> float:
        """What a curve shows once the moments no longer fit in a float."""
        return np.inf

    def stability(self, radius: bool) -> Stability:
        """Without `radius`, a radius may be left out where that saves time."""
        raise NotImplementedError

    def settled(self) -> NodeErrors:
        """The steady state, given that there is one."""
        raise NotImplementedError

    def advance(self, moments: Moments) -> tuple[Moments, Seen]:
        """One iteration, once the truth has moved."""
        raise NotImplementedError

    def work(self, iterations: float) -> float:
        """What so many iterations take, roughly, in floating-point operations."""
        raise NotImplementedError

    def vector(self, parameter: np.ndarray) -> np.ndarray:
        """A parameter in the coordinates of the moments, which may add axes at the end."""
        return parameter

    def matrix(self, covariance: np.ndarray) -> np.ndarray:
        return covariance


def dagger(matrices: np.ndarray) -> np.ndarray:
    """The conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def symmetrised(matrices: np.ndarray) -> np.ndarray:
    return np.asarray((matrices + dagger(matrices)) / 2)


def diagonal_blocks(second: np.ndarray) -> np.ndarray:
    """A view that can be written to."""
    return np.asarray(np.einsum("kikj->kij", second))


def trace(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...", matrices).real


def trace_of_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...ji->...", a, b).real


def gradient_covariance(mu_r: np.ndarray, second: np.ndarray, gamma: int) -> np.ndarray:
    """The covariance of μ·uᴴu·e about its mean over u, for mu_r = μ·R and second = E e·eᴴ."""
    product = mu_r @ second
    spread = mu_r * trace(product)[..., None, None]
    return np.asarray(spread + product @ mu_r if gamma == 2 else spread)

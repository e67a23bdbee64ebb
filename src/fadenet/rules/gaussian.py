"""Algebra on Gaussian beliefs, for all Bayesian rules."""

import functools
from typing import NamedTuple

import numpy as np

from fadenet.engine import Variable, choose, invert, mahalanobis, once, when
from fadenet.engine.storage import MOST_UNROLLED
from fadenet.models.state_space.bound import Observation

# An inverse cannot carry a variance this far below its marginal, as a power of the precision.
_POOL_TOLERANCE = 2 / 3


def rounding(covariance: np.ndarray) -> float:
    """A share of a variance that covers the rounding errors of an update or a move."""
    return 16 * float(np.finfo(covariance.dtype).eps)


@functools.cache
def triangle_places(size: int) -> np.ndarray:
    """For each entry of a symmetric matrix, its place in the packed upper triangle."""
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    places = np.maximum(places, places.T)
    places.flags.writeable = False  # all callers share it
    return places


def pack(symmetric: np.ndarray) -> np.ndarray:
    """The upper triangle, row by row, as a vector."""
    return symmetric[np.triu_indices(len(symmetric))]


def unpack(triangle: np.ndarray) -> np.ndarray:
    """The symmetric matrix that `pack` made this vector of."""
    return triangle[triangle_places(int((2 * len(triangle)) ** 0.5))]


def mirrored(symmetric: np.ndarray) -> np.ndarray:
    """The same matrix. If it is held in registers, only its upper triangle is then computed."""
    return unpack(pack(symmetric)) if symmetric.size <= MOST_UNROLLED else symmetric


def normal_score(residual: np.ndarray, covariance: np.ndarray, size: float) -> tuple[float, float]:
    """The squared Mahalanobis length of a residual, and its Gaussian log density."""
    square, pivots = mahalanobis(residual, covariance)
    return square, -0.5 * (square + np.log(pivots).sum() + size * np.log(2 * np.pi))


def linearised_innovation(
    mean: np.ndarray, covariance: np.ndarray, reading: Observation
) -> tuple[float, float]:
    """`normal_score` of a reading, against what a Gaussian belief expects to first order."""
    expected, h = reading.linearised(mean)
    s = h @ (covariance @ h.T) + reading.covariance
    return normal_score(reading.difference(reading.y, expected), s, reading.size)


class Information(NamedTuple):
    """A Gaussian in the form that adds up: the upper triangle of P⁻¹, and P⁻¹·x."""

    matrix: np.ndarray
    vector: np.ndarray
    angles: np.ndarray | None  # those of x, so that a receiver can choose their turn


def _loose_inverse(
    covariance: np.ndarray, determined: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse, and its pivots: each component's variance given the ones before it.

    Where that is too small to carry, a `determined` component is left out, since every node ties
    it to the others alike. Any other was made sharp by this node's readings, which the neighbours
    must hear of, so it is carried as sharply as it can be.
    """
    tolerance = np.finfo(covariance.dtype).eps ** _POOL_TOLERANCE
    floors = np.where(np.isin(range(len(covariance)), determined), 0, 2 * tolerance)
    return invert(covariance, tolerance, floors)


def to_information(
    mean: np.ndarray,
    covariance: np.ndarray,
    angles: tuple[int, ...],
    determined: tuple[int, ...] = (),
) -> Information:
    """The Gaussian as a message whose weighted mean over nodes is covariance intersection:

        P⁻¹ = Σ aₖ·Pₖ⁻¹,    P⁻¹·x = Σ aₖ·Pₖ⁻¹·xₖ

    The weights sum to 1, so what the nodes know in common is never counted twice.
    """
    inverse, _ = _loose_inverse(covariance, determined)
    return Information(pack(inverse), inverse @ mean, mean[list(angles)] if angles else None)


def from_information(
    pooled: Information, mean: np.ndarray, covariance: np.ndarray, determined: tuple[int, ...] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The pool's mean and covariance. What the node's own belief knows exactly stays as it is."""
    matrix = unpack(pooled.matrix)
    inverse, pivots = invert(matrix)
    result, singular = Variable((inverse @ pooled.vector, pack(inverse))), np.any(pivots == 0)
    for _ in when(singular, rarely=True):
        # The pool covers the free components. This carries it over to those that they determine.
        own, free = _loose_inverse(covariance, determined)
        extend = np.where(free[:, None] > 0, np.eye(len(mean)), covariance @ own)
        shift = extend @ (inverse @ (pooled.vector - matrix @ mean))
        result.value = choose(
            singular, (mean + shift, pack(extend @ inverse @ extend.T)), result.value
        )
    mean, triangle = result.value
    _known_inverse(covariance := unpack(triangle), (matrix, singular))
    return mean, covariance


def _known_inverse(
    covariance: np.ndarray, found: tuple[np.ndarray, np.bool] | None = None
) -> tuple[np.ndarray, np.bool] | None:
    """What the pool that has just given this covariance left here, if one has.

    It is known only in compiled code, and for covariances that are small enough to be unrolled.
    """
    return once(lambda: found, covariance)


def square_length(error: np.ndarray, covariance: np.ndarray) -> float:
    """error·covariance⁻¹·error. Straight after a pool, that needs no factorisation."""
    if (known := _known_inverse(covariance)) is None:
        return mahalanobis(error, covariance)[0]
    inverse, singular = known
    square = Variable(error @ (inverse @ error))
    for _ in when(singular, rarely=True):
        square.value = np.where(singular, mahalanobis(error, covariance)[0], square.value)
    return square.value


def deviations(covariances: np.ndarray) -> np.ndarray:
    """The roots of their diagonals, of which rounding may have left one just under 0."""
    return np.asarray(np.sqrt(np.maximum(covariances.diagonal(0, -2, -1), 0)))

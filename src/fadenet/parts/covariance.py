"""Covariances: a number times I or a matrix, at each place."""

import contextlib
from typing import Annotated, Any

import numpy as np

from fadenet.engine import Table
from fadenet.errors import InputError
from fadenet.parts.numbers import Numbers, require
from fadenet.parts.part import Places
from fadenet.parts.profiles import PerLink, Profile

_ROUNDING = 1e-10  # relative to the entries' size
_SINGULAR = 1e-13  # an eigenvalue of a matrix of correlations that rounding alone could give


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


class Covariances(Profile):
    """Marks a field that takes variances, or positive semi-definite matrices, for each place."""

    def __init__(self, *ranks: int, complex_allowed: bool = True) -> None:
        super().__init__("a variance of at least 0", lambda x: (x.real >= 0) & (x.imag == 0))
        self.ranks, self.complex_allowed = ranks, complex_allowed

    def check(self, array: np.ndarray) -> np.ndarray:
        if array.ndim < 2:
            return super().check(array)
        if array.shape[-1] != array.shape[-2]:
            raise InputError(
                f"found a {array.shape[-2]}×{array.shape[-1]} matrix; expected a square one"
            )
        # Judged as correlations, so that a component in small units is checked as strictly.
        correlations, sizes = _correlations(array)
        mirrored = abs(array - _adjoint(array)) <= _ROUNDING * sizes * _adjoint(sizes)
        require(
            array,
            mirrored,
            "a symmetric matrix (Hermitian, if complex), but its mirror image differs",
        )
        least = np.linalg.eigvalsh(correlations)[..., 0]
        if (least < -_ROUNDING).any():
            worst = array if array.ndim == 2 else array[np.argmin(least)]
            which = "" if array.ndim == 2 else f" in matrix {np.argmin(least)}"
            raise InputError(
                f"found the eigenvalue {np.linalg.eigvalsh(worst)[0]:.3g}{which}; "
                "expected a positive semi-definite matrix"
            )
        return array


class OneCovariance(Numbers):
    """Marks a field that takes the same, but not by node or link."""

    check = staticmethod(Covariances().check)


Covariance = Annotated[Any, Covariances(0, 1, 2, 3)]


def _correlations(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix with its components' units taken out, and their deviations as a column."""
    deviations = np.sqrt(abs(np.diagonal(matrices, axis1=-2, axis2=-1)))[..., None]
    scale = deviations * deviations.swapaxes(-1, -2)
    return matrices / np.where(scale > 0, scale, 1), deviations


def is_singular(matrices: np.ndarray) -> bool:
    """Whether any of these covariances has a direction with no variance."""
    return bool(np.linalg.eigvalsh(_correlations(matrices)[0]).min() < _SINGULAR)


def square_root(matrices: np.ndarray) -> np.ndarray:
    """L with L·Lᴴ equal to each matrix, and triangular unless one of them is singular."""
    with contextlib.suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(matrices)
        pivots, variances = (abs(np.diagonal(x, axis1=-2, axis2=-1)) for x in (lower, matrices))
        if (pivots**2 > _SINGULAR * variances).all():
            return lower
    correlations, deviations = _correlations(matrices)
    values, vectors = np.linalg.eigh(correlations)
    return deviations * vectors * np.sqrt(np.where(values > _SINGULAR, values, 0))[..., None, :]


def root_table(covariance: Any, places: Places, label: str, size: int) -> Table:
    """The covariances' square roots: a number a place where that will do, else a matrix."""
    example = covariance
    if isinstance(covariance, PerLink):
        example = covariance.per_link[0][2] if covariance.per_link else covariance.default
    values = Table(places.values_of(covariance, label, rank=2 if np.ndim(example) >= 2 else 0))
    stored = values.stored
    if stored.ndim == 3 and stored.shape[1] != size:
        raise InputError(f"found {stored.shape[1]}×{stored.shape[1]}; expected {size}×{size}")
    roots = np.sqrt(stored) if stored.ndim == 1 else square_root(stored)
    return Table(
        np.broadcast_to(roots, values.values.shape), skip_zeros=stored.ndim == 3, skip_ones=True
    )


def colour(root: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Noise with the covariance that one row of a root table stands for."""
    return root * white if np.ndim(root) == 0 else root @ white


def squared(roots: np.ndarray, size: int) -> np.ndarray:
    """The covariance matrices that rows of a root table stand for."""
    return roots[:, None, None] ** 2 * np.eye(size) if roots.ndim == 1 else roots @ _adjoint(roots)


def mean_power(roots: Table) -> np.ndarray:
    """The mean of the covariance's diagonal at each place."""
    powers = abs(roots.stored) ** 2
    powers = powers if powers.ndim == 1 else powers.sum(axis=2).mean(axis=1)
    return np.broadcast_to(powers, len(roots.values))

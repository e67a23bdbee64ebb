"""Operations on stacks of covariances, which may be singular."""

import numpy as np

_NO_VARIANCE = 1e-12  # an eigenvalue of a correlation matrix that rounding could have made


def sandwich(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return symmetric(outer @ inner @ outer.mT)


def symmetric(matrices: np.ndarray) -> np.ndarray:
    return (matrices + matrices.mT) / 2


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1)


def trace(matrices: np.ndarray) -> np.ndarray:
    return diagonal(matrices).sum(axis=-1)


def deviations(covariances: np.ndarray) -> np.ndarray:
    """Each component's standard deviation, or 1 where it has none to divide by."""
    variances = abs(diagonal(covariances))
    return np.sqrt(np.where(variances > np.finfo(float).tiny, variances, 1.0))


def scales(covariances: np.ndarray) -> np.ndarray:
    """What turns covariances into correlations, so that no judgement depends on the units."""
    sizes = deviations(covariances)
    return sizes[..., None] * sizes[..., None, :]


def factors(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L with L·Lᵀ = P, and M with Mᵀ·L = I. Both have columns of zeros where P is singular."""
    values, vectors = np.linalg.eigh(covariances / scales(covariances))
    kept, sizes = values[..., None, :] > _NO_VARIANCE, deviations(covariances)[..., None]
    roots = np.sqrt(np.where(kept, values[..., None, :], 1.0))
    vectors = vectors * kept * (diagonal(covariances) > np.finfo(float).tiny)[..., None]
    return vectors * roots * sizes, vectors / roots / sizes


def rank(covariances: np.ndarray) -> np.ndarray:
    values = np.linalg.eigvalsh(covariances / scales(covariances))
    return np.asarray((values > _NO_VARIANCE).sum(axis=-1))


def update(covariances: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P⁻¹ + J)⁻¹ without inverting P, and I − K·H, which is what is kept of the old error."""
    kept = np.linalg.inv(np.eye(covariances.shape[-1]) + covariances @ information)
    return symmetric(kept @ covariances), kept


def ruined_by_rounding(covariances: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Which have been ruined by rounding, as happens where a variance grows unseen."""
    terms, axes = covariances * information, (-2, -1)
    precise = abs(terms).sum(axis=axes) <= 1e13 * (1 + abs(terms.sum(axis=axes)))
    largest = abs(covariances).max(axis=axes)
    positive = diagonal(covariances).min(axis=-1) >= -1e-6 * largest
    return ~(precise & positive & (largest < 1e150))


def change(new: np.ndarray, old: np.ndarray) -> float:
    """The largest difference, relative to the new deviations."""
    return float((abs(new - old) / scales(new)).max())

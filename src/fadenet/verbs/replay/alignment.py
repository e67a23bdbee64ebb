"""Bringing a truth that was measured in another frame into that of the estimates."""

import numpy as np


def aligned(truth: np.ndarray, estimates: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """The truth, turned and shifted to lie nearest to the estimates over the `judged` rows.

    With both centred and U·S·Vᵀ = Σ truthᵀ·estimate, the best turn is U·Vᵀ. If that is a mirror
    image, the axis that matters least is flipped back. There is no scaling.
    """
    rows = judged & np.isfinite(estimates).all(axis=1)
    if not rows.any():
        return truth
    source, target = truth[rows].mean(axis=0), estimates[rows].mean(axis=0)
    u, _, vt = np.linalg.svd((truth[rows] - source).T @ (estimates[rows] - target))
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))
    return np.asarray((truth - source) @ u @ vt + target)

"""Which components of a state the model ties exactly to others.

A filter cannot tell that from its own covariance: a sharp reading under a wide prior leaves one
that looks just as singular.
"""

import numpy as np

from fadenet.models.state_space.bound import BoundStateSpace
from fadenet.models.state_space.motions import Tick
from fadenet.parts import remembered
from fadenet.parts.covariance import square_root

_DOUBLINGS = 16  # of the number of moves, so that a mode which decays with no noise has done so
_ROUNDING = 1e-10  # of a component's deviation


def _triangular(root: np.ndarray) -> np.ndarray:
    """A lower triangle L with L·Lᵀ = root·rootᵀ, by Gram–Schmidt on the rows.

    Its diagonal holds each component's deviation given the earlier ones, or 0 if they determine it.
    """
    rest, lower = root.copy(), np.zeros((len(root), len(root)))
    for k, size in enumerate(np.linalg.norm(root, axis=1)):
        if (length := np.linalg.norm(rest[k])) > _ROUNDING * size:
            direction = rest[k] / length
            lower[k:, k] = rest[k:] @ direction
            rest[k:] -= np.outer(lower[k:, k], direction)
    return lower


@remembered
def determined_components(model: BoundStateSpace) -> tuple[int, ...]:
    """Those that the earlier ones determine, at the start or after any number of moves.

    A motion that is not linear is taken to make no ties of its own, and so are readings.
    """
    start = _triangular(model.root[0])
    determined = np.diagonal(start) == 0
    if model.motion.part.linear:
        tick = Tick(0, 0.0, float(model.clock.elapsed.stored.max()) or 1.0)
        noise = _triangular(square_root(model.move(tick).covariance()))
        moves = model.transition(tick)
        if not np.diagonal(noise).all():
            moves = moves / max(1, abs(np.linalg.eigvals(moves)).max())  # or its powers overflow
            for _ in range(_DOUBLINGS):
                determined |= np.diagonal(_triangular(np.hstack([moves @ start, noise]))) == 0
                moves, noise = moves @ moves, _triangular(np.hstack([moves @ noise, noise]))
    return tuple(np.flatnonzero(determined).tolist())

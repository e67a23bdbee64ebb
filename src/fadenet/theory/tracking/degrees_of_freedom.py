"""In how many directions a state is uncertain, which is what a right filter's NEES comes to."""

import numpy as np

from fadenet.models import BoundStateSpace
from fadenet.theory.tracking.algebra import factors
from fadenet.theory.tracking.units import reciprocal

_NO_LENGTH = 1e-12


def _spanning(columns: np.ndarray) -> np.ndarray:
    """As few columns as span the same, whatever their lengths and the components' units."""
    sizes = abs(columns).max(axis=1, keepdims=True)
    columns = columns * reciprocal(sizes)
    vectors, lengths, _ = np.linalg.svd(columns * reciprocal(abs(columns).max(axis=0)), False)
    return np.asarray(sizes * vectors[:, lengths > _NO_LENGTH])


def degrees_of_freedom(model: BoundStateSpace) -> int:
    """Those that the prior or the process noise reach. It is 0 where readings may be exact."""
    if model.noiseless:
        return 0
    if not model.motion.part.linear:
        return model.size
    columns, steps = factors(model.prior(0).covariance)[0], len(model.clock.times.values)
    for step in range(1, min(steps, 2 * model.size + 1)):
        for move in model.motions(step):
            _, transition = move.linearised(np.zeros(model.size))
            columns = _spanning(np.hstack([transition @ columns, factors(move.covariance())[0]]))
        if columns.shape[1] == model.size:
            break
    return int(columns.shape[1])

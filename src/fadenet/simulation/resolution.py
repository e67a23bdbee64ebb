"""Errors too fine for single precision to resolve, as they are at map coordinates."""

import numpy as np

from fadenet.errors import InputError
from fadenet.models import BoundStateSpace, GenerativeModel, GenerativeStateSpace
from fadenet.models.state_space.motions import Tick

_LEAST_ERROR = 100 * float(np.finfo(np.float32).eps)  # beside a value, so that rounding adds < 1%


def _tracked_sizes(model: BoundStateSpace, following: bool) -> np.ndarray:
    mean, covariance = model.mean[0], model.covariance[0]
    sizes = np.zeros(model.size) if following else abs(mean)
    if model.motion.part.linear and not following:
        tick = Tick(0, 0.0, float(model.clock.elapsed.stored.max()))
        moves, noise = model.transition(tick), model.move(tick).covariance()
        for _ in range(int(model.clock.reached.values[-1]).bit_length() - 1):
            moves, noise = moves @ moves, moves @ noise @ moves.T + noise
        variances = np.diagonal(moves @ covariance @ moves.T + noise)
        sizes = np.sqrt((moves @ mean) ** 2 + variances)
    if model.positions and any(group.sensor.part.needs_positions for group in model.groups):
        axes = min(model.positions.values.shape[1], model.size)
        sizes[:axes] = np.maximum(sizes[:axes], abs(model.positions.values).max(axis=0)[:axes])
    return sizes


def require_resolved(
    world: GenerativeModel, following: bool, statistics: dict[str, np.ndarray]
) -> None:
    """Refuse the errors of a float32 simulation if they are near the rounding of the truth."""
    if isinstance(world, GenerativeStateSpace):  # its components have units of their own
        sizes, errors = _tracked_sizes(world.sensing, following), statistics["rmse"]
    else:
        sizes, errors = np.sqrt([world.truth_power]), np.sqrt(statistics["msd"])[:, None]
    errors = errors.min(axis=0)
    if (coarse := (errors > 0) & (errors < _LEAST_ERROR * sizes)).any():
        k = np.argmax(coarse)
        raise InputError(
            f"float32 cannot resolve an error of {errors[k]:.2g} in a value of {sizes[k]:.2g}; "
            'use "float64", or put the origin nearer',
            "simulation.precision",
        )

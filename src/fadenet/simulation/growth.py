"""States that grow until floating point rounds their noise away."""

import functools

import numpy as np

from fadenet.errors import InputError
from fadenet.models import BoundStateSpace
from fadenet.models.state_space.motions import LinearMotion
from fadenet.runtime import Plan

_MOST_GROWTH = 1e11  # which leaves double precision five digits for the error
_BLIND_TO_SHIFTS = {"noise", "loss", "bursts"}  # of the stages that a mean can go through


def _log_growth(cycle: np.ndarray) -> float:
    """The logarithm of the fastest mode's growth in a move, under these transitions in turn."""
    sizes = np.linalg.norm(cycle, axis=(1, 2)) + 1e-300  # taken out, so that no product overflows
    product = functools.reduce(lambda total, f: f @ total, cycle / sizes[:, None, None])
    with np.errstate(divide="ignore"):
        return float(
            np.log(sizes).mean() + np.log(abs(np.linalg.eigvals(product)).max()) / len(cycle)
        )


def _errors_ignore_the_origin(plan: Plan, model: BoundStateSpace) -> bool:
    sensors = [group.sensor.part for group in model.groups]
    bounded = model.angles or any(sensor.angles or sensor.radius for sensor in sensors)
    links = not plan.channel.analogue or plan.channel.stages.keys() <= _BLIND_TO_SHIFTS
    # A user's code may keep positions of its own, or record them.
    known = plan.method.part.is_built_in() and not plan.scores
    return model.linear and not bounded and links and known


def follows_the_truth(plan: Plan) -> bool:
    """Whether to keep the truth at the origin. That changes no error, where it is allowed."""
    model = plan.model
    if not isinstance(model, BoundStateSpace) or not isinstance(model.motion.part, LinearMotion):
        return False
    rate, moves = (
        _log_growth(model.motion.table("transition").values),
        model.clock.reached.values[-1],
    )
    if rate * moves < np.log(10):
        return False
    if _errors_ignore_the_origin(plan, model):
        return True
    if rate * moves > np.log(_MOST_GROWTH):
        raise InputError(
            f"the state grows {np.exp(rate):.4g}-fold a step, until rounding swamps its noise; "
            f"with these sensors and links, expected at most {np.log(_MOST_GROWTH) / rate:.0f}",
            "simulation.iterations",
        )
    return False

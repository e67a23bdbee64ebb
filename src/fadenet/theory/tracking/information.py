"""How much a reading tells of the state, on average."""

from collections.abc import Iterator

import numpy as np

from fadenet.engine import invert
from fadenet.errors import NoTheory
from fadenet.models import BoundStateSpace
from fadenet.models.noise import Gaussian, Impulsive, StudentT
from fadenet.models.state_space.bound import SensorGroup
from fadenet.theory.tracking.system import at_nodes


def _impulsive(probability: float, ratio: float, size: int) -> float:
    """E|score|² / size, by the trapezium rule over the logarithm of the squared length."""
    logs = np.linspace(-50, np.log(200.0 * size * (1 + ratio)), 2000)
    squares, wide = np.exp(logs), 1 + ratio
    with np.errstate(divide="ignore"):
        calm = np.log1p(-probability) - squares / 2
        struck = np.log(probability) - squares / (2 * wide) - size / 2 * np.log(wide)
    either = np.logaddexp(calm, struck)
    precision = np.exp(calm - either) + np.exp(struck - either) / wide
    density = either + size / 2 * logs
    weights = np.exp(density - density.max())
    return float(np.average(squares * precision**2, weights=weights) / size)


def _fisher_factor(group: SensorGroup) -> np.ndarray | float:
    law, size = group.sensor.everywhere().noise, group.width
    if type(law) is Gaussian:
        return 1.0
    if type(law) is StudentT:
        return (law.degrees_of_freedom + size) / (law.degrees_of_freedom + size + 2)
    if type(law) is Impulsive:
        return np.vectorize(_impulsive)(law.probability, law.ratio, size)
    raise NoTheory(f"the Fisher information of the noise law {law.kind} is not known")


def fisher_factors(model: BoundStateSpace) -> np.ndarray:
    """By node, the noise's Fisher information as a multiple of its stated covariance's inverse."""
    return at_nodes(model, _fisher_factor)


def sensed(model: BoundStateSpace, node: int, step: int, x: np.ndarray) -> Iterator[np.ndarray]:
    """Yields once: Hᵀ·R⁻¹·H of the node's sensor at the state x, which is 0 beyond its radius."""
    for sensor, site, _ in model.sensors(node, step):
        _, jacobian = sensor.linearised(x, site)
        information = jacobian.T @ (invert(sensor.covariance(site))[0] @ jacobian)
        if sensor.radius is not None:
            near = np.linalg.norm(sensor.offset(x, site)) <= sensor.radius
            information = np.where(near, information, 0.0)
        yield information

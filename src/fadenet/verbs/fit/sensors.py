"""A path-loss law, or a range's scale and bias, against the true positions.

Both are lines in a function of the distance, with one slope for all and an offset for each node.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fadenet.errors import InputError, listing
from fadenet.logs import Log
from fadenet.models import StateSpace
from fadenet.models.state_space.locating import RangeSensor, SignalStrengthSensor
from fadenet.models.state_space.sensors import rotated
from fadenet.network import Nodes
from fadenet.verbs.fit.outcome import Fit, Fitted
from fadenet.verbs.fit.robust import Mixture, heed_outliers, mixture, sensitivity
from fadenet.verbs.fit.uncertainty import scatter, stretches

LAWS = {"signal-strength": ("exponent", "power"), "range": ("scale", "bias")}
_FEWEST_READINGS = 10  # at a node
_ROUNDS = 200
_NEAREST = 0.01  # of the reference distance, within which a signal's strength levels off
_STEEPEST = 10  # exponent; measured ones lie between 1.5 and 6
_IN_DEGREES = "latitudes and longitudes must be projected to metres first"
Ranging = RangeSensor | SignalStrengthSensor


class _Points(NamedTuple):
    """Readings y for the line  y = slope·x + offset[node],  with x a function of the distance."""

    steps: np.ndarray
    nodes: np.ndarray  # numbered from 0, with none left out
    x: np.ndarray
    y: np.ndarray

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """At each node."""
        return np.asarray(
            np.bincount(self.nodes, weights * values) / np.bincount(self.nodes, weights)
        )

    def centred(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(values - self.mean(values, weights)[self.nodes])

    def line(self, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The slope, offsets and residuals of weighted least squares."""
        x = self.centred(self.x, weights)
        slope = (weights * x) @ self.y / ((weights * x) @ x)
        offsets = self.mean(self.y - slope * self.x, weights)
        return slope, offsets, self.y - slope * self.x - offsets[self.nodes]


def law_obstacle(model: Any, log: Log) -> str:
    """What a state-space model or its log lacks for this fit, if anything."""
    sensor, heading = model.sensor, model.heading_component
    if getattr(sensor, "kind", "") not in LAWS:
        return f"one sensor for all nodes, of the kind {' or '.join(LAWS)}"
    if log.truth is None:
        return "true positions, in data.truth"
    if given := [name for name in LAWS[sensor.kind] if name in log.settings]:
        return f"a {given[0]} that does not come with each reading"
    if sensor.lever_arm is not None and heading not in (None, *log.components):
        return "the true heading in data.truth, to turn the lever_arm by"
    return ""


def _setting(sensor: Ranging, nodes: Nodes, log: Log, name: str, rank: int = 0) -> np.ndarray:
    """By step, node and entry: from each reading if the log has it, or else from the scenario."""
    if name in log.settings:
        return log.settings[name]
    values = nodes.positions
    if name != "position":
        values = nodes.values_of(getattr(sensor, name), sensor.profile_label(name), rank)
    assert values is not None
    return values.reshape(1, len(nodes), -1)


def _offsets(sensor: Ranging, nodes: Nodes, log: Log, heading: int | None) -> list[np.ndarray]:
    """From each node to the target's antenna, by axis, step and node, as `Sensor.offset` has it."""
    assert log.truth is not None
    places = np.moveaxis(_setting(sensor, nodes, log, "position"), 2, 0)
    axes = len(places) - (sensor.height is not None)
    if not set(range(axes)) <= set(log.components):
        raise InputError(
            f"found components {list(log.components)}; expected all {axes} of the position",
            "data.truth",
        )
    true = dict(zip(log.components, log.truth.T[..., None], strict=True))
    target = [true[k] for k in range(axes)]
    if sensor.height is not None:
        target.append(_setting(sensor, nodes, log, "height")[..., 0])
    if sensor.lever_arm is not None:
        arm = np.moveaxis(_setting(sensor, nodes, log, "lever_arm", rank=1), 2, 0)
        if heading is not None:
            arm = rotated(np.broadcast_to(arm, (len(arm), *log.values.shape[:2])), true[heading])
        target = [x + y for x, y in zip(target, arm, strict=True)]
    return [x - at for x, at in zip(target, places, strict=True)]


def _distances(offsets: list[np.ndarray], stretch: Sequence[float] = (1, 1, 1)) -> np.ndarray:
    """By step and node. `stretch` has a factor for each axis."""
    return np.sqrt(sum((factor * x) ** 2 for factor, x in zip(stretch, offsets, strict=False)))


def _nearness(distances: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """−10·log₁₀ of the distances over the reference, or NaN where the law levels off."""
    level = distances < _NEAREST * reference
    if (share := level.sum() / max(np.isfinite(distances).sum(), 1)) > 0.05:
        raise InputError(
            f"{share:.0%} of the distances are under a hundredth of this, where the law levels "
            f"off. Give it in the positions' unit; {_IN_DEGREES}",
            "model.sensor.reference_distance",
        )
    return np.asarray(-10 * np.log10(np.where(level, np.nan, distances / reference)))


def _points(
    sensor: Ranging, nodes: Nodes, log: Log, offsets: list[np.ndarray]
) -> tuple[_Points, np.ndarray]:
    """The readings that have a truth, and which nodes have enough of them."""
    x, y = _distances(offsets), log.values[..., 0]
    if isinstance(sensor, SignalStrengthSensor):
        x = _nearness(x, _setting(sensor, nodes, log, "reference_distance")[..., 0])
    known = np.isfinite(x + y)
    own = known.sum(axis=0) >= _FEWEST_READINGS
    if not own.any():
        raise InputError(
            f"found at most {known.sum(axis=0).max()} readings with a truth at a node; "
            f"a fit needs {_FEWEST_READINGS}"
        )
    steps, places = np.nonzero(known := known & own)
    points = _Points(steps, (np.cumsum(own) - 1)[places], x[known], y[known])
    if points.centred(points.x, np.ones(len(steps))).std() <= 1e-9 * abs(points.x).max():
        raise InputError(
            "the target's distances never change, so they cannot show the sensor's law"
        )
    return points, own


def _robust_line(points: _Points, groups: np.ndarray) -> tuple[np.ndarray, Mixture]:
    """The noise variance of each group of points, and the points' weights."""
    weights, size = np.ones(len(groups)), np.median(abs(points.y))
    for _ in range(30):  # towards least absolute errors, a start that outliers cannot drag far
        sizes = abs(points.line(weights)[2])
        if (usual := np.median(sizes)) <= 1e-14 * size:
            raise InputError("most readings follow the law exactly or are stuck: found no noise")
        weights = 1 / np.maximum(sizes, 0.1 * usual)
    counts = np.bincount(groups)
    variances, squares = np.full(len(counts), (1.4826 * usual) ** 2), sizes**2
    floor, free = 1e-9 * variances, 1 - (2 + points.nodes.max()) / len(groups)
    for _ in range(_ROUNDS):
        found, before = mixture(squares / variances[groups]), variances
        squares = points.line(found.weights / variances[groups])[2] ** 2
        variances = np.maximum(np.bincount(groups, found.weights * squares) / counts / free, floor)
        if np.allclose(variances, before, 1e-8, 0):
            break
    return variances, found


def _require_plane(
    nodes: Nodes, offsets: list[np.ndarray], points: _Points, own: np.ndarray
) -> None:
    """Degrees of longitude are shorter than those of latitude, which no scale makes up for."""
    assert nodes.positions is not None
    places = nodes.positions[:, :2]
    if places.shape[1] < 2 or abs(places).max() > 360 or np.ptp(places, axis=0).max() > 2:
        return

    def misfit(stretch: Sequence[float]) -> float:
        x = _distances(offsets, stretch)[:, own][points.steps, points.nodes]
        return float(np.median(abs(points._replace(x=x).line(np.ones(len(x)))[2])))

    first, second = np.cos(np.radians(places.mean(axis=0)))
    if min(misfit((1, first, 1)), misfit((second, 1, 1))) < 0.7 * misfit((1, 1, 1)):
        problem = f"the ranges fit far better if these are degrees; {_IN_DEGREES}"
        raise InputError(problem, "network.positions")


def _by_stretch(points: _Points, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The values' sums, by stretch of time and group, from which `scatter` gives errors."""
    rows = stretches(points.steps)
    sums = np.zeros((rows[-1] + 1, groups.max() + 1))
    np.add.at(sums, (rows, groups), values)
    return sums


def fit_sensor(fit: Fit, log: Log) -> None:
    """The noise variance is fitted for each node if the scenario has one for each."""
    model, nodes = fit.scenario.model, fit.scenario.network.graph().nodes
    assert isinstance(model, StateSpace)
    sensor = model.sensor
    sights = _offsets(sensor, nodes, log, model.heading_component)
    points, own = _points(sensor, nodes, log, sights)
    each = 1 in (np.ndim(sensor.noise_variance), np.ndim(sensor.noise_covariance))
    groups, names = points.nodes * each, list(nodes.numbers)
    variances, found = _robust_line(points, groups)
    weights = found.weights / variances[groups]
    slope, offsets, residuals = points.line(weights)
    slope_key, offset_key = LAWS[sensor.kind]
    steepest = _STEEPEST if slope_key == "exponent" else np.inf
    if not 0 < slope < steepest:
        raise InputError(
            f"the log gives {slope:.3g}; expected a number above 0"
            f"{f' and under {steepest}' if slope > 0 else ''}. Check that the columns, the nodes' "
            f"positions and the truth belong together; {_IN_DEGREES}",
            f"model.sensor.{slope_key}",
        )
    if sensor.kind == "range":
        _require_plane(nodes, sights, points, own)

    of_mean, of_variance = sensitivity(found)
    x, influence = points.centred(points.x, weights), weights * residuals / of_mean
    slope_errors = _by_stretch(points, influence * x, 0 * groups) / ((weights * x) @ x)
    offset_errors = _by_stretch(points, influence, points.nodes) / np.bincount(
        points.nodes, weights
    )
    offset_errors -= slope_errors * points.mean(points.x, weights)
    excess = _by_stretch(points, found.weights * residuals**2 - variances[groups], groups)
    spread = scatter(excess) / np.bincount(groups) / of_variance

    def everywhere(values: np.ndarray, errors: np.ndarray) -> Fitted:
        filled = np.repeat([[np.median(values)], [np.nan]], len(own), axis=1)
        filled[:, own] = values, errors
        return Fitted(filled[0], filled[1], names)

    noise = everywhere(variances, spread) if each else Fitted(variances[0], spread[0])
    values = {
        f"model.sensor.{slope_key}": Fitted(slope, scatter(slope_errors)[0]),
        f"model.sensor.{offset_key}": everywhere(offsets, scatter(offset_errors)),
        "model.sensor.noise_variance": noise,
    }
    fit.adopt(values, {"model.sensor.noise_covariance": None})
    fit.notes.append(f"Readings scatter about the law with a variance of {variances.mean():.4g}.")
    if 2 * scatter(slope_errors)[0] > slope:
        fit.notes.append(f"The distances vary too little to show model.sensor.{slope_key}.")
    heed_outliers(fit, found)
    if not own.all():
        few = listing([names[k] for k in np.flatnonzero(~own)])
        fit.notes.append(f"With under {_FEWEST_READINGS} readings, these get the median: {few}.")

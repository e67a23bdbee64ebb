"""What a node measures of the state: y = h(x) + v."""

from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from fadenet.engine import Table, linearise, vector
from fadenet.errors import InputError, within
from fadenet.models.noise import Gaussian, NoiseLaw
from fadenet.network import Nodes
from fadenet.parts import (
    Binding,
    Bound,
    NonNegative,
    Numbers,
    OneOf,
    Part,
    Positive,
    Probability,
    Real,
    Vectors,
)
from fadenet.parts.covariance import Covariances
from fadenet.parts.functions import UserFunction, call

Components = tuple[Annotated[int, Field(ge=0)], ...]


class Site(NamedTuple):
    """Where and when a reading is taken."""

    node: int
    position: np.ndarray | None
    step: int
    time: float


def wrap(difference: np.ndarray, angles: Components) -> np.ndarray:
    """A difference of vectors, with its angles brought to between −π and π."""
    if not angles:
        return difference
    turn = 2 * np.pi
    return np.stack(
        [x - turn * np.rint(x / turn) if k in angles else x for k, x in enumerate(difference)]
    )


def rotated(point: np.ndarray, angle: float, plane: tuple[int, int] = (0, 1)) -> np.ndarray:
    """The point turned about the origin, from the first of these axes towards the second."""
    (a, b), coordinates, cosine, sine = plane, list(point), np.cos(angle), np.sin(angle)
    coordinates[a] = cosine * point[a] - sine * point[b]
    coordinates[b] = sine * point[a] + cosine * point[b]
    return np.stack(coordinates)


def _by_step(value: np.ndarray, nodes: Nodes) -> Table:
    """Each node's matrix at each step of a cycle, from one, one a node, or one a step and node."""
    steps = value if value.ndim == 4 else value[None]
    stacked = np.stack([nodes.values_of(step, "", rank=2) for step in steps], axis=1)
    return Table(
        np.broadcast_to(steps[None], stacked.shape) if value.ndim == 2 else stacked, skip_zeros=True
    )


def _now(cycle: np.ndarray, step: int) -> np.ndarray:
    """This step's entry of a list that repeats."""
    return np.take(cycle, step % len(cycle), axis=0, mode="clip") if len(cycle) > 1 else cycle[0]


class Sensor(Part):
    """The keys that all sensors have."""

    linear: ClassVar[bool] = False
    needs_positions: ClassVar[bool] = False
    has_echoes: ClassVar[bool] = False  # its outliers are all too large
    noise_variance: NonNegative = None
    """Of each value."""
    noise_covariance: Annotated[Any, Covariances(0, 1, 2, 3, 4, complex_allowed=False)] = None
    """A matrix in its place: one for all, one a node, or one a step and node."""
    noise: Annotated[NoiseLaw, OneOf(NoiseLaw)] = Gaussian.model_construct()
    """The noise's law."""
    radius: Positive = None
    """The sensor gives no reading of a target further away."""
    height: Real = None
    """The target's third coordinate, if the nodes have one and the state has none."""
    lever_arm: Vectors = None
    """From the state's position to the antenna: ahead, left and up, by `model.heading`."""
    missing: Probability = None
    """The chance that a reading is missing."""
    angles: Components = ()
    """The values that are angles, in radians."""

    @model_validator(mode="after")
    def _check_noise(self) -> Self:
        if (self.noise_variance is None) == (self.noise_covariance is None):
            raise InputError("expected one of noise_variance and noise_covariance")
        return self

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray | np.floating:
        """The reading without noise: a number or a vector."""
        raise self.lacking("measure")

    def linearised(self, x: np.ndarray, site: Site) -> tuple[np.ndarray, np.ndarray]:
        """`measure` at x, and its Jacobian there, with a row for each value."""
        return linearise(lambda x: vector(self.measure(x, site)), x)

    def covariance(self, site: Site) -> np.ndarray:
        """The noise's stated covariance, which its law scales."""
        return _now(self.noise_covariance, site.step)

    def offset(self, x: np.ndarray, site: Site) -> np.ndarray:
        """From the node to the target, which is at `height` if the state has no third axis."""
        assert site.position is not None
        axes = len(site.position) - (self.height is not None)
        target = x[:axes] if self.height is None else np.append(x[:axes], self.height)
        if self.lever_arm is not None:
            heading = vars(self)["heading_component"]
            target = target + (
                self.lever_arm if heading is None else rotated(self.lever_arm, x[heading])
            )
        return target - site.position

    @property
    def uses_heading(self) -> bool:
        return self.lever_arm is not None

    def fresh_settings(self, nodes: Nodes) -> dict[str, float]:
        """The variance of each setting that is always unknown, and new after every move."""
        return {}

    def _tables(self, to: Binding) -> dict[str, object]:
        """All that `measure` needs. `SensorGroup.of` adds the noise, for a reading's size."""
        if self.needs_positions or self.radius is not None or self.lever_arm is not None:
            if to.places.positions is None:
                raise InputError("this sensor needs network.positions")
            axes = to.places.positions.shape[1]
            if self.height is not None and axes != 3:
                raise InputError("a height needs positions with 3 coordinates", "height")
            if to.size < axes - (self.height is not None):
                raise InputError(
                    f"positions have {axes} coordinates, but the state has {to.size}; give height"
                )
            arm = self.lever_arm
            if arm is not None and (arm.shape[-1] != axes or np.iscomplexobj(arm)):
                raise InputError(
                    f"expected {axes} real coordinates, as positions have", "lever_arm"
                )
        return {"noise_covariance": None}


class SensorGroup(NamedTuple):
    """Sensors that share their code, with a row of settings for each."""

    sensor: Bound[Sensor]  # its noise is a `noise_covariance` for each step of a cycle
    width: int  # how many values a reading has

    @classmethod
    def of(
        cls, sensor: Sensor, nodes: Nodes, size: int, network: Nodes, heading: int | None
    ) -> "SensorGroup":
        """One sensor at these nodes of the `network`, for a state of this size."""
        bound = sensor.bind(nodes, size, network)
        if sensor.uses_heading:
            if heading is None and getattr(sensor, "on_board", False):
                raise InputError("this needs model.heading", "on_board")
            bound = bound.replace(heading_component=heading)
        site = Site(0, None if nodes.positions is None else nodes.positions[0], 0, 0.0)
        with np.errstate(all="ignore"):
            width = len(vector(bound.at(0).measure(np.ones(size), site)))
        if (last := max(bound.part.angles, default=0)) >= width:
            raise InputError(f"found {last}; expected 0 to {width - 1}", "angles")
        with within("noise_covariance"):
            given = sensor.noise_covariance
            if np.ndim(given) < 2:
                variances = (
                    bound.table("noise_variance")
                    if given is None
                    else Table(nodes.values_of(given, ""))
                )
                given = variances.stored[:, None, None] * np.eye(width)
                given = given[0] if len(given) == 1 else given
            if given.shape[-1] != width:
                raise InputError(
                    f"found {given.shape[-1]}×{given.shape[-1]}; expected {width}×{width}"
                )
            covariances = _by_step(given, nodes)
        return cls(bound.replace(noise_variance=None, noise_covariance=covariances), width)


class LinearSensor(Sensor):
    """y = matrix · x + bias. A matrix is shared, one a node, or one a step (repeating) and node."""

    kind = "linear"
    profile_name = "LinearSensor"
    linear = True
    matrix: Annotated[Any, Numbers(2, 3, 4)]
    bias: Real = None

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("matrix"):
            if self.matrix.shape[-1] != to.size:
                raise InputError(
                    f"found {self.matrix.shape[-1]} columns; expected {to.size}, as the prior has"
                )
            matrices = _by_step(self.matrix, to.places)
        return super()._tables(to) | {"matrix": matrices}

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray:
        y = _now(self.matrix, site.step) @ x
        return y if self.bias is None else y + self.bias

    def linearised(self, x: np.ndarray, site: Site) -> tuple[np.ndarray, np.ndarray]:
        return self.measure(x, site), _now(self.matrix, site.step)


class FunctionSensor(Sensor):
    """y = function(x). The function may also take `node`, `position`, `step` and `time`."""

    kind = "function"
    profile_name = "FunctionSensor"
    function: UserFunction

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray:
        with within("function"):
            return call(self.function, x, **site._asdict())

"""Sensors that tell where the target is, as seen from their node's position."""

import numpy as np

from fadenet.engine import Table
from fadenet.errors import InputError, within
from fadenet.models.state_space.sensors import Sensor, Site, rotated
from fadenet.network import Nodes
from fadenet.parts import Binding, Positive, Real

_CROSSINGS = 10  # of the network by the signal, within which its sending is taken to lie


def extent(nodes: Nodes) -> float:
    """The longest side of the box around the nodes."""
    if nodes.positions is None or not (longest := np.ptp(nodes.positions, axis=0).max()):
        raise InputError("this needs network.positions, with nodes at several places")
    return float(longest)


class RangeSensor(Sensor):
    """y = scale · distance + bias."""

    kind = "range"
    profile_name = "RangeSensor"
    needs_positions = True
    scale: Positive = None
    bias: Real = None

    def measure(self, x: np.ndarray, site: Site) -> np.floating:
        distance = np.linalg.norm(self.offset(x, site))
        distance = distance if self.scale is None else self.scale * distance
        return distance if self.bias is None else distance + self.bias


class BearingSensor(Sensor):
    """The azimuth in radians, anticlockwise from the first axis, and in 3-D the elevation too.

    The axes are the locator's own: the network's, turned by `yaw` about z, then by `pitch` about
    the new y, and then by `roll` about the new x.
    """

    kind = "bearing"
    profile_name = "BearingSensor"
    needs_positions = True
    yaw: Real = None
    pitch: Real = None
    roll: Real = None
    elevation: bool = True
    """Whether it is measured, where positions have three coordinates."""
    on_board: bool = False
    """The target carries the locator, which turns with its heading and sees the node."""

    @property
    def uses_heading(self) -> bool:
        return self.on_board or super().uses_heading

    def _tables(self, to: Binding) -> dict[str, object]:
        tables, axes = super()._tables(to), to.places.positions.shape[1]
        if axes < 2:
            raise InputError("a bearing needs positions with 2 or 3 coordinates")
        for key in ("pitch", "roll"):
            if axes < 3 and getattr(self, key) is not None:
                raise InputError("this needs positions with 3 coordinates", key)
        return tables | {"angles": (0,)}

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray:
        sight = self.offset(x, site)
        if self.on_board:
            sight = rotated(-sight, -x[vars(self)["heading_component"]])
        for angle, plane in ((self.yaw, (0, 1)), (self.pitch, (2, 0)), (self.roll, (1, 2))):
            if angle is not None:
                sight = rotated(sight, -angle, plane)
        ahead, left, *up = sight if self.elevation else sight[:2]
        return np.stack(
            [np.arctan2(left, ahead), *(np.arctan2(z, np.hypot(ahead, left)) for z in up)]
        )


class SignalStrengthSensor(Sensor):
    """y = power − 10 · exponent · log₁₀(distance / reference_distance), in dB.

    The law levels off within a hundredth of the reference distance.
    """

    kind = "signal-strength"
    profile_name = "SignalStrengthSensor"
    needs_positions = True
    power: Real = 0.0
    exponent: Positive = 2.0
    reference_distance: Positive = 1.0

    def measure(self, x: np.ndarray, site: Site) -> np.ndarray:
        offset = self.offset(x, site)
        square = np.maximum(offset @ offset * (1 / self.reference_distance**2), 1e-4)
        return self.power - 5 * self.exponent * np.log10(square)


class ArrivalTimeSensor(Sensor):
    """y = sent + distance / speed + bias: when a signal arrives, by a clock that all nodes share.

    Nobody knows when it was sent. So `sent` is a component of the state, which is forgotten at each
    move, and only the differences among the arrivals of one step tell of the position.
    """

    kind = "arrival-time"
    profile_name = "ArrivalTimeSensor"
    needs_positions = has_echoes = True
    speed: Positive
    """Of the signal, in the units of the positions and of the readings."""
    bias: Real = None
    """By how much this node's clock is ahead."""
    sent: Real = 0.0
    """About when, counted from the median of the step's arrivals or, in exported C, from 0."""

    def fresh_settings(self, nodes: Nodes) -> dict[str, float]:
        slowest = nodes.values_of(self.speed, self.profile_label("speed")).min()
        return {"sent": float(_CROSSINGS * extent(nodes) / slowest) ** 2}

    def measure(self, x: np.ndarray, site: Site) -> np.floating:
        arrival = self.sent + np.linalg.norm(self.offset(x, site)) / self.speed
        return arrival if self.bias is None else arrival + self.bias


class ArrivalDifferenceSensor(Sensor):
    """y = (distance − the target's distance from the node `reference`) / speed + bias."""

    kind = "arrival-difference"
    profile_name = "ArrivalDifferenceSensor"
    needs_positions = True
    reference: int | str
    """A node's name."""
    speed: Positive = 1.0
    """Of the signal. With 1, the readings are lengths."""
    bias: Real = None

    def _tables(self, to: Binding) -> dict[str, object]:
        tables = super()._tables(to)
        with within("reference"):
            position = to.model.positions[to.model.number(self.reference)]
        return tables | {"reference": Table.constant(position)}

    def measure(self, x: np.ndarray, site: Site) -> np.floating:
        there = site._replace(position=vars(self)["reference"])  # once bound, it is a position
        further = np.linalg.norm(self.offset(x, site)) - np.linalg.norm(self.offset(x, there))
        return further / self.speed if self.bias is None else further / self.speed + self.bias

"""Motions in continuous time, which cover any gap between two readings in one move."""

from typing import Annotated, Any

import numpy as np

from fadenet.engine import Table
from fadenet.errors import InputError, within
from fadenet.models.state_space.motions import MotionLaw, Tick, as_matrices
from fadenet.parts import Binding, Numbers
from fadenet.parts.covariance import OneCovariance

Density = Annotated[Any, OneCovariance(0, 1)]
Variance = Annotated[Any, OneCovariance(0)]
_CROSSING = 10.0  # seconds in which a target of unknown speed may cover the reach of its prior
_USUAL_TURN = 0.3  # radians a second
_LAP = 100  # steps, in which a vehicle on trial goes round


def _named(axes: int, prefix: str, unit: str) -> list[tuple[str, str]]:
    names = "xyz"[:axes] if axes <= 3 else [f"x{k}" for k in range(axes)]
    return [(prefix + name, unit) for name in names]


def _chord(half: float) -> np.ndarray:
    """sin(half) / half: the chord of an arc that turns by twice this, over the arc's length."""
    straight = abs(half) < 1e-3  # where a series keeps the slope right
    series = 1 - half**2 / 6 + half**4 / 120
    return np.where(straight, series, np.sin(half) / np.where(straight, 1.0, half))


class _Continuous(MotionLaw):
    """Motion in continuous time."""

    continuous = True
    noise_density: Density
    """Variance per unit of time of the white noise on each axis: one number, or one an axis."""
    input_gain: Annotated[Any, Numbers(2)] = None
    """A row for each axis. Times the inputs, it is a walk's velocity, or else an acceleration."""

    def count_inputs(self) -> int:
        return 0 if self.input_gain is None else int(self.input_gain.shape[1])

    def axes(self, size: int) -> int:
        raise NotImplementedError

    def _tables(self, to: Binding) -> dict[str, object]:
        axes, density = self.axes(to.size), self.noise_density
        if np.ndim(density) and len(density) != axes:
            raise InputError(
                f"found {len(density)} values; expected one, or {axes}", "noise_density"
            )
        if self.input_gain is not None:
            with within("input_gain"):
                as_matrices(self.input_gain, axes)
        diagonal = Table.constant(np.diag(np.broadcast_to(density, axes)), skip_zeros=True)
        return super()._tables(to) | {"noise_density": diagonal}


class RandomWalk(_Continuous):
    """Each component is a Brownian motion."""

    kind = "random-walk"
    linear = True

    def axes(self, size: int) -> int:
        return size

    def components(self, size: int) -> list[tuple[str, str]]:
        return _named(size, "", "{}")

    def anywhere(self, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        return centre, np.full(len(centre), reach)

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        return x if self.input_gain is None else x + tick.elapsed * (self.input_gain @ tick.inputs)

    def covariance(self, tick: Tick) -> np.ndarray:
        return self.noise_density * tick.elapsed


class ConstantVelocity(_Continuous):
    """The state is the position and then the velocity, which is a Brownian motion."""

    kind = "constant-velocity"
    linear = True

    def axes(self, size: int) -> int:
        if size % 2:
            raise InputError(f"the prior has {size} components; expected a position and a velocity")
        return size // 2

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        axes = len(x) // 2
        moved = np.concatenate([x[:axes] + tick.elapsed * x[axes:], x[axes:]])
        if self.input_gain is None:
            return moved
        gained = tick.elapsed * (self.input_gain @ tick.inputs)
        return moved + np.concatenate([gained * (tick.elapsed / 2), gained])

    def components(self, size: int) -> list[tuple[str, str]]:
        return _named(size // 2, "", "{}") + _named(size // 2, "v", "{}/s")

    def anywhere(self, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        return np.append(centre, 0 * centre), np.repeat([reach, reach / _CROSSING], len(centre))

    def covariance(self, tick: Tick) -> np.ndarray:
        """White acceleration of density q, integrated over t:  q·[[t³/3, t²/2], [t²/2, t]]."""
        q, t = self.noise_density, tick.elapsed
        return np.vstack(
            [np.hstack([q * (t**3 / 3), q * (t**2 / 2)]), np.hstack([q * (t**2 / 2), q * t])]
        )


class CoordinatedTurn(ConstantVelocity):
    """The position, the velocity, and the rate at which that turns in the first two axes."""

    kind = "coordinated-turn"
    linear = False
    turn_noise_density: Variance
    """The same for the turn rate."""

    def axes(self, size: int) -> int:
        if self.input_gain is not None:
            raise InputError('a turn takes no inputs; use "odometry"', "input_gain")
        if size not in (5, 7):
            raise InputError(
                f"the prior has {size} components; expected 5 or 7: position, velocity, turn rate"
            )
        return size // 2

    def components(self, size: int) -> list[tuple[str, str]]:
        return [*super().components(size - 1), ("turn rate", "rad/s")]

    def anywhere(self, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        mean, deviations = super().anywhere(centre, reach)
        return np.append(mean, 0.0), np.append(deviations, _USUAL_TURN)

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        axes, t = len(x) // 2, tick.elapsed
        (vx, vy), half = x[axes : axes + 2], x[-1] * t / 2
        sine, cosine = np.sin(half), np.cos(half)
        chord = t * _chord(half)  # which points along the mean heading
        ux, uy = cosine * vx - sine * vy, sine * vx + cosine * vy
        position = [x[0] + chord * ux, x[1] + chord * uy, *(x[2:axes] + t * x[axes + 2 : -1])]
        return np.stack(
            [*position, cosine * ux - sine * uy, sine * ux + cosine * uy, *x[axes + 2 :]]
        )

    def covariance(self, tick: Tick) -> np.ndarray:
        straight = super().covariance(tick)
        zeros = np.zeros(len(straight))
        turning = np.append(zeros, self.turn_noise_density * tick.elapsed)
        return np.vstack([np.column_stack([straight, zeros]), turning])


class Odometry(MotionLaw):
    """A vehicle in the plane. The state is x, y and the heading, anticlockwise from the x axis.

    The inputs are its speed and its rate of turn, in radians a second. It follows the arc of
    speed_scale · speed and turn_scale · rate + turn_bias.
    """

    kind = "odometry"
    continuous = True
    input_count = 2
    input_meaning = "the speed, and the rate of turn in radians a second, anticlockwise"
    heading = 2
    noise_density: Variance
    """The variance that each coordinate gains in a second."""
    turn_noise_density: Variance
    """The variance that the heading gains in a second."""
    slip: Variance = 0.0
    """The variance that each coordinate gains besides, for each unit of distance that is driven."""
    turn_slip: Variance = 0.0
    """The variance that the heading gains besides, for each radian that is turned."""
    speed_scale: float = 1.0
    turn_scale: float = 1.0
    turn_bias: float = 0.0

    def _tables(self, to: Binding) -> dict[str, object]:
        if to.size != 3:
            raise InputError(f"the prior has {to.size} components; expected x, y and the heading")
        return super()._tables(to)

    def components(self, size: int) -> list[tuple[str, str]]:
        return [*_named(2, "", "{}"), ("heading", "rad")]

    def anywhere(self, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        return np.append(centre[:2], 0.0), np.array([reach, reach, np.pi / np.sqrt(3)])

    def usual_inputs(self, reach: float, period: float) -> np.ndarray:
        """A circle of that diameter."""
        rate = 2 * np.pi / (_LAP * period)
        return np.array([rate * reach / 2, rate])

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        assert tick.inputs is not None
        speed, rate = tick.inputs
        half = (self.turn_scale * rate + self.turn_bias) * tick.elapsed / 2
        chord = self.speed_scale * speed * tick.elapsed * _chord(half)
        east, north = chord * np.cos(x[2] + half), chord * np.sin(x[2] + half)
        return np.stack([x[0] + east, x[1] + north, x[2] + 2 * half])

    def covariance(self, tick: Tick) -> np.ndarray:
        assert tick.inputs is not None
        speed, rate = abs(tick.inputs)
        place = self.noise_density + self.slip * speed
        turn = self.turn_noise_density + self.turn_slip * rate
        return np.diag(np.stack([place, place, turn]) * tick.elapsed)

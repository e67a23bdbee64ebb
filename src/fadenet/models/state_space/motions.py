"""How the state moves: x' = f(x) + G·u."""

from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from fadenet.engine import Cycle, Table, linearise, root
from fadenet.errors import InputError, within
from fadenet.parts import Binding, Numbers, Part
from fadenet.parts.covariance import OneCovariance, square_root
from fadenet.parts.functions import UserFunction, call

Matrices = Annotated[Any, Numbers(0, 2, 3)]
Density = Annotated[Any, OneCovariance(0, 1)]


class Tick(NamedTuple):
    """One move: the `step`-th of a discrete-time model, from `time` to `time + elapsed`."""

    step: int
    time: float
    elapsed: float


def as_matrices(
    value: np.ndarray | float, rows: int | None, columns: int | None = None
) -> np.ndarray:
    """A stack of matrices of this shape. A number stands for a multiple of I."""
    stack = (
        value * np.eye(rows or 1)[None]
        if np.ndim(value) == 0
        else np.reshape(value, (-1, *np.shape(value)[-2:]))
    )
    wanted = rows or stack.shape[1], columns or stack.shape[2]
    if stack.shape[1:] != wanted:
        raise InputError(
            f"found {stack.shape[1]}×{stack.shape[2]}; expected {wanted[0]}×{wanted[1]}"
        )
    return np.asarray(stack)


class MotionLaw(Part):
    """A law of motion, x' = move(x) + noise. A user's derives from `Motion`."""

    linear: ClassVar[bool] = False
    continuous: ClassVar[bool] = False  # it covers any time in one move

    def _tables(self, to: Binding) -> dict[str, object]:
        """A motion is the same for all nodes, so the rows of its tables are the steps."""
        return {name: Table.constant(x) for name, x in self if isinstance(x, float | np.ndarray)}

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        """Where the state goes in one move, without noise."""
        raise self.lacking("move")

    def covariance(self, tick: Tick) -> np.ndarray:
        """Of the noise that one move adds to the state."""
        raise NotImplementedError

    def noise_root(self, tick: Tick) -> np.ndarray:
        """A matrix G for which G·Gᵀ is that covariance. It need not be square."""
        return root(self.covariance(tick))

    def linearised(self, x: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
        """`move` at x, and its Jacobian there."""
        return linearise(lambda x: self.move(x, tick), x)


class Motion(MotionLaw):
    """Motion in discrete time: x' = move(x, tick) + noise_input · u, once a period."""

    noise_covariance: Annotated[Any, OneCovariance(0, 2, 3)]
    """Of u: a variance, a matrix, or a list of matrices that repeats over the steps."""
    noise_input: Matrices = None
    """G, which may be singular. By default I."""

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("noise_input"):
            g = as_matrices(1.0 if self.noise_input is None else self.noise_input, to.size)
        with within("noise_covariance"):
            q = as_matrices(self.noise_covariance, g.shape[2])
            if len(g) != len(q) and min(len(g), len(q)) > 1:
                raise InputError(f"found {len(q)} matrices; expected {len(g)}, as in noise_input")
        roots, covariances = g @ square_root(q), g @ q @ g.swapaxes(1, 2)
        # From here on, the covariance is that of G·u, and the input is one for white noise.
        tables = {
            "noise_input": roots,
            "noise_covariance": (covariances + covariances.swapaxes(1, 2)) / 2,
        }
        return super()._tables(to) | {k: Cycle(x, skip_zeros=True) for k, x in tables.items()}

    def covariance(self, tick: Tick) -> np.ndarray:
        return self.noise_covariance

    def noise_root(self, tick: Tick) -> np.ndarray:
        return self.noise_input


class LinearMotion(Motion):
    """x' = transition · x + noise_input · u."""

    kind = "linear"
    linear = True
    transition: Matrices
    """A multiple of I, a matrix, or a list of matrices that repeats over the steps."""

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("transition"):
            transitions = Cycle(as_matrices(self.transition, to.size, to.size), skip_zeros=True)
        return super()._tables(to) | {"transition": transitions}

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        return self.transition @ x

    def linearised(self, x: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
        return self.move(x, tick), self.transition


class FunctionMotion(Motion):
    """x' = function(x) + noise_input · u. The function may also take `step` and `time`."""

    kind = "function"
    function: UserFunction

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("function"), np.errstate(all="ignore"):
            shape = np.shape(self.move(np.ones(to.size), Tick(0, 0.0, 1.0)))
            if shape != (to.size,):
                raise InputError(
                    f"it returned shape {shape}; expected ({to.size},), like the prior's mean"
                )
        return super()._tables(to)

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        return call(self.function, x, step=tick.step, time=tick.time)


class _Continuous(MotionLaw):
    """Motion in continuous time."""

    continuous = True
    noise_density: Density
    """Variance per unit of time of the white noise on each axis: one number, or one an axis."""

    def axes(self, size: int) -> int:
        raise NotImplementedError

    def _tables(self, to: Binding) -> dict[str, object]:
        axes, density = self.axes(to.size), self.noise_density
        if np.ndim(density) and len(density) != axes:
            raise InputError(
                f"found {len(density)} values; expected one, or {axes}", "noise_density"
            )
        diagonal = Table.constant(np.diag(np.broadcast_to(density, axes)), skip_zeros=True)
        return super()._tables(to) | {"noise_density": diagonal}


class RandomWalk(_Continuous):
    """Each component is a Brownian motion."""

    kind = "random-walk"
    linear = True

    def axes(self, size: int) -> int:
        return size

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        return x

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
        return np.concatenate([x[:axes] + tick.elapsed * x[axes:], x[axes:]])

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
    turn_noise_density: Annotated[Any, OneCovariance(0)]
    """The same for the turn rate."""

    def axes(self, size: int) -> int:
        if size not in (5, 7):
            raise InputError(
                f"the prior has {size} components; expected 5 or 7: position, velocity, turn rate"
            )
        return size // 2

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        axes, t = len(x) // 2, tick.elapsed
        (vx, vy), half = x[axes : axes + 2], x[-1] * t / 2
        sine, cosine, straight = np.sin(half), np.cos(half), abs(half) < 1e-3
        # The chord points along the mean heading. A series keeps its slope right at rate 0.
        chord = t * np.where(
            straight, 1 - half**2 / 6 + half**4 / 120, sine / np.where(straight, 1.0, half)
        )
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

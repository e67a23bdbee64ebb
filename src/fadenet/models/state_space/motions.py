"""How the state moves: x' = f(x) + G·u."""

from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from fadenet.engine import Cycle, Table, linearise, root
from fadenet.errors import InputError, within
from fadenet.parts import Binding, Numbers, Part
from fadenet.parts.covariance import OneCovariance, square_root
from fadenet.parts.functions import UserFunction, call

Matrices = Annotated[Any, Numbers(0, 2, 3)]


class Tick(NamedTuple):
    """One move: the `step`-th of a discrete-time model, from `time` to `time + elapsed`."""

    step: int
    time: float
    elapsed: float
    inputs: np.ndarray | None = None  # that hold during it, if the motion takes any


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
    input_count: ClassVar[int] = 0  # the length of `tick.inputs`
    input_meaning: ClassVar[str] = "to the motion"  # for the header of exported C
    heading: ClassVar[int | None] = None  # the component that says which way the target faces

    def count_inputs(self) -> int:
        return self.input_count

    def components(self, size: int) -> list[tuple[str, str]]:
        """The name and the unit of each, where {} stands for the unit of length."""
        return [(f"x{k}", "") for k in range(size)]

    def anywhere(self, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviations of a state that may be about so far from this position."""
        raise InputError(f"a {self.kind} motion does not tell the state's size; give it", "mean")

    def usual_inputs(self, reach: float, period: float) -> np.ndarray:
        """For a trial where none are given. It should stay within about `reach` of its start."""
        return np.arange(1.0, self.count_inputs() + 1) / 10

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
    """Motion in discrete time: x' = move(x, tick) + noise_input · u, once a period.

    A class that sets `continuous = True` makes one move over each gap, and its noise's covariance
    is then per second.
    """

    noise_covariance: Annotated[Any, OneCovariance(0, 2, 3)]
    """Of u: a variance, a matrix, or a list of matrices that repeats over the steps."""
    noise_input: Matrices = None
    """G, which may be singular. By default I."""

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("noise_input"):
            g = as_matrices(1.0 if self.noise_input is None else self.noise_input, to.size)
        with within("noise_covariance"):
            q = as_matrices(self.noise_covariance, g.shape[2], g.shape[2])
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
        return self.noise_covariance * tick.elapsed if self.continuous else self.noise_covariance

    def noise_root(self, tick: Tick) -> np.ndarray:
        return self.noise_input * np.sqrt(tick.elapsed) if self.continuous else self.noise_input


class LinearMotion(Motion):
    """x' = transition · x + input_matrix · a + noise_input · u, where a holds the inputs."""

    kind = "linear"
    linear = True
    transition: Matrices
    """A multiple of I, a matrix, or a list of matrices that repeats over the steps."""
    input_matrix: Annotated[Any, Numbers(2, 3)] = None
    """B, with a column for each input, or a list of them that repeats."""

    def count_inputs(self) -> int:
        return 0 if self.input_matrix is None else int(self.input_matrix.shape[-1])

    def _tables(self, to: Binding) -> dict[str, object]:
        tables = super()._tables(to)
        for name, columns in (("transition", to.size), ("input_matrix", None)):
            if (given := getattr(self, name)) is not None:
                with within(name):
                    tables[name] = Cycle(as_matrices(given, to.size, columns), skip_zeros=True)
        return tables

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        moved = self.transition @ x
        return moved if self.input_matrix is None else moved + self.input_matrix @ tick.inputs

    def linearised(self, x: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
        return self.move(x, tick), self.transition


class FunctionMotion(Motion):
    """x' = function(x) + noise_input · u. It may also take `step`, `time`, `elapsed`, `inputs`."""

    kind = "function"
    function: UserFunction
    inputs: Annotated[int, Field(ge=0, le=1000)] = 0
    """How many it takes."""

    def count_inputs(self) -> int:
        return self.inputs

    def _tables(self, to: Binding) -> dict[str, object]:
        with within("function"), np.errstate(all="ignore"):
            shape = np.shape(self.move(np.ones(to.size), Tick(0, 0.0, 1.0, np.ones(self.inputs))))
            if shape != (to.size,):
                raise InputError(
                    f"it returned shape {shape}; expected ({to.size},), like the prior's mean"
                )
        return super()._tables(to)

    def move(self, x: np.ndarray, tick: Tick) -> np.ndarray:
        return call(self.function, x, **tick._asdict())

"""The regression model as tables, and its sampler."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import RandomStream, State, Table, Variable, loop, when
from fadenet.models.bound import (
    BoundModel,
    GenerativeModel,
    NodeSnapshot,
    Sampler,
    Scores,
    deviation_scores,
)
from fadenet.models.noise import NoiseLaw
from fadenet.parts import Bound
from fadenet.parts.covariance import colour, mean_power


class Row(NamedTuple):
    """One reading of a regression. `precision` is 1 over its noise variance, or 1 if unknown."""

    u: np.ndarray
    d: np.ndarray  # one number
    present: bool | None = None  # None if no reading is ever missing
    precision: float = None  # type: ignore[assignment]  # a sample has none; its reading does

    def gradient(self, w: np.ndarray) -> np.ndarray:
        """Of the loss |d − u·w|² / 2, so that a step against it is that of LMS."""
        return (self.u @ w - self.d) * np.conj(self.u)

    def log_likelihood(self, w: np.ndarray) -> float:
        """The logarithm of d's density, for Gaussian noise: circular, if the data is complex."""
        error, halves = self.d - self.u @ w, 2 if np.iscomplexobj(self.d) else 1
        square = (error * np.conj(error)).real * self.precision
        return halves / 2 * (np.log(halves * self.precision / (2 * np.pi)) - square)


@dataclass
class BoundRegression(BoundModel):
    precision: Table | None

    @property
    def width(self) -> int:
        return 1

    @property
    def regressor_count(self) -> int:
        return self.size

    def from_row(self, values: np.ndarray, regressors: np.ndarray | None) -> Row:
        assert regressors is not None
        present = np.isfinite(values[0] + regressors.sum())
        return Row(np.where(present, regressors, 0.0), np.where(present, values[0], 0.0), present)

    def as_row(self, sample: Row) -> tuple[np.ndarray, np.ndarray]:
        return sample.d, sample.u

    def sample_numbers(self, node: int) -> int:
        return (self.size + 1) * (2 if self.complex else 1)

    def prior(self, node: int) -> np.ndarray:
        return np.zeros(self.size, complex if self.complex else float)

    def readings(self, node: int, sample: Row, step: int) -> Iterator[Row]:
        yield sample._replace(precision=self.precision[node] if self.precision else 1.0)

    def replay_scores(self, snapshot: NodeSnapshot, sample: Row) -> Scores:
        error = sample.d - sample.u @ snapshot.algorithm.estimate(snapshot.state)
        return {"square_innovation": (error * np.conj(error)).real}


@dataclass
class GenerativeRegression(GenerativeModel):
    """All that it takes to draw d = u·w + v, or to work out its moments."""

    nodes: int
    parameters: Table  # the first, then the one after each jump
    since: Table | None  # the iteration from which each holds
    jumps: int
    drift: Table | None  # the root of the random walk's covariance
    regressors: Table  # the root of each node's covariance, or of its delay line's input variance
    correlation: Table | None  # of a delay line's input
    deviation: Table  # of the noise, before its law
    noise: Bound[NoiseLaw]

    @property
    def scale(self) -> float:
        power = mean_power(self.regressors)
        noise = self.deviation.values**2 / np.where(power > 0, power, np.inf)
        drift = mean_power(self.drift).max() * self.sensing.size if self.drift else 0
        return float(max(self.truth_power, noise.max(), drift))

    @property
    def truth_power(self) -> float:
        return float((abs(self.parameters.values) ** 2).sum(axis=1).max())

    def noise_variances(self) -> np.ndarray:
        """E|v|² at each node. Raises `NoTheory` if it is infinite or unknown."""
        return np.asarray(self.deviation.values**2 * self.noise.everywhere().variance())

    def score_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"msd": (), "emse": (), "error": (self.sensing.size * (1 + self.sensing.complex),)}

    def sampler(self) -> Sampler:
        return _Sampler(self)


class _Sampler(Sampler):
    def __init__(self, world: GenerativeRegression) -> None:
        self._world, self._size, self._complex = (
            world,
            world.sensing.size,
            world.sensing.complex,
        )
        self._regressors, self._noise, self._drift = map(
            RandomStream, ("regressors", "noise", "drift")
        )
        self._moved = Variable(kept=True) if world.drift or world.jumps else None
        self._lines = State(world.nodes)

    def truth(self, node: int = 0) -> np.ndarray:
        return self._moved.value if self._moved else self._world.parameters[0]

    def begin(self) -> None:
        world = self._world
        for stream in (self._regressors, self._noise, self._drift):
            stream.start()
        if self._moved:
            self._moved.value = world.parameters[0]
        for node in loop(0, world.nodes) if world.correlation else ():
            # Fill the line, from a first sample that already has the stationary variance.
            first = world.regressors[node] * self._regressors.white((), self._complex)
            self._lines[node] = first * np.ones(self._size)
            for _ in loop(1, self._size):
                self._shift(node)

    def _shift(self, node: int) -> np.ndarray:
        """Put the input's next sample, xᵢ = ρ·xᵢ₋₁ + √(1 − ρ²)·σ·white, at the head of the line."""
        world, line = self._world, self._lines[node]
        assert world.correlation
        rho, innovation = world.correlation[node], self._regressors.white((), self._complex)
        latest = rho * line[0] + np.sqrt(1 - rho**2) * world.regressors[node] * innovation
        self._lines[node] = np.append(latest, line[:-1])
        return self._lines[node]

    def advance(self, step: int) -> None:
        world, moved = self._world, self._moved
        if moved and world.drift:
            for _ in when(step > 0):
                moved.value = moved.value + colour(
                    world.drift[0], self._drift.white(self._size, self._complex)
                )
        if moved and world.since:
            for jump in loop(1, world.jumps + 1):
                for _ in when(step == world.since[jump]):
                    moved.value = world.parameters[jump]

    def sample(self, node: int, step: int) -> Row:
        world = self._world
        if world.correlation:
            u = self._shift(node)
        else:  # conjugated, so that E[uᴴu] is the covariance
            u = np.conj(
                colour(world.regressors[node], self._regressors.white(self._size, self._complex))
            )
        v = world.deviation[node] * world.noise.at(node).draw(self._noise, (), self._complex)
        return Row(u, u @ self.truth() + v)

    def score_before(self, snapshot: NodeSnapshot, sample: Row) -> Scores:
        error = sample.u @ (self.truth() - snapshot.algorithm.estimate(snapshot.state))
        return {"emse": (error * np.conj(error)).real}

    def score_after(self, snapshot: NodeSnapshot) -> Scores:
        return deviation_scores(self.truth() - snapshot.algorithm.estimate(snapshot.state))

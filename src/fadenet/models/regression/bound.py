"""The regression model as tables, and its sampler."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fadenet.engine import RandomStream, State, Table, Variable, loop, tree_map, when
from fadenet.engine.storage import LONGEST_UNROLLED
from fadenet.models.bound import (
    BoundModel,
    GenerativeModel,
    NodeSnapshot,
    Sampler,
    Scores,
    deviation_scores,
)
from fadenet.models.noise import NoiseLaw
from fadenet.models.regression.features import Features
from fadenet.parts import Bound
from fadenet.parts.covariance import colour, mean_power


class Row(NamedTuple):
    """One reading of a regression: a row of regressors u, and its response d ≈ u·w."""

    u: np.ndarray
    d: np.ndarray  # one number
    present: bool | None = None  # None if no reading is ever missing
    precision: float = 1.0  # 1 over the noise variance, or 1 if that is unknown
    regressor_noise: float = 0.0  # the variance of the noise in each entry of u

    def loss(self, w: np.ndarray) -> float:
        error = self.d - self.u @ w
        return (error * np.conj(error)).real / 2

    def gradient(self, w: np.ndarray) -> np.ndarray:
        """Of the loss |d − u·w|² / 2, so that a step against it is that of LMS."""
        return (self.u @ w - self.d) * np.conj(self.u)

    def log_likelihood(self, w: np.ndarray) -> float:
        """The logarithm of d's density, for Gaussian noise: circular, if the data is complex."""
        error, halves = self.d - self.u @ w, 2 if np.iscomplexobj(self.d) else 1
        square = (error * np.conj(error)).real * self.precision
        return halves / 2 * (np.log(halves * self.precision / (2 * np.pi)) - square)


class Sample(NamedTuple):
    """What a node senses. A `Row` is this, with what the model knows of the node."""

    u: np.ndarray | None  # None if it is yet to be worked out from the inputs
    d: np.ndarray
    present: bool | None = None
    inputs: np.ndarray | None = None  # of the model's features
    clean: np.ndarray | None = None  # u without its noise, which only a simulation knows


@dataclass
class BoundRegression(BoundModel):
    precision: Table | None
    regressor_noise: Table | None = None  # its variance at each node
    features: Bound[Features] | None = None

    @property
    def width(self) -> int:
        return 1

    @property
    def regressor_count(self) -> int:
        return self.features.part.width if self.features else self.size

    def from_row(self, values: np.ndarray, regressors: np.ndarray | None) -> Sample:
        present = np.isfinite(values[0] + (0 if regressors is None else regressors.sum()))
        row = tree_map(lambda x: np.where(present, x, 0.0), (values, regressors))
        return self.with_row(Sample(None, values[0], present), *row)

    def as_row(self, sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
        return np.reshape(sample.d, 1), sample.inputs if self.features else sample.u

    def with_row(self, sample: Sample, values: np.ndarray, regressors: np.ndarray | None) -> Sample:
        if self.features:
            return sample._replace(u=None, d=values[0], inputs=regressors)
        return sample._replace(u=regressors, d=values[0])

    def sample_numbers(self, node: int) -> int:
        return (self.regressor_count + 1) * (2 if self.complex else 1)

    def prior(self, node: int) -> np.ndarray:
        return np.zeros(self.size, complex if self.complex else float)

    def regressor(self, node: int, sample: Sample) -> np.ndarray:
        if sample.u is not None:
            return sample.u
        assert self.features
        return self.features.at(node).regressor(sample.inputs)

    def readings(self, node: int, sample: Sample, step: int) -> Iterator[Row]:
        yield Row(
            self.regressor(node, sample),
            sample.d,
            sample.present,
            self.precision[node] if self.precision else 1.0,
            self.regressor_noise[node] if self.regressor_noise else 0.0,
        )

    def replay_scores(self, snapshot: NodeSnapshot, sample: Sample) -> Scores:
        estimate = snapshot.algorithm.estimate(snapshot.state)
        error = sample.d - self.regressor(snapshot.node, sample) @ estimate
        return {"square_innovation": (error * np.conj(error)).real}


@dataclass
class GenerativeRegression(GenerativeModel):
    """All that it takes to draw d = u·w + v, or to work out its moments.

    u is Gaussian unless `sensing` has features. The node sees it plus any `regressor_noise` there.
    """

    sensing: BoundRegression
    nodes: int
    parameters: Table  # the first, then the one after each jump
    since: Table | None  # the iteration from which each holds
    jumps: int
    drift: Table | None  # the root of the random walk's covariance
    regressors: Table  # the root of each node's covariance, or of its delay line's input variance
    correlation: Table | None  # of a delay line's input
    deviation: Table  # of the noise, before its law
    noise: Bound[NoiseLaw]
    # Each node's truth less `parameters`, which is then a mean of them: by jump, and then by node.
    offsets: Table | None = None
    missing: Table | None = None  # the chance that a node has no reading in a step
    common_target: bool = False  # `msd` and `bias` are against `parameters`, despite the offsets

    @property
    def shares_truth(self) -> bool:
        return self.offsets is None

    def truths(self) -> np.ndarray:
        """Before any drift: by jump, node and tap. If all nodes share one, that axis is 1 long."""
        common = self.parameters.values[:, None]
        if self.offsets is None:
            return common
        return common + self.offsets.values.reshape(len(common), self.nodes, -1)

    @property
    def scale(self) -> float:
        power = mean_power(self.regressors)
        noise = self.deviation.values**2 / np.where(power > 0, power, np.inf)
        drift = mean_power(self.drift).max() * self.sensing.size if self.drift else 0
        return float(max(self.truth_power, noise.max(), drift))

    @property
    def truth_power(self) -> float:
        return float((abs(self.truths()) ** 2).sum(axis=-1).max())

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
        self._lines, self._jumps_made = State(world.nodes), 0
        rare = {"regressor noise": world.sensing.regressor_noise, "missing": world.missing}
        self._streams = {purpose: RandomStream(purpose) for purpose in rare if rare[purpose]}

    def _common(self) -> np.ndarray:
        return self._moved.value if self._moved else self._world.parameters[0]

    def truth(self, node: int) -> np.ndarray:
        return self._common() if self._world.common_target else self._own_truth(node)

    def _own_truth(self, node: int) -> np.ndarray:
        """The one that its readings come from."""
        world, common = self._world, self._common()
        if world.offsets is None:
            return common
        return common + world.offsets[self._jumps_made * world.nodes + node]

    def begin(self) -> None:
        world = self._world
        for stream in (self._regressors, self._noise, self._drift, *self._streams.values()):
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
        if world.offsets and world.since:
            self._jumps_made = sum(
                (step >= world.since[k + 1]).astype(int) for k in range(world.jumps)
            )

    def _regressor(self, node: int) -> tuple[np.ndarray, np.ndarray | None]:
        """u, and any inputs that it was made of."""
        world = self._world
        if world.sensing.features:
            features = world.sensing.features.at(node)
            inputs = features.draw(self._regressors)
            return features.regressor(inputs), inputs
        if world.correlation:
            return self._shift(node), None
        white = self._regressors.white(self._size, self._complex)
        return np.conj(colour(world.regressors[node], white)), None  # so that E uᴴu is R

    def sample(self, node: int, step: int) -> Sample:
        world, (u, inputs) = self._world, self._regressor(node)
        v = world.deviation[node] * world.noise.at(node).draw(self._noise, (), self._complex)
        sample = Sample(u, u @ self._own_truth(node) + v, inputs=inputs)
        if variances := world.sensing.regressor_noise:
            white = self._streams["regressor noise"].white(self._size, self._complex)
            sample = sample._replace(u=u + np.sqrt(variances[node]) * white, clean=u)
        if world.missing:
            taken = self._streams["missing"].random() >= world.missing[node]
            sample = sample._replace(present=taken)
        return sample

    def score_before(self, snapshot: NodeSnapshot, sample: Sample) -> Scores:
        u = self._world.sensing.regressor(snapshot.node, sample)
        u = u if sample.clean is None else sample.clean
        truth, w = self._own_truth(snapshot.node), snapshot.algorithm.estimate(snapshot.state)
        # The sample and most rules have computed the two products, which serve again unless loops.
        error = u @ truth - u @ w if len(u) <= LONGEST_UNROLLED else u @ (truth - w)
        return {"emse": (error * np.conj(error)).real}

    def score_after(self, snapshot: NodeSnapshot) -> Scores:
        estimate = snapshot.algorithm.estimate(snapshot.state)
        return deviation_scores(self.truth(snapshot.node) - estimate)

"""A regression's truth and samples, as symbols."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fadenet.errors import NoTheory
from fadenet.models import GenerativeRegression
from fadenet.models.regression.bound import Sample
from fadenet.parts.covariance import squared
from fadenet.theory.symbolic.arrays import (
    Symbolic,
    SymbolicGenerator,
    drawn,
    from_real_numbers,
    normal,
    symbolic,
)
from fadenet.theory.symbolic.polynomial import Polynomial, Variable
from fadenet.theory.symbolic.sources import Monomial, Normal


class MeasurementNoise(Normal):
    """That of one node. Its variance is asked for only if it is needed, since it may have none."""

    def __init__(self, data: "SymbolicData", node: int) -> None:
        super().__init__(np.eye(1 + data.complex), name="the measurement noise")
        self.data, self.node = data, node

    def moments(self, monomials: Sequence[Monomial]) -> np.ndarray:
        self.covariance = np.eye(self.width) * self.data.noise_variances[self.node] / self.width
        return super().moments(monomials)


class SymbolicData:
    """d = u·w + v, where the truth w is a number plus, if it drifts, the variables `drift`."""

    def __init__(self, world: GenerativeRegression) -> None:
        if world.correlation:
            raise NoTheory("the regressors come from a delay line, so they are not independent")
        if world.sensing.features and world.sensing.features.part.width:
            raise NoTheory("the regressors are features of random inputs, which are not Gaussian")
        self.world, self.taps, self.complex = world, world.sensing.size, world.sensing.complex
        shape = world.nodes, self.taps, self.taps
        self.covariances = np.broadcast_to(squared(world.regressors.stored, self.taps), shape)
        self.truths = np.broadcast_to(world.truths(), (world.jumps + 1, *shape[:2]))
        self.targets = self.truths  # against which the MSD and the bias are measured
        if world.common_target:
            self.targets = np.broadcast_to(world.parameters.values[:, None], self.truths.shape)
        self.real_taps = self.taps * (1 + self.complex)
        self.drift = tuple(Variable() for _ in range(self.real_taps if world.drift else 0))
        self.drifted = symbolic(np.zeros(self.taps))
        if self.drift:
            numbers = [*map(Polynomial.of, self.drift)]
            self.drifted = from_real_numbers(numbers, (self.taps,), "c" if self.complex else "f")

    @functools.cached_property
    def noise_variances(self) -> np.ndarray:
        """Raises `NoTheory` if they are infinite or unknown."""
        return np.broadcast_to(self.world.noise_variances(), self.world.nodes)

    def in_real_form(self, vectors: np.ndarray) -> np.ndarray:
        """As the state has them: for complex data, the real parts and then the imaginary ones."""
        return np.concatenate([vectors.real, vectors.imag], -1) if self.complex else vectors

    def drifted_further(self) -> Symbolic:
        assert self.world.drift
        return self.drifted + normal(squared(self.world.drift.stored, self.taps)[0], self.complex)

    def sample(self, node: int, jumps: int) -> Sample:
        """After so many jumps of the truth."""
        world, rng = self.world, SymbolicGenerator()
        u: Any
        if features := world.sensing.features:
            u = symbolic(features.at(node).regressor(None))
        else:
            u = np.conj(normal(self.covariances[node], self.complex))
        v = drawn(MeasurementNoise(self, node), (), self.complex)
        sample = Sample(u, u @ (self.drifted + self.truths[jumps, node]) + v)
        if variances := world.sensing.regressor_noise:
            noise = np.sqrt(variances[node]) * rng.white(self.taps, self.complex)
            sample = sample._replace(u=u + noise)
        if world.missing:
            sample = sample._replace(present=rng.random() >= world.missing[node])
        return sample

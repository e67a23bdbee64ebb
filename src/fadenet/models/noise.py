"""Laws of the measurement noise. A draw is scaled by the root of the model's noise variance."""

from typing import Annotated

import numpy as np

from fadenet.engine import Generator
from fadenet.errors import InputError, NoTheory
from fadenet.parts import NonNegative, Part, Positive, Probability, Profile


class NoiseLaw(Part):
    """Zero-mean noise, independent from reading to reading."""

    def draw(self, rng: Generator, shape: int | tuple[int, ...], complex: bool) -> np.ndarray:
        raise self.lacking("draw")

    def variance(self) -> float | np.ndarray:
        """E|draw|², if it is known. Here each setting is an array over the nodes."""
        raise NoTheory(f"the noise law {self.kind} does not give its variance")

    def nominal_variance(self) -> float | np.ndarray:
        """The variance that Gaussian filters assume."""
        try:
            return self.variance()
        except NoTheory:
            return 1.0

    def log_density(self, square: float, size: int) -> float:
        """At a real draw of `size` components whose squared length is `square`."""
        raise InputError(f"particle filters need the noise law {self.kind} to have a log_density")


def _gaussian_log_density(square: float, size: int, variance: float = 1.0) -> float:
    return -0.5 * (square * (1 / variance) + size * np.log(2 * np.pi * variance))


class Gaussian(NoiseLaw):
    """Gaussian noise."""

    kind = "gaussian"

    def draw(self, rng: Generator, shape: int | tuple[int, ...], complex: bool) -> np.ndarray:
        return rng.white(shape, complex)

    def variance(self) -> float | np.ndarray:
        return 1.0

    def log_density(self, square: float, size: int) -> float:
        return _gaussian_log_density(square, size)


class Impulsive(NoiseLaw):
    """Gaussian noise plus, with a `probability`, an impulse of `ratio` times its variance."""

    kind = "impulsive"
    profile_name = "Impulsive"
    probability: Probability
    ratio: NonNegative

    def draw(self, rng: Generator, shape: int | tuple[int, ...], complex: bool) -> np.ndarray:
        scale = np.where(rng.random() < self.probability, np.sqrt(1 + self.ratio), 1.0)
        return scale * rng.white(shape, complex)

    def variance(self) -> float | np.ndarray:
        return 1 + self.probability * self.ratio

    def log_density(self, square: float, size: int) -> float:
        calm = np.log1p(-self.probability) + _gaussian_log_density(square, size)
        struck = np.log(self.probability) + _gaussian_log_density(square, size, 1 + self.ratio)
        return np.maximum(calm, struck) + np.log1p(np.exp(-abs(calm - struck)))


class AlphaStable(NoiseLaw):
    """Symmetric α-stable noise, whose characteristic function is exp(−|σ·t / √2|^α).

    σ² is the variance that the model states. At an `alpha` of 2 the noise is Gaussian with that
    variance, and at 1 it is Cauchy. Under 2 its variance is infinite.
    """

    kind = "alpha-stable"
    profile_name = "AlphaStable"
    alpha: Annotated[float, Profile("a number from 0.5 to 2", lambda x: (x >= 0.5) & (x <= 2))]

    def draw(self, rng: Generator, shape: int | tuple[int, ...], complex: bool) -> np.ndarray:
        """A Gaussian draw, whose variance is a positive stable one of index α / 2."""
        a, angle, wait = self.alpha / 2, np.pi * rng.random(), rng.standard_exponential()
        # By the sine of a sum, since the sine and cosine of one angle cost hardly more than one.
        sine, other = np.sin(a * angle), np.sin((1 - a) * angle)
        whole = sine * np.cos((1 - a) * angle) + np.cos(a * angle) * other
        rest = np.maximum(other / (whole * wait), 1e-30)
        deviation = np.sqrt(sine / whole) * np.exp((0.5 / a - 0.5) * np.log(rest))
        return deviation * rng.white(shape, complex)

    def variance(self) -> float:
        if np.any(self.alpha < 2):
            raise NoTheory("α-stable noise has infinite variance")
        return 1.0

    def nominal_variance(self) -> float:
        return 1.0


def _log_gamma(x: float) -> float:
    """Stirling's series, six steps up, where it is good to 1e-10."""
    z = x + 6
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * z**2)) / z**2) / z**2) / z
    steps = np.prod(x + np.arange(6.0))
    return (z - 0.5) * np.log(z) - z + 0.5 * np.log(2 * np.pi) + series - np.log(steps)


class StudentT(NoiseLaw):
    """Heavy tails. The true variance is ν / (ν − 2) times the one that the model states."""

    kind = "student-t"
    profile_name = "StudentT"
    degrees_of_freedom: Positive

    def draw(self, rng: Generator, shape: int | tuple[int, ...], complex: bool) -> np.ndarray:
        half = self.degrees_of_freedom / 2
        return rng.white(shape, complex) * np.sqrt(half / rng.standard_gamma(half))

    def variance(self) -> float | np.ndarray:
        if np.any(self.degrees_of_freedom <= 2):
            raise NoTheory("Student-t noise with up to 2 degrees of freedom has infinite variance")
        return self.nominal_variance()

    def nominal_variance(self) -> float | np.ndarray:
        nu = self.degrees_of_freedom
        return np.where(nu > 2, nu / np.maximum(nu - 2, 1e-9), 1.0)

    def log_density(self, square: float, size: int) -> float:
        nu = self.degrees_of_freedom
        constant = _log_gamma((nu + size) / 2) - _log_gamma(nu / 2) - size / 2 * np.log(np.pi * nu)
        return constant - (nu + size) / 2 * np.log1p(square * (1 / nu))

"""Laws of a link's gain, each with its sampler and its moments."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from fadenet.engine import Generator, Table
from fadenet.errors import InputError, NoTheory
from fadenet.parts import (
    Binding,
    Bound,
    NonNegative,
    Part,
    Places,
    Positive,
    Probability,
    Profile,
    Vector,
)
from fadenet.parts.numbers import require


class Fading(Part):
    """A random gain h ≥ 0. `mean` or `second_moment` rescales what `draw` gives."""

    mean: Positive = None
    """E h. Without this or `second_moment`, E h² is 1, or that of the samples."""
    second_moment: Positive = None
    """E h², in place of `mean`."""
    correlation: Probability = None
    """From message to message: of the Gaussian scatter, or else the chance that h stays."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.mean is not None and self.second_moment is not None:
            raise InputError('give mean or second_moment; only kind = "moments" takes both')
        return self

    def draw(self, rng: Generator) -> float:
        """One gain, independent of all others."""
        raise self.lacking("draw")

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        """E[h^order; h² ≥ threshold] of the draws. Here each setting is an array over the links."""
        raise NoTheory(f"the fading law {self.kind} does not give its moments")

    def start(self, rng: Generator) -> Any:
        """A link's first memory when `correlation` is set: by default, a gain."""
        return self.draw(rng)

    def evolve(self, memory: Any, rng: Generator) -> tuple[Any, Any]:
        """The next gain and memory when `correlation` is set: by default, the chance to stay."""
        gain = np.where(rng.random() < self.correlation, memory, self.draw(rng))
        return gain, gain


class _Scattered(Fading):
    """A function of Gaussian scatter, which follows an AR(1) process when correlated."""

    normals: ClassVar[int] = 2

    def gain(self, z: np.ndarray) -> float:
        """h, from a vector z of `normals` independent standard normal numbers."""
        raise NotImplementedError

    def draw(self, rng: Generator) -> float:
        return self.gain(self.start(rng))

    def start(self, rng: Generator) -> np.ndarray:
        return rng.standard_normal(self.normals)

    def evolve(self, memory: np.ndarray, rng: Generator) -> tuple[float, np.ndarray]:
        z = self.correlation * memory + np.sqrt(1 - self.correlation**2) * self.start(rng)
        return self.gain(z), z


def _gamma_moment(shape: float | np.ndarray, power: float, least: float | np.ndarray) -> np.ndarray:
    """E[x^power; x ≥ least] for a gamma variable of unit scale, and a power of at least −1.

    It is Γ(a, least) / Γ(shape), with a = shape + power. SciPy has the upper incomplete gamma
    function only for a > 0. At 0 it is E₁, and below that Γ(a, x) = (Γ(a + 1, x) − xᵃ·e⁻ˣ) / a.
    """
    from scipy import special

    a = np.asarray(shape + power, float)
    with np.errstate(all="ignore"):
        regular = special.poch(shape, power) * special.gammaincc(a, least)
        stepped = (
            special.gamma(a + 1) * special.gammaincc(a + 1, least) - least**a * np.exp(-least)
        ) / a
        return np.where(
            a > 0, regular, np.where(a == 0, special.exp1(least), stepped) / special.gamma(shape)
        )


class Rayleigh(_Scattered):
    """No line of sight."""

    kind = "rayleigh"
    profile_name = "Rayleigh"

    def gain(self, z: np.ndarray) -> float:
        return np.sqrt(z @ z / 2)

    def draw(self, rng: Generator) -> float:
        return rng.rayleigh() * 0.5**0.5

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        if order >= 0 and not np.any(threshold):  # the common case needs no SciPy import
            return math.gamma(1 + order / 2)
        return _gamma_moment(1.0, order / 2, threshold)


class Rician(_Scattered):
    """A line of sight with `k_factor` times the power of the scatter."""

    kind = "rician"
    profile_name = "Rician"
    k_factor: Annotated[Any, Profile("a ratio from 0 to 1e8", lambda k: (k >= 0) & (k <= 1e8))]

    def gain(self, z: np.ndarray) -> float:
        in_phase = z[0] + np.sqrt(2 * self.k_factor)
        return np.sqrt((in_phase**2 + z[1] ** 2) * (0.5 / (1 + self.k_factor)))

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        from scipy import special

        def mixture(k: float, least: float) -> float:
            """(1 + K)·h² is gamma, with 1 plus a Poisson count as its shape."""
            if order == -2 and not least:
                return np.inf
            j = np.arange(max(0, int(k - 12 * k**0.5) - 40), k + 12 * k**0.5 + 40)
            chances = special.softmax(special.xlogy(j, k) - special.gammaln(1 + j))
            return float(
                chances @ _gamma_moment(1 + j, order / 2, (1 + k) * least) / (1 + k) ** (order / 2)
            )

        settings = np.column_stack(np.broadcast_arrays(self.k_factor, threshold))
        distinct, which = np.unique(settings, axis=0, return_inverse=True)
        return np.array([mixture(*row) for row in distinct])[which.ravel()]


class Nakagami(Fading):
    """h² is gamma. A `shape` of 1 is Rayleigh, and larger ones fade less."""

    kind = "nakagami"
    profile_name = "Nakagami"
    shape: Annotated[Any, Profile("a number of at least 0.5", lambda m: m >= 0.5)]

    def draw(self, rng: Generator) -> float:
        return np.sqrt(rng.standard_gamma(self.shape) * (1 / self.shape))

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        return _gamma_moment(self.shape, order / 2, self.shape * threshold) / self.shape ** (
            order / 2
        )


class LogNormal(_Scattered):
    """The gain in dB is Gaussian, with the standard deviation `sigma_db`."""

    kind = "log-normal"
    profile_name = "LogNormal"
    normals = 1
    sigma_db: Positive

    def gain(self, z: np.ndarray) -> float:
        s = self.sigma_db * (math.log(10) / 20)
        return np.exp(s * (z[0] - s))

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        from scipy.special import ndtr

        s = self.sigma_db * (math.log(10) / 20)
        with np.errstate(divide="ignore"):
            kept = ndtr((order - 1) * s - np.log(threshold) / (2 * s))
        return np.exp(order * (order - 2) * s**2 / 2) * kept


class ConstantGain(Fading):
    """The gain is always `mean`."""

    kind = "constant"
    profile_name = "ConstantGain"

    def draw(self, rng: Generator) -> float:
        return 1.0

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        return np.less_equal(threshold, 1) * 1.0


class GainMoments(Fading):
    """Known only by `mean` and `second_moment`. Simulation draws from the gamma law with these."""

    kind = "moments"
    profile_name = "GainMoments"
    mean: Positive
    """E h."""
    second_moment: NonNegative
    """E h²."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        return self

    def bind(self, places: Places, size: int = 0, model: object = None) -> Bound[Self]:
        bound = super().bind(places)
        mean, second = (bound.table(key).values for key in ("mean", "second_moment"))
        require(second, second >= mean**2 * (1 - 1e-12), "a second_moment of at least mean²")
        return bound

    def _relative_variance(self) -> float:
        return np.maximum(self.second_moment / self.mean**2 - 1, 1e-30)

    def draw(self, rng: Generator) -> float:
        return rng.standard_gamma(1 / self._relative_variance()) * self._relative_variance()

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        if order < 0 or np.any(threshold):
            raise NoTheory("a threshold or an equaliser needs the gain's law, not just two moments")
        return 1 + self._relative_variance() if order == 2 else 1.0


class MeasuredGain(Fading):
    """Each gain is one of the `samples`, drawn at random."""

    kind = "measured"
    profile_name = "MeasuredGain"
    samples: Vector

    @model_validator(mode="after")
    def _check_samples(self) -> Self:
        require(self.samples, self.samples >= 0, "samples of a linear gain, which is at least 0")
        return self

    def _tables(self, to: Binding) -> dict[str, object]:
        return {"samples": Table.constant(self.samples)}

    def draw(self, rng: Generator) -> float:
        return np.take(self.samples, (rng.random() * len(self.samples)).astype(int), mode="clip")

    def moment(self, order: int, threshold: float | np.ndarray) -> float | np.ndarray:
        gains = np.sort(self.samples, axis=None)
        with np.errstate(divide="ignore"):
            above = np.append(np.cumsum(gains[::-1] ** order)[::-1], 0)
        return above[np.searchsorted(gains**2, threshold)] / len(gains)

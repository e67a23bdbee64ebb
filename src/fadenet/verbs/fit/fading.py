"""One link's gains under each law of fading, by maximum likelihood.

Each law is a log density of the amplitude h, divided by its scale, with at most one shape. The
scale is the root mean square, or for the log-normal law the geometric mean.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fadenet.verbs.fit.uncertainty import peak, total_error

FEWEST_GAINS = 20
_DECIBELS = 20 / np.log(10)


def _rayleigh(h: np.ndarray, shape: float) -> np.ndarray:
    return np.asarray(np.log(2 * h) - h**2)


def _rician(h: np.ndarray, k: float) -> np.ndarray:
    from scipy.special import i0e

    bessel = np.log(i0e(2 * h * np.sqrt(k * (k + 1))))
    return np.asarray(np.log(2 * (k + 1) * h) - (np.sqrt(k + 1) * h - np.sqrt(k)) ** 2 + bessel)


def _nakagami(h: np.ndarray, m: float) -> np.ndarray:
    from scipy.special import gammaln

    return np.asarray(np.log(2 / h) + m * (np.log(m * h**2) - h**2) - gammaln(m))


def _log_normal(h: np.ndarray, sigma_db: float) -> np.ndarray:
    s = sigma_db / _DECIBELS
    return np.asarray(-((np.log(h) / s) ** 2) / 2 - np.log(h * s * np.sqrt(2 * np.pi)))


def _rician_shape(h: np.ndarray) -> float:
    from scipy.optimize import minimize_scalar

    h, counts = np.unique(h, return_counts=True)  # radios report few
    best = minimize_scalar(lambda x: -counts @ _rician(h, np.exp(x)), bounds=np.log([1e-4, 1e8]))
    return float(np.exp(best.x))


def _nakagami_shape(h: np.ndarray) -> float:
    """It solves log m − ψ(m) = −mean log h², and is at least ½."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    def left(inverse: float) -> float:
        """Nearly a line in 1 / m."""
        return float(-np.log(inverse) - digamma(1 / inverse))

    ends = 1e-8, 2.0
    right = np.clip(-2 * np.log(h).mean(), left(ends[0]), left(ends[1]))
    return float(1 / brentq(lambda inverse: left(inverse) - right, *ends))


def _log_normal_shape(h: np.ndarray) -> float:
    return float(np.clip(_DECIBELS * np.log(h).std(), 1e-4, 100))


class Law(NamedTuple):
    log_density: Callable[[np.ndarray, float], np.ndarray]  # of gains over their scale
    key: str = ""  # of its shape
    likeliest_shape: Callable[[np.ndarray], float] = lambda h: 1.0


LAWS = {
    "rayleigh": Law(_rayleigh),
    "rician": Law(_rician, "k_factor", _rician_shape),
    "nakagami": Law(_nakagami, "shape", _nakagami_shape),
    "log-normal": Law(_log_normal, "sigma_db", _log_normal_shape),
}


def _lag_one(x: np.ndarray, steps: np.ndarray, links: int) -> tuple[float, float]:
    """The correlation of successive values, and its standard error.

    It is 0 unless chance is unlikely to give as much on any of so many links.
    """
    x, pairs = x - x.mean(), np.flatnonzero(np.diff(steps) == 1)
    if len(pairs) < FEWEST_GAINS:
        return 0.0, np.nan
    products, squares = x[pairs] * x[pairs + 1], (x[pairs] ** 2 + x[pairs + 1] ** 2) / 2
    if products.sum() <= squares.sum() * np.sqrt((12 + 2 * np.log(links)) / len(pairs)):
        return 0.0, np.nan
    r = products.sum() / squares.sum()
    return r, total_error(products - r * squares, steps[pairs]) / squares.sum()


class MeasuredGains:
    """The gains that were measured on one of so many links."""

    def __init__(self, gains: np.ndarray, links: int) -> None:
        self._steps, self._links = np.flatnonzero(~np.isnan(gains)), links
        self._h = gains[self._steps]
        self._shapes: dict[str, float] = {}

    @property
    def usable(self) -> bool:
        return len(self._h) >= FEWEST_GAINS and np.ptp(self._h) > 1e-6 * self._h.max()

    def _scaled(self, kind: str) -> tuple[np.ndarray, float]:
        """The likeliest scale does not depend on the shape."""
        h = self._h
        scale = np.exp(np.log(h).mean()) if kind == "log-normal" else np.sqrt(np.mean(h**2))
        return h / scale, scale

    def _shape(self, kind: str) -> float:
        if kind not in self._shapes:
            self._shapes[kind] = LAWS[kind].likeliest_shape(self._scaled(kind)[0])
        return self._shapes[kind]

    @functools.cached_property
    def _independent_share(self) -> float:
        """With a correlation r, a gain tells (1 − r) / (1 + r) as much as an independent one."""
        r = min(_lag_one(self._h, self._steps, self._links)[0], 0.999)
        return (1 - r) / (1 + r)

    def aic(self, kind: str) -> float:
        """Akaike's criterion, 2·parameters − 2·log-likelihood. The law with the least fits best."""
        (h, scale), law = self._scaled(kind), LAWS[kind]
        likelihood = np.sum(law.log_density(h, self._shape(kind)) - np.log(scale))
        return float(2 * (1 + bool(law.key)) - 2 * likelihood * self._independent_share)

    def _correlation(self, kind: str) -> tuple[float, float]:
        """The law's `correlation` from one step to the next, and its standard error.

        What can be measured is r, that of the power or of its logarithm. For Rayleigh and Rician
        fading the setting is ρ, that of the scattered wave, which follows from r.
        """
        power = np.log(self._h) if kind == "log-normal" else self._h**2
        r, error = _lag_one(power, self._steps, self._links)
        if kind not in ("rayleigh", "rician") or not r:
            return r, error
        k = self._shape(kind) if kind == "rician" else 0.0
        root = np.sqrt(k**2 + r * (1 + 2 * k))  # r = (ρ² + 2Kρ) / (1 + 2K)
        return min(r * (1 + 2 * k) / (root + k), 1.0), error * (1 + 2 * k) / (2 * root)

    def settings(self, kind: str) -> dict[str, tuple[float, float]]:
        """The value and the standard error of each setting of a law."""
        h, law, shape = self._scaled(kind)[0], LAWS[kind], self._shape(kind)
        found = {"mean": (self._h.mean(), float(total_error(self._h, self._steps)) / len(h))}
        if law.key:
            errors, _ = peak(
                lambda x: law.log_density(h * np.exp(-x[0]), shape * np.exp(x[1])) - x[0],
                np.zeros(2),
                self._steps,
                nudge=1e-3,
            )
            found[law.key] = shape, shape * errors[1] if np.isfinite(errors[1]) else np.nan
        return found | {"correlation": self._correlation(kind)}

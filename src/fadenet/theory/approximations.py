"""The usual approximations for what has no exact moments, each with the limits of its trust."""

from dataclasses import replace

import numpy as np

from fadenet.engine import Table
from fadenet.errors import NoTheory
from fadenet.links import Channel, LinkMoments
from fadenet.links.gain import Rotate, Threshold
from fadenet.links.receivers import Equalise, Pilots
from fadenet.models import GenerativeRegression
from fadenet.parts.covariance import square_root, squared
from fadenet.results.assumptions import DELAY_LINE, Untrusted
from fadenet.theory.limits import MOST_COVARIANCE_ENTRIES, require

MOST_LOAD = 0.5  # the share of an error that is corrected while a delay line remembers an input
_NODES, _REACH = 64, 7.0  # of the quadrature over a pilot's error; and its deviations on each side


def with_independent_regressors(world: GenerativeRegression) -> GenerativeRegression:
    """With regressors that are drawn anew at each step, from the delay line's R = σ²·ρ^|i − j|."""
    assert world.correlation
    taps, columns = world.sensing.size, (world.regressors.stored, world.correlation.stored)
    deviations, correlations = (x[:, None, None] for x in np.broadcast_arrays(*columns))
    require(len(deviations) * taps**2, MOST_COVARIANCE_ENTRIES, "distinct covariances × taps²")
    lags = abs(np.arange(taps)[:, None] - np.arange(taps))
    roots = deviations * square_root(correlations**lags)
    roots = np.broadcast_to(roots, (world.nodes, taps, taps))
    return replace(world, regressors=Table(roots), correlation=None)


def require_slow_adaptation(independent: GenerativeRegression, mean_log_radius: float) -> None:
    """An estimate is nearly independent of a regressor if it moves little while that lasts.

    For LMS, the slowest mode's rate is μ·λ_min, and the `load` below is about μ·λ_max·taps.
    """
    taps = independent.sensing.size
    powers = np.linalg.eigvalsh(squared(independent.regressors.stored, taps).mean(axis=0))
    load = -mean_log_radius * taps * powers[-1] / powers[0]
    if not 0 <= load <= MOST_LOAD:
        raise Untrusted(DELAY_LINE, "the step is too large for that")


def _gain_points(moments: LinkMoments, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gains with their chances: two for each cell between these edges, with its mean and spread."""
    above = np.array(
        [np.broadcast_arrays(*(moments.partial(n, h**2) for n in range(3)), h)[:3] for h in edges]
    )
    chances, firsts, seconds = -np.diff(above, axis=0, append=0).swapaxes(0, 1)
    means = firsts / chances.clip(1e-300) * (chances > 1e-14)
    spreads = np.sqrt((seconds / chances.clip(1e-300) - means**2).clip(0)) * (chances > 1e-14)
    return np.concatenate([means - spreads, means + spreads]), np.tile(chances / 2, (2, 1))


def _estimate_densities(
    size: np.ndarray, gain: np.ndarray, deviation: np.ndarray, complex: bool
) -> list[np.ndarray]:
    """The density of |ĥ| at `size`, times E cos(k·φ) of its phase's error φ, for k = 0, 1, 2.

    A real estimate is Gaussian about the gain, and is kept only if positive. A complex one's size
    has Rice's law, and its phase that of von Mises, whose moments are Bessel functions.
    """
    from scipy.special import i0e, i1e

    exponent = -(((size - gain) / deviation) ** 2)
    if not complex:
        return [np.exp(exponent / 2) / (deviation * np.sqrt(2 * np.pi))] * 3
    slope = 2 * size / deviation**2
    concentration = (slope * gain).clip(1e-100)
    zeroth, first = i0e(concentration), i1e(concentration)
    second = zeroth - 2 * first / concentration  # SciPy's function of any order is far slower
    return [slope * np.exp(exponent) * bessel for bessel in (zeroth, first, second)]


def moments_with_pilots(channel: Channel, complex: bool) -> tuple[LinkMoments, np.ndarray]:
    """Of effects that end by dividing by ĥ = h + ε, and that drop a message unless |ĥ|² ≥ level.

    The gain is then g = h / ĥ, and the noise is divided by ĥ. Their moments are integrals over h
    and ε, in which the phase of h has no part. Also returns E g².
    """
    pilots, threshold = channel.stage(Pilots), channel.stage(Threshold)
    assert pilots
    if not threshold or not np.all(threshold.level):
        raise NoTheory(
            "dividing by a gain that pilots estimate gives an infinite variance; "
            "drop weak messages with a threshold"
        )
    own = Rotate | Pilots | Threshold | Equalise
    others = {name: x for name, x in channel.stages.items() if not isinstance(x.part, own)}
    before = replace(channel, stages=others).moments()
    least, deviation, size = np.broadcast_arrays(
        np.sqrt(threshold.level), pilots.deviation, np.sqrt(before.square)
    )
    deviation = np.maximum(deviation, 1e-9 * size)  # some links may have no noise
    near = (least + deviation * np.linspace(-_REACH, _REACH, 29)[:, None]).clip(0)
    edges = np.sort(np.vstack([0 * size, near, size * np.geomspace(0.01, 10, 60)[:, None]]), axis=0)
    gains, chances = _gain_points(before, edges)
    low, high = (np.log(np.maximum(gains + k * deviation, least)) for k in (-_REACH, _REACH))
    sums = np.zeros((5, len(least)))
    for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
        estimate = np.exp((high + low) / 2 + (high - low) / 2 * node)
        plain, first, second = _estimate_densities(estimate, gains, deviation, complex)
        mass, ratio = chances * weight * (high - low) / 2 * estimate, gains / estimate
        terms = plain, first * ratio, plain * ratio**2, second * ratio**2, plain / estimate**2
        sums += [(mass * x).sum(axis=0) for x in terms]
    mean, square, pseudo, boost = sums[1:] / sums[0].clip(1e-300)
    noise = before.noise * boost[:, None, None]
    return LinkMoments(before.arrival * sums[0].clip(0, 1), mean, square, noise), pseudo

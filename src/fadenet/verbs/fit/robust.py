"""Errors that are Gaussian, but for a share of outliers.

The outliers' law is Cauchy's with its centre hollowed out. Otherwise it would claim some of the
ordinary errors, and the noise would come out too low.
"""

import functools
from typing import NamedTuple

import numpy as np

from fadenet.errors import listing
from fadenet.rules.kalman import ExtendedKalman
from fadenet.rules.outliers import Outliers
from fadenet.verbs.fit.outcome import Fit

_WIDTH = 4.0  # of the outliers' law, in standard deviations of the rest
_MOST_OUTLIERS = 0.4
_NOTABLE = 0.002  # a share of outliers
_HARMFUL = 0.1  # what fewer must add to the variance


class Mixture(NamedTuple):
    log_density: np.ndarray  # of each error, once it is whitened
    inlier: np.ndarray  # the chance that it is no outlier
    weights: np.ndarray  # in least squares, which then maximises the likelihood
    squares: np.ndarray  # for each value


def mixture(
    squares: np.ndarray, sizes: np.ndarray | int = 1, share: float | None = None
) -> Mixture:
    """Errors of these squared Mahalanobis lengths, each of `sizes` values, under the law

        (1 − share)·normal + share·wide

    The `share` of outliers is by default the likeliest, where Σ ∂log(density)/∂share is 0.
    """
    from scipy.optimize import brentq
    from scipy.special import gammaln

    sizes = sizes if np.ptp(sizes) else np.max(sizes)  # mostly alike, and gammaln is slow
    squares, half = np.maximum(squares, 1e-12), (sizes + 1) / 2
    normal = -(squares + sizes * np.log(2 * np.pi)) / 2
    reach = _WIDTH**2 + squares
    cauchy = gammaln(half) - half * np.log(np.pi * reach) + np.log(_WIDTH)
    wide = cauchy + np.log(squares / reach * (sizes + 1) / sizes)
    ratio = np.exp(normal - wide)
    gap = 1 - ratio

    @functools.cache
    def derivative(share: float) -> float:
        return float(np.sum(gap / (ratio + share * gap)))

    if share is None:
        least = 0.01 / len(squares)
        inside = derivative(least) > 0 > derivative(_MOST_OUTLIERS)
        bound = least if derivative(least) <= 0 else _MOST_OUTLIERS
        share = brentq(derivative, least, _MOST_OUTLIERS) if inside else bound
    total = (1 - share) * ratio + share
    inlier = 1 - share / total
    weights = inlier + (1 - inlier) * ((sizes + 3) / reach - 2 / squares)
    return Mixture(wide + np.log(total), inlier, weights, squares / sizes)


def sensitivity(found: Mixture) -> tuple[float, float]:
    """How the equations for a mean and a variance respond to them. Gaussian errors give 1 and 1.

    A standard error is the scatter of Σ weight·error, or of Σ weight·error², over that sum's slope.
    Least squares takes the weights as fixed, but an error that grows loses some of its weight.
    """
    nudge = 1e-4
    squares, usual = found.squares * (1 + nudge), found.weights
    same_share = mixture(squares, share=float(np.mean(1 - found.inlier))).weights
    of_mean = 1 + 2 * np.mean(same_share - usual) / nudge / usual.mean()
    return of_mean, np.mean(mixture(squares).weights * squares - usual * found.squares) / nudge


def heed_outliers(fit: Fit, found: Mixture) -> None:
    """The fitted noise leaves outliers out, so the rules must too, unless the user has chosen."""
    wild = found.inlier < 0.5
    if wild.mean() < _NOTABLE and np.mean(wild * found.squares) < _HARMFUL:
        return
    note = f"The fitted noise leaves out outliers: {wild.sum():,} of {len(wild):,} readings."
    estimators, changed = dict(fit.scenario.estimators), []
    for name, estimator in estimators.items():
        rule = estimator.rule
        if isinstance(rule, ExtendedKalman) and "outliers" not in rule.model_fields_set:
            rule = rule.model_copy(update={"outliers": Outliers()})
            estimators[name] = estimator.model_copy(update={"rule": rule})
            changed.append(name)
    if changed:
        fit.adopt({}, {"estimators": estimators})
        note += f" To match, outlier handling is now on for: {listing(changed)}."
    fit.notes.append(note)

"""How much too small heavy tails make the usual standard errors.

Random gains and wild noise can give the squared error a tail P(X > x) ~ x^−α. For α under 2 it has
no variance: the runs that carry much of its mean are mostly not drawn, so the sample mean sits low
just when the sample variance is small. One sample cannot show that. But a steady state gives a new
sample at each iteration, and their variances scatter as a stable law of index α / 2 does, for which

    Var(log variance) = π² / 6 · (4 / α² − 1)

With light tails, that scatter falls as 1 / runs.
"""

import numpy as np

_SAME_LEVEL = 4  # standard errors
_FEWEST_ITERATIONS = 4
_LEAST_SPREAD = 1e-3  # of the runs over their mean, below which a variance is mostly rounding
# Times 1 / runs, about the most scatter that Gaussian errors give: in the logarithms of the
# variance, and of the variance over the squared mean.
_LIGHT, _LIGHT_RELATIVE = 14, 7
_MOST_OVER_RELATIVE = 8  # a level that really changes moves the first of these alone
_SLOPE = 3  # for which 95% intervals cover the exact theory, from α = 2 down to 1.2


def _tail_index(means: np.ndarray, stderrs: np.ndarray, tail: int, runs: int) -> float:
    """α, at most 2, from all the iterations that are at the level of the tail."""
    ranked = np.sort(means[-tail:])  # np.median would import numpy.ma, at every start
    if np.isnan(ranked[-1]):
        return 2.0
    level = ranked[(tail - 1) // 2 : tail // 2 + 1].mean()
    first = min(int(np.argmax(means <= level)), len(means) - tail)
    means, stderrs = means[first:], stderrs[first:]
    steady = abs(means - level) <= _SAME_LEVEL * stderrs
    steady &= stderrs * runs**0.5 > _LEAST_SPREAD * means
    if steady.sum() < _FEWEST_ITERATIONS:
        return 2.0
    whole, relative = (4 * np.log(x[steady]).var() for x in (stderrs, stderrs / means))
    scatter = min(whole - _LIGHT / runs, _MOST_OVER_RELATIVE * (relative - _LIGHT_RELATIVE / runs))
    return float(2 / np.sqrt(1 + 6 / np.pi**2 * scatter)) if scatter > 0 else 2.0


def widening(means: np.ndarray, stderrs: np.ndarray, tail: int, runs: int) -> float:
    """The factor on the standard errors of squared errors, from the learning curve of the MSD.

    It is 1 for light tails, and infinite where the runs do not even show that there is a mean.
    """
    index = _tail_index(means, stderrs, tail, runs)
    return 1 + _SLOPE * (2 - index) / (index - 1) if index > 1 else np.inf

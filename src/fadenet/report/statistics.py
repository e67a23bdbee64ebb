"""The statistical yardsticks of the verdicts and figures."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

HEAVY_TAILS = 2  # a widening of the standard errors that is worth a word
_LAG = 5  # iterations


def student_limit(chance: float, freedom: int) -> float:
    """The |t| that is passed with this chance, to 6% from 7 degrees of freedom on.

    An approximation, since importing SciPy would take longer than most simulations.
    """
    z = NormalDist().inv_cdf(chance / 2)
    return math.sqrt(freedom * math.expm1(z * z * (freedom - 1.5) / (freedom - 1) ** 2))


def chi_square_band(freedom: ArrayLike, count: float, chance: float = 0.05) -> tuple[Any, Any]:
    """The limits for the mean of `count` chi-square variables, divided by its expectation.

    Each has `freedom` degrees of freedom, so their sum has count·freedom. The ratio falls outside
    the limits with this `chance`, half of it on either side.
    """
    from scipy.special import chdtri

    total = np.where(np.greater(freedom, 0), np.multiply(freedom, float(count)), np.nan)
    return chdtri(total, 1 - chance / 2) / total, chdtri(total, chance / 2) / total


def independent_nodes(simulation: dict[str, Any], statistic: str, runs: int) -> float:
    """How many independent nodes the network's mean "nees" or "nis" at one iteration is worth.

    Nodes share errors, so it is anything from 1 to all of them. The mean of n independent nodes
    has 1/n of the variance of one, so n is the ratio of those two variances.
    """
    with np.errstate(all="ignore"):
        if statistic == "nees":
            worth = (np.mean(simulation["nees_stderr"]) / simulation["network_nees_stderr"]) ** 2
        else:
            # Its standard errors also count how many nodes read. But innovations are soon
            # forgotten, so the changes over a few iterations show the scatter, whatever the level.
            freedom = simulation["network_nis_dof_curve"]
            level, variance = np.log(simulation["network_nis_curve"] / freedom), 2 / runs / freedom
            squares = (level[_LAG:] - level[:-_LAG]) ** 2 / (variance[_LAG:] + variance[:-_LAG])
            worth = np.isfinite(squares).sum() / squares[np.isfinite(squares)].sum()
    return float(np.clip(np.nan_to_num(worth), 1, np.size(simulation[statistic])))


def uncertain_components(simulation: dict[str, Any]) -> int:
    """The NEES's degrees of freedom: the state's size, less the components known exactly."""
    return int((np.atleast_2d(simulation["rmse"]) != 0).any(axis=0).sum())


def true_bias_square(simulation: dict[str, Any]) -> np.ndarray:
    """Each node's squared bias, less what sampling adds to it."""
    return np.maximum(simulation["bias"] ** 2 - simulation["bias_stderr"] ** 2, 0)

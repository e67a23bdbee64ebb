"""The statistical yardsticks of the verdicts and figures."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np


def student_limit(chance: float, freedom: int) -> float:
    """The |t| that is passed with this chance, to 6% from 7 degrees of freedom on.

    An approximation, since importing SciPy would take longer than most simulations.
    """
    z = NormalDist().inv_cdf(chance / 2)
    return math.sqrt(freedom * math.expm1(z * z * (freedom - 1.5) / (freedom - 1) ** 2))


def chi_square_band(freedom: Any, runs: int) -> tuple[Any, Any]:
    """Where the mean of so many chi-square variables lies 95% of the time, over its expectation."""
    from scipy.special import chdtri

    total = np.where(freedom > 0, freedom * float(runs), np.nan)
    return chdtri(total, 0.975) / total, chdtri(total, 0.025) / total


def uncertain_components(simulation: dict[str, Any]) -> int:
    """The NEES's degrees of freedom: the state's size, less the components known exactly."""
    return int((np.atleast_2d(simulation["rmse"]) != 0).any(axis=0).sum())


def true_bias_square(simulation: dict[str, Any]) -> Any:
    """Each node's squared bias, less what sampling adds to it."""
    return np.maximum(simulation["bias"] ** 2 - simulation["bias_stderr"] ** 2, 0)

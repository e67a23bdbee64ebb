"""Differences between estimators, with standard errors that allow for their common data.

Two estimators' errors rise and fall together from run to run, so their difference is known far
better than their own standard errors suggest. To first order, log(a / b) of two means varies as the
mean of x/a − y/b does, where x and y are their MSDs in one run. So that memory need not grow with
the runs, those are summed in `GROUPS` groups. Up to so many runs that loses nothing, and beyond it
the standard error is itself good to 3%.
"""

import numpy as np

from fadenet.results import Quantities, Quantity

GROUPS = 512
_DECIBELS = 10 / np.log(10)


def paired(groups: list[np.ndarray], found: list[Quantities]) -> list[Quantities]:
    """For each estimator, its network MSD over that of every `baseline`, in dB.

    Each of the `groups` has a row for each group of runs: the sum of their MSDs, and their number.
    """
    if len(found) < 2:
        return [{} for _ in found]
    counts = groups[0][:, 1]
    sums, counts = np.array([x[counts > 0, 0] for x in groups]), counts[counts > 0]
    means = np.array([x["network_msd"].values for x in found])
    widening = np.array([x["widening"].values for x in found])
    with np.errstate(all="ignore"):
        scaled = sums / sums.sum(axis=1, keepdims=True) * counts.sum() / np.sqrt(counts)
        squares = np.array([((own - scaled) ** 2).sum(axis=1) for own in scaled])
        errors = _DECIBELS * np.sqrt(squares / ((len(counts) - 1) * counts.sum()))
        errors = np.where(errors == 0, 0, errors * np.maximum.outer(widening, widening))
        differences = _DECIBELS * np.log(means[:, None] / means)
    return [
        {
            "paired_db": Quantity(("baseline",), x),
            "paired_db_stderr": Quantity(("baseline",), error),
        }
        for x, error in zip(differences, errors, strict=True)
    ]

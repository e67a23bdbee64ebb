"""The estimators in order of the network's MSD, and how far each is from the best."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fadenet.report.text import decibels
from fadenet.results import Sides, is_unstable


class Rank(NamedTuple):
    """Both numbers are NaN for an estimator with no steady state."""

    estimator: str
    over_best_db: float = np.nan
    over_best_db_stderr: float = np.nan  # paired, since all saw the same data. Theory has none


def _steady_msd(sides: Sides) -> float:
    """An unstable estimator's simulation may look settled, but its level means nothing."""
    if is_unstable(sides.theory) or sides.simulation.get("diverged"):
        return np.nan
    return float((sides.simulation or sides.theory).get("network_msd", np.nan))


def _paired_stderr(sides: Sides, best: Sides) -> float:
    """A selection from a dataset keeps all the baselines. The best's own is the one 0 dB away."""
    own = np.flatnonzero(np.ravel(best.simulation.get("paired_db", np.nan)) == 0)
    return float(np.ravel(sides.simulation["paired_db_stderr"])[own[0]]) if len(own) else np.nan


def ranking(everyone: Mapping[str, Sides]) -> list[Rank]:
    """By simulation if there is one, else by theory. Ties keep their order."""
    msd = {name: _steady_msd(sides) for name, sides in everyone.items()}
    steady = sorted((name for name in msd if np.isfinite(msd[name])), key=msd.__getitem__)
    ranks = []
    for name in steady:
        best = steady[0]
        over = 0.0 if msd[name] == msd[best] else float(decibels(msd[name]) - decibels(msd[best]))
        ranks.append(Rank(name, over, _paired_stderr(everyone[name], everyone[best])))
    return ranks + [Rank(name) for name in everyone if name not in steady]

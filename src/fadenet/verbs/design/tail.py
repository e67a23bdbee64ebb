"""The MSD over the tail of a scenario's own simulation, which need not be the steady state."""

import numpy as np

from fadenet.models import GenerativeRegression
from fadenet.theory.limits import TooCostly
from fadenet.theory.lms.curves import TruthMotion, learning_curves
from fadenet.theory.lms.steady import split
from fadenet.theory.lms.transient import Transient
from fadenet.theory.threads import threads_for
from fadenet.verbs.design.trial import Trial

NEGLIGIBLE = 1e-3  # of the steady state
_MOST_WORK = 3e10  # operations for a learning curve: a few seconds


def _world(trial: Trial) -> GenerativeRegression:
    assert isinstance(trial.world, GenerativeRegression)
    return trial.world


def transient_of(trial: Trial) -> Transient:
    return Transient.of(_world(trial))


def leftover(trial: Trial) -> float:
    """Roughly how far a stable LMS estimator is from its steady MSD when the tail starts."""
    settings, steady = trial.scenario.simulation, trial.steady
    start = settings.iterations - settings.tail_length
    unbuilt = steady.msd.mean() * np.exp(steady.log_radius) ** start  # the noise's share grows
    return float(transient_of(trial).left(steady.log_radius, start) + unbuilt)


def tail_msd(trial: Trial) -> float:
    """Of a stable LMS estimator. Where its learning curve costs too much, this errs high."""
    settings, msd = trial.scenario.simulation, float(trial.steady.msd.mean())
    if (left := leftover(trial)) <= NEGLIGIBLE * msd:
        return msd
    parts, truth = split(trial.recursion), TruthMotion.of(_world(trial), trial.recursion)
    try:
        with np.errstate(all="ignore"), threads_for(max(system.rows for _, system in parts)):
            curves, _ = learning_curves(parts, truth, settings.iterations, trial.steady, _MOST_WORK)
    except TooCostly:
        return msd + left
    return float(curves[0, -settings.tail_length :].mean())

"""How the trials of an estimator that is not plain LMS are scored, and what that costs.

A Kalman filter's score is its steady state. Any other's is its MSD over the tail, by theory where
there is one, and else by simulation.

The theory of an adaptive rule takes too long for each trial of a search. So a search is screened
by a rough learning curve, and only its winner is scored. Where the two disagree, the rough curves
are given up.
"""

import contextlib
import functools
from typing import Literal

import numpy as np

from fadenet import theory
from fadenet.errors import NoTheory
from fadenet.runtime.plan import Rounds
from fadenet.scenario import with_settings
from fadenet.theory.leaps import expected_effort
from fadenet.verbs.design.request import CHEAP, Request
from fadenet.verbs.design.sampling import (
    FEWEST_RUNS,
    MOST_SEARCH_RUNS,
    Horizon,
    gain_db,
    seconds_to_simulate,
    simulated_msd,
)
from fadenet.verbs.design.trial import NAME, Trial

STEP_TRIALS = 14  # in a search for a common step, as a rule
_MOST_NAMED_SECONDS = 60  # for that by theory, if it was asked for and a simulation is quicker
_AGREED_DB = 0.5  # between a rough curve and a score

Screen = Literal["rough", "score", "simulation"]


def _steady_errors(trial: Trial) -> np.ndarray | None:
    """None unless they are known exactly."""
    found = theory.predict(trial.scenario, curves=False).estimators[NAME]
    msd = np.where(np.isnan(found["msd"].values), np.inf, found["msd"].values)
    return msd if found["exact"].values else None


def predicted_tail(trial: Trial) -> float:
    """A Kalman filter's mean over it, or else its steady MSD."""
    found = theory.predict(trial.scenario).estimators[NAME]
    curve, tail = found.get("network_msd_curve"), trial.scenario.simulation.tail_length
    mean = np.nan if curve is None else curve.values[-tail:].mean()
    return float(found["network_msd"].values if np.isnan(mean) else mean)


def _agree(rough: float, msd: float) -> bool:
    return abs(gain_db(rough, msd)) <= _AGREED_DB


class Scores:
    """`method` says how trials are scored, and `screen` by what a search compares them."""

    def __init__(self, given: Trial, request: Request) -> None:
        self._given, self._request, settings = given, request, given.scenario.simulation
        tail, settle = settings.tail_length, request.settle
        self.horizon = Horizon(settle + tail if settle else settings.iterations, tail)
        self._runs = int(np.clip(settings.runs, FEWEST_RUNS, MOST_SEARCH_RUNS))
        self._size = float(given.plan.nodes * given.world.sensing.size)
        # On a ring, each node's turn is a layer of its own in the theory.
        self._turns = given.plan.nodes * given.estimator.has_pattern("next")
        self._simulating = seconds_to_simulate(given, self.horizon, self._runs)
        self.errors = functools.cache(self._errors)
        self._predicted = functools.cache(self._predict)
        self._simulated = functools.cache(self._simulate)
        self._rough: dict[Trial, float] = {}
        self.assumes: dict[str, None] = {}  # all that an approximate theory has
        self.method, self.steady, self._exact = "theory", False, False
        self.screen: Screen = "score"
        if given.scenario.model.needs_covariance:
            self.steady = not settle and _steady_errors(given) is not None
            has_theory = self.steady
        else:
            has_theory = self._try_theory()
        if not has_theory:
            self.method, self.screen, self.assumes = "simulation", "simulation", {}

    def _try_theory(self) -> bool:
        """Whether an adaptive rule has one that is quick enough. It also chooses the screen."""
        given, self.screen = self._given, "rough"
        if not self._is_quick():
            return False
        self._exact = True  # at worst, since exact curves take longer the longer they are
        if not self._is_quick() and _steady_errors(given) is not None:
            return False
        if self._predicted(given) is None:
            return False
        self._exact = not self.assumes
        try:
            rough = self._rough_msd(given)
        except NoTheory:
            rough = np.nan
        msd = given.network_mean(self.errors(given))
        if np.isnan(rough) or (msd < np.inf and not _agree(rough, msd)):
            self.screen = "score"
        return self._is_quick()

    def _is_quick(self) -> bool:
        patience = _MOST_NAMED_SECONDS if self._request.named else CHEAP
        return self.seconds_to_search(STEP_TRIALS) <= max(patience, STEP_TRIALS * self._simulating)

    def _predict(self, trial: Trial) -> np.ndarray | None:
        """Each node's mean over the tail, as a simulation of endless runs would find it."""
        scenario = with_settings(trial.scenario, **self.horizon._asdict())
        found = theory.predict(scenario).estimators[NAME]
        if not found["applies"].values:
            return None
        self.assumes |= dict.fromkeys(filter(None, found["assumes"].values.split("; ")))
        if "stable" in found and not found["stable"].values:
            return np.full(trial.plan.nodes, np.inf)
        if "msd_curve" not in found:
            return None
        msd = found["msd_curve"].values[-self.horizon.tail :].mean(axis=0)
        return None if np.isnan(msd).any() else msd

    def _simulate(self, trial: Trial) -> np.ndarray:
        seed = trial.scenario.simulation.seed
        return simulated_msd(trial, self.horizon, self._runs, seed, self._request)

    def _rough_msd(self, trial: Trial) -> float:
        curve = theory.rough_msd_curve(trial.plan, trial.world, self.horizon.iterations)
        return trial.network_mean(curve[-self.horizon.tail :].mean(axis=0))

    def _errors(self, trial: Trial) -> np.ndarray:
        """The score at each node."""
        if self.steady:
            msd = _steady_errors(trial)
            return np.full(trial.plan.nodes, np.inf) if msd is None else msd
        predicted = self._predicted(trial) if self.method == "theory" else None
        msd = self._simulated(trial) if predicted is None else predicted
        rough = self._rough.get(trial) if self.screen == "rough" else None
        if rough is not None and not _agree(rough, trial.network_mean(msd)):
            self.screen = "score"
            if predicted is None or not self._is_quick():
                self.screen = "simulation"
        return msd

    def screened(self, trial: Trial) -> float:
        """The network's MSD, as nearly as a search needs it."""
        if self.screen == "simulation":
            return trial.network_mean(self._simulated(trial))
        if self.screen == "rough":
            with contextlib.suppress(NoTheory):  # as for weights that are learned
                if trial not in self._rough:
                    self._rough[trial] = self._rough_msd(trial)
                return self._rough[trial]
        return trial.network_mean(self.errors(trial))

    @functools.cached_property
    def _rounds(self) -> list[Rounds]:
        return [stage for stage in self._given.plan.stages if isinstance(stage, Rounds)]

    def _seconds_to_trace(self) -> float:
        rounds = max(sum(int(x.times[0]) for x in self._rounds), 1)
        return 2e-5 * len(self._given.hops) * self._given.world.sensing.size * rounds

    def _seconds_for_rough_curve(self) -> float:
        cycle = max((x.every for x in self._rounds), default=1)
        striding = 0.03 + 5e-4 * self._size + 0.01 * self._turns
        return self._seconds_to_trace() + cycle * striding + 3e-8 * self._size**3

    def seconds(self) -> float:
        """Nominal, for one score."""
        size = self._size
        if self.method == "simulation":
            return self._simulating
        if self.steady:
            return 0.01 + 2e-8 * size**3
        if self._exact:
            effort = expected_effort(self.horizon.iterations, int(size) ** 2)
            solving = 0.05 + effort * (1.5e-4 + 3e-8 * size**2)
        else:
            solving = 0.1 + 0.006 * size + 0.02 * self._turns + 2e-8 * size**3
        return self._seconds_to_trace() + solving

    def seconds_to_search(self, trials: int, winners: int = 1) -> float:
        """Nominal, to screen so many trials, and to score some of them."""
        if self.screen == "score" or self.method == "simulation":
            return trials * self.seconds()
        each = self._seconds_for_rough_curve() if self.screen == "rough" else self._simulating
        return trials * each + winners * self.seconds()

"""The design of any other estimator, by trying settings: a few numbers, one after another."""

import functools
from collections.abc import Callable

import numpy as np

from fadenet.errors import InputError
from fadenet.network import Combiner
from fadenet.results import single
from fadenet.verbs.design.line_search import downhill
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.sampling import (
    Horizon,
    compare,
)
from fadenet.verbs.design.scores import STEP_TRIALS, Scores, predicted_tail
from fadenet.verbs.design.trial import Trial
from fadenet.verbs.design.tuner import Tuner

MOST_MATRIX_NODES = 2000
_STEP_FACTORS = 3.0 ** np.arange(-4, 5)
_POWERS = (0.25, 1.0, 2.0, 4.0)
_POWER_PRECISION = 0.2  # for the nodes' steps, whose power moves the MSD only a little


class EmpiricalTuner(Tuner):
    """It compares trials by their `Scores`."""

    precision = 0.05

    def __init__(self, given: Trial, request: Request) -> None:
        super().__init__(given, request)
        self._scores = scores = Scores(given, request)
        self.method, self.steady, self.assumes = scores.method, scores.steady, scores.assumes
        self._tails = functools.cache(predicted_tail)

    def msd(self, trial: Trial) -> float:
        return trial.network_mean(self._scores.errors(trial))

    def screened(self, trial: Trial) -> tuple[bool, float]:
        return False, self._scores.screened(trial)

    def tail_msd(self, trial: Trial) -> float:
        if not self.steady or self.msd(trial) == np.inf:
            return self.msd(trial)
        return self._tails(trial)

    def seconds(self) -> float:
        return self._scores.seconds()

    def horizon(self) -> Horizon:
        return self._scores.horizon

    def afford_search(self, trials: int, winners: int = 1) -> None:
        confirming = self.seconds_to_compare() if self.method == "simulation" else 0
        self.request.afford(self._scores.seconds_to_search(trials, winners) + confirming)

    def accepts(self, trial: Trial) -> bool:
        self.afford_search(2)
        return compare(self.best, trial, self.horizon(), self.request).confirmed

    def offer(self, search: str, *trials: Trial) -> None:
        """Only the screen's winner is scored, unless a screen is a score."""
        if self._scores.screen != "score":
            trials = tuple(sorted(trials, key=self.screened)[:1])
        super().offer(search, *trials)

    def attempt(self, search: str, work: Callable[[], object], applies: bool = True) -> None:
        """If the screen turns out to have misled the search, that is undone and made again."""
        screen = self._scores.screen
        before = self.best, dict(self.gains), dict(self.found), list(self.notes)
        super().attempt(search, work, applies)
        if self._scores.screen != screen:
            self.best, self.gains, self.found, self.notes = before
            super().attempt(search, work, applies)

    def run(self, candidates: list[np.ndarray]) -> None:
        given, start, kept = self.given, self.best, dict(self.gains)
        stepped = given.setting("step") is not None
        self.found["reason"] = single(
            "only the theory of plain LMS gives the stable range"
            if stepped
            else f"the {given.estimator.method_key} {given.estimator.method.kind} has no step"
        )
        self.attempt("step", self._step, stepped or given.setting("forgetting") is not None)
        self.attempt("threshold", self.threshold, given.equalises and given.estimator.analogue)
        several = stepped and given.plan.nodes > 1 and not given.plan.central
        self.attempt("node-steps", self._node_steps, several)
        self.attempt("weights", lambda: self._weights(candidates), given.mixes_by_weights)
        for search in ("margins", "shares"):
            self.attempt(search, self._no_theory, stepped)
        if self.method == "theory":
            self.attempt("check", self.check, bool(self.gains))
        elif self.gains:
            baseline = given if "order" in kept else start
            self.comparison = compare(baseline, self.best, self.horizon(), self.request)
            if not self.comparison.confirmed and self.best is not start:
                self.notes.append("fresh draws did not confirm a gain, so the settings are kept")
                self.best, self.gains = start, kept
        if "threshold" in self.gains and not given.scenario.model.needs_covariance:
            self.weigh_cooperation()

    def _no_theory(self) -> None:
        raise Skipped("it needs the theory of plain LMS")

    def _step(self) -> None:
        simulates = self._scores.screen == "simulation"
        self.afford_search(STEP_TRIALS + simulates * len(_STEP_FACTORS))
        start, steps = self.best, self.best.setting("step")
        if steps is None:
            return self._forgetting()

        @functools.cache
        def build(step: float) -> Trial:
            return start.with_setting("step", step)

        cost, step = functools.partial(self.cost, build), float(steps.mean())
        if simulates:  # it is cheap, and its noise could stop a walk downhill
            step = min((step * _STEP_FACTORS).tolist(), key=cost)
        grid = sorted(downhill(cost, step, 3.0))
        if grid[0] < (step := self.along(build, grid)) < grid[-1]:
            self.found["best_step"] = single(step)
            self.found["best_step_msd"] = single(self.msd(build(step)))
            iterations, tail = self.horizon()
            self.notes.append(
                f"the best step is that for iterations {iterations - tail:,} to {iterations:,}"
            )
        else:
            self.notes.append(f"the search by {self.method} found no step with a least MSD")
        return self.offer("step", build(step)) if cost(step) < np.inf else None

    def _forgetting(self) -> None:
        start = self.best

        @functools.cache
        def build(rate: float) -> Trial:
            return start.with_setting("forgetting", 1 - rate)

        rate = self.along(build, np.geomspace(1e-5, 0.5, 9))
        self.offer("step", build(rate), build(0.0))

    def _shaped(
        self, search: str, build: Callable[[float], Trial], grid: list[float], precision: float
    ) -> None:
        build = functools.cache(build)
        if self.cost(build, value := self.along(build, grid, precision)) < np.inf:
            self.offer(search, build(value))

    def _node_steps(self) -> None:
        """Steps that fall with a power of each node's gradient noise, and keep their mean."""
        start, steps = self.best, self.best.setting("step")
        noise = start.scenario.model.gradient_noise(start.graph.nodes)
        if steps is None or noise is None or not noise.all() or not np.ptp(noise):
            return
        self.afford_search(9)

        def build(power: float) -> Trial:
            shape = (noise.min() / noise) ** power
            return start.with_setting("step", steps.mean() * shape / shape.mean())

        self._shaped("node-steps", build, [power / 2 for power in _POWERS], _POWER_PRECISION)

    def _weights(self, candidates: list[np.ndarray]) -> None:
        """The best rule; then more weight on the nodes that do best; then more or less mixing."""
        self.afford_search(32, winners=3)
        start = self.best
        trials = start.with_each_rule(online=True)
        for on_links in candidates:
            trials += _valid(start, on_links)
        self.offer("weights", *trials)
        if isinstance(self.best.estimator.weights, Combiner) or self.msd(self.best) == np.inf:
            return
        if start.plan.nodes > MOST_MATRIX_NODES:
            raise Skipped(f"only the built-in rules are compared above {MOST_MATRIX_NODES:,} nodes")
        for shape in (_by_merit, _by_degree_of_mixing):
            self._reweigh(shape)

    def _reweigh(self, shape: Callable[[Trial, np.ndarray, float], np.ndarray]) -> None:
        start, errors = self.best, self._scores.errors(self.best)

        def build(value: float) -> Trial:
            return next(iter(_valid(start, shape(start, errors, value))), start)

        self._shaped("weights", build, list(_POWERS), self.precision)


def _valid(trial: Trial, on_links: np.ndarray) -> list[Trial]:
    """None if the estimator refuses such weights, as a Bayesian one does negative ones."""
    try:
        return [trial.with_weights(on_links)]
    except InputError:
        return []


def _by_merit(trial: Trial, errors: np.ndarray, power: float) -> np.ndarray:
    """The weights, times a power of how much less error each sender has, and normalised again."""
    hops, merit = trial.hops, (max(errors.min(), 1e-300) / errors.clip(1e-300)) ** power
    heard = abs(trial.weights) * merit[hops.senders]
    own = abs(trial.plan.wiring.own_weights.values) * merit
    return np.asarray(heard / (own + np.bincount(hops.receivers, heard, len(own)))[hops.receivers])


def _by_degree_of_mixing(trial: Trial, errors: np.ndarray, factor: float) -> np.ndarray:
    """Scaled so that the busiest node keeps none for itself at the largest factor."""
    most = np.bincount(trial.hops.receivers, abs(trial.weights)).max()
    return np.asarray(trial.weights * factor / (_POWERS[-1] * most or 1))

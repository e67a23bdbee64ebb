"""The design of any other estimator, by trying settings: a few numbers, one after another."""

import functools
from collections.abc import Callable

import numpy as np

from fadenet import theory
from fadenet.errors import InputError
from fadenet.network import Combiner
from fadenet.results import single
from fadenet.scenario import with_settings
from fadenet.verbs.design.line_search import downhill
from fadenet.verbs.design.request import Request, Skipped
from fadenet.verbs.design.sampling import (
    FEWEST_RUNS,
    MOST_SEARCH_RUNS,
    Horizon,
    compare,
    seconds_to_simulate,
    simulated_msd,
)
from fadenet.verbs.design.trial import NAME, Trial
from fadenet.verbs.design.tuner import Tuner

MOST_MATRIX_NODES = 2000
_STEP_FACTORS = 3.0 ** np.arange(-4, 5)
_STEP_TRIALS, _MOST_STEP_SECONDS = 20, 60
_POWERS = (0.25, 1.0, 2.0, 4.0)


def _predicted(trial: Trial) -> np.ndarray | None:
    """A Kalman filter's steady state, where that is known exactly."""
    found = theory.predict(trial.scenario, curves=False).estimators[NAME]
    msd = np.where(np.isnan(found["msd"].values), np.inf, found["msd"].values)
    return msd if found["exact"].values else None


def _predicted_tail(trial: Trial) -> float:
    found = theory.predict(trial.scenario).estimators[NAME]
    curve, tail = found.get("network_msd_curve"), trial.scenario.simulation.tail_length
    mean = np.nan if curve is None else curve.values[-tail:].mean()
    return float(found["network_msd"].values if np.isnan(mean) else mean)


class EmpiricalTuner(Tuner):
    """Trials are scored by theory where it applies, and else by simulation.

    A Kalman filter's score is its steady state. Any other's is its MSD over the tail.
    """

    precision = 0.05

    def __init__(self, given: Trial, request: Request) -> None:
        super().__init__(given, request)
        self._errors, self._tails = functools.cache(self._score), functools.cache(_predicted_tail)
        self._predicted_errors = functools.cache(self._predict_errors)
        self._runs = int(np.clip(given.scenario.simulation.runs, FEWEST_RUNS, MOST_SEARCH_RUNS))
        self.steady, self.method, self._exact = False, "theory", False
        if given.scenario.model.needs_covariance:
            self.steady = not request.settle and _predicted(given) is not None
        if not (self.steady or self._has_quick_theory()):
            self.method, self.assumes = "simulation", {}

    def _has_quick_theory(self) -> bool:
        """Whether an adaptive rule has one that finds a step within a minute, or else sooner."""
        if self.given.scenario.model.needs_covariance:
            return False
        simulating = seconds_to_simulate(self.given, self.horizon(), self._runs)
        patience = max(_MOST_STEP_SECONDS / _STEP_TRIALS, simulating)
        if self.seconds() > patience:
            return False
        found = theory.predict(self.given.scenario, curves=False).estimators[NAME]
        self._exact = bool(found["exact"].values)
        quick = found["applies"].values and self.seconds() <= patience
        return bool(quick) and self._predicted_errors(self.given) is not None

    def _predict_errors(self, trial: Trial) -> np.ndarray | None:
        """Each node's mean over the tail, as a simulation of endless runs would find it."""
        scenario = with_settings(trial.scenario, **self.horizon()._asdict())
        found = theory.predict(scenario).estimators[NAME]
        if not found["applies"].values:
            return None
        self.assumes |= dict.fromkeys(filter(None, found["assumes"].values.split("; ")))
        if "stable" in found and not found["stable"].values:
            return np.full(trial.plan.nodes, np.inf)
        if "msd_curve" not in found:
            return None
        msd = found["msd_curve"].values[-self.horizon().tail :].mean(axis=0)
        return None if np.isnan(msd).any() else msd

    def _score(self, trial: Trial) -> np.ndarray:
        if self.steady:
            return np.full(trial.plan.nodes, np.inf) if (msd := _predicted(trial)) is None else msd
        if self.method == "theory" and (msd := self._predicted_errors(trial)) is not None:
            return msd
        seed = trial.scenario.simulation.seed
        return simulated_msd(trial, self.horizon(), self._runs, seed, self.request)

    def msd(self, trial: Trial) -> float:
        return trial.network_mean(self._errors(trial))

    def tail_msd(self, trial: Trial) -> float:
        if not self.steady or self.msd(trial) == np.inf:
            return self.msd(trial)
        return self._tails(trial)

    def seconds(self) -> float:
        if self.method == "simulation":
            return seconds_to_simulate(self.given, self.horizon(), self._runs)
        size = float(self.given.plan.nodes * self.given.world.sensing.size)
        if self.steady:
            return 0.01 + 2e-8 * size**3
        if self._exact:  # whose curves go one iteration at a time
            return 0.05 + self.horizon().iterations * (1.5e-4 + 3e-8 * size**2)
        return 0.1 + 0.004 * size + 2e-8 * size**3

    def horizon(self) -> Horizon:
        settings, settle = self.given.scenario.simulation, self.request.settle
        tail = settings.tail_length
        return Horizon(settle + tail if settle else settings.iterations, tail)

    def _afford(self, trials: int) -> None:
        confirming = self.seconds_to_compare() if self.method == "simulation" else 0
        self.request.afford(trials * self.seconds() + confirming)

    def accepts(self, trial: Trial) -> bool:
        self._afford(2)
        return compare(self.best, trial, self.horizon(), self.request).confirmed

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

    def threshold(self) -> None:
        self._afford(20)
        super().threshold()

    def _step(self) -> None:
        if self.method == "simulation" or _STEP_TRIALS * self.seconds() > _MOST_STEP_SECONDS:
            self._afford(_STEP_TRIALS)
        start, steps = self.best, self.best.setting("step")
        if steps is None:
            return self._forgetting()

        @functools.cache
        def build(step: float) -> Trial:
            return start.with_setting("step", step)

        cost, step = functools.partial(self.cost, build), float(steps.mean())
        if self.method == "simulation":  # it is cheap, and its noise could stop a walk downhill
            step = min((step * _STEP_FACTORS).tolist(), key=cost)
        grid = sorted(downhill(cost, step, 3.0))
        if grid[0] < (step := self.along(build, grid)) < grid[-1]:
            self.found["best_step"] = single(step)
            self.found["best_step_msd"] = single(cost(step))
            iterations, tail = self.horizon()
            self.notes.append(
                f"the best step is that for iterations {iterations - tail:,} to {iterations:,}"
            )
        else:
            self.notes.append(f"the search by {self.method} found no step with a least MSD")
        return self.offer("step", build(step)) if cost(step) < np.inf else None

    def _forgetting(self) -> None:
        start = self.best

        def build(rate: float) -> Trial:
            return start.with_setting("forgetting", 1 - rate)

        rate = self.along(build, np.geomspace(1e-5, 0.5, 9))
        self.offer("step", build(rate), build(0.0))

    def _shaped(self, search: str, build: Callable[[float], Trial], grid: list[float]) -> None:
        build = functools.cache(build)
        if self.cost(build, value := self.along(build, grid)) < np.inf:
            self.offer(search, build(value))

    def _node_steps(self) -> None:
        """Steps that fall with a power of each node's gradient noise, and keep their mean."""
        start, steps = self.best, self.best.setting("step")
        noise = start.scenario.model.gradient_noise(start.graph.nodes)
        if steps is None or noise is None or not noise.all() or not np.ptp(noise):
            return
        self._afford(12)

        def build(power: float) -> Trial:
            shape = (noise.min() / noise) ** power
            return start.with_setting("step", steps.mean() * shape / shape.mean())

        self._shaped("node-steps", build, [power / 2 for power in _POWERS])

    def _weights(self, candidates: list[np.ndarray]) -> None:
        """The best rule; then more weight on the nodes that do best; then more or less mixing."""
        self._afford(30)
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
        start, errors = self.best, self._errors(self.best)

        def build(value: float) -> Trial:
            return next(iter(_valid(start, shape(start, errors, value))), start)

        self._shaped("weights", build, list(_POWERS))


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
